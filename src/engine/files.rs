//! Turns a table's files into something that DataFusion can scan, once they are known to be sound.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use datafusion::catalog::TableProvider;
use datafusion::datasource::MemTable;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};

use super::Engine;
use super::small_files::SmallFiles;
use crate::base::error::Result;
use crate::base::parallel;
use crate::dataset::{DataFile, Dataset};
use crate::store::IN_FLIGHT;
use crate::tables::Table;

/// A table is held in memory if its files are this small on average. Larger ones gain more from having
/// their row groups skipped.
const SMALL_FILE_BYTES: u64 = 1 << 20;

/// The files that have been found sound, by path.
pub struct Checked {
    on_store: HashSet<String>,
    held: HashMap<String, Bytes>,
    /// How many more bytes may be held.
    room: u64,
}

fn total_bytes(files: &[DataFile]) -> u64 {
    files
        .iter()
        .fold(0, |total, file| total.saturating_add(file.bytes))
}

impl Checked {
    pub fn with_room(room: u64) -> Self {
        Self {
            on_store: HashSet::new(),
            held: HashMap::new(),
            room,
        }
    }

    /// The files' bytes, if they are small and there is room for them.
    async fn hold(&mut self, dataset: &Dataset, files: &[DataFile]) -> Result<Option<Vec<Bytes>>> {
        if total_bytes(files) / files.len() as u64 > SMALL_FILE_BYTES {
            return Ok(None);
        }
        let unread: Vec<DataFile> = files
            .iter()
            .filter(|file| !self.held.contains_key(&file.path))
            .cloned()
            .collect();
        let Some(room_left) = self.room.checked_sub(total_bytes(&unread)) else {
            return Ok(None);
        };
        let read = dataset.read_all(&unread, |_, bytes| Ok(bytes)).await?;
        self.room = room_left;
        self.held
            .extend(unread.into_iter().map(|file| file.path).zip(read));
        Ok(Some(
            files
                .iter()
                .map(|file| self.held[&file.path].clone())
                .collect(),
        ))
    }

    /// DataFusion takes a missing file for an empty folder, and Parquet's pages carry no checksum here.
    /// A bucket checks its own bytes, and reading them twice would cost, so there the size must do.
    async fn check(&mut self, dataset: &Dataset, files: &[DataFile]) -> Result<()> {
        let is_local = dataset.location().local().is_some();
        let unchecked = files
            .iter()
            .filter(|file| !self.on_store.contains(&file.path));
        let checks = unchecked.cloned().map(|file| {
            let dataset = dataset.clone();
            async move { dataset.check(&file, is_local).await.map(|()| file.path) }
        });
        let at_once = if is_local {
            parallel::workers() + 1
        } else {
            IN_FLIGHT
        };
        let paths = parallel::all(at_once, checks.collect::<Vec<_>>()).await?;
        self.on_store.extend(paths);
        Ok(())
    }
}

impl Engine {
    pub(super) async fn parquet_table(
        &self,
        table: Table,
        files: &[DataFile],
    ) -> Result<Arc<dyn TableProvider>> {
        if files.is_empty() {
            return Ok(Arc::new(MemTable::try_new(table.schema(), vec![vec![]])?));
        }
        let mut checked = self.checked.lock().await;
        if let Some(held) = checked.hold(&self.dataset, files).await? {
            let rows = files.iter().map(|file| file.rows as usize).sum();
            let batch_rows = self.context.copied_config().batch_size();
            return Ok(Arc::new(SmallFiles::new(
                table.schema(),
                &held,
                rows,
                batch_rows,
            )));
        }
        checked.check(&self.dataset, files).await?;
        let urls = files.iter().map(|file| {
            Ok(ListingTableUrl::try_new(
                self.dataset.store().url(&file.path)?,
                None,
            )?)
        });
        let urls = urls.collect::<Result<_>>()?;
        let format = ParquetFormat::new().with_options(self.context.copied_table_options().parquet);
        let options = ListingOptions::new(Arc::new(format)).with_file_extension(".parquet");
        let config = ListingTableConfig::new_with_multi_paths(urls).with_listing_options(options);
        Ok(Arc::new(ListingTable::try_new(
            config.with_schema(table.schema()),
        )?))
    }
}
