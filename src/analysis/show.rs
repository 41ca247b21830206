//! Finds the run or the problem that `show` is asked for.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::compare::HOST_RUNS;
use super::efficiency::Efficiencies;
use super::record::{Inputs, Record};
use super::{level_name, record};
use crate::base::error::{Error, Result};
use crate::base::words::short;
use crate::dataset::trials::FileTrials;
use crate::dataset::{Revision, select};
use crate::engine::{Engine, Query, Relation, query};
use crate::model::faults::{self, KnownFault};
use crate::model::names;
use crate::model::states::Status;
use crate::model::trials::Spread;

const BY_DIGEST: Query<FoundRun> = query!("commands/run_by_digest");
const BY_ID: Query<FoundRun> = query!("commands/run_by_id");
const WHOLE_RUN: Query = query!("commands/whole_run");
const CODE_KEY: Query<CodeKey> = query!("commands/code_key");
const RUNS_OF_CODE: Query = query!("commands/runs_of_code");
const PROBLEM_RUNS: Query = query!("commands/problem_runs");
const FASTEST_KERNELS: Query<Kernel> = query!("commands/fastest_kernels");
const PROBLEM_HISTORY: Query<Measurement> = query!("commands/problem_history");

#[derive(Debug, thiserror::Error)]
enum ShowError {
    #[error(
        "there is no run or problem {argument:?}; name a run as HOST/MODE/LEVEL/FILE or by the start of its digest, \
         or a problem as level1/40"
    )]
    NotFound { argument: String },
    #[error("the run {id} cannot be read")]
    Unreadable { id: String },
}

impl From<ShowError> for Error {
    fn from(error: ShowError) -> Self {
        Self::failed(error)
    }
}

pub enum RunOrProblem {
    Run(Box<Record>),
    Problem(ProblemHistory),
}

#[derive(Serialize)]
pub struct ProblemHistory {
    pub measurements: Vec<Measurement>,
    /// The fastest correct ones.
    pub kernels: Vec<Kernel>,
    /// Of the code that any of the measurements timed.
    pub known_faults: Vec<&'static KnownFault>,
}

#[derive(Serialize, Deserialize)]
pub struct Kernel {
    pub source: String,
    pub experiment: String,
    pub model: Option<String>,
    pub sample_id: i64,
    pub runtime_ms: f64,
    pub hardware: Option<String>,
    pub precision: Option<String>,
    pub baseline_host: String,
    pub speedup: Option<f64>,
    pub flags: Option<String>,
    pub kernel_digest: Option<String>,
}

/// One timing of a problem, at the revision where it first stood.
#[derive(Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub source: String,
    pub revision: String,
    pub observed_at: DateTime<Utc>,
    pub recorded_at: Option<DateTime<Utc>>,
    #[serde(skip_serializing)]
    external_id: String,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem: String,
    pub status: Status,
    pub hardware: Option<String>,
    pub precision: Option<String>,
    #[serde(skip_serializing)]
    pub known_precision: Option<String>,
    pub mean_ms: Option<f64>,
    pub half_interval_ms: Option<f64>,
    pub ci95_low_ns: Option<i64>,
    pub ci95_high_ns: Option<i64>,
    pub timed_module_digest: Option<String>,
    pub timed_code_digest: Option<String>,
    pub timed_inputs: Option<String>,
    pub measurement_id: Option<String>,
    /// Only `show` of a problem works it out.
    #[serde(default)]
    pub share_of_peak: Option<f64>,
    #[serde(skip_serializing)]
    code_key: String,
}

#[derive(Deserialize)]
pub struct FoundRun {
    pub source: String,
    pub revision: String,
    pub external_id: String,
    host: String,
    mode: String,
}

#[derive(Deserialize)]
struct CodeKey {
    code_key_across_hosts: String,
}

/// By its external id or the start of its digest.
pub async fn find_run(engine: &Engine, argument: &str) -> Result<Option<FoundRun>> {
    let hex = argument
        .strip_prefix("sha256:")
        .unwrap_or(argument)
        .to_ascii_lowercase();
    let found = if !hex.is_empty() && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        by_digest(engine, &format!("sha256:{hex}")).await?
    } else {
        by_external_id(engine, argument).await?
    };
    let spell = |found: &FoundRun| {
        format!(
            "{}:{}@{}",
            found.source,
            found.external_id,
            short(&found.revision)
        )
    };
    select::only(argument, found, spell)
}

pub async fn show(engine: &Engine, argument: &str) -> Result<RunOrProblem> {
    if let Some(found) = find_run(engine, argument).await? {
        let record = record_of(engine, &found).await?;
        return Ok(RunOrProblem::Run(Box::new(record)));
    }
    let measurements = match argument.split_once('/') {
        Some((level, problem)) if !problem.contains('/') => {
            of_problem(engine, &level_name(level), problem).await?
        }
        _ => Vec::new(),
    };
    if measurements.is_empty() {
        return Err(ShowError::NotFound {
            argument: argument.into(),
        }
        .into());
    }
    let mut kernels = Vec::new();
    if let Some(id) = names::problem_id(&measurements[0].problem)
        && !engine.snapshot.evals.is_empty()
    {
        let query = engine.query(&FASTEST_KERNELS);
        let query = query.set("level", &*measurements[0].level);
        kernels = query.set("problem_id", &*id.to_string()).rows().await?;
    }
    let was_timed = |fault: &&KnownFault| {
        measurements
            .iter()
            .any(|row| row.timed_code_digest.as_ref() == Some(&fault.timed_code_digest))
    };
    Ok(RunOrProblem::Problem(ProblemHistory {
        known_faults: faults::KNOWN.iter().filter(was_timed).collect(),
        measurements,
        kernels,
    }))
}

