//! Writes data files and commits snapshots.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arrow::array::RecordBatch;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};

use super::{DataFile, Dataset, Partition, Slot, Snapshot, SourceState, naming, now, sealed};
use crate::digest::Digest;
use crate::error::{Result, failed};
use crate::store::{IN_FLIGHT, STAGING};
use crate::tables::{Table, parquet};

/// Files that tools drop into any folder, and that make it nobody's.
const LITTER: [&str; 5] = [".DS_Store", ".gitkeep", ".gitignore", ".keep", "Thumbs.db"];

/// One attempt to change the dataset.
pub struct Writer {
    dataset: Dataset,
    id: String,
    started: DateTime<Utc>,
    /// The outermost local folder that did not exist when the writer opened.
    new_folder: Option<PathBuf>,
    is_first: bool,
}

impl Writer {
    /// Gives the head too, which is an empty snapshot 0 for a new dataset.
    pub async fn open(dataset: &Dataset) -> Result<(Self, Snapshot)> {
        let mut head = dataset.head().await?;
        if head.is_none()
            && let Some(foreign) = first_foreign_file(dataset).await?
        {
            // It may be the work of a first writer that has committed since.
            head = Some(dataset.head().await?.ok_or_else(|| {
                failed!(
                    "{} is not a kernlake dataset, and is not empty: it holds {foreign}. Choose an empty folder",
                    dataset.location()
                )
            })?);
        }
        let local = dataset.location().local().and_then(|path| std::path::absolute(path).ok());
        let new_folder =
            local.and_then(|path| path.ancestors().take_while(|path| !path.exists()).last().map(Into::into));
        let is_first = head.is_none();
        let head = head.unwrap_or_default();
        let started = now().max(head.swept_before.unwrap_or_default());
        let id = uuid::Uuid::new_v4().to_string();
        Ok((Self { dataset: dataset.clone(), id, started, new_folder, is_first }, head))
    }

    /// Whether `gc` may have deleted this writer's files. If so, it renews itself and must start over.
    pub fn renew_if_swept(&mut self, head: &Snapshot) -> bool {
        let swept_before = head.swept_before.filter(|swept_before| *swept_before > self.started);
        self.started = swept_before.map_or(self.started, |swept_before| swept_before.max(now()));
        swept_before.is_some()
    }

    pub fn draft(&self) -> Draft {
        Draft { dataset: self.dataset.clone(), started: self.started, written: Arc::default() }
    }

    /// The snapshot that would follow `parent` with these sources.
    pub async fn successor(
        &self,
        parent: &Snapshot,
        sources: BTreeMap<String, SourceState>,
        summary: String,
        draft: &Draft,
    ) -> Result<Snapshot> {
        let mut next = Snapshot {
            number: parent.number + 1,
            parent: Some(parent.number).filter(|number| *number > 0),
            writer: self.id.clone(),
            committed_at: now(),
            summary,
            swept_before: parent.swept_before,
            revisions: parent.revisions.clone(),
            sources,
        };
        if next.sources != parent.sources {
            next.revisions =
                Some(draft.write(Table::Revisions, &draft.stem(), 0, &next.revisions_table(false)?).await?);
        }
        Ok(next)
    }

