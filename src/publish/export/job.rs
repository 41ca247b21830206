//! What a user asks of an export.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::store::Location;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Filter {
    pub recorded_since: Option<DateTime<Utc>>,
    pub exclude_drifted: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    /// manifests.jsonl, with one manifest a line
    #[default]
    Jsonl,
    /// A file for each run and for each object
    Files,
    /// Submissions that KernelIndex accepts
    Bundle,
}

#[derive(Debug, Clone)]
pub struct ExportJob {
    pub to: Location,
    pub format: ExportFormat,
    pub source: Option<String>,
    pub revision: Option<String>,
    pub hosts: Vec<String>,
    pub filter: Filter,
    /// Whether to add a numbered folder of what is new, and not replace the export.
    pub only_new: bool,
    pub assume_fp32: bool,
    /// Where the folder will be served.
    pub url: Option<String>,
}
