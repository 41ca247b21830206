//! Tells the planner how large a table is that is put together from parts.
//!
//! DataFusion expects a join to give as many rows as its smaller side has. So it would take a year of runs for a few
//! hundred rows, and hold them all in memory to join them to something small.

use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::operator_statistics::{
    ExtendedStatistics, StatisticsProvider, StatisticsResult,
};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr, StatisticsArgs};

#[derive(Debug)]
pub struct PartsAreLarge;

fn joins_parts(step: &dyn ExecutionPlan) -> bool {
    let is_part = |key: &dyn PhysicalExpr| {
        key.downcast_ref::<Column>()
            .is_some_and(|key| key.name() == "part")
    };
    step.downcast_ref::<HashJoinExec>().is_some_and(|join| {
        join.on()
            .iter()
            .any(|(left, right)| is_part(&**left) || is_part(&**right))
    })
}

impl StatisticsProvider for PartsAreLarge {
    fn compute_statistics(
        &self,
        step: &dyn ExecutionPlan,
        inputs: &[ExtendedStatistics],
    ) -> Result<StatisticsResult> {
        let inputs = Vec::from_iter(inputs.iter().map(|input| input.base_arc().clone()));
        let mut estimate =
            Arc::unwrap_or_clone(step.statistics_from_inputs(&inputs, &StatisticsArgs::new())?);
        if joins_parts(step) {
            let rows = inputs
                .iter()
                .filter_map(|input| input.num_rows.get_value())
                .max();
            estimate.num_rows = rows.map_or(Precision::Absent, |rows| Precision::Inexact(*rows));
            estimate.total_byte_size = Precision::Absent;
        }
        Ok(StatisticsResult::Computed(ExtendedStatistics::new(
            estimate,
        )))
    }
}
