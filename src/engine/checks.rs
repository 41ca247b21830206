//! The data checks of `queries/checks/`, run before each commit and again by `verify`.
//!
//! Each query gives a message for each thing that is wrong, so no rows means that it holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::query;
use super::transform::Transform;
use crate::base::error::Result;
use crate::tables::{Table, columns};

const MOST_MESSAGES: usize = 5;

static OF_GROUP: [Transform; 3] = [
    Transform::new(query!("checks/group/unique_runs")),
    Transform::new(query!("checks/group/entries_equal_rows")),
    Transform::new(query!("checks/group/consistent_runs")),
];

static OF_REVISION: [Transform; 2] = [
    Transform::new(query!("checks/revision/unique_keys")),
    Transform::new(query!("checks/revision/references_resolve")),
];

/// Each table that is referred to, and its key.
fn keyed_tables() -> impl Iterator<Item = (Table, &'static str)> {
    Table::ALL
        .iter()
        .filter_map(|table| Some((*table, table.key()?)))
}

/// The columns of small tables that refer to `objects`.
const OBJECT_REFERENCES: [(Table, &str); 5] = [
    (Table::Workloads, "workload_digest"),
    (Table::Workloads, "operation_digest"),
    (Table::Implementations, "implementation_digest"),
    (Table::Implementations, "operation_digest"),
    (Table::Protocols, "protocol_digest"),
];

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
    checks: &[Transform],
    inputs: &[(&'static str, &RecordBatch)],
) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    for check in checks {
        let found = text(check.run(inputs).await?.column(0))?;
        messages.extend(
            found
                .iter()
                .flatten()
                .take(MOST_MESSAGES)
                .map(str::to_owned),
        );
    }
    Ok(messages)
}

/// `files` are the timing files that `runs` come from.
pub async fn of_group(runs: &RecordBatch, files: &RecordBatch) -> Result<Vec<String>> {
    messages(&OF_GROUP, &[("runs", runs), ("files", files)]).await
}

pub async fn of_revision(
    tables: &BTreeMap<Table, RecordBatch>,
    from_runs: &References,
) -> Result<Vec<String>> {
    let column = |table: Table, name: &str| {
        let empty = RecordBatch::new_empty(table.schema());
        text(columns::any(tables.get(&table).unwrap_or(&empty), name)?)
    };
    let keys = keyed_tables()
        .map(|(table, key)| Ok((table, column(table, key)?)))
        .collect::<Result<Vec<_>>>()?;
    let to_objects = OBJECT_REFERENCES
        .iter()
        .map(|(table, name)| Ok((Table::Objects, column(*table, name)?)));
    let to_objects = to_objects.collect::<Result<Vec<_>>>()?;
    let refs = from_runs
        .0
        .iter()
        .map(|(table, key)| (*table, key.as_str()))
        .chain(pairs(&to_objects));
    messages(
        &OF_REVISION,
        &[
            ("keys", &pair_batch(pairs(&keys))?),
            ("refs", &pair_batch(refs)?),
        ],
    )
    .await
}

fn pairs(columns: &[(Table, StringViewArray)]) -> impl Iterator<Item = (Table, &str)> {
    columns
        .iter()
        .flat_map(|(table, keys)| keys.iter().flatten().map(|key| (*table, key)))
}

fn pair_batch<'a>(pairs: impl Iterator<Item = (Table, &'a str)>) -> Result<RecordBatch> {
    let (targets, keys): (Vec<&str>, Vec<&str>) =
        pairs.map(|(table, key)| (table.name(), key)).unzip();
    let array = |values: Vec<&str>| Arc::new(StringViewArray::from(values)) as ArrayRef;
    columns::batch([("target", array(targets)), ("key", array(keys))])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tables::rows::to_batch;

    #[tokio::test]
    async fn each_check_names_what_is_wrong() {
        let run = json!({"external_id": "h/torch/level1/1_A.py", "file": "f.json", "host": "h", "status": "passed"});
        let runs = to_batch(Table::Runs.schema(), &[&run, &run]).unwrap();
        let files = to_batch(
            Table::Files.schema(),
            &[json!({"file": "f.json", "entries": 3})],
        )
        .unwrap();
        let misfit =
            "the interval, rank or digest of h/torch/level1/1_A.py does not fit its status";
        assert_eq!(
            of_group(&runs, &files).await.unwrap(),
            [
                "the run h/torch/level1/1_A.py is there more than once",
                "f.json has 3 entries but 2 runs",
                misfit,
                misfit
            ]
        );

        let hosts = to_batch(
            Table::Hosts.schema(),
            &[json!({"host": "g"}), json!({"host": "g"})],
        )
        .unwrap();
        let tables = BTreeMap::from([(Table::Hosts, hosts), (Table::Files, files)]);
        assert_eq!(
            of_revision(&tables, &References::of_runs(&runs).unwrap())
                .await
                .unwrap(),
            [
                "hosts has g more than once",
                "hosts lacks h, which is referred to"
            ]
        );
    }
}
