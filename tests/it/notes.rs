//! `note`, and the run's whole record.

use serde_json::json;

use crate::support::story::Story;
use crate::support::{EAGER, INDUCTOR, Lab, contents, read_lines, write};

const RUN: &str = "h/torch/level1/2_P.py";

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_note_follows_its_measurement_and_changes_no_number() {
    let lab = Lab::new();
    lab.tree("t").nights(1..=2);
    lab.ingest("git:t", &["--latest-only"]);
    let (text, before) = (
        "Same <b>here</b> \u{1b}[2J'; --",
        lab.rows("SELECT * FROM runs"),
    );
    write(lab.path("trace.json"), "{}");
    let flags = [
        "--type",
        "reproduced",
        "--observed-ms",
        "50.2",
        "--url",
        "https://example.org/log",
        "--attach",
        "trace.json",
    ];
    let note = lab.json(&[&["note", RUN, &format!(" {text}\n")], &flags[..]].concat());
    assert_eq!(
        (&note["body"], lab.rows("SELECT * FROM runs")),
        (&json!(text), before)
    );

    lab.tree("t").nights(3..=3);
    lab.ingest("git:t", &[]);
    lab.ok(&["run", "--reapply", "--all", "--precision", "bf16"]);
    lab.ok(&["gc", "--keep", "1", "--grace", "0s"]);
    let record = lab.json(&["show", RUN]);
    assert_eq!(
        (
            &record["notes"][0]["note_id"],
            &record["replications"]["reproduced"]
        ),
        (&note["note_id"], &json!(1))
    );
    assert_eq!(
        lab.rows("SELECT name, media_type, size, CAST(bytes AS VARCHAR) FROM artifacts"),
        ["trace.json,application/json,2,{}"]
    );
    assert!(
        !lab.ok(&["show", RUN])
            .prints("observed 50.2 ms")
            .prints("trace.json")
            .out
            .contains('\u{1b}')
    );
    lab.ok(&["report", "--to", "site"]);
    let pages = Vec::from_iter(
        contents(lab.path("site/runs"))
            .into_iter()
            .filter(|(name, _)| name.ends_with(".html")),
    );
    assert_eq!(
        pages
            .iter()
            .filter(|(_, page)| String::from_utf8_lossy(page).contains("Same &lt;b&gt;"))
            .count(),
        1
    );
    lab.ok(&["verify"]);

    lab.ok(&["note", "--remove", note["note_id"].as_str().unwrap()]);
    assert_eq!(
        lab.rows("SELECT (SELECT count(*) FROM notes) AS a, (SELECT count(*) FROM artifacts) AS b"),
        ["0,0"]
    );
}

#[test]
fn a_withdrawn_sitting_keeps_its_rows_and_leaves_every_comparison() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(1)
        .means("h", EAGER, &[1.0])
        .means("h", INDUCTOR, &[0.5])
        .means("g", EAGER, &[1.0])
        .commit(1);
    tree.means("h", EAGER, &[9.0]).commit(2);
    lab.ingest("git:t", &[]);
    let (before, manifests) = (
        lab.rows("SELECT * EXCEPT (withdrawn) FROM runs"),
        read_lines(lab.path("lake/current/manifests.jsonl")).len(),
    );
    let note = lab.json(&["note", "h", "The fan had failed.", "--type", "withdrawn"]);
    assert_eq!(
        (
            &note["measurements"],
            lab.rows("SELECT * EXCEPT (withdrawn) FROM runs")
        ),
        (&json!(1), before)
    );
    for table in ["runs", "measurements"] {
        assert_eq!(
            lab.rows(&format!("SELECT count(*) FROM {table} WHERE withdrawn")),
            ["1"]
        );
    }

    assert_eq!(
        lab.rows("SELECT paired, left_out FROM speedup_summary"),
        ["0,1"]
    );
    let in_current = [
        "sql",
        "--table",
        "s=lake/current/speedups.parquet",
        "--fail-if-rows",
        "SELECT * FROM s",
    ];
    lab.ok(&in_current);
    assert_eq!(
        read_lines(lab.path("lake/current/manifests.jsonl")).len(),
        manifests - 1
    );
    lab.ok(&["compare", "h", "g"]).prints("withdrawn by a note");
    lab.ok(&["diff", "--fail-on-regression"])
        .prints("Withdrawn");
    lab.ok(&["show", "h/torch/level1/1_P.py"])
        .prints("It is withdrawn")
        .prints("The fan had failed.");
    lab.ok(&["show", "level1/1"]).prints("9.00 ms, withdrawn");
    assert_eq!(
        lab.json(&["export", "--to", "out"])["left_out"],
        json!({ "withdrawn": 1 })
    );
    write(
        lab.path("eval.json"),
        r#"{"1": {"correctness": true, "runtime": 1.0}}"#,
    );
    lab.refuses(
        1,
        &["score", "eval.json", "--level", "1", "--host", "h"],
        "withdrawn",
    );

    // The next night is judged against the last one that stands.
    tree.means("h", EAGER, &[2.0]).commit(3);
    lab.ingest("git:t", &[]);
    assert_eq!(
        lab.exits(3, &["diff", "--fail-on-regression", "--json"])
            .json()["sources"][0]["changes"][0]["old_ms"],
        1.0
    );
    lab.exits(3, &in_current);
}

