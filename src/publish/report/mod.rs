//! A static site that works from a folder, with no network and no build step.
//!
//! `coverage` decides how much of each host is shown. The data that pages share are read once: the newest runs, the
//! series and the notes. Then a file for each kind of page renders its template into a staging folder. Charts are SVG
//! that is drawn here, and the scripts only add to a page what needs a reader: search, readouts and comparisons.

mod addresses;
mod axis;
mod chart;
mod comparing;
mod contents;
mod coverage;
pub mod curves;
mod event;
mod fleet;
mod host_modes;
mod host_story;
mod hosts;
mod incidents;
mod leaderboard;
mod notes;
mod overview;
mod pages;
mod problems;
mod roofline;
mod run_lines;
mod runs;
mod site;
mod speedups;
mod templates;
mod time_chart;
mod timeline;

use serde::Serialize;
use serde_json::json;

use self::contents::Contents;
pub use self::coverage::MOST_RUN_PAGES;
use self::site::Site;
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
    let revisions = engine.snapshot.all_revisions();
    let made_from = Digest::of_value(&(
        Vec::from_iter(revisions.iter().map(|revision| revision.recipe)),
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
    let contents = Contents::read(engine, &job.hosts).await?;
    let mut site = Site::new(engine, &contents.coverage, &contents.pages)?;
    let run_pages = runs::write(&mut site, &contents).await?;
    hosts::write(&mut site, &contents).await?;
    problems::write(&mut site, &contents).await?;
    incidents::write(&mut site, &contents.fleet, &contents.notes)?;
    contents.notes.write(&mut site)?;
    leaderboard::write(engine, &mut site).await?;
    overview::write(&mut site, &contents).await?;

    let files = folder.replace(site.staging, made_from, json!({})).await?;
    Ok(Some(Reported {
        to: job.to.to_string(),
        files,
        runs: contents.coverage.head_runs,
        run_pages,
    }))
}
