//! The work of the commands that change or check a dataset. Only these start a transaction.

mod check;
mod config;
mod deriving;
mod error;
pub mod evals;
mod fetch;
mod forget;
mod gc;
mod lineage;
pub mod note;
mod pipeline;
mod plan;
mod reapply;
mod repair;
mod restore;
mod run;
mod shown;
mod source_job;
mod source_report;
#[cfg(test)]
mod store_suite;
mod sync;
pub mod verify;

pub use check::check;
pub use config::{Pipeline, timing_folder};
pub use forget::{forget, forget_before, forget_experiment};
pub use gc::gc;
pub use pipeline::{Outcome, run_pipeline};
pub use reapply::Reapply;
pub use repair::repair;
pub use restore::restore;
pub use run::{Summary, run};
pub use shown::record_shown;
pub use source_job::SourceJob;
pub use source_report::SourceReport;

use crate::base::error::Result;
use crate::base::progress::{Progress, say};
use crate::dataset::Dataset;
use crate::dataset::transaction::{self, Staged, Transaction, transact};
use crate::engine;

use crate::publish::current::{Refresh, refresh};

#[derive(Clone, Default)]
pub struct RunOptions {
    pub latest_only: bool,
    pub dry_run: bool,
    pub strict: bool,
    pub keep_going: bool,
    pub no_manifests: bool,
    pub reapply: Option<Reapply>,
    /// Whether a folder with fewer results may replace a stored experiment.
    pub replace: bool,
    pub assume_fp32: bool,
    pub progress: Progress,
}

impl RunOptions {
    pub fn for_engine(&self) -> engine::Options {
        engine::Options {
            assume_fp32: self.assume_fp32,
            ..engine::Options::default()
        }
    }
}

/// A transaction, and after a commit the refresh of what other readers see.
async fn commit_and_refresh<T>(
    dataset: &Dataset,
    stage: impl AsyncFnMut(&Transaction) -> Result<(Staged, T)>,
) -> Result<transaction::Outcome<T>> {
    let outcome = transact(dataset, stage).await?;
    // A failure here must not look like one of the command, or a retry would commit it twice.
    if outcome.is_committed
        && let Err(error) = refresh(dataset, &Refresh::default(), &Progress::Silent).await
    {
        say(&format!(
            "warning: {}",
            error.at(behind_words(outcome.snapshot))
        ));
    }
    Ok(outcome)
}

fn behind_words(snapshot: u64) -> String {
    format!("snapshot {snapshot} is committed, but current/ is behind it until the next run")
}
