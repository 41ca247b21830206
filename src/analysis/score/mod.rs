//! Scores generated kernels against a baseline: fast_p, the geometric mean and pass@k.
//!
//! `results` reads the samples and `baseline` the timings, and `fit` refuses a baseline of other problems, inputs,
//! hardware or precision. `scoring` puts both into the shape of the stored tables and runs the SQL of the
//! `leaderboard` view on them, so a file that is scored once and an experiment that is stored get the same figures.

pub mod baseline;
mod error;
pub mod fit;
pub mod leaderboard;
pub mod results;
pub mod scoring;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};

use self::baseline::Baseline;
use self::error::ScoreError;
use self::fit::{Allowed, Doubts, Fit};
use self::results::{BySample, RESULTS_FILE, Results, Stated, Surroundings};
use self::scoring::{Counting, Entered, Figures, Scored, Scoring, Sides};
use crate::base::error::Result;
use crate::base::numbers::geometric_mean;
use crate::base::words::{count, short, some_of};
use crate::dataset::select;
use crate::engine::Engine;
use crate::model::mode::Mode;
use crate::tables::rows::ExperimentRow;

const THRESHOLDS: [f64; 6] = [0.0, 0.5, 0.8, 1.0, 1.5, 2.0];

pub enum BaselineFrom<'a> {
    Host(&'a str),
    File(&'a Path),
}

pub struct Request<'a> {
    pub results: &'a Path,
    pub against: BaselineFrom<'a>,
    pub mode: &'a str,
    pub stated: Stated,
    pub allowed: Allowed,
    pub counting: Counting,
}

#[derive(Serialize)]
pub struct Score {
    pub level: String,
    pub baseline: String,
    /// `None` for a file.
    pub baseline_host: Option<String>,
    #[serde(flatten)]
    pub sides: Sides,
    #[serde(flatten)]
    pub figures: Figures,
    pub geomean_speedup_all_samples: Option<f64>,
    #[serde(flatten)]
    pub doubts: Doubts,
    pub fast_p: Map<String, Value>,
    /// The most that any problem has.
    pub samples_per_problem: i64,
    /// Empty with one sample for each problem.
    pub pass_at_k: BTreeMap<i64, f64>,
    /// How many problems each of those is the mean of.
    pub pass_at_k_problems: BTreeMap<i64, i64>,
    pub speedups_over_10: Vec<Scored>,
    pub flagged_samples: Vec<Scored>,
    /// Each problem's first sample.
    pub speedups: Vec<Scored>,
    pub warnings: Vec<String>,
    /// The warnings, and what was assumed on request.
    pub caveats: Vec<String>,
}

fn read_results(request: &Request<'_>) -> Result<Results> {
    let path = request.results;
    let (mut surroundings, mut unread) = (Surroundings::default(), None);
    // A file of another name need not belong to the folder that it lies in.
    if path.ends_with(RESULTS_FILE) && path.is_file() {
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        match Surroundings::read(folder.unwrap_or(Path::new("."))) {
            Ok(found) => surroundings = found,
            Err(error) => unread = Some(format!("{error}, so the folder was not checked")),
        }
    }
    let mut results = Results::read(path, &surroundings, &request.stated)?;
    results.warnings.extend(unread);
    Ok(results)
}

