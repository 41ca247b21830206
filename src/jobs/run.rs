//! Drives the sources, and commits them together on top of whichever snapshot is the newest.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::commit::refresh_after;
use super::error::RunError;
use super::options::RunOptions;
use super::repair::mend_missing_files;
use super::source_job::SourceJob;
use super::source_report::SourceReport;
use super::source_work::{NamedJobs, SourceWork, work_on_each};
use crate::base::error::{Error, Result};
use crate::base::time;
use crate::base::words::count;
use crate::dataset::transaction::{Staged, Transaction, transact};
use crate::dataset::{Checkpoint, Current, Dataset, SeenTip, Snapshot, SourceState, salvage};
use crate::derive::{self, RULES_VERSION};
use crate::publish::current::{FinishedRun, Refresh};
use crate::source::DEFAULT_TIMING_FOLDER;

#[derive(Debug, Serialize)]
pub struct Summary {
    /// 0 while nothing has ever been committed.
    pub snapshot: u64,
    pub changed: bool,
    pub dry_run: bool,
    pub sources: Vec<SourceReport>,
    /// The damage that it found, and what it did about it.
    pub repairs: Vec<String>,
}

pub async fn run(dataset: &Dataset, jobs: &[SourceJob], options: &RunOptions) -> Result<Summary> {
    let asked = name_each(jobs, options)?;
    if asked.is_empty() {
        let repairs = mend_missing_files(dataset, options).await?;
        let snapshot = dataset.newest_number().await?;
        return Ok(Summary {
            snapshot,
            changed: false,
            dry_run: options.dry_run,
            sources: Vec::new(),
            repairs,
        });
    }
    let Current {
        tips, last_run_at, ..
    } = Current::load_or_default(dataset).await?;
    let target = if options.dry_run {
        dataset.rehearsal()?
    } else {
        dataset.clone()
    };

    let first_step = || commit_step(&target, &asked, &tips, options, true);
    let (repairs, (mut snapshot, works)) = match first_step().await {
        Err(Error::Damaged { .. }) => (
            mend_missing_files(dataset, options).await?,
            first_step().await?,
        ),
        done => (Vec::new(), done?),
    };
    let (found, mut sources): (Vec<Option<SourceState>>, Vec<SourceReport>) = works
        .into_iter()
        .map(|work| (work.before, work.report))
        .unzip();
    for (((name, job), before), report) in asked.iter().zip(&found).zip(&mut sources) {
        let mut job = job.clone();
        job.is_first_ingest = before.is_none();
        let backfill = NamedJobs::from([(name.clone(), job)]);
        while report.has_more && report.error.is_none() {
            let (number, mut works) =
                commit_step(&target, &backfill, &tips, options, false).await?;
            report.add_step(works.remove(0).report);
            snapshot = number;
        }
    }

    let is_written = !options.dry_run && snapshot > 0;
    if is_written
        && let Some(number) = share_ids(dataset, last_run_at, options, &mut sources).await?
    {
        snapshot = number;
    }

    let changed = sources.iter().any(|source| source.changed);
    if is_written {
        let at = time::now();
        let failures: Vec<String> = sources
            .iter()
            .filter(|source| source.error.is_some())
            .map(|source| source.name.clone())
            .collect();
        let manifests = (changed || failures.len() < asked.len()).then_some(!options.no_manifests);
        let tips = sources
            .iter()
            .filter_map(|source| Some((source.name.clone(), source.seen_tip.clone()?)))
            .collect();
        let found = asked
            .keys()
            .zip(found)
            .map(|(name, state)| (name.clone(), Checkpoint::of(state.as_ref(), at)))
            .collect();
        let what = Refresh {
            manifests,
            run: Some(FinishedRun {
                at,
                failures,
                tips,
                found,
            }),
            reads_files: false,
        };
        refresh_after(dataset, snapshot, &what, &options.progress).await?;
        dataset.store().sweep_staging();
    }
    Ok(Summary {
        snapshot,
        changed,
        dry_run: options.dry_run,
        sources,
        repairs,
    })
}

/// Gives each measurement one id in all sources. Returns the snapshot that it committed last, if any.
///
/// It looks at all that came in since the last run that ended, and so finishes the work of one that was killed.
async fn share_ids(
    dataset: &Dataset,
    last_run_at: Option<DateTime<Utc>>,
    options: &RunOptions,
    reports: &mut Vec<SourceReport>,
) -> Result<Option<u64>> {
    let mut committed = None;
    loop {
        let head = dataset.snapshot(None).await?;
        let Some((name, ids)) = derive::find_ids_to_share(dataset, &head, last_run_at).await?
        else {
            return Ok(committed);
        };
        let jobs = NamedJobs::from([(name.clone(), SourceJob::upgrade(Some(ids)))]);
        let (number, mut works) =
            commit_step(dataset, &jobs, &BTreeMap::new(), options, false).await?;
        let step = works.remove(0).report;
        if let Some(error) = step.error {
            return Err(error.at(name));
        }
        committed = Some(number);
        match reports.iter_mut().find(|report| report.name == name) {
            Some(report) => report.add_rebuilt(&step),
            None => reports.push(step),
        }
    }
}

