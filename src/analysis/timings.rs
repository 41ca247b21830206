//! Runs as the input of a decision.

use serde::Deserialize;

use crate::engine::{Query, query};
use crate::model::states::Status;

pub const TIMINGS: Query<Timing> = query!("commands/timings");

#[derive(Deserialize)]
pub struct Timing {
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem: String,
    pub status: Status,
    unstalled_ms: Option<f64>,
    pub precision_key: String,
    pub known_precision: Option<String>,
    pub gpu_key: Option<String>,
    pub timed_inputs: Option<String>,
    pub timed_code_digest: Option<String>,
    pub environment_digest: Option<String>,
    pub l2_cache: Option<String>,
    pub warmups: Option<u32>,
    pub timer: Option<String>,
}

impl Timing {
    /// As a series would have it. `None` without a usable mean.
    pub fn value(&self) -> Option<f64> {
        self.unstalled_ms
            .filter(|_| self.status.has_usable_mean())
            .map(f64::ln)
    }

    /// Also true if a note has withdrawn it since.
    pub fn mean_is_recorded(&self) -> bool {
        self.status.has_usable_mean() || self.status == Status::Withdrawn
    }

    /// Whether nothing shows that it timed other inputs, or on another GPU.
    pub fn may_repeat(&self, other: &Self) -> bool {
        let inputs = self.timed_inputs.as_ref().zip(other.timed_inputs.as_ref());
        self.gpu_key == other.gpu_key && inputs.is_none_or(|(own, other)| own == other)
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.level, self.problem)
    }
}
