//! Gathers the rows of many parts into files of a good size.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;

use super::{DataFile, Draft, TableFiles};
use crate::base::error::Result;
use crate::base::parallel;
use crate::store::IN_FLIGHT;
use crate::tables::Table;

/// A file is decoded whole, and is the unit of work for one core.
pub const FILE_ROWS: usize = 30_000;

/// A manifest takes the room of many other rows.
const FILE_MANIFESTS: usize = 8_000;

/// Rows of one table on their way to a file. Each batch holds whole parts.
#[derive(Default)]
pub struct Pending {
    batches: Vec<RecordBatch>,
    rows: usize,
}

impl Pending {
    pub fn add(&mut self, rows: RecordBatch) {
        self.rows += rows.num_rows();
        self.batches.push(rows);
    }

    pub fn is_full(&self, table: Table) -> bool {
        self.rows
            >= if table == Table::Objects {
                FILE_MANIFESTS
            } else {
                FILE_ROWS
            }
    }

    /// `None` if there are no rows.
    pub fn joined(self) -> Result<Option<RecordBatch>> {
        match self.batches.first() {
            Some(first) if self.rows > 0 => {
                Ok(Some(concat_batches(first.schema_ref(), &self.batches)?))
            }
            _ => Ok(None),
        }
    }

    async fn write(self, draft: &Draft, table: Table) -> Result<Option<DataFile>> {
        let is_full = self.is_full(table);
        let Some(rows) = self.joined()? else {
            return Ok(None);
        };
        Ok(Some(DataFile {
            is_full,
            ..draft.write(table, &rows).await?
        }))
    }
}

pub struct Writer {
    draft: Draft,
    pending: BTreeMap<Table, Pending>,
    /// Those that it began with, and then each that it has written.
    pub files: TableFiles,
}

impl Writer {
    pub fn new(draft: &Draft, files: TableFiles) -> Self {
        Self {
            draft: draft.clone(),
            pending: BTreeMap::new(),
            files,
        }
    }

    pub async fn add(&mut self, table: Table, rows: RecordBatch) -> Result<()> {
        let pending = self.pending.entry(table).or_default();
        pending.add(rows);
        if pending.is_full(table)
            && let Some(file) = std::mem::take(pending).write(&self.draft, table).await?
        {
            self.files.add(table, file);
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<TableFiles> {
        let writes = self.pending.into_iter().map(|(table, pending)| {
            let draft = self.draft.clone();
            async move || {
                Ok(pending
                    .write(&draft, table)
                    .await?
                    .map(|file| (table, file)))
            }
        });
        for (table, file) in parallel::all(IN_FLIGHT, writes)
            .await?
            .into_iter()
            .flatten()
        {
            self.files.add(table, file);
        }
        Ok(self.files)
    }
}
