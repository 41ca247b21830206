//! Puts a table together from its [parts](crate::dataset::parts), as a join of `contents` and the stored rows.

use std::collections::BTreeSet;

use datafusion::logical_expr::{Expr, col, lit};
use datafusion::prelude::DataFrame;

use super::citing::cite;
use super::{Engine, Query, Relation};
use crate::base::error::Result;
use crate::dataset::{DataFile, Revision};
use crate::tables::{Key, Table};

/// The join of two tables of those names, in SQL that DuckDB takes too. The columns that cite a revision are as stored.
pub fn join_sql(table: Table, contents: &str, stored: &str) -> String {
    let mut columns = Vec::new();
    for column in table.columns().iter().chain(table.hidden_columns()) {
        columns.push(match column.name {
            name @ ("source" | "revision" | "observed_at") => format!("held.{name}"),
            "carried_over" => "stored.carried_over OR (NOT held.is_new AND stored.status = 'passed') AS carried_over".into(),
            name => format!("stored.\"{name}\""),
        });
    }
    let held = match table.descriptor().key {
        Key::Digest(_) => format!("(SELECT DISTINCT member, cited_commit FROM {contents})"),
        _ => contents.into(),
    };
    let columns = columns.join(", ");
    format!(
        "SELECT {columns}, held.cited_commit FROM {held} AS held JOIN {stored} AS stored ON stored.part = held.member"
    )
}

/// The parts of `contents` that list the revisions' parts.
pub fn contents_of(revisions: &[&Revision]) -> BTreeSet<i64> {
    revisions
        .iter()
        .filter_map(|revision| revision.contents)
        .collect()
}

/// A test for the rows of some parts in some files. It lists the wanted ones or the others, whichever are fewer.
fn is_among(wanted: &BTreeSet<i64>, files: &[DataFile]) -> Expr {
    let present = files
        .iter()
        .flat_map(|file| file.parts.iter().cloned().flatten());
    let others = Vec::from_iter(present.filter(|part| !wanted.contains(part)));
    if others.len() < wanted.len() {
        col("part").in_list(others.into_iter().map(lit).collect(), true)
    } else {
        col("part").in_list(wanted.iter().copied().map(lit).collect(), false)
    }
}

impl Engine {
    /// The runs of the hosts with some names. Unlike a join, this skips the files that have none of them.
    pub fn of_hosts<'a>(
        &self,
        runs: &Relation,
        hosts: impl Iterator<Item = &'a str>,
    ) -> Result<Relation> {
        self.filter(runs, col("host").in_list(hosts.map(lit).collect(), false))
    }

    fn filter(&self, rows: &Relation, is_wanted: Expr) -> Result<Relation> {
        let rows = self.context.read_table(rows.0.clone())?.filter(is_wanted)?;
        Ok(Relation(rows.into_view()))
    }

    /// With `whole`, the other revisions give only the parts that they stored.
    pub(super) async fn put_together(
        &self,
        table: Table,
        revisions: &[&Revision],
        whole: Option<&[&Revision]>,
    ) -> Result<Relation> {
        let (in_parts, older): (Vec<&Revision>, Vec<&Revision>) = revisions
            .iter()
            .partition(|revision| revision.contents.is_some());
        let files = self.dataset.files(&older, table).await?;
        let as_stored = self.parquet_table(table.schema(), &files).await?;
        if in_parts.is_empty() {
            return Ok(as_stored);
        }
        let joined = self.join(table, &in_parts, whole).await?;
        let mut rows = cite(&self.dataset, table, &in_parts, joined).await?;
        if !older.is_empty() {
            rows = rows.union(self.context.read_table(as_stored.0)?)?;
        }
        Ok(Relation(rows.into_view()))
    }

    async fn join(
        &self,
        table: Table,
        revisions: &[&Revision],
        whole: Option<&[&Revision]>,
    ) -> Result<DataFrame> {
        let files = self.dataset.files(revisions, Table::Contents).await?;
        let mut is_wanted = is_among(&contents_of(revisions), &files);
        if let Some(whole) = whole {
            is_wanted = is_wanted.and(col("is_new").or(is_among(&contents_of(whole), &files)));
        }
        let contents = self
            .parquet_table(Table::Contents.stored_schema(), &files)
            .await?;
        let files = self.dataset.files(revisions, table).await?;
        let stored = self.parquet_table(table.stored_schema(), &files).await?;
        let query: Query = Query::generated(table.name(), join_sql(table, "contents", "stored"));
        let call = self
            .query(&query)
            .with("contents", &self.filter(&contents, is_wanted)?)
            .with("stored", &stored);
        Box::pin(call.plan()).await
    }
}
