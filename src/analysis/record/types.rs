//! What a record holds. Its JSON has these fields, in this order.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::analysis::efficiency::Efficiency;
use crate::manifest::Environment;
use crate::model::faults::KnownFault;
use crate::model::note::{Artifact, Note};
use crate::model::states::{Drift, Status, Verdict};
use crate::model::trials::Spread;

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub source: String,
    pub revision: String,
    pub observed_at: DateTime<Utc>,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem_id: Option<i64>,
    pub problem: String,
    pub external_id: String,
    pub file: String,
    pub status: Status,
    #[serde(skip_serializing)]
    pub withdrawn: bool,
    pub hardware: Option<String>,
    pub precision: Option<String>,
    pub samples: Option<i64>,
    pub extra: Option<String>,
    pub mean_ms: Option<f64>,
    pub std_ms: Option<f64>,
    pub min_ms: Option<f64>,
    pub max_ms: Option<f64>,
    pub half_interval_ms: Option<f64>,
    pub ci95_low_ns: Option<i64>,
    pub ci95_high_ns: Option<i64>,
    pub rank: Option<i64>,
    pub comparison_key: Option<String>,
    pub run_digest: Option<String>,
    pub workload_digest: Option<String>,
    pub implementation_digest: Option<String>,
    pub environment_digest: Option<String>,
    pub protocol_digest: Option<String>,
    pub module_digest: Option<String>,
    pub recorded_revision: Option<String>,
    pub recorded_at: Option<DateTime<Utc>>,
    pub timed_inputs: Option<String>,
    pub timed_code_digest: Option<String>,
    pub drift: Drift,
    pub tip_drift: Drift,
    pub tip_inputs: Option<String>,
    pub median_ms: Option<f64>,
    pub l2_cache: Option<String>,
    pub warmups: Option<i64>,
    pub timer: Option<String>,
    pub measurement_id: Option<String>,
    pub moved_from: Option<String>,
    pub timed_as_written: Option<bool>,
    pub steady_ms: Option<f64>,
    /// The remaining columns, which only the JSON shows.
    #[serde(flatten)]
    pub others: serde_json::Map<String, Value>,
}

/// Another run beside the subject. Its speedup and verdict are its own, against the subject.
#[derive(Debug, Serialize, Deserialize)]
pub struct Related {
    #[serde(skip_serializing)]
    pub(super) subject_source: String,
    #[serde(skip_serializing)]
    pub(super) subject: String,
    pub source: String,
    pub revision: String,
    pub external_id: String,
    pub host: String,
    pub mode: String,
    pub hardware: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<i64>,
    pub recorded_at: Option<DateTime<Utc>>,
    pub mean_ms: f64,
    pub speedup: Option<f64>,
    pub verdict: Option<Verdict>,
    pub protocol_difference: Option<String>,
    /// How many there are of the module and mode in all, the subject's own included.
    #[serde(skip_serializing)]
    pub measurements: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NamedValue {
    pub name: String,
    #[serde(deserialize_with = "any_number")]
    pub value: f64,
}

/// An axis is an integer, and a scalar a double.
fn any_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(serde_json::Number::deserialize(deserializer)?
        .as_f64()
        .unwrap_or_default())
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tensor {
    pub name: String,
    pub shape: Vec<i64>,
    pub dtype: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorkloadFacts {
    pub workload_digest: String,
    pub operation_digest: String,
    pub family: String,
    pub inputs: Vec<Tensor>,
    pub axes: Vec<NamedValue>,
    pub scalars: Vec<NamedValue>,
    pub input_bytes: u64,
    pub module_inputs: String,
}

#[derive(Debug, Serialize)]
pub struct Implementation {
    pub title: String,
    pub symbol: &'static str,
    pub interface: String,
}

#[derive(Debug, Serialize)]
pub struct Project {
    pub name: &'static str,
    /// Its version, if that was declared.
    pub revision: Option<String>,
}

/// How KernelIndex compares runs like ours. It is the same for all.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub kind: &'static str,
    pub comparator: &'static str,
    pub primary_statistic: &'static str,
    pub family: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Replications {
    pub reproduced: usize,
    pub could_not_reproduce: usize,
}

#[derive(Debug, Serialize)]
pub struct Record {
    #[serde(flatten)]
    pub run: Run,
    pub title: String,
    pub notices: Vec<String>,
    /// Only `show` reads them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials: Option<Spread>,
    pub efficiency: Option<Efficiency>,
    pub known_faults: Vec<&'static KnownFault>,
    pub workload: Option<WorkloadFacts>,
    pub environment: Option<Environment>,
    pub protocol: Option<Value>,
    pub rivals: Vec<Related>,
    pub elsewhere: Vec<Related>,
    pub implementation: Option<Implementation>,
    pub project: Project,
    pub comparison: Comparison,
    /// The source's, where it is known.
    pub licence: Option<&'static str>,
    pub is_withdrawn: bool,
    pub replications: Replications,
    pub notes: Vec<Note>,
    pub artifacts: Vec<Artifact>,
    /// The timing file at the run's commit.
    pub permalink: Option<String>,
    pub citation: String,
    pub manifest: Option<Value>,
    pub protocol_manifest: Option<Value>,
    pub environment_manifest: Option<Value>,
}
