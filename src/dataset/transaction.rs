//! The one way to change a dataset.
//!
//! Data files are never changed, and count only once a snapshot lists them. So a writer may write them
//! at leisure, and its commit is one conditional put: it creates the next snapshot's file, unless that
//! exists. There is no lock, and a writer that is killed leaves only files that `gc` takes later.
//!
//! ```text
//! read the head ─► stage a change on it ─► create snapshot N+1, unless it exists ─► committed
//!       ▲                                             │
//!       └──────────── another writer was first ───────┘
//! ```
//!
//! Changes are never merged. The loser of a race is shown the new head and stages its change again.
//! If the reply to the put is lost, the snapshot is read back, and its `writer` says whose it is.
//!
//! A slow writer cannot commit files that `gc` has deleted. Before `gc` deletes uncommitted files, it
//! commits a snapshot with `swept_before`. A writer from before that time then loses its race, sees
//! [`Transaction::was_swept`], and writes its files again.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use tracing::debug;

use super::draft::Draft;
use super::error::DatasetError;
use super::snapshot::Snapshot;
use super::{Dataset, Slot, format, naming};
use crate::base::error::Result;
use crate::base::time::now;
use crate::store::STAGING;
use crate::tables::Table;

/// Each lost race means that another writer landed, so this is about how many may overlap.
const ATTEMPTS: usize = 200;

/// Files that tools drop into any folder, and that make it nobody's.
const LITTER: [&str; 5] = [".DS_Store", ".gitkeep", ".gitignore", ".keep", "Thumbs.db"];

/// What a command wants done to the head that it was shown.
pub enum Staged {
    Commit(Box<Change>),
    Nothing,
    /// Something failed, perhaps only because a rival's `gc` took files away. If the head has
    /// moved, the command is asked again.
    NothingUnlessOvertaken,
}

pub struct Change {
    /// The head, as it should be.
    pub next: Snapshot,
    /// The files that it adds, which are deleted if it cannot be committed.
    pub drafts: Vec<Draft>,
}

pub struct Outcome<T> {
    /// What the command gave with its last change.
    pub result: T,
    /// The head afterwards. It is 0 while nothing has ever been committed.
    pub snapshot: u64,
    pub is_committed: bool,
}

pub struct Transaction {
    /// An empty snapshot 0 for a new dataset.
    pub head: Snapshot,
    /// `gc` may have deleted the files of earlier attempts, so none of them may be used again.
    pub was_swept: bool,
    dataset: Dataset,
    id: String,
    started: DateTime<Utc>,
}

/// Has `stage` work out a change and commits it, again and again until no other writer is first.
pub async fn transact<T>(
    dataset: &Dataset,
    stage: impl AsyncFnMut(&Transaction) -> Result<(Staged, T)>,
) -> Result<Outcome<T>> {
    let mut transaction = Transaction::begin(dataset).await?;
    let new_folders = transaction.folders_of_a_first_run();
    let outcome = transaction.repeat(stage).await;
    if !outcome.as_ref().is_ok_and(|outcome| outcome.snapshot > 0) {
        for folder in new_folders {
            // Only an empty folder goes, so a rival writer's files are safe.
            let _ = std::fs::remove_dir(folder);
        }
    }
    outcome
}

impl Transaction {
    async fn begin(dataset: &Dataset) -> Result<Self> {
        let mut head = dataset.head_to_build_on().await?;
        if head.is_none()
            && let Some(foreign) = first_foreign_file(dataset).await?
        {
            // It may be the work of a first writer that has committed since.
            head = dataset.head().await?;
            if head.is_none() {
                let location = dataset.location().clone();
                return Err(DatasetError::NotEmpty { location, foreign }.into());
            }
        }
        let head = head.unwrap_or_default();
        let started = now().max(head.swept_before.unwrap_or_default());
        let id = uuid::Uuid::new_v4().to_string();
        Ok(Self {
            head,
            was_swept: false,
            dataset: dataset.clone(),
            id,
            started,
        })
    }

    pub fn draft(&self) -> Draft {
        Draft::new(&self.dataset, self.started)
    }

    /// The head of a dataset that must exist already.
    pub fn existing_head(&self) -> Result<&Snapshot> {
        if self.head.number == 0 {
            Err(self.dataset.not_found_error())
        } else {
            Ok(&self.head)
        }
    }

    /// A change that does nothing yet.
    pub fn change(&self, summary: String) -> Box<Change> {
        let next = Snapshot {
            number: self.head.number + 1,
            parent: Some(self.head.number).filter(|number| *number > 0),
            writer: self.id.clone(),
            summary,
            restored_from: None,
            ..self.head.clone()
        };
        Box::new(Change {
            next,
            drafts: Vec::new(),
        })
    }

    async fn repeat<T>(
        &mut self,
        mut stage: impl AsyncFnMut(&Self) -> Result<(Staged, T)>,
    ) -> Result<Outcome<T>> {
        for _ in 0..ATTEMPTS {
            let (staged, result) = stage(self).await?;
            let unchanged = Outcome {
                result,
                snapshot: self.head.number,
                is_committed: false,
            };
            match staged {
                Staged::Nothing => return Ok(unchanged),
                Staged::NothingUnlessOvertaken => {
                    if self.dataset.newest_number().await? == self.head.number {
                        return Ok(unchanged);
                    }
                }
                Staged::Commit(change) => {
                    if self.commit(*change).await? {
                        return Ok(Outcome {
                            snapshot: self.head.number + 1,
                            is_committed: true,
                            ..unchanged
                        });
                    }
                }
            }
            self.move_to_newest_head().await?;
        }
        Err(DatasetError::TooManyConflicts { attempts: ATTEMPTS }.into())
    }

