//! The DataFusion session over one snapshot. Tables and views are loaded when a query names them.

pub mod catalog;
pub mod checks;
mod citing;
mod cluster;
pub mod duckdb;
mod errors;
mod files;
mod functions;
pub mod limits;
mod memory;
mod orderable;
mod parts;
mod scope;
mod statements;
mod streamed;
mod trials;
mod user_tables;

use std::collections::{BTreeSet, HashSet};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::common::TableReference;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::context::SQLOptions;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use futures::future::LocalBoxFuture;
use tokio::sync::{Mutex, OnceCell};

use self::catalog::{Definition, Extent};
use self::scope::Call;
pub(crate) use self::scope::query;
pub use self::scope::{Query, Relation};
pub use self::statements::statements;
use self::statements::{is_reading, only_reads};
use crate::base::error::Result;
use crate::dataset::{Dataset, Revision, Snapshot};
use crate::model::faults;
use crate::store::Store;
use crate::tables::{Table, columns};

pub const DEFAULT_MIN_EFFECT: f64 = 0.05;

pub struct TrendTables {
    pub changes: Relation,
    pub incidents: Relation,
}

pub type FindTrends = fn(&Engine) -> LocalBoxFuture<'_, Result<TrendTables>>;

#[derive(Clone)]
pub struct Options {
    pub min_effect: f64,
    pub memory_limit: usize,
    /// Whether a precision that nothing states counts as fp32.
    pub assume_fp32: bool,
    /// A Ballista scheduler to run on.
    pub cluster: Option<String>,
    /// Whether each query keeps to one core, which also keeps rows in their order.
    pub is_serial: bool,
    /// A later stage works out these two tables. Without it, no query can name them.
    pub trends: Option<FindTrends>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            min_effect: DEFAULT_MIN_EFFECT,
            memory_limit: 2 << 30,
            assume_fp32: false,
            cluster: None,
            is_serial: false,
            trends: None,
        }
    }
}

pub struct Engine {
    context: SessionContext,
    cluster: Option<SessionContext>,
    pub dataset: Dataset,
    pub snapshot: Snapshot,
    pub min_effect: f64,
    pub assume_fp32: bool,
    /// The ids of the withdrawn measurements.
    pub withdrawn: BTreeSet<String>,
    trends: Option<FindTrends>,
    /// The paths of the files that have been found sound.
    checked: Mutex<HashSet<String>>,
}

impl Engine {
    pub async fn new(dataset: Dataset, snapshot: Snapshot, options: &Options) -> Result<Self> {
        let mut config = SessionConfig::new().with_information_schema(true);
        // Our footers are far smaller than the half a MiB that would be fetched for each.
        config.options_mut().execution.parquet.metadata_size_hint = Some(16 << 10);
        // DataFusion's two plans disagree on whether `IS TRUE` can be null, and would refuse to aggregate `withdrawn`.
        config
            .options_mut()
            .execution
            .skip_physical_aggregate_schema_check = true;
        // Without this, a view would lose its ORDER BY.
        config
            .options_mut()
            .sql_parser
            .enable_subquery_sort_elimination = false;
        if options.is_serial {
            config = config.with_target_partitions(1);
        }
        // A cluster plans for itself.
        if options.cluster.is_none() {
            memory::share_join_tables(&mut config, options.memory_limit);
        }
        let state = memory::limited(config, options.memory_limit)?;
        let state = state.with_physical_optimizer_rules(orderable::physical_rules());
        let context = SessionContext::new_with_state(state.build());
        let (root, objects) = dataset.store().for_engine();
        context.register_object_store(root, objects);

        let facts = functions::Facts::load(&dataset, &snapshot, options).await?;
        functions::define(&context, &facts).await?;
        let cluster = match &options.cluster {
            Some(scheduler) => {
                Some(cluster::connect(scheduler, &context, dataset.location()).await?)
            }
            None => None,
        };
        let withdrawn = facts.withdrawn;
        Ok(Self {
            context,
            cluster,
            dataset,
            snapshot,
            min_effect: options.min_effect,
            assume_fp32: options.assume_fp32,
            withdrawn,
            trends: options.trends,
            checked: Mutex::default(),
        })
    }

    /// An engine whose tables are all empty, for work that needs no dataset.
    pub async fn without_dataset(options: &Options) -> Result<Self> {
        Self::new(
            Dataset::new(Store::in_memory()),
            Snapshot::default(),
            options,
        )
        .await
    }

