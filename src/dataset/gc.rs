//! Drops old snapshots, and deletes the files that no snapshot needs.

use std::collections::{BTreeMap, HashSet};
use std::pin::pin;

use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::{DataFile, Dataset, Snapshot, Writer, naming, now, snapshot};
use crate::error::{Error, Result, failed};
use crate::store::{IN_FLIGHT, Listed};

const ATTEMPTS: usize = 50;

pub struct Policy {
    /// How many of the newest snapshots stay in any case.
    pub keep: usize,
    /// How long a replaced snapshot stays for its readers, and a writer has to commit.
    pub grace: TimeDelta,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub snapshots_dropped: Vec<u64>,
    pub snapshots_kept: usize,
    pub files_deleted: Vec<String>,
    pub bytes_freed: u64,
    /// Whether it had to commit a snapshot of its own, to fence off slow writers.
    pub committed_snapshot: bool,
}

/// What is left of a snapshot once it is read: enough to tell which files it needs.
struct Listing {
    number: u64,
    committed_at: DateTime<Utc>,
    revisions_file: Option<String>,
}

struct Plan {
    head: Snapshot,
    collected: Collected,
    /// Some of the files were never committed, so their writers may still be at work.
    has_orphans: bool,
}

pub async fn collect(dataset: &Dataset, policy: &Policy) -> Result<Collected> {
    for _ in 0..ATTEMPTS {
        let cutoff = now().checked_sub_signed(policy.grace).unwrap_or_default();
        let Plan { head, mut collected, has_orphans } = plan(dataset, policy, cutoff).await?;
        if policy.dry_run {
            return Ok(collected);
        }
        if has_orphans && !fence_off_writers(dataset, &head, cutoff).await? {
            continue;
        }
        // Snapshots go first: a crash then leaves spare files, never a snapshot that lacks one.
        for number in &collected.snapshots_dropped {
            dataset.store.put(&naming::snapshot_path(*number), snapshot::tombstone(*number).into()).await?;
        }
        let deletions: Vec<_> =
            collected.files_deleted.iter().map(|path| dataset.store.delete(path)).collect();
        stream::iter(deletions).buffer_unordered(IN_FLIGHT).try_collect::<()>().await?;
        collected.bytes_freed += dataset.store.sweep_staging();
        return Ok(collected);
    }
    Err(failed!("writers kept committing during {ATTEMPTS} attempts; run gc again when they are done"))
}

/// Commits a snapshot that makes every writer from before `cutoff` start over.
///
/// Such a writer can then never commit a file that is about to go, whatever the clocks say.
async fn fence_off_writers(dataset: &Dataset, head: &Snapshot, cutoff: DateTime<Utc>) -> Result<bool> {
    let (writer, _) = Writer::open(dataset).await?;
    let summary = "gc: removed the files of unfinished runs".to_owned();
    let fence = writer.successor(head, head.sources.clone(), summary, &writer.draft()).await?;
    writer.commit(&Snapshot { swept_before: head.swept_before.max(Some(cutoff)), ..fence }).await
}

async fn plan(dataset: &Dataset, policy: &Policy, cutoff: DateTime<Utc>) -> Result<Plan> {
    let head = dataset.snapshot(None).await?;
    let stored = dataset.store.list_all(naming::DATA).await?;
    let numbers: Vec<u64> =
        dataset.numbers().await?.into_iter().filter(|number| *number <= head.number).collect();

    // Each partition, with the newest snapshot that lists it.
    let mut partitions: BTreeMap<String, (DataFile, u64)> = BTreeMap::new();
    let mut listings = Vec::new();
    let mut snapshots = pin!(dataset.live_snapshots(&numbers));
    while let Some(snapshot) = snapshots.try_next().await? {
        for revision in snapshot.all_revisions() {
            partitions.insert(revision.partition.path.clone(), (revision.partition.clone(), snapshot.number));
        }
        let Snapshot { number, committed_at, revisions, .. } = snapshot;
        listings.push(Listing { number, committed_at, revisions_file: revisions.map(|file| file.path) });
    }
    if listings.last().map(|newest| newest.number) != Some(head.number) {
        return Err(failed!("another gc is at work on {}; run this one again later", dataset.location()));
    }

    let droppable = listings.len().saturating_sub(policy.keep.max(1));
    let dropped = (0..droppable).take_while(|index| listings[index + 1].committed_at <= cutoff).count();
    let oldest_kept = listings[dropped].number;
    let (mut needed, mut committed) = (HashSet::new(), HashSet::new());
    let mut note = |path: String, number: u64| {
        if number >= oldest_kept { needed.insert(path) } else { committed.insert(path) }
    };
    for listing in &listings {
        if let Some(path) = &listing.revisions_file {
            note(path.clone(), listing.number);
        }
    }
    for (path, (file, number)) in partitions {
        match dataset.partition(&file).await {
            Ok(partition) => partition.all_files().for_each(|file| _ = note(file.path.clone(), number)),
            Err(Error::Damaged { .. }) if number < oldest_kept => {}
            Err(error) => return Err(error.at("gc deleted nothing")),
        }
        note(path, number);
    }

    let is_spare = |file: &Listed| {
        let started = naming::writer_started(&file.path);
        !needed.contains(&file.path)
            && started.is_some_and(|started| committed.contains(&file.path) || started < cutoff)
    };
    let mut spare: Vec<Listed> = stored.into_iter().filter(is_spare).collect();
    spare.sort_by(|a, b| a.path.cmp(&b.path));
    let has_orphans = spare.iter().any(|file| !committed.contains(&file.path));
    let collected = Collected {
        snapshots_dropped: listings[..dropped].iter().map(|listing| listing.number).collect(),
        snapshots_kept: listings.len() - dropped,
        committed_snapshot: has_orphans && !policy.dry_run,
        bytes_freed: spare.iter().map(|file| file.size).sum(),
        files_deleted: spare.into_iter().map(|file| file.path).collect(),
    };
    Ok(Plan { head, collected, has_orphans })
}
