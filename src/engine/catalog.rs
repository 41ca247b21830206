//! The tables and views that SQL sees, and their documentation.

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::errors::EngineError;
use super::query::Query;
use super::{Engine, FindTrends, Options};
use crate::base::error::{Error, Result};
use crate::base::words;
use crate::engine::query;
use crate::model::layout::file_name;
use crate::tables::{Audience, Key, Table};

#[derive(Clone, Copy)]
pub enum Extent {
    Heads,
    History,
    /// See [`Engine::recorded_at`].
    Recorded,
    /// The revisions that are the newest to have some host.
    LastSeen,
}

#[derive(Deserialize)]
pub struct NewestHost {
    pub source: String,
    pub host: String,
    pub revision: String,
}

pub enum Definition {
    Stored(Table, Extent),
    View(Query),
}

/// Each goes by its file's name. It opens with a comment that gives its grain, and then a line
/// `name: meaning` for each column that is its own. One that has a table's name stands in for it.
static VIEWS: &[Query] = &[
    query!("tables/runs"),
    query!("tables/run_history"),
    query!("tables/files"),
    query!("tables/samples"),
    query!("views/speedups"),
    query!("views/speedup_summary"),
    query!("views/best_modes"),
    query!("views/coverage"),
    query!("views/noisy_runs"),
    query!("views/drifted_runs"),
    query!("views/measurements"),
    query!("views/latest_runs"),
    query!("views/leaderboard"),
    EFFICIENCY,
];

pub const WITHDRAWN: Query = query!("transform/withdrawn");

pub const PAIRED_RUNS: Query = query!("staging/paired_runs");

pub const TIP_RUNS: Query = query!("staging/tip_runs");

pub const EFFICIENCY: Query = query!("views/efficiency");
pub const WORK: Query = query!("staging/work");
pub const RATES: Query = query!("staging/rates");
pub const NEWEST_HOSTS: Query<NewestHost> = query!("staging/newest_hosts");

/// Views that only built-in queries use.
static STAGING: &[Query] = &[
    PAIRED_RUNS,
    TIP_RUNS,
    WORK,
    RATES,
    query!("staging/newest_hosts"),
    query!("staging/newest_runs"),
    query!("staging/scored_samples"),
];

fn name_of(view: &Query) -> &'static str {
    file_name(view.name)
}

pub fn view(name: &str) -> Option<&'static Query> {
    VIEWS
        .iter()
        .chain(STAGING)
        .find(|view| name_of(view) == name)
}

fn table(name: &str) -> Option<Table> {
    Table::ALL
        .iter()
        .copied()
        .find(|table| table.name() == name)
}

/// The tables, then the views.
pub fn public_names() -> Vec<&'static str> {
    let tables = Table::ALL
        .iter()
        .filter(|table| table.descriptor().audience != Audience::Internal);
    let tables = tables
        .map(|table| table.name())
        .filter(|name| view(name).is_none());
    let mut names: Vec<&str> = tables.chain(VIEWS.iter().map(name_of)).collect();
    names.sort_by_key(|name| !["runs", "run_history"].contains(name));
    names
}

pub fn no_such_table(name: &str) -> Error {
    let mut hint = words::suggestion(name, public_names());
    if hint.is_empty() {
        hint = "; `kernlake tables` lists them".into();
    }
    EngineError::NoSuchTable {
        name: name.into(),
        hint,
    }
    .into()
}

/// Besides the public names, built-in queries use a table's name after `head_`, `recorded_` or `last_seen_` for
/// another [`Extent`], and after `stored_` for its rows without the view that stands in for it.
pub fn definition(name: &str) -> Option<Definition> {
    if let Some(view) = view(name) {
        return Some(Definition::View(view.clone()));
    }
    let unprefixed = name.strip_prefix("stored_").unwrap_or(name);
    let extents = [
        ("head_", Extent::Heads),
        ("recorded_", Extent::Recorded),
        ("last_seen_", Extent::LastSeen),
        ("", Extent::History),
    ];
    let (table, extent) = extents
        .into_iter()
        .find_map(|(prefix, extent)| Some((table(unprefixed.strip_prefix(prefix)?)?, extent)))?;
    match table.descriptor().key {
        Key::Digest(key) if name == unprefixed => {
            Some(Definition::View(without_copies(table, name, key)))
        }
        _ => Some(Definition::Stored(table, extent)),
    }
}

/// Copies of a row differ at most in their names, and the first in order is kept.
pub(super) fn without_copies(table: Table, name: &str, key: &str) -> Query {
    let sortable = table
        .columns()
        .iter()
        .filter(|column| column.name != key && !column.kind.data_type().is_nested());
    let order = sortable
        .map(|column| column.name)
        .collect::<Vec<_>>()
        .join(", ");
    let numbered = format!(
        "SELECT *, row_number() OVER (PARTITION BY {key} ORDER BY {order}) AS copy FROM stored_{name}"
    );
    Query::generated(
        table.name(),
        format!("SELECT * EXCEPT (copy) FROM ({numbered}) WHERE copy = 1"),
    )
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

fn header(sql: &str) -> impl Iterator<Item = &str> {
    sql.lines()
        .map_while(|line| line.strip_prefix("--"))
        .map(str::trim)
}

async fn describe(engine: &Engine, name: &'static str) -> Result<Description> {
    let sql = view(name).map_or("", |view| &view.sql);
    let of_runs = view("runs").map_or("", |view| &view.sql);
    let meaning = |column: &str| {
        let own = header(sql)
            .chain(header(of_runs))
            .find_map(|line| line.strip_prefix(column)?.strip_prefix(": "));
        let mut stored = table(name)
            .into_iter()
            .chain(Table::ALL.iter().copied())
            .flat_map(Table::columns);
        own.or_else(|| {
            stored
                .find(|stored| stored.name == column)
                .map(|stored| stored.meaning)
        })
    };
    let schema = engine.relation(name).await?.schema();
    let columns = schema.fields().iter().map(|field| ColumnDescription {
        name: field.name().clone(),
        type_name: type_name(field.data_type()),
        meaning: meaning(field.name()).unwrap_or_default(),
    });
    let grain = match table(name) {
        Some(table) if sql.is_empty() => table.descriptor().grain,
        _ => header(sql).next().unwrap_or_default(),
    };
    let is_view = view(name).is_some_and(|view| view.name.starts_with("views/"));
    Ok(Description {
        name,
        kind: if is_view { "view" } else { "table" },
        grain,
        columns: columns.collect(),
    })
}

/// Describes every table and view. It needs no dataset, as the schemas are the program's own.
pub async fn describe_all(trends: FindTrends) -> Result<Vec<Description>> {
    let engine = Engine::without_dataset(&Options {
        trends: Some(trends),
        ..Options::default()
    })
    .await?;
    let mut descriptions = Vec::new();
    for name in public_names() {
        descriptions.push(describe(&engine, name).await?);
    }
    Ok(descriptions)
}
