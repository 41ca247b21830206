//! SQL that gives DuckDB the stored tables of one snapshot.

use super::{Query, catalog, functions, query};
use crate::base::error::Result;
use crate::dataset::{Dataset, Revision, Snapshot};
use crate::tables::{Audience, Key, Kind, Scope, Table};

const STANDING_SPEEDUPS: Query = query!("commands/standing_speedups");

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Text => "VARCHAR",
        Kind::Texts => "VARCHAR[]",
        Kind::Integer => "BIGINT",
        Kind::Float => "DOUBLE",
        Kind::Flag => "BOOLEAN",
        Kind::Time => "TIMESTAMPTZ",
        Kind::Bytes => "BLOB",
        Kind::Inputs => "STRUCT(name VARCHAR, shape BIGINT[], dtype VARCHAR)[]",
        Kind::NamedIntegers => "STRUCT(name VARCHAR, value BIGINT)[]",
        Kind::NamedFloats => "STRUCT(name VARCHAR, value DOUBLE)[]",
    }
}

/// DuckDB takes a path for a pattern, in which a character in brackets is itself.
fn path_literal(path: &str) -> String {
    let escaped = path.chars().map(|c| {
        if "*?[".contains(c) {
            format!("[{c}]")
        } else {
            c.to_string()
        }
    });
    format!("'{}'", String::from_iter(escaped).replace('\'', "''"))
}

async fn view(
    dataset: &Dataset,
    snapshot: &Snapshot,
    (name, table): (&str, Table),
    revisions: &[&Revision],
) -> Result<String> {
    let mut paths = Vec::new();
    for file in dataset.files(snapshot, revisions, table).await? {
        let url = dataset.store().url(&file.path)?;
        let path = url.to_file_path().ok().filter(|_| url.scheme() == "file");
        paths.push(path_literal(&path.map_or_else(
            || url.to_string(),
            |path| path.display().to_string(),
        )));
    }
    // An empty select gives the columns, also those that older files lack.
    let columns = table
        .columns()
        .iter()
        .map(|column| format!("NULL::{} AS \"{}\"", type_name(column.kind), column.name));
    let mut select = format!("SELECT {} WHERE false", Vec::from_iter(columns).join(", "));
    if !paths.is_empty() {
        let options = "union_by_name = true, hive_partitioning = false";
        select += &format!(
            "\nUNION ALL BY NAME FROM read_parquet([\n  {}\n], {options})",
            paths.join(",\n  ")
        );
    }
    if let Key::Digest(key) = table.descriptor().key {
        select = format!("SELECT DISTINCT ON ({key}) * FROM ({select}) ORDER BY ALL");
    }
    Ok(format!("CREATE OR REPLACE VIEW {name} AS {select};\n"))
}

pub async fn script(dataset: &Dataset, snapshot: &Snapshot) -> Result<String> {
    let mut script = format!(
        "-- Snapshot {}. These views work until `kernlake gc` drops it.\n",
        snapshot.number
    );
    let (heads, all) = (snapshot.heads(), snapshot.all_revisions());
    for table in Table::ALL.iter().copied() {
        let descriptor = table.descriptor();
        let views = match table {
            Table::Runs => vec![("runs", &heads), ("run_history", &all)],
            Table::Speedups => vec![("stored_speedups", &heads)],
            Table::Files => vec![("stored_files", &all)],
            Table::Packs => vec![("stored_packs", &all)],
            _ if descriptor.audience == Audience::Internal
                || descriptor.scope == Scope::Computed =>
            {
                Vec::new()
            }
            _ => vec![(table.name(), &all)],
        };
        for (name, revisions) in views {
            script += &view(dataset, snapshot, (name, table), revisions).await?;
        }
    }
    for (name, revisions) in functions::revision_sets(Some(snapshot)) {
        let listed = Vec::from_iter(
            revisions
                .iter()
                .map(|id| format!("'{}'", id.replace('\'', "''"))),
        )
        .join(", ");
        script += &format!(
            "CREATE OR REPLACE MACRO {name}(id) AS list_contains([{listed}]::VARCHAR[], id);\n"
        );
    }
    for (name, query) in ["files", "measurements"]
        .into_iter()
        .filter_map(|name| Some((name, catalog::view(name)?)))
    {
        script += &format!(
            "CREATE OR REPLACE VIEW {name} AS\n{};\n",
            query.sql.trim_end()
        );
    }
    script += &format!(
        "CREATE OR REPLACE VIEW speedups AS\n{};\n",
        STANDING_SPEEDUPS.sql.trim_end()
    );
    Ok(script)
}
