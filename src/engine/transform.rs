//! Runs a built-in query over batches in memory. Each query is planned once, then run for each group.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{cast, concat_batches, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_err;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use tokio::sync::OnceCell;

use super::scope::{Query, empty_scope};
use super::{DEFAULT_MIN_EFFECT, catalog, functions};
use crate::base::error::Result;

pub struct Transform {
    query: Query,
    plan: OnceCell<LogicalPlan>,
}

/// One run's batches, which travel in the session's configuration.
struct Inputs(HashMap<&'static str, RecordBatch>);

/// A table that stands for whichever batch has its name when the plan is run.
#[derive(Debug)]
struct Input {
    name: &'static str,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for Input {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let inputs = session.config().get_extension::<Inputs>();
        let Some(batch) = inputs.as_ref().and_then(|inputs| inputs.0.get(self.name)) else {
            return internal_err!("the input {} was not given", self.name);
        };
        let schema =
            projection.map_or(Ok(self.schema.clone()), |wanted| self.schema.project(wanted).map(Arc::new))?;
        let columns = schema.fields().iter().map(|field| {
            let column = batch.column(batch.schema_ref().index_of(field.name())?);
            match column.as_any_dictionary_opt() {
                // Casting only the distinct values is much the quicker.
                Some(dictionary) => {
                    take(&cast(dictionary.values(), field.data_type())?, dictionary.keys(), None)
                }
                None => cast(column, field.data_type()),
            }
        });
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch =
            RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &rows)?;
        Ok(MemorySourceConfig::try_new_exec(&[vec![batch]], schema, None)?)
    }
}

/// Queries see all text as one type, however a batch happens to hold it.
fn plain_schema(batch: &RecordBatch) -> SchemaRef {
    let fields = batch.schema_ref().fields().iter().map(|field| match field.data_type() {
        DataType::Dictionary(..) | DataType::Utf8 => Field::new(field.name(), DataType::Utf8View, true),
        other => Field::new(field.name(), other.clone(), true),
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// One partition, since groups already fill the cores. It also keeps rows in order.
async fn shared_state() -> Result<&'static SessionState> {
    static STATE: OnceCell<SessionState> = OnceCell::const_new();
    let create = async || {
        let config = SessionConfig::new().with_target_partitions(1);
        let context = SessionContext::new_with_config(config);
        functions::define(&context, DEFAULT_MIN_EFFECT, &Default::default()).await?;
        Ok(context.state())
    };
    STATE.get_or_try_init(create).await
}

/// Sets up the session in the background, while there are still files to read.
pub fn warm_up() {
    tokio::spawn(async { drop(shared_state().await) });
}

impl Transform {
    pub const fn new(query: Query) -> Self {
        Self { query, plan: OnceCell::const_new() }
    }

    /// Every call must give inputs of the same names and columns.
    pub async fn run(&self, inputs: &[(&'static str, &RecordBatch)]) -> Result<RecordBatch> {
        let mut state = shared_state().await?.clone();
        let plan = self.plan.get_or_try_init(|| self.prepare(state.clone(), inputs)).await?;
        let batches = inputs.iter().map(|(name, batch)| (*name, (*batch).clone()));
        state.config_mut().set_extension(Arc::new(Inputs(batches.collect())));
        let physical = state.query_planner().create_physical_plan(plan, &state).await?;
        let schema = physical.schema();
        Ok(concat_batches(&schema, &collect(physical, state.task_ctx()).await?)?)
    }

    async fn prepare(
        &self,
        state: SessionState,
        inputs: &[(&'static str, &RecordBatch)],
    ) -> Result<LogicalPlan> {
        let context = empty_scope(state);
        for (name, batch) in inputs {
            context.register_table(*name, Arc::new(Input { name, schema: plain_schema(batch) }))?;
        }
        for reference in context.state().resolve_table_references(&self.query.statement()?)? {
            if let Some(staging) = catalog::staging_view(reference.table()) {
                context.register_table(reference, context.sql(&staging.sql).await?.into_view())?;
            }
        }
        Ok(context.sql(&self.query.sql).await?.into_optimized_plan()?)
    }
}
