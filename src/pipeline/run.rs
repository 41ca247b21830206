//! Drives the sources, and commits them together on top of whichever snapshot is the newest.

use std::collections::HashSet;

use serde::Serialize;

use super::sync::{SourceReport, Sync};
use super::{Refresh, RunOptions, SourceJob, refresh};
use crate::analysis::select;
use crate::dataset::{Dataset, Draft, Snapshot, SourceState, Writer};
use crate::digest::Digest;
use crate::engine::transform;
use crate::error::{Context, Error, Result, failed, usage};
use crate::source::{DEFAULT_TIMING_FOLDER, Source};
use crate::words::count;

/// Each lost race means that another writer landed, so this is about how many may overlap.
const ATTEMPTS: usize = 200;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// 0 while nothing has ever been committed.
    pub snapshot: u64,
    pub changed: bool,
    pub dry_run: bool,
    pub sources: Vec<SourceReport>,
}

/// One source's work, which stays good for as long as no rival writer changes that source.
struct Work {
    report: SourceReport,
    before: Option<SourceState>,
    after: Option<SourceState>,
    draft: Draft,
}

pub async fn run(dataset: &Dataset, jobs: &[SourceJob], options: &RunOptions) -> Result<Summary> {
    transform::warm_up();
    let target = if options.dry_run { dataset.rehearsal()? } else { dataset.clone() };
    let (mut writer, head) = Writer::open(&target).await?;
    let summary = commit_sources(&target, &mut writer, head, jobs, options).await;
    let Some(committed) = summary.as_ref().ok().filter(|summary| summary.snapshot > 0) else {
        writer.leave_no_trace();
        return summary;
    };
    let failures = committed.sources.iter().filter(|source| source.error.is_some());
    let failures: Vec<String> = failures.map(|source| source.name.clone()).collect();
    if !options.dry_run && (committed.changed || failures.len() < jobs.len()) {
        let what = Refresh { manifests: Some(!options.no_manifests), run_failures: Some(failures) };
        let stale =
            format!("snapshot {} stands, but current/ is behind it until the next run", committed.snapshot);
        refresh(dataset, &what, &options.progress).await.map_err(|error| error.at(stale))?;
        dataset.store().sweep_staging();
    }
    summary
}

async fn commit_sources(
    dataset: &Dataset,
    writer: &mut Writer,
    mut head: Snapshot,
    jobs: &[SourceJob],
    options: &RunOptions,
) -> Result<Summary> {
    let names = names(jobs, options)?;
    if let Some(since) = &options.since {
        let found = names.iter().map(|name| select::revision_of(head.source(name)?, since));
        found.reduce(Result::or).transpose().map_err(|error| error.at("--since"))?;
    }
    let mut works: Vec<Option<Work>> = jobs.iter().map(|_| None).collect();
    for _ in 0..ATTEMPTS {
        let is_swept = writer.renew_if_swept(&head);
        for ((job, name), slot) in jobs.iter().zip(&names).zip(&mut works) {
            let before = head.sources.get(name);
            if let Some(outdated) = slot.take_if(|work| is_swept || work.before.as_ref() != before) {
                outdated.draft.discard().await;
            }
            if slot.is_none() {
                *slot = Some(work_on(job, name, before, writer.draft(), options).await);
            }
        }

        let done = || works.iter().flatten();
        let changes: Vec<&Work> = done().filter(|work| work.report.changed).collect();
        let sources = done().map(|work| work.report.clone()).collect();
        let mut summary = Summary {
            snapshot: head.number,
            changed: !changes.is_empty(),
            dry_run: options.dry_run,
            sources,
        };
        if summary.changed && !options.dry_run {
            if commit(writer, &head, &changes).await? {
                summary.snapshot += 1;
                return Ok(summary);
            }
        } else if done().all(|work| work.report.error.is_none()) {
            return Ok(summary);
        }
        // A source may have failed only because a rival's `gc` took files from under it.
        let newest = dataset.head().await?.unwrap_or_default();
        if newest.number == head.number {
            return Ok(summary);
        }
        head = newest;
    }
    Err(failed!("other writers committed first {ATTEMPTS} times; nothing of this run was committed"))
}

async fn commit(writer: &Writer, head: &Snapshot, changes: &[&Work]) -> Result<bool> {
    let mut sources = head.sources.clone();
    sources.extend(changes.iter().filter_map(|work| Some((work.report.name.clone(), work.after.clone()?))));
    let summary = changes.iter().map(|work| describe(&work.report)).collect::<Vec<_>>().join("; ");
    let draft = writer.draft();
    let prepare = async {
        writer.probe_store().await?;
        writer.successor(head, sources, summary, &draft).await
    };
    let next = match prepare.await {
        Ok(next) => next,
        Err(error) => {
            for draft in changes.iter().map(|work| &work.draft).chain([&draft]) {
                draft.discard().await;
            }
            return Err(error);
        }
    };
    let has_landed = writer.commit(&next).await?;
    if !has_landed {
        draft.discard().await;
    }
    Ok(has_landed)
}

fn describe(report: &SourceReport) -> String {
    let parts = [("added", &report.revisions_added), ("rebuilt", &report.revisions_rebuilt)];
    let parts = parts.iter().filter(|(_, revisions)| !revisions.is_empty());
    let parts: Vec<String> =
        parts.map(|(verb, revisions)| format!("{verb} {}", count(revisions.len(), "revision"))).collect();
    format!(
        "{}: {}",
        report.name,
        if parts.is_empty() { "updated its settings or its head".into() } else { parts.join(", ") }
    )
}

