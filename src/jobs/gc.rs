//! Drops old snapshots and spare files, in an order that is safe beside other writers and after a crash.

use super::commit_and_refresh;
use crate::base::error::Result;
use crate::base::progress::Progress;
use crate::base::time::now;
use crate::dataset::gc::{Collected, Policy};
use crate::dataset::transaction::Staged;
use crate::dataset::{Dataset, gc};
use crate::publish::current::{Refresh, refresh};

pub async fn gc(dataset: &Dataset, policy: &Policy) -> Result<Collected> {
    if !policy.dry_run {
        // After a crash, `current.json` may still list the files of a snapshot that is about to go.
        refresh(dataset, &Refresh::default(), &Progress::Silent).await?;
    }
    let mut collected = commit_and_refresh(dataset, async |transaction| {
        let head = transaction.existing_head()?;
        let cutoff = now().checked_sub_signed(policy.grace).unwrap_or_default();
        let collected = gc::plan(dataset, head, policy, cutoff).await?;
        if !collected.committed_snapshot {
            return Ok((Staged::Nothing, collected));
        }
        // This makes every writer from before the cutoff start over. None of them can then commit a
        // file that is about to go, whatever the clocks say.
        let mut fence = transaction.change("gc: removed the files of unfinished runs".into());
        fence.next.swept_before = head.swept_before.max(Some(cutoff));
        Ok((Staged::Commit(fence), collected))
    })
    .await?
    .result;
    if !policy.dry_run {
        gc::delete(dataset, &mut collected).await?;
    }
    Ok(collected)
}
