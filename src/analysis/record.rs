//! A run's whole record, as `show` prints it and as the report's run pages have it.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::select::Selected;
use crate::engine::{Engine, query};
use crate::error::Result;
use crate::manifest::{Environment, Mode, names};
use crate::tables::columns::cell;
use crate::tables::rows::{self, EnvironmentRow, HostRow};
use crate::tables::{RunRows, Table};
use crate::words::{self, count, day, short, three_digits};

/// After this many days a timing may no longer hold for today's software.
pub const STALE_DAYS: i64 = 180;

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
    pub status: String,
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
    pub drift: String,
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
    pub verdict: Option<String>,
    /// How many there are of the module and mode in all, the subject's own included.
    #[serde(skip_serializing)]
    pub measurements: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub value: f64,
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

/// The records of the bound `subjects`, which lie in `revisions`. `peers` and `candidates` must be bound too.
pub async fn of_subjects(engine: &Engine, revisions: &[Selected<'_>]) -> Result<Vec<Record>> {
    let dataset = &engine.dataset;
    let (mut workloads, mut environments, mut labels) = (HashMap::new(), HashMap::new(), HashMap::new());
    let mut repositories = HashMap::new();
    for at in revisions {
        let partition = dataset.partition(&at.revision.partition).await?;
        let rows = dataset.rows::<WorkloadFacts>(&partition, Table::Workloads).await?;
        workloads.extend(rows.into_iter().map(|row| (row.workload_digest.clone(), row)));
        let rows = dataset.rows::<EnvironmentRow>(&partition, Table::Environments).await?;
        environments.extend(rows.into_iter().map(|row| (row.environment_digest, row.environment)));
        let rows = dataset.rows::<HostRow>(&partition, Table::Hosts).await?;
        labels.extend(rows.into_iter().map(|row| ((at.source.to_owned(), row.host), row.label)));
        repositories
            .insert(at.source, partition.declarations.repository.clone().filter(|_| at.revision.is_in_git));
    }
    let mut rivals = related(engine, query!("analysis/rivals")).await?;
    let mut elsewhere = related(engine, query!("analysis/elsewhere")).await?;

    let mut records = Vec::new();
    let sql = "SELECT *, (ci95_high_ns - ci95_low_ns) / 2e6 AS half_interval_ms FROM subjects \
               ORDER BY source, host, mode, level, problem_id, problem";
    for batch in engine.batches(sql, &[]).await? {
        for (row, run) in rows::from_batch::<Run>(&batch)?.into_iter().enumerate() {
            let label = labels.get(&(run.source.clone(), run.host.clone())).unwrap_or(&run.host);
            let mode_title = run.mode.parse::<Mode>().map_or(&*run.mode, |mode| mode.title());
            let title = format!("{} · {mode_title} · {label}", names::problem_title(&run.problem));
            let key = (run.source.clone(), run.external_id.clone());
            let workload = run.workload_digest.as_ref().and_then(|digest| workloads.get(digest)).cloned();
            let protocol =
                run.samples.filter(|_| run.protocol_digest.is_some()).map(crate::manifest::protocol);
            records.push(Record {
                manifest: manifest(&RunRows::new(&batch.slice(row, 1))?, label)?,
                notices: notices(&run, workload.as_ref()),
                citation: citation(&run, &title, repositories.get(&*run.source).and_then(Option::as_deref)),
                environment: run
                    .environment_digest
                    .as_ref()
                    .and_then(|digest| environments.get(digest))
                    .cloned(),
                protocol: protocol
                    .map(|protocol| serde_json::from_str::<Value>(&protocol.text))
                    .transpose()?
                    .map(|mut protocol| protocol["spec"].take()),
                rivals: rivals.remove(&key).unwrap_or_default(),
                elsewhere: elsewhere.remove(&key).unwrap_or_default(),
                workload,
                title,
                run,
            });
        }
    }
    Ok(records)
}

async fn related(engine: &Engine, sql: &str) -> Result<HashMap<(String, String), Vec<Related>>> {
    let mut by_subject: HashMap<_, Vec<Related>> = HashMap::new();
    for row in engine.rows::<Related>(sql, &[]).await? {
        by_subject.entry((row.subject_source.clone(), row.subject.clone())).or_default().push(row);
    }
    Ok(by_subject)
}

fn manifest(only_row: &RunRows<'_>, host_label: &str) -> Result<Option<Value>> {
    if cell(only_row.run_digest, 0).is_none() {
        return Ok(None);
    }
    let mut text = Vec::new();
    only_row.facts(0).write(&only_row.metadata(0, host_label)?, &mut text);
    Ok(Some(serde_json::from_slice(&text)?))
}

fn notices(run: &Run, workload: Option<&WorkloadFacts>) -> Vec<String> {
    let mut notices = vec![
        "The evidence is only reported, not reproduced, and the source checks no correctness.".to_owned(),
    ];
    let age = (Utc::now() - run.observed_at).num_days();
    if age >= STALE_DAYS {
        notices.push(format!(
            "Observed {} ago, over {STALE_DAYS} days: it may not hold for today's software.",
            count(age, "day")
        ));
    }
    let (then, now) = (
        run.timed_inputs.as_deref().unwrap_or_default(),
        workload.map_or("", |workload| &workload.module_inputs),
    );
    notices.extend(match &*run.drift {
        _ if run.status != "passed" => {
            Some(format!("The entry is {}, so it is neither ranked nor exported.", run.status))
        }
        _ if run.rank.is_none() => {
            Some("Its file states no known mode, so it is neither ranked nor exported.".into())
        }
        "inputs" => {
            Some(format!("The module's inputs have changed since it was timed, from {then} to {now}."))
        }
        "code" => Some("The module's code has changed since it was timed.".into()),
        _ if workload.is_none() => Some("It has no readable module, and so no manifest.".into()),
        "unknown" => {
            Some("Drift is unknown: the module is only assumed to be the one that was timed.".into())
        }
        _ => None,
    });
    notices
}

fn citation(run: &Run, title: &str, repository: Option<&str>) -> String {
    let digest = run.run_digest.as_ref().map(|digest| format!(" Run {digest}.")).unwrap_or_default();
    let (place, revision) = (repository.unwrap_or(&run.source), short(&run.revision));
    format!(
        "{title}. KernelBench baseline timing, {place} at {revision}, observed {}.{digest}",
        day(run.observed_at)
    )
}

/// `3.73 ± 0.354 ms`, or the status of a run that has no time to show.
pub fn time_words(status: &str, mean_ms: Option<f64>, half_interval_ms: Option<f64>) -> String {
    match (mean_ms, half_interval_ms) {
        (Some(mean), Some(half)) => format!("{} ± {} ms", three_digits(mean), three_digits(half)),
        (Some(mean), None) if status == "incomplete" => format!("{} ms, incomplete", three_digits(mean)),
        _ => status.to_owned(),
    }
}

#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    pub facts: Vec<(String, String)>,
}

