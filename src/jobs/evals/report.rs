//! What a run tells of each experiment.

use serde::Serialize;

use crate::base::error::Error;
use crate::jobs::source_report::error_message;

/// In the order of the summary.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Added,
    Replaced,
    #[default]
    Unchanged,
    /// Its results file holds no sample yet.
    Waiting,
    Failed,
}

#[derive(Default, Serialize)]
pub struct ExperimentReport {
    pub experiment: String,
    pub outcome: Outcome,
    pub levels: Vec<String>,
    pub samples: usize,
    pub warnings: Vec<String>,
    #[serde(serialize_with = "error_message")]
    pub error: Option<Error>,
}

#[derive(Serialize)]
pub struct EvalsReport {
    pub name: String,
    pub changed: bool,
    pub snapshot: u64,
    pub experiments: Vec<ExperimentReport>,
    pub notices: Vec<String>,
}
