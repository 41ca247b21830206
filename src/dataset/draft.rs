//! Data files that are written, but that no snapshot lists yet.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::RecordBatch;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{StreamExt, future, stream};
use serde::Serialize;

use super::snapshot::{DataFile, Partition};
use super::{Dataset, naming};
use crate::base::digest::{Digest, crc32};
use crate::base::error::Result;
use crate::base::parallel::Jobs;
use crate::store::{IN_FLIGHT, Store};
use crate::tables::{Table, parquet, rows};

/// A larger file is waited for, which bounds the memory that background writes hold.
const BACKGROUND_BYTES: usize = 1 << 20;

/// A larger file also gets a CRC-32, which is much quicker to check than its digest.
const QUICK_TO_HASH_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Draft {
    dataset: Dataset,
    started: DateTime<Utc>,
    written: Arc<Mutex<Vec<String>>>,
    background: Option<Arc<tokio::sync::Mutex<Jobs<()>>>>,
}

impl Draft {
    pub(super) fn new(dataset: &Dataset, started: DateTime<Utc>) -> Self {
        Self {
            dataset: dataset.clone(),
            started,
            written: Arc::default(),
            background: None,
        }
    }

    /// A draft of no dataset, for work that keeps nothing.
    pub fn in_memory() -> Self {
        Self::new(&Dataset::new(Store::in_memory()), DateTime::default())
    }

    /// Has small files written while the caller goes on. Until [`Self::settle`], only [`Dataset`] can read them.
    pub fn writing_in_background(self) -> Self {
        Self {
            background: Some(Arc::new(Jobs::new(IN_FLIGHT / 2).into())),
            ..self
        }
    }

    /// Waits until every file is in the store, and fails if one could not be written.
    pub async fn settle(&self) -> Result<()> {
        match &self.background {
            Some(jobs) => jobs.lock().await.settle().await,
            None => Ok(()),
        }
    }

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
        self.put(
            Self::path(table, stem, index),
            parquet::encode(batch)?,
            batch.num_rows(),
            table.descriptor().is_stored_twice,
        )
        .await
    }

    /// Writes a small table as one file.
    pub async fn write_rows<T: Serialize>(
        &self,
        table: Table,
        rows: &[T],
    ) -> Result<Vec<DataFile>> {
        Ok(vec![
            self.write(
                table,
                &self.stem(),
                0,
                &rows::to_batch(table.schema(), rows)?,
            )
            .await?,
        ])
    }

    pub async fn write_partition(&self, stem: &str, partition: &Partition) -> Result<DataFile> {
        self.put(
            naming::partition_path(stem),
            serde_json::to_vec(partition)?.into(),
            0,
            true,
        )
        .await
    }

    async fn put(
        &self,
        path: String,
        bytes: Bytes,
        rows: usize,
        has_copy: bool,
    ) -> Result<DataFile> {
        let file = DataFile {
            path,
            digest: Digest::of(&bytes),
            crc32: (bytes.len() > QUICK_TO_HASH_BYTES).then(|| crc32(&bytes)),
            bytes: bytes.len() as u64,
            rows: rows as u64,
            timing_files: None,
            has_copy,
        };
        self.written().extend(file.paths());
        let writing = write_with_copy(self.dataset.clone(), file.clone(), bytes.clone());
        match self
            .background
            .as_ref()
            .filter(|_| bytes.len() <= BACKGROUND_BYTES)
        {
            Some(jobs) => {
                self.dataset
                    .memory
                    .unwritten()
                    .insert(file.path.clone(), bytes);
                let mut jobs = jobs.lock().await;
                if !jobs.start(writing).await {
                    jobs.settle().await?;
                }
            }
            None => writing.await?,
        }
        Ok(file)
    }

    /// Deletes what was written and is not wanted. `gc` finds whatever this fails to delete.
    pub async fn discard_except(&self, wanted: &HashSet<String>) {
        // No write may land after its file was deleted. One that failed has nothing to delete.
        let _ = self.settle().await;
        let unwanted: Vec<String> = self
            .written()
            .extract_if(.., |path| !wanted.contains(path))
            .collect();
        let store = self.dataset.store_for_writes();
        stream::iter(unwanted)
            .for_each_concurrent(
                IN_FLIGHT,
                |path| async move { drop(store.delete(&path).await) },
            )
            .await;
    }

    pub async fn discard(&self) {
        self.discard_except(&HashSet::new()).await;
    }
}

async fn write_with_copy(dataset: Dataset, file: DataFile, bytes: Bytes) -> Result<()> {
    let (store, paths) = (dataset.store_for_writes(), Vec::from_iter(file.paths()));
    // Both are waited for, so that neither lands after a failure has been cleaned up.
    let puts = future::join_all(paths.iter().map(|path| store.put(path, bytes.clone()))).await;
    puts.into_iter().try_for_each(|put| put.map(drop))?;
    dataset.memory.unwritten().remove(&file.path);
    Ok(())
}
