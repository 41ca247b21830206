//! What queries read: a table at some revisions, or whatever a name of the catalog stands for.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::common::TableReference;
use datafusion::logical_expr::lit;

use super::catalog::{self, Definition, Extent};
use super::{Engine, Relation, TrendTables, limits, trials};
use crate::base::error::Result;
use crate::dataset::Revision;
use crate::model::faults;
use crate::tables::{Table, columns};

impl Engine {
    /// The runs of some revisions.
    pub async fn runs_at(&self, revisions: &[&Revision]) -> Result<Relation> {
        self.table_at(Table::Runs, revisions).await
    }

    /// The same without most of those that are only carried over, which in a fleet is nearly all of them.
    ///
    /// It has each run at the revision that stored it, and all runs of a head and of a revision that lacks a parent.
    pub async fn recorded_at(&self, revisions: &[&Revision]) -> Result<Relation> {
        let whole = self.snapshot.heads_and_orphans();
        let runs = self
            .put_together(Table::Runs, revisions, Some(&whole))
            .await?;
        self.mark_withdrawn(&runs).await
    }

    /// Adds the column `withdrawn` to runs or baselines. Those that the engine reads have it already.
    pub async fn mark_withdrawn(&self, rows: &Relation) -> Result<Relation> {
        // Without notes, no query need even read the ids.
        if self.snapshot.files(Table::NotedMeasurements).is_empty() {
            let rows = self.context.read_table(rows.0.clone())?;
            return Ok(Relation(
                rows.with_column("withdrawn", lit(false))?.into_view(),
            ));
        }
        Box::pin(
            self.query(&catalog::WITHDRAWN)
                .with("unmarked", rows)
                .view(),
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
        let rows = if table.is_in_parts() {
            self.put_together(table, revisions, None).await?
        } else if table == Table::Packs {
            let files = self.dataset.files(revisions, table).await?;
            self.parquet_table(table.schema(), &files).await?
        } else {
            let files = self.snapshot.files(table);
            self.parquet_table(table.schema(), &files).await?
        };
        match table {
            Table::Runs | Table::Baselines => self.mark_withdrawn(&rows).await,
            _ => Ok(rows),
        }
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
    pub(super) async fn find(&self, name: &str) -> Result<Option<Relation>> {
        let reference = TableReference::bare(name);
        if let Ok(loaded) = self.context.table_provider(reference).await {
            return Ok(Some(Relation(loaded)));
        }
        let relation = match catalog::definition(name) {
            None => return Ok(None),
            Some(Definition::View(view)) => Box::pin(self.query(&view).view()).await?,
            Some(Definition::Stored(table, extent)) => match table {
                Table::Changes | Table::Incidents => return self.trend_table(table).await,
                Table::Trials => Box::pin(trials::table(self)).await?,
                Table::Costs => Box::pin(limits::costs(self)).await?,
                Table::Peaks => limits::peaks(self)?,
                Table::KnownFaults => Relation::of_rows(table, &faults::KNOWN)?,
                _ => self.stored(table, extent).await?,
            },
        };
        self.context.register_table(name, relation.0.clone())?;
        Ok(Some(relation))
    }

    /// The two are worked out together, so both are kept.
    async fn trend_table(&self, table: Table) -> Result<Option<Relation>> {
        let Some(find_trends) = self.trends else {
            return Ok(None);
        };
        let TrendTables { changes, incidents } = find_trends(self).await?;
        self.bind(Table::Changes.name(), &changes)?;
        self.bind(Table::Incidents.name(), &incidents)?;
        Ok(Some(match table {
            Table::Changes => changes,
            _ => incidents,
        }))
    }

    pub async fn relation(&self, name: &str) -> Result<Relation> {
        self.find(name)
            .await?
            .ok_or_else(|| catalog::no_such_table(name))
    }
}
