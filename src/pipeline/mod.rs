//! The job: fetch what is new, derive its tables, commit, and refresh what outside readers see.

mod config;
mod derive;
mod keep;
mod lineage;
mod refresh;
mod run;
#[cfg(test)]
mod store_suite;
mod sync;

use std::path::PathBuf;

use chrono::{DateTime, Utc};

pub use config::{Pipeline, parse_time, timing_folder};
pub use refresh::{Refresh, refresh};
pub use run::{Summary, forget, run};
pub use sync::SourceReport;

use crate::declarations::Declarations;
use crate::progress::Progress;
use crate::source::Address;

/// One source of a run, from flags or from a pipeline file.
#[derive(Debug, Clone, Default)]
pub struct SourceJob {
    pub name: Option<String>,
    /// `None` fetches nothing, and only derives the named source again from its kept bytes.
    pub address: Option<Address>,
    pub rev: Option<String>,
    pub timing_folder: Option<String>,
    pub problems: Option<PathBuf>,
    pub observed_at: Option<DateTime<Utc>>,
    pub declarations: Declarations,
    /// Flags add to what is stored. A pipeline file says all there is.
    pub adds_to_stored: bool,
}

#[derive(Clone, Default)]
pub struct RunOptions {
    pub latest_only: bool,
    pub dry_run: bool,
    pub strict: bool,
    pub keep_going: bool,
    pub no_manifests: bool,
    pub reapply: bool,
    pub since: Option<String>,
    pub progress: Progress,
}
