//! The one computation behind `score`, `leaderboard` and the view of that name.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array};
use serde::{Deserialize, Serialize};

use super::baseline::Timing;
use super::results::{BySample, PrecisionFrom, Results};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::engine::{Engine, Query, Relation, query};
use crate::model::states::Verdict;
use crate::parse::eval::Sample;
use crate::tables::rows::{ExperimentRow, InExperiment};
use crate::tables::{Table, columns};

const SCORED: Query = query!("staging/scored_samples");
const COUNTED: Query = query!("commands/score/counted");
const SAMPLES: Query<Scored> = query!("commands/score/samples");
const LEADERBOARD: Query<Standing> = query!("views/leaderboard");
const FAST_P: Query<Share> = query!("commands/score/fast_p");
const PASS_AT_K: Query<PassAtK> = query!("commands/score/pass_at_k");

/// Which problems and samples count.
#[derive(Default)]
pub struct Counting {
    /// With none, all do.
    pub only: Vec<RangeInclusive<i64>>,
    pub evaluated: bool,
    pub common: bool,
    pub exclude_flagged: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Figures {
    pub problems: i64,
    pub evaluated: i64,
    pub compiled: i64,
    pub correct: i64,
    pub timed: i64,
    pub flagged: i64,
    pub within_noise: i64,
    pub fast_0: f64,
    pub fast_1: f64,
    pub fast_2: f64,
    pub fast_1_low: f64,
    pub fast_1_high: f64,
    pub geomean_speedup: Option<f64>,
    pub fast_1_unflagged: f64,
}

/// A row of `leaderboard`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Standing {
    pub source: String,
    pub experiment: String,
    pub model: Option<String>,
    pub level: String,
    pub mode: String,
    pub baseline_host: String,
    pub baseline_revision: String,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(flatten)]
    pub sides: Sides,
    pub caveats: Option<String>,
    pub known_faults: Option<String>,
}

/// What the samples and their baseline each ran on, and in.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sides {
    pub hardware: Option<String>,
    pub precision: String,
    pub precision_from: Option<PrecisionFrom>,
    pub baseline_hardware: Option<String>,
    pub baseline_precision: String,
}

impl Sides {
    /// `Tesla T4, fp32 (by default)`.
    pub fn of_samples(&self) -> String {
        let from = self
            .precision_from
            .map(|from| format!(" ({})", from.words()))
            .unwrap_or_default();
        format!(
            "{}, {}{from}",
            self.hardware.as_deref().unwrap_or("unknown GPU"),
            self.precision
        )
    }

    pub fn of_baseline(&self) -> String {
        format!(
            "{}, {}",
            self.baseline_hardware.as_deref().unwrap_or("unknown GPU"),
            self.baseline_precision
        )
    }

    /// A curve's key, since a picture travels without its table.
    pub fn caption(&self, baseline: &str, caveats: Option<&str>) -> String {
        let caveats = caveats
            .map(|caveats| format!(". Caveats: {caveats}"))
            .unwrap_or_default();
        format!(
            "{} against {baseline}: {}{caveats}",
            self.of_samples(),
            self.of_baseline()
        )
    }
}

/// A sample beside its baseline, or a problem that has no sample.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scored {
    #[serde(skip_serializing)]
    pub source: String,
    #[serde(skip_serializing)]
    pub experiment: String,
    pub level: String,
    pub mode: String,
    pub problem_id: i64,
    pub problem: String,
    pub sample_id: Option<i64>,
    pub is_first: bool,
    pub compiled: bool,
    pub correct: bool,
    /// Of the sample against its baseline.
    pub verdict: Option<Verdict>,
    pub baseline_ms: f64,
    pub runtime_ms: Option<f64>,
    pub ref_runtime_ms: Option<f64>,
    pub speedup: Option<f64>,
    pub flags: Option<String>,
    pub floor_ms: Option<f64>,
    /// The greatest speedup that the floor allows.
    pub room: Option<f64>,
    pub known_fault: Option<String>,
}

#[derive(Deserialize)]
pub struct Share {
    pub source: String,
    pub experiment: String,
    pub level: String,
    pub mode: String,
    pub p: f64,
    pub share: f64,
}

#[derive(Deserialize)]
pub struct PassAtK {
    pub k: i64,
    pub chance: f64,
    pub problems: i64,
    pub most_samples: i64,
}

#[derive(Serialize)]
struct SampleRow<'a> {
    level: &'a str,
    is_first: bool,
    kernel_digest: Option<Digest>,
    #[serde(flatten)]
    sample: &'a Sample,
}

