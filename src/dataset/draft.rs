//! Data files that are written, but that no snapshot lists yet.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::RecordBatch;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{StreamExt, future, stream};
use serde::Serialize;

use super::error::DatasetError;
use super::snapshot::{DataFile, Partition, SourceState};
use super::{Dataset, naming};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::store::IN_FLIGHT;
use crate::tables::{Table, columns, parquet, rows};

#[derive(Clone)]
pub struct Draft {
    dataset: Dataset,
    started: DateTime<Utc>,
    written: Arc<Mutex<Vec<String>>>,
    /// Each write holds it for reading, so that a discard can wait for all of them.
    is_discarded: Arc<tokio::sync::RwLock<bool>>,
}

impl Draft {
    pub(super) fn new(dataset: &Dataset, started: DateTime<Utc>) -> Self {
        Self {
            dataset: dataset.clone(),
            started,
            written: Arc::default(),
            is_discarded: Arc::default(),
        }
    }

    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    fn written(&self) -> MutexGuard<'_, Vec<String>> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn new_path(&self, table: Table) -> String {
        naming::table_path(table, &naming::unique_stem(self.started))
    }

    pub async fn write(&self, table: Table, batch: &RecordBatch) -> Result<DataFile> {
        self.write_at(self.new_path(table), table, batch).await
    }

    pub async fn write_at(
        &self,
        path: String,
        table: Table,
        batch: &RecordBatch,
    ) -> Result<DataFile> {
        let mut file = DataFile {
            path,
            rows: batch.num_rows() as u64,
            has_copy: table.descriptor().is_stored_twice,
            ..DataFile::default()
        };
        if table.is_in_parts() {
            file.parts = columns::by_part(batch)?
                .keys()
                .map(|&part| part..part + 1)
                .collect();
        }
        self.put(file, parquet::encode(batch)?).await
    }

    /// Writes a small table as one file.
    pub async fn write_rows<T: Serialize>(
        &self,
        table: Table,
        rows: &[T],
    ) -> Result<Vec<DataFile>> {
        let batch = rows::to_batch(table.stored_schema(), rows)?;
        Ok(vec![self.write(table, &batch).await?])
    }

    pub async fn write_partition(&self, partition: &Partition) -> Result<DataFile> {
        let file = DataFile {
            path: naming::partition_path(&naming::unique_stem(self.started)),
            has_copy: true,
            ..DataFile::default()
        };
        self.put(file, serde_json::to_vec(partition)?.into()).await
    }

    async fn put(&self, mut file: DataFile, bytes: Bytes) -> Result<DataFile> {
        (file.digest, file.bytes) = (Digest::of(&bytes), bytes.len() as u64);
        let is_discarded = self.is_discarded.read().await;
        if *is_discarded {
            return Err(DatasetError::DraftDiscarded { path: file.path }.into());
        }
        let store = self.dataset.store_for_writes();
        let paths = Vec::from_iter(file.paths());
        self.written().extend(file.paths());
        // Both are waited for, so that neither lands after a failure has been cleaned up.
        for put in future::join_all(paths.iter().map(|path| store.put(path, bytes.clone()))).await {
            put?;
        }
        Ok(file)
    }

    /// Deletes what was written on the way to a source's new state, and that the state does not list.
    pub async fn keep_only(&self, state: &SourceState) -> Result<()> {
        let mut wanted: HashSet<String> = state.tables.paths().collect();
        if let Some(partition) = state.partition() {
            wanted.extend(partition.paths());
            wanted.extend(self.dataset.partition(partition).await?.tables.paths());
        }
        self.delete_except(&wanted).await;
        Ok(())
    }

    /// Deletes all that was written. A job that is still at work can write no more.
    pub async fn discard(&self) {
        *self.is_discarded.write().await = true;
        self.delete_except(&HashSet::new()).await;
    }

    /// `gc` finds whatever this fails to delete.
    async fn delete_except(&self, wanted: &HashSet<String>) {
        let unwanted = Vec::from_iter(self.written().extract_if(.., |path| !wanted.contains(path)));
        let store = self.dataset.store_for_writes();
        let delete = async |path: String| {
            let _ = store.delete(&path).await;
        };
        stream::iter(unwanted)
            .for_each_concurrent(IN_FLIGHT, delete)
            .await;
    }
}
