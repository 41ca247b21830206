//! Commits what `changes --new` has shown.

use std::collections::BTreeMap;

use super::commit::commit_and_refresh;
use crate::base::error::Result;
use crate::dataset::Dataset;
use crate::dataset::transaction::Staged;
use crate::model::news::ShownUpdate;

/// `told` is by source.
pub async fn record_shown(dataset: &Dataset, told: &BTreeMap<String, ShownUpdate>) -> Result<()> {
    if told.is_empty() {
        return Ok(());
    }
    let outcome = commit_and_refresh(dataset, async |transaction| {
        let head = transaction.existing_head()?;
        let mut change = transaction.change("showed what is new".into());
        for (source, telling) in told
            .iter()
            .filter(|(source, _)| head.sources.contains_key(*source))
        {
            telling.add_to(change.next.shown.entry(source.clone()).or_default());
        }
        let staged = if change.next.shown == head.shown {
            Staged::Nothing
        } else {
            Staged::Commit(change)
        };
        Ok((staged, ()))
    });
    outcome.await.map(drop)
}
