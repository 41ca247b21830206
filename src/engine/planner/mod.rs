//! DataFusion's planner, with a file for each of its faults that we work around.

mod estimates;
mod orderable;
mod pushdown;
mod repack;

use std::sync::Arc;

use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::operator_statistics::StatisticsRegistry;

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// A session needs `use_statistics_registry` for these to count.
pub fn estimates() -> StatisticsRegistry {
    StatisticsRegistry::with_providers(vec![Arc::new(estimates::PartsAreLarge)])
}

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
