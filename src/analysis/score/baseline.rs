//! The timings that samples are scored against: a host's, or a file's.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::error::ScoreError;
use crate::analysis::compare::HOST_RUNS;
use crate::analysis::unknown_precision;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::words::short;
use crate::base::{limits, text};
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, query};
use crate::model::conditions::{Conditions, Precision};
use crate::model::declarations::Declarations;
use crate::model::finding::FileFindings;
use crate::model::layout::{FileKind, HOST_FILE};
use crate::model::states::{Drift, Status};
use crate::model::{hardware, upstream};
use crate::parse::{host_file, timing};

const BASELINES: Query<Timing> = query!("commands/score/baselines");

#[derive(Clone, Serialize, Deserialize)]
pub struct Timing {
    pub level: String,
    pub mode: String,
    pub problem_id: Option<i64>,
    pub problem: String,
    pub status: Status,
    pub mean_ms: Option<f64>,
    pub std_ms: Option<f64>,
    pub max_ms: Option<f64>,
    pub samples: Option<i64>,
    pub hardware: Option<String>,
    /// `None` if it is unknown. Such a timing is no baseline.
    pub precision: Option<String>,
    pub drift: Drift,
    pub measurement_id: Option<String>,
    pub moved_from: Option<String>,
    pub timed_code_digest: Option<String>,
    /// The same for all timings of a level and mode.
    #[serde(default)]
    pub caveats: Option<String>,
    #[serde(skip_serializing)]
    pub withdrawn: bool,
    #[serde(skip_serializing)]
    pub is_precision_assumed: bool,
    #[serde(skip_serializing)]
    pub l2_cache: Option<String>,
    #[serde(skip_serializing)]
    pub warmups: Option<u32>,
    #[serde(skip_serializing)]
    pub timer: Option<String>,
}

impl Timing {
    pub fn is_usable(&self) -> bool {
        self.status.has_usable_mean() && self.problem_id.is_some() && self.precision.is_some()
    }

    pub fn lacks_only_precision(&self) -> bool {
        self.status.has_usable_mean() && self.precision.is_none()
    }

    pub fn protocol(&self) -> Conditions {
        Conditions {
            l2_cache: self.l2_cache.as_ref().and_then(|state| state.parse().ok()),
            warmups: self.warmups,
            timer: self.timer.clone(),
            ..Conditions::default()
        }
    }
}

pub struct Baseline {
    pub name: String,
    /// For the names that stand for one GPU.
    pub declarations: Declarations,
    timings: Vec<Timing>,
    /// What to answer if none of the timings that are needed states its precision.
    pub unknown_precision: Error,
}

impl Baseline {
    pub async fn of_host(engine: &Engine, at: Selected<'_>, host: &str) -> Result<Self> {
        let runs = engine
            .query(&HOST_RUNS)
            .with("runs", &engine.runs_at(&[at.revision]).await?);
        let runs = runs.set("host", host).set("mode", None).view().await?;
        let runs = engine.at_tip(&engine.paired(&runs).await?).await?;
        Ok(Self {
            name: format!("{host} at {}", short(&at.revision.id)),
            declarations: at.state.declarations.clone(),
            unknown_precision: unknown_precision::error(
                &engine.dataset,
                &[(at.source, host)],
                "they are no baseline",
            ),
            timings: engine.query(&BASELINES).with("runs", &runs).rows().await?,
        })
    }

