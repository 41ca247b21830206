//! Runs each query of `queries/views/` and `queries/staging/` on the cases in `tests/views/NAME.toml`.
//!
//! A case's tables, the queries that the view reads and the view itself become the steps of one `WITH`,
//! where they hide the dataset's own. A table is a heading and rows, with `|` between cells. A cell is
//! `null`, `true`, `false`, a number or text, and an expected one may be a list such as `[a, b]`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::support::{Lab, contents, project};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    /// One row for each table. It fills the columns that a case leaves out, and any others are null.
    /// It is the whole table in a case that does not give that table.
    #[serde(default)]
    defaults: BTreeMap<String, Table>,
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// For functions such as `is_squashed`, which ask the dataset: the ids that each is true of.
    #[serde(default)]
    facts: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    given: BTreeMap<String, Table>,
    /// All the rows, in only these columns. Numbers are compared to three decimals.
    expect: Table,
    /// Whether the order of the rows counts.
    #[serde(default)]
    ordered: bool,
}

#[derive(Clone, Deserialize)]
#[serde(from = "String")]
struct Table {
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl From<String> for Table {
    fn from(text: String) -> Self {
        let mut rows: Vec<Vec<String>> = text
            .lines()
            .map(|line| line.split('|').map(|cell| cell.trim().to_owned()).collect())
            .collect();
        let columns = rows.remove(0);
        assert!(
            rows.iter().all(|row| row.len() == columns.len()),
            "a row does not fit its heading:\n{text}"
        );
        Self { columns, rows }
    }
}

impl Table {
    fn fill_from(&mut self, defaults: &Self) {
        for (column, value) in defaults.columns.iter().zip(&defaults.rows[0]) {
            if !self.columns.contains(column) {
                self.columns.push(column.clone());
                for row in &mut self.rows {
                    row.push(value.clone());
                }
            }
        }
    }

    /// The real table of that name lends its columns and their types, but no row.
    fn as_step(&self, name: &str) -> String {
        let rows: Vec<String> = self.rows.iter().map(|row| sql_list(row)).collect();
        format!(
            "{name} AS (SELECT * FROM {name} WHERE false \
             UNION ALL BY NAME SELECT * FROM (VALUES {}) AS given ({}))",
            rows.join(", "),
            self.columns.join(", ")
        )
    }
}

fn sql_list(cells: &[String]) -> String {
    let literals: Vec<String> = cells.iter().map(|cell| sql_literal(cell)).collect();
    format!("({})", literals.join(", "))
}

fn sql_literal(cell: &str) -> String {
    if ["null", "true", "false"].contains(&cell) || cell.parse::<f64>().is_ok() {
        cell.to_owned()
    } else {
        format!("'{cell}'")
    }
}

fn rounded(cell: &str) -> String {
    match cell.parse::<f64>() {
        Ok(number) => format!("{number:.3}"),
        Err(_) => cell.to_owned(),
    }
}

fn as_cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(as_cell).collect();
            format!("[{}]", items.join(", "))
        }
        other => other.to_string(),
    }
}

/// The SQL of each view, by its name.
fn views() -> BTreeMap<String, String> {
    let mut views = BTreeMap::new();
    for folder in ["queries/views", "queries/staging"] {
        for (file, sql) in contents(project(folder)) {
            let name = file.trim_end_matches(".sql").to_owned();
            views.insert(name, String::from_utf8(sql).unwrap());
        }
    }
    views
}

/// Adds a view after those that it reads. It is taken out of `unused`, so that it is added once.
fn add_view(name: &str, unused: &mut BTreeMap<String, String>, steps: &mut Vec<String>) {
    let Some(sql) = unused.remove(name) else {
        return;
    };
    let input = Regex::new(r"(?:FROM|JOIN)\s+(\w+)").unwrap();
    for found in input.captures_iter(&sql) {
        add_view(&found[1], unused, steps);
    }
    steps.push(format!("{name} AS (\n{sql})"));
}

/// Turns each call of a function into a test for these ids.
fn with_fact(sql: &str, function: &str, ids: &[String]) -> String {
    // The argument may be a call itself.
    let call = Regex::new(&format!(r"{function}\(((?:[^()]|\([^()]*\))*)\)")).unwrap();
    let test = format!("(($1 IN {}) IS TRUE)", sql_list(ids));
    call.replace_all(sql, test.as_str()).into_owned()
}

impl Case {
    fn query(&self, view: &str, defaults: &BTreeMap<String, Table>) -> String {
        let mut tables = defaults.clone();
        tables.extend(self.given.clone());
        let mut unused = views();
        let mut steps = Vec::new();
        for (name, mut table) in tables {
            if let Some(row) = defaults.get(&name) {
                table.fill_from(row);
            }
            steps.push(table.as_step(&name));
            unused.remove(&name);
        }
        add_view(view, &mut unused, &mut steps);

        let columns = self.expect.columns.join(", ");
        let mut sql = format!("WITH {}\nSELECT {columns} FROM {view}", steps.join(",\n"));
        for (function, ids) in &self.facts {
            sql = with_fact(&sql, function, ids);
        }
        sql
    }

    /// Each row as one line, in a form that can be compared.
    fn lines(&self, rows: &[Vec<String>]) -> Vec<String> {
        let mut lines = Vec::new();
        for row in rows {
            let cells: Vec<String> = row.iter().map(|cell| rounded(cell)).collect();
            lines.push(cells.join(" | "));
        }
        if !self.ordered {
            lines.sort();
        }
        lines
    }

    fn rows_in(&self, result: &Value) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for row in result.as_array().unwrap() {
            let columns = self.expect.columns.iter();
            rows.push(columns.map(|column| as_cell(&row[column])).collect());
        }
        rows
    }
}

#[test]
fn every_view_has_a_file_of_cases_and_every_file_a_view() {
    let wanted: BTreeSet<String> = views().keys().map(|name| format!("{name}.toml")).collect();
    let found: BTreeSet<String> = contents(project("tests/views")).into_keys().collect();
    assert_eq!(found, wanted);
}

#[test]
fn each_view_turns_the_given_rows_into_the_expected_ones() {
    let mut lab = Lab::with_sample();
    lab.variables.remove("KERNLAKE_ASSUME_FP32");
    let mut failures = Vec::new();
    for view in views().keys() {
        let file = format!("tests/views/{view}.toml");
        let text = fs::read_to_string(project(&file)).expect(&file);
        let cases: Cases = toml::from_str(&text).expect(&file);
        for case in &cases.case {
            // Captured, and shown if the query fails.
            println!("{file}: {}", case.name);
            let query = case.query(view, &cases.defaults);
            let result = lab.ok(&["sql", "--format", "json", &query]).json();
            let found = case.lines(&case.rows_in(&result));
            let expected = case.lines(&case.expect.rows);
            if found != expected {
                failures.push(format!(
                    "{file}: {}\nexpected {expected:#?}\nfound {found:#?}",
                    case.name
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