/// The rows that scores are made from, as the tables of those names have them.
pub struct Entered {
    pub experiments: Relation,
    pub baselines: Relation,
    pub samples: Relation,
}

/// Rows of one of an experiment's tables.
pub fn table_of<T: Serialize>(
    table: Table,
    of: &ExperimentRow,
    rows: impl IntoIterator<Item = T>,
) -> Result<Relation> {
    let rows = rows.into_iter().map(|row| InExperiment {
        source: &of.source,
        experiment: &of.experiment,
        row,
    });
    Relation::of_rows(table, &Vec::from_iter(rows))
}

impl Entered {
    /// One experiment that is not stored. Its levels and precision are those of `results`.
    pub async fn new(
        engine: &Engine,
        experiment: &ExperimentRow,
        results: &Results,
        timings: &[Timing],
        kernels: &BySample<Digest>,
    ) -> Result<Self> {
        let (mut levels, mut samples) = (Vec::new(), Vec::new());
        for (level, of_level) in &results.levels {
            levels.push(ExperimentRow {
                level: level.clone(),
                precision: Some(results.precision.to_string()),
                precision_from: Some(results.precision_from.to_string()),
                ..experiment.clone()
            });
            for of_problem in of_level.chunk_by(|a, b| a.problem_id == b.problem_id) {
                for (index, sample) in of_problem.iter().enumerate() {
                    let key = (level.clone(), sample.problem_id, sample.sample_id);
                    samples.push(SampleRow {
                        level,
                        is_first: index == 0,
                        kernel_digest: kernels.get(&key).copied(),
                        sample,
                    });
                }
            }
        }
        let baselines = table_of(Table::Baselines, experiment, timings)?;
        Ok(Self {
            experiments: Relation::of_rows(Table::Experiments, &levels)?,
            baselines: engine.mark_withdrawn(&baselines).await?,
            samples: table_of(Table::Samples, experiment, samples)?,
        })
    }

    pub async fn score<'a>(self, engine: &'a Engine, counting: &Counting) -> Result<Scoring<'a>> {
        let scored = engine
            .query(&SCORED)
            .with("baselines", &self.baselines)
            .with("stored_samples", &self.samples)
            .with("experiments", &self.experiments)
            .result()
            .await?;
        let ranges = if counting.only.is_empty() {
            &[i64::MIN..=i64::MAX][..]
        } else {
            &counting.only
        };
        let low = Int64Array::from_iter_values(ranges.iter().map(|range| *range.start()));
        let high = Int64Array::from_iter_values(ranges.iter().map(|range| *range.end()));
        let [low, high] = [low, high].map(|ends| Arc::new(ends) as ArrayRef);
        let ranges = columns::batch([("low", low), ("high", high)])?;
        let counted = engine
            .query(&COUNTED)
            .with("scored_samples", &scored)
            .with("experiments", &self.experiments)
            .with("ranges", &Relation::of_batch(ranges)?)
            .set("evaluated", counting.evaluated.then_some("yes"))
            .set("common", counting.common.then_some("yes"))
            .set("exclude_flagged", counting.exclude_flagged.then_some("yes"));
        Ok(Scoring {
            engine,
            entered: self,
            counted: counted.result().await?,
        })
    }
}

pub struct Scoring<'a> {
    engine: &'a Engine,
    pub entered: Entered,
    pub counted: Relation,
}

impl Scoring<'_> {
    pub async fn standings(&self) -> Result<Vec<Standing>> {
        self.engine
            .query(&LEADERBOARD)
            .with("scored_samples", &self.counted)
            .with("experiments", &self.entered.experiments)
            .with("baselines", &self.entered.baselines)
            .rows()
            .await
    }

    pub async fn samples(&self) -> Result<Vec<Scored>> {
        self.engine
            .query(&SAMPLES)
            .with("scored_samples", &self.counted)
            .rows()
            .await
    }

    /// By level, mode and experiment, and then by threshold.
    pub async fn fast_p(&self, thresholds: &[f64]) -> Result<Vec<Share>> {
        let thresholds: ArrayRef = Arc::new(Float64Array::from(thresholds.to_vec()));
        let thresholds = Relation::of_batch(columns::batch([("p", thresholds)])?)?;
        self.engine
            .query(&FAST_P)
            .with("scored_samples", &self.counted)
            .with("thresholds", &thresholds)
            .rows()
            .await
    }

    /// For one experiment and level.
    pub async fn pass_at_k(&self, mode: &str) -> Result<Vec<PassAtK>> {
        self.engine
            .query(&PASS_AT_K)
            .with("scored_samples", &self.counted)
            .set("mode", mode)
            .rows()
            .await
    }
}
