//! Makes `ORDER BY ln(speedup)` and `ORDER BY -round(mean_ms)` work.
//!
//! DataFusion 55 checks a finished plan by working out each sort key's range. That fails for many
//! functions, and the plan is then rejected although it sorts by that very key. This is the same
//! check, except that it takes such a sort at its word.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::check_plan_sanity;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

#[derive(Debug)]
pub struct TrustingSorts;

fn is_input_sorted_as_asked(node: &Arc<dyn ExecutionPlan>) -> bool {
    let (children, asked) = (node.children(), node.required_input_ordering());
    let ([input], [Some(asked)]) = (&children[..], &asked[..]) else {
        return false;
    };
    input.output_ordering().is_some_and(|sorted| {
        let asked = asked.first();
        asked.len() <= sorted.len()
            && sorted.iter().zip(asked.iter()).all(|(key, asked)| {
                *key.expr == *asked.expr
                    && asked.options.is_none_or(|options| options == key.options)
            })
    })
}

impl PhysicalOptimizerRule for TrustingSorts {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.apply(|node| match check_plan_sanity(node, &config.optimizer) {
            Err(error)
                if !(error.message().contains("order requirements")
                    && is_input_sorted_as_asked(node)) =>
            {
                Err(error)
            }
            _ => Ok(TreeNodeRecursion::Continue),
        })?;
        Ok(plan)
    }

    fn name(&self) -> &str {
        "SanityCheckTrustingSorts"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
