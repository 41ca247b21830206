//! Joins stretches of measurements into series, which go on through edits and renames.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;

use super::stretch::{Key, Stretch};
use crate::model::changes::Point;

/// A timing file that a revision gave another host or mode.
#[derive(Deserialize)]
pub struct Move {
    pub revision: String,
    host: Arc<str>,
    mode: Arc<str>,
    old_host: Arc<str>,
    old_mode: Arc<str>,
    old_precision: Arc<str>,
}

pub type Points = BTreeMap<Key, Vec<Point>>;

/// `points` has those of each stretch, and `moves` are by sitting.
pub fn join(
    stretches: &[Stretch],
    points: Vec<Vec<Point>>,
    moves: &BTreeMap<usize, Vec<Move>>,
) -> Points {
    let mut series = Points::new();
    for (stretch, points) in stretches.iter().zip(points) {
        match series.entry(stretch.key.clone()) {
            Entry::Occupied(mut known) => known.get_mut().extend(points),
            Entry::Vacant(new) => {
                new.insert(points);
            }
        }
    }
    for points in series.values_mut() {
        points.sort_by_key(|point| (point.sitting, &stretches[point.stretch as usize].file));
    }
    for (sitting, moves) in moves {
        follow_moves(&mut series, *sitting, moves);
    }
    follow_renamed_problems(&mut series, stretches);

    series.retain(|_, points| !points.is_empty());
    series
}

fn follow_moves(series: &mut Points, sitting: usize, moves: &[Move]) {
    let mut moving = Vec::new();
    for one in moves {
        let is_moved = |key: &&Key| {
            (&key.host, &key.mode, &key.precision)
                == (&one.old_host, &one.old_mode, &one.old_precision)
        };
        for old in series.keys().filter(is_moved) {
            let new = Key {
                host: one.host.clone(),
                mode: one.mode.clone(),
                ..old.clone()
            };
            if series.contains_key(&new) {
                moving.push((old.clone(), new));
            }
        }
    }
    // All leave before any arrives, since two hosts may swap their names.
    let mut arriving = Vec::new();
    for (old, new) in moving {
        let points = series.entry(old).or_default();
        let earlier = points.partition_point(|point| point.sitting < sitting);
        arriving.push((new, Vec::from_iter(points.drain(..earlier))));
    }
    for (new, earlier) in arriving {
        // What another host once measured under that name is not this one's past.
        let points = series.entry(new).or_default();
        let others = points.partition_point(|point| point.sitting < sitting);
        points.splice(..others, earlier);
    }
}

/// A problem is renamed when one series ends, and another of the same code then begins.
fn follow_renamed_problems(series: &mut Points, stretches: &[Stretch]) {
    let unnamed = |key: &Key, point: &Point| {
        let code = stretches[point.stretch as usize].code.as_ref()?;
        let mut key = key.clone();
        key.problem = Arc::default();
        Some((code, key))
    };
    let starts = series
        .iter()
        .filter_map(|(key, points)| Some((points.first()?, key)));
    let Some(start) = starts.clone().map(|(first, _)| first.sitting).min() else {
        return;
    };
    let mut latecomers: Vec<(Point, Key)> = starts
        .filter(|(first, _)| first.sitting > start)
        .map(|(first, key)| (first.clone(), key.clone()))
        .collect();
    if latecomers.is_empty() {
        return;
    }
    latecomers.sort_by_key(|(first, _)| first.sitting);
    let mut by_last_code: HashMap<_, Vec<Key>> = HashMap::new();
    for (key, points) in series.iter() {
        if let Some(alike) = points.last().and_then(|last| unnamed(key, last)) {
            by_last_code.entry(alike).or_default().push(key.clone());
        }
    }
    for (first, new) in latecomers {
        let alike = unnamed(&new, &first).and_then(|alike| by_last_code.get(&alike));
        let has_ended = |key: &&Key| {
            series[*key]
                .last()
                .is_some_and(|last| last.sitting < first.sitting)
        };
        if let [old] = Vec::from_iter(alike.into_iter().flatten().filter(has_ended))[..] {
            let earlier = std::mem::take(series.entry(old.clone()).or_default());
            series.entry(new).or_default().splice(..0, earlier);
        }
    }
}
