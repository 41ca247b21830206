//! The work of the commands that change or check a dataset. Only these start a transaction.

mod check;
mod config;
mod deriving;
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
mod source_report;
#[cfg(test)]
mod store_suite;
mod sync;
pub mod verify;

use std::path::PathBuf;

pub use check::check;
use chrono::{DateTime, Utc};
pub use config::{Pipeline, timing_folder};
pub use forget::{forget, forget_before, forget_experiment};
pub use gc::gc;
pub use pipeline::{Outcome, run_pipeline};
pub use reapply::Reapply;
pub use repair::repair;
pub use restore::restore;
pub use run::{Summary, run};
pub use shown::record_shown;
pub use source_report::SourceReport;

use crate::base::error::Result;
use crate::base::progress::{Progress, say};
use crate::dataset::Dataset;
use crate::dataset::transaction::{self, Staged, Transaction, transact};
use crate::engine;
use crate::model::declarations::Declarations;
use crate::model::measurement::SharedIds;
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
    pub license: Option<String>,
    pub declarations: Declarations,
    /// Flags add to what is stored. A pipeline file says all there is.
    pub adds_to_stored: bool,
    /// The user did not name it, but it must be derived again: by newer rules, or with `shared_ids`.
    pub is_only_upgraded: bool,
    /// Replaces those that the source has.
    pub shared_ids: Option<SharedIds>,
    /// Set in the later steps of a source's first ingest, whose revisions are all history.
    pub is_first_ingest: bool,
}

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
