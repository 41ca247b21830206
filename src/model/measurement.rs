//! A measurement's identity.
//!
//! An id is `VERSION-PLACE`. The version stands for the host, the file's name and the bytes of the file that first
//! had the entry, and the place counts that file's entries. No source, commit or date is in it, so an amended
//! commit, a fork and a restored backup all give a timing the id that it had.

use std::collections::BTreeMap;

use rangemap::{RangeMap, RangeSet};
use serde::{Deserialize, Serialize};

use super::layout::file_name;
use crate::base::digest::Digest;

pub fn version(host: &str, path: &str, bytes: Option<Digest>) -> String {
    Digest::of_value(&(host, file_name(path), bytes)).hex()[..16].to_owned()
}

fn split(id: &str) -> Option<(&str, u32)> {
    let (version, place) = id.split_once('-')?;
    Some((version, place.parse().ok()?))
}

/// Ids, in room that grows with their files and not with their number.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MeasurementSet(BTreeMap<String, RangeSet<u32>>);

impl MeasurementSet {
    pub fn contains(&self, id: &str) -> bool {
        split(id).is_some_and(|(version, place)| {
            self.0
                .get(version)
                .is_some_and(|places| places.contains(&place))
        })
    }

    pub fn insert(&mut self, id: &str) {
        if let Some((version, place)) = split(id) {
            self.0
                .entry(version.into())
                .or_default()
                .insert(place..place + 1);
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        for (version, places) in &other.0 {
            self.0
                .entry(version.clone())
                .or_default()
                .extend(places.iter().cloned());
        }
    }
}

/// Where a stretch of ids leads: to another version, at places that differ by `offset`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Shift {
    version: String,
    offset: i64,
}

/// Leads from ids to other ids, in room that grows with their files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct IdMap(BTreeMap<String, RangeMap<u32, Shift>>);

impl IdMap {
    fn get(&self, id: &str) -> Option<String> {
        let (version, place) = split(id)?;
        let shift = self.0.get(version)?.get(&place)?;
        let place = i64::from(place) + shift.offset;
        Some(format!("{}-{place}", shift.version))
    }

    fn keys(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(version, stretches)| {
            let places = stretches.iter().flat_map(|(places, _)| places.clone());
            places.map(move |place| format!("{version}-{place}"))
        })
    }

    /// An id that leads somewhere already keeps that.
    fn insert(&mut self, from: &str, to: &str) {
        let (Some((version, place)), Some((to_version, to_place))) = (split(from), split(to))
        else {
            return;
        };
        let places = self.0.entry(version.into()).or_default();
        if !places.contains_key(&place) {
            let shift = Shift {
                version: to_version.into(),
                offset: i64::from(to_place) - i64::from(place),
            };
            places.insert(place..place + 1, shift);
        }
    }
}

/// What a source has learned of its measurements from another source, which has more of their history.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SharedIds {
    same_as: IdMap,
    moved_from: IdMap,
}

impl SharedIds {
    pub fn is_empty(&self) -> bool {
        self.same_as.0.is_empty() && self.moved_from.0.is_empty()
    }

    /// The id that is used in place of one which the source's own history gives.
    pub fn resolve(&self, id: &str) -> String {
        let mut id = id.to_owned();
        while let Some(next) = self.same_as.get(&id) {
            id = next;
        }
        id
    }

    pub fn moved_from(&self, id: &str) -> Option<String> {
        self.moved_from.get(id)
    }

    /// The ids under which some measurements are known now, if they were known under others.
    pub fn successors(&self, known: &MeasurementSet) -> MeasurementSet {
        let mut successors = MeasurementSet::default();
        for id in self.same_as.keys().chain(self.moved_from.keys()) {
            if known.contains(&id) {
                let id = self.resolve(&id);
                let id = self.moved_from(&id).unwrap_or(id);
                if !known.contains(&id) {
                    successors.insert(&id);
                }
            }
        }
        successors
    }

    pub fn add_same(&mut self, own: &str, other: &str) {
        if own == other {
            return;
        }
        // Joining the ends of both chains can close no circle.
        let (own, other) = (self.resolve(own), self.resolve(other));
        if own != other {
            self.same_as.insert(&own, &other);
        }
    }

    pub fn add_move(&mut self, id: &str, moved_from: &str) {
        self.moved_from.insert(id, moved_from);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_ids_follow_a_chain_and_never_a_circle() {
        let mut ids = SharedIds::default();
        ids.add_same("c-1", "b-3");
        ids.add_same("b-3", "a-0");
        ids.add_same("a-0", "c-1");
        assert_eq!(
            ["a-0", "b-3", "c-1", "c-2"].map(|id| ids.resolve(id)),
            ["a-0", "a-0", "a-0", "c-2"]
        );
    }

    #[test]
    fn a_files_ids_take_the_room_of_its_gaps() {
        let mut set = MeasurementSet::default();
        for place in (0..250).filter(|place| *place != 7) {
            set.insert(&format!("ab-{place}"));
        }
        assert_eq!(
            serde_json::to_string(&set).unwrap(),
            r#"{"ab":[[0,7],[8,250]]}"#
        );
        assert!(set.contains("ab-249") && !set.contains("ab-7") && !set.contains("cd-0"));
    }
}
