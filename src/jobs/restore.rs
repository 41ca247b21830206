//! Commits an older snapshot's state as the newest.
//!
//! A `gc` beside it could delete that snapshot's files. So each acts and then looks for the other: `gc`
//! drops its snapshots and then looks for a restore, and a restore commits and then looks whether its
//! snapshot was dropped. At least one of them sees the other, and gives way.

use serde::Serialize;

use super::commit::commit_and_refresh;
use crate::base::error::{Error, Result};
use crate::dataset::transaction::Staged;
use crate::dataset::{Dataset, Slot, salvage};

#[derive(Debug, thiserror::Error)]
enum RestoreError {
    #[error(
        "gc dropped snapshot {number} meanwhile, so it is not restored; snapshot {undone_by} \
         has the state from before"
    )]
    DroppedMeanwhile { number: u64, undone_by: u64 },
}

impl From<RestoreError> for Error {
    fn from(error: RestoreError) -> Self {
        Self::failed(error)
    }
}

#[derive(Serialize)]
pub struct Restored {
    pub restored: u64,
    /// The newest, afterwards.
    pub snapshot: u64,
    pub changed: bool,
}

pub async fn restore(dataset: &Dataset, number: u64) -> Result<Restored> {
    let restored = commit_state_of(dataset, number).await?;
    if restored.changed && !matches!(dataset.slot(number).await?, Slot::Live(_)) {
        let undone = commit_state_of(dataset, restored.snapshot - 1).await?;
        return Err(RestoreError::DroppedMeanwhile {
            number,
            undone_by: undone.snapshot,
        }
        .into());
    }
    Ok(restored)
}

async fn commit_state_of(dataset: &Dataset, number: u64) -> Result<Restored> {
    let outcome = commit_and_refresh(dataset, async |transaction| {
        let head = transaction.existing_head()?;
        let older = dataset.snapshot(Some(number)).await?;
        if (&older.sources, &older.evals) == (&head.sources, &head.evals) {
            return Ok((Staged::Nothing, ()));
        }
        salvage::check_files(dataset, &older).await?;
        let mut change = transaction.change(format!("restored snapshot {number}"));
        change.next.sources = older.sources;
        change.next.evals = older.evals;
        change.next.restored_from = Some(number);
        Ok((Staged::Commit(change), ()))
    })
    .await?;
    Ok(Restored {
        restored: number,
        snapshot: outcome.snapshot,
        changed: outcome.is_committed,
    })
}