    async fn move_to_newest_head(&mut self) -> Result<()> {
        self.head = self.dataset.head().await?.unwrap_or_default();
        debug!(
            "another writer was first; starting again from snapshot {}",
            self.head.number
        );
        let swept_before = self
            .head
            .swept_before
            .filter(|swept_before| *swept_before > self.started);
        self.was_swept = swept_before.is_some();
        if let Some(swept_before) = swept_before {
            self.started = swept_before.max(now());
        }
        Ok(())
    }

    /// `false` when another writer took the number.
    async fn commit(&self, Change { mut next, drafts }: Change) -> Result<bool> {
        let own_draft = self.draft();
        let sealed = match self.prepare(&mut next, &own_draft).await {
            Ok(sealed) => sealed,
            Err(error) => {
                for draft in drafts.iter().chain([&own_draft]) {
                    draft.discard().await;
                }
                return Err(error);
            }
        };
        // After an error here the snapshot may still land, so the files that it lists are left alone.
        let has_landed = self.create_snapshot(&next, sealed).await?;
        if !has_landed {
            own_draft.discard().await;
        }
        Ok(has_landed)
    }

    /// Completes the snapshot and stores its last table. Gives the bytes of the snapshot's file.
    async fn prepare(&self, next: &mut Snapshot, draft: &Draft) -> Result<Bytes> {
        self.probe_store().await?;
        if next.sources != self.head.sources || next.tables.of(Table::Revisions).is_empty() {
            let revisions = draft
                .write(Table::Revisions, &next.revisions_table(false)?)
                .await?;
            next.tables.set(Table::Revisions, vec![revisions]);
        }
        next.committed_at = now();
        format::seal(next)
    }

    async fn create_snapshot(&self, snapshot: &Snapshot, bytes: Bytes) -> Result<bool> {
        let path = naming::snapshot_path(snapshot.number);
        for pause in [50, 200, 1000, 0] {
            let created = self.dataset.store.create(&path, bytes.clone()).await;
            if matches!(created, Ok(true)) {
                return Ok(true);
            }
            let in_doubt = format!(
                "snapshot {} may or may not be committed; `kernlake log` tells",
                snapshot.number
            );
            let slot = self.dataset.slot(snapshot.number).await;
            match slot.map_err(|error| error.at(in_doubt))? {
                // A put whose reply was lost had landed.
                Slot::Live(found) => return Ok(found.writer == self.id),
                Slot::Dropped => return Ok(false),
                // S3 says "taken" while a rival's put is under way, even if that one then fails.
                Slot::Absent => {
                    created?;
                }
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        Err(DatasetError::SnapshotUnreadable { path }.into())
    }

    /// Refuses a bucket that ignores conditional puts, where overlapping writers would lose commits.
    async fn probe_store(&self) -> Result<()> {
        if self.dataset.location().local().is_some() {
            return Ok(());
        }
        let store = &self.dataset.store;
        let path = naming::partition_path(&naming::unique_stem(self.started));
        let mut was_overwritten = true;
        // An eager `gc` could delete the probe between two puts, but not time and again.
        for _ in 0..4 {
            was_overwritten =
                was_overwritten && store.create(&path, Bytes::from_static(b"{}")).await?;
        }
        // A writer need not be allowed to delete, and `gc` takes a probe that is left.
        let _ = store.delete(&path).await;
        if was_overwritten {
            return Err(DatasetError::NoConditionalPuts {
                location: store.location().clone(),
            }
            .into());
        }
        Ok(())
    }

    /// The local folders that a first run may make, innermost first. They go if it commits nothing.
    fn folders_of_a_first_run(&self) -> Vec<PathBuf> {
        let is_first = self.head.number == 0 && self.dataset.scratch.is_none();
        let Some(root) = self.dataset.location().local().filter(|_| is_first) else {
            return Vec::new();
        };
        let tables = Table::ALL.iter().map(|table| table.name());
        let mut folders: Vec<PathBuf> = tables
            .chain([naming::PARTITIONS])
            .map(|folder| root.join(naming::DATA).join(folder))
            .collect();
        folders.extend([naming::DATA, naming::SNAPSHOTS, STAGING].map(|folder| root.join(folder)));
        if let Ok(root) = std::path::absolute(root) {
            let absent = root.ancestors().take_while(|path| !path.exists());
            folders.extend(absent.map(PathBuf::from));
        }
        folders
    }
}

async fn first_foreign_file(dataset: &Dataset) -> Result<Option<String>> {
    let is_foreign = |path: &str| {
        naming::writer_started(path).is_none()
            && !path.starts_with(&format!("{STAGING}/kernlake-"))
            && !LITTER.contains(&path)
    };
    // A bucket's console marks a folder with an empty object of the folder's own name.
    let mut files = std::pin::pin!(dataset.store.list("")?);
    while let Some(file) = files.try_next().await? {
        if !file.path.is_empty() && is_foreign(&file.path) {
            return Ok(Some(file.path));
        }
    }
    Ok(None)
}
