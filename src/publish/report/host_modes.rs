//! Each host's newest runs, summed up by mode.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::engine::{Query, query};
use crate::model::mode::Mode;

/// By source, host and mode.
pub const HOST_MODES: Query<HostMode> = query!("commands/report/host_modes");

#[derive(Serialize, Deserialize)]
pub struct HostMode {
    pub source: String,
    pub host: String,
    mode: String,
    gpus: Option<BTreeSet<String>>,
    precision: String,
    other_precision: String,
    pub runs: i64,
    passed: i64,
    withdrawn: i64,
    first_recorded_at: Option<DateTime<Utc>>,
    last_recorded_at: Option<DateTime<Utc>>,
    /// If not, the dates are those by which the runs were there.
    is_dated: Option<bool>,
    geomean_speedup: Option<f64>,
    unstalled_speedup: Option<f64>,
    stalled: Option<i64>,
    faster: Option<i64>,
    same: Option<i64>,
    slower: Option<i64>,
    left_out: Option<i64>,
    protocol_difference: Option<String>,
    /// The median.
    share_of_peak: Option<f64>,
}

pub fn gpus(modes: &[HostMode]) -> BTreeSet<&String> {
    modes
        .iter()
        .flat_map(|mode| mode.gpus.iter().flatten())
        .collect()
}

/// A folder in which no file's name states a mode may hold anything, such as the files of several machines.
pub fn is_only_a_folder(modes: &[HostMode]) -> bool {
    !modes.is_empty() && modes.iter().all(|row| row.mode.parse::<Mode>().is_err())
}