/// Each job's name. A source that cannot be opened goes by its address, and fails in its turn.
fn names(jobs: &[SourceJob], options: &RunOptions) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for job in jobs {
        let default = || {
            let address = job.address.as_ref()?;
            let opened = address.open(DEFAULT_TIMING_FOLDER, None, &options.progress);
            Some(opened.map_or_else(|_| address.to_string(), |source| source.identity().default_name.clone()))
        };
        let name = job.name.clone().or_else(default).unwrap_or_default();
        if names.contains(&name) {
            return Err(usage!("two sources are named {name:?}; give each its own `name`"));
        }
        names.push(name);
    }
    Ok(names)
}

async fn work_on(
    job: &SourceJob,
    name: &str,
    before: Option<&SourceState>,
    draft: Draft,
    options: &RunOptions,
) -> Work {
    let mut report = SourceReport { name: name.to_owned(), ..Default::default() };
    let synced = async {
        let (source, state) = open(job, name, before, options)?;
        let after =
            Sync { job, options, draft: &draft, state, report: &mut report }.run(source.as_deref()).await?;
        draft.discard_except(&files_of(draft.dataset(), before, &after).await?).await;
        Ok(after)
    };
    let after = match synced.await {
        Ok(after) => Some(after),
        Err(error) => {
            draft.discard().await;
            let findings = if matches!(error, Error::Check(_)) { report.findings } else { Vec::new() };
            report = SourceReport { name: report.name, findings, error: Some(error), ..Default::default() };
            None
        }
    };
    if let Some(after) = &after {
        report.changed = before != Some(after);
        report.notices.extend(before.and_then(|before| declarations_notice(before, after)));
    }
    Work { report, before: before.cloned(), after, draft }
}

/// The files of the partitions that are new in `after`.
async fn files_of(
    dataset: &Dataset,
    before: Option<&SourceState>,
    after: &SourceState,
) -> Result<HashSet<String>> {
    let old: HashSet<&String> =
        before.iter().flat_map(|state| &state.revisions).map(|old| &old.partition.path).collect();
    let new: Vec<_> =
        after.revisions.iter().filter(|revision| !old.contains(&revision.partition.path)).collect();
    let partitions = dataset.partitions(&new).await?;
    let files = partitions
        .iter()
        .flat_map(|partition| partition.all_files())
        .chain(new.iter().map(|new| &new.partition));
    Ok(files.map(|file| file.path.clone()).collect())
}

fn declarations_notice(before: &SourceState, after: &SourceState) -> Option<String> {
    let declared = Digest::of_value(&after.declarations);
    let unchanged = after.revisions.iter().filter(|revision| revision.declarations != declared).count();
    (before.declarations != after.declarations && unchanged > 0).then(|| {
        let unchanged = count(unchanged, "stored revision");
        format!("the changed declarations apply to new revisions only; --reapply corrects the {unchanged}")
    })
}

/// Opens a job's source, and lays the job's settings over the stored ones.
fn open(
    job: &SourceJob,
    name: &str,
    before: Option<&SourceState>,
    options: &RunOptions,
) -> Result<(Option<Box<dyn Source>>, SourceState)> {
    let mut state = before.cloned().unwrap_or_default();
    let stored = before.filter(|_| job.adds_to_stored);
    state.declarations = match stored {
        Some(stored) => job.declarations.clone().over(&stored.declarations),
        None => job.declarations.clone(),
    };
    let Some(address) = &job.address else {
        return before
            .map(|_| (None, state))
            .ok_or_else(|| failed!("the dataset has no source of that name"));
    };

    let timing_folder = job.timing_folder.as_ref().or(stored.map(|stored| &stored.timing_folder));
    state.timing_folder = timing_folder.map_or(DEFAULT_TIMING_FOLDER.into(), String::clone);
    let problems =
        job.problems.as_deref().map(std::path::absolute).transpose().context("cannot use --problems")?;
    state.problems = problems.or(stored.and_then(|stored| stored.problems.clone()));
    let source = address.open(&state.timing_folder, state.problems.as_deref(), &options.progress)?;
    let identity = source.identity();
    if let Some(before) = before {
        if job.name.is_none() && before.origin != identity.origin {
            return Err(failed!(
                "that name belongs to {}. Pass --name OTHER to add {} beside it, or --name {name} if it has moved there",
                before.origin,
                identity.origin
            ));
        }
        if before.timing_folder != state.timing_folder {
            return Err(failed!(
                "its timing folder is {}; use another name for another folder",
                before.timing_folder
            ));
        }
    }
    state.origin = identity.origin.clone();
    state.declarations.repository = state.declarations.repository.or_else(|| identity.repository.clone());
    Ok((Some(source), state))
}

/// Commits a snapshot without a source, and gives its number.
pub async fn forget(dataset: &Dataset, name: &str) -> Result<u64> {
    for _ in 0..ATTEMPTS {
        let (writer, head) = Writer::open(dataset).await?;
        if head.number == 0 {
            return Err(dataset.is_missing());
        }
        head.source(name)?;
        let (mut sources, draft) = (head.sources.clone(), writer.draft());
        sources.remove(name);
        let next = writer.successor(&head, sources, format!("{name}: forgotten"), &draft).await?;
        if writer.commit(&next).await? {
            refresh(dataset, &Refresh::default(), &Default::default()).await?;
            return Ok(next.number);
        }
        draft.discard().await;
    }
    Err(failed!("other writers committed first {ATTEMPTS} times; the source is still there"))
}
