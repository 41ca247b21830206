//! A run that is offered for a check.

use serde::Deserialize;

use crate::model::conditions::Conditions;
use crate::model::states::Status;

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
    /// Without the hardware and the precision.
    pub conditions: Conditions,
}

impl Timing {
    /// As a series would have it. `None` without a usable mean.
    pub fn value(&self) -> Option<f64> {
        self.unstalled_ms
            .filter(|_| self.status.has_usable_mean())
            .map(f64::ln)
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
