//! Reads the sittings that are offered for a check as `run` would, into memory, and has them judged.

use std::collections::HashSet;

use itertools::Itertools;

use super::error::RunError;
use super::options::RunOptions;
use super::run::run;
use super::source_job::SourceJob;
use crate::analysis::check::{self, Against, Checked, Offered};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::{Dataset, SourceState};
use crate::engine::Engine;
use crate::model::declarations::Declarations;
use crate::model::finding::Code;
use crate::store::Store;
use crate::tables::Table;
use crate::tables::rows::FileRow;

pub async fn check(engine: &Engine, jobs: Vec<SourceJob>, against: Against<'_>) -> Result<Checked> {
    let only_source = match against.source {
        Some(name) => Some(engine.snapshot.source(name)?),
        None => engine.snapshot.sources.values().exactly_one().ok(),
    };
    let mut sittings = Vec::new();
    for mut job in jobs {
        job.timing_folder = job
            .timing_folder
            .or(only_source.map(|state| state.timing_folder.clone()));
        let mut offered = read(engine, &job).await?;
        // Which source's declarations apply shows only once the hosts are known.
        if let Some(state) = source_of(engine, &offered, against).await
            && state.declarations != Declarations::default()
        {
            job.declarations = job.declarations.over(&state.declarations);
            offered = read(engine, &job).await?;
        }
        sittings.push(offered);
    }
    check::check(engine, &sittings, against).await
}

/// What is declared for another host says nothing of this one.
async fn source_of<'a>(
    engine: &'a Engine,
    offered: &Offered,
    against: Against<'a>,
) -> Option<&'a SourceState> {
    for of_host in offered.timings.chunk_by(|a, b| a.host == b.host) {
        if let Ok((at, host)) = against.find(engine, &of_host[0].host).await
            && host == of_host[0].host
        {
            return Some(at.state);
        }
    }
    None
}

async fn read(engine: &Engine, job: &SourceJob) -> Result<Offered> {
    let name = job
        .address
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let options = RunOptions {
        latest_only: true,
        keep_going: true,
        no_manifests: true,
        assume_fp32: engine.assume_fp32,
        ..RunOptions::default()
    };
    let dataset = Dataset::new(Store::in_memory());
    let report = run(&dataset, std::slice::from_ref(job), &options)
        .await?
        .sources
        .remove(0);
    if let Some(error) = report.error {
        return Err(error);
    }
    let scratch = Engine::new(
        dataset.clone(),
        dataset.snapshot(None).await?,
        &options.for_engine(),
    )
    .await?;

    // A broken file that the dataset has too is not this sitting's fault.
    for finding in report
        .findings
        .iter()
        .filter(|finding| matches!(finding.code, Code::UnreadableFile | Code::EmptyFile))
    {
        let path = finding.file.as_deref().unwrap_or_default();
        if !digests_at(&scratch, path)
            .await?
            .is_subset(&digests_at(engine, path).await?)
        {
            return Err(RunError::UnreadableFile {
                name,
                finding: finding.line(),
            }
            .into());
        }
    }
    Offered::read(name, &scratch, engine).await
}

/// Of the heads' files at a path, held back or not.
async fn digests_at(engine: &Engine, path: &str) -> Result<HashSet<Option<Digest>>> {
    let mut digests = HashSet::new();
    for head in engine.snapshot.heads() {
        let files: Vec<FileRow> = engine.dataset.rows_at(head, Table::Files).await?;
        digests.extend(
            files
                .iter()
                .filter(|file| file.file.starts_with(path))
                .map(|file| file.digest),
        );
    }
    Ok(digests)
}
