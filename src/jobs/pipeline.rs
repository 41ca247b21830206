//! A pipeline's steps in their order: sources, experiments, exports and the report. A step that fails stops no other.

use std::time::Instant;

use serde::Serialize;

use super::config::Pipeline;
use super::error::RunError;
use super::evals::{self, EvalJob, EvalsReport};
use super::options::RunOptions;
use super::run::{Summary, run};
use super::source_job::SourceJob;
use crate::base::error::{Error, Result};
use crate::base::words::some_of;
use crate::dataset::Dataset;
use crate::engine::Engine;
use crate::model::declarations::Declarations;
use crate::publish::export::{Exported, export};
use crate::publish::report::{ReportJob, Reported, report};

#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub summary: Summary,
    pub dataset: String,
    /// The newest when the run began, which `restore` goes back to.
    pub previous_snapshot: Option<u64>,
    pub evals: Vec<EvalsReport>,
    pub exports: Vec<Exported>,
    pub report: Option<Reported>,
    pub seconds: f64,
    #[serde(skip)]
    pub notices: Vec<String>,
    #[serde(skip)]
    pub failures: Vec<Error>,
}

pub async fn run_pipeline(
    dataset: &Dataset,
    mut pipeline: Pipeline,
    options: &RunOptions,
) -> Result<Outcome> {
    let started = Instant::now();
    if let [job] = &pipeline.sources[..]
        && job.name.is_none()
        && job.address.is_none()
    {
        pipeline.sources = every_stored_source(dataset, job).await?;
    }
    let previous_snapshot = dataset.numbers().await?.pop();
    let summary = run(dataset, &pipeline.sources, options).await?;
    options.progress.finish();
    let failures = summary
        .sources
        .iter()
        .filter_map(|source| Some(source.error.clone()?.at(&source.name)));
    let mut outcome = Outcome {
        failures: failures.collect(),
        summary,
        previous_snapshot,
        dataset: dataset.location().to_string(),
        evals: Vec::new(),
        exports: Vec::new(),
        report: None,
        seconds: 0.0,
        notices: Vec::new(),
    };
    for job in &pipeline.evals {
        outcome.ingest_evals(dataset, job, options).await;
    }
    // Also on a quiet night, in case the last run could not bring them up to date.
    if outcome.has_result() && !options.dry_run {
        for mut job in pipeline.exports {
            job.assume_fp32 = options.assume_fp32;
            let place = format!("the export to {}", job.to);
            match export(dataset, None, &job, true).await {
                Ok(exported) => outcome.exports.extend(exported),
                Err(error) => outcome.failures.push(error.at(place)),
            }
        }
        if let Some(job) = &pipeline.report {
            let place = format!("the report to {}", job.to);
            match write_report(dataset, job, options).await {
                Ok(reported) => outcome.report = reported,
                Err(error) => outcome.failures.push(error.at(place)),
            }
        }
    }
    outcome.seconds = started.elapsed().as_millis() as f64 / 1000.0;
    Ok(outcome)
}

async fn every_stored_source(dataset: &Dataset, job: &SourceJob) -> Result<Vec<SourceJob>> {
    let names: Vec<String> = dataset.snapshot(None).await?.sources.into_keys().collect();
    if names.len() > 1 && job.declarations != Declarations::default() {
        return Err(RunError::AmbiguousDeclarations {
            names: some_of(names, 8),
        }
        .into());
    }
    Ok(names
        .into_iter()
        .map(|name| SourceJob {
            name: Some(name),
            ..job.clone()
        })
        .collect())
}

async fn write_report(
    dataset: &Dataset,
    job: &ReportJob,
    options: &RunOptions,
) -> Result<Option<Reported>> {
    let head = dataset.snapshot(None).await?;
    let engine = Engine::new(dataset.clone(), head, &options.for_engine()).await?;
    report(engine, job, true).await
}

impl Outcome {
    pub fn has_result(&self) -> bool {
        self.summary
            .sources
            .iter()
            .any(|source| source.head.is_some())
            || !self.evals.is_empty()
    }

    async fn ingest_evals(&mut self, dataset: &Dataset, job: &EvalJob, options: &RunOptions) {
        if options.dry_run && self.summary.snapshot == 0 && !self.summary.sources.is_empty() {
            self.notices.push(format!(
                "{} can be scored only once its baseline is in the dataset",
                job.path.display()
            ));
            return;
        }
        let report = evals::ingest(dataset, job, options).await;
        options.progress.finish();
        match report {
            Ok(report) => {
                let failures = report
                    .experiments
                    .iter()
                    .filter_map(|one| Some(one.error.clone()?.at(&one.experiment)));
                self.failures.extend(failures);
                self.summary.changed |= report.changed;
                self.summary.snapshot = report.snapshot;
                self.evals.push(report);
            }
            Err(error) => self.failures.push(error),
        }
    }
}
