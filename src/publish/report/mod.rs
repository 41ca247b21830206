//! A static site that works from a folder, with no network and no build step.

mod axis;
mod chart;
mod overview;
mod pages;
mod templates;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
pub use chart::{FAST_P_RANGE, fast_p_svg};
use serde::Serialize;
use serde_json::json;

use self::templates::Site;
use super::folder::{Folder, FolderKind};
use crate::analysis::record;
use crate::base::digest::Digest;
use crate::base::error::{Result, failed};
use crate::dataset::select;
use crate::engine::{Engine, Query, Relation, query};
use crate::store::Location;
use crate::tables::columns;

/// Past this many runs, only the hosts that are asked for get pages.
pub const MOST_RUN_PAGES: u64 = 20_000;
const SUBJECTS: Query = query!("commands/report/subjects");
const REPORT: FolderKind = FolderKind {
    index_name: ".kernlake-report.json",
    is_synced: false,
    could_be_ours: templates::is_report_name,
    mark: "kernlake",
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
    let folder = Folder::open(&job.to, &REPORT, &engine.dataset).await?;
    if only_if_stale && folder.holds(made_from).await? {
        return Ok(None);
    }

    let heads: Vec<_> = select::heads(&engine.snapshot).collect();
    let runs = heads.iter().map(|head| head.revision.counts.runs).sum();
    let subjects = runs_with_pages(engine, job, runs).await?;
    let inputs = record::Inputs {
        subjects: &subjects,
        peers: &subjects,
        history: &engine.relation("run_history").await?,
    };
    let records = record::of_subjects(engine, inputs, &heads).await?;
    let mut site = Site::new(engine)?;
    overview::write(engine, &mut site, &records, runs).await?;
    pages::write_hosts(engine, &mut site, &subjects, &records).await?;
    pages::write_problems(engine, &mut site, &subjects, &records).await?;
    pages::write_runs(&mut site, &records)?;
    let files = folder.replace(site.staging, made_from, json!({})).await?;
    Ok(Some(Reported { to: job.to.to_string(), files, runs, run_pages: records.len() }))
}

async fn runs_with_pages(engine: &Engine, job: &ReportJob, runs: u64) -> Result<Relation> {
    if job.hosts.is_empty() && runs <= MOST_RUN_PAGES {
        return engine.relation("runs").await;
    }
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
    engine.query(&SUBJECTS).with("asked", &Relation::of_batch(columns::batch(asked)?)?).result().await
}
