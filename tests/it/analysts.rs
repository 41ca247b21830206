//! All of history in SQL, beside a user's own tables, and from other tools.

use serde_json::json;

use crate::support::story::Story;
use crate::support::{EAGER, INDUCTOR, Lab, Said, module, required, write};

fn with_a_retired_host() -> Lab {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(1)
        .means("old", EAGER, &[4.0])
        .means("old", INDUCTOR, &[2.0])
        .commit(1);
    tree.remove("results/timing/old")
        .module(1, &module(9))
        .means("new", EAGER, &[1.0])
        .commit(5);
    tree.means("new", EAGER, &[1.5]).commit(6);
    lab.ingest("git:t", &["--dataset", "lake"]);
    lab
}

fn csv(lab: &Lab, flags: &[&str], query: &str) -> Said {
    lab.ok(&[&["sql", "--format", "csv", query], flags].concat())
}

#[test]
fn the_views_can_read_each_hosts_latest_or_one_revision() {
    let lab = with_a_retired_host();
    let speedup = "SELECT speedup FROM speedups WHERE host = 'old'";
    csv(&lab, &[], speedup).remarks("only older revisions have old; pass --latest");
    csv(&lab, &["--latest"], speedup)
        .prints("2.0")
        .remarks("different modules for 1 problem");
    csv(
        &lab,
        &["--latest"],
        "SELECT count(*), max(module_inputs) FROM drifted_runs",
    )
    .prints("2,\"fp32[1,3]\"");
    assert_eq!(
        csv(
            &lab,
            &["--revision", "2025-01-05"],
            "SELECT mean_ms FROM runs"
        )
        .out,
        "mean_ms\n1.0\n"
    );
    lab.refuses(
        1,
        &["sql", "--revision", "2024-12-31", "SELECT 1"],
        "holds no revision",
    );
    lab.ingest("git:t", &["--rev", "2025-01-04", "--dataset", "early"]);
    assert_eq!(
        lab.rows_in("early", "SELECT DISTINCT host FROM runs"),
        ["old"]
    );
}

#[test]
fn a_users_table_joins_however_it_was_saved() {
    let lab = with_a_retired_host();
    let cost = "SELECT mean_ms * price AS cost FROM runs JOIN prices USING (host)";
    for (name, content) in [
        ("a.csv", "host,price\nnew,2.5\n"),
        ("b.csv", "\u{feff}host;price\r\nnew; 2.5\r\n;\r\n"),
        ("c.TSV", "\"host\"\tprice\nnew\t2.5"),
        ("d.jsonl", "{\"host\": \"new\", \"price\": 2.5}\n"),
    ] {
        write(lab.path(name), content);
        assert_eq!(
            csv(&lab, &["--table", &format!("prices={name}")], cost).out,
            "cost\n3.75\n",
            "{name}"
        );
    }
    for (content, cause) in [
        (
            "host;price\nnew;2,5",
            "the number 2,5 with a comma on line 2",
        ),
        ("host,price\nnew,2,5", "3 cells on line 2, but 2"),
        ("host,price;unit\n", "separator is not clear"),
        ("a,a\n1,2", "the column \"a\" twice"),
    ] {
        write(lab.path("bad.csv"), content);
        lab.refuses(1, &["sql", "--table", "prices=bad.csv", cost], cause);
    }
    lab.refuses(
        2,
        &["sql", "--table", "runs=a.csv", cost],
        "there is a table runs already",
    );
    lab.exits(
        3,
        &[
            "sql",
            "--fail-if-rows",
            "SELECT * FROM runs WHERE mean_ms > 1",
        ],
    )
    .remarks("has 1 row");
}

#[test]
fn arrow_output_is_an_ipc_stream() {
    let lab = with_a_retired_host();
    let bytes = lab
        .command(&["sql", "--format", "arrow", "SELECT host FROM run_history"])
        .output()
        .unwrap()
        .stdout;
    let batches = arrow::ipc::reader::StreamReader::try_new(&bytes[..], None).unwrap();
    assert_eq!(
        batches
            .map(|batch| batch.unwrap().num_rows())
            .sum::<usize>(),
        4
    );
    lab.ok(&["completions", "bash"]).prints("--fail-if-rows");
}

fn duckdb_value(lab: &Lab, query: &str) -> String {
    let script = "import duckdb, sys; duckdb.execute(open('tables.sql').read()); print(duckdb.sql(sys.argv[1]).fetchall()[0][0])";
    let mut python = lab.program(&required("KERNLAKE_PYTHON"));
    Said::from(python.args(["-c", script, query]).output().unwrap())
        .with_code(0)
        .out
        .trim()
        .into()
}

/// What `tables --duckdb` does not define.
const ONLY_IN_KERNLAKE: [&str; 14] = [
    "changes",
    "incidents",
    "trials",
    "costs",
    "peaks",
    "known_faults",
    "speedup_summary",
    "best_modes",
    "coverage",
    "noisy_runs",
    "drifted_runs",
    "latest_runs",
    "leaderboard",
    "efficiency",
];

