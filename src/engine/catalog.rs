//! The tables and views that SQL sees, and their documentation.

use std::borrow::Cow;

use arrow::datatypes::DataType;
use serde::Serialize;

use super::{Engine, query};
use crate::error::Result;
use crate::tables::Table;

#[derive(Clone, Copy)]
pub enum Scope {
    Heads,
    History,
}

pub enum Definition {
    Stored(Table, Scope),
    Query(Cow<'static, str>),
}

enum Body {
    Stored(Table, Scope, &'static str),
    /// A table whose SQL opens with a comment that gives its grain.
    Joined(Table, &'static str),
    /// Likewise, followed by a line `name: meaning` for each column that is its own.
    View(&'static str),
}

pub struct Relation {
    pub name: &'static str,
    body: Body,
}

const fn stored(name: &'static str, table: Table, scope: Scope, grain: &'static str) -> Relation {
    Relation { name, body: Body::Stored(table, scope, grain) }
}

const fn view(name: &'static str, sql: &'static str) -> Relation {
    Relation { name, body: Body::View(sql) }
}

pub const RELATIONS: &[Relation] = &[
    stored(
        "runs",
        Table::Runs,
        Scope::Heads,
        "One row per entry at each source's head, by `source` and `external_id`.",
    ),
    stored("run_history", Table::Runs, Scope::History, "One row per entry of every revision held."),
    stored("workloads", Table::Workloads, Scope::History, "One row per workload digest."),
    stored("environments", Table::Environments, Scope::History, "One row per environment digest."),
    stored("implementations", Table::Implementations, Scope::History, "One row per implementation digest."),
    stored("protocols", Table::Protocols, Scope::History, "One row per protocol digest."),
    stored(
        "objects",
        Table::Objects,
        Scope::History,
        "One row per manifest of an operation, workload, implementation or protocol.",
    ),
    stored("hosts", Table::Hosts, Scope::History, "One row per source, revision and host."),
    stored("revisions", Table::Revisions, Scope::History, "One row per source and revision held."),
    stored("findings", Table::Findings, Scope::History, "One row per cause in a file or a revision."),
    Relation { name: "files", body: Body::Joined(Table::Files, query!("tables/files")) },
    view("speedups", query!("views/speedups")),
    view("speedup_summary", query!("views/speedup_summary")),
    view("best_modes", query!("views/best_modes")),
    view("coverage", query!("views/coverage")),
    view("noisy_runs", query!("views/noisy_runs")),
    view("drifted_runs", query!("views/drifted_runs")),
    view("measurements", query!("views/measurements")),
];

/// Besides the public names, built-in queries use `stored_<table>` for the files of all revisions
/// as they are, and `head_<table>` for a table at the heads.
pub fn definition(name: &str) -> Option<Definition> {
    let table_after =
        |prefix| Table::ALL.into_iter().find(|table| name.strip_prefix(prefix) == Some(table.name()));
    if let Some(table) = table_after("stored_") {
        return Some(Definition::Stored(table, Scope::History));
    }
    if let Some(table) = table_after("stored_head_") {
        return Some(Definition::Stored(table, Scope::Heads));
    }
    let (table, scope) = match table_after("head_") {
        Some(table) => (table, Scope::Heads),
        None => match RELATIONS.iter().find(|relation| relation.name == name)?.body {
            Body::Stored(table, scope, _) => (table, scope),
            Body::Joined(_, sql) | Body::View(sql) => return Some(Definition::Query(sql.into())),
        },
    };
    if !table.is_keyed_by_digest() {
        return Some(Definition::Stored(table, scope));
    }
    // Copies of a row differ at most in their names, and the first in order is kept.
    let columns = table.columns().iter().filter(|column| !column.kind.data_type().is_nested());
    let order: Vec<&str> = columns.map(|column| column.name).collect();
    Some(Definition::Query(Cow::Owned(format!(
        "SELECT * EXCEPT (copy) FROM (SELECT *, row_number() OVER (PARTITION BY {} ORDER BY {}) AS copy \
         FROM stored_{name}) WHERE copy = 1",
        order[0],
        order[1..].join(", "),
    ))))
}

#[derive(Serialize)]
pub struct Description {
    pub name: &'static str,
    pub kind: &'static str,
    pub grain: &'static str,
    pub columns: Vec<ColumnDescription>,
}

#[derive(Serialize)]
pub struct ColumnDescription {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: &'static str,
    pub meaning: &'static str,
}

fn type_name(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Boolean => "boolean",
        DataType::Timestamp(..) => "timestamp",
        DataType::Binary | DataType::BinaryView => "bytes",
        other if other.is_integer() => "integer",
        other if other.is_floating() => "double",
        other if other.is_nested() => "list",
        _ => "text",
    }
}

impl Relation {
    pub async fn describe(&self, engine: &Engine) -> Result<Description> {
        let (table, sql, grain) = match self.body {
            Body::Stored(table, _, grain) => (Some(table), "", Some(grain)),
            Body::Joined(table, sql) => (Some(table), sql, None),
            Body::View(sql) => (None, sql, None),
        };
        let header = sql.lines().map_while(|line| line.strip_prefix("--")).map(str::trim);
        let meaning = |name: &str| {
            let own = header.clone().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
            let mut stored = table.into_iter().chain(Table::ALL).flat_map(Table::columns);
            own.or_else(|| stored.find(|column| column.name == name).map(|column| column.meaning))
        };
        let schema = engine.schema_of(self.name).await?;
        let columns = schema.fields().iter().map(|field| ColumnDescription {
            name: field.name().clone(),
            type_name: type_name(field.data_type()),
            meaning: meaning(field.name()).unwrap_or_default(),
        });
        Ok(Description {
            name: self.name,
            kind: if table.is_some() { "table" } else { "view" },
            grain: grain.or(header.clone().next()).unwrap_or_default(),
            columns: columns.collect(),
        })
    }
}

/// Describes every table and view. It needs no dataset, as the schemas are the program's own.
pub async fn describe_all() -> Result<Vec<Description>> {
    let engine = Engine::without_dataset().await?;
    let mut descriptions = Vec::new();
    for relation in RELATIONS {
        descriptions.push(relation.describe(&engine).await?);
    }
    Ok(descriptions)
}
