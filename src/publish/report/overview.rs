//! The report's front page.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::MOST_RUN_PAGES;
use super::templates::{Site, host_page};
use crate::analysis::record::{Record, STALE_DAYS};
use crate::base::error::Result;
use crate::dataset::select;
use crate::engine::{Engine, Query, query};
use crate::model::finding;
use crate::model::finding::Finding;
use crate::model::states::Drift;

const FINDINGS: Query<Finding> = query!("commands/report/findings");
const HOST_MODES: Query<HostMode> = query!("commands/report/host_modes");
const DRIFTED: Query<Drifted> = query!("commands/report/drifted");

#[derive(Serialize, Deserialize)]
struct HostMode {
    source: String,
    host: String,
    mode: String,
    runs: i64,
    passed: i64,
    recorded_at: Option<DateTime<Utc>>,
    geomean_speedup: Option<f64>,
    faster: Option<i64>,
    same: Option<i64>,
    slower: Option<i64>,
    left_out: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Drifted {
    source: String,
    host: String,
    mode: String,
    level: String,
    problem: String,
    external_id: String,
    drift: Drift,
    recorded_at: Option<DateTime<Utc>>,
    total: i64,
}

pub async fn write(engine: &Engine, site: &mut Site, records: &[Record], runs: u64) -> Result<()> {
    let with_pages: BTreeSet<String> =
        records.iter().map(|record| host_page(&record.run.source, &record.run.host)).collect();
    let sources = select::heads(&engine.snapshot).map(|head| {
        let age_days = (Utc::now() - head.revision.observed_at).num_days().max(0);
        json!({ "name": head.source, "head": head.revision, "revisions": head.state.revisions.len(), "age_days": age_days, "is_stale": age_days >= STALE_DAYS })
    });
    let findings = engine.query(&FINDINGS).rows().await?;
    let findings = finding::by_code(&findings).map(|(code, all)| {
        let examples: Vec<String> = all.iter().take(5).map(|finding| finding.line()).collect();
        json!({ "code": code, "severity": code.severity(), "meaning": code.meaning(), "remedy": code.remedy(), "examples": examples, "places": all.len() })
    });

    let content = json!({
        "runs": runs,
        "run_pages": records.len(),
        "most_run_pages": MOST_RUN_PAGES,
        "sources": sources.collect::<Vec<_>>(),
        "coverage": engine.query(&HOST_MODES).rows().await?,
    "host_pages": with_pages,
        "findings": findings.collect::<Vec<_>>(),
        "drifted": engine.query(&DRIFTED).rows().await?,
    });
    site.page("index.html", "index.html", content)
}
