//! Keeps a filter on its own column where both sides of a join have a column of that name.
//!
//! DataFusion 55 moves a filter down a plan by its columns' names, and takes the first of two namesakes. So
//! `a RIGHT JOIN b ON a.id = b.id WHERE a.id IS NULL` can test `b.id`, and lose every row. Here filters move only
//! within the parts of a plan that have no namesakes. That includes each scan, which is where they save most.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;

#[derive(Debug)]
pub struct WhereNamesAreUnique(pub super::Rule);

/// Whether a step, or any step below it, takes in two columns of one name.
fn reads_namesakes(step: &Arc<dyn ExecutionPlan>) -> bool {
    step.children().into_iter().any(|input| {
        let schema = input.schema();
        !schema
            .fields()
            .iter()
            .map(|field| field.name())
            .all_unique()
            || reads_namesakes(input)
    })
}

impl PhysicalOptimizerRule for WhereNamesAreUnique {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let pushed = plan.transform_down(|step| {
            if reads_namesakes(&step) {
                return Ok(Transformed::no(step));
            }
            Ok(Transformed::new(
                self.0.optimize(step, config)?,
                true,
                TreeNodeRecursion::Jump,
            ))
        });
        Ok(pushed?.data)
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        true
    }
}
