//! What a folder of `export --new` remembers.
//!
//! It remembers measurements, whose ids outlive a rewrite, a repair and a restored backup. It also remembers which
//! revisions it has looked at, but only so as not to read them every night.
//!
//! Each numbered folder's index has that folder's [`Batch`], and counts once it is written. `.kernlake-new.json` has
//! the sum of the batches, so that folders may be moved away once they are submitted.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::StringViewArray;
use serde::{Deserialize, Serialize};

use super::error::ExportError;
use super::layout::{INDEX_FILE, folder_name, folder_number};
use crate::base::error::Result;
use crate::dataset::runs::Hosts;
use crate::dataset::{Dataset, Revision, Snapshot, SourceState};
use crate::model::history::{self, Commit};
use crate::model::measurement::{self, MeasurementSet};
use crate::publish::folder::{Folder, Index};
use crate::store::Store;
use crate::tables::rows::FileRow;
use crate::tables::{Table, columns};

const MEMORY_FILE: &str = ".kernlake-new.json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Visit {
    /// It is from before the first export, or was forgotten.
    Closed,
    /// All of it was exported, when it had this fingerprint.
    Settled(String),
    /// Some of it was left out, and is tried again.
    Open(String),
}

/// By source, and then by the start of a revision's id.
pub type Visits = BTreeMap<String, BTreeMap<String, Visit>>;

pub fn key(revision: &str) -> String {
    revision.chars().take(16).collect()
}

/// A revision that a batch drew on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BatchRevision {
    pub source: String,
    pub revision: String,
    /// With none named, all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
    pub takes_carried_over: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub number: u64,
    pub exported: MeasurementSet,
    /// Those that count as done without being in any folder, such as the history before the first export.
    pub passed_over: MeasurementSet,
    pub drawn: Vec<BatchRevision>,
    pub visits: Visits,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub number: u64,
    pub done: MeasurementSet,
    pub visits: Visits,
    /// From which the newest folder can be written again.
    pub last: Option<Batch>,
}

impl Memory {
    pub fn add(&mut self, batch: Batch) {
        self.number = batch.number;
        self.done.add_all(&batch.exported);
        self.done.add_all(&batch.passed_over);
        self.visits.clone_from(&batch.visits);
        self.last = Some(batch);
    }

    pub fn has_visited_some_of(&self, state: &SourceState) -> bool {
        let is_visited = |id: String| self.visits.values().any(|visits| visits.contains_key(&id));
        state
            .history
            .commits
            .iter()
            .any(|commit| is_visited(key(&commit.id)))
    }

    pub async fn save(&self, top: &Folder) -> Result<()> {
        if self.number == 0 {
            return Ok(());
        }
        top.put_durably(MEMORY_FILE, serde_json::to_vec(self)?)
            .await
    }

    /// Also gives whether the newest folder is still there.
    pub async fn load(
        store: &Store,
        dataset: &Dataset,
        snapshot: &Snapshot,
    ) -> Result<(Self, bool)> {
        let folders = store.folders().await?;
        let present = BTreeSet::from_iter(folders.iter().filter_map(|name| folder_number(name)));
        let stored = store.get(MEMORY_FILE).await?;
        let bytes = stored.as_deref().unwrap_or_default();
        let mut memory: Self = serde_json::from_slice(bytes).unwrap_or_default();
        let mut lacks_batches = false;
        if let Ok(frontiers) = serde_json::from_slice::<Frontiers>(bytes) {
            memory = frontiers.to_memory(snapshot);
            lacks_batches = true;
        }
        for number in present.range(memory.number + 1..) {
            let path = format!("{}/{INDEX_FILE}", folder_name(*number));
            let bytes = store.get(&path).await?;
            let index = bytes.and_then(|bytes| serde_json::from_slice::<Index>(&bytes).ok());
            let Some(record) = index.and_then(|mut index| index.about.remove("new")) else {
                continue;
            };
            if let Ok(batch) = Batch::deserialize(&record) {
                lacks_batches |= batch.number != memory.number + 1;
                memory.add(batch);
            } else if let Ok(frontiers) = Frontiers::deserialize(&record) {
                memory = frontiers.to_memory(snapshot);
                lacks_batches = true;
            }
        }
        if memory.number == 0 && stored.is_some() {
            let file = format!("{}/{MEMORY_FILE}", store.location());
            return Err(ExportError::DamagedMemory { file }.into());
        }
        if lacks_batches {
            memory.count_visited_as_done(dataset, snapshot).await?;
        }
        let is_present = present.contains(&memory.number);
        Ok((memory, is_present))
    }

