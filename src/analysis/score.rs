//! Scores generated kernels against a baseline: fast_p, the geometric mean and pass@k.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{compare, eval_file, select};
use crate::engine::{Engine, query};
use crate::error::{Result, failed};
use crate::finding::FileFindings;
use crate::tables::{Table, columns, rows};
use crate::timing::{self, Status};
use crate::words::{self, count, short};
use crate::{limits, text};

const THRESHOLDS: [f64; 6] = [0.0, 0.5, 0.8, 1.0, 1.5, 2.0];

pub enum Baseline<'a> {
    Host { host: &'a str, mode: &'a str },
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

#[derive(Debug, Serialize)]
pub struct Score {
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

pub async fn score(
    engine: &Engine,
    eval: &Path,
    level: &str,
    baseline: &Baseline<'_>,
    allow_other_hardware: bool,
) -> Result<Score> {
    bind_samples(engine, eval)?;
    let baseline = bind_baseline(engine, baseline, level).await?;
    engine.bind_result("scored", query!("analysis/scored"), &[]).await?;
    let totals: Totals = engine.row(query!("analysis/score_totals"), &[]).await?;
    if totals.problems == 0 {
        return Err(failed!("{baseline} has no passed baseline in {level}"));
    }
    let without_baseline: Vec<Id> = engine
        .rows(
            "SELECT DISTINCT problem_id FROM samples LEFT ANTI JOIN scored USING (problem_id) ORDER BY 1",
            &[],
        )
        .await?;
    let without_baseline: Vec<i64> = without_baseline.iter().map(|id| id.problem_id).collect();
    let mut warnings = Vec::from_iter(other_hardware(engine, allow_other_hardware).await?);
    warnings.extend(caveats(engine, &totals, &without_baseline).await?);

    #[derive(Deserialize)]
    struct Chance {
        n: i64,
        k: i64,
        chance: f64,
    }
    let chances: Vec<Chance> = engine.rows(query!("analysis/pass_at_k"), &[]).await?;
    Ok(Score {
        level: level.into(),
        baseline,
        totals,
        fast_p: fast_p(engine, &THRESHOLDS)
            .await?
            .into_iter()
            .map(|(p, share)| (p.to_string(), json!(share)))
            .collect(),
        samples_per_problem: chances.first().map_or(1, |chance| chance.n),
        pass_at_k: chances.iter().map(|chance| (chance.k.to_string(), json!(chance.chance))).collect(),
        speedups_over_10: engine
            .rows("SELECT * FROM scored WHERE speedup > 10 ORDER BY speedup DESC, problem_id", &[])
            .await?,
        without_baseline,
        warnings,
    })
}

/// Each threshold with its share, for the samples that were last scored.
pub async fn fast_p(engine: &Engine, thresholds: &[f64]) -> Result<Vec<(f64, f64)>> {
    #[derive(Deserialize)]
    struct Point {
        p: f64,
        share: f64,
    }
    engine.bind_rows(
        "thresholds",
        columns::batch([("p", Arc::new(Float64Array::from(thresholds.to_vec())) as ArrayRef)])?,
    )?;
    let points: Vec<Point> = engine.rows(query!("analysis/fast_p"), &[]).await?;
    Ok(points.into_iter().map(|point| (point.p, point.share)).collect())
}

fn bind_samples(engine: &Engine, eval: &Path) -> Result<()> {
    let samples = text::read(eval, limits::EVAL_FILE_BYTES).and_then(|source| eval_file::parse(&source));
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
    engine.bind_rows("samples", rows::to_batch(Arc::new(schema), &samples)?)
}

/// Gives the baseline's name.
async fn bind_baseline(engine: &Engine, baseline: &Baseline<'_>, level: &str) -> Result<String> {
    let name = match *baseline {
        Baseline::Host { host, mode } => {
            let (at, host) = select::host(&engine.dataset, &engine.snapshot, host).await?;
            compare::bind_host(engine, "timings", at, &host, mode).await?;
            format!("{host} ({mode}, at {})", short(&at.revision.id))
        }
        Baseline::File(path) => {
            let rows = read_baseline(path).map_err(|cause| failed!("{} {cause}", path.display()))?;
            engine.bind_rows("timings", rows::to_batch(Table::Runs.schema(), &rows)?)?;
            path.display().to_string()
        }
    };
    let levels: Vec<Name> = engine.rows("SELECT DISTINCT level AS name FROM timings ORDER BY 1", &[]).await?;
    if !levels.iter().any(|found| found.name == level) {
        return Err(failed!(
            "{name} has no {level}; it has {}",
            words::some_of(levels.iter().map(|level| &level.name), 8)
        ));
    }
    engine
        .bind_query("in_level", "SELECT * FROM timings WHERE level = $level", &[("level", Some(level))])
        .await?;
    engine.bind_result("baseline", "SELECT problem_id, problem, status, mean_ms, hardware, drift FROM in_level WHERE problem_id IS NOT NULL", &[]).await?;
    let repeated: Vec<Id> = engine.rows("SELECT problem_id FROM baseline WHERE status = 'passed' GROUP BY 1 HAVING count(*) > 1 ORDER BY 1", &[]).await?;
    match repeated.first() {
        Some(id) => Err(failed!(
            "{name} has two problems with the id {} in {level}, so samples cannot be joined",
            id.problem_id
        )),
        None => Ok(name),
    }
}

fn read_baseline(path: &Path) -> Result<Vec<Value>, String> {
    let source = text::read(path, limits::TIMING_FILE_BYTES)?;
    let file = timing::parse(&source, &mut FileFindings::new(""))?;
    let rows = file.levels.iter().flat_map(|(level, problems)| {
        problems.iter().map(move |timed| {
            json!({
                "level": level,
                "problem_id": timed.problem_id,
                "problem": timed.problem,
                "status": Status::NAMES[timed.entry.status as usize],
                "mean_ms": timed.entry.numbers.mean,
                "hardware": timed.entry.hardware,
                "drift": "unknown",
            })
        })
    });
    Some(rows.collect::<Vec<_>>()).filter(|rows| !rows.is_empty()).ok_or_else(|| "holds no timings".into())
}

async fn other_hardware(engine: &Engine, is_allowed: bool) -> Result<Option<String>> {
    let sql = "SELECT DISTINCT concat('the samples ran on ', hardware, ' but the baseline on ', baseline_hardware) AS name \
               FROM scored WHERE hardware <> baseline_hardware ORDER BY 1";
    match engine.rows::<Name>(sql, &[]).await?.first() {
        None => Ok(None),
        Some(first) if is_allowed => Ok(Some(format!("{}, so speedups mix kernel and hardware", first.name))),
        Some(first) => {
            Err(failed!("{}; time a baseline on the same GPU, or pass --allow-other-hardware", first.name))
        }
    }
}

async fn caveats(engine: &Engine, totals: &Totals, without_baseline: &[i64]) -> Result<Vec<String>> {
    let unscored: Vec<Name> = engine.rows("SELECT problem AS name FROM in_level WHERE status <> 'passed' OR problem_id IS NULL ORDER BY problem_id", &[]).await?;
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
    Ok(caveats
        .into_iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, noun, what): (_, _, String)| format!("{} {what}", count(number, noun)))
        .collect())
}
