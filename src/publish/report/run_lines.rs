//! What lists and comparisons show of the newest runs.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::engine::{Engine, Query, query};
use crate::model::states::{Drift, Status};

const RUN_LINES: Query<RunLine> = query!("commands/report/run_lines");

#[derive(Serialize, Deserialize)]
pub struct RunLine {
    pub source: String,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem: String,
    pub external_id: String,
    pub run_digest: Option<String>,
    pub status: Status,
    pub hardware: Option<String>,
    pub precision: String,
    pub mean_ms: Option<f64>,
    pub unstalled_ms: Option<f64>,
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

/// The engine's `runs`, by host and problem.
pub async fn read(engine: &Engine) -> Result<Vec<RunLine>> {
    let paired = engine.relation("paired_runs").await?;
    let runs = engine.at_tip(&paired).await?;
    engine.query(&RUN_LINES).with("runs", &runs).rows().await
}