fn section<'a>(title: &'static str, facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Section {
    let facts = facts
        .into_iter()
        .filter_map(|(label, value)| Some((label.to_owned(), value.filter(|value| !value.is_empty())?)));
    Section { title, facts: facts.collect() }
}

impl Record {
    pub fn headline(&self) -> String {
        let run = &self.run;
        let time = time_words(&run.status, run.mean_ms, run.half_interval_ms);
        let samples = run
            .samples
            .filter(|_| run.status == "passed")
            .map(|samples| format!("mean of {}", count(samples, "sample")));
        let rank = run.rank.map(|rank| format!("rank {rank} of {}", self.rivals.len() + 1));
        [Some(time), samples, rank].into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    /// Set when `elsewhere` shows only some.
    pub fn elsewhere_note(&self) -> Option<String> {
        let others = self.elsewhere.first()?.measurements? - 1;
        (others > self.elsewhere.len() as i64)
            .then(|| format!("The newest {} of {}.", self.elsewhere.len(), words::grouped(others)))
    }

    /// The facts in words, so that the terminal and the report say the same.
    pub fn sections(&self) -> Vec<Section> {
        let run = &self.run;
        let ms = |value: Option<f64>| value.map(|value| format!("{value} ms"));
        let interval = run
            .ci95_low_ns
            .zip(run.ci95_high_ns)
            .map(|(low, high)| format!("{} to {} ns", words::grouped(low), words::grouped(high)));
        let recorded = run
            .recorded_at
            .zip(run.recorded_revision.as_deref())
            .map(|(at, revision)| format!("{} at {}", words::moment(at), short(revision)));
        let mut sections = vec![
            section(
                "Measurements",
                [
                    ("mean", ms(run.mean_ms)),
                    ("95% interval", interval),
                    ("std", ms(run.std_ms)),
                    ("min", ms(run.min_ms)),
                    ("max", ms(run.max_ms)),
                    ("extra", run.extra.clone()),
                ],
            ),
            section(
                "Provenance",
                [
                    ("source", Some(run.source.clone())),
                    ("file", Some(run.file.clone())),
                    (
                        "observed",
                        Some(format!("{} at {}", words::moment(run.observed_at), short(&run.revision))),
                    ),
                    ("recorded", recorded.or(Some("not known".into()))),
                    ("drift", Some(run.drift.clone())),
                ],
            ),
        ];
        sections.extend(self.workload.as_ref().map(|workload| {
            let named = |items: &[Named]| {
                Some(
                    items
                        .iter()
                        .map(|item| format!("{}={}", item.name, item.value))
                        .collect::<Vec<_>>()
                        .join(", "),
                )
            };
            let tensors = workload
                .inputs
                .iter()
                .map(|input| ("tensor", Some(format!("{}: {} {:?}", input.name, input.dtype, input.shape))));
            let facts = [("family", Some(workload.family.clone())), ("axes", named(&workload.axes))]
                .into_iter()
                .chain(tensors);
            section(
                "Workload",
                facts.chain([
                    ("scalars", named(&workload.scalars)),
                    ("input size", Some(words::bytes(workload.input_bytes))),
                ]),
            )
        }));
        sections.extend(self.environment.clone().map(|Environment { hardware, torch, cuda, driver }| {
            let is_undeclared = torch.is_none() && cuda.is_none() && driver.is_none();
            section(
                "Environment",
                [
                    ("hardware", run.hardware.clone().or(Some(hardware.product))),
                    ("architecture", Some(format!("{} {}", hardware.vendor, hardware.architecture))),
                    ("precision", run.precision.clone().or(Some("not declared; fp32 is assumed".into()))),
                    ("software", is_undeclared.then(|| "not recorded".into())),
                    ("PyTorch", torch),
                    ("CUDA", cuda),
                    ("driver", driver),
                ],
            )
        }));
        sections.extend(self.protocol.as_ref().map(|spec| {
            let paths = [
                ("harness", "/harness/name"),
                ("timer", "/measurement/timer"),
                ("notes", "/comparability/notes"),
            ];
            section(
                "Protocol",
                paths
                    .map(|(label, path)| (label, spec.pointer(path).and_then(Value::as_str).map(Into::into))),
            )
        }));
        sections.push(section(
            "Identity",
            [
                ("run", run.run_digest.clone()),
                ("workload", run.workload_digest.clone()),
                ("operation", self.workload.as_ref().map(|workload| workload.operation_digest.clone())),
                ("implementation", run.implementation_digest.clone()),
                ("environment", run.environment_digest.clone()),
                ("protocol", run.protocol_digest.clone()),
                ("comparison key", run.comparison_key.clone()),
                ("module", run.module_digest.clone()),
            ],
        ));
        sections.retain(|section| !section.facts.is_empty());
        sections
    }
}
