//! What a run can be, and how two runs compare. Tables hold these by their names.

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Incomplete,
    Invalid,
    /// Only comparisons see this, in place of `passed`. It is never stored.
    Withdrawn,
}

impl Status {
    pub fn has_usable_mean(self) -> bool {
        matches!(self, Self::Passed | Self::Incomplete)
    }
}

/// How a module has changed since a run of it was timed.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Drift {
    Unknown,
    None,
    Code,
    Inputs,
}

impl Drift {
    pub fn has_changed(self) -> bool {
        matches!(self, Self::Code | Self::Inputs)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Faster,
    Same,
    Slower,
}
