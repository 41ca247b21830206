//! Finds lasting changes in series of timings, and groups them into incidents: see `docs/reference/statistics.md`.
//!
//! Values are logarithms of times, so equal ratios are equal distances. `series` walks through one
//! series in time order, and at each point asks `levels` whether the latest values have left the level
//! before them by more than its `noise`. A move that is too small for one series may still show in a
//! pool, the median of a host's series in one mode or family (`pools`). `courses` then tells which
//! steps only undo an earlier one, and `incidents` groups the changes that began together.
//!
//! Every decision uses only the measurements up to the sitting at which it is made. So added nights never
//! undo a change or rename an incident, though nothing is stored.

mod courses;
pub mod decision;
mod incidents;
mod levels;
mod noise;
mod pools;
mod series;
#[cfg(test)]
mod tests;
mod types;

pub use incidents::{Cause, Incident, incidents};
use itertools::Itertools;
pub use noise::median;
use pools::Pool;
use rayon::prelude::*;
pub use types::{Change, Direction, Point, Series};

/// No shorter series can show a change.
pub const FEWEST_POINTS: usize = 2 * levels::CONFIRMING - 1;

/// The changes of every series, by series and then by time.
pub fn changes(series: &[Series], min_effect: f64) -> Vec<Change> {
    let least = min_effect.max(0.0).ln_1p();
    let modes =
        (0..series.len()).into_group_map_by(|index| (&series[*index].host, &series[*index].mode));
    let in_each = modes
        .par_iter()
        .flat_map_iter(|(_, in_mode)| changes_in_mode(series, in_mode, least));
    let mut found: Vec<Change> = in_each.collect();
    found.sort_by_key(|change| (change.series, change.point));
    found
}

/// Of one host's series in one mode.
fn changes_in_mode(series: &[Series], in_mode: &[usize], least: f64) -> Vec<Change> {
    let pool_of = |members: &[usize]| {
        let members = Vec::from_iter(members.iter().map(|index| &series[*index]));
        Pool::new(&members, least)
    };
    let (mode_pool, mut found) = (pool_of(in_mode), Vec::new());
    let families = in_mode
        .iter()
        .copied()
        .into_group_map_by(|index| &series[*index].family);
    for in_family in families.into_values() {
        let family_pool = pool_of(&in_family);
        let pools = [&family_pool, &mode_pool];
        for index in in_family {
            found.extend(series::changes(index, &series[index], &pools, least));
        }
    }
    found
}
