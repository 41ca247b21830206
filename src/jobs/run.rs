//! Drives the sources, and commits them together on top of whichever snapshot is the newest.

use std::collections::BTreeMap;

use serde::Serialize;

use super::error::RunError;
use super::source_report::SourceReport;
use super::sync::SourceUpdate;
use super::{RunOptions, SourceJob, behind_words, repair};
use crate::base::digest::Digest;
use crate::base::error::{Context, Error, Result};
use crate::base::time;
use crate::base::words::count;
use crate::dataset::transaction::{Staged, Transaction, transact};
use crate::dataset::{
    Current, Dataset, Draft, Mark, Revision, SeenTip, Snapshot, SourceState, salvage,
};
use crate::derive;
use crate::derive::RULES_VERSION;
use crate::publish::current::{FinishedRun, Refresh, refresh};
use crate::source::{DEFAULT_TIMING_FOLDER, Source};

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

type NamedJob = (String, SourceJob);

/// One source's work, which stays good for as long as no rival writer changes that source.
struct Work {
    report: SourceReport,
    before: Option<SourceState>,
    after: Option<SourceState>,
    draft: Draft,
}

pub async fn run(dataset: &Dataset, jobs: &[SourceJob], options: &RunOptions) -> Result<Summary> {
    let asked: Vec<NamedJob> = names(jobs, options)?
        .into_iter()
        .zip(jobs.iter().cloned())
        .collect();
    if asked.is_empty() {
        let repairs = repair::mend_missing_files(dataset, options).await?;
        let snapshot = dataset.numbers().await?.pop().unwrap_or_default();
        return Ok(Summary {
            snapshot,
            changed: false,
            dry_run: options.dry_run,
            sources: Vec::new(),
            repairs,
        });
    }
    let tips = Current::load_or_default(dataset).await?.tips;
    let target = if options.dry_run {
        dataset.rehearsal()?
    } else {
        dataset.clone()
    };

    let first_step = || commit_step(&target, &asked, &tips, options, true);
    let (repairs, (mut snapshot, works)) = match first_step().await {
        Err(Error::Damaged { .. }) => (
            repair::mend_missing_files(dataset, options).await?,
            first_step().await?,
        ),
        done => (Vec::new(), done?),
    };
    let (found, mut sources): (Vec<Option<SourceState>>, Vec<SourceReport>) = works
        .into_iter()
        .map(|work| (work.before, work.report))
        .unzip();
    for (((name, job), before), report) in asked.iter().zip(&found).zip(&mut sources) {
        let job = &(
            name.clone(),
            SourceJob {
                is_first_ingest: before.is_none(),
                ..job.clone()
            },
        );
        while report.has_more && report.error.is_none() {
            let (number, mut works) =
                commit_step(&target, std::slice::from_ref(job), &tips, options, false).await?;
            report.add_step(works.remove(0).report);
            snapshot = number;
        }
    }

    let changed = sources.iter().any(|source| source.changed);
    if !options.dry_run && snapshot > 0 {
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
            .iter()
            .zip(found)
            .map(|((name, _), state)| (name.clone(), Mark::of(state.as_ref(), at)))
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
        refresh(dataset, &what, &options.progress)
            .await
            .map_err(|error| error.at(behind_words(snapshot)))?;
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

/// One transaction. Gives the newest snapshot's number, and the work on each source in the order of `asked`.
///
/// A run's first step fails if the dataset lacks files. That check grows with the history, so it goes on
/// beside the work.
async fn commit_step(
    dataset: &Dataset,
    asked: &[NamedJob],
    tips: &BTreeMap<String, SeenTip>,
    options: &RunOptions,
    is_first: bool,
) -> Result<(u64, Vec<Work>)> {
    let names: Vec<String> = asked.iter().map(|(name, _)| name.clone()).collect();
    let mut works: Vec<Work> = Vec::new();
    let outcome = transact(dataset, async |transaction| {
        let mut jobs = asked.to_vec();
        if is_first {
            check_reapply(&transaction.head, &names, options)?;
            jobs.extend(upgrades(&transaction.head, &names));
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
        let working = work_on_each(
            transaction,
            &jobs,
            tips,
            std::mem::take(&mut works),
            options,
        );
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
fn check_reapply(head: &Snapshot, names: &[String], options: &RunOptions) -> Result<()> {
    let Some(reapply) = &options.reapply else {
        return Ok(());
    };
    if reapply.since.is_none() && reapply.until.is_none() {
        return Ok(());
    }
    let check = |name: &String| reapply.range(head.source(name)?).map(drop);
    names.iter().map(check).reduce(Result::or).unwrap_or(Ok(()))
}

/// Sources are compared with each other, so all must be derived by the same rules.
fn upgrades(head: &Snapshot, asked: &[String]) -> Vec<NamedJob> {
    let job = SourceJob {
        adds_to_stored: true,
        is_only_upgraded: true,
        ..SourceJob::default()
    };
    let stale = head
        .sources
        .iter()
        .filter(|(name, state)| state.rules_version < RULES_VERSION && !asked.contains(name));
    stale.map(|(name, _)| (name.clone(), job.clone())).collect()
}

async fn stage(transaction: &Transaction, works: &[Work], options: &RunOptions) -> Result<Staged> {
    let changed: Vec<&Work> = works.iter().filter(|work| work.report.changed).collect();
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
        change.next.sources.extend(
            work.after
                .clone()
                .map(|after| (work.report.name.clone(), after)),
        );
        change.drafts.push(work.draft.clone());
        for experiment in change
            .next
            .evals
            .values_mut()
            .flat_map(|source| source.experiments.values_mut())
        {
            let baseline = &experiment.baseline;
            if baseline.source == work.report.name
                && work.report.revisions_rebuilt.contains(&baseline.revision)
                && let Some(revision) = work
                    .after
                    .as_ref()
                    .and_then(|after| after.revision(&baseline.revision))
            {
                derive::follow_baselines(&work.draft, experiment, revision).await?;
            }
        }
    }
    Ok(Staged::Commit(change))
}

fn describe(report: &SourceReport) -> String {
    let parts = [
        ("added", &report.revisions_added),
        ("rebuilt", &report.revisions_rebuilt),
    ];
    let parts = parts.iter().filter(|(_, revisions)| !revisions.is_empty());
    let parts: Vec<String> = parts
        .map(|(verb, revisions)| format!("{verb} {}", count(revisions.len(), "revision")))
        .collect();
    format!(
        "{}: {}",
        report.name,
        if parts.is_empty() {
            "updated its settings, its head or the modules at its tip".into()
        } else {
            parts.join(", ")
        }
    )
}

/// Each job's name. A source that cannot be opened goes by its address, and fails in its turn.
fn names(jobs: &[SourceJob], options: &RunOptions) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for job in jobs {
        let default = || {
            let address = job.address.as_ref()?;
            let opened = address.open(DEFAULT_TIMING_FOLDER, None, &options.progress);
            Some(opened.map_or_else(
                |_| address.to_string(),
                |source| source.identity().default_name.clone(),
            ))
        };
        let name = job.name.clone().or_else(default).unwrap_or_default();
        if names.contains(&name) {
            return Err(RunError::DuplicateName { name }.into());
        }
        names.push(name);
    }
    Ok(names)
}

async fn work_on_each(
    transaction: &Transaction,
    jobs: &[NamedJob],
    tips: &BTreeMap<String, SeenTip>,
    earlier: Vec<Work>,
    options: &RunOptions,
) -> Vec<Work> {
    let mut earlier: BTreeMap<String, Work> = earlier
        .into_iter()
        .map(|work| (work.report.name.clone(), work))
        .collect();
    let mut works = Vec::new();
    for (name, job) in jobs {
        works.push(
            work_on(
                transaction,
                job,
                (name, tips.get(name)),
                earlier.remove(name),
                options,
            )
            .await,
        );
    }
    works
}

/// The work of an earlier attempt is used again, unless a rival writer has made it out of date.
async fn work_on(
    transaction: &Transaction,
    job: &SourceJob,
    (name, seen_tip): (&str, Option<&SeenTip>),
    earlier: Option<Work>,
    options: &RunOptions,
) -> Work {
    let before = transaction.head.sources.get(name);
    if let Some(earlier) = earlier {
        if !transaction.was_swept && earlier.before.as_ref() == before {
            return earlier;
        }
        earlier.draft.discard().await;
    }
    let draft = transaction.draft();
    let mut report = SourceReport {
        name: name.to_owned(),
        ..Default::default()
    };
    let synced = async {
        if transaction.head.evals.contains_key(name) {
            return Err(Error::from(RunError::NameOfExperiments));
        }
        let (source, state) = open(job, name, before, options)?;
        let last_head = before
            .and_then(SourceState::head)
            .filter(|_| !job.is_first_ingest)
            .map(Revision::commit);
        let after = SourceUpdate {
            job,
            options,
            draft: &draft,
            state,
            seen_tip,
            last_head,
            report: &mut report,
        }
        .run(source.as_deref())
        .await?;
        draft.keep_only(&after).await?;
        Ok(after)
    };
    let after = match synced.await {
        Ok(after) => Some(after),
        Err(error) => {
            draft.discard().await;
            let findings = if matches!(error, Error::Check(_)) {
                report.findings
            } else {
                Vec::new()
            };
            report = SourceReport {
                name: report.name,
                findings,
                error: Some(error),
                ..Default::default()
            };
            None
        }
    };
    if let Some(after) = &after {
        report.changed = before != Some(after);
        let before = before.filter(|_| options.reapply.is_none());
        report
            .notices
            .extend(before.and_then(|before| declarations_notice(before, after)));
    }
    Work {
        report,
        before: before.cloned(),
        after,
        draft,
    }
}

fn declarations_notice(before: &SourceState, after: &SourceState) -> Option<String> {
    let declared = Digest::of_value(&after.declarations_today());
    let unchanged = after
        .revisions
        .iter()
        .filter(|revision| revision.declarations != declared)
        .count();
    (before.declarations_today() != after.declarations_today() && unchanged > 0).then(|| {
        "the changed declarations apply to new measurements only; if older ones were taken that way too, \
         `--reapply --since REV` corrects them"
            .to_owned()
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
    state.declarations = match (stored, &options.reapply) {
        (Some(stored), Some(reapply)) if !job.is_only_upgraded => {
            reapply.for_later_nights(&job.declarations, &stored.declarations)
        }
        (Some(stored), _) => job.declarations.clone().over(&stored.declarations),
        (None, _) => job.declarations.clone(),
    };
    state.license = job
        .license
        .clone()
        .or(stored.and_then(|stored| stored.license.clone()));
    let Some(address) = &job.address else {
        return before
            .map(|_| (None, state))
            .ok_or_else(|| RunError::NoSuchSource.into());
    };

    let timing_folder = job
        .timing_folder
        .as_ref()
        .or(stored.map(|stored| &stored.timing_folder));
    state.timing_folder = timing_folder.map_or(DEFAULT_TIMING_FOLDER.into(), String::clone);
    let problems = job
        .problems
        .as_deref()
        .map(std::path::absolute)
        .transpose()
        .context("cannot use --problems")?;
    state.problems = problems.or(stored.and_then(|stored| stored.problems.clone()));
    let source = address.open(
        &state.timing_folder,
        state.problems.as_deref(),
        &options.progress,
    )?;
    let identity = source.identity();
    if let Some(before) = before {
        if job.name.is_none() && before.origin != identity.origin {
            return Err(RunError::NameTaken {
                name: name.into(),
                stored: before.origin.clone(),
                given: identity.origin.clone(),
            }
            .into());
        }
        if before.timing_folder != state.timing_folder {
            return Err(RunError::OtherTimingFolder {
                stored: before.timing_folder.clone(),
            }
            .into());
        }
    }
    state.origin = identity.origin.clone();
    state.declarations.repository = state
        .declarations
        .repository
        .or_else(|| identity.repository.clone());
    Ok((Some(source), state))
}
