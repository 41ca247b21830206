//! Works on each source of a run, within one attempt to commit. A source that fails stops no other.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::error::RunError;
use super::options::RunOptions;
use super::source_job::SourceJob;
use super::source_report::SourceReport;
use super::update::SourceUpdate;
use crate::base::digest::Digest;
use crate::base::error::{Context, Error, Result};
use crate::dataset::transaction::Transaction;
use crate::dataset::{Draft, Revision, SeenTip, SourceState};
use crate::source::{DEFAULT_TIMING_FOLDER, Source};

/// By the names of their sources.
pub type NamedJobs = IndexMap<String, SourceJob>;

/// One source's work, which stays good for as long as no rival writer changes that source.
pub struct SourceWork {
    pub report: SourceReport,
    pub before: Option<SourceState>,
    /// `None` if it failed.
    pub after: Option<SourceState>,
    pub draft: Draft,
}

/// The work of an earlier attempt is used again, unless a rival writer has made it out of date.
pub async fn work_on_each(
    transaction: &Transaction,
    jobs: &NamedJobs,
    tips: &BTreeMap<String, SeenTip>,
    mut earlier: Vec<SourceWork>,
    options: &RunOptions,
) -> Vec<SourceWork> {
    let mut works = Vec::new();
    for (name, job) in jobs {
        if let Some(index) = earlier.iter().position(|work| work.report.name == *name) {
            let work = earlier.remove(index);
            let before = transaction.head.sources.get(name);
            if !transaction.was_swept && work.before.as_ref() == before {
                works.push(work);
                continue;
            }
            work.draft.discard().await;
        }
        works.push(work_on(transaction, name, job, tips.get(name), options).await);
    }
    works
}

async fn work_on(
    transaction: &Transaction,
    name: &str,
    job: &SourceJob,
    seen_tip: Option<&SeenTip>,
    options: &RunOptions,
) -> SourceWork {
    let before = transaction.head.sources.get(name);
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
        if let Some(before) = before
            && options.reapply.is_none()
        {
            report.notices.extend(declarations_notice(before, after));
        }
    }
    SourceWork {
        report,
        before: before.cloned(),
        after,
        draft,
    }
}

fn declarations_notice(before: &SourceState, after: &SourceState) -> Option<String> {
    let declared = Digest::of_value(&after.declarations_today());
    let has_older = after
        .revisions
        .iter()
        .any(|revision| revision.declarations != declared);
    if !has_older || before.declarations_today() == after.declarations_today() {
        return None;
    }
    let notice = "the changed declarations apply to new measurements only; if older ones were taken \
                  that way too, `--reapply --since REV` corrects them";
    Some(notice.into())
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
    if let Some(shared_ids) = &job.shared_ids {
        state.shared_ids = shared_ids.clone();
    }
    let Some(address) = &job.address else {
        if before.is_none() {
            return Err(RunError::NoSuchSource.into());
        }
        return Ok((None, state));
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
