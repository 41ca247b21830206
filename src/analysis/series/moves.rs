//! Which timing files moved, and when.
//!
//! `moved_from` names a timing's first place, and a file that moves back is only `carried_over`. So a move is
//! found by where the same timings were last seen.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use ahash::AHashMap;
use serde::Deserialize;

use super::Sitting;
use crate::base::error::Result;
use crate::dataset::{Dataset, Revision, SourceState};
use crate::engine::{Engine, Query, Relation, query};
use crate::tables::Table;
use crate::tables::rows::FileRow;

const SIGHTINGS: Query<Sighting> = query!("commands/series_moves");

#[derive(Deserialize)]
struct Sighting {
    revision: String,
    version: String,
    file: Arc<str>,
    host: Arc<str>,
    mode: Arc<str>,
    carried_over: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    pub old_file: Arc<str>,
    pub old_host: Arc<str>,
    pub old_mode: Arc<str>,
    pub file: Arc<str>,
    pub host: Arc<str>,
    pub mode: Arc<str>,
    pub is_in_merge: bool,
}

/// By sitting.
pub type Moves = BTreeMap<usize, BTreeSet<Move>>;

pub async fn read(
    engine: &Engine,
    runs: &Relation,
    state: &SourceState,
    sittings: &[Sitting<'_>],
    sitting_of: &AHashMap<&str, usize>,
) -> Result<Moves> {
    let mut by_sitting: BTreeMap<usize, Vec<Sighting>> = BTreeMap::new();
    for one in engine.query(&SIGHTINGS).with("runs", runs).rows().await? {
        if let Some(sitting) = sitting_of.get(one.revision.as_str()) {
            by_sitting.entry(*sitting).or_default().push(one);
        }
    }
    let mut moves = Moves::new();
    let mut last_seen: HashMap<&String, &Sighting> = HashMap::new();
    for (sitting, sightings) in &by_sitting {
        let revision = sittings[*sitting].revision;
        let here: HashSet<_> = sightings
            .iter()
            .map(|one| (&one.version, &one.file))
            .collect();
        let mut removed: Option<HashSet<String>> = None;
        for new in sightings {
            let Some(old) = last_seen.insert(&new.version, new) else {
                continue;
            };
            if here.contains(&(&old.version, &old.file)) {
                continue;
            }
            // A restored copy, or a branch from before the move, also has the timings at their old place.
            if new.carried_over {
                if removed.is_none() {
                    removed = Some(removed_files(&engine.dataset, state, revision).await?);
                }
                if !removed
                    .as_ref()
                    .is_some_and(|files| files.contains(&*old.file))
                {
                    continue;
                }
            }
            moves.entry(*sitting).or_default().insert(Move {
                old_file: old.file.clone(),
                old_host: old.host.clone(),
                old_mode: old.mode.clone(),
                file: new.file.clone(),
                host: new.host.clone(),
                mode: new.mode.clone(),
                is_in_merge: revision.parents.len() > 1,
            });
        }
    }
    Ok(moves)
}

/// Those that a parent had.
async fn removed_files(
    dataset: &Dataset,
    state: &SourceState,
    revision: &Revision,
) -> Result<HashSet<String>> {
    let mut removed = HashSet::new();
    for id in &revision.parents {
        if let Some(parent) = state.revision(id) {
            let files: Vec<FileRow> = dataset.rows_at(parent, Table::Files).await?;
            removed.extend(files.into_iter().map(|row| row.file));
        }
    }
    for row in dataset.rows_at::<FileRow>(revision, Table::Files).await? {
        removed.remove(&row.file);
    }
    Ok(removed)
}
