//! The list of runs, and each run's page.

use chrono::{DateTime, Utc};
use minijinja::context;
use serde::{Deserialize, Serialize};

use super::coverage::{Coverage, Depth};
use super::templates::{Site, run_json, run_page};
use crate::analysis::record;
use crate::base::error::Result;
use crate::base::secrets::redact_json;
use crate::engine::{Engine, Query, query};
use crate::model::states::{Drift, Status};

const RUN_LINES: Query<RunLine> = query!("commands/report/run_lines");

/// What lists and comparisons show of a run.
#[derive(Serialize, Deserialize)]
pub struct RunLine {
    pub source: String,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem_id: Option<i64>,
    pub problem: String,
    pub external_id: String,
    pub run_digest: Option<String>,
    pub status: Status,
    pub hardware: Option<String>,
    pub precision: String,
    pub mean_ms: Option<f64>,
    pub margin_ms: Option<f64>,
    pub ci95_low_ns: Option<i64>,
    pub ci95_high_ns: Option<i64>,
    pub rank: Option<i64>,
    pub recorded_at: Option<DateTime<Utc>>,
    pub observed_at: DateTime<Utc>,
    pub drift: Drift,
    pub code_key: String,
    pub has_module: bool,
    pub l2_cache: Option<String>,
    pub warmups: Option<i64>,
    pub timer: Option<String>,
}

/// The newest runs of the hosts that are compared, by host and problem.
pub async fn lines(engine: &Engine, coverage: &Coverage<'_>) -> Result<Vec<RunLine>> {
    if coverage.down_to(Depth::Compared).next().is_none() {
        return Ok(Vec::new());
    }
    engine
        .query(&RUN_LINES)
        .with(
            "runs",
            &engine
                .at_tip(&engine.relation("paired_runs").await?)
                .await?,
        )
        .rows()
        .await
}

/// Gives how many runs have a page.
pub async fn write(
    engine: &Engine,
    site: &mut Site,
    coverage: &Coverage<'_>,
    lines: &[RunLine],
) -> Result<usize> {
    let listed = lines
        .iter()
        .filter(|line| coverage.reaches(&line.source, &line.host, Depth::RunPages));
    site.page(
        "runs.html",
        "runs.html",
        context! { runs => Vec::from_iter(listed) },
    )?;
    let subjects = coverage.runs(engine, Depth::RunPages).await?;
    let paired_history = &engine.paired(&coverage.history(engine).await?).await?;
    let inputs = record::Inputs {
        subjects: &subjects,
        peers: &subjects,
        paired_history,
    };
    let records = record::of_subjects(engine, inputs, &coverage.revisions(Depth::RunPages)).await?;
    for record in &records {
        let (source, id) = (&record.run.source, &record.run.external_id);
        let manifests = record
            .manifests()
            .into_iter()
            .map(|(title, manifest)| (title, format!("{manifest:#}")));
        let content = context! {
            record,
            headline => record.headline(),
            notices => record.lasting_notices(),
            sections => record.sections(),
            elsewhere_note => record.elsewhere_note(),
            manifests => Vec::from_iter(manifests),
        };
        site.page(&run_page(source, id), "run.html", content)?;
        site.staging.add(
            &run_json(source, id),
            format!("{:#}\n", redact_json(serde_json::to_value(record)?)),
        )?;
    }
    Ok(records.len())
}
