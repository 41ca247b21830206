//! The DataFusion session over one snapshot. Tables and views are loaded when a query names them.

mod call;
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
mod parts;
mod planner;
mod query;
mod relations;
mod statements;
mod streamed;
mod trials;
mod user_tables;

use std::collections::HashSet;

use datafusion::prelude::{SessionConfig, SessionContext};
use futures::future::LocalBoxFuture;
use tokio::sync::{Mutex, OnceCell};

pub(crate) use self::query::query;
pub use self::query::{Query, Relation};
pub use self::statements::statements;
use crate::base::error::Result;
use crate::dataset::{Dataset, Snapshot};
use crate::store::Store;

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
    trends: Option<FindTrends>,
    /// The paths of the files that have been found sound.
    checked: Mutex<HashSet<String>>,
}

impl Engine {
    pub async fn new(dataset: Dataset, snapshot: Snapshot, options: &Options) -> Result<Self> {
        let mut config = SessionConfig::new().with_information_schema(true);
        let settings = config.options_mut();
        // Our footers are far smaller than the half a MiB that would be fetched for each.
        settings.execution.parquet.metadata_size_hint = Some(16 << 10);
        // Without this, a view would lose its ORDER BY.
        settings.sql_parser.enable_subquery_sort_elimination = false;
        if options.is_serial {
            config = config.with_target_partitions(1);
        }
        // A cluster plans for itself.
        if options.cluster.is_none() {
            config.options_mut().optimizer.use_statistics_registry = true;
            memory::share_join_tables(&mut config, options.memory_limit);
        }
        let state = memory::limited(config, options.memory_limit)?;
        let state = state
            .with_physical_optimizer_rules(planner::rules())
            .with_statistics_registry(planner::estimates());
        let context = SessionContext::new_with_state(state.build());
        let (root, objects) = dataset.store().for_engine();
        context.register_object_store(root, objects);

        let facts =
            functions::Facts::load(&dataset, &snapshot, options.min_effect, options.assume_fp32)
                .await?;
        functions::define(&context, &facts).await?;
        let cluster = match &options.cluster {
            Some(scheduler) => {
                Some(cluster::connect(scheduler, &context, dataset.location()).await?)
            }
            None => None,
        };
        Ok(Self {
            context,
            cluster,
            dataset,
            snapshot,
            min_effect: options.min_effect,
            assume_fp32: options.assume_fp32,
            trends: options.trends,
            checked: Mutex::default(),
        })
    }

    /// An engine whose tables are all empty, for work that needs no dataset.
    pub async fn without_dataset(options: &Options) -> Result<Self> {
        let dataset = Dataset::new(Store::in_memory());
        Self::new(dataset, Snapshot::default(), options).await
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
}
