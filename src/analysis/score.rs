//! Scores generated kernels against a baseline: fast_p, the geometric mean and pass@k.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::compare;
use crate::base::error::{Result, failed};
use crate::base::words::{count, short};
use crate::base::{limits, text, words};
use crate::dataset::select;
use crate::engine::{Engine, Query, Relation, query};
use crate::model::conditions::Precision;
use crate::model::finding::FileFindings;
use crate::model::states::{Drift, Status};
use crate::parse::{eval, timing};
use crate::tables::{Table, columns, rows};

const LEVELS: Query<Name> = query!("commands/score/levels");
const IN_PRECISION: Query = query!("commands/score/in_precision");
const BASELINE: Query = query!("commands/score/baseline");
const REPEATED_IDS: Query<Id> = query!("commands/score/repeated_ids");
const UNUSABLE_BASELINES: Query<Name> = query!("commands/score/unusable_baselines");
const SCORED: Query = query!("commands/score/scored");
const TOTALS: Query<Totals> = query!("commands/score/totals");
const WITHOUT_BASELINE: Query<Id> = query!("commands/score/without_baseline");
const OTHER_HARDWARE: Query<OtherHardware> = query!("commands/score/other_hardware");
const FAST_P: Query<Share> = query!("commands/score/fast_p");
const PASS_AT_K: Query<Chance> = query!("commands/score/pass_at_k");
const SUSPICIOUS: Query<Suspicious> = query!("commands/score/suspicious");

const THRESHOLDS: [f64; 6] = [0.0, 0.5, 0.8, 1.0, 1.5, 2.0];

