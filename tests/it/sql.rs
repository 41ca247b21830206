//! `sql` and `tables`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

const ODD: &str = "SELECT * FROM (VALUES ('=1+1', -1.5), ('a,\"b\"|<i>', NULL), ('', 2.0), (NULL, 3.0)) AS t(text, number)";

#[test]
fn each_format_keeps_text_as_text_and_nulls_as_nulls() {
    let lab = Lab::with_sample();
    let printed = |format| lab.ok(&["sql", "--format", format, ODD]).out;
    assert_eq!(
        printed("csv"),
        "text,number\n'=1+1,-1.5\n\"a,\"\"b\"\"|<i>\",\n\"\",2.0\n,3.0\n"
    );
    assert_eq!(
        printed("markdown"),
        "| text | number |\n| --- | ---: |\n| =1+1 | -1.5 |\n| a,\"b\"\\|\\<i\\> |  |\n|  | 2.0 |\n|  | 3.0 |\n"
    );
    assert!(printed("table").ends_with("NULL          3.0\n(4 rows)\n"));
    let rows = lab.ok(&["sql", "--format", "json", ODD]).json();
    assert_eq!(
        (&rows[1], &rows[3]),
        (
            &json!({ "text": "a,\"b\"|<i>", "number": null }),
            &json!({ "text": null, "number": 3.0 })
        )
    );
    lab.ok(&["sql", "--output", "rows.jsonl", ODD]);
    assert_eq!(json!(read_lines(lab.path("rows.jsonl"))), rows);
    assert_eq!(
        lab.ok(&["sql", "--format", "json", "SELECT * FROM runs WHERE false"])
            .json(),
        json!([])
    );
    lab.ok(&[
        "sql",
        "--format",
        "jsonl",
        "SELECT a.rank, b.rank FROM runs a JOIN runs b USING (run_digest) WHERE a.rank = 1 LIMIT 1",
    ])
    .prints(r#"{"rank":1,"rank_2":1}"#);

    lab.ok(&[
        "sql",
        "--format",
        "parquet",
        "--output",
        "w.bin",
        "SELECT * FROM workloads",
    ]);
    let reader = parquet::arrow::arrow_reader::ParquetRecordBatchReader::try_new(
        std::fs::File::open(lab.path("w.bin")).unwrap(),
        100,
    );
    let batch = reader.unwrap().next().unwrap().unwrap();
    assert_eq!(
        (batch.num_rows(), batch["title"].data_type()),
        (13, &arrow::datatypes::DataType::Utf8)
    );
}

#[test]
fn a_query_may_come_from_a_file_or_a_pipe() {
    let lab = Lab::with_sample();
    write(
        lab.path("q.sql"),
        "\u{feff}-- how many\r\nSELECT count(*) AS n FROM runs;\r\n",
    );
    lab.ok(&["sql", "--file", "q.sql"]).prints("104");
    let mut child = lab
        .command(&["sql", "--format", "jsonl"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"SELECT 1 AS a; SELECT 2 AS b")
        .unwrap();
    assert_eq!(
        Said::from(child.wait_with_output().unwrap())
            .with_code(0)
            .out,
        "{\"a\":1}\n{\"b\":2}\n"
    );
}

#[test]
fn mistakes_get_a_short_message_and_nothing_can_write() {
    let lab = Lab::with_sample();
    lab.refuses(
        1,
        &["sql", "SELECT mean_msec FROM runs"],
        "there is no column mean_msec; did you mean mean_ms?",
    );
    lab.refuses(
        1,
        &["sql", "SELECT * FROM speedup"],
        "there is no table speedup; did you mean speedups?",
    );
    lab.refuses(1, &["sql", "SELEC 1"], "the SQL is not valid");
    lab.refuses(
        1,
        &["sql", &format!("SELECT {}1", "(".repeat(5000))],
        "the SQL is not valid",
    );
    lab.refuses(
        1,
        &["sql", "--snapshot", "9", "SELECT 1"],
        "there is no snapshot 9",
    );
    lab.refuses(
        1,
        &["sql", "--dataset", "nowhere", "SELECT 1"],
        "there is no dataset at nowhere",
    );
    lab.refuses(
        1,
        &["sql", "--output", "lake/current/runs.parquet", "SELECT 1"],
        "is inside the dataset",
    );
    for statement in [
        "DELETE FROM runs",
        "INSERT INTO hosts SELECT * FROM hosts",
        "DROP TABLE runs",
        "COPY runs TO 'lake/x.csv'",
        "EXPLAIN ANALYZE COPY runs TO 'lake/x.csv'",
        "SELECT * INTO mine FROM runs",
        "CREATE EXTERNAL TABLE x STORED AS CSV LOCATION 'q.csv'",
    ] {
        lab.refuses(1, &["sql", statement], "only reads");
    }
    write(lab.path("old.csv"), "kept");
    lab.exits(
        1,
        &[
            "sql",
            "--output",
            "old.csv",
            "SELECT 1 / (rank - rank) FROM runs",
        ],
    );
    assert_eq!(std::fs::read(lab.path("old.csv")).unwrap(), b"kept");
}

#[test]
fn an_endless_result_streams_and_a_closed_pipe_is_no_error() {
    let lab = Lab::with_sample();
    for format in ["table", "csv", "json"] {
        let mut child = lab
            .command(&[
                "sql",
                "--format",
                format,
                "SELECT * FROM range(1000000000000)",
            ])
            .spawn()
            .unwrap();
        assert_eq!(
            BufReader::new(child.stdout.take().unwrap())
                .lines()
                .take(5)
                .count(),
            5
        );
        assert_eq!(
            Said::from(child.wait_with_output().unwrap())
                .with_code(0)
                .err,
            ""
        );
    }
}

#[test]
fn sorts_and_joins_spill_within_the_memory_limit() {
    let lab = Lab::with_sample();
    let sorted =
        "SELECT value FROM range(1500000) ORDER BY value * 7919 % 1500000 DESC OFFSET 1499999";
    lab.ok(&[
        "sql",
        "--memory-limit",
        "16MiB",
        "--format",
        "jsonl",
        sorted,
    ])
    .prints(r#"{"value":0}"#);
    // A window over all rows gives one batch, whose text each of the sort's batches then points into.
    let texts = "SELECT s, count(*) OVER () AS n FROM (SELECT arrow_cast(lpad(CAST(value AS TEXT), 60, 'x'), 'Utf8View') AS s FROM range(200000))";
    let last = format!(
        "SELECT max(n) AS n FROM (SELECT n, lag(s) OVER (ORDER BY s DESC) AS before FROM ({texts})) WHERE before IS NULL"
    );
    lab.ok(&["sql", "--memory-limit", "128MB", &last])
        .prints("200000");
    let joined = "SELECT count(*) AS n FROM range(1500000) a JOIN range(1500000) b ON a.value * 1000 = b.value * 1000";
    lab.ok(&["sql", "--memory-limit", "24MiB", joined])
        .prints("1500000");
    lab.refuses(
        1,
        &["sql", "--memory-limit", "1k", sorted],
        "raise --memory-limit",
    );
}

#[test]
fn a_join_holds_the_small_table_in_memory_and_not_the_history() {
    let lab = Lab::new();
    lab.tree("t").means("h", EAGER, &[1.0; 300]);
    lab.ingest("t", &[]);
    let ids: Vec<String> = (1..=50).map(|id| format!("({id})")).collect();
    let query = format!(
        "EXPLAIN SELECT problem FROM run_history JOIN (VALUES {}) AS few (id) ON id = problem_id",
        ids.join(", ")
    );
    let plan = lab.rows(&query).join("\n");
    let (_, physical) = plan.split_once("physical_plan").unwrap();
    // The side that is held comes first.
    let few = physical.find("column1@0 as id").unwrap();
    assert!(few < physical.find("data/runs").unwrap(), "{physical}");
}

#[test]
fn a_filter_after_an_outer_join_tests_the_side_that_it_names() {
    let lab = Lab::new();
    copy(project("fixtures/format-2/lake"), lab.path("lake"));
    let unnoted = "SELECT base.problem_id FROM noted_measurements AS noted \
                   RIGHT JOIN baselines AS base ON base.measurement_id = noted.measurement_id \
                   WHERE base.status = 'passed' AND noted.measurement_id IS NULL";
    assert_eq!(lab.rows(unnoted).len(), 4);
}

#[test]
fn results_can_be_ordered_by_any_expression_and_summaries_come_in_order() {
    let lab = Lab::with_sample();
    for key in [
        "ln(speedup)",
        "abs(ln(speedup))",
        "-round(speedup, 3)",
        "round(speedup) > 1",
        "exp(power(speedup, 2))",
    ] {
        let mut expected = lab.rows(&format!(
            "SELECT problem, {key} AS key FROM speedups ORDER BY key DESC, problem"
        ));
        expected
            .iter_mut()
            .for_each(|row| row.truncate(row.find(',').unwrap()));
        assert_eq!(
            lab.rows(&format!(
                "SELECT problem FROM speedups ORDER BY {key} DESC, problem"
            )),
            expected
        );
        let numbered = format!(
            "SELECT problem FROM speedups ORDER BY row_number() OVER (ORDER BY {key} DESC, problem)"
        );
        assert_eq!(lab.rows(&numbered), expected);
    }
    let summary = lab.rows("SELECT * FROM speedup_summary");
    assert!(summary.len() == 15 && summary.is_sorted());
}

#[test]
fn tables_explains_every_column_without_a_dataset() {
    let lab = Lab::new();
    for relation in lab.json(&["tables"]).as_array().unwrap() {
        assert!(
            relation["grain"]
                .as_str()
                .unwrap()
                .starts_with("One row per"),
            "{relation}"
        );
        assert!(
            relation["columns"]
                .as_array()
                .unwrap()
                .iter()
                .all(|column| column["meaning"] != ""),
            "{relation}"
        );
    }
    lab.ok(&["tables", "runs"]).prints("ci95_low_ns");
    lab.refuses(1, &["tables", "run"], "did you mean runs?");
}

#[cfg(not(feature = "cluster"))]
#[test]
fn a_build_without_the_cluster_feature_says_so() {
    Lab::with_sample().refuses(
        2,
        &["sql", "--cluster", "df://127.0.0.1:1", "SELECT 1"],
        "--features cluster",
    );
}
