//! A table of small Parquet files that are in memory.
//!
//! DataFusion's own scan plans and opens each file apart, which over a year of nights is most of a query.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use bytes::Bytes;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan, Partitioning};
use futures::stream;

use crate::tables::reader;

/// The most files that are decoded together.
const BUNDLE_FILES: usize = 64;

#[derive(Clone)]
pub struct SmallFiles {
    schema: SchemaRef,
    /// Files that are decoded together.
    bundles: Arc<[Vec<Bytes>]>,
    rows: usize,
    partitions: usize,
}

impl SmallFiles {
    /// A bundle has about `batch_rows` rows.
    pub fn new(schema: SchemaRef, files: &[Bytes], rows: usize, batch_rows: usize) -> Self {
        let bundle_files = (batch_rows * files.len() / rows.max(1)).clamp(1, BUNDLE_FILES);
        Self {
            schema,
            bundles: files.chunks(bundle_files).map(<[Bytes]>::to_vec).collect(),
            rows,
            partitions: 1,
        }
    }
}

impl fmt::Debug for SmallFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = Vec::from_iter(
            self.schema
                .fields()
                .iter()
                .map(|field| field.name().as_str()),
        );
        let files: usize = self.bundles.iter().map(Vec::len).sum();
        write!(
            f,
            "small_files={files}, projection=[{}]",
            columns.join(", ")
        )
    }
}

#[async_trait]
impl TableProvider for SmallFiles {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = projection.map_or(Ok(self.schema.clone()), |wanted| {
            self.schema.project(wanted).map(Arc::new)
        })?;
        let partitions = session.config().target_partitions().min(self.bundles.len());
        Ok(DataSourceExec::from_data_source(Self {
            schema,
            partitions,
            ..self.clone()
        }))
    }
}

impl DataSource for SmallFiles {
    fn open(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (table, batch_rows) = (self.clone(), task.session_config().batch_size());
        let own_bundles = (partition..self.bundles.len()).step_by(self.partitions);
        let batches = own_bundles.flat_map(move |bundle| {
            match reader::read(&table.bundles[bundle], &table.schema, batch_rows) {
                Ok(batches) => batches.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error.into())],
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            stream::iter(batches),
        )))
    }

    fn fmt_as(&self, _format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.schema.clone())
    }

    /// The planner needs the number of rows to put the smaller side of a join in memory.
    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let rows = match partition {
            Some(_) if self.partitions > 1 => Precision::Inexact(self.rows / self.partitions),
            _ => Precision::Exact(self.rows),
        };
        Ok(Arc::new(
            Statistics::new_unknown(&self.schema).with_num_rows(rows),
        ))
    }

    fn with_fetch(&self, _limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
