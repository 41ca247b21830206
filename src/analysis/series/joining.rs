//! Joins stretches of measurements into series, which go on through edits and renames.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::moves::{Move, Moves};
use super::stretch::{EntryName, Key, Rename, Stretch};
use crate::model::changes::Point;

/// A series' past. Both lists are in time order.
#[derive(Default)]
pub struct Past {
    pub points: Vec<Point>,
    /// Of its file.
    pub renames: Vec<Rename>,
}

pub type Pasts = BTreeMap<Key, Past>;

impl Past {
    /// Where it stood just before a sitting, which is later than its renames.
    fn entry_before(&self, sitting: usize, stretches: &[Stretch]) -> Option<EntryName> {
        let last = self.points.iter().rfind(|point| point.sitting < sitting)?;
        match self.renames.last() {
            Some(rename) if rename.sitting > last.sitting => Some(rename.new.clone()),
            _ => Some(stretches[last.stretch as usize].entry()),
        }
    }
}

/// `points` has those of each stretch.
pub fn join(stretches: &[Stretch], points: Vec<Vec<Point>>, moves: &Moves) -> Pasts {
    let mut series = Pasts::new();
    for (stretch, points) in stretches.iter().zip(points) {
        let known = series.entry(stretch.key.clone()).or_default();
        if known.points.is_empty() {
            known.points = points;
        } else {
            known.points.extend(points);
        }
    }
    for past in series.values_mut() {
        past.points
            .sort_by_key(|point| (point.sitting, &stretches[point.stretch as usize].file));
    }
    for (sitting, moves) in moves {
        follow_moves(&mut series, stretches, *sitting, moves);
    }
    follow_renamed_problems(&mut series, stretches);

    series.retain(|_, past| !past.points.is_empty());
    series
}

/// Every series of a file goes with it, also one that fails at the time.
fn follow_moves(series: &mut Pasts, stretches: &[Stretch], sitting: usize, moves: &BTreeSet<Move>) {
    // All leave before any arrives, since two hosts may swap their names.
    let mut arriving = Vec::new();
    for one in moves {
        for (key, past) in series.iter_mut() {
            if key.host != one.old_host || key.mode != one.old_mode {
                continue;
            }
            let entry = past.entry_before(sitting, stretches);
            let Some(old) = entry.filter(|entry| entry.file == one.old_file) else {
                continue;
            };
            let earlier = past.points.partition_point(|point| point.sitting < sitting);
            let mut leaving = Past {
                points: past.points.drain(..earlier).collect(),
                renames: std::mem::take(&mut past.renames),
            };
            let new = EntryName {
                file: one.file.clone(),
                ..old.clone()
            };
            leaving.renames.push(Rename { sitting, old, new });
            let key = Key {
                host: one.host.clone(),
                mode: one.mode.clone(),
                ..key.clone()
            };
            arriving.push((key, leaving, one.is_in_merge));
        }
    }
    for (key, earlier, is_in_merge) in arriving {
        let past = series.entry(key).or_default();
        // What another host once measured under that name is not this one's past. In a merge it is this one's,
        // which the branch that renamed it has brought there.
        if !is_in_merge {
            past.points.retain(|point| point.sitting >= sitting);
        }
        past.points.splice(..0, earlier.points);
        past.points.sort_by_key(|point| point.sitting);
        past.renames = earlier.renames;
    }
}

/// A problem is renamed when one series ends, and another of the same code then begins.
fn follow_renamed_problems(series: &mut Pasts, stretches: &[Stretch]) {
    let unnamed = |key: &Key, stretch: usize| {
        let code = stretches[stretch].code.as_ref()?;
        let mut key = key.clone();
        key.problem = Arc::default();
        Some((code, key))
    };
    // A series begins with its first point, or with a timing that it took over. Each is a sitting and a stretch.
    let arrivals = stretches
        .iter()
        .enumerate()
        .filter_map(|(index, stretch)| Some((&stretch.key, (stretch.arrived?, index))))
        .into_grouping_map()
        .min();
    let starts = series.iter().filter_map(|(key, past)| {
        let first = past.points.first();
        let first = first.map(|point| (point.sitting, point.stretch as usize));
        let (sitting, stretch) = first.into_iter().chain(arrivals.get(key).copied()).min()?;
        Some((sitting, stretch, key))
    });
    let Some(start) = starts.clone().map(|(sitting, _, _)| sitting).min() else {
        return;
    };
    let mut latecomers: Vec<(usize, usize, Key)> = starts
        .filter(|(sitting, _, _)| *sitting > start)
        .map(|(sitting, stretch, key)| (sitting, stretch, key.clone()))
        .collect();
    if latecomers.is_empty() {
        return;
    }
    latecomers.sort_by_key(|(sitting, _, _)| *sitting);
    let mut by_last_code: HashMap<_, Vec<Key>> = HashMap::new();
    for (key, past) in series.iter() {
        let last = past.points.last().map(|point| point.stretch as usize);
        let last = last.or(arrivals.get(key).map(|(_, stretch)| *stretch));
        if let Some(alike) = last.and_then(|stretch| unnamed(key, stretch)) {
            by_last_code.entry(alike).or_default().push(key.clone());
        }
    }
    for (sitting, stretch, new) in latecomers {
        let alike = unnamed(&new, stretch).and_then(|alike| by_last_code.get(&alike));
        let has_ended = |key: &&Key| {
            series[*key]
                .points
                .last()
                .is_some_and(|last| last.sitting < sitting)
        };
        if let [old] = Vec::from_iter(alike.into_iter().flatten().filter(has_ended))[..] {
            let earlier = std::mem::take(series.entry(old.clone()).or_default());
            let past = series.entry(new).or_default();
            past.points.splice(..0, earlier.points);
        }
    }
}
