//! Takes a source out of the dataset, or its older revisions.

use std::collections::HashSet;

use chrono::{DateTime, Utc};

use super::commit::commit_and_refresh;
use super::note;
use crate::base::error::{Error, Result};
use crate::base::words::count;
use crate::dataset::compact::{Effort, compact};
use crate::dataset::transaction::Staged;
use crate::dataset::{Dataset, Revision, SourceState};
use crate::derive::RULES_VERSION;

#[derive(Debug, thiserror::Error)]
enum ForgetError {
    #[error("{name:?} has no experiment {experiment:?}; the `experiments` table lists them")]
    NoSuchExperiment { name: String, experiment: String },
    #[error(
        "an older kernlake derived {name}; `kernlake run` brings it up to date, and then it can \
         be shortened"
    )]
    OlderRules { name: String },
}

impl From<ForgetError> for Error {
    fn from(error: ForgetError) -> Self {
        Self::failed(error)
    }
}

/// Gives the number of the first snapshot without it.
pub async fn forget(dataset: &Dataset, name: &str) -> Result<u64> {
    let outcome = commit_and_refresh(dataset, async |transaction| {
        let head = transaction.existing_head()?;
        let mut change = transaction.change(format!("{name}: forgotten"));
        if change.next.evals.remove(name).is_none() {
            head.source(name)?;
        }
        if let Some(forgotten) = change.next.sources.remove(name) {
            note::hand_over(dataset, transaction, &forgotten, &mut change).await?;
        }
        change.next.shown.remove(name);
        Ok((Staged::Commit(change), ()))
    });
    Ok(outcome.await?.snapshot)
}

pub async fn forget_experiment(dataset: &Dataset, name: &str, experiment: &str) -> Result<u64> {
    let outcome = commit_and_refresh(dataset, async |transaction| {
        transaction.existing_head()?;
        let mut change = transaction.change(format!("{name}: forgot the experiment {experiment}"));
        let removed = change
            .next
            .evals
            .get_mut(name)
            .and_then(|source| source.experiments.remove(experiment));
        removed.ok_or_else(|| ForgetError::NoSuchExperiment {
            name: name.into(),
            experiment: experiment.into(),
        })?;
        change
            .next
            .evals
            .retain(|_, source| !source.experiments.is_empty());
        Ok((Staged::Commit(change), ()))
    });
    Ok(outcome.await?.snapshot)
}

/// Drops a source's revisions from before a time, except its head. Gives the snapshot, and how many went.
pub async fn forget_before(
    dataset: &Dataset,
    name: &str,
    before: DateTime<Utc>,
) -> Result<(u64, usize)> {
    let outcome = commit_and_refresh(dataset, async |transaction| {
        let mut state = transaction.existing_head()?.source(name)?.clone();
        if state.rules_version < RULES_VERSION {
            return Err(ForgetError::OlderRules { name: name.into() }.into());
        }
        let dropped = drop_revisions(&mut state, before);
        if dropped == 0 {
            return Ok((Staged::Nothing, 0));
        }
        let mut change =
            transaction.change(format!("{name}: forgot {}", count(dropped, "revision")));
        let draft = transaction.draft();
        compact(&draft, &mut state, Effort::Full).await?;
        change.next.sources.insert(name.into(), state);
        change.drafts.push(draft);
        Ok((Staged::Commit(change), dropped))
    });
    outcome
        .await
        .map(|outcome| (outcome.snapshot, outcome.result))
}

fn drop_revisions(state: &mut SourceState, before: DateTime<Utc>) -> usize {
    let Some(head) = state.head().cloned() else {
        return 0;
    };
    let cutoff = before.min(head.observed_at);
    state.forgotten_before = Some(state.forgotten_before.unwrap_or(cutoff).max(cutoff));
    let dropped: Vec<Revision> = state
        .revisions
        .extract_if(.., |revision| {
            revision.observed_at < before && revision.id != head.id
        })
        .collect();
    let count = dropped.len();
    let mut parents: HashSet<&String> = HashSet::new();
    for revision in &state.revisions {
        parents.extend(&revision.parents);
        parents.extend(&revision.draws_on);
    }
    state.forgotten_parents.extend(dropped);
    state
        .forgotten_parents
        .retain(|revision| parents.contains(&revision.id));
    state.absent_recipes.retain(|id, _| parents.contains(id));
    for parent in &state.forgotten_parents {
        state
            .absent_recipes
            .insert(parent.id.clone(), parent.recipe);
    }
    count
}
