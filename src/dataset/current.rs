//! `current.json`: what outside readers need, and what `current/` was last made from.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::naming::snapshot_path;
use super::snapshot::{DataFile, Snapshot, SourceState};
use super::{Dataset, format};
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::tables::{Audience, Scope, Table};

pub const CURRENT_FOLDER: &str = "current";
pub const CURRENT_INDEX: &str = "current.json";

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
    /// By source. A push that changes nothing of ours makes no snapshot, so it is remembered here.
    #[serde(default)]
    pub tips: BTreeMap<String, SeenTip>,
    /// By source. It is what `diff --new` goes by, and tells `changes --new` that a run has followed.
    #[serde(default)]
    pub last_runs: BTreeMap<String, LastRun>,
}

/// How far a source had come at some time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub at: DateTime<Utc>,
    pub head: Option<String>,
    /// When the revision that entered the dataset last did so.
    pub ingested_until: Option<DateTime<Utc>>,
}

impl Checkpoint {
    pub fn of(state: Option<&SourceState>, at: DateTime<Utc>) -> Self {
        let revisions = state.iter().flat_map(|state| &state.revisions);
        let head = state
            .and_then(SourceState::head)
            .map(|head| head.id.clone());
        Self {
            at,
            head,
            ingested_until: revisions.map(|revision| revision.ingested_at).max(),
        }
    }
}

/// A source after its last finished run, and after the one before. A run that is killed leaves no mark,
/// so what it committed is still news for the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LastRun {
    pub before: Checkpoint,
    pub after: Checkpoint,
}

/// A branch's newest commit, and the state that reading it led to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SeenTip {
    pub commit: String,
    state: Digest,
}

impl SeenTip {
    pub fn new(commit: String, state: &SourceState) -> Self {
        let head = state.history.head().map(|head| &head.id);
        Self {
            commit,
            state: Digest::of_value(&(&state.origin, head, state.tip_modules)),
        }
    }

    pub fn led_to(&self, state: &SourceState) -> bool {
        *self == Self::new(self.commit.clone(), state)
    }
}

impl Current {
    pub async fn load(dataset: &Dataset) -> Result<Option<Self>> {
        let Some(bytes) = dataset.store.get(CURRENT_INDEX).await? else {
            return Ok(None);
        };
        format::open(CURRENT_INDEX, &bytes).map(Some)
    }

    /// For those who can do without it, since it is written again after each run.
    pub async fn load_or_default(dataset: &Dataset) -> Result<Self> {
        match Self::load(dataset).await {
            Err(Error::Damaged { .. }) => Ok(Self::default()),
            loaded => Ok(loaded?.unwrap_or_default()),
        }
    }

    /// From which `repair` restores the newest snapshot if its own file is lost.
    pub async fn copy_of_snapshot(dataset: &Dataset) -> Result<Option<Snapshot>> {
        #[derive(Deserialize)]
        struct Part {
            copy_of_snapshot: Option<Snapshot>,
        }
        let Some(bytes) = dataset.store.get(CURRENT_INDEX).await? else {
            return Ok(None);
        };
        Ok(format::open::<Part>(CURRENT_INDEX, &bytes)?.copy_of_snapshot)
    }

    /// `snapshot` is the one that `current/` shows.
    pub async fn save(&self, dataset: &Dataset, snapshot: &Snapshot) -> Result<()> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            current: &'a Current,
            tables: BTreeMap<&'static str, Vec<String>>,
            copy_of_snapshot: &'a Snapshot,
        }
        let whole = Whole {
            current: self,
            tables: listed_tables(dataset, snapshot).await?,
            copy_of_snapshot: snapshot,
        };
        dataset
            .store
            .put(CURRENT_INDEX, format::seal(&whole)?)
            .await?;
        Ok(())
    }
}

impl Dataset {
    /// The newest snapshot, for a writer. Building on an older one would lose the newest's commit for good.
    pub async fn head_to_build_on(&self) -> Result<Option<Snapshot>> {
        let named = Current::load_or_default(self).await?.snapshot;
        if named > self.newest_number().await? {
            return Err(lost_snapshot_error(named));
        }
        self.head().await
    }
}

pub fn lost_snapshot_error(number: u64) -> Error {
    Error::damaged(
        snapshot_path(number),
        format!("is missing, though {CURRENT_INDEX} names it"),
    )
}

pub fn current_path(table: Table) -> String {
    format!("{CURRENT_FOLDER}/{}.parquet", table.name())
}

/// Each table's files, for outside readers. A table that is put together from parts is listed for the heads.
async fn listed_tables(
    dataset: &Dataset,
    snapshot: &Snapshot,
) -> Result<BTreeMap<&'static str, Vec<String>>> {
    let paths = |files: Vec<DataFile>| files.into_iter().map(|file| file.path).collect();
    let stored_runs = dataset
        .files(&snapshot.all_revisions(), Table::Runs)
        .await?;
    let mut tables = BTreeMap::from([("stored_runs", paths(stored_runs))]);
    for &table in Table::ALL {
        let descriptor = table.descriptor();
        let listed = match (descriptor.scope, descriptor.audience) {
            (Scope::Revision | Scope::Computed, Audience::SqlAndCurrent) => {
                vec![current_path(table)]
            }
            (Scope::Revision | Scope::Computed, _) => continue,
            _ => paths(snapshot.files(table)),
        };
        tables.insert(table.name(), listed);
    }
    Ok(tables)
}
