//! The dataset: immutable Parquet files, and numbered snapshots that list them.
//!
//! `docs/reference/storage.md` gives the layout, and `docs/concepts/dataset.md` the commit protocol.

pub mod citing;
pub mod compact;
mod current;
mod draft;
mod error;
mod format;
pub mod gc;
mod memory;
mod naming;
pub mod packer;
pub mod packs;
pub mod parts;
pub mod runs;
pub mod salvage;
pub mod select;
mod snapshot;
pub mod transaction;
pub mod trials;
pub mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashSet;
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
pub use current::{
    CURRENT_FOLDER, CURRENT_INDEX, Checkpoint, Current, CurrentFile, LastRun, SeenTip,
    current_path, lost_snapshot_error,
};
pub use draft::Draft;
use futures::{StreamExt, TryStreamExt, stream};
pub use naming::snapshot_path;
use serde::de::DeserializeOwned;
pub use snapshot::{
    Counts, DataFile, EvalSource, Experiment, FixedBaseline, Partition, Revision, Snapshot,
    SourceState, TableFiles,
};

use self::error::DatasetError;
use self::memory::Memory;
use crate::base::error::{Context, Error, Result};
use crate::model::declarations::Declarations;
use crate::model::note::{NoteType, NotedMeasurement};
use crate::store::{IN_FLIGHT, Location, Store};
use crate::tables::{Table, parquet, rows};

#[derive(Clone)]
pub struct Dataset {
    store: Store,
    /// Where a dry run's files go.
    scratch: Option<(Store, Arc<tempfile::TempDir>)>,
    memory: Arc<Memory>,
}

/// What stands under a snapshot's number.
pub enum Slot {
    Live(Box<Snapshot>),
    /// `gc` dropped it. The number stays taken, or a slow writer could commit behind the head.
    Dropped,
    Absent,
}

impl Dataset {
    pub fn open(location: &Location) -> Result<Self> {
        Store::open(location).map(Self::new)
    }

    pub fn new(store: Store) -> Self {
        Self {
            store,
            scratch: None,
            memory: Arc::default(),
        }
    }

    /// The same dataset, except that data files are written to a temporary folder.
    pub fn rehearsal(&self) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let store = Store::open_unsynced(&Location::Local(folder.path().to_owned()))?;
        Ok(Self {
            scratch: Some((store, Arc::new(folder))),
            ..self.clone()
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn location(&self) -> &Location {
        self.store.location()
    }

    fn store_for_writes(&self) -> &Store {
        self.scratch
            .as_ref()
            .map_or(&self.store, |(scratch, _)| scratch)
    }

    async fn get(&self, path: &str) -> Result<Option<Bytes>> {
        if let Some((scratch, _)) = &self.scratch
            && let Some(rehearsed) = scratch.get(path).await?
        {
            return Ok(Some(rehearsed));
        }
        self.store.get(path).await
    }

    /// Writes over a committed file, which only a repair and `gc` may do.
    async fn overwrite(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.store_for_writes().put(path, bytes).await.map(drop)
    }

    /// The newest number that was ever committed, or 0.
    pub async fn newest_number(&self) -> Result<u64> {
        Ok(self.numbers().await?.pop().unwrap_or_default())
    }

    /// Every number that was ever committed, in order.
    pub async fn numbers(&self) -> Result<Vec<u64>> {
        let mut files = self.store.list_all(naming::SNAPSHOTS).await?;
        if let Some((scratch, _)) = &self.scratch {
            files.extend(scratch.list_all(naming::SNAPSHOTS).await?);
        }
        let mut numbers: Vec<u64> = files
            .iter()
            .filter_map(|file| naming::snapshot_number(&file.path))
            .collect();
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }

    pub async fn slot(&self, number: u64) -> Result<Slot> {
        let path = snapshot_path(number);
        match self.get(&path).await? {
            None => Ok(Slot::Absent),
            Some(bytes) if format::is_tombstone(&bytes, number) => Ok(Slot::Dropped),
            Some(bytes) => match format::open_snapshot(&path, &bytes)? {
                snapshot if snapshot.number == number => Ok(Slot::Live(Box::new(snapshot))),
                other => Err(Error::damaged(
                    path,
                    format!("holds snapshot {}", other.number),
                )),
            },
        }
    }

    /// The newest snapshot, if there is any.
    pub async fn head(&self) -> Result<Option<Snapshot>> {
        let mut last_seen = None;
        loop {
            let Some(number) = self.numbers().await?.pop() else {
                return Ok(None);
            };
            match self.slot(number).await? {
                Slot::Live(snapshot) => return Ok(Some(*snapshot)),
                _ if last_seen == Some(number) => {
                    return Err(Error::damaged(
                        snapshot_path(number),
                        "should be the newest snapshot, but was dropped or is missing",
                    ));
                }
                // A writer and `gc` both got in since the listing.
                _ => last_seen = Some(number),
            }
        }
    }

    /// The snapshot to read: the numbered one, or else the newest.
    pub async fn snapshot(&self, number: Option<u64>) -> Result<Snapshot> {
        let Some(number) = number else {
            return self.head().await?.ok_or_else(|| self.not_found_error());
        };
        match self.slot(number).await? {
            Slot::Live(snapshot) => Ok(*snapshot),
            Slot::Dropped => Err(DatasetError::SnapshotDropped { number }.into()),
            Slot::Absent => match self.numbers().await?.pop() {
                Some(newest) if (1..newest).contains(&number) => {
                    Err(Error::damaged(snapshot_path(number), "is missing"))
                }
                Some(newest) => Err(DatasetError::NoSuchSnapshot { number, newest }.into()),
                None => Err(self.not_found_error()),
            },
        }
    }

    pub fn not_found_error(&self) -> Error {
        DatasetError::NotFound {
            location: self.location().clone(),
        }
        .into()
    }

    /// What stands under each of some numbers, in their order.
    pub fn slots<'a>(
        &'a self,
        numbers: &'a [u64],
    ) -> impl futures::Stream<Item = (u64, Result<Slot>)> + 'a {
        stream::iter(numbers)
            .map(async |number| (*number, self.slot(*number).await))
            .buffered(IN_FLIGHT)
    }