fn with_a_row_in_every_stored_table() -> Lab {
    let lab = with_a_retired_host();
    lab.tree("t").means("new", INDUCTOR, &[0.5]).commit(7);
    lab.ingest("git:t", &[]);
    let results = json!({ "1": [{ "compiled": true, "correctness": true, "runtime": 1.0 }] });
    write(lab.path("runs/e/eval_results.json"), results.to_string());
    write(
        lab.path("runs/e/level_1_problem_1_sample_0_kernel.py"),
        "kernel()",
    );
    lab.ok(&["run", "--evals", "runs", "--against", "new"]);
    write(lab.path("log.txt"), "hot");
    lab.ok(&["note", "new", "A remark.", "--attach", "log.txt"]);
    lab
}

#[test]
#[ignore = "needs KERNLAKE_PYTHON, a Python with duckdb; .ci/run makes one"]
fn duckdb_gives_a_sample_no_speedup_over_a_withdrawn_baseline() {
    let lab = with_a_row_in_every_stored_table();
    let speedups = || {
        write(lab.path("tables.sql"), lab.ok(&["tables", "--duckdb"]).out);
        duckdb_value(&lab, "SELECT count(speedup) FROM samples")
    };
    assert_eq!(speedups(), "1");
    lab.ok(&["note", "new@2025-01-06", "Too hot.", "--type", "withdrawn"]);
    assert_eq!(lab.rows("SELECT count(speedup) FROM samples"), ["0"]);
    assert_eq!(speedups(), "0");
}

#[test]
#[ignore = "needs KERNLAKE_PYTHON, a Python with duckdb; .ci/run makes one"]
fn duckdb_gets_every_table_with_no_row_repeated() {
    let lab = with_a_row_in_every_stored_table();
    let dataset = "it's [a] lake*";
    std::fs::rename(lab.path("lake"), lab.path(dataset)).unwrap();
    write(
        lab.path("tables.sql"),
        lab.ok(&["tables", "--duckdb", "--dataset", dataset]).out,
    );
    let tables = lab.json(&["tables"]);
    for table in tables.as_array().unwrap() {
        let name = table["name"].as_str().unwrap();
        if ONLY_IN_KERNLAKE.contains(&name) {
            continue;
        }
        let file = format!("{name}.parquet");
        let query = match name {
            // DuckDB cannot work out this digest for older revisions.
            "run_history" | "measurements" => format!("SELECT * EXCEPT (run_digest) FROM {name}"),
            _ => format!("SELECT * FROM {name}"),
        };
        lab.ok(&["sql", "--dataset", dataset, "--output", &file, &query]);
        let comparison = format!(
            "SELECT CASE
                WHEN NOT EXISTS (FROM '{file}') THEN 'no row to compare'
                WHEN EXISTS (FROM '{file}' EXCEPT ALL FROM {name}) THEN 'a row is missing'
                WHEN EXISTS (FROM {name} EXCEPT ALL FROM '{file}') THEN 'a row too many'
                ELSE 'equal'
            END"
        );
        assert_eq!(duckdb_value(&lab, &comparison), "equal", "{name}");
    }
}

#[test]
#[ignore = "needs KERNLAKE_PYTHON, a Python with duckdb; .ci/run makes one"]
fn duckdb_leaves_out_withdrawn_speedups_and_a_forks_copies() {
    let story = Story::new();
    story.time_with("node", INDUCTOR, &[1.0; 4], &json!({}));
    story.nights(&[2.0]);
    story.run();
    story.git(&["clone", "-q", ".", "../fork"]);
    story.call(0, "run --source git:fork --precision fp32");
    story.call(
        0,
        "note node/torch/level1/1_Add.py Overheated. --type withdrawn",
    );
    write(
        story.path("tables.sql"),
        story.call(0, "tables --duckdb").out,
    );
    for (from, expected) in [
        ("speedups WHERE source = 'lab'", "3"),
        ("measurements", "8"),
    ] {
        let query = format!("SELECT count(*) FROM {from}");
        assert_eq!(story.rows(&query), [expected]);
        assert_eq!(duckdb_value(&story, &query), expected);
    }
}

#[test]
fn a_csv_that_is_not_read_as_its_writer_meant_says_why() {
    let lab = Lab::with_sample();
    let query = ["sql", "--table", "p=p.csv", "SELECT host, price * 2 FROM p"];
    for (csv, cause) in [
        (
            "host,price\na,2.5\nb,n/a\n",
            "the column price is text, since it holds \"n/a\"",
        ),
        ("HOST,price\na,2.5\n", "\"HOST\""),
        (
            "Prices in March,\nhost,price\na,2.5\n",
            "if that is a title, remove it",
        ),
    ] {
        write(lab.path("p.csv"), csv);
        lab.exits(1, &query).remarks(cause);
    }
}
