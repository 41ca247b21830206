//! `current.json`: what outside readers need, and what `current/` was last made from.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Dataset, Snapshot, naming, sealed};
use crate::digest::Digest;
use crate::error::Result;
use crate::tables::Table;

pub const CURRENT_FOLDER: &str = "current";
pub const CURRENT_INDEX: &str = "current.json";
const RUN_HISTORY: &str = "run_history";

/// The tables whose files are listed for every revision.
const OVER_HISTORY: [Table; 9] = [
    Table::Runs,
    Table::Workloads,
    Table::Environments,
    Table::Implementations,
    Table::Protocols,
    Table::Objects,
    Table::Hosts,
    Table::Findings,
    Table::Files,
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CurrentFile {
    pub digest: Digest,
    pub bytes: u64,
    /// Another one in the store means that a slow writer overwrote the file.
    pub e_tag: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Current {
    pub snapshot: u64,
    pub last_run_at: Option<DateTime<Utc>>,
    /// The sources that failed in that run.
    pub last_run_failures: Vec<String>,
    /// A fingerprint of the heads that `files` show.
    pub made_from: Option<Digest>,
    /// By their paths, all in `current/`.
    pub files: BTreeMap<String, CurrentFile>,
    /// Each table's data files at `snapshot`.
    pub tables: BTreeMap<String, Vec<String>>,
}

impl Current {
    pub async fn load(dataset: &Dataset) -> Result<Option<Self>> {
        dataset.store.get(CURRENT_INDEX).await?.map(|bytes| sealed::open(CURRENT_INDEX, &bytes)).transpose()
    }

    pub async fn save(&self, dataset: &Dataset) -> Result<()> {
        dataset.store.put(CURRENT_INDEX, sealed::seal(self)?).await.map(drop)
    }

    /// Lists a snapshot's tables, reading only the partitions that this older list lacks.
    pub async fn tables_at(
        &self,
        dataset: &Dataset,
        snapshot: &Snapshot,
    ) -> Result<BTreeMap<String, Vec<String>>> {
        let name = |table: Table| if table == Table::Runs { RUN_HISTORY } else { table.name() };
        let mut by_stem: HashMap<&str, Vec<(Table, &String)>> = HashMap::new();
        for table in OVER_HISTORY {
            for path in self.tables.get(name(table)).into_iter().flatten() {
                by_stem.entry(naming::stem_of(path).unwrap_or_default()).or_default().push((table, path));
            }
        }
        let revisions = snapshot.all_revisions();
        let stems =
            revisions.iter().map(|revision| naming::stem_of(&revision.partition.path).unwrap_or_default());
        let unlisted = revisions.iter().zip(stems.clone()).filter(|(_, stem)| !by_stem.contains_key(stem));
        let (unlisted, new_stems): (Vec<_>, Vec<_>) =
            unlisted.map(|(revision, stem)| (*revision, stem)).unzip();
        let partitions = dataset.partitions(&unlisted).await?;
        for (stem, partition) in new_stems.into_iter().zip(&partitions) {
            let files = OVER_HISTORY
                .iter()
                .flat_map(|table| partition.files(*table).iter().map(|file| (*table, &file.path)));
            by_stem.insert(stem, files.collect());
        }

        let mut lists: BTreeMap<Table, Vec<String>> = OVER_HISTORY.map(|table| (table, Vec::new())).into();
        for (table, path) in stems.filter_map(|stem| by_stem.get(stem)).flatten() {
            lists.entry(*table).or_default().push((*path).clone());
        }
        let mut tables: BTreeMap<_, _> =
            lists.into_iter().map(|(table, paths)| (name(table).to_owned(), paths)).collect();
        let heads = dataset.partitions(&snapshot.heads()).await?;
        for table in [Table::Runs, Table::Speedups] {
            let files = heads.iter().flat_map(|head| head.files(table));
            tables.insert(table.name().into(), files.map(|file| file.path.clone()).collect());
        }
        tables.insert(
            Table::Revisions.name().into(),
            snapshot.revisions.iter().map(|file| file.path.clone()).collect(),
        );
        Ok(tables)
    }
}
