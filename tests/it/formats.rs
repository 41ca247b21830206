//! Datasets that released versions wrote open whole, and can be carried on.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{EAGER, INDUCTOR, Lab, contents, copy, project, read_json, read_lines, write};

/// A copy of a fixture, checked against the rows that its own version read from it.
fn opened(fixture: &str) -> Lab {
    let lab = Lab::new();
    copy(
        project(&format!("fixtures/{fixture}/lake")),
        lab.path("lake"),
    );
    lab.ok(&["verify"]).prints("all is sound");
    assert_has_rows(&lab, fixture, &[], "true");
    lab
}

#[track_caller]
fn assert_has_rows(lab: &Lab, fixture: &str, only_tables: &[&str], condition: &str) {
    for (table, expected) in read_json(project(&format!("fixtures/{fixture}/rows.json")))
        .as_object()
        .unwrap()
    {
        if !only_tables.is_empty() && !only_tables.contains(&table.as_str()) {
            continue;
        }
        let expected = expected.as_array().unwrap();
        let columns: Vec<&str> = expected[0]
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .collect();
        let query = format!(
            "SELECT {} FROM {table} WHERE {condition}",
            columns.join(", ")
        );
        let found = lab.ok(&["sql", "--format", "json", &query]).json();
        let found = found.as_array().unwrap();
        // Released versions did not list a measurement whose first revision was forgotten.
        assert!(
            found.len() == expected.len() || table == "measurements",
            "{table} has {} rows",
            found.len()
        );
        for row in expected {
            assert!(found.contains(row), "{table} lacks {row}");
        }
    }
}

#[test]
fn the_format_1_dataset_opens_whole_and_can_be_carried_on() {
    let lab = opened("format-1");
    let count = [
        "sql",
        "--snapshot",
        "1",
        "SELECT count(*) AS n FROM run_history",
        "--format",
        "jsonl",
    ];
    lab.ok(&count).prints("{\"n\":3}");
    lab.ok(&["export", "--to", "out"]);
    let in_current = read_lines(lab.path("lake/current/manifests.jsonl"));
    let exported = read_lines(lab.path("out/manifests.jsonl"));
    let steady = in_current
        .iter()
        .filter(|line| line["kind"] == "BenchmarkRun" && line["metadata"]["labels"].is_null());
    assert!(steady.clone().count() > 0 && steady.into_iter().all(|run| exported.contains(run)));
    lab.ok(&["run", "--reapply", "--all", "--precision", "bf16"])
        .prints("2 rebuilt");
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
    lab.ok(&["sql", "--snapshot", "5", "SELECT DISTINCT source FROM runs"])
        .prints("retired");
    assert_eq!(lab.json(&["log"])["snapshots"].as_array().unwrap().len(), 3);

    lab_nights(&lab, 1..=4);
    let summary = lab.ingest("git:lab", &["--name", "lab"]);
    assert_eq!(
        (
            &summary["snapshot"],
            &summary["sources"][0]["revisions_held"]
        ),
        (&json!(8), &json!(4))
    );
    let before_that_night = "observed_at < '2025-01-04' OR source <> 'lab'";
    assert_has_rows(&lab, "format-1-aged", &["run_history"], before_that_night);
    assert_eq!(lab.json(&["verify"])["notices"], json!([]));

    assert_eq!(
        lab.json(&["gc", "--keep", "1", "--grace", "0s"])["snapshots_dropped"],
        json!([5, 6, 7, 8])
    );
    assert_has_rows(&lab, "format-1-aged", &["run_history"], before_that_night);
    assert_eq!(lab.json(&["verify"])["notices"], json!([]));
}

/// What the upgrade must leave as it is. Measurements get other ids, so they are named by what they hold.
const KEPT_BY_THE_UPGRADE: [&str; 9] = [
    "SELECT source, revision, external_id, mean_ms, rank, run_digest, recorded_at, recorded_revision, drift, \
     precision, environment_digest, timed_module_digest, moved_from IS NULL FROM run_history",
    "SELECT DISTINCT note_id, source, external_id, mean_ms FROM noted_measurements JOIN run_history USING (source, measurement_id)",
    "SELECT * FROM notes",
    "SELECT * FROM artifacts",
    "SELECT * FROM speedups",
    "SELECT * FROM changes",
    "SELECT * FROM incidents",
    "SELECT * FROM leaderboard",
    "SELECT * FROM objects",
];

