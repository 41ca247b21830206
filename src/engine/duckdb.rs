//! SQL that gives DuckDB the stored tables of one snapshot.

use regex::Regex;

use super::functions::{FUNCTIONS, Facts};
use super::parts::{contents_of, join_sql};
use super::{DEFAULT_MIN_EFFECT, Query, catalog, query};
use crate::base::error::Result;
use crate::dataset::{Current, Dataset, Revision, Snapshot, citing, current_path};
use crate::tables::{Audience, Column, Key, Kind, Scope, Table};

const SCORED_SAMPLES: Query = query!("duckdb/scored_samples");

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

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// Our SQL functions, which the views call.
fn macros(facts: &Facts) -> Vec<String> {
    let mut gpu_name = "trim(name)".to_owned();
    for alias in &facts.gpu_aliases {
        let [source, spelled, meant] =
            [&alias.source, &alias.spelled, &alias.meant].map(|text| literal(text));
        gpu_name =
            format!("if(source_name = {source} AND trim(name) = {spelled}, {meant}, {gpu_name})");
    }
    let mut macros = vec![
        format!("min_effect() AS {}::DOUBLE", facts.min_effect),
        format!("assumes_fp32() AS {}", facts.assumes_fp32),
        format!("gpu_name(source_name, name) AS {gpu_name}"),
    ];
    for (name, ids) in facts.sets() {
        let ids = list(ids.iter().map(|id| literal(id)));
        macros.push(format!(
            "{name}(id) AS coalesce(list_contains([{ids}]::VARCHAR[], id), false)"
        ));
    }
    let pattern = |text| Regex::new(text).expect("the pattern is fixed");
    let parameter = pattern(r"(\w+) [A-Z]+");
    for found in pattern(r"CREATE FUNCTION (\w+)\(([^)]*)\)\s+RETURNS \w+\s+RETURN ([^;]+);")
        .captures_iter(&FUNCTIONS.sql)
    {
        let (_, [name, parameters, body]) = found.extract();
        macros.push(format!(
            "{name}({}) AS {}",
            parameter.replace_all(parameters, "_$1"),
            body.replace('$', "_")
        ));
    }
    macros
}

struct Script<'a> {
    dataset: &'a Dataset,
    snapshot: &'a Snapshot,
    current: Current,
}

