//! Datasets that released versions wrote open whole, and can be carried on.

use serde_json::json;

use crate::support::{INDUCTOR, Lab, copy, project, read_json, read_lines};

/// A copy of a fixture, checked against the rows that its own version read from it.
fn opened(fixture: &str) -> Lab {
    let lab = Lab::new();
    copy(project(&format!("fixtures/{fixture}/lake")), lab.path("lake"));
    lab.ok(&["verify"]).prints("all is sound");
    assert_has_rows(&lab, fixture, &[], "true");
    lab
}

#[track_caller]
fn assert_has_rows(lab: &Lab, fixture: &str, only_tables: &[&str], condition: &str) {
    for (table, expected) in read_json(project(&format!("fixtures/{fixture}/rows.json"))).as_object().unwrap()
    {
        if !only_tables.is_empty() && !only_tables.contains(&table.as_str()) {
            continue;
        }
        let expected = expected.as_array().unwrap();
        let columns: Vec<&str> = expected[0].as_object().unwrap().keys().map(String::as_str).collect();
        let query = format!("SELECT {} FROM {table} WHERE {condition}", columns.join(", "));
        let found = lab.ok(&["sql", "--format", "json", &query]).json();
        let found = found.as_array().unwrap();
        assert_eq!(found.len(), expected.len(), "{table}");
        for row in expected {
            assert!(found.contains(row), "{table} lacks {row}");
        }
    }
}

#[test]
fn the_format_1_dataset_opens_whole_and_can_be_carried_on() {
    let lab = opened("format-1");
    let count = ["sql", "--snapshot", "1", "SELECT count(*) AS n FROM run_history", "--format", "jsonl"];
    lab.ok(&count).prints("{\"n\":3}");
    lab.ok(&["export", "--to", "out"]);
    let in_current = read_lines(lab.path("lake/current/manifests.jsonl"));
    let exported = read_lines(lab.path("out/manifests.jsonl"));
    let steady = in_current
        .iter()
        .filter(|line| line["kind"] == "BenchmarkRun" && line["metadata"]["labels"].is_null());
    assert!(steady.clone().count() > 0 && steady.into_iter().all(|run| exported.contains(run)));
    lab.ok(&["run", "--reapply", "--all", "--precision", "bf16"]).prints("2 rebuilt");
    lab.ok(&["verify"]);
}

/// The commits of the aged fixture's source `lab`, up to a night.
fn lab_nights(lab: &Lab, nights: std::ops::RangeInclusive<u32>) {
    lab.tree("lab").means("h", INDUCTOR, &[0.5, 25.0, 90.0]);
    lab.tree("lab").nights(nights);
}

#[test]
fn an_aged_format_1_dataset_is_read_written_collected_and_verified() {
    let lab = opened("format-1-aged");
    lab.refuses(1, &["sql", "--snapshot", "1", "SELECT 1"], "dropped by gc");
    lab.ok(&["sql", "--snapshot", "5", "SELECT DISTINCT source FROM runs"]).prints("retired");
    assert_eq!(lab.json(&["log"])["snapshots"].as_array().unwrap().len(), 3);

    lab_nights(&lab, 1..=4);
    let summary = lab.ingest("git:lab", &["--name", "lab"]);
    assert_eq!((&summary["snapshot"], &summary["sources"][0]["revisions_held"]), (&json!(8), &json!(4)));
    let before_that_night = "observed_at < '2025-01-04' OR source <> 'lab'";
    assert_has_rows(&lab, "format-1-aged", &["run_history"], before_that_night);
    assert_eq!(lab.json(&["verify"])["notices"], json!([]));

    assert_eq!(lab.json(&["gc", "--keep", "1", "--grace", "0s"])["snapshots_dropped"], json!([5, 6, 7]));
    assert_has_rows(&lab, "format-1-aged", &["run_history"], before_that_night);
    assert_eq!(lab.json(&["verify"])["notices"], json!([]));
}
