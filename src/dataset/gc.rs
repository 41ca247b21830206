//! Drops old snapshots, and deletes the files that no snapshot needs.
//!
//! It is mark and sweep. [`plan`] lists the data files, chooses the snapshots that stay, and marks the
//! files that those list. Of the rest, a file goes if a dropped snapshot listed it, or if it was never
//! committed and its writer started before the cutoff. A file's name holds that start, so no clock of
//! the store is trusted. A file whose name is not one of ours is left alone.
//!
//! [`delete`] then writes a tombstone over each dropped snapshot, which keeps its number taken, and
//! deletes the files. `jobs/gc.rs` puts these steps in a safe order.

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;

use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::error::DatasetError;
use super::snapshot::TableFiles;
use super::{DataFile, Dataset, Slot, Snapshot, format, naming, partition_files};
use crate::base::error::{Context, Error, Result};
use crate::store::{FileMeta, IN_FLIGHT};

#[derive(Clone, Copy)]
pub struct Policy {
    /// How many of the newest snapshots stay in any case.
    pub keep: usize,
    /// How long a replaced snapshot stays for its readers, and a writer has to commit.
    pub grace: TimeDelta,
    pub dry_run: bool,
    /// Deleting files that were never committed takes a commit first.
    pub spares_orphans: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub snapshots_dropped: Vec<u64>,
    pub snapshots_kept: usize,
    pub files_deleted: Vec<String>,
    pub bytes_freed: u64,
    /// By how many files merging the small ones made the newest snapshot shorter.
    pub files_merged: usize,
    /// Whether it had to commit a snapshot of its own, to fence off slow writers.
    pub committed_snapshot: bool,
    /// The newest snapshot that the plan knows.
    #[serde(skip)]
    pub planned_at: u64,
}

/// Carries out a plan. Snapshots go first: a crash then leaves spare files, never a snapshot that lacks one.
pub async fn delete(dataset: &Dataset, collected: &mut Collected) -> Result<()> {
    for number in &collected.snapshots_dropped {
        drop_snapshot(dataset, *number).await?;
    }
    if was_restored_since(dataset, collected.planned_at).await? {
        return Err(DatasetError::RestoredDuringGc.into());
    }
    let deletions: Vec<_> = collected
        .files_deleted
        .iter()
        .map(|path| dataset.store.delete(path))
        .collect();
    stream::iter(deletions)
        .buffer_unordered(IN_FLIGHT)
        .try_collect::<()>()
        .await?;
    collected.bytes_freed += dataset.store.sweep_staging();
    Ok(())
}

async fn was_restored_since(dataset: &Dataset, planned_at: u64) -> Result<bool> {
    for number in dataset.numbers().await? {
        if number > planned_at
            && let Slot::Live(snapshot) = dataset.slot(number).await?
            && snapshot.restored_from.is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn drop_snapshot(dataset: &Dataset, number: u64) -> Result<()> {
    dataset
        .overwrite(&naming::snapshot_path(number), format::tombstone(number))
        .await
}

/// The same on a local disk that has no room for a new file: tombstones are written in place.
/// A crash can then leave an old snapshot damaged, and the next `gc` drops it.
pub async fn delete_without_room(dataset: &Dataset, collected: &mut Collected) -> Result<()> {
    let dropped = std::mem::take(&mut collected.snapshots_dropped);
    delete(dataset, collected).await?;
    if let Some(root) = dataset.location().local() {
        for &number in &dropped {
            let path = root.join(naming::snapshot_path(number));
            std::fs::write(&path, format::tombstone(number))
                .context(format_args!("cannot write {}", path.display()))?;
        }
    }
    collected.snapshots_dropped = dropped;
    Ok(())
}

/// What can go, given the newest snapshot. Files whose writer started after `cutoff` are spared.
pub async fn plan(
    dataset: &Dataset,
    head: &Snapshot,
    policy: &Policy,
    cutoff: DateTime<Utc>,
) -> Result<Collected> {
    let stored = dataset.store.list_all(naming::DATA).await?;
    let mut numbers = dataset.numbers().await?;
    numbers.retain(|number| *number <= head.number);

    // By path, the newest snapshot that lists each file, and each partition.
    let mut last_listed: HashMap<String, u64> = HashMap::new();
    let mut partitions: BTreeMap<String, (DataFile, u64)> = BTreeMap::new();
    let mut live = Vec::new();
    let mut commit_times = Vec::new();
    let mut slots = pin!(dataset.slots(&numbers));
    while let Some((number, slot)) = slots.next().await {
        let snapshot = match slot {
            Ok(Slot::Live(snapshot)) => *snapshot,
            Ok(Slot::Dropped | Slot::Absent) => continue,
            // Nobody can read it, so it needs no file.
            Err(Error::Damaged { .. }) if number < head.number => Snapshot::default(),
            Err(error) => return Err(error),
        };
        for file in partition_files(&snapshot.stored_revisions()) {
            partitions.insert(file.path.clone(), (file.clone(), number));
        }
        for path in snapshot.tables_of_no_revision().flat_map(TableFiles::paths) {
            last_listed.insert(path, number);
        }
        live.push(number);
        commit_times.push(snapshot.committed_at);
    }
    if live.last().copied().unwrap_or_default() != head.number {
        return Err(DatasetError::ConcurrentGc {
            location: dataset.location().clone(),
        }
        .into());
    }
    if head.number == 0 && stored.is_empty() {
        return Err(dataset.not_found_error());
    }

    let droppable = live.len().saturating_sub(policy.keep.max(1));
    let dropped = (0..droppable)
        .take_while(|index| commit_times[index + 1] <= cutoff)
        .count();
    let oldest_kept = live.get(dropped).copied().unwrap_or_default();
    for (file, number) in partitions.into_values() {
        let mut paths = Vec::from_iter(file.paths());
        match dataset.partition(&file).await {
            Ok(partition) => paths.extend(partition.tables.paths()),
            Err(Error::Damaged { .. }) if number < oldest_kept => {}
            Err(error) => return Err(error.at("gc deleted nothing")),
        }
        for path in paths {
            let last = last_listed.entry(path).or_default();
            *last = number.max(*last);
        }
    }

    let is_spare = |file: &FileMeta| {
        naming::writer_started(&file.path).is_some_and(|started| {
            match last_listed.get(&file.path) {
                Some(last) => *last < oldest_kept,
                None => started < cutoff,
            }
        })
    };
    let mut spare: Vec<FileMeta> = stored.into_iter().filter(is_spare).collect();
    spare.sort_by(|a, b| a.path.cmp(&b.path));
    let was_committed = |file: &FileMeta| last_listed.contains_key(&file.path);
    if policy.spares_orphans {
        spare.retain(was_committed);
    }
    // Some of the files were never committed, so their writers may still be at work.
    let has_orphans = !spare.iter().all(was_committed);
    Ok(Collected {
        snapshots_dropped: live[..dropped].to_vec(),
        planned_at: head.number,
        files_merged: 0,
        snapshots_kept: live.len() - dropped,
        committed_snapshot: has_orphans && !policy.dry_run,
        bytes_freed: spare.iter().map(|file| file.size).sum(),
        files_deleted: spare.into_iter().map(|file| file.path).collect(),
    })
}
