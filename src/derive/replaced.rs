//! The values that `--reapply` replaces in a revision.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::ancestry::Ancestor;
use super::stored::{StoredRun, StoredRuns};
use crate::base::error::Result;
use crate::dataset::{Dataset, Revision};
use crate::model::conditions::Difference;

/// How many runs of each host have each difference between two derivations of one revision.
pub async fn replaced(
    dataset: &Dataset,
    old: &Revision,
    new: &Revision,
) -> Result<BTreeMap<(String, Difference), u64>> {
    let (old, new) = (
        Ancestor::load(dataset, old).await?,
        Ancestor::load(dataset, new).await?,
    );
    let mut counts = BTreeMap::new();
    // A few files at a time, so that a large revision is never whole in memory.
    for some_files in
        Vec::from_iter(BTreeSet::from_iter(new.files.keys().map(String::as_str))).chunks(256)
    {
        let files = some_files.iter().copied().collect();
        let before = StoredRuns::load(dataset, &old.partition, &files).await?;
        let after = StoredRuns::load(dataset, &new.partition, &files).await?;
        let (before, after) = (before.columns()?, after.columns()?);
        for file in files {
            let mut alike = HashMap::new();
            for (old, new) in before.of_file(file).zip(after.of_file(file)) {
                alike
                    .entry((old.conditions_key(), new.conditions_key()))
                    .or_insert((old, new, 0))
                    .2 += 1;
            }
            for (old, new, runs) in alike.into_values() {
                for difference in differences(old, new) {
                    *counts
                        .entry((new.host().to_owned(), difference))
                        .or_default() += runs;
                }
            }
        }
    }
    Ok(counts)
}

fn differences(old: StoredRun<'_>, new: StoredRun<'_>) -> Vec<Difference> {
    let mut differences = old.conditions().differences_to(&new.conditions());
    differences.extend(Difference::between(
        "host",
        Some(old.host().into()),
        Some(new.host().into()),
    ));
    differences.extend(Difference::between(
        "mode",
        Some(old.mode().into()),
        Some(new.mode().into()),
    ));
    differences
}
