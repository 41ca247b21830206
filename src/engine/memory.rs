//! Keeps queries within `--memory-limit`, by spilling and by planning them more frugally.

use std::sync::Arc;

use datafusion::error::DataFusionError::ResourcesExhausted;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::{DataFrame, SessionConfig};
use futures::{StreamExt, stream};

use crate::base::error::Result;

/// With less memory each, partitions that sort side by side starve one another.
const PARTITION_BYTES: usize = 256 << 20;

/// The memory limit is this many times what a join's shared table may take up.
const SHARED_JOIN_SHARE: usize = 16;

/// What a row is taken to weigh where the planner knows only how many there are.
const ROW_BYTES: usize = 256;

/// Settings to try in turn, each on top of the last, when a query outgrows the pool.
const FRUGAL_STEPS: [[(&str, &str); 2]; 2] = [
    [
        ("datafusion.execution.target_partitions", "1"),
        ("datafusion.execution.batch_size", "1024"),
    ],
    // A hash join cannot spill, and DataFusion plans a merge join only for several partitions.
    [
        ("datafusion.execution.target_partitions", "2"),
        ("datafusion.optimizer.prefer_hash_join", "false"),
    ],
];

pub fn limited(mut config: SessionConfig, limit: usize) -> Result<SessionStateBuilder> {
    let execution = &mut config.options_mut().execution;
    execution.target_partitions = execution
        .target_partitions
        .min(limit / PARTITION_BYTES)
        .max(1);
    // Each partition holds this much back for merging what it spills.
    execution.sort_spill_reservation_bytes = (limit / 64).min(10 << 20);
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new(limit)))
        .build_arc()?;
    Ok(SessionStateBuilder::new_with_default_features()
        .with_config(config)
        .with_runtime_env(runtime))
}

/// Lets the cores share one table of a join's smaller side. That is quicker than dealing both sides out.
pub fn share_join_tables(config: &mut SessionConfig, limit: usize) {
    let optimizer = &mut config.options_mut().optimizer;
    let bytes = limit / SHARED_JOIN_SHARE;
    optimizer.hash_join_single_partition_threshold = bytes;
    optimizer.hash_join_single_partition_threshold_rows = bytes / ROW_BYTES;
}

/// A query can be run again only until its first rows are out.
pub async fn execute(
    mut state: SessionState,
    plan: LogicalPlan,
) -> Result<SendableRecordBatchStream> {
    let mut steps = FRUGAL_STEPS.into_iter();
    loop {
        let mut batches = DataFrame::new(state.clone(), plan.clone())
            .execute_stream()
            .await?;
        let first = batches.next().await;
        let is_exhausted = matches!(&first, Some(Err(error)) if matches!(error.find_root(), ResourcesExhausted(_)));
        let Some(settings) = steps.next().filter(|_| is_exhausted) else {
            return Ok(Box::pin(RecordBatchStreamAdapter::new(
                batches.schema(),
                stream::iter(first).chain(batches),
            )));
        };
        for (name, value) in settings {
            state.config_mut().options_mut().set(name, value)?;
        }
    }
}