pub async fn score<'a>(engine: &'a Engine, request: &Request<'_>) -> Result<(Score, Scoring<'a>)> {
    let results = read_results(request)?;
    let (precision, mode) = (&results.precision, request.mode);
    if results.levels.len() > 1 {
        let (path, levels) = (request.results.into(), results.levels.into_keys().collect());
        return Err(ScoreError::SeveralLevels { path, levels }.into());
    }
    let Some((level, samples)) = results.levels.first_key_value() else {
        return Err(ScoreError::bad_file(request.results, "holds no sample").into());
    };
    let mut experiment = ExperimentRow::default();
    let (name, baseline_host, baseline) = match request.against {
        BaselineFrom::File(path) => (
            path.display().to_string(),
            None,
            Baseline::of_file(path, mode, engine.assume_fp32)?,
        ),
        BaselineFrom::Host(host) => {
            let (at, host) = select::host(&engine.dataset, &engine.snapshot, host).await?;
            experiment.baseline_source = at.source.into();
            (
                format!("{host} ({mode}, at {})", short(&at.revision.id)),
                Some(host.clone()),
                Baseline::of_host(engine, at, &host).await?,
            )
        }
    };
    let timings = baseline.timings(level, mode, precision)?;
    let fit = Fit {
        baseline: &baseline,
        timings: &timings,
        samples,
        precision,
    };
    let mut warnings = [results.warnings.clone(), fit.check(request.allowed)?].concat();

    // Flags go by the speedup over eager, where that fits too.
    let mut entered = timings.clone();
    if mode != Mode::EAGER.name()
        && let Ok(eager) = baseline.timings(level, Mode::EAGER.name(), precision)
    {
        let timings = &eager;
        if (Fit { timings, ..fit }).check(request.allowed).is_ok() {
            entered.extend(eager);
        }
    }
    let scoring = Entered::new(engine, &experiment, &results, &entered, &BySample::new())
        .await?
        .score(engine, &request.counting)
        .await?;
    let standings = scoring.standings().await?;
    let Some(standing) = standings.into_iter().find(|row| row.mode == mode) else {
        let (baseline, level) = (name, level.clone());
        return Err(ScoreError::NoUsableBaseline { baseline, level }.into());
    };
    let scored = scoring.samples().await?;
    let scored: Vec<&Scored> = scored.iter().filter(|row| row.mode == mode).collect();
    warnings.extend(fit.warnings(&scored));
    let those = |is_wanted: fn(&Scored) -> bool| {
        Vec::from_iter(scored.iter().copied().filter(|row| is_wanted(row)).cloned())
    };
    let mut speedups_over_10 = those(|row| row.speedup.is_some_and(|speedup| speedup > 10.0));
    let speedup = |row: &Scored| row.speedup.unwrap_or_default();
    speedups_over_10.sort_by(|a, b| speedup(b).total_cmp(&speedup(a)));

    let mut shares = scoring.fast_p(&THRESHOLDS).await?;
    shares.retain(|share| share.mode == mode);
    let mut chances = scoring.pass_at_k(mode).await?;
    chances.retain(|chance| chance.most_samples > 1);
    let mut caveats = warnings.clone();
    caveats.extend(fit.assumption());
    caveats.extend(known_faults(&scored));
    let score = Score {
        level: level.clone(),
        baseline: name,
        baseline_host,
        sides: standing.sides,
        caveats,
        figures: standing.figures,
        geomean_speedup_all_samples: geometric_mean(scored.iter().filter_map(|row| row.speedup)),
        doubts: fit.doubts(),
        fast_p: shares
            .iter()
            .map(|share| (share.p.to_string(), json!(share.share)))
            .collect(),
        samples_per_problem: chances.first().map_or(1, |chance| chance.most_samples),
        pass_at_k: chances.iter().map(|row| (row.k, row.chance)).collect(),
        pass_at_k_problems: chances.iter().map(|row| (row.k, row.problems)).collect(),
        speedups_over_10,
        flagged_samples: those(|row| row.flags.is_some()),
        speedups: those(|row| row.is_first),
        warnings,
    };
    Ok((score, scoring))
}

fn known_faults(scored: &[&Scored]) -> Vec<String> {
    let mut by_fault: BTreeMap<&str, Vec<i64>> = BTreeMap::new();
    for row in scored.iter().filter(|row| row.is_first) {
        if let Some(fault) = &row.known_fault {
            by_fault.entry(fault).or_default().push(row.problem_id);
        }
    }
    let caveat = |(fault, ids): (&str, Vec<i64>)| {
        let (problems, ids) = (count(ids.len(), "problem"), some_of(&ids, 10));
        format!("{problems} with the known fault {fault}: {ids}")
    };
    by_fault.into_iter().map(caveat).collect()
}
