//! Runs a built-in query, in a scope of its own.

use std::borrow::Cow;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::catalog::MemoryCatalogProviderList;
use datafusion::datasource::ViewTable;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use serde::de::DeserializeOwned;
use tracing::debug;

use super::errors::EngineError;
use super::statements::statements;
use super::{Engine, Query, Relation};
use crate::base::error::Result;
use crate::tables::rows;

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
    name: &'static str,
    sql: Cow<'static, str>,
    inputs: HashMap<&'static str, Relation>,
    parameters: HashMap<&'static str, Option<String>>,
    row: PhantomData<fn() -> Row>,
}

impl Engine {
    /// Starts a run of a built-in query.
    pub fn query<Row>(&self, query: &Query<Row>) -> Call<'_, Row> {
        Call {
            engine: self,
            name: query.name,
            sql: query.sql.clone(),
            inputs: HashMap::new(),
            parameters: HashMap::new(),
            row: PhantomData,
        }
    }
}

impl<Row> Call<'_, Row> {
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
        let sql = self.sql.to_string();
        let plan = self.plan().await?.into_unoptimized_plan();
        Ok(Relation(Arc::new(ViewTable::new(plan, Some(sql)))))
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
        debug!("query {}", self.name);
        let mut statement = statements(&self.sql)?
            .pop()
            .ok_or(EngineError::EmptyQuery { name: self.name })?;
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
        let name = self.name;
        self.rows()
            .await?
            .pop()
            .ok_or_else(|| EngineError::NoRow { name }.into())
    }
}
