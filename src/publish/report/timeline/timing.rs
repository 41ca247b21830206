//! One timing in a problem's history.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::model::states::Status;

#[derive(Serialize, Deserialize)]
pub struct PastTiming {
    pub source: String,
    pub revision: String,
    pub observed_at: DateTime<Utc>,
    pub host: String,
    pub mode: String,
    pub level: String,
    /// The problem's newest name.
    pub page: String,
    pub problem: String,
    pub status: Status,
    pub hardware: Option<String>,
    pub precision: String,
    /// As its series has it.
    pub precision_key: String,
    pub mean_ms: Option<f64>,
    pub ci95_low_ns: Option<i64>,
    pub ci95_high_ns: Option<i64>,
    pub measurement_id: Option<String>,
    pub code_key: String,
    pub timed_inputs: Option<String>,
    pub has_module: bool,
    pub gpu: Option<String>,
    pub environment_digest: Option<String>,
    pub l2_cache: Option<String>,
    pub warmups: Option<u32>,
    pub timer: Option<String>,
}

impl PastTiming {
    pub fn has_passed(&self) -> bool {
        matches!(self.status, Status::Passed | Status::Withdrawn)
    }

    pub fn host_name(&self, names_sources: bool) -> String {
        if names_sources {
            format!("{}:{}", self.source, self.host)
        } else {
            self.host.clone()
        }
    }

    /// Its line's name, within a mode.
    pub fn label(&self, names_sources: bool) -> String {
        let host = self.host_name(names_sources);
        match self.precision.as_str() {
            "fp32" => host,
            "unknown" => format!("{host} (unknown precision)"),
            other => format!("{host} ({other})"),
        }
    }
}
