//! Joins stretches of measurements into series, which go on through edits and renames.

use std::collections::{BTreeMap, BTreeSet};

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
pub fn join(stretches: &[Stretch], points: Vec<Vec<Point>>, moves: &Moves, head: usize) -> Pasts {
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
    follow_renamed_problems(&mut series, stretches, head);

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

/// When a series was there, and with which codes.
struct Life<'a> {
    key: Key,
    /// Its first point, or the first timing that it took over.
    first: usize,
    last_seen: usize,
    codes: BTreeSet<&'a str>,
}

impl<'a> Life<'a> {
    /// `own` are the stretches with its key. Its points may also lie in those of its host's former names.
    fn of(key: &Key, past: &Past, own: &[&'a Stretch], stretches: &'a [Stretch]) -> Option<Self> {
        let timed = past.points.iter().map(|point| point.sitting);
        let arrived = own.iter().filter_map(|stretch| stretch.arrived);
        let seen = own.iter().map(|stretch| stretch.last_seen);
        let mut codes: BTreeSet<&str> = BTreeSet::new();
        for index in past.points.iter().map(|point| point.stretch).dedup() {
            codes.extend(stretches[index as usize].code.as_deref());
        }
        for &stretch in own {
            codes.extend(stretch.code.as_deref());
        }
        Some(Self {
            key: key.clone(),
            first: timed.clone().chain(arrived).min()?,
            last_seen: timed.chain(seen).max()?,
            codes,
        })
    }

    /// Two names are one problem if they had the same code, and were not in use side by side. They may take turns,
    /// as they do on two branches or when a rename is undone.
    fn goes_on_as(&self, new: &Self, series: &Pasts, head: usize) -> bool {
        if self.first >= new.first || self.codes.is_disjoint(&new.codes) {
            return false;
        }
        let (old_points, new_points) = (&series[&self.key].points, &series[&new.key].points);
        let were_timed_together = new_points.iter().any(|point| {
            old_points
                .binary_search_by_key(&point.sitting, |old| old.sitting)
                .is_ok()
        });
        // An old entry that was only left in its file is not in use.
        let are_both_in_use = self.last_seen >= head
            && new.last_seen >= head
            && old_points
                .last()
                .is_some_and(|old| old.sitting >= new.first);
        !were_timed_together && !are_both_in_use
    }
}

/// Gives all the points of a problem to the name that it was last seen under.
fn follow_renamed_problems(series: &mut Pasts, stretches: &[Stretch], head: usize) {
    let of_key = stretches.iter().into_group_map_by(|stretch| &stretch.key);
    let keys = Vec::from_iter(series.keys().cloned());
    for alike in keys.chunk_by(Key::is_same_but_for_problem) {
        if alike.len() < 2 {
            continue;
        }
        let mut lives = Vec::new();
        for key in alike {
            let own = of_key.get(key).map(Vec::as_slice).unwrap_or_default();
            lives.extend(Life::of(key, &series[key], own, stretches));
        }
        lives.sort_by_key(|life| life.first);

        let mut problems: Vec<Life<'_>> = Vec::new();
        for mut new in lives {
            let forerunners = Vec::from_iter(
                problems
                    .iter()
                    .positions(|old| old.goes_on_as(&new, series, head)),
            );
            let [place] = forerunners[..] else {
                problems.push(new);
                continue;
            };
            let problem = &mut problems[place];
            problem.codes.append(&mut new.codes);
            let mut former = new.key;
            if new.last_seen >= problem.last_seen {
                problem.last_seen = new.last_seen;
                std::mem::swap(&mut problem.key, &mut former);
            }
            let other = series.remove(&former).unwrap_or_default();
            let past = series.entry(problem.key.clone()).or_default();
            past.points.extend(other.points);
            past.points.sort_by_key(|point| point.sitting);
        }
    }
}
