//! DataFusion's rules for physical plans, with a file for each of its faults that we work around.

mod orderable;
mod pushdown;
mod repack;

use std::sync::Arc;

use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

pub fn rules() -> Vec<Rule> {
    let mut rules = PhysicalOptimizer::new().rules;
    for rule in &mut rules {
        if rule.name() == "SanityCheckPlan" {
            *rule = Arc::new(orderable::TrustingSorts);
        } else if rule.name().starts_with("FilterPushdown") {
            *rule = Arc::new(pushdown::WhereNamesAreUnique(rule.clone()));
        }
    }
    rules.push(Arc::new(repack::RepackBeforeSorts));
    rules
}
