//! Histories that are not a tidy line: what is a new measurement, and what has drifted.

use crate::support::{EAGER, Lab, entry, module};

#[test]
fn neither_breaking_a_file_nor_moving_it_clears_its_drift() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let path = format!("results/timing/h/{EAGER}");
    tree.modules(2)
        .means("h", EAGER, &[1.0, 2.0])
        .means("other", EAGER, &[5.0])
        .commit(1);
    tree.module(1, &module(100)).write(&path, "{").commit(2);
    tree.means("h", EAGER, &[1.0, 2.0]).commit(3);
    lab.ingest("git:t", &[]);
    let state = "SELECT drift, date_part('day', recorded_at), carried_over, moved_from IS NULL FROM runs WHERE host <> 'other' ORDER BY problem_id";
    assert_eq!(lab.rows(state), ["inputs,1,true,true", "none,1,true,true"]);

    tree.remove("results/timing/h")
        .means("renamed", EAGER, &[1.0, 2.0])
        .commit(4);
    lab.ingest("git:t", &[]);
    assert_eq!(
        lab.rows(state),
        ["inputs,4,false,false", "none,4,false,false"]
    );
    assert_eq!(
        lab.rows("SELECT count(*), count(DISTINCT measurement_id) FROM measurements"),
        ["5,5"]
    );
    assert_eq!(
        lab.json(&["show", "level1/2"])["measurements"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_commit_that_edits_only_modules_is_no_revision_but_moves_the_tip() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(3).means("retired", EAGER, &[1.0]).commit(1);
    tree.remove("results/timing/retired").nights(2..=2);
    lab.ingest("git:t", &[]);
    tree.module(1, &module(100))
        .module(2, &format!("# Licence\n{}", module(2)))
        .commit(3);
    assert_eq!(lab.ingest("git:t", &[])["sources"][0]["revisions_held"], 2);
    assert_eq!(
        lab.rows("SELECT host, drift, tip_drift FROM latest_runs ORDER BY external_id"),
        [
            "h,none,inputs",
            "h,none,none",
            "h,none,none",
            "retired,none,inputs"
        ]
    );
    assert_eq!(
        lab.rows("SELECT problem_id, tip_inputs FROM drifted_runs"),
        [r#"1,"fp32[100,3]""#]
    );
    lab.ok(&["show", "h/torch/level1/1_P.py"])
        .prints("from fp32[1,3] to fp32[100,3]");
    tree.write(
        "eval.json",
        r#"{"1": {"correctness": true, "runtime": 1.0}}"#,
    );
    lab.ok(&[
        "score",
        "t/eval.json",
        "--level",
        "1",
        "--host",
        "retired",
        "--allow-other-inputs",
    ])
    .remarks("timed other inputs");

    tree.commit(4);
    assert_eq!(lab.ingest("git:t", &[])["changed"], false);
    lab.ok(&["gc", "--keep", "1", "--grace", "0s"]);
    lab.ok(&["verify"]);
}

#[test]
fn a_host_that_was_missing_for_a_night_is_compared_with_its_last_time() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(1)
        .means("a", EAGER, &[1.0])
        .means("b", EAGER, &[1.0])
        .commit(1);
    tree.remove("results/timing/b").commit(2);
    let mut padded = entry(2.0);
    padded["hardware"] = " NVIDIA L4 ".into();
    tree.entries("b", EAGER, &[padded]).commit(3);
    lab.ingest("git:t", &["--strict"]);
    lab.exits(3, &["diff", "--fail-on-regression"])
        .prints("the last good one");
}
