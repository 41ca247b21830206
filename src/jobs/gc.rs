//! Runs `gc`, in an order that is safe beside other writers and after a crash.
//!
//! 1. Merge small files, which is an ordinary commit.
//! 2. Refresh `current/`, so that it lists no file that is about to go.
//! 3. Plan what to delete. If that takes uncommitted files, commit a snapshot that fences their
//!    writers off.
//! 4. Drop the snapshots, and then delete the files.
//!
//! All of these write, so a full disk takes another way: see [`on_a_full_disk`].

use chrono::{DateTime, Utc};

use crate::base::error::{Error, Result};
use crate::base::progress::{Progress, say};
use crate::base::time::now;
use crate::dataset::compact::{Effort, compact};
use crate::dataset::gc::{Collected, Policy};
use crate::dataset::transaction::{Staged, transact};
use crate::dataset::{Current, Dataset, gc};
use crate::publish::current::{Refresh, refresh};

pub async fn gc(dataset: &Dataset, policy: &Policy) -> Result<Collected> {
    let (collected, is_current_behind) = match merge_and_delete(dataset, policy).await {
        Err(error) if error.is_disk_full() => (on_a_full_disk(dataset, policy).await?, true),
        collected => (collected?, false),
    };
    if collected.committed_snapshot || is_current_behind {
        match refresh(dataset, &Refresh::default(), &Progress::Silent).await {
            // What could be freed was freed, and the next run says what is still wrong.
            Err(error) if error.is_disk_full() => {}
            refreshed => refreshed?,
        }
    }
    Ok(collected)
}

async fn merge_and_delete(dataset: &Dataset, policy: &Policy) -> Result<Collected> {
    let mut files_merged = 0;
    if !policy.dry_run && dataset.head_to_build_on().await?.is_some() {
        files_merged = merge(dataset).await?;
        // After a crash, `current.json` may still list the files of a snapshot that is about to go.
        refresh(dataset, &Refresh::default(), &Progress::Silent).await?;
    }
    Ok(Collected {
        files_merged,
        ..fence_and_delete(dataset, policy).await?
    })
}

/// Commits the same rows in fewer files, if a source has many small ones. Gives how many fewer.
async fn merge(dataset: &Dataset) -> Result<usize> {
    let outcome = transact(dataset, async |transaction| {
        let mut change = transaction.change("gc: merged small files".into());
        let draft = transaction.draft();
        let mut merged = None;
        for state in change.next.sources.values_mut() {
            match compact(&draft, state, Effort::Full).await {
                Ok(Some(fewer)) => *merged.get_or_insert(0) += fewer,
                Ok(None) => {}
                // It may only have lost a race with another `gc`. Real damage is for `repair`, and stops no cleaning.
                Err(error @ Error::Damaged { .. }) => say(&format!(
                    "warning: {}",
                    error.at("small files are not merged")
                )),
                Err(error) => {
                    draft.discard().await;
                    return Err(error);
                }
            }
        }
        change.drafts.push(draft);
        Ok(merged.map_or((Staged::Nothing, 0), |fewer| {
            (Staged::Commit(change), fewer)
        }))
    });
    Ok(outcome.await?.result)
}

fn cutoff(policy: &Policy) -> DateTime<Utc> {
    now().checked_sub_signed(policy.grace).unwrap_or_default()
}

async fn fence_and_delete(dataset: &Dataset, policy: &Policy) -> Result<Collected> {
    let mut collected = transact(dataset, async |transaction| {
        let (head, cutoff) = (&transaction.head, cutoff(policy));
        let collected = gc::plan(dataset, head, policy, cutoff).await?;
        if !collected.committed_snapshot {
            return Ok((Staged::Nothing, collected));
        }
        // This makes every writer from before the cutoff start over. None of them can then commit a
        // file that is about to go, whatever the clocks say.
        let mut fence = transaction.change("gc: removed the files of unfinished runs".into());
        fence.next.swept_before = Some(head.swept_before.unwrap_or(cutoff).max(cutoff));
        Ok((Staged::Commit(fence), collected))
    })
    .await?
    .result;
    if !policy.dry_run {
        gc::delete(dataset, &mut collected).await?;
    }
    Ok(collected)
}

/// First frees what takes no writing. If even that leaves no room to commit, `current/` makes way.
async fn on_a_full_disk(dataset: &Dataset, policy: &Policy) -> Result<Collected> {
    let head = dataset.head_to_build_on().await?.unwrap_or_default();
    let sparing = Policy {
        spares_orphans: true,
        ..*policy
    };
    let mut first = gc::plan(dataset, &head, &sparing, cutoff(policy)).await?;
    gc::delete_without_room(dataset, &mut first).await?;
    let rest = match fence_and_delete(dataset, policy).await {
        Err(error) if error.is_disk_full() => {
            for path in Current::load_or_default(dataset).await?.files.keys() {
                dataset.store().delete(path).await?;
            }
            fence_and_delete(dataset, policy).await?
        }
        rest => rest?,
    };
    Ok(Collected {
        snapshots_dropped: [first.snapshots_dropped, rest.snapshots_dropped].concat(),
        files_deleted: [first.files_deleted, rest.files_deleted].concat(),
        bytes_freed: first.bytes_freed + rest.bytes_freed,
        ..rest
    })
}
