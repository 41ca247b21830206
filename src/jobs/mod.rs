//! The work of the commands that change or check a dataset. Only these start a transaction.
//!
//! `kernlake run` goes through these files, from the outside in:
//!
//! ```text
//! pipeline          sources, then experiments, exports and the report
//! └ run             one transaction for all sources, and more for a long backfill
//!   └ source_work   one source: opens it, and keeps its failure from stopping the others
//!     └ sync        brings its state up to date
//!       ├ fetch     lists its history, and stores the files of new revisions
//!       └ deriving  turns those files into rows, for the revisions that `plan` picks
//! ```

mod check;
mod commit;
mod config;
mod deriving;
mod error;
pub mod evals;
mod fetch;
mod forget;
mod gc;
mod lineage;
pub mod note;
mod options;
mod pipeline;
mod plan;
mod reapply;
mod repair;
mod restore;
mod run;
mod shown;
mod source_job;
mod source_report;
mod source_work;
#[cfg(test)]
mod store_suite;
mod sync;
mod update;
pub mod verify;

pub use check::check;
pub use config::{Pipeline, timing_folder};
pub use forget::{forget, forget_before, forget_experiment};
pub use gc::gc;
pub use options::RunOptions;
pub use pipeline::{Outcome, run_pipeline};
pub use reapply::Reapply;
pub use repair::repair;
pub use restore::restore;
pub use shown::record_shown;
pub use source_job::SourceJob;
pub use source_report::SourceReport;
