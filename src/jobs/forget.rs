//! Takes a source out of the dataset.

use super::commit_and_refresh;
use crate::base::error::Result;
use crate::dataset::Dataset;
use crate::dataset::transaction::Staged;

/// Gives the number of the first snapshot without it.
pub async fn forget(dataset: &Dataset, name: &str) -> Result<u64> {
    let outcome = commit_and_refresh(dataset, async |transaction| {
        transaction.existing_head()?.source(name)?;
        let mut change = transaction.change(format!("{name}: forgotten"));
        change.next.sources.remove(name);
        Ok((Staged::Commit(change), ()))
    });
    Ok(outcome.await?.snapshot)
}