impl Script<'_> {
    /// DuckDB takes a path for a pattern, in which a character in brackets is itself.
    fn path_literal(&self, path: &str) -> Result<String> {
        let url = self.dataset.store().url(path)?;
        let local = url.to_file_path().ok().filter(|_| url.scheme() == "file");
        let path = local.map_or_else(|| url.to_string(), |path| path.display().to_string());
        let escape = |c: char| {
            if "*?[".contains(c) {
                format!("[{c}]")
            } else {
                c.to_string()
            }
        };
        Ok(literal(&String::from_iter(path.chars().map(escape))))
    }

    /// In brackets, the rows of some files of a table, with every column that those may have.
    fn read(&self, table: Table, paths: impl IntoIterator<Item = String>) -> Result<String> {
        let paths = paths
            .into_iter()
            .map(|path| self.path_literal(&path))
            .collect::<Result<Vec<_>>>()?;
        let null =
            |column: &Column| format!("NULL::{} AS \"{}\"", type_name(column.kind), column.name);
        let empty = format!(
            "SELECT {} WHERE false",
            list(
                table
                    .columns()
                    .iter()
                    .chain(table.hidden_columns())
                    .map(null)
            )
        );
        if paths.is_empty() {
            return Ok(format!("({empty})"));
        }
        let (paths, options) = (
            paths.join(",\n  "),
            "union_by_name = true, hive_partitioning = false",
        );
        Ok(format!(
            "({empty}\nUNION ALL BY NAME FROM read_parquet([\n  {paths}\n], {options}))"
        ))
    }

    async fn read_at(&self, table: Table, revisions: &[&Revision]) -> Result<String> {
        let files = match table.descriptor().scope {
            Scope::Revision => self.dataset.files(revisions, table).await?,
            _ => self.snapshot.files(table),
        };
        self.read(table, files.into_iter().map(|file| file.path))
    }

    fn read_current(&self, table: Table) -> Result<String> {
        let path = Some(current_path(table));
        self.read(
            table,
            path.filter(|path| self.current.files.contains_key(path)),
        )
    }

    /// `condition` picks among the revisions' rows of `contents`.
    async fn select(
        &self,
        table: Table,
        revisions: &[&Revision],
        condition: &str,
        left_out: &[&str],
    ) -> Result<String> {
        let names = table
            .columns()
            .iter()
            .filter(|column| !left_out.contains(&column.name));
        let columns = list(names.map(|column| format!("\"{}\"", column.name)));
        let (in_parts, older): (Vec<&Revision>, Vec<&Revision>) = revisions
            .iter()
            .partition(|revision| revision.contents.is_some() && table.is_in_parts());
        let as_stored = format!(
            "SELECT {columns} FROM {}",
            self.read_at(table, &older).await?
        );
        if in_parts.is_empty() {
            return Ok(as_stored);
        }
        let contents = format!(
            "(FROM stored_contents WHERE {} AND ({condition}))",
            is_among(&in_parts)
        );
        let joined = join_sql(table, &contents, &self.read_at(table, &in_parts).await?);
        Ok(format!(
            "SELECT {columns} FROM ({joined})\nUNION ALL {as_stored}"
        ))
    }

    /// The heads take the columns that cite a revision from `current/`, and the rest of history goes without them.
    async fn runs(&self) -> Result<Vec<(&'static str, String)>> {
        let (heads, all) = (self.snapshot.heads(), self.snapshot.all_revisions());
        let mut cited = Vec::new();
        if all.iter().any(|revision| revision.contents.is_some()) {
            let cites_commits = all.iter().any(|revision| revision.cites_commit);
            cited.extend(
                citing::computed_columns(Table::Runs, cites_commits)
                    .iter()
                    .map(|column| column.name),
            );
        }
        let side = |column: &Column| {
            let side = if cited.contains(&column.name) {
                "shown"
            } else {
                "head"
            };
            format!("{side}.\"{}\"", column.name)
        };
        let keys = [
            "source",
            "revision",
            "external_id",
            "precision",
            "environment_digest",
        ];
        let head_runs = format!(
            "SELECT {} FROM ({}) AS head LEFT JOIN {} AS shown ON {}",
            list(Table::Runs.columns().iter().map(side)),
            self.select(Table::Runs, &heads, "true", &cited).await?,
            self.read_current(Table::Runs)?,
            keys.map(|key| format!("shown.{key} IS NOT DISTINCT FROM head.{key}"))
                .join(" AND "),
        );
        let is_recorded = format!("is_new OR {}", is_among(&self.snapshot.heads_and_orphans()));
        Ok(vec![
            ("head_runs", marked(&head_runs)),
            (
                "stored_runs",
                marked(&self.select(Table::Runs, &all, "true", &cited).await?),
            ),
            (
                "recorded_runs",
                marked(&self.select(Table::Runs, &all, &is_recorded, &cited).await?),
            ),
        ])
    }

    /// Of the manifests that cite a commit, it has those of the heads.
    async fn manifests(&self, table: Table, key: &str) -> Result<String> {
        let mut revisions = self.snapshot.all_revisions();
        revisions
            .retain(|revision| !revision.cites_commit || citing::cited_columns(table).is_empty());
        let mut select = self.select(table, &revisions, "true", &[]).await?;
        if revisions.len() < self.snapshot.all_revisions().len() {
            select += &format!(
                "\nUNION ALL SELECT * EXCLUDE (part) FROM {}",
                self.read_current(table)?
            );
        }
        Ok(format!(
            "SELECT DISTINCT ON ({key}) * FROM ({select}) ORDER BY ALL"
        ))
    }

    /// Each after those that it reads.
    async fn views(&self) -> Result<Vec<(&'static str, String)>> {
        let all = self.snapshot.all_revisions();
        let mut views = vec![(
            "stored_contents",
            format!("FROM {}", self.read_at(Table::Contents, &all).await?),
        )];
        for &table in Table::ALL {
            let descriptor = table.descriptor();
            let name = match table {
                Table::Files => "stored_files",
                Table::Packs => "stored_packs",
                Table::Samples => "stored_samples",
                Table::Runs | Table::Baselines => continue,
                _ if descriptor.audience == Audience::Internal
                    || descriptor.scope == Scope::Computed =>
                {
                    continue;
                }
                _ => table.name(),
            };
            let select = match descriptor.key {
                Key::Digest(key) => self.manifests(table, key).await?,
                _ => self.select(table, &all, "true", &[]).await?,
            };
            views.push((name, select));
        }
        views.extend(self.runs().await?);
        let baselines = self.select(Table::Baselines, &all, "true", &[]).await?;
        views.push(("baselines", marked(&baselines)));
        views.push(("scored_samples", SCORED_SAMPLES.sql.trim_end().to_owned()));
        for name in [
            "runs",
            "run_history",
            "files",
            "samples",
            "measurements",
            "paired_runs",
            "speedups",
        ] {
            views.extend(catalog::view(name).map(|view| (name, view.sql.trim_end().to_owned())));
        }
        Ok(views)
    }
}

/// A query's rows, with the column `withdrawn`.
fn marked(select: &str) -> String {
    format!(
        "WITH unmarked AS ({select})\nFROM (\n{})",
        catalog::WITHDRAWN.sql
    )
}

fn is_among(revisions: &[&Revision]) -> String {
    format!(
        "part IN (SELECT unnest([{}]::BIGINT[]))",
        list(contents_of(revisions))
    )
}

pub async fn script(dataset: &Dataset, snapshot: &Snapshot) -> Result<String> {
    let mut script = format!(
        "-- Snapshot {}. These views work until `kernlake gc` drops it.\n",
        snapshot.number
    );
    let facts = Facts::load(dataset, snapshot, DEFAULT_MIN_EFFECT, false).await?;
    for definition in macros(&facts) {
        script += &format!("CREATE OR REPLACE MACRO {definition};\n");
    }
    let current = Current::load_or_default(dataset).await?;
    for (name, select) in (Script {
        dataset,
        snapshot,
        current,
    })
    .views()
    .await?
    {
        script += &format!("CREATE OR REPLACE VIEW {name} AS\n{select};\n");
    }
    Ok(script)
}
