//! Gives each sort batches that hold only their own rows.
//!
//! The batches that come out of a join, a window or a sort all point into the same buffers of text, and some are
//! a whole partition. DataFusion 55 charges each batch for all that it points to. So a sort of 100 MB can be counted
//! as gigabytes, and fail however much it spills.

use std::fmt;
use std::sync::Arc;

use arrow::compute::BatchCoalescer;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildrenPropertiesMode, DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr,
    PlanProperties, ReplaceChildrenOptions,
};
use futures::{StreamExt, stream};

use crate::tables::columns;

#[derive(Debug)]
pub struct RepackBeforeSorts;

/// A sort with a limit keeps few rows, and repacks them itself.
fn sorts_all_of_some_text(node: &Arc<dyn ExecutionPlan>) -> bool {
    let schema = node.schema();
    let mut types = schema.fields().iter().map(|field| field.data_type());
    node.is::<SortExec>() && node.fetch().is_none() && types.any(|kind| *kind == DataType::Utf8View)
}

impl PhysicalOptimizerRule for RepackBeforeSorts {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let repacked = plan.transform_up(|node| {
            if !sorts_all_of_some_text(&node) {
                return Ok(Transformed::no(node));
            }
            let input = Arc::new(Repack(node.children()[0].clone()));
            let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep);
            Ok(Transformed::yes(
                node.replace_children(vec![input], options)?,
            ))
        });
        Ok(repacked?.data)
    }

    fn name(&self) -> &str {
        "RepackBeforeSorts"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct Repack(Arc<dyn ExecutionPlan>);

impl DisplayAs for Repack {
    fn fmt_as(&self, _format: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for Repack {
    fn name(&self) -> &str {
        "RepackExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self(children[0].clone())))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batch_size = context.session_config().batch_size();
        let packer = BatchCoalescer::new(self.schema(), batch_size);
        let input = self.0.execute(partition, context)?.fuse();
        let batches =
            stream::try_unfold((input, packer), move |(mut input, mut packer)| async move {
                while !packer.has_completed_batch() && !input.is_done() {
                    match input.next().await {
                        Some(batch) => {
                            // It copies the text only of a batch that uses little of its buffers.
                            for piece in columns::pieces(&batch?, batch_size) {
                                packer.push_batch(piece)?;
                            }
                        }
                        None => packer.finish_buffered_batch()?,
                    }
                }
                Ok(packer
                    .next_completed_batch()
                    .map(|batch| (batch, (input, packer))))
            });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}