    /// Its conditions are found as `run` would find them.
    pub fn of_file(path: &Path, mode: &str, assume_fp32: bool) -> Result<Self> {
        let name = path.display().to_string();
        let bad_file = |cause: String| ScoreError::bad_file(path, cause);
        let bytes = text::read_bytes(path, limits::TIMING_FILE_BYTES).map_err(bad_file)?;
        let source = text::decode(&bytes).map_err(bad_file)?;
        let file = timing::parse(&source, &mut FileFindings::new(""))
            .map_err(|cause| ScoreError::bad_file(path, cause))?;
        let in_name = Precision::ending(&path.file_stem().unwrap_or_default().to_string_lossy())
            .map(|(_, ending)| ending);
        let of_file = upstream::conditions(Digest::of(&bytes))
            .unwrap_or(file.conditions)
            .or(&Conditions {
                precision: in_name,
                ..Conditions::default()
            })
            .or(&host_file_beside(path)?);
        let mut timings = Vec::new();
        for (level, problems) in file.levels {
            for timed in problems {
                let entry = timed.entry;
                let conditions = entry.stated.unwrap_or_default().or(&of_file);
                let is_precision_assumed = assume_fp32 && !conditions.has_precision();
                let fp32 = (conditions.as_written || assume_fp32).then_some(Precision::Fp32);
                let spelled = entry.hardware.map(String::from);
                let named = spelled.clone().filter(|name| !hardware::is_generic(name));
                timings.push(Timing {
                    level: level.clone(),
                    mode: mode.into(),
                    problem_id: timed.problem_id,
                    problem: timed.problem,
                    status: entry.status,
                    mean_ms: entry.numbers.mean,
                    std_ms: entry.numbers.std,
                    max_ms: entry.numbers.max,
                    samples: entry.numbers.samples,
                    hardware: named.or(conditions.hardware).or(spelled),
                    precision: conditions.precision.or(fp32).map(String::from),
                    drift: Drift::Unknown,
                    withdrawn: false,
                    measurement_id: None,
                    moved_from: None,
                    timed_code_digest: None,
                    caveats: None,
                    is_precision_assumed,
                    l2_cache: conditions.l2_cache.map(|state| state.to_string()),
                    warmups: conditions.warmups,
                    timer: conditions.timer,
                });
            }
        }
        if timings.is_empty() {
            return Err(ScoreError::bad_file(path, "holds no timings").into());
        }
        let unknown_precision = Error::from(ScoreError::NoPrecision {
            baseline: name.clone(),
            host_file: path.with_file_name(HOST_FILE),
        });
        Ok(Self {
            name,
            declarations: Declarations::default(),
            timings,
            unknown_precision,
        })
    }

    /// The modes that have a level.
    pub fn modes(&self, level: &str) -> Result<BTreeSet<&str>, ScoreError> {
        let in_level = self.timings.iter().filter(|row| row.level == level);
        let modes: BTreeSet<&str> = in_level.map(|row| &*row.mode).collect();
        if modes.is_empty() {
            return Err(ScoreError::NoSuchLevel {
                baseline: self.name.clone(),
                level: level.into(),
                levels: self.timings.iter().map(|row| row.level.clone()).collect(),
            });
        }
        Ok(modes)
    }

    /// One timing for each problem. Of several precisions it is the samples' own.
    pub fn timings(&self, level: &str, mode: &str, precision: &Precision) -> Result<Vec<Timing>> {
        let modes = self.modes(level)?;
        if !modes.contains(mode) {
            return Err(Error::from(ScoreError::NoSuchMode {
                baseline: self.name.clone(),
                level: level.into(),
                mode: mode.into(),
                modes: modes.into_iter().map(String::from).collect(),
            }));
        }
        let is_wanted = |row: &Timing| row.precision.as_deref() == Some(precision.name());
        let in_level = self.timings.iter().filter(|row| row.level == level);
        let all = in_level.filter(|row| row.mode == mode);
        let wanted = all.clone().filter(|row| is_wanted(row));
        let in_wanted: BTreeSet<&String> = wanted.map(|row| &row.problem).collect();
        let chosen = all.filter(|row| is_wanted(row) || !in_wanted.contains(&row.problem));
        let usable = chosen.clone().filter(|row| row.is_usable());
        if let Some(id) = usable.filter_map(|row| row.problem_id).duplicates().next() {
            return Err(Error::from(ScoreError::DuplicateProblemId {
                baseline: self.name.clone(),
                level: level.into(),
                id,
            }));
        }
        Ok(chosen.cloned().collect())
    }
}

fn host_file_beside(timing_file: &Path) -> Result<Conditions> {
    let path = timing_file.with_file_name(HOST_FILE);
    if !path.exists() {
        return Ok(Conditions::default());
    }
    let bytes = text::read_bytes(&path, FileKind::Host.limit())
        .map_err(|cause| ScoreError::bad_file(&path, cause))?;
    host_file::parse(&bytes).map_err(|cause| ScoreError::BadHostFile { path, cause }.into())
}
