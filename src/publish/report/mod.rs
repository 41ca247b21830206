//! A static site that works from a folder, with no network and no build step.

mod axis;
mod chart;
mod overview;
mod pages;
mod templates;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use serde::Serialize;
use serde_json::json;

pub use chart::{FAST_P_RANGE, fast_p_svg};

use self::templates::Site;
use super::folder::Folder;
use crate::analysis::{record, select};
use crate::digest::Digest;
use crate::engine::Engine;
use crate::error::{Result, failed};
use crate::store::Location;
use crate::tables::columns;

/// Past this many runs, only the hosts that are asked for get pages.
pub const MOST_RUN_PAGES: u64 = 20_000;
const INDEX_FILE: &str = ".kernlake-report.json";

#[derive(Debug)]
pub struct ReportJob {
    pub to: Location,
    pub hosts: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Reported {
    pub to: String,
    pub files: usize,
    pub runs: u64,
    pub run_pages: usize,
}

/// With `only_if_stale`, gives `None` for a folder that already holds this very report.
pub async fn report(engine: &Engine, job: &ReportJob, only_if_stale: bool) -> Result<Option<Reported>> {
    let revisions: Vec<Digest> =
        engine.snapshot.all_revisions().iter().map(|revision| revision.recipe).collect();
    let made_from = Digest::of_value(&(
        revisions,
        &job.hosts,
        engine.min_effect,
        engine.snapshot.number,
        env!("CARGO_PKG_VERSION"),
    ));
    let folder = Folder::open(&job.to, INDEX_FILE, &engine.dataset).await?;
    if only_if_stale && folder.is_made_from(made_from) {
        return Ok(None);
    }

    let heads: Vec<_> = select::heads(&engine.snapshot).collect();
    let runs = heads.iter().map(|head| head.revision.counts.runs).sum();
    bind_subjects(engine, job, runs).await?;
    let records = record::of_subjects(engine, &heads).await?;
    let mut site = Site::new(engine)?;
    overview::write(engine, &mut site, &records, runs).await?;
    pages::write_hosts(engine, &mut site, &records).await?;
    pages::write_problems(engine, &mut site, &records).await?;
    pages::write_runs(&mut site, &records)?;
    let files = folder.replace(site.staging, made_from, json!({})).await?;
    Ok(Some(Reported { to: job.to.to_string(), files, runs, run_pages: records.len() }))
}

/// Binds the runs that get pages, and the tables that their records draw on.
async fn bind_subjects(engine: &Engine, job: &ReportJob, runs: u64) -> Result<()> {
    let mut asked = BTreeSet::new();
    for argument in &job.hosts {
        let (at, host) = select::host(&engine.dataset, &engine.snapshot, argument).await?;
        if at.state.head() != Some(at.revision) {
            return Err(failed!(
                "a report shows the heads, and {host} is only in the history of {}",
                at.source
            ));
        }
        asked.insert((at.source, host));
    }
    let (sources, hosts): (Vec<&str>, Vec<String>) = asked.into_iter().unzip();
    let asked = [
        ("source", Arc::new(StringViewArray::from(sources)) as ArrayRef),
        ("host", Arc::new(StringViewArray::from(hosts))),
    ];
    engine.bind_rows("asked", columns::batch(asked)?)?;
    let subjects = match job.hosts.is_empty() && runs <= MOST_RUN_PAGES {
        true => "SELECT * FROM runs",
        false => "SELECT runs.* FROM asked RIGHT SEMI JOIN runs USING (source, host)",
    };
    engine.bind_result("subjects", subjects, &[]).await?;
    engine.bind_query("peers", "SELECT * FROM subjects", &[]).await?;
    let candidates = "SELECT * FROM run_history WHERE status = 'passed' AND NOT carried_over \
                      AND timed_module_digest IN (SELECT timed_module_digest FROM subjects)";
    engine.bind_query("candidates", candidates, &[]).await
}
