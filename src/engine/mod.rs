//! The DataFusion session over one snapshot. Tables and views are loaded when a query names them.

pub mod catalog;
pub mod checks;
mod cluster;
mod errors;
mod functions;
mod memory;
mod orderable;
pub mod transform;

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::datasource::{MemTable, ViewTable};
use datafusion::execution::context::SQLOptions;

use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::ast;
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;

use self::catalog::{Definition, Scope};
use crate::dataset::{DataFile, Dataset, Revision, Snapshot};
use crate::error::{Error, Result, failed};
use crate::store::{IN_FLIGHT, Store};
use crate::tables::{Table, rows};

/// Embeds a file of `queries/`.
macro_rules! query {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/queries/", $name, ".sql"))
    };
}
pub(crate) use query;

pub const DEFAULT_MIN_EFFECT: f64 = 0.05;

#[derive(Clone)]
pub struct Options {
    pub min_effect: f64,
    pub memory_limit: usize,
    /// A Ballista scheduler to run on.
    pub cluster: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { min_effect: DEFAULT_MIN_EFFECT, memory_limit: 2 << 30, cluster: None }
    }
}

/// Values for a query's `$name` placeholders. They enter the syntax tree, never the query's text.
pub type Parameters<'a> = &'a [(&'a str, Option<&'a str>)];

pub struct Engine {
    context: SessionContext,
    pub dataset: Dataset,
    pub snapshot: Snapshot,
    pub min_effect: f64,
}

impl Engine {
    pub async fn new(dataset: Dataset, snapshot: Snapshot, options: &Options) -> Result<Self> {
        let mut config = SessionConfig::new().with_information_schema(true);
        // Our footers are far smaller than the half a MiB that would be fetched for each.
        config.options_mut().execution.parquet.metadata_size_hint = Some(16 << 10);
        // Without this, a view would lose its ORDER BY.
        config.options_mut().sql_parser.enable_subquery_sort_elimination = false;
        let state = memory::limited(config, options.memory_limit)?;
        let mut context = SessionContext::new_with_state(
            state.with_physical_optimizer_rules(orderable::physical_rules()).build(),
        );
        if let Some(scheduler) = &options.cluster {
            context = cluster::connect(scheduler, &context, dataset.location()).await?;
        }
        let (root, objects) = dataset.store().for_engine();
        context.register_object_store(root, objects);

        functions::define(&context, options.min_effect).await?;
        Ok(Self { context, dataset, snapshot, min_effect: options.min_effect })
    }

    /// An engine whose tables are all empty, for work that needs no dataset.
    pub async fn without_dataset() -> Result<Self> {
        Self::new(Dataset::new(Store::in_memory()), Snapshot::default(), &Options::default()).await
    }

    /// Makes `name` the table as some revisions have it, in place of anything so named before.
    pub async fn bind(&self, name: &str, table: Table, revisions: &[&Revision]) -> Result<()> {
        let partitions = self.dataset.partitions(revisions).await?;
        let mut files: Vec<&DataFile> =
            partitions.iter().flat_map(|partition| partition.files(table)).collect();
        if table == Table::Packs {
            files.sort_by_key(|file| &file.path);
            files.dedup();
        }
        self.register(name, self.parquet_table(table, &files).await?)
    }