pub enum Baseline<'a> {
    Host { host: &'a str, mode: &'a str, precision: Option<&'a Precision> },
    File(&'a Path),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Totals {
    /// The denominator: the level's problems that have a passed baseline.
    pub problems: i64,
    pub evaluated: i64,
    pub compiled: i64,
    pub correct: i64,
    pub timed: i64,
    pub geomean_speedup: Option<f64>,
    pub geomean_speedup_all_samples: Option<f64>,
    pub drifted_baselines: i64,
    pub assumed_baselines: i64,
    pub samples_without_hardware: i64,
    pub baselines_without_hardware: i64,
}

/// A speedup so large that the kernel more likely skips work.
#[derive(Debug, Serialize, Deserialize)]
pub struct Suspicious {
    pub problem_id: i64,
    pub problem: String,
    pub sample_id: i64,
    pub speedup: f64,
}

#[derive(Serialize)]
pub struct Score {
    /// Each sample beside its baseline.
    #[serde(skip)]
    scored: Relation,
    pub level: String,
    pub baseline: String,
    #[serde(flatten)]
    pub totals: Totals,
    pub fast_p: Map<String, Value>,
    pub samples_per_problem: i64,
    /// Empty with one sample for each problem.
    pub pass_at_k: Map<String, Value>,
    pub speedups_over_10: Vec<Suspicious>,
    /// Problems that have results but no passed baseline.
    pub without_baseline: Vec<i64>,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Id {
    problem_id: i64,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

#[derive(Deserialize)]
struct OtherHardware {
    hardware: String,
    baseline_hardware: String,
}

#[derive(Deserialize)]
struct Share {
    p: f64,
    share: f64,
}

#[derive(Deserialize)]
struct Chance {
    n: i64,
    k: i64,
    chance: f64,
}

pub async fn score(
    engine: &Engine,
    eval: &Path,
    level: &str,
    baseline: &Baseline<'_>,
    allow_other_hardware: bool,
) -> Result<Score> {
    let samples = read_samples(eval)?;
    let (name, baseline) = baseline_at_level(engine, baseline, level).await?;
    let scored = engine.query(&SCORED).with("baseline", &baseline).with("samples", &samples).result().await?;
    let totals = engine.query(&TOTALS).with("scored", &scored).row().await?;
    if totals.problems == 0 {
        return Err(failed!("{name} has no passed baseline in {level} that is not withdrawn"));
    }
    let without_baseline =
        engine.query(&WITHOUT_BASELINE).with("samples", &samples).with("scored", &scored).rows().await?;
    let without_baseline: Vec<i64> = without_baseline.iter().map(|id| id.problem_id).collect();
    let unusable = engine.query(&UNUSABLE_BASELINES).with("baseline", &baseline).rows().await?;
    let mut warnings = Vec::from_iter(other_hardware(engine, &scored, allow_other_hardware).await?);
    warnings.extend(caveats(&totals, &unusable, &without_baseline));

    let shares = fast_p(engine, &scored, &THRESHOLDS).await?;
    let chances = engine.query(&PASS_AT_K).with("scored", &scored).rows().await?;
    Ok(Score {
        level: level.into(),
        baseline: name,
        totals,
        fast_p: shares.into_iter().map(|(p, share)| (p.to_string(), json!(share))).collect(),
        samples_per_problem: chances.first().map_or(1, |chance| chance.n),
        pass_at_k: chances.iter().map(|chance| (chance.k.to_string(), json!(chance.chance))).collect(),
        speedups_over_10: engine.query(&SUSPICIOUS).with("scored", &scored).rows().await?,
        without_baseline,
        warnings,
        scored,
    })
}

impl Score {
    /// Each threshold with its share.
    pub async fn curve(&self, engine: &Engine, thresholds: &[f64]) -> Result<Vec<(f64, f64)>> {
        fast_p(engine, &self.scored, thresholds).await
    }
}

async fn fast_p(engine: &Engine, scored: &Relation, thresholds: &[f64]) -> Result<Vec<(f64, f64)>> {
    let thresholds = Relation::of_batch(columns::batch([(
        "p",
        Arc::new(Float64Array::from(thresholds.to_vec())) as ArrayRef,
    )])?)?;
    let shares = engine.query(&FAST_P).with("scored", scored).with("thresholds", &thresholds).rows().await?;
    Ok(shares.into_iter().map(|row| (row.p, row.share)).collect())
}

fn read_samples(eval: &Path) -> Result<Relation> {
    let samples = text::read(eval, limits::EVAL_FILE_BYTES).and_then(|source| eval::parse(&source));
    let samples = samples.map_err(|cause| failed!("{} {cause}", eval.display()))?;
    let fields = [
        ("problem_id", DataType::Int64),
        ("sample_id", DataType::Int64),
        ("compiled", DataType::Boolean),
        ("correct", DataType::Boolean),
        ("runtime_ms", DataType::Float64),
        ("hardware", DataType::Utf8View),
    ];
    let schema = Schema::new(fields.map(|(name, data_type)| Field::new(name, data_type, true)).to_vec());
    Relation::of_batch(rows::to_batch(Arc::new(schema), &samples)?)
}

/// The baseline's name, and its rows.
async fn baseline_at_level(
    engine: &Engine,
    baseline: &Baseline<'_>,
    level: &str,
) -> Result<(String, Relation)> {
    let (name, timings) = match *baseline {
        Baseline::Host { host, mode, precision } => {
            let (at, host) = select::host(&engine.dataset, &engine.snapshot, host).await?;
            let (_, runs) = compare::host_in_mode(engine, at, &host, mode).await?;
            let runs = engine.query(&IN_PRECISION).with("timings", &engine.at_tip(&runs).await?);
            let runs = runs.set("precision", precision.map(Precision::name)).view().await?;
            let precision = precision.map(|precision| format!(" in {precision}")).unwrap_or_default();
            (format!("{host} ({mode}{precision}, at {})", short(&at.revision.id)), runs)
        }
        Baseline::File(path) => {
            let rows = read_baseline(path).map_err(|cause| failed!("{} {cause}", path.display()))?;
            (path.display().to_string(), Relation::of_batch(rows::to_batch(Table::Runs.schema(), &rows)?)?)
        }
    };
    let levels = engine.query(&LEVELS).with("timings", &timings).rows().await?;
    if !levels.iter().any(|found| found.name == level) {
        let levels = words::some_of(levels.iter().map(|level| &level.name), 8);
        return Err(failed!("{name} has no {level}; it has {levels}"));
    }
    let baseline = engine.query(&BASELINE).with("timings", &timings).set("level", level).result().await?;
    match engine.query(&REPEATED_IDS).with("baseline", &baseline).rows().await?.first() {
        Some(Id { problem_id }) => Err(failed!(
            "{name} has two problems with the id {problem_id} in {level}, so samples cannot be joined; if it has several precisions, pass --precision"
        )),
        None => Ok((name, baseline)),
    }
}

#[derive(Serialize)]
struct BaselineRow {
    level: String,
    problem_id: Option<i64>,
    problem: String,
    status: Status,
    mean_ms: Option<f64>,
    hardware: Option<String>,
    drift: Drift,
}

fn read_baseline(path: &Path) -> Result<Vec<BaselineRow>, String> {
    let source = text::read(path, limits::TIMING_FILE_BYTES)?;
    let mut rows = Vec::new();
    for (level, problems) in timing::parse(&source, &mut FileFindings::new(""))?.levels {
        rows.extend(problems.into_iter().map(|timed| BaselineRow {
            level: level.clone(),
            problem_id: timed.problem_id,
            problem: timed.problem,
            status: timed.entry.status,
            mean_ms: timed.entry.numbers.mean,
            hardware: timed.entry.hardware.map(String::from),
            drift: Drift::Unknown,
        }));
    }
    if rows.is_empty() { Err("holds no timings".into()) } else { Ok(rows) }
}

async fn other_hardware(engine: &Engine, scored: &Relation, is_allowed: bool) -> Result<Option<String>> {
    let differing = engine.query(&OTHER_HARDWARE).with("scored", scored).rows().await?;
    let Some(OtherHardware { hardware, baseline_hardware }) = differing.first() else { return Ok(None) };
    let difference = format!("the samples ran on {hardware} but the baseline on {baseline_hardware}");
    if !is_allowed {
        return Err(failed!("{difference}; time a baseline on the same GPU, or pass --allow-other-hardware"));
    }
    Ok(Some(format!("{difference}, so speedups mix kernel and hardware")))
}

fn caveats(totals: &Totals, unscored: &[Name], without_baseline: &[i64]) -> Vec<String> {
    let unscored_names = words::some_of(unscored.iter().map(|problem| &problem.name), 3);
    let caveats = [
        (
            totals.samples_without_hardware,
            "timed sample",
            "without a hardware string, so the GPUs could not be checked".into(),
        ),
        (
            totals.baselines_without_hardware,
            "baseline",
            "without a hardware string, so the GPUs could not be checked".into(),
        ),
        (
            unscored.len() as i64,
            "problem",
            format!("left out for want of a passed, numbered baseline: {unscored_names}"),
        ),
        (
            without_baseline.len() as i64,
            "result",
            format!("not scored, having no baseline: problem {}", words::some_of(without_baseline, 8)),
        ),
        (
            totals.drifted_baselines,
            "baseline",
            "timed on a module that has changed since; see `drifted_runs`".into(),
        ),
        (
            totals.assumed_baselines,
            "baseline",
            "with unknown drift: the module is only assumed to be the one that was timed".into(),
        ),
    ];
    caveats
        .into_iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, noun, what): (_, _, String)| format!("{} {what}", count(number, noun)))
        .collect()
}
