//! Runs a built-in query over batches in memory. Each query is planned once, then run for each group.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{cast, concat_batches, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_err;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::stream;
use tokio::sync::OnceCell;

use super::scope::{Query, empty_scope};
use super::{DEFAULT_MIN_EFFECT, catalog, functions};
use crate::base::error::Result;
use crate::tables::columns;

pub struct Transform {
    query: Query,
    plan: OnceCell<Arc<dyn ExecutionPlan>>,
}

/// One run's batches, which travel in the task's configuration.
struct Inputs(HashMap<&'static str, RecordBatch>);

/// A table that stands for whichever batch has its name when the plan is run.
#[derive(Debug)]
struct Input {
    name: &'static str,
    schema: SchemaRef,
}

impl Input {
    fn rows(&self, task: &TaskContext) -> datafusion::error::Result<RecordBatch> {
        let inputs = task.session_config().get_extension::<Inputs>();
        let Some(batch) = inputs.as_ref().and_then(|inputs| inputs.0.get(self.name)) else {
            return internal_err!("the input {} was not given", self.name);
        };
        let columns = self.schema.fields().iter().map(|field| {
            let column = batch.column(batch.schema_ref().index_of(field.name())?);
            match column.as_any_dictionary_opt() {
                // Casting only the distinct values is much the quicker.
                Some(dictionary) => take(
                    &cast(dictionary.values(), field.data_type())?,
                    dictionary.keys(),
                    None,
                ),
                None => cast(column, field.data_type()),
            }
        });
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns.collect::<Result<_, _>>()?,
            &rows,
        )?)
    }
}

impl PartitionStream for Input {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let size = task.session_config().batch_size();
        let pieces = match self.rows(&task) {
            Ok(rows) => columns::pieces(&rows, size).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        };
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            stream::iter(pieces),
        ))
    }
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
        _session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let schema = projection.map_or(Ok(self.schema.clone()), |wanted| {
            self.schema.project(wanted).map(Arc::new)
        })?;
        let narrowed = Arc::new(Self {
            name: self.name,
            schema: schema.clone(),
        });
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![narrowed],
            None,
            [],
            false,
            None,
        )?))
    }
}

/// Queries see all text as one type, however a batch happens to hold it.
fn plain_schema(batch: &RecordBatch) -> SchemaRef {
    let fields = batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| match field.data_type() {
            DataType::Dictionary(..) | DataType::Utf8 => {
                Field::new(field.name(), DataType::Utf8View, true)
            }
            other => Field::new(field.name(), other.clone(), true),
        });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

async fn shared_state() -> Result<&'static SessionState> {
    static STATE: OnceCell<SessionState> = OnceCell::const_new();
    let create = async || {
        // One partition, since groups already fill the cores. It also keeps rows in order.
        let mut config = SessionConfig::new().with_target_partitions(1);
        // Such a filter would keep what it had learned from one group's rows.
        config.options_mut().set(
            "datafusion.optimizer.enable_dynamic_filter_pushdown",
            "false",
        )?;
        let context = SessionContext::new_with_config(config);
        functions::define(&context, DEFAULT_MIN_EFFECT, &Default::default()).await?;
        Ok(context.state())
    };
    STATE.get_or_try_init(create).await
}

impl Transform {
    pub const fn new(query: Query) -> Self {
        Self {
            query,
            plan: OnceCell::const_new(),
        }
    }

    /// Every call must give inputs of the same names and columns.
    pub async fn run(&self, inputs: &[(&'static str, &RecordBatch)]) -> Result<RecordBatch> {
        let state = shared_state().await?;
        let plan = self
            .plan
            .get_or_try_init(|| self.prepare(state.clone(), inputs))
            .await?;
        let batches = inputs.iter().map(|(name, batch)| (*name, (*batch).clone()));
        let config = state
            .config()
            .clone()
            .with_extension(Arc::new(Inputs(batches.collect())));
        let task = TaskContext::default().with_session_config(config);
        let rows = collect(reset_plan_states(plan.clone())?, Arc::new(task)).await?;
        Ok(concat_batches(&plan.schema(), &rows)?)
    }

    async fn prepare(
        &self,
        state: SessionState,
        inputs: &[(&'static str, &RecordBatch)],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let context = empty_scope(state);
        for (name, batch) in inputs {
            context.register_table(
                *name,
                Arc::new(Input {
                    name,
                    schema: plain_schema(batch),
                }),
            )?;
        }
        let (state, statement) = (context.state(), self.query.statement()?);
        for reference in state.resolve_table_references(&statement)? {
            if let Some(staging) = catalog::staging_view(reference.table()) {
                context.register_table(reference, context.sql(&staging.sql).await?.into_view())?;
            }
        }
        Ok(state
            .create_physical_plan(&state.statement_to_plan(statement).await?)
            .await?)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array};

    use super::*;

    #[tokio::test]
    async fn a_plan_keeps_nothing_of_the_rows_that_it_ran_on() {
        let sql = "SELECT sum(a.n) FROM numbers AS a JOIN numbers AS b ON a.n = b.n + 1";
        let transform = Transform::new(Query::new("test", sql));
        for (numbers, sum) in [
            (vec![], None),
            (vec![1, 2, 3], Some(5)),
            (vec![70, 71], Some(71)),
        ] {
            let numbers =
                columns::batch([("n", Arc::new(Int64Array::from(numbers)) as ArrayRef)]).unwrap();
            let result = transform.run(&[("numbers", &numbers)]).await.unwrap();
            assert_eq!(**result.column(0), Int64Array::from(vec![sum]));
        }
    }
}
