//! `current.json`: what outside readers need, and what `current/` was last made from.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Dataset, Partition, Snapshot, format};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::{Error, SourceState};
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

/// The rest of the file, as JSON. It grows with the history, so a run does not parse it, and makes it while
/// `current/` is being written.
pub struct Listings(Vec<u8>);

impl Listings {
    pub async fn of(dataset: Dataset, snapshot: Arc<Snapshot>) -> Result<Self> {
        #[derive(Serialize)]
        struct Fields<'a> {
            /// Each table's data files, for outside readers.
            tables: BTreeMap<&'static str, Vec<&'a str>>,
            copy_of_snapshot: &'a Snapshot,
        }
        let heads = dataset.partitions(&snapshot.heads()).await?;
        let all = dataset.partitions(&snapshot.all_revisions()).await?;
        let tables = listed_tables(&snapshot, &heads, &all);
        Ok(Self(serde_json::to_vec(&Fields {
            tables,
            copy_of_snapshot: &snapshot,
        })?))
    }
}

/// How far a source had come at some time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mark {
    pub at: DateTime<Utc>,
    pub head: Option<String>,
    /// When the revision that entered the dataset last did so.
    pub ingested_until: Option<DateTime<Utc>>,
}

impl Mark {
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
    pub before: Mark,
    pub after: Mark,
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
        dataset
            .memory
            .current
            .parse(bytes, |bytes| format::open(CURRENT_INDEX, bytes))
            .map(Some)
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

    pub async fn save(&self, dataset: &Dataset, listings: &Listings) -> Result<()> {
        dataset
            .store
            .put(CURRENT_INDEX, format::seal_joined(self, &listings.0)?)
            .await
            .map(drop)
    }
}

/// A revision's tables are listed for all of history, and `runs` and `speedups` for the heads.
fn listed_tables<'a>(
    snapshot: &'a Snapshot,
    heads: &'a [Arc<Partition>],
    all: &'a [Arc<Partition>],
) -> BTreeMap<&'static str, Vec<&'a str>> {
    let paths = |partitions, table| {
        snapshot
            .files(partitions, table)
            .into_iter()
            .map(|file| &*file.path)
    };
    let mut tables = BTreeMap::from([("run_history", paths(all, Table::Runs).collect())]);
    for &table in Table::ALL {
        let descriptor = table.descriptor();
        if descriptor.audience != Audience::Internal && descriptor.scope != Scope::Computed {
            let partitions = if matches!(table, Table::Runs | Table::Speedups) {
                heads
            } else {
                all
            };
            tables.insert(table.name(), paths(partitions, table).collect());
        }
    }
    tables
}