#[test]
fn the_format_2_dataset_keeps_its_rows_notes_alarms_and_exports_through_the_upgrade() {
    let lab = opened("format-2");
    for folder in ["published", "desk"] {
        copy(
            project(&format!("fixtures/format-2/{folder}")),
            lab.path(folder),
        );
    }
    let fleet = lab.tree("fleet");
    fleet
        .write("README.md", "")
        .git(&["init", "-q", "-b", "main"]);
    let commits = std::fs::File::open(project("fixtures/format-2/fleet.fast-export")).unwrap();
    let import = lab
        .program("git")
        .args(["-C", "fleet", "fast-import"])
        .stdin(commits)
        .output()
        .unwrap();
    assert!(import.status.success());
    fleet.git(&["reset", "-q", "--hard"]);

    let kept = || KEPT_BY_THE_UPGRADE.map(|query| BTreeSet::from_iter(lab.rows(query)));
    let before = kept();
    let measurements = || lab.rows("SELECT count(*) FROM measurements");
    assert_eq!(measurements(), ["71"]);
    lab.ingest("git:fleet", &["--name", "fleet"]);
    lab.ingest("desk", &["--name", "desk"]);
    for (after, before) in kept().iter().zip(&before) {
        assert!(!before.is_empty());
        assert_eq!(after, before);
    }
    assert_eq!(measurements(), ["71"]);
    lab.ok(&["verify"]).prints("all is sound");
    assert_eq!(lab.json(&["changes", "--new"])["incidents"], json!([]));

    let publish = ["export", "--to", "published", "--format", "bundle", "--new"];
    lab.ok(&publish).prints("Nothing new");
    let timings = lab.path(&format!("fleet/results/timing/node/{EAGER}"));
    let mut file = read_json(&timings);
    let entry = &mut file["level1"]["1_Square_matmul.py"];
    entry["mean"] = json!(entry["mean"].as_f64().unwrap() * 1.001);
    write(timings, file.to_string());
    fleet.git(&["add", "-A"]);
    fleet.git_at("2026-01-14T02:00:00Z", &["commit", "-qm", "night"]);
    lab.ingest("git:fleet", &["--name", "fleet"]);
    lab.ok(&publish).prints("Exported 1 run ");
    lab.ok(&["verify", "published"]);
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn an_upgrade_that_is_killed_loses_nothing() {
    let lab = opened("format-2");
    let kept = || KEPT_BY_THE_UPGRADE.map(|query| BTreeSet::from_iter(lab.rows(query)));
    let before = kept();
    let old_files = contents(lab.path("lake/data")).len();
    copy(project("fixtures/format-2/desk"), lab.path("desk"));
    let upgrade = ["run", "--source", "desk", "--name", "desk"];
    let mut child = lab.command(&upgrade).spawn().unwrap();
    let files = || {
        walkdir::WalkDir::new(lab.path("lake/data"))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
    };
    while files().count() < old_files + 3 {
        assert!(
            child.try_wait().unwrap().is_none(),
            "it ended before it could be killed"
        );
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(kept(), before);
    lab.ok(&upgrade);
    assert_eq!(kept(), before);
    lab.ok(&["verify"]).prints("all is sound");
}

#[test]
fn an_upgrade_keeps_the_timings_of_utf16_without_a_byte_order_mark() {
    let lab = Lab::new();
    copy(project("fixtures/format-2-utf16"), lab.path(""));
    lab.ingest("desk", &["--name", "desk"]);
    assert_eq!(
        lab.rows("SELECT host, mean_ms FROM runs ORDER BY host"),
        ["big,2.5", "little,1.5"]
    );
    lab.ok(&["verify"]).prints("all is sound");

    lab.tree("desk").means("big", INDUCTOR, &[2.0]);
    lab.exits(1, &["run", "--source", "desk", "--name", "desk"])
        .remarks("save it as UTF-8");
    assert_eq!(
        lab.rows("SELECT mean_ms FROM runs ORDER BY 1"),
        ["1.5", "2.0", "2.5"]
    );
    lab.ok(&["verify"]).prints("all is sound");
}
