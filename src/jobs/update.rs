//! The state that fetching and deriving share while one source is brought up to date.

use super::options::RunOptions;
use super::source_job::SourceJob;
use super::source_report::SourceReport;
use crate::dataset::{Draft, SeenTip, SourceState};
use crate::model::history::Commit;

pub struct SourceUpdate<'a> {
    pub job: &'a SourceJob,
    pub options: &'a RunOptions,
    pub draft: &'a Draft,
    pub state: SourceState,
    pub seen_tip: Option<&'a SeenTip>,
    /// The source's head before this run.
    pub last_head: Option<Commit>,
    pub report: &'a mut SourceReport,
}