#[test]
fn a_wrong_note_is_refused_with_its_cause() {
    let lab = Lab::new();
    let ids = lab.tree("t").nights(1..=1);
    lab.tree("t").entries("g", EAGER, &[json!(null)]).commit(2);
    lab.ingest("git:t", &[]);
    std::fs::File::create(lab.path("large"))
        .unwrap()
        .set_len((64 << 20) + 1)
        .unwrap();
    for (code, arguments, cause) in [
        (2, &["h", " "][..], "from 1 to 2000 characters"),
        (2, &["h", &"x".repeat(2001)], "from 1 to 2000 characters"),
        (2, &["h", "x", "--url", "http://example.org"], "https"),
        (2, &["h", "x", "--observed-ms", "-1"], "positive"),
        (1, &["h", "x", "--attach", "large"], "limit of 64 MiB"),
        (1, &["hh", "x"], "there is no host"),
        (1, &["g/torch/level1/1_P.py", "x"], "did not pass"),
        (1, &["inc-00000000", "x"], "there is no incident"),
        (1, &["--remove", "abc"], "there is no note"),
    ] {
        lab.refuses(code, &[&["note"], arguments].concat(), cause);
    }
    assert_eq!(
        lab.json(&["note", "h", "x"])["target"],
        format!("h@{}", ids[0])
    );
}

#[test]
fn a_record_gives_its_true_age_both_ends_and_the_inputs_that_were_timed() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let skewed = json!({ "mean": 3.73, "std": 2.35, "min": 3.48, "max": 27.0, "num_trials": 100, "hardware": "NVIDIA L4" });
    tree.modules(1).entries("h", EAGER, &[skewed]).commit(1);
    let id = tree
        .module(1, &crate::support::module(7))
        .write("results/timing/README.md", "")
        .commit(21);
    lab.ingest(
        "git:t",
        &["--repository", "https://example.org/r", "--torch", "2.9"],
    );
    let age = (chrono::Utc::now()
        - "2025-01-01T10:00:00Z"
            .parse::<chrono::DateTime<chrono::Utc>>()
            .unwrap())
    .num_days();
    let said = lab.ok(&["show", "h/torch/level1/1_P.py"]);
    said.prints("3.73 ms (3.48 to 4.19)");
    said.prints("inputs timed")
        .prints("tensor today")
        .prints("Protocol manifest")
        .prints("not_asserted");
    said.prints(&format!(
        "https://example.org/r/blob/{id}/results/timing/h/{EAGER} (accessed "
    ));
    let record = lab.json(&["show", "h/torch/level1/1_P.py"]);
    assert_eq!(
        record["project"],
        json!({ "name": "PyTorch", "revision": "2.9" })
    );
    assert!(
        record["notices"][1]
            .as_str()
            .unwrap()
            .replace(',', "")
            .starts_with(&format!("Recorded {age} days ago"))
    );
}

#[test]
fn a_note_names_the_date_of_what_it_lies_on() {
    let story = Story::new();
    story.nights(&[2.0; 2]);
    story.run();
    story
        .call(0, "note node@2026-01-20 Hot. --type withdrawn")
        .prints("on 4 measurements in the revision of 2026-01-02");
}

#[test]
fn a_record_claims_nothing_that_its_entry_contradicts() {
    let story = Story::new();
    let stated = json!({ "hardware": "AMD EPYC", "device": "cpu", "torch": "2.10.0" });
    story.time_with("node", EAGER, &[2.0], &stated);
    story.commit();
    story.run();
    let said = story.call(0, "show node/torch/level1/1_Add.py");
    let (facts, _) = said.out.split_once("\nCitation").unwrap();
    for claim in ["cuda_events", "CUDA events", "no torch", "amd unknown"] {
        assert!(!facts.contains(claim), "{claim} in {facts}");
    }
}
