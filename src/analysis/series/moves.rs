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
        let mut paths: Option<Paths> = None;
        for new in sightings {
            let Some(old) = last_seen.insert(&new.version, new) else {
                continue;
            };
            if here.contains(&(&old.version, &old.file)) {
                continue;
            }
            let paths = match &mut paths {
                Some(paths) => paths,
                None => paths.insert(Paths::read(&engine.dataset, state, revision).await?),
            };
            // A file that was put aside and timed again keeps its series.
            if paths.now.contains(&*old.file) {
                continue;
            }
            // A restored copy, or a branch from before the move, also has the timings at their old place.
            if new.carried_over && !paths.in_parents.contains(&*old.file) {
                continue;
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

/// Of a revision's files.
struct Paths {
    now: HashSet<String>,
    in_parents: HashSet<String>,
}

impl Paths {
    async fn read(dataset: &Dataset, state: &SourceState, revision: &Revision) -> Result<Self> {
        let mut in_parents = HashSet::new();
        for parent in revision.parents.iter().filter_map(|id| state.revision(id)) {
            in_parents.extend(paths_at(dataset, parent).await?);
        }
        let now = paths_at(dataset, revision).await?;
        Ok(Self { now, in_parents })
    }
}

async fn paths_at(dataset: &Dataset, revision: &Revision) -> Result<HashSet<String>> {
    let files: Vec<FileRow> = dataset.rows_at(revision, Table::Files).await?;
    Ok(files.into_iter().map(|row| row.file).collect())
}