    pub fn bind_rows(&self, name: &str, rows: RecordBatch) -> Result<()> {
        self.register(name, Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?))
    }

    /// Makes `name` a view of a query.
    pub async fn bind_query(&self, name: &str, sql: &str, parameters: Parameters<'_>) -> Result<()> {
        let plan = self.plan(only_statement(sql)?, parameters).await?;
        self.register(name, Arc::new(ViewTable::new(plan, Some(sql.to_owned()))))
    }

    /// Runs a query once, and keeps its rows as `name`.
    pub async fn bind_result(&self, name: &str, sql: &str, parameters: Parameters<'_>) -> Result<()> {
        let plan = self.plan(only_statement(sql)?, parameters).await?;
        let schema = plan.schema().inner().clone();
        let batches = DataFrame::new(self.context.state(), plan).collect().await?;
        let schema = batches.first().map_or(schema, RecordBatch::schema);
        self.register(name, Arc::new(MemTable::try_new(schema, vec![batches])?))
    }

    fn register(&self, name: &str, provider: Arc<dyn TableProvider>) -> Result<()> {
        self.context.deregister_table(name)?;
        self.context.register_table(name, provider)?;
        Ok(())
    }

    async fn parquet_table(&self, table: Table, files: &[&DataFile]) -> Result<Arc<dyn TableProvider>> {
        if files.is_empty() {
            return Ok(Arc::new(MemTable::try_new(table.schema(), vec![vec![]])?));
        }
        // DataFusion takes a missing file for an empty folder, which would drop rows in silence.
        let store = self.dataset.store();
        let present = files.iter().map(async |file| match store.size(&file.path).await? {
            Some(size) if size == file.bytes => Ok(ListingTableUrl::try_new(store.url(&file.path)?, None)?),
            Some(_) => {
                Err(Error::damaged(&file.path, "has the wrong size; `kernlake verify` checks the rest"))
            }
            None => Err(Error::damaged(&file.path, "is missing; `kernlake verify` checks the rest")),
        });
        let urls = stream::iter(present.collect::<Vec<_>>()).buffered(IN_FLIGHT).try_collect().await?;
        let format = ParquetFormat::new().with_options(self.context.copied_table_options().parquet);
        let options = ListingOptions::new(Arc::new(format)).with_file_extension(".parquet");
        let config = ListingTableConfig::new_with_multi_paths(urls).with_listing_options(options);
        Ok(Arc::new(ListingTable::try_new(config.with_schema(table.schema()))?))
    }

    async fn load(&self, name: &str) -> Result<()> {
        let Some(definition) =
            catalog::definition(name).filter(|_| !self.context.table_exist(name).unwrap_or(false))
        else {
            return Ok(());
        };
        match definition {
            Definition::Stored(Table::Revisions, _) => {
                let files: Vec<_> = self.snapshot.revisions.iter().collect();
                self.register(name, self.parquet_table(Table::Revisions, &files).await?)
            }
            Definition::Stored(table, Scope::Heads) => self.bind(name, table, &self.snapshot.heads()).await,
            Definition::Stored(table, Scope::History) => {
                self.bind(name, table, &self.snapshot.all_revisions()).await
            }
            Definition::Query(sql) => Box::pin(self.bind_query(name, &sql, &[])).await,
        }
    }

    async fn plan(&self, mut statement: Statement, parameters: Parameters<'_>) -> Result<LogicalPlan> {
        fill_in(&mut statement, parameters);
        for reference in self.context.state().resolve_table_references(&statement)? {
            if reference.schema() == Some("information_schema") {
                for relation in catalog::RELATIONS {
                    self.load(relation.name).await?;
                }
            }
            self.load(reference.table()).await?;
        }
        let plan = self.context.state().statement_to_plan(statement).await?;
        let read_only =
            SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        read_only.verify_plan(&plan).map_err(|_| only_reads())?;
        Ok(plan)
    }

    /// Runs one statement of a user's.
    pub async fn stream(&self, statement: Statement) -> Result<SendableRecordBatchStream> {
        if !is_reading(&statement) {
            return Err(only_reads());
        }
        memory::execute(self.context.state(), self.plan(statement, &[]).await?).await
    }

    pub async fn batches(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<RecordBatch>> {
        let plan = self.plan(only_statement(sql)?, parameters).await?;
        Ok(DataFrame::new(self.context.state(), plan).collect().await?)
    }

    pub async fn rows<T: DeserializeOwned>(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for batch in self.batches(sql, parameters).await? {
            all.extend(rows::from_batch(&batch)?);
        }
        Ok(all)
    }

    /// The one row of a query that aggregates.
    pub async fn row<T: DeserializeOwned>(&self, sql: &str, parameters: Parameters<'_>) -> Result<T> {
        self.rows(sql, parameters).await?.pop().ok_or_else(|| failed!("a summary came out empty"))
    }

    pub async fn schema_of(&self, relation: &str) -> Result<arrow::datatypes::SchemaRef> {
        self.load(relation).await?;
        Ok(self.context.table_provider(relation).await?.schema())
    }
}

pub fn statements(sql: &str) -> Result<Vec<Statement>> {
    Ok(DFParser::parse_sql(sql)?.into())
}

fn only_statement(sql: &str) -> Result<Statement> {
    statements(sql)?.pop().ok_or_else(|| failed!("a built-in query is empty"))
}

fn only_reads() -> Error {
    failed!("`sql` only reads: it takes SELECT, EXPLAIN, DESCRIBE and SHOW. To keep a result, use --output")
}

fn is_reading(statement: &Statement) -> bool {
    use ast::Statement as Sql;
    match statement {
        Statement::Explain(explain) => is_reading(&explain.statement),
        Statement::Statement(statement) => matches!(
            **statement,
            Sql::Query(_)
                | Sql::ExplainTable { .. }
                | Sql::ShowTables { .. }
                | Sql::ShowColumns { .. }
                | Sql::ShowCreate { .. }
                | Sql::ShowFunctions { .. }
        ),
        _ => false,
    }
}

fn fill_in(statement: &mut Statement, parameters: Parameters<'_>) {
    let Statement::Statement(statement) = statement else { return };
    let _ = ast::visit_expressions_mut(statement, |expression| {
        if let ast::Expr::Value(literal) = expression
            && let ast::Value::Placeholder(placeholder) = &literal.value
            && let Some((_, value)) =
                parameters.iter().find(|(name, _)| placeholder.strip_prefix('$') == Some(name))
        {
            literal.value =
                value.map_or(ast::Value::Null, |text| ast::Value::SingleQuotedString(text.into()));
        }
        ControlFlow::<()>::Continue(())
    });
}
