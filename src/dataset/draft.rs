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
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::store::IN_FLIGHT;
use crate::tables::{Table, parquet, rows};

#[derive(Clone)]
pub struct Draft {
    dataset: Dataset,
    started: DateTime<Utc>,
    written: Arc<Mutex<Vec<String>>>,
}

impl Draft {
    pub(super) fn new(dataset: &Dataset, started: DateTime<Utc>) -> Self {
        Self { dataset: dataset.clone(), started, written: Arc::default() }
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
    pub async fn write_rows<T: Serialize>(&self, table: Table, rows: &[T]) -> Result<Vec<DataFile>> {
        Ok(vec![self.write(table, &self.stem(), 0, &rows::to_batch(table.schema(), rows)?).await?])
    }

    pub async fn write_partition(&self, stem: &str, partition: &Partition) -> Result<DataFile> {
        self.put(naming::partition_path(stem), serde_json::to_vec(partition)?.into(), 0, true).await
    }

    async fn put(&self, path: String, bytes: Bytes, rows: usize, has_copy: bool) -> Result<DataFile> {
        let (digest, size) = (Digest::of(&bytes), bytes.len() as u64);
        let file = DataFile { path, digest, bytes: size, rows: rows as u64, timing_files: None, has_copy };
        self.written().extend(file.paths());
        let puts = file.paths().map(|path| {
            let bytes = bytes.clone();
            async move { self.dataset.store_for_writes().put(&path, bytes).await }
        });
        // Both are waited for, so that neither lands after a failure has been cleaned up.
        future::join_all(puts).await.into_iter().try_for_each(|put| put.map(drop))?;
        Ok(file)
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
