//! Scores one experiment's folder, and writes its tables.

use std::collections::BTreeSet;
use std::collections::hash_map::{Entry, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::EvalsError;
use super::folders::Kernels;
use super::job::EvalJob;
use super::report::{ExperimentReport, Outcome};
use crate::analysis::score::baseline::{Baseline, Timing};
use crate::analysis::score::fit::Fit;
use crate::analysis::score::results::{PrecisionFrom, RESULTS_FILE, Results, Surroundings};
use crate::analysis::score::scoring::{Counting, Entered, table_of};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::secrets::redact_for_publishing;
use crate::base::time;
use crate::base::words::count;
use crate::dataset::select::Selected;
use crate::dataset::{Draft, Experiment, FixedBaseline, TableFiles};
use crate::engine::{Engine, Query, query};
use crate::tables::Table;
use crate::tables::rows::ExperimentRow;

const SAMPLES: Query = query!("tables/samples");

#[derive(Serialize)]
struct KernelRow<'a> {
    kernel_digest: Digest,
    code: &'a str,
}

#[derive(Deserialize)]
struct SampleFacts {
    level: String,
    problem_id: i64,
    kernel_digest: Option<Digest>,
}

fn sizes(samples: &[SampleFacts]) -> [(&'static str, usize); 3] {
    let problems = samples.iter().map(|one| (&one.level, one.problem_id));
    let kernels = samples.iter().filter(|one| one.kernel_digest.is_some());
    [
        ("sample", samples.len()),
        ("problem", BTreeSet::from_iter(problems).len()),
        ("kernel file", kernels.count()),
    ]
}

/// One folder of experiments, on its way into one snapshot.
pub struct Ingest<'a> {
    pub engine: &'a Engine,
    pub draft: &'a Draft,
    pub job: &'a EvalJob,
    pub source: &'a str,
    /// What `--against` names today.
    pub against: (Selected<'a>, String),
    pub is_strict: bool,
    /// Whether a folder may replace an experiment that had more samples.
    pub may_shrink: bool,
    /// By source and revision.
    pub baselines: HashMap<(&'a str, &'a str), Baseline>,
}

impl<'a> Ingest<'a> {
    /// `None` when what is stored stays.
    pub async fn experiment(
        &mut self,
        folder: &Path,
        stored: Option<&Experiment>,
        report: &mut ExperimentReport,
    ) -> Result<Option<Experiment>> {
        let (engine, job) = (self.engine, self.job);
        let surroundings = Surroundings::read(folder)?;
        let results = Results::read(&folder.join(RESULTS_FILE), &surroundings, &job.stated)?;
        report.levels = results.levels.keys().cloned().collect();
        report.samples = results.levels.values().map(Vec::len).sum();
        if report.samples == 0 {
            report.outcome = Outcome::Waiting;
            return Ok(None);
        }
        let (kernels, config) = (Kernels::read(&surroundings.kernels)?, surroundings.config);
        let model = job
            .model
            .clone()
            .or(config.model)
            .map(|model| redact_for_publishing(&model));
        let host = self.against.1.clone();
        let files = (results.digest, Vec::from_iter(&kernels.digests));
        let pinned = job
            .against
            .contains('@')
            .then_some(&self.against.0.revision.id);
        let against = (self.against.0.source, &host, pinned, job.allowed);
        let stated_precision =
            (results.precision_from != PrecisionFrom::Default).then_some(&results.precision);
        let input = Digest::of_value(&(
            files,
            &report.levels,
            &model,
            stated_precision,
            &config.backend,
            against,
        ));
        let same = stored.filter(|stored| stored.input == input);
        let Some(at) = self.revision_to_score_at(same) else {
            return Ok(None);
        };
        if let Some(stored) = stored.filter(|_| !self.may_shrink) {
            self.refuse_if_shorter(stored, &results, &kernels).await?;
        }
        let baseline = match self.baselines.entry((at.source, &at.revision.id)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Baseline::of_host(engine, at, &host).await?),
        };
        let mut warnings = [&results.warnings[..], &kernels.warnings].concat();
        let mut timings = fitting_timings(job, baseline, &results, &mut warnings)?;
        let baseline_rows = Digest::of_value(&timings);
        if same.is_some_and(|same| same.baseline_rows == baseline_rows) {
            return Ok(None);
        }

        let row = ExperimentRow {
            source: self.source.into(),
            experiment: report.experiment.clone(),
            model,
            backend: config.backend,
            baseline_source: at.source.into(),
            baseline_host: host.clone(),
            baseline_revision: at.revision.id.clone(),
            ingested_at: time::now(),
            ..ExperimentRow::default()
        };
        let scoring = Entered::new(engine, &row, &results, &timings, &kernels.digests)
            .await?
            .score(engine, &Counting::default())
            .await?;
        let scored = scoring.samples().await?;
        let mut reported_level = None;
        for of_mode in timings.chunk_by_mut(|a, b| (&a.level, &a.mode) == (&b.level, &b.mode)) {
            let (level, mode) = (of_mode[0].level.clone(), &of_mode[0].mode);
            let scored: Vec<_> = scored
                .iter()
                .filter(|row| row.level == level && row.mode == *mode)
                .collect();
            let samples = &results.levels[&level];
            let fit = Fit {
                baseline,
                timings: of_mode,
                samples,
                precision: &results.precision,
            };
            // The modes mostly share their doubts, so the first of each level speaks for all.
            if reported_level.replace(level.clone()) != Some(level) {
                warnings.extend(fit.warnings(&scored));
            }
            // A note can be taken back, so the `leaderboard` view tells of withdrawals itself.
            let mut unmarked = of_mode.to_vec();
            for timing in &mut unmarked {
                timing.withdrawn = false;
            }
            let lasting = Fit {
                timings: &unmarked,
                ..fit
            };
            let mut caveats = results.warnings.clone();
            caveats.extend(fit.check(job.allowed)?);
            caveats.extend(lasting.warnings(&scored));
            caveats.extend(fit.assumption());
            for timing in of_mode {
                timing.caveats = (!caveats.is_empty()).then(|| caveats.join(". "));
            }
        }
        report.warnings = warnings;
        if self.is_strict && !report.warnings.is_empty() {
            return Err(EvalsError::Strict {
                warnings: count(report.warnings.len(), "warning"),
            }
            .into());
        }

        let samples = engine
            .query(&SAMPLES)
            .with("stored_samples", &scoring.entered.samples)
            .with("scored_samples", &scoring.counted)
            .result()
            .await?;
        let code = kernels.code.iter().map(|(digest, code)| KernelRow {
            kernel_digest: *digest,
            code,
        });
        let baselines = table_of(Table::Baselines, &row, &timings)?;
        let mut tables = TableFiles::default();
        for (table, rows) in [
            (Table::Experiments, scoring.entered.experiments),
            (Table::Baselines, baselines),
            (Table::Samples, samples),
            (Table::Kernels, table_of(Table::Kernels, &row, code)?),
        ] {
            let batch = engine.batch_of(table, &rows).await?;
            tables.set(table, vec![self.draft.write(table, &batch).await?]);
        }
        report.outcome = if stored.is_some() {
            Outcome::Replaced
        } else {
            Outcome::Added
        };
        Ok(Some(Experiment {
            input,
            baseline: FixedBaseline {
                source: at.source.into(),
                host,
                revision: at.revision.id.clone(),
                recipe: at.revision.recipe,
            },
            baseline_rows,
            lacks_baseline: !results
                .levels
                .keys()
                .all(|level| timings.iter().any(|timing| timing.level == *level)),
            tables,
        }))
    }

    async fn refuse_if_shorter(
        &self,
        stored: &Experiment,
        results: &Results,
        kernels: &Kernels,
    ) -> Result<()> {
        let had: Vec<SampleFacts> = self
            .engine
            .dataset
            .rows(&stored.tables, Table::Samples)
            .await?;
        let mut has = Vec::new();
        for (level, samples) in &results.levels {
            for sample in samples {
                let key = (level.clone(), sample.problem_id, sample.sample_id);
                has.push(SampleFacts {
                    level: level.clone(),
                    problem_id: sample.problem_id,
                    kernel_digest: kernels.digests.get(&key).copied(),
                });
            }
        }
        for ((noun, has), (_, had)) in sizes(&has).into_iter().zip(sizes(&had)) {
            if has < had {
                return Err(EvalsError::Shorter {
                    has: count(has, noun),
                    had,
                }
                .into());
            }
        }
        Ok(())
    }

    /// An unchanged experiment keeps its revision, and is scored again only if that was corrected.
    fn revision_to_score_at(&self, unchanged: Option<&Experiment>) -> Option<Selected<'a>> {
        let newest = self.against.0;
        let Some(stored) = unchanged.filter(|stored| !stored.lacks_baseline) else {
            return Some(newest);
        };
        let revision = newest.state.revision(&stored.baseline.revision)?;
        (revision.recipe != stored.baseline.recipe).then_some(Selected { revision, ..newest })
    }
}