    /// The same for jobs that run side by side, each on batches of its own.
    pub async fn for_batches() -> Result<&'static Self> {
        static ENGINE: OnceCell<Engine> = OnceCell::const_new();
        let options = Options {
            is_serial: true,
            ..Options::default()
        };
        ENGINE
            .get_or_try_init(|| Self::without_dataset(&options))
            .await
    }

    /// Starts a run of a built-in query.
    pub fn query<Row>(&self, query: &Query<Row>) -> Call<'_, Row> {
        Call::new(self, query)
    }

    /// The runs of some revisions.
    pub async fn runs_at(&self, revisions: &[&Revision]) -> Result<Relation> {
        self.table_at(Table::Runs, revisions).await
    }

    /// The same without most of those that are only carried over, which in a fleet is nearly all of them.
    ///
    /// It has each run at the revision that stored it, and all runs of a head and of a revision that lacks a parent.
    pub async fn recorded_at(&self, revisions: &[&Revision]) -> Result<Relation> {
        self.put_together(
            Table::Runs,
            revisions,
            Some(&self.snapshot.heads_and_orphans()),
        )
        .await
    }

    /// Runs with the keys that they pair by.
    pub async fn paired(&self, runs: &Relation) -> Result<Relation> {
        self.query(&catalog::PAIRED_RUNS)
            .with("runs", runs)
            .view()
            .await
    }

    /// Runs with `tip_drift`.
    pub async fn at_tip(&self, runs: &Relation) -> Result<Relation> {
        self.query(&catalog::TIP_RUNS)
            .with("runs", runs)
            .view()
            .await
    }

    /// The rows of a table that is keyed by a digest, each once.
    pub async fn distinct_at(&self, table: Table, revisions: &[&Revision]) -> Result<Relation> {
        let query = catalog::without_copies(table, "copies", table.key().unwrap_or_default());
        self.query(&query)
            .with("stored_copies", &self.table_at(table, revisions).await?)
            .view()
            .await
    }

    pub async fn table_at(&self, table: Table, revisions: &[&Revision]) -> Result<Relation> {
        if table.is_in_parts() {
            return self.put_together(table, revisions, None).await;
        }
        let files = match table {
            Table::Packs => self.dataset.files(revisions, table).await?,
            _ => self.snapshot.files(table),
        };
        self.parquet_table(table.schema(), &files).await
    }

    async fn stored(&self, table: Table, extent: Extent) -> Result<Relation> {
        let mut revisions = self.snapshot.all_revisions();
        match extent {
            Extent::Heads => revisions = self.snapshot.heads(),
            Extent::History => {}
            Extent::Recorded => return self.recorded_at(&revisions).await,
            Extent::LastSeen => {
                let rows = Box::pin(self.query(&catalog::NEWEST_HOSTS).rows()).await?;
                let last_seen = HashSet::<_>::from_iter(rows.iter().map(|row| &row.revision));
                revisions.retain(|revision| last_seen.contains(&revision.id));
            }
        }
        self.table_at(table, &revisions).await
    }

    /// The rows of a small relation that has a table's columns, with the table's types.
    pub async fn batch_of(&self, table: Table, rows: &Relation) -> Result<RecordBatch> {
        let (schema, mut batches) = (table.schema(), Vec::new());
        for batch in self.context.read_table(rows.0.clone())?.collect().await? {
            batches.push(columns::conform(&batch, &schema)?);
        }
        Ok(concat_batches(&schema, &batches)?)
    }

    /// Has a name stand for a relation, in users' queries and in the views. No view may be loaded yet.
    pub fn bind(&self, name: &str, relation: &Relation) -> Result<()> {
        self.context
            .register_table(TableReference::bare(name), relation.0.clone())?;
        Ok(())
    }

    /// A table or view of the catalog. `None` if it has none of that name.
    async fn find(&self, name: &str) -> Result<Option<Relation>> {
        if let Ok(loaded) = self
            .context
            .table_provider(TableReference::bare(name))
            .await
        {
            return Ok(Some(Relation(loaded)));
        }
        let relation = match catalog::definition(name) {
            None => return Ok(None),
            Some(Definition::Stored(table @ (Table::Changes | Table::Incidents), _)) => {
                let Some(find_trends) = self.trends else {
                    return Ok(None);
                };
                let TrendTables { changes, incidents } = find_trends(self).await?;
                self.bind(Table::Changes.name(), &changes)?;
                self.bind(Table::Incidents.name(), &incidents)?;
                return Ok(Some(if table == Table::Changes {
                    changes
                } else {
                    incidents
                }));
            }
            Some(Definition::Stored(Table::Trials, _)) => Box::pin(trials::table(self)).await?,
            Some(Definition::Stored(Table::Costs, _)) => Box::pin(limits::costs(self)).await?,
            Some(Definition::Stored(Table::Peaks, _)) => limits::peaks(self)?,
            Some(Definition::Stored(Table::KnownFaults, _)) => {
                Relation::of_rows(Table::KnownFaults, &faults::KNOWN)?
            }
            Some(Definition::Stored(table, extent)) => self.stored(table, extent).await?,
            Some(Definition::View(view)) => Box::pin(self.query(&view).view()).await?,
        };
        self.context.register_table(name, relation.0.clone())?;
        Ok(Some(relation))
    }

    pub async fn relation(&self, name: &str) -> Result<Relation> {
        self.find(name)
            .await?
            .ok_or_else(|| catalog::no_such_table(name))
    }

    /// Runs one statement of a user's.
    pub async fn stream(&self, statement: Statement) -> Result<SendableRecordBatchStream> {
        if !is_reading(&statement) {
            return Err(only_reads());
        }
        let state = self.context.state();
        for reference in state.resolve_table_references(&statement)? {
            let name = reference.table();
            if reference.schema() == Some("information_schema") {
                for public in catalog::public_names() {
                    self.relation(public).await?;
                }
            } else if !state.table_functions().contains_key(name) && name != "unnest" {
                self.relation(name).await?;
            }
        }
        let plan = state.statement_to_plan(statement).await?;
        let read_only = SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false);
        read_only.verify_plan(&plan).map_err(|_| only_reads())?;
        match &self.cluster {
            Some(cluster) if cluster::can_run(&state.optimize(&plan)?)? => {
                memory::execute(cluster.state(), plan).await
            }
            _ => memory::execute(state, plan).await,
        }
    }
}
