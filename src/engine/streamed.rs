//! A table that is never held in memory, but read again by each query.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::TryStreamExt;
use futures::stream::BoxStream;

use super::Relation;
use crate::base::error::Result;

pub type BatchStream = BoxStream<'static, Result<RecordBatch>>;

struct Streamed {
    schema: SchemaRef,
    read: Box<dyn Fn() -> BatchStream + Send + Sync>,
}

impl fmt::Debug for Streamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Streamed")
    }
}

impl PartitionStream for Streamed {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = (self.read)().map_err(|error| DataFusionError::Plan(error.to_string()));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

pub fn streamed(
    schema: SchemaRef,
    read: impl Fn() -> BatchStream + Send + Sync + 'static,
) -> Result<Relation> {
    let partition = Streamed {
        schema: schema.clone(),
        read: Box::new(read),
    };
    let table = StreamingTable::try_new(schema, vec![Arc::new(partition)])?;
    Ok(Relation(Arc::new(table)))
}
