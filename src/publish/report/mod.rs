//! A static site that works from a folder, with no network and no build step.

mod axis;
mod chart;
mod coverage;
pub mod curves;
mod hosts;
mod incidents;
mod leaderboard;
mod overview;
mod problems;
mod runs;
mod templates;
mod timeline;

use serde::Serialize;
use serde_json::json;

use self::coverage::Coverage;
pub use self::coverage::MOST_RUN_PAGES;
use self::templates::Site;
use super::folder::{Folder, FolderKind};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::engine::Engine;
use crate::store::Location;

const REPORT: FolderKind = FolderKind {
    index_name: ".kernlake-report.json",
    is_synced: false,
};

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
pub async fn report(
    engine: Engine,
    job: &ReportJob,
    only_if_stale: bool,
) -> Result<Option<Reported>> {
    let engine = &engine;
    let revisions: Vec<Digest> = engine
        .snapshot
        .all_revisions()
        .iter()
        .map(|revision| revision.recipe)
        .collect();
    let made_from = Digest::of_value(&(
        revisions,
        &job.hosts,
        engine.min_effect,
        engine.assume_fp32,
        engine.snapshot.number,
        templates::fingerprint(),
    ));
    let folder = Folder::open(&job.to, &REPORT, &engine.dataset).await?;
    if only_if_stale && folder.holds(made_from).await? {
        return Ok(None);
    }
    let coverage = Coverage::new(engine, &job.hosts).await?;
    let lines = runs::lines(engine, &coverage).await?;
    let trends = incidents::find(engine).await?;
    let pages = problems::Pages::new(&coverage, &lines);

    let mut site = Site::new(engine, &coverage, &pages)?;
    let run_pages = runs::write(engine, &mut site, &coverage, &lines).await?;
    let host_modes = overview::host_modes(engine).await?;
    hosts::write(engine, &mut site, &coverage, &lines, &host_modes).await?;
    problems::write(engine, &mut site, &coverage, (&pages, &lines), &trends).await?;
    incidents::write(&mut site, &trends)?;
    leaderboard::write(engine, &mut site).await?;
    overview::write(engine, &mut site, &coverage, &host_modes, &trends).await?;
    let files = folder.replace(site.staging, made_from, json!({})).await?;
    Ok(Some(Reported {
        to: job.to.to_string(),
        files,
        runs: coverage.head_runs,
        run_pages,
    }))
}
