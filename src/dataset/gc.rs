//! Drops old snapshots, and deletes the files that no snapshot needs.
//!
//! It is mark and sweep. [`plan`] lists the data files, chooses the snapshots that stay, and marks the
//! files that those list. Of the rest, a file goes if a dropped snapshot listed it, or if it was never
//! committed and its writer started before the cutoff. A file's name holds that start, so no clock of
//! the store is trusted. A file whose name is not one of ours is left alone.
//!
//! [`delete`] then writes a tombstone over each dropped snapshot, which keeps its number taken, and
//! deletes the files. `jobs/gc.rs` puts these steps in a safe order.

use std::collections::{BTreeMap, HashSet};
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

/// What is left of a snapshot once it is read: enough to tell which files it needs.
struct SnapshotFiles {
    number: u64,
    committed_at: DateTime<Utc>,
    files_of_no_revision: Vec<String>,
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
    for number in dataset
        .numbers()
        .await?
        .into_iter()
        .filter(|number| *number > planned_at)
    {
        if matches!(dataset.slot(number).await?, Slot::Live(snapshot) if snapshot.restored_from.is_some())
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
    let numbers: Vec<u64> = dataset
        .numbers()
        .await?
        .into_iter()
        .filter(|number| *number <= head.number)
        .collect();

    // Each partition, with the newest snapshot that lists it.
    let mut partitions: BTreeMap<String, (DataFile, u64)> = BTreeMap::new();
    let mut snapshots = Vec::new();
    let mut slots = pin!(dataset.slots(&numbers));
    while let Some((number, slot)) = slots.next().await {
        let snapshot = match slot {
            Ok(Slot::Live(snapshot)) => *snapshot,
            Ok(Slot::Dropped | Slot::Absent) => continue,
            // Nobody can read it, so it needs no file.
            Err(Error::Damaged { .. }) if number < head.number => Snapshot {
                number,
                ..Snapshot::default()
            },
            Err(error) => return Err(error),
        };
        for file in partition_files(&snapshot.stored_revisions()) {
            partitions.insert(file.path.clone(), (file.clone(), snapshot.number));
        }
        let files_of_no_revision = snapshot
            .tables_of_no_revision()
            .flat_map(TableFiles::paths)
            .collect();
        snapshots.push(SnapshotFiles {
            number: snapshot.number,
            committed_at: snapshot.committed_at,
            files_of_no_revision,
        });
    }
    if snapshots.last().map_or(0, |newest| newest.number) != head.number {
        return Err(DatasetError::ConcurrentGc {
            location: dataset.location().clone(),
        }
        .into());
    }

    let droppable = snapshots.len().saturating_sub(policy.keep.max(1));
    let dropped = (0..droppable)
        .take_while(|index| snapshots[index + 1].committed_at <= cutoff)
        .count();
    let oldest_kept = snapshots.get(dropped).map_or(0, |snapshot| snapshot.number);
    let (mut needed, mut committed) = (HashSet::new(), HashSet::new());
    let mut mark = |path: String, number: u64| {
        let paths = if number >= oldest_kept {
            &mut needed
        } else {
            &mut committed
        };
        paths.insert(path);
    };
    for snapshot in &snapshots {
        for path in &snapshot.files_of_no_revision {
            mark(path.clone(), snapshot.number);
        }
    }
    for (file, number) in partitions.into_values() {
        match dataset.partition(&file).await {
            Ok(partition) => partition.tables.paths().for_each(|path| mark(path, number)),
            Err(Error::Damaged { .. }) if number < oldest_kept => {}
            Err(error) => return Err(error.at("gc deleted nothing")),
        }
        file.paths().for_each(|path| mark(path, number));
    }

    let is_spare = |file: &FileMeta| {
        let started = naming::writer_started(&file.path);
        !needed.contains(&file.path)
            && started.is_some_and(|started| committed.contains(&file.path) || started < cutoff)
    };
    let stored_count = stored.len();
    let mut spare: Vec<FileMeta> = stored.into_iter().filter(is_spare).collect();
    spare.sort_by(|a, b| a.path.cmp(&b.path));
    if head.number == 0 && stored_count == 0 {
        return Err(dataset.not_found_error());
    }
    // Some of the files were never committed, so their writers may still be at work.
    let has_orphans = spare.iter().any(|file| !committed.contains(&file.path));
    if policy.spares_orphans {
        spare.retain(|file| committed.contains(&file.path));
    }
    Ok(Collected {
        snapshots_dropped: snapshots[..dropped]
            .iter()
            .map(|snapshot| snapshot.number)
            .collect(),
        planned_at: head.number,
        files_merged: 0,
        snapshots_kept: snapshots.len() - dropped,
        committed_snapshot: has_orphans && !policy.dry_run && !policy.spares_orphans,
        bytes_freed: spare.iter().map(|file| file.size).sum(),
        files_deleted: spare.into_iter().map(|file| file.path).collect(),
    })
}
