//! A commit that also keeps `current/` up to date.

use crate::base::error::Result;
use crate::base::progress::{Progress, say};
use crate::dataset::Dataset;
use crate::dataset::transaction::{self, Staged, Transaction, transact};
use crate::publish::current::{Refresh, refresh};

/// A transaction, and after a commit the refresh of what other readers see.
pub async fn commit_and_refresh<T>(
    dataset: &Dataset,
    stage: impl AsyncFnMut(&Transaction) -> Result<(Staged, T)>,
) -> Result<transaction::Outcome<T>> {
    let outcome = transact(dataset, stage).await?;
    let what = Refresh::default();
    // A failure here must not look like one of the command, or a retry would commit it twice.
    if outcome.is_committed
        && let Err(error) = refresh_after(dataset, outcome.snapshot, &what, &Progress::Silent).await
    {
        say(&format!("warning: {error}"));
    }
    Ok(outcome)
}

/// A refresh whose failure says that the snapshot stands.
pub async fn refresh_after(
    dataset: &Dataset,
    snapshot: u64,
    what: &Refresh,
    progress: &Progress,
) -> Result<()> {
    refresh(dataset, what, progress).await.map_err(|error| {
        error.at(format!(
            "snapshot {snapshot} is committed, but current/ is behind it until the next run"
        ))
    })
}
