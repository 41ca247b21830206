//! What changed between two revisions of a source.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::conditions::{self, ChangedCondition};
use super::renames;
use crate::base::error::{Error, Result};
use crate::dataset::select::Selected;
use crate::dataset::{Current, Revision, Snapshot, SourceState, select};
use crate::engine::{Engine, Query, Relation, query};
use crate::model::history;
use crate::model::states::Status;
use crate::tables::Table;
use crate::tables::rows::HostRow;

const CLASSIFIED: Query = query!("commands/diff");
const COUNTS: Query<Counts> = query!("commands/diff_counts");
const LAST_GOOD: Query<ChangedRun> = query!("commands/diff_last_good");
/// In the order of their external ids.
const CHANGES: Query<ChangedRun> = query!("commands/diff_changes");

#[derive(Debug, thiserror::Error)]
enum DiffError {
    #[error("there is nothing to compare yet: `diff` needs a source with two revisions")]
    OneRevision,
    #[error(
        "--new needs to know what the last run did, and that is not recorded; the next `kernlake run` records it"
    )]
    NoLastRun,
}

impl From<DiffError> for Error {
    fn from(error: DiffError) -> Self {
        Self::failed(error)
    }
}

#[derive(Deserialize)]
struct Counts {
    same: i64,
    assumed: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Slower,
    NewlyFailing,
    Faster,
    NewlyPassing,
    ProblemChanged,
    HardwareChanged,
    Added,
    Removed,
    Withdrawn,
    Same,
}

impl Change {
    const ALL: [(Self, &str); 10] = [
        (Self::Slower, "slower"),
        (Self::NewlyFailing, "newly failing"),
        (Self::Faster, "faster"),
        (Self::NewlyPassing, "newly passing"),
        (Self::ProblemChanged, "the problem changed"),
        (Self::HardwareChanged, "the hardware changed"),
        (Self::Added, "added"),
        (Self::Removed, "removed"),
        (Self::Withdrawn, "withdrawn"),
        (Self::Same, "the same"),
    ];

    pub fn words(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ChangedRun {
    pub external_id: String,
    pub change: Change,
    pub old_status: Option<Status>,
    pub new_status: Option<Status>,
    pub old_ms: Option<f64>,
    pub new_ms: Option<f64>,
    /// New over old, where the two can be compared and differ.
    pub time_ratio: Option<f64>,
    /// Where `old_ms` is from, for a run that had failed or was missing in the old revision.
    pub last_good_revision: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Diff {
    pub source: String,
    pub from: String,
    pub from_observed_at: DateTime<Utc>,
    pub to: String,
    pub to_observed_at: DateTime<Utc>,
    pub counts: BTreeMap<Change, i64>,
    /// Slower or newly failing.
    pub regressions: i64,
    /// Comparisons in which the module is only assumed to be the one that was timed.
    pub assumed: i64,
    /// By a host's old name, the new one that its runs go by here.
    pub renamed_hosts: BTreeMap<String, String>,
    pub conditions: Vec<ChangedCondition>,
    pub warnings: Vec<String>,
    pub changes: Vec<ChangedRun>,
}

/// The old and the new revision of each source to compare. One revision is compared with the head.
pub fn choose<'a>(
    snapshot: &'a Snapshot,
    source: Option<&str>,
    revisions: &[String],
) -> Result<Vec<(&'a Revision, Selected<'a>)>> {
    if let Some(old) = revisions.first() {
        let old = select::revision(snapshot, source, old)?;
        let new = match revisions.get(1) {
            Some(new) => select::revision(snapshot, Some(old.source), new)
                .map_err(|error| error.at(old.source))?,
            None => Selected {
                revision: old.state.head().unwrap_or(old.revision),
                ..old
            },
        };
        return Ok(vec![(old.revision, new)]);
    }
    if let Some(source) = source {
        snapshot.source(source)?;
    }
    let heads =
        select::heads(snapshot).filter(|head| source.is_none_or(|source| source == head.source));
    let pairs: Vec<_> = heads
        .filter_map(|head| Some((before(head)?, head)))
        .collect();
    if pairs.is_empty() {
        return Err(DiffError::OneRevision.into());
    }
    Ok(pairs)
}

/// Each head that the last run moved, after the one that it replaced.
pub async fn since_last_run<'a>(
    engine: &'a Engine,
    source: Option<&str>,
) -> Result<Vec<(&'a Revision, Selected<'a>)>> {
    if let Some(source) = source {
        engine.snapshot.source(source)?;
    }
    let current = Current::load(&engine.dataset).await?.unwrap_or_default();
    let mut runs = current.last_runs;
    // Unless one is named, only the sources that the dataset's last run had count.
    let newest = runs.values().map(|run| run.after.at).max();
    runs.retain(|name, run| match source {
        Some(source) => source == name,
        None => Some(run.after.at) == newest,
    });
    if runs.is_empty() {
        return Err(DiffError::NoLastRun.into());
    }
    let pair = |head: Selected<'a>| {
        let old = head
            .state
            .revision(runs.get(head.source)?.before.head.as_ref()?)?;
        (old.id != head.revision.id).then_some((old, head))
    };
    Ok(select::heads(&engine.snapshot).filter_map(pair).collect())
}

