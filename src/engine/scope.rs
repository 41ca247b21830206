//! Built-in queries. Each is a file with named inputs and a typed row, and runs in a scope of its own.

use std::borrow::Cow;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::{MemoryCatalogProviderList, TableProvider};
use datafusion::datasource::{MemTable, ViewTable};
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug;

use super::Engine;
use super::errors::EngineError;
use super::statements::statements;
use crate::base::error::Result;
use crate::tables::Table;
use crate::tables::rows;

/// Embeds a file of `queries/`.
macro_rules! query {
    ($name:literal) => {
        $crate::engine::Query::new(
            $name,
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/queries/",
                $name,
                ".sql"
            )),
        )
    };
}
pub(crate) use query;

/// `Row` is `()` for a query whose result is only the input of others.
#[derive(Clone)]
pub struct Query<Row = ()> {
    pub(super) name: &'static str,
    pub(super) sql: Cow<'static, str>,
    row: PhantomData<fn() -> Row>,
}

impl<Row> Query<Row> {
    pub const fn new(name: &'static str, sql: &'static str) -> Self {
        Self {
            name,
            sql: Cow::Borrowed(sql),
            row: PhantomData,
        }
    }

    pub(super) fn generated(name: &'static str, sql: String) -> Self {
        Self {
            name,
            sql: sql.into(),
            row: PhantomData,
        }
    }

    pub(super) fn statement(&self) -> Result<Statement> {
        statements(&self.sql)?
            .pop()
            .ok_or_else(|| EngineError::EmptyQuery { name: self.name }.into())
    }
}

/// A table, a view or a result, which a query can take as an input.
#[derive(Clone)]
pub struct Relation(pub(super) Arc<dyn TableProvider>);

impl Relation {
    pub fn of_batch(rows: RecordBatch) -> Result<Self> {
        Ok(Self(Arc::new(MemTable::try_new(
            rows.schema(),
            vec![vec![rows]],
        )?)))
    }

    pub fn of_rows<T: Serialize>(table: Table, rows: &[T]) -> Result<Self> {
        Self::of_batch(rows::to_batch(table.schema(), rows)?)
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}

/// The same session with no table in it.
fn empty_scope(state: SessionState) -> SessionContext {
    let config = state
        .config()
        .clone()
        .with_create_default_catalog_and_schema(true);
    let catalogs = Arc::new(MemoryCatalogProviderList::new());
    let state = SessionStateBuilder::new_from_existing(state)
        .with_config(config)
        .with_catalog_list(catalogs);
    SessionContext::new_with_state(state.build())
}

/// One run of a query. It sees the inputs that it is given, and for other names the catalog.
pub struct Call<'a, Row> {
    engine: &'a Engine,
    query: Query<Row>,
    inputs: HashMap<&'static str, Relation>,
    parameters: HashMap<&'static str, Option<String>>,
}

impl<'a, Row> Call<'a, Row> {
    pub(super) fn new(engine: &'a Engine, query: &Query<Row>) -> Self {
        let query = Query {
            name: query.name,
            sql: query.sql.clone(),
            row: PhantomData,
        };
        Self {
            engine,
            query,
            inputs: HashMap::new(),
            parameters: HashMap::new(),
        }
    }

    pub fn with(mut self, name: &'static str, input: &Relation) -> Self {
        self.inputs.insert(name, input.clone());
        self
    }

    pub fn with_batch(self, name: &'static str, rows: &RecordBatch) -> Result<Self> {
        Ok(self.with(name, &Relation::of_batch(rows.clone())?))
    }

    /// Gives `$name` a value, which enters the syntax tree and never the query's text.
    pub fn set<'v>(mut self, name: &'static str, value: impl Into<Option<&'v str>>) -> Self {
        self.parameters
            .insert(name, value.into().map(str::to_owned));
        self
    }

    /// The query as an input for others, which run it as part of their own plan.
    pub async fn view(self) -> Result<Relation> {
        let sql = self.query.sql.to_string();
        Ok(Relation(Arc::new(ViewTable::new(
            self.plan().await?.into_unoptimized_plan(),
            Some(sql),
        ))))
    }

    /// Runs the query now, and keeps its rows as an input for others.
    pub async fn result(self) -> Result<Relation> {
        Relation::of_batch(self.batch().await?)
    }

    pub async fn batch(self) -> Result<RecordBatch> {
        let plan = self.plan().await?;
        let planned_schema = plan.schema().inner().clone();
        let batches = plan.collect().await?;
        let schema = batches.first().map_or(planned_schema, RecordBatch::schema);
        Ok(concat_batches(&schema, &batches)?)
    }

    pub async fn batches(self) -> Result<Vec<RecordBatch>> {
        Ok(self.plan().await?.collect().await?)
    }

    pub async fn stream(self) -> Result<SendableRecordBatchStream> {
        Ok(self.plan().await?.execute_stream().await?)
    }

    pub(super) async fn plan(self) -> Result<DataFrame> {
        debug!("query {}", self.query.name);
        let mut statement = self.query.statement()?;
        fill_in(&mut statement, &self.parameters);
        let scope = empty_scope(self.engine.context.state());
        let state = scope.state();
        for reference in state.resolve_table_references(&statement)? {
            let relation = match self.inputs.get(reference.table()) {
                Some(input) => Some(input.clone()),
                None => self.engine.find(reference.table()).await?,
            };
            if let Some(Relation(provider)) = relation {
                scope.register_table(reference, provider)?;
            }
        }
        let plan = state.statement_to_plan(statement).await?;
        Ok(DataFrame::new(state, plan))
    }
}

/// It stands outside [`Call`], or a visitor for all of SQL's syntax would be compiled for each type of row.
fn fill_in(statement: &mut Statement, parameters: &HashMap<&str, Option<String>>) {
    let Statement::Statement(statement) = statement else {
        return;
    };
    let _ = ast::visit_expressions_mut(statement, |expression| {
        if let ast::Expr::Value(literal) = expression
            && let ast::Value::Placeholder(placeholder) = &literal.value
            && let Some(value) = parameters.get(placeholder.trim_start_matches('$'))
        {
            literal.value = value
                .clone()
                .map_or(ast::Value::Null, ast::Value::SingleQuotedString);
        }
        ControlFlow::<()>::Continue(())
    });
}

impl<Row: DeserializeOwned> Call<'_, Row> {
    pub async fn rows(self) -> Result<Vec<Row>> {
        let mut all = Vec::new();
        for batch in self.batches().await? {
            all.extend(rows::from_batch(&batch)?);
        }
        Ok(all)
    }

    /// The one row of a query that aggregates.
    pub async fn row(self) -> Result<Row> {
        let name = self.query.name;
        self.rows()
            .await?
            .pop()
            .ok_or_else(|| EngineError::NoRow { name }.into())
    }
}
