//! Hosts that have gone on under another name.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use serde::Deserialize;

use crate::base::error::Result;
use crate::dataset::select::Selected;
use crate::dataset::{Revision, SourceState};
use crate::engine::{Engine, Query, Relation, query};
use crate::tables::columns;

const RENAMES: Query<Rename> = query!("commands/host_renames");
const RENAMED_RUNS: Query = query!("commands/renamed_runs");

#[derive(Deserialize)]
pub struct Rename {
    on_head: bool,
    seq: u64,
    pub old_host: String,
    new_host: String,
}

impl Rename {
    /// What has left the branch counts as older than all that is on it.
    pub fn is_after(&self, revision: &Revision) -> bool {
        (self.on_head, self.seq) > (revision.on_head, revision.seq)
    }
}

/// The oldest first. It reads the source's whole history.
pub async fn of_source(engine: &Engine, source: &str, state: &SourceState) -> Result<Vec<Rename>> {
    let runs = engine.recorded_at(&state.newest_first()).await?;
    let query = engine.query(&RENAMES).with("runs", &runs);
    query.set("source", source).rows().await
}

/// By each name that a host had given up by a revision, the name that it had there.
pub async fn names_at(engine: &Engine, at: Selected<'_>) -> Result<BTreeMap<String, String>> {
    let mut names: BTreeMap<String, String> = BTreeMap::new();
    for rename in of_source(engine, at.source, at.state).await? {
        if rename.is_after(at.revision) {
            break;
        }
        for name in names.values_mut() {
            if *name == rename.old_host {
                name.clone_from(&rename.new_host);
            }
        }
        names.insert(rename.old_host, rename.new_host);
    }
    Ok(names)
}

/// Runs with the hosts and external ids that they would have under the new names.
pub async fn apply(
    engine: &Engine,
    names: &BTreeMap<String, String>,
    runs: Relation,
) -> Result<Relation> {
    if names.is_empty() {
        return Ok(runs);
    }
    let old: ArrayRef = Arc::new(StringArray::from_iter_values(names.keys()));
    let new: ArrayRef = Arc::new(StringArray::from_iter_values(names.values()));
    let names = columns::batch([("old_name", old), ("new_name", new)])?;
    let query = engine.query(&RENAMED_RUNS).with("runs", &runs);
    query.with_batch("names", &names)?.view().await
}
