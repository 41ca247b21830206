//! A run's whole record, as `show` prints it and as the report's run pages have it.
//!
//! Records are made for many runs at once, since the report needs thousands: each query covers all the subjects,
//! and `lookups` joins a run to its workload, environment and notes. `sections` and `wording` put a record into
//! words.

mod lookups;
mod sections;
mod wording;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use self::lookups::Lookups;
pub use self::wording::{STALE_DAYS, interval_words, time_words};
use super::efficiency::{Efficiencies, Efficiency};
use crate::base::error::Result;
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, Relation, query};
use crate::manifest::Environment;
use crate::model::faults::KnownFault;
use crate::model::note::{Artifact, Note};
use crate::model::states::{Drift, Status, Verdict};
use crate::model::trials::Spread;
use crate::tables::{RunRows, rows};

const RECORDS: Query<Run> = query!("commands/records");
const RIVALS: Query<Related> = query!("commands/rivals");
const ELSEWHERE: Query<Related> = query!("commands/elsewhere");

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
    subject_source: String,
    #[serde(skip_serializing)]
    subject: String,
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

/// The runs that records are made of, and those that they draw on.
pub struct Inputs<'a> {
    pub subjects: &'a Relation,
    /// At least the runs of the subjects' hosts at their revisions.
    pub peers: &'a Relation,
    /// At least the stored runs of the subjects' code and modes.
    pub paired_history: &'a Relation,
}

/// The records of the subjects, which lie in `revisions`.
pub async fn of_subjects(
    engine: &Engine,
    inputs: Inputs<'_>,
    revisions: &[Selected<'_>],
) -> Result<Vec<Record>> {
    let lookups = Lookups::load(engine, revisions).await?;
    let subjects = engine.paired(inputs.subjects).await?;
    let peers = engine.paired(inputs.peers).await?;
    let mut rivals = by_subject(
        engine
            .query(&RIVALS)
            .with("subjects", &subjects)
            .with("peers", &peers)
            .rows()
            .await?,
    );
    let mut elsewhere = by_subject(
        engine
            .query(&ELSEWHERE)
            .with("subjects", &subjects)
            .with("history", inputs.paired_history)
            .rows()
            .await?,
    );

    let efficiencies = Efficiencies::of(engine, &subjects).await?;
    let mut records = Vec::new();
    for batch in engine
        .query(&RECORDS)
        .with("subjects", &engine.at_tip(inputs.subjects).await?)
        .batches()
        .await?
    {
        for (row, run) in rows::from_batch::<Run>(&batch)?.into_iter().enumerate() {
            let key = (run.source.clone(), run.external_id.clone());
            records.push(Record {
                efficiency: efficiencies
                    .get(&run.source, &run.revision, &run.external_id)
                    .cloned(),
                rivals: rivals.remove(&key).unwrap_or_default(),
                elsewhere: elsewhere.remove(&key).unwrap_or_default(),
                ..lookups.record(run, &RunRows::new(&batch.slice(row, 1))?)?
            });
        }
    }
    Ok(records)
}

fn by_subject(related: Vec<Related>) -> HashMap<(String, String), Vec<Related>> {
    let mut by_subject: HashMap<_, Vec<Related>> = HashMap::new();
    for row in related {
        by_subject
            .entry((row.subject_source.clone(), row.subject.clone()))
            .or_default()
            .push(row);
    }
    by_subject
}
