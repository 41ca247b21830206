//! Turns a table's files into something that DataFusion can scan, once they are known to be sound.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::datasource::MemTable;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};

use super::{Engine, Relation};
use crate::base::error::Result;
use crate::base::parallel;
use crate::dataset::DataFile;
use crate::store::IN_FLIGHT;

impl Engine {
    /// DataFusion takes a missing file for an empty folder, and Parquet's pages carry no checksum here.
    /// A bucket checks its own bytes, and reading them twice would cost, so there the size must do.
    async fn check(&self, files: &[DataFile]) -> Result<()> {
        let mut checked = self.checked.lock().await;
        let is_local = self.dataset.location().local().is_some();
        let unchecked = files.iter().filter(|file| !checked.contains(&file.path));
        let checks = unchecked.cloned().map(|file| {
            let dataset = self.dataset.clone();
            async move || dataset.check(&file, is_local).await.map(|()| file.path)
        });
        let at_once = if is_local {
            parallel::workers() + 1
        } else {
            IN_FLIGHT
        };
        let paths = parallel::all(at_once, checks).await?;
        checked.extend(paths);
        Ok(())
    }

    pub(super) async fn parquet_table(
        &self,
        schema: SchemaRef,
        files: &[DataFile],
    ) -> Result<Relation> {
        if files.is_empty() {
            return Ok(Relation(Arc::new(MemTable::try_new(schema, vec![vec![]])?)));
        }
        self.check(files).await?;
        let mut urls = Vec::new();
        for file in files {
            let url = self.dataset.store().url(&file.path)?;
            urls.push(ListingTableUrl::try_new(url, None)?);
        }
        let format = ParquetFormat::new().with_options(self.context.copied_table_options().parquet);
        let options = ListingOptions::new(Arc::new(format)).with_file_extension(".parquet");
        let config = ListingTableConfig::new_with_multi_paths(urls).with_listing_options(options);
        let table = ListingTable::try_new(config.with_schema(schema))?;
        Ok(Relation(Arc::new(table)))
    }
}
