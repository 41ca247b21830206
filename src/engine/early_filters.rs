//! Has a Parquet scan apply a plain filter first, and decode only the rows that pass.
//!
//! DataFusion's own setting does that for every filter. But one that fails there, such as a cast of
//! text that is no number, is reported as a Parquet error with its cause in debug form.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, FileSource, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::logical_expr::Operator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, Column, IsNotNullExpr, IsNullExpr, LikeExpr, Literal,
};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

#[derive(Debug)]
pub struct EarlyFilters;

/// Whether it only compares columns and constants, which no row can make fail.
fn is_plain(filter: &Arc<dyn PhysicalExpr>) -> bool {
    let is_plain_step = match filter.downcast_ref::<BinaryExpr>() {
        Some(binary) => matches!(binary.op(), And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq),
        None => {
            filter.is::<Column>()
                || filter.is::<Literal>()
                || filter.is::<LikeExpr>()
                || filter.is::<IsNullExpr>()
                || filter.is::<IsNotNullExpr>()
        }
    };
    is_plain_step && filter.children().into_iter().all(is_plain)
}

/// The same scan, filtering early. `None` for any other step of a plan.
fn filtering_early(step: &Arc<dyn ExecutionPlan>) -> Option<Arc<dyn ExecutionPlan>> {
    let scan = step.downcast_ref::<DataSourceExec>()?;
    let (files, parquet) = scan.downcast_to_file_source::<ParquetSource>()?;
    if !is_plain(&parquet.filter()?) {
        return None;
    }
    let parquet = Arc::new(parquet.clone().with_pushdown_filters(true));
    let files = FileScanConfigBuilder::from(files.clone())
        .with_source(parquet)
        .build();
    Some(Arc::new(scan.clone().with_data_source(Arc::new(files))))
}

impl PhysicalOptimizerRule for EarlyFilters {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|step| {
            Ok(filtering_early(&step).map_or(Transformed::no(step), Transformed::yes))
        })
        .data()
    }

    fn name(&self) -> &str {
        "EarlyFilters"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
