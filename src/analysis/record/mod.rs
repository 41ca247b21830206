//! A run's whole record, as `show` prints it and as the report's run pages have it.

mod wording;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub use self::wording::{STALE_DAYS, time_words};
use self::wording::{citation, notices};
use crate::base::error::Result;
use crate::dataset::Dataset;
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, Relation, query};
use crate::manifest::{Environment, protocol};
use crate::model::mode::Mode;
use crate::model::names;
use crate::model::states::{Drift, Status, Verdict};
use crate::tables::columns::cell;
use crate::tables::rows::{EnvironmentRow, HostRow};
use crate::tables::{RunRows, Table, rows};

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
    pub drift: Drift,
    pub tip_drift: Drift,
    pub tip_inputs: Option<String>,
    pub median_ms: Option<f64>,
    pub l2_cache: Option<String>,
    pub warmups: Option<i64>,
    pub timer: Option<String>,
    pub measurement_id: Option<String>,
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
    /// How many there are of the module and mode in all, the subject's own included.
    #[serde(skip_serializing)]
    pub measurements: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    #[serde(deserialize_with = "any_number")]
    pub value: f64,
}

/// An axis is an integer, and a scalar a double.
fn any_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(serde_json::Number::deserialize(deserializer)?.as_f64().unwrap_or_default())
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
    pub axes: Vec<Named>,
    pub scalars: Vec<Named>,
    pub input_bytes: u64,
    pub module_inputs: String,
}

#[derive(Debug, Serialize)]
pub struct Record {
    #[serde(flatten)]
    pub run: Run,
    pub title: String,
    pub notices: Vec<String>,
    pub workload: Option<WorkloadFacts>,
    pub environment: Option<Environment>,
    pub protocol: Option<Value>,
    pub rivals: Vec<Related>,
    pub elsewhere: Vec<Related>,
    pub citation: String,
    pub manifest: Option<Value>,
}

/// The runs that records are made of, and those that they draw on.
pub struct Inputs<'a> {
    pub subjects: &'a Relation,
    /// At least the runs of the subjects' hosts at their revisions.
    pub peers: &'a Relation,
    /// At least the stored runs of the subjects' modes.
    pub history: &'a Relation,
}

/// What the runs of some revisions refer to.
#[derive(Default)]
struct Lookups {
    workloads: HashMap<String, WorkloadFacts>,
    environments: HashMap<String, Environment>,
    /// By source and host.
    labels: HashMap<(String, String), String>,
    /// By source.
    repositories: HashMap<String, String>,
}

impl Lookups {
    async fn add(&mut self, dataset: &Dataset, at: &Selected<'_>) -> Result<()> {
        for row in dataset.rows_at::<WorkloadFacts>(at.revision, Table::Workloads).await? {
            self.workloads.insert(row.workload_digest.clone(), row);
        }
        for row in dataset.rows_at::<EnvironmentRow>(at.revision, Table::Environments).await? {
            self.environments.insert(row.environment_digest, row.environment);
        }
        for row in dataset.rows_at::<HostRow>(at.revision, Table::Hosts).await? {
            self.labels.insert((at.source.to_owned(), row.host), row.label);
        }
        let partition = dataset.partition(&at.revision.partition).await?;
        if let Some(repository) = partition.declarations.repository.clone().filter(|_| at.revision.is_in_git)
        {
            self.repositories.insert(at.source.to_owned(), repository);
        }
        Ok(())
    }

    /// `stored` is the run's one row.
    fn record(&self, run: Run, stored: &RunRows<'_>) -> Result<Record> {
        let label = self.labels.get(&(run.source.clone(), run.host.clone())).unwrap_or(&run.host);
        let mode_title = run.mode.parse::<Mode>().map_or(&*run.mode, |mode| mode.title());
        let title = format!("{} · {mode_title} · {label}", names::problem_title(&run.problem));
        let workload = run.workload_digest.as_ref().and_then(|digest| self.workloads.get(digest));
        let environment = run.environment_digest.as_ref().and_then(|digest| self.environments.get(digest));
        let protocol = match run.samples.filter(|_| run.protocol_digest.is_some()) {
            Some(samples) => Some(serde_json::from_str::<Value>(&protocol(samples).text)?["spec"].take()),
            None => None,
        };
        Ok(Record {
            manifest: manifest(stored, label)?,
            notices: notices(&run, workload),
            citation: citation(&run, &title, self.repositories.get(&run.source).map(String::as_str)),
            environment: environment.cloned(),
            workload: workload.cloned(),
            rivals: Vec::new(),
            elsewhere: Vec::new(),
            protocol,
            title,
            run,
        })
    }
}

/// The records of the subjects, which lie in `revisions`.
pub async fn of_subjects(
    engine: &Engine,
    inputs: Inputs<'_>,
    revisions: &[Selected<'_>],
) -> Result<Vec<Record>> {
    let mut lookups = Lookups::default();
    for at in revisions {
        lookups.add(&engine.dataset, at).await?;
    }
    let subjects = engine.paired(inputs.subjects).await?;
    let (peers, history) = (engine.paired(inputs.peers).await?, engine.paired(inputs.history).await?);
    let mut rivals =
        by_subject(engine.query(&RIVALS).with("subjects", &subjects).with("peers", &peers).rows().await?);
    let mut elsewhere = by_subject(
        engine.query(&ELSEWHERE).with("subjects", &subjects).with("history", &history).rows().await?,
    );

    let mut records = Vec::new();
    for batch in
        engine.query(&RECORDS).with("subjects", &engine.at_tip(inputs.subjects).await?).batches().await?
    {
        for (row, run) in rows::from_batch::<Run>(&batch)?.into_iter().enumerate() {
            let key = (run.source.clone(), run.external_id.clone());
            records.push(Record {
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
        by_subject.entry((row.subject_source.clone(), row.subject.clone())).or_default().push(row);
    }
    by_subject
}

fn manifest(only_row: &RunRows<'_>, host_label: &str) -> Result<Option<Value>> {
    if cell(only_row.run_digest, 0).is_none() {
        return Ok(None);
    }
    let mut text = Vec::new();
    only_row.facts(0).write(&only_row.metadata(0, host_label)?, &mut text);
    Ok(Some(serde_json::from_slice(&text)?))
}