    /// `false` when another writer took the number.
    ///
    /// After an error the snapshot may still land, so the files that it lists must be left alone.
    pub async fn commit(&self, snapshot: &Snapshot) -> Result<bool> {
        let (path, bytes) = (naming::snapshot_path(snapshot.number), sealed::seal(snapshot)?);
        for pause in [50, 200, 1000, 0] {
            let created = self.dataset.store.create(&path, bytes.clone()).await;
            if matches!(created, Ok(true)) {
                return Ok(true);
            }
            match self.dataset.slot(snapshot.number).await? {
                // A put whose reply was lost had landed.
                Slot::Live(found) => return Ok(found.writer == self.id),
                Slot::Dropped => return Ok(false),
                // S3 says "taken" while a rival's put is under way, even if that one then fails.
                Slot::Absent => drop(created?),
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        Err(failed!("the store will neither create {path} nor show who did"))
    }

    /// Refuses a bucket that ignores conditional puts, where overlapping writers would lose commits.
    pub async fn probe_store(&self) -> Result<()> {
        if self.dataset.location().local().is_some() {
            return Ok(());
        }
        let (store, path) = (&self.dataset.store, naming::partition_path(&naming::unique_stem(self.started)));
        let mut was_overwritten = true;
        // An eager `gc` could delete the probe between two puts, but not time and again.
        for _ in 0..4 {
            was_overwritten = was_overwritten && store.create(&path, Bytes::from_static(b"{}")).await?;
        }
        store.delete(&path).await?;
        if was_overwritten {
            return Err(failed!(
                "{} ignores conditional puts, so commits could be lost there",
                store.location()
            ));
        }
        Ok(())
    }

    /// After a first run that committed nothing, removes the empty folders that it made.
    pub fn leave_no_trace(&self) {
        let Some(root) =
            self.dataset.location().local().filter(|_| self.is_first && self.dataset.scratch.is_none())
        else {
            return;
        };
        let tables = Table::ALL.map(Table::name).into_iter().chain(["partitions"]);
        let mut folders: Vec<PathBuf> = tables.map(|table| root.join(naming::DATA).join(table)).collect();
        folders.extend([naming::DATA, naming::SNAPSHOTS, STAGING].map(|folder| root.join(folder)));
        if let (Some(outermost), Ok(root)) = (&self.new_folder, std::path::absolute(root)) {
            folders.extend(root.ancestors().take_while(|path| path.starts_with(outermost)).map(Into::into));
        }
        for folder in folders {
            // Only an empty folder goes, so a rival writer's files are safe.
            let _ = std::fs::remove_dir(folder);
        }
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

/// Data files that no snapshot lists yet.
#[derive(Clone)]
pub struct Draft {
    dataset: Dataset,
    started: DateTime<Utc>,
    written: Arc<Mutex<Vec<String>>>,
}

impl Draft {
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    fn written(&self) -> MutexGuard<'_, Vec<String>> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn stem(&self) -> String {
        naming::unique_stem(self.started)
    }

    pub fn path(table: Table, stem: &str, index: usize) -> String {
        naming::table_path(table, stem, index)
    }

    pub async fn write(
        &self,
        table: Table,
        stem: &str,
        index: usize,
        batch: &RecordBatch,
    ) -> Result<DataFile> {
        self.put(Self::path(table, stem, index), parquet::encode(batch)?, batch.num_rows()).await
    }

    pub async fn write_partition(&self, stem: &str, partition: &Partition) -> Result<DataFile> {
        self.put(naming::partition_path(stem), serde_json::to_vec(partition)?.into(), 0).await
    }

    async fn put(&self, path: String, bytes: Bytes, rows: usize) -> Result<DataFile> {
        self.written().push(path.clone());
        let (digest, size) = (Digest::of(&bytes), bytes.len() as u64);
        self.dataset.store_for_writes().put(&path, bytes).await?;
        Ok(DataFile { path, digest, bytes: size, rows: rows as u64, timing_files: None })
    }

    /// Deletes what was written and is not wanted. `gc` finds whatever this fails to delete.
    pub async fn discard_except(&self, wanted: &HashSet<String>) {
        let unwanted: Vec<String> = self.written().extract_if(.., |path| !wanted.contains(path)).collect();
        let store = self.dataset.store_for_writes();
        stream::iter(unwanted)
            .for_each_concurrent(IN_FLIGHT, |path| async move { drop(store.delete(&path).await) })
            .await;
    }

    pub async fn discard(&self) {
        self.discard_except(&HashSet::new()).await;
    }
}