/// What the branch had before its head: its first parent, or where the dataset lacks that, the next newest.
fn before(head: Selected<'_>) -> Option<&Revision> {
    let parent = head
        .revision
        .parents
        .first()
        .and_then(|parent| head.state.revision(parent));
    parent.or_else(|| head.state.newest_first().get(1).copied())
}

/// The stored ancestors of a revision.
fn ancestors<'a>(state: &'a SourceState, of: &Revision) -> Vec<&'a Revision> {
    let commit = of.commit();
    let ids = history::ancestors(&commit, state.history.commits.iter());
    state
        .revisions
        .iter()
        .filter(|revision| ids.contains(&*revision.id))
        .collect()
}

async fn hosts_at(engine: &Engine, revision: &Revision) -> Result<BTreeSet<String>> {
    let rows: Vec<HostRow> = engine.dataset.rows_at(revision, Table::Hosts).await?;
    Ok(rows.into_iter().map(|row| row.host).collect())
}

/// The hosts of the old revision that the new one has only under another name.
async fn renamed_hosts(
    engine: &Engine,
    old: &Revision,
    new: Selected<'_>,
) -> Result<BTreeMap<String, String>> {
    let old_hosts = hosts_at(engine, old).await?;
    let new_hosts = hosts_at(engine, new.revision).await?;
    let gone = &old_hosts - &new_hosts;
    let arrived = &new_hosts - &old_hosts;
    if gone.is_empty() || arrived.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut names = renames::names_at(engine, new).await?;
    names.retain(|old_name, new_name| {
        gone.contains(old_name) && arrived.contains(new_name.as_str())
    });
    Ok(names)
}

/// The paired runs from before the old revision, under the names that their hosts have in the new one.
async fn earlier_runs(engine: &Engine, old: &Revision, new: Selected<'_>) -> Result<Relation> {
    let new_hosts = hosts_at(engine, new.revision).await?;
    let mut names = renames::names_at(engine, new).await?;
    names.retain(|old_name, _| !new_hosts.contains(old_name));
    let runs = engine.runs_at(&ancestors(new.state, old)).await?;
    renames::apply(engine, &names, engine.paired(&runs).await?).await
}

pub async fn diff(engine: &Engine, old: &Revision, new: Selected<'_>) -> Result<Diff> {
    let renamed_hosts = renamed_hosts(engine, old, new).await?;
    let old_runs = engine.paired(&engine.runs_at(&[old]).await?).await?;
    let old_runs = renames::apply(engine, &renamed_hosts, old_runs).await?;
    let new_runs = engine
        .paired(&engine.runs_at(&[new.revision]).await?)
        .await?;
    let classified = engine
        .query(&CLASSIFIED)
        .with("old_runs", &old_runs)
        .with("new_runs", &new_runs)
        .view()
        .await?;
    let Counts { same, assumed } = engine
        .query(&COUNTS)
        .with("classified", &classified)
        .row()
        .await?;
    let mut changes = engine
        .query(&CHANGES)
        .with("classified", &classified)
        .rows()
        .await?;
    let may_be_back = [Change::NewlyPassing, Change::Added, Change::Withdrawn];
    if changes.iter().any(|run| may_be_back.contains(&run.change)) {
        let earlier = earlier_runs(engine, old, new).await?;
        let query = engine
            .query(&LAST_GOOD)
            .with("classified", &classified)
            .with("new_runs", &new_runs);
        for slower in query.with("earlier_runs", &earlier).rows().await? {
            if let Ok(index) =
                changes.binary_search_by(|run| run.external_id.cmp(&slower.external_id))
            {
                changes[index] = slower;
            }
        }
    }
    let mut counts: BTreeMap<Change, i64> = Change::ALL.map(|(change, _)| (change, 0)).into();
    counts.insert(Change::Same, same);
    for run in &changes {
        *counts.entry(run.change).or_default() += 1;
    }
    counts.retain(|change, runs| *change != Change::Withdrawn || *runs > 0);
    let size = |run: &ChangedRun| run.time_ratio.map_or(0.0, |ratio| ratio.ln().abs());
    changes.sort_by(|a, b| a.change.cmp(&b.change).then(size(b).total_cmp(&size(a))));
    let conditions = conditions::between(
        engine,
        &classified,
        &[old, new.revision],
        &old_runs,
        &new_runs,
    )
    .await?;
    Ok(Diff {
        source: new.source.into(),
        from: old.id.clone(),
        from_observed_at: old.observed_at,
        to: new.revision.id.clone(),
        to_observed_at: new.revision.observed_at,
        regressions: counts[&Change::Slower] + counts[&Change::NewlyFailing],
        assumed,
        renamed_hosts,
        warnings: conditions
            .iter()
            .filter_map(ChangedCondition::warning)
            .collect(),
        conditions,
        counts,
        changes,
    })
}
