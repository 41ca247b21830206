//! The work of the commands that change or check a dataset. Only these start a transaction.

mod config;
pub mod evals;
mod fetch;
mod forget;
mod gc;
mod lineage;
pub mod note;
mod plan;
mod repair;
mod run;
#[cfg(test)]
mod store_suite;
mod sync;
pub mod verify;

use std::path::PathBuf;

use chrono::{DateTime, Utc};
pub use config::{Pipeline, timing_folder};
pub use forget::{forget, forget_before, forget_experiment};
pub use gc::gc;
pub use repair::repair;
pub use run::{Summary, run};
pub use sync::SourceReport;

use crate::base::error::Result;
use crate::base::progress::Progress;
use crate::dataset::Dataset;
use crate::dataset::transaction::{Outcome, Staged, Transaction, transact};
use crate::model::declarations::Declarations;
use crate::publish::current::{Refresh, refresh};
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
    /// The user did not name it, but an older kernlake derived it.
    pub is_only_upgraded: bool,
}

/// The first and the last revision that `--reapply` corrects.
#[derive(Clone)]
pub struct Reapply {
    pub since: Option<String>,
    pub until: Option<String>,
}

#[derive(Clone, Default)]
pub struct RunOptions {
    pub latest_only: bool,
    pub dry_run: bool,
    pub strict: bool,
    pub keep_going: bool,
    pub no_manifests: bool,
    pub reapply: Option<Reapply>,
    pub progress: Progress,
}

/// A transaction, and after a commit the refresh of what other readers see.
async fn commit_and_refresh<T>(
    dataset: &Dataset,
    stage: impl AsyncFnMut(&Transaction) -> Result<(Staged, T)>,
) -> Result<Outcome<T>> {
    let outcome = transact(dataset, stage).await?;
    if outcome.is_committed {
        refresh(dataset, &Refresh::default(), &Progress::Silent).await?;
    }
    Ok(outcome)
}
