//! The manual says what the program does. `UPDATE_DOCS=1` writes its generated parts again.
//!
//! The README and the guides are tested from Python, by `pytest -m guides`.

use std::fs;

use crate::support::*;

fn assert_page(page: &str, expected: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(project(page), expected).unwrap();
    }
    assert!(
        fs::read_to_string(project(page)).unwrap() == expected,
        "{page} is out of date; run the tests with UPDATE_DOCS=1"
    );
}

/// Runs each `sql` block that a `text` block follows, and gives how many there are.
fn assert_queries(lab: &Lab, page: &str) -> usize {
    let text = fs::read_to_string(project(page)).unwrap();
    let mut parts: Vec<String> = text.split("```").map(Into::into).collect();
    let mut queries = 0;
    for index in (1..parts.len().saturating_sub(2)).step_by(2) {
        let query = parts[index].trim_end().strip_prefix("sql\n");
        if let Some(query) = query.filter(|_| parts[index + 2].starts_with("text\n")) {
            let printed = lab.ok(&["sql", query]).out;
            assert!(!printed.contains("(0 rows)"), "{query}");
            parts[index + 2] = format!("text\n{printed}");
            queries += 1;
        }
    }
    assert_page(page, &parts.join("```"));
    queries
}

#[test]
fn the_queries_in_the_manual_print_what_it_shows() {
    let lab = Lab::with_sample();
    assert_eq!(assert_queries(&lab, "docs/concepts/comparisons.md"), 1);
}

/// The help of a command, or of kernlake itself, split where its usage begins.
struct Help {
    description: String,
    usage: String,
}

impl Help {
    fn of(lab: &Lab, command: &[&str]) -> Self {
        let printed = lab.ok(&[command, &["--help"]].concat()).out;
        let lines: Vec<&str> = printed.lines().map(str::trim_end).collect();
        let start = lines
            .iter()
            .position(|line| line.starts_with("Usage:"))
            .unwrap();
        Self {
            description: lines[..start].join("\n"),
            usage: lines[start..].join("\n"),
        }
    }

    fn commands(&self) -> Vec<&str> {
        self.usage
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .take_while(|line| !line.is_empty())
            .filter_map(|line| line.split(' ').nth(2))
            .filter(|name| !["", "help"].contains(name))
            .collect()
    }

    /// Leaves out the flags that `overview` has too, since every command has those.
    fn without_flags_of(self, overview: &Self) -> Self {
        // A flag's description is indented by this much. Flags and headings are indented less.
        let indent = " ".repeat(10);
        let mut kept = Vec::new();
        let mut is_shared = false;
        for line in self.usage.lines() {
            if !line.is_empty() && !line.starts_with(&indent) {
                let is_flag = line.trim_start().starts_with('-');
                is_shared = is_flag && overview.usage.lines().any(|shared| shared == line);
            }
            if !is_shared {
                kept.push(line);
            }
        }
        // A command with no flags of its own is left with a bare heading.
        let usage = kept.join("\n").replace("Options:\nExample", "Example");
        Self {
            description: self.description,
            usage,
        }
    }

    fn section(&self, title: &str) -> String {
        format!(
            "\n## {title}\n\n{}\n\n```text\n{}\n```\n",
            self.description.trim_end(),
            self.usage.trim_end()
        )
    }
}

#[test]
fn the_command_reference_comes_from_the_help() {
    let mut lab = Lab::new();
    lab.variables.remove("KERNLAKE_ASSUME_FP32");
    lab.variables.insert("COLUMNS", "100".into());
    let overview = Help::of(&lab, &[]);
    let mut page = "# Commands\n\nGenerated from `kernlake COMMAND --help`. For a summary, use `-h`. Every command also takes the\n\
                    options of `kernlake` itself, except `--version`.\n".to_owned();
    page += &overview.section("`kernlake`");
    let commands = overview.commands();
    assert!(commands.contains(&"run"), "{commands:?}");
    for command in commands {
        let help = Help::of(&lab, &[command]).without_flags_of(&overview);
        page += &help.section(&format!("`kernlake {command}`"));
    }
    assert_page("docs/reference/commands.md", &page);
}

#[test]
fn the_table_reference_comes_from_the_schemas() {
    let mut page = "# Tables and views\n\nGenerated from the schemas; `kernlake tables` prints the same. The tables cover every revision, but `runs`\n\
                    and all views except `measurements` read only the heads. So join by digest, not by name.\n".to_owned();
    let relations = Lab::new().json(&["tables"]);
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    for relation in relations.as_array().unwrap() {
        page += &format!(
            "\n## `{}`\n\n{}",
            text(&relation["name"]),
            text(&relation["grain"])
        );
        if relation["name"] != "runs" && relation["columns"] == relations[0]["columns"] {
            page += " It has the columns of `runs`.\n";
            continue;
        }
        page += "\n\n| Column | Type | Meaning |\n|---|---|---|\n";
        for column in relation["columns"].as_array().unwrap() {
            page += &format!(
                "| `{}` | {} | {} |\n",
                text(&column["name"]),
                text(&column["type"]),
                text(&column["meaning"])
            );
        }
    }
    assert_page("docs/reference/tables.md", &page);
}

#[test]
#[ignore = "needs KERNLAKE_PYTHON, a Python with duckdb, polars, pandas and pyarrow; .ci/run makes one"]
fn duckdb_polars_and_pandas_read_the_dataset_as_the_manual_says() {
    let lab = Lab::with_sample();
    lab.tree("t").modules(300).means("h", EAGER, &[1.0; 301]);
    lab.ingest("t", &[]);
    let manual = fs::read_to_string(project("docs/reference/storage.md")).unwrap();
    let lines = manual
        .split("```python\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let columns = "external_id, problem, precision, module_digest, rank, mean_ns";
    let expected = lab.rows(&format!("SELECT {columns} FROM runs ORDER BY 1"));
    assert_eq!(lines.lines().count(), 3);
    for line in lines.lines() {
        let check = format!(
            "{line}\nimport duckdb, sys\nduckdb.sql('SELECT {columns} FROM runs ORDER BY 1').select('* REPLACE (rank::BIGINT AS rank, mean_ns::BIGINT AS mean_ns)')\
             .write_csv('read.csv', header=False)"
        );
        Said::from(
            lab.program(&required("KERNLAKE_PYTHON"))
                .args(["-c", &check])
                .output()
                .unwrap(),
        )
        .with_code(0);
        assert_eq!(
            fs::read_to_string(lab.path("read.csv"))
                .unwrap()
                .lines()
                .collect::<Vec<_>>(),
            expected,
            "{line}"
        );
    }
}