    /// Reads a file whole, and only if it is what was committed.
    pub async fn read(&self, file: &DataFile) -> Result<Bytes> {
        file.if_sound(self.get(&file.path).await?)
    }

    /// Fails for a file that is missing or has the wrong size, and if asked, for one with other bytes.
    pub async fn check(&self, file: &DataFile, reads_bytes: bool) -> Result<()> {
        if reads_bytes {
            self.read(file).await.map(drop)
        } else {
            file.must_have_size(self.store.size(&file.path).await?)
        }
    }

    /// The wanted columns of a file's rows, or of those of some parts.
    pub async fn decode(
        &self,
        file: &DataFile,
        wanted: &SchemaRef,
        parts: Option<&[i64]>,
    ) -> Result<RecordBatch> {
        parquet::decode(self.read(file).await?, wanted, parts)
            .map_err(|error| Error::damaged(&file.path, format!("cannot be decoded: {error}")))
    }

    /// All of a file's rows. The files that were used last stay in memory.
    pub async fn batch(&self, table: Table, file: &DataFile) -> Result<RecordBatch> {
        if let Some(rows) = self.memory.decoded(&file.path) {
            return Ok(rows);
        }
        let rows = self.decode(file, &table.stored_schema(), None).await?;
        self.memory.keep_decoded(&file.path, &rows);
        Ok(rows)
    }

    /// Frees the memory of those files, for work that reads others.
    pub fn forget_batches(&self) {
        self.memory.forget_decoded();
    }

    pub async fn batches(&self, table: Table, files: &[DataFile]) -> Result<Vec<RecordBatch>> {
        let reads = Vec::from_iter(files.iter().map(|file| self.batch(table, file)));
        stream::iter(reads).buffered(IN_FLIGHT).try_collect().await
    }

    /// The whole of a small table.
    pub async fn table(&self, files: &TableFiles, table: Table) -> Result<RecordBatch> {
        let batches = self.batches(table, files.of(table)).await?;
        Ok(arrow::compute::concat_batches(
            &table.stored_schema(),
            &batches,
        )?)
    }

    pub async fn rows<T: DeserializeOwned>(
        &self,
        files: &TableFiles,
        table: Table,
    ) -> Result<Vec<T>> {
        rows::from_batch(&self.table(files, table).await?)
    }

    /// The rows of a small table that each source has.
    pub async fn rows_of_sources<T: DeserializeOwned>(
        &self,
        snapshot: &Snapshot,
        table: Table,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for state in snapshot.sources.values() {
            rows.extend(self.rows(&state.tables, table).await?);
        }
        Ok(rows)
    }

    /// The ids of the measurements that have a note of one type.
    pub async fn noted(&self, snapshot: &Snapshot, kind: NoteType) -> Result<BTreeSet<String>> {
        let noted: Vec<NotedMeasurement> = self
            .rows_of_sources(snapshot, Table::NotedMeasurements)
            .await?;
        Ok(noted
            .into_iter()
            .filter(|row| row.kind == kind)
            .map(|row| row.anchor.timing_id().clone())
            .collect())
    }

    pub async fn partition(&self, file: &DataFile) -> Result<Arc<Partition>> {
        if let Some(partition) = self.memory.partitions().get(&file.path) {
            return Ok(partition.clone());
        }
        let partition: Arc<Partition> =
            serde_json::from_slice(&self.read(file).await?).map_err(|error| {
                Error::damaged(
                    &file.path,
                    format!("is not a valid partition file: {error}"),
                )
            })?;
        self.memory
            .partitions()
            .insert(file.path.clone(), partition.clone());
        Ok(partition)
    }

    /// Those of some revisions, each once.
    pub async fn partitions(&self, revisions: &[&Revision]) -> Result<Vec<Arc<Partition>>> {
        let reads = Vec::from_iter(
            partition_files(revisions)
                .into_iter()
                .map(|file| self.partition(file)),
        );
        stream::iter(reads).buffered(IN_FLIGHT).try_collect().await
    }

    pub async fn declarations_of(&self, revision: &Revision) -> Result<Declarations> {
        Ok(self
            .partition(&revision.partition)
            .await?
            .declarations_of(revision))
    }
}

/// Each once.
pub fn partition_files<'a>(revisions: &[&'a Revision]) -> Vec<&'a DataFile> {
    let mut seen = AHashSet::new();
    let files = revisions.iter().map(|revision| &revision.partition);
    files.filter(|file| seen.insert(&file.path)).collect()
}