/// One transaction. Gives the newest snapshot's number, and the work on each source in the order of `asked`.
///
/// A run's first step fails if the dataset lacks files. That check grows with the history, so it goes on
/// beside the work.
async fn commit_step(
    dataset: &Dataset,
    asked: &NamedJobs,
    tips: &BTreeMap<String, SeenTip>,
    options: &RunOptions,
    is_first: bool,
) -> Result<(u64, Vec<SourceWork>)> {
    let mut works: Vec<SourceWork> = Vec::new();
    let outcome = transact(dataset, async |transaction| {
        let mut jobs = asked.clone();
        if is_first {
            check_reapply(&transaction.head, asked, options)?;
            // Sources are compared with each other, so all must be derived by the same rules.
            for (name, state) in &transaction.head.sources {
                if state.rules_version < RULES_VERSION && !asked.contains_key(name) {
                    jobs.insert(name.clone(), SourceJob::upgrade(None));
                }
            }
        }
        let is_retry = !works.is_empty();
        let is_new_dataset = transaction.head.number == 0;
        let needs_check = is_first && !is_retry && !is_new_dataset;
        let checking = async {
            if needs_check {
                salvage::check_presence(dataset, &transaction.head).await
            } else {
                Ok(())
            }
        };
        let earlier = std::mem::take(&mut works);
        let working = work_on_each(transaction, &jobs, tips, earlier, options);
        let presence;
        (works, presence) = tokio::join!(working, checking);
        if let Err(error) = presence {
            for work in &works {
                work.draft.discard().await;
            }
            return Err(error);
        }
        Ok((stage(transaction, &works, options).await?, ()))
    })
    .await?;
    Ok((outcome.snapshot, works))
}

/// `--since` and `--until` must name revisions of one of the sources, in that order.
fn check_reapply(head: &Snapshot, asked: &NamedJobs, options: &RunOptions) -> Result<()> {
    let Some(reapply) = &options.reapply else {
        return Ok(());
    };
    if reapply.since.is_none() && reapply.until.is_none() {
        return Ok(());
    }
    let check = |name: &String| reapply.span(head.source(name)?).map(drop);
    asked.keys().map(check).reduce(Result::or).unwrap_or(Ok(()))
}

async fn stage(
    transaction: &Transaction,
    works: &[SourceWork],
    options: &RunOptions,
) -> Result<Staged> {
    let changed: Vec<&SourceWork> = works.iter().filter(|work| work.report.changed).collect();
    if changed.is_empty() || options.dry_run {
        let has_failed = works.iter().any(|work| work.report.error.is_some());
        return Ok(if has_failed {
            Staged::NothingUnlessOvertaken
        } else {
            Staged::Nothing
        });
    }
    let summaries: Vec<String> = changed.iter().map(|work| describe(&work.report)).collect();
    let mut change = transaction.change(summaries.join("; "));
    for work in changed {
        let (report, draft) = (&work.report, &work.draft);
        let Some(after) = &work.after else { continue };
        change
            .next
            .sources
            .insert(report.name.clone(), after.clone());
        change.drafts.push(draft.clone());
        let folders = change.next.evals.values_mut();
        for experiment in folders.flat_map(|folder| folder.experiments.values_mut()) {
            let baseline = &experiment.baseline;
            if baseline.source == report.name
                && report.revisions_rebuilt.contains(&baseline.revision)
                && let Some(revision) = after.revision(&baseline.revision)
            {
                derive::follow_baselines(draft, experiment, revision).await?;
            }
        }
    }
    Ok(Staged::Commit(change))
}

fn describe(report: &SourceReport) -> String {
    let mut parts = Vec::new();
    for (what, ids) in [
        ("added", &report.revisions_added),
        ("rebuilt", &report.revisions_rebuilt),
    ] {
        if !ids.is_empty() {
            parts.push(format!("{what} {}", count(ids.len(), "revision")));
        }
    }
    if parts.is_empty() {
        parts.push("updated its settings, its head or the modules at its tip".into());
    }
    format!("{}: {}", report.name, parts.join(", "))
}

/// A source that cannot be opened goes by its address, and fails in its turn.
fn name_each(jobs: &[SourceJob], options: &RunOptions) -> Result<NamedJobs> {
    let mut named = NamedJobs::new();
    for job in jobs {
        let name = match (&job.name, &job.address) {
            (None, Some(address)) => {
                match address.open(DEFAULT_TIMING_FOLDER, None, &options.progress) {
                    Ok(source) => source.identity().default_name.clone(),
                    Err(_) => address.to_string(),
                }
            }
            (name, _) => name.clone().unwrap_or_default(),
        };
        if named.insert(name.clone(), job.clone()).is_some() {
            return Err(RunError::DuplicateName { name }.into());
        }
    }
    Ok(named)
}
