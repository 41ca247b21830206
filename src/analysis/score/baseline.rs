//! The timings that samples are scored against: a host's, or a file's.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::analysis::compare::HOST_RUNS;
use crate::base::error::{Result, failed};
use crate::base::words::{short, some_of};
use crate::base::{limits, text};
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, query};
use crate::model::conditions::Precision;
use crate::model::declarations::Declarations;
use crate::model::finding::FileFindings;
use crate::model::states::{Drift, Status};
use crate::parse::timing;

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
    pub precision: Precision,
    pub drift: Drift,
    pub measurement_id: Option<String>,
    pub moved_from: Option<String>,
}

impl Timing {
    pub fn is_usable(&self) -> bool {
        self.status.has_usable_mean() && self.problem_id.is_some()
    }
}

pub struct Baseline {
    pub name: String,
    /// For the names that stand for one GPU.
    pub declarations: Declarations,
    timings: Vec<Timing>,
}

impl Baseline {
    pub async fn of_host(engine: &Engine, at: Selected<'_>, host: &str) -> Result<Self> {
        let runs = engine.query(&HOST_RUNS).with("runs", &engine.runs_at(&[at.revision]).await?);
        let runs = runs.set("host", host).set("mode", None).view().await?;
        let runs = engine.at_tip(&engine.paired(&runs).await?).await?;
        Ok(Self {
            name: format!("{host} at {}", short(&at.revision.id)),
            declarations: at.state.declarations.clone(),
            timings: engine.query(&BASELINES).with("runs", &runs).rows().await?,
        })
    }

    /// A file that states no precision is taken to have `precision`.
    pub fn of_file(path: &Path, mode: &str, precision: Option<&Precision>) -> Result<Self> {
        let name = path.display().to_string();
        let source =
            text::read(path, limits::TIMING_FILE_BYTES).map_err(|cause| failed!("{name} {cause}"))?;
        let file =
            timing::parse(&source, &mut FileFindings::new("")).map_err(|cause| failed!("{name} {cause}"))?;
        let in_name = Precision::ending(&path.file_stem().unwrap_or_default().to_string_lossy())
            .map(|(_, ending)| ending);
        let of_file = file.conditions.precision.or(in_name).or(precision.cloned()).unwrap_or(Precision::Fp32);
        let mut timings = Vec::new();
        for (level, problems) in file.levels {
            timings.extend(problems.into_iter().map(|timing::Timed { problem, problem_id, entry }| Timing {
                level: level.clone(),
                mode: mode.into(),
                problem_id,
                problem,
                status: entry.status,
                mean_ms: entry.numbers.mean,
                std_ms: entry.numbers.std,
                max_ms: entry.numbers.max,
                samples: entry.numbers.samples,
                hardware: entry.hardware.map(String::from).or_else(|| file.conditions.hardware.clone()),
                precision: entry.precision.unwrap_or_else(|| of_file.clone()),
                drift: Drift::Unknown,
                measurement_id: None,
                moved_from: None,
            }));
        }
        if timings.is_empty() {
            return Err(failed!("{name} holds no timings"));
        }
        Ok(Self { name, declarations: Declarations::default(), timings })
    }

    /// The modes that have a level.
    pub fn modes(&self, level: &str) -> Result<BTreeSet<&str>> {
        let modes: BTreeSet<&str> =
            self.timings.iter().filter(|row| row.level == level).map(|row| &*row.mode).collect();
        if modes.is_empty() {
            let levels: BTreeSet<&String> = self.timings.iter().map(|row| &row.level).collect();
            return Err(failed!("{} has no {level}; it has {}", self.name, some_of(levels, 8)));
        }
        Ok(modes)
    }

    /// One timing for each problem. Of several precisions it is the samples' own.
    pub fn timings(&self, level: &str, mode: &str, precision: Option<&Precision>) -> Result<Vec<Timing>> {
        let modes = self.modes(level)?;
        if !modes.contains(mode) {
            return Err(failed!(
                "{} has no runs in the mode {mode:?} in {level}; it has {}",
                self.name,
                some_of(modes, 8)
            ));
        }
        let wanted = precision.unwrap_or(&Precision::Fp32);
        let all = || self.timings.iter().filter(|row| row.level == level && row.mode == mode);
        let in_wanted: BTreeSet<&String> =
            all().filter(|row| row.precision == *wanted).map(|row| &row.problem).collect();
        let chosen: Vec<Timing> = all()
            .filter(|row| row.precision == *wanted || !in_wanted.contains(&row.problem))
            .cloned()
            .collect();
        let mut seen = BTreeSet::new();
        match chosen
            .iter()
            .filter(|row| row.is_usable())
            .filter_map(|row| row.problem_id)
            .find(|id| !seen.insert(*id))
        {
            Some(id) => Err(failed!(
                "{} has two problems with the id {id} in {level}, so samples cannot be joined; if it has several precisions, pass --precision",
                self.name
            )),
            None => Ok(chosen),
        }
    }
}