/// Each digest is worked out on reading, so the heads are tried first, and all of history last.
async fn by_digest(engine: &Engine, prefix: &str) -> Result<Vec<FoundRun>> {
    for table in ["head_runs", "recorded_runs", "run_history"] {
        let runs = engine.relation(table).await?;
        let query = engine.query(&BY_DIGEST).with("runs", &runs);
        let found = query.set("prefix", prefix).rows().await?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Ok(Vec::new())
}

/// `[SOURCE:]ID[@REV]`. The heads are tried first, and history only if none has the run.
async fn by_external_id(engine: &Engine, argument: &str) -> Result<Vec<FoundRun>> {
    let mut found = Vec::new();
    for is_at_head in [true, false] {
        for (_, state, rest) in select::readings(&engine.snapshot, None, argument)? {
            let (id, at) = select::at_revision(state, rest)?;
            let revisions: Vec<&Revision> = match (at, is_at_head) {
                _ if id.matches('/').count() < 3 => continue,
                (Some(at), _) => vec![at],
                (None, true) => Vec::from_iter(state.head()),
                (None, false) => state.newest_first(),
            };
            let rows = engine
                .query(&BY_ID)
                .with("runs", &engine.runs_at(&revisions).await?)
                .set("id", id)
                .rows()
                .await?;
            found.extend(rows.into_iter().min_by_key(|row| {
                revisions
                    .iter()
                    .position(|revision| revision.id == row.revision)
            }));
        }
        if !found.is_empty() {
            break;
        }
    }
    let mut hosts = Vec::new();
    for run in &found {
        hosts.push((
            select::revision(&engine.snapshot, Some(&run.source), &run.revision)?,
            run.host.clone(),
        ));
    }
    let distinct = select::without_copies(&engine.dataset, hosts).await?;
    found.retain(|run| distinct.iter().any(|(at, _)| at.source == run.source));
    Ok(found)
}

async fn record_of(engine: &Engine, found: &FoundRun) -> Result<Record> {
    let at = select::revision(&engine.snapshot, Some(&found.source), &found.revision)?;
    let runs = engine.runs_at(&[at.revision]).await?;
    let subject = engine
        .query(&WHOLE_RUN)
        .with("runs", &runs)
        .set("id", &*found.external_id)
        .result()
        .await?;
    // The host, the mode and the code go in as literals, so that what cannot match is skipped early.
    let inputs = Inputs {
        subjects: &subject,
        peers: &engine
            .query(&HOST_RUNS)
            .with("runs", &runs)
            .set("host", &*found.host)
            .set("mode", None)
            .view()
            .await?,
        paired_history: &same_code_and_mode(engine, &subject, &found.mode).await?,
    };
    let record = record::of_subjects(engine, inputs, &[at]).await?.pop();
    let mut record = record.ok_or_else(|| ShowError::Unreadable {
        id: found.external_id.clone(),
    })?;
    if record.run.steady_ms.is_some() {
        let trials = FileTrials::read(&engine.dataset, at.revision, &record.run.file).await?;
        record.trials = Spread::of(trials.of(&record.run.level, &record.run.problem));
    }
    Ok(record)
}

async fn same_code_and_mode(engine: &Engine, subject: &Relation, mode: &str) -> Result<Relation> {
    let key = engine
        .query(&CODE_KEY)
        .with("subjects", &engine.paired(subject).await?)
        .row()
        .await?;
    let history = engine
        .paired(&engine.relation("recorded_runs").await?)
        .await?;
    engine
        .query(&RUNS_OF_CODE)
        .with("history", &history)
        .set("mode", mode)
        .set("code_key", &*key.code_key_across_hosts)
        .view()
        .await
}

async fn of_problem(engine: &Engine, level: &str, problem: &str) -> Result<Vec<Measurement>> {
    let runs = engine
        .query(&PROBLEM_RUNS)
        .set("level", level)
        .set("problem", problem)
        .view()
        .await?;
    let runs = engine.paired(&runs).await?;
    let mut measurements = engine
        .query(&PROBLEM_HISTORY)
        .with("candidates", &runs)
        .rows()
        .await?;
    let efficiencies = Efficiencies::of(engine, &runs).await?;
    for row in &mut measurements {
        let efficiency = efficiencies.get(&row.source, &row.revision, &row.external_id);
        row.share_of_peak = efficiency.map(|efficiency| efficiency.share_of_peak);
    }
    Ok(measurements)
}

/// Measurements by the module that was timed, as only those of one module compare. Order is kept.
pub fn by_module(measurements: &[Measurement]) -> Vec<Vec<&Measurement>> {
    let mut groups: indexmap::IndexMap<_, Vec<&Measurement>> = indexmap::IndexMap::new();
    for row in measurements {
        groups
            .entry((&row.problem, &row.code_key))
            .or_default()
            .push(row);
    }
    groups.into_values().collect()
}