/// Every mode that fits, by level and mode. A level whose modes are all refused fails the experiment.
fn fitting_timings(
    job: &EvalJob,
    baseline: &Baseline,
    results: &Results,
    warnings: &mut Vec<String>,
) -> Result<Vec<Timing>> {
    let (mut fitting, precision) = (Vec::new(), &results.precision);
    for (level, samples) in &results.levels {
        let modes = match baseline.modes(level) {
            Ok(modes) => modes,
            Err(absence) => {
                warnings.push(format!(
                    "its samples of {level} are kept but not scored: {absence}"
                ));
                continue;
            }
        };
        let mut refusals = Vec::new();
        for mode in &modes {
            let checked = baseline
                .timings(level, mode, precision)
                .and_then(|timings| {
                    let fit = Fit {
                        baseline,
                        timings: &timings,
                        samples,
                        precision,
                    };
                    Ok((fit.check(job.allowed)?, timings))
                });
            match checked {
                Ok((mut allowed, timings)) => {
                    allowed.retain(|warning| !warnings.contains(warning));
                    warnings.extend(allowed);
                    fitting.extend(timings);
                }
                Err(refusal) => refusals.push((mode, refusal)),
            }
        }
        if refusals.len() == modes.len() {
            return Err(refusals.remove(0).1);
        }
        for (mode, refusal) in refusals {
            warnings.push(format!("it is not scored against {mode}: {refusal}"));
        }
    }
    Ok(fitting)
}
