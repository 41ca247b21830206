//! A measurement's identity.
//!
//! An id is `VERSION-PLACE`. The version stands for the host, the file's name and the bytes of the file that first
//! had the entry, and the place counts that file's entries. No source, commit or date is in it, so an amended
//! commit, a fork and a restored backup all give a timing the id that it had.

use std::collections::BTreeMap;

use rangemap::RangeSet;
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

#[cfg(test)]
mod tests {
    use super::*;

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
