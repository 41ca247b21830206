//! The report's front page.

use std::collections::BTreeSet;

use chrono::Utc;
use serde_json::{Value, json};

use super::MOST_RUN_PAGES;
use super::templates::Site;
use crate::analysis::record::{Record, STALE_DAYS};
use crate::analysis::select;
use crate::engine::{Engine, query};
use crate::error::Result;
use crate::finding::{self, Finding};

const MOST_DRIFTED: usize = 200;

pub async fn write(engine: &Engine, site: &mut Site, records: &[Record], runs: u64) -> Result<()> {
    let detailed: BTreeSet<(&str, &str)> =
        records.iter().map(|record| (&*record.run.source, &*record.run.host)).collect();
    let with_links = |mut rows: Vec<Value>| {
        for row in &mut rows {
            let key = (row["source"].as_str().unwrap_or_default(), row["host"].as_str().unwrap_or_default());
            row["has_page"] = json!(detailed.contains(&key));
        }
        rows
    };
    let sources = select::heads(&engine.snapshot).map(|head| {
        let age_days = (Utc::now() - head.revision.observed_at).num_days().max(0);
        json!({ "name": head.source, "head": head.revision, "revisions": head.state.revisions.len(), "age_days": age_days, "is_stale": age_days >= STALE_DAYS })
    });
    let findings: Vec<Finding> =
        engine.rows("SELECT * FROM head_findings ORDER BY source, file, entry", &[]).await?;
    let findings = finding::by_code(&findings).map(|(code, all)| {
        let examples: Vec<String> = all.iter().take(5).map(|finding| finding.line()).collect();
        json!({ "code": code, "severity": code.severity(), "meaning": code.meaning(), "remedy": code.remedy(), "examples": examples, "places": all.len() })
    });
    let drifted = format!(
        "SELECT *, count(*) OVER () AS total FROM drifted_runs ORDER BY drift DESC, level, problem_id, source, external_id LIMIT {MOST_DRIFTED}"
    );
    let content = json!({
        "runs": runs,
        "run_pages": records.len(),
        "most_run_pages": MOST_RUN_PAGES,
        "sources": sources.collect::<Vec<_>>(),
        "coverage": with_links(engine.rows(query!("analysis/host_modes"), &[]).await?),
        "findings": findings.collect::<Vec<_>>(),
        "drifted": with_links(engine.rows(&drifted, &[]).await?),
    });
    site.page("index.html", "index.html", content)
}
