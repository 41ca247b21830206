//! The data checks of `queries/checks/`, run before each commit and again by `verify`.
//!
//! Each query gives a message for each thing that is wrong, so no rows means that it holds.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::DataType;

use super::errors::EngineError;
use super::{Engine, Query, query};
use crate::base::error::Result;
use crate::dataset::{Dataset, TableFiles};
use crate::tables::{Table, columns};

const MOST_MESSAGES: usize = 5;

const OF_RUNS: [Query; 3] = [
    query!("checks/runs/unique_runs"),
    query!("checks/runs/entries_equal_rows"),
    query!("checks/runs/consistent_runs"),
];
const OF_KEYS: [Query; 2] = [
    query!("checks/keys/unique_keys"),
    query!("checks/keys/references_resolve"),
];

/// Each table that is referred to, and its key.
fn keyed_tables() -> impl Iterator<Item = (Table, &'static str)> {
    Table::ALL
        .iter()
        .filter_map(|table| Some((*table, table.key()?)))
}

/// The columns of a small table that refer to `objects`.
fn object_references(table: Table) -> &'static [&'static str] {
    match table {
        Table::Workloads => &["workload_digest", "operation_digest"],
        Table::Implementations => &["implementation_digest", "operation_digest"],
        Table::Protocols => &["protocol_digest"],
        _ => &[],
    }
}

/// The distinct keys that runs refer to, gathered so that the runs need not stay in memory.
#[derive(Default)]
pub struct References(BTreeSet<(Table, String)>);

impl References {
    pub fn of_runs(runs: &RecordBatch) -> Result<Self> {
        let mut references = BTreeSet::new();
        for (table, key) in keyed_tables().filter(|(table, _)| *table != Table::Objects) {
            let column = columns::any(runs, key)?;
            let values = text(
                column
                    .as_any_dictionary_opt()
                    .map_or(column, |dictionary| dictionary.values()),
            )?;
            let distinct: ahash::AHashSet<&str> = values.iter().flatten().collect();
            references.extend(distinct.into_iter().map(|value| (table, value.to_owned())));
        }
        Ok(Self(references))
    }

    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

fn text(column: &ArrayRef) -> Result<StringViewArray> {
    Ok(cast(column, &DataType::Utf8View)?.as_string_view().clone())
}

async fn messages(
    checks: &[Query],
    inputs: [(&'static str, &RecordBatch); 2],
) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    for check in checks {
        let mut call = Engine::for_batches().await?.query(check);
        for (name, rows) in inputs {
            call = call.with_batch(name, rows)?;
        }
        let found = text(call.batch().await?.column(0))?;
        for message in found.iter().flatten().take(MOST_MESSAGES) {
            messages.push(message.to_owned());
        }
    }
    Ok(messages)
}

pub fn must_hold(failures: Vec<String>) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    Err(EngineError::CheckFailed {
        failures: failures.join("; "),
    }
    .into())
}

/// `files` are the timing files that `runs` come from.
pub async fn of_runs(runs: &RecordBatch, files: &RecordBatch) -> Result<Vec<String>> {
    let names = [
        "part",
        "external_id",
        "file",
        "status",
        "mean_ns",
        "ci95_low_ns",
        "ci95_high_ns",
        "rank",
        "has_manifest",
    ];
    let runs = columns::conform(runs, &Table::Runs.schema_of(&names)?)?;
    messages(&OF_RUNS, [("runs", &runs), ("files", files)]).await
}

/// The columns of some files that [`of_keys`] needs.
pub async fn read_keys(dataset: &Dataset, files: &TableFiles) -> Result<Vec<(Table, RecordBatch)>> {
    let mut keys = Vec::new();
    for (table, key) in keyed_tables() {
        let mut names = BTreeSet::from([key, "part"]);
        names.extend(object_references(table).iter().copied());
        let wanted = table.schema_of(&Vec::from_iter(names))?;
        for file in files.of(table) {
            keys.push((table, dataset.decode(file, &wanted, None).await?));
        }
    }
    Ok(keys)
}

pub async fn of_keys(
    tables: &[(Table, RecordBatch)],
    from_runs: &References,
) -> Result<Vec<String>> {
    let (targets, keys): (Vec<&str>, Vec<&str>) = from_runs
        .0
        .iter()
        .map(|(table, key)| (table.name(), key.as_str()))
        .unzip();
    let array = |values: Vec<&str>| Arc::new(StringViewArray::from(values)) as ArrayRef;
    let mut references = vec![columns::batch([
        ("target", array(targets)),
        ("key", array(keys)),
    ])?];
    let no_rows = RecordBatch::new_empty(Table::Objects.stored_schema());
    let mut keys = vec![key_rows(Table::Objects, &no_rows, "digest")?];
    for (table, rows) in tables {
        keys.push(key_rows(*table, rows, table.key().unwrap_or_default())?);
        for name in object_references(*table) {
            references.push(key_rows(Table::Objects, rows, name)?.project(&[0, 1])?);
        }
    }
    let joined = |batches: &[RecordBatch]| concat_batches(batches[0].schema_ref(), batches);
    messages(
        &OF_KEYS,
        [("keys", &joined(&keys)?), ("refs", &joined(&references)?)],
    )
    .await
}

/// The values of one column, as keys of a table.
fn key_rows(target: Table, rows: &RecordBatch, name: &str) -> Result<RecordBatch> {
    columns::batch([
        (
            "target",
            columns::constant(Some(target.name()), rows.num_rows()),
        ),
        ("key", columns::any(rows, name)?.clone()),
        ("part", columns::any(rows, "part")?.clone()),
    ])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tables::rows::to_batch;

    #[tokio::test]
    async fn each_check_names_what_is_wrong() {
        let run = json!({"external_id": "h/torch/level1/1_A.py", "file": "f.json", "host": "h", "status": "passed"});
        let runs = to_batch(Table::Runs.stored_schema(), &[&run, &run]).unwrap();
        let files = to_batch(
            Table::Files.stored_schema(),
            &[json!({"file": "f.json", "entries": 3})],
        )
        .unwrap();
        let misfit =
            "the interval, rank or digest of h/torch/level1/1_A.py does not fit its status";
        assert_eq!(
            of_runs(&runs, &files).await.unwrap(),
            [
                "the run h/torch/level1/1_A.py is there more than once",
                "f.json has 3 entries but 2 runs",
                misfit,
                misfit
            ]
        );

        let hosts = to_batch(
            Table::Hosts.stored_schema(),
            &[json!({"host": "g"}), json!({"host": "g"})],
        )
        .unwrap();
        let tables = [(Table::Hosts, hosts), (Table::Files, files)];
        assert_eq!(
            of_keys(&tables, &References::of_runs(&runs).unwrap())
                .await
                .unwrap(),
            [
                "hosts has g more than once",
                "hosts lacks h, which is referred to"
            ]
        );
    }
}