    /// Where the ids are not recorded, publishing too little is safer than publishing twice.
    async fn count_visited_as_done(
        &mut self,
        dataset: &Dataset,
        snapshot: &Snapshot,
    ) -> Result<()> {
        for (source, state) in &snapshot.sources {
            let Some(visits) = self.visits.get(source) else {
                continue;
            };
            for revision in state
                .revisions
                .iter()
                .filter(|revision| visits.contains_key(&key(&revision.id)))
            {
                for identity in identities(dataset, revision, Hosts::All).await? {
                    self.done.insert(&identity.timing_id);
                }
            }
        }
        Ok(())
    }
}

/// What format 2 kept in place of a memory or a batch.
#[derive(Deserialize)]
struct Frontiers {
    number: u64,
    after: BTreeMap<String, Frontier>,
}

/// How far a source was exported: these revisions and their ancestors, except for the gaps.
#[derive(Deserialize)]
struct Frontier {
    heads: Vec<String>,
    gaps: BTreeSet<String>,
}

impl Frontiers {
    /// It has only the visits, as format 2 recorded no ids.
    fn to_memory(&self, snapshot: &Snapshot) -> Memory {
        let mut memory = Memory {
            number: self.number,
            ..Memory::default()
        };
        for (source, frontier) in &self.after {
            let Some(state) = snapshot.sources.get(source) else {
                continue;
            };
            let off_head = state.revisions.iter().filter(|revision| !revision.on_head);
            let off_head = Vec::from_iter(off_head.map(Revision::commit));
            let tip = Commit {
                parents: frontier.heads.clone(),
                ..Commit::default()
            };
            let visits = memory.visits.entry(source.clone()).or_default();
            for id in history::ancestors(&tip, state.history.commits.iter().chain(&off_head)) {
                if frontier.gaps.contains(id) {
                    continue;
                }
                let visit = match state.revision(id) {
                    Some(_) => Visit::Settled(String::new()),
                    None => Visit::Closed,
                };
                visits.insert(key(id), visit);
            }
        }
        memory
    }
}

pub struct Identity {
    pub timing_id: String,
    /// The id that it had for as long as no older version of its file was known.
    pub id_without_past: String,
}

/// Of a revision's passed runs.
pub async fn identities(
    dataset: &Dataset,
    revision: &Revision,
    hosts: Hosts,
) -> Result<Vec<Identity>> {
    #[derive(Deserialize)]
    struct Run {
        file: String,
        measurement_id: Option<String>,
        moved_from: Option<String>,
    }
    let mut versions = BTreeMap::new();
    for row in dataset.rows_at::<FileRow>(revision, Table::Files).await? {
        let version = measurement::version(&row.host.unwrap_or_default(), &row.file, row.digest);
        versions.insert(row.file, (version, 0));
    }
    let mut found = Vec::new();
    for run in dataset
        .runs_at::<Run>(revision, hosts, &["file", "measurement_id", "moved_from"])
        .await?
    {
        let (version, index) = versions.entry(run.file).or_default();
        if let Some(timing_id) = run.moved_from.or(run.measurement_id) {
            found.push(Identity {
                timing_id,
                id_without_past: format!("{version}-{index}"),
            });
        }
        *index += 1;
    }
    Ok(found)
}

/// The timing ids of every revision that a source has stored.
pub async fn all_timings(
    dataset: &Dataset,
    state: &SourceState,
    mut each: impl FnMut(&str),
) -> Result<()> {
    let names = ["moved_from", "measurement_id"];
    for file in dataset
        .files(&Vec::from_iter(&state.revisions), Table::Runs)
        .await?
    {
        let rows = dataset
            .decode(&file, &Table::Runs.schema_of(&names)?, None)
            .await?;
        let [moved_from, ids] = columns::several::<StringViewArray, 2>(&rows, names)?;
        moved_from
            .iter()
            .zip(ids)
            .filter_map(|(first, id)| first.or(id))
            .for_each(&mut each);
    }
    Ok(())
}
