//! The dataset: immutable Parquet files, and numbered snapshots that list them.
//!
//! `docs/storage.md` gives the layout and the commit protocol.

mod current;
pub mod gc;
mod naming;
mod sealed;
mod snapshot;
mod writer;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;

pub use current::{CURRENT_FOLDER, CURRENT_INDEX, Current, CurrentFile};
pub use naming::snapshot_path;
pub use snapshot::{Counts, DataFile, Partition, Revision, Snapshot, SourceState};
pub use writer::{Draft, Writer};

use crate::digest::Digest;
use crate::error::{Error, Result, failed};
use crate::store::{IN_FLIGHT, Location, Store};
use crate::tables::{Table, parquet, rows};

pub const FORMAT_VERSION: u64 = 1;

/// The time now, to the precision that files' names and manifests have.
pub fn now() -> chrono::DateTime<chrono::Utc> {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 3)
}

#[derive(Clone)]
pub struct Dataset {
    store: Store,
    /// Where a dry run's files go.
    scratch: Option<(Store, Arc<tempfile::TempDir>)>,
    partitions: Arc<Mutex<HashMap<String, Arc<Partition>>>>,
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
        Self { store, scratch: None, partitions: Arc::default() }
    }

    /// The same dataset, except that data files are written to a temporary folder.
    pub fn rehearsal(&self) -> Result<Self> {
        let folder =
            tempfile::tempdir().map_err(|error| failed!("cannot make a temporary folder: {error}"))?;
        let store = Store::open_unsynced(&Location::Local(folder.path().to_owned()))?;
        Ok(Self { scratch: Some((store, Arc::new(folder))), ..self.clone() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn location(&self) -> &Location {
        self.store.location()
    }

    fn store_for_writes(&self) -> &Store {
        self.scratch.as_ref().map_or(&self.store, |(scratch, _)| scratch)
    }

    /// Every number that was ever committed, in order.
    pub async fn numbers(&self) -> Result<Vec<u64>> {
        let files = self.store.list_all(naming::SNAPSHOTS).await?;
        let mut numbers: Vec<u64> =
            files.iter().filter_map(|file| naming::snapshot_number(&file.path)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub async fn slot(&self, number: u64) -> Result<Slot> {
        let path = snapshot_path(number);
        match self.store.get(&path).await? {
            None => Ok(Slot::Absent),
            Some(bytes) if bytes == snapshot::tombstone(number) => Ok(Slot::Dropped),
            Some(bytes) => match sealed::open::<Snapshot>(&path, &bytes)? {
                snapshot if snapshot.number == number => Ok(Slot::Live(Box::new(snapshot))),
                other => Err(Error::damaged(path, format!("holds snapshot {}", other.number))),
            },
        }
    }

    /// The newest snapshot, if there is any.
    pub async fn head(&self) -> Result<Option<Snapshot>> {
        let mut last_seen = None;
        loop {
            let Some(number) = self.numbers().await?.pop() else { return Ok(None) };
            match self.slot(number).await? {
                Slot::Live(snapshot) => return Ok(Some(*snapshot)),
                _ if last_seen == Some(number) => {
                    return Err(Error::damaged(
                        snapshot_path(number),
                        "is the newest snapshot but holds none",
                    ));
                }
                // A writer and `gc` both got in since the listing.
                _ => last_seen = Some(number),
            }
        }
    }

    /// The snapshot to read: the numbered one, or else the newest.
    pub async fn snapshot(&self, number: Option<u64>) -> Result<Snapshot> {
        let head = self.head().await?.ok_or_else(|| self.is_missing())?;
        match number {
            Some(number) if number != head.number => match self.slot(number).await? {
                Slot::Live(snapshot) => Ok(*snapshot),
                Slot::Dropped => {
                    Err(failed!("snapshot {number} was dropped by gc; `kernlake log` lists the rest"))
                }
                Slot::Absent => Err(failed!("there is no snapshot {number}; the newest is {}", head.number)),
            },
            _ => Ok(head),
        }
    }

    pub fn is_missing(&self) -> Error {
        failed!(
            "there is no dataset at {}; `kernlake run` makes one, and --dataset names another",
            self.location()
        )
    }

    /// The snapshots that `gc` has not dropped, oldest first.
    pub fn live_snapshots<'a>(
        &'a self,
        numbers: &'a [u64],
    ) -> impl futures::Stream<Item = Result<Snapshot>> + 'a {
        let slots = stream::iter(numbers).map(|number| self.slot(*number)).buffered(IN_FLIGHT);
        slots.try_filter_map(async |slot| {
            Ok(if let Slot::Live(snapshot) = slot { Some(*snapshot) } else { None })
        })
    }

    /// Reads a file whole, and only if it is what was committed.
    pub async fn read(&self, file: &DataFile) -> Result<Bytes> {
        let rehearsed = match &self.scratch {
            Some((scratch, _)) => scratch.get(&file.path).await?,
            None => None,
        };
        let bytes = match rehearsed {
            Some(bytes) => bytes,
            None => {
                self.store.get(&file.path).await?.ok_or_else(|| Error::damaged(&file.path, "is missing"))?
            }
        };
        if Digest::of(&bytes) != file.digest {
            return Err(Error::damaged(&file.path, "does not match its digest"));
        }
        Ok(bytes)
    }

    /// Decodes the named columns of a file, or all of them.
    pub async fn batches(
        &self,
        table: Table,
        file: &DataFile,
        columns: Option<&[&str]>,
    ) -> Result<Vec<RecordBatch>> {
        let damaged =
            |error: &dyn std::fmt::Display| Error::damaged(&file.path, format!("cannot be decoded: {error}"));
        let reader =
            parquet::decode(table, self.read(file).await?, columns).map_err(|error| damaged(&error))?;
        reader.collect::<Result<_, _>>().map_err(|error| damaged(&error))
    }

    /// The whole of one of a revision's small tables.
    pub async fn table(&self, partition: &Partition, table: Table) -> Result<RecordBatch> {
        let mut batches = Vec::new();
        for file in partition.files(table) {
            batches.extend(self.batches(table, file, None).await?);
        }
        Ok(arrow::compute::concat_batches(&table.schema(), &batches)?)
    }

    pub async fn rows<T: DeserializeOwned>(&self, partition: &Partition, table: Table) -> Result<Vec<T>> {
        rows::from_batch(&self.table(partition, table).await?)
    }

    pub async fn partition(&self, file: &DataFile) -> Result<Arc<Partition>> {
        let cache = || self.partitions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(partition) = cache().get(&file.path) {
            return Ok(partition.clone());
        }
        let partition: Arc<Partition> = serde_json::from_slice(&self.read(file).await?)
            .map_err(|error| Error::damaged(&file.path, format!("is no partition: {error}")))?;
        cache().insert(file.path.clone(), partition.clone());
        Ok(partition)
    }

    pub async fn partitions(&self, revisions: &[&Revision]) -> Result<Vec<Arc<Partition>>> {
        let reads: Vec<_> = revisions.iter().map(|revision| self.partition(&revision.partition)).collect();
        stream::iter(reads).buffered(IN_FLIGHT).try_collect().await
    }
}
