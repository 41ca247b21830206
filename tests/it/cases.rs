//! The trees of `fixtures/cases`, each with its right result.

use serde_json::json;

use crate::support::{Lab, Said, copy, project, read_lines};

fn case(path: &str) -> String {
    project(&format!("fixtures/cases/{path}"))
}

/// Copies a state of a case over one folder, and runs that.
fn night(lab: &Lab, code: i32, state: &str, flags: &[&str]) -> Said {
    copy(case(state), lab.path("t"));
    lab.exits(
        code,
        &[&["run", "--source", "t", "--precision", "fp32"], flags].concat(),
    )
}

#[test]
fn an_entry_states_its_own_precision() {
    let lab = Lab::new();
    lab.ingest(&case("entry-precision"), &[]);
    let comparison = lab.json(&["compare", "half", "full"]);
    assert_eq!(
        (&comparison["paired"], &comparison["left_out_by_reason"]),
        (&json!(0), &json!({ "other_precision": 4 }))
    );
    let dtypes = "SELECT DISTINCT host, inputs[1]['dtype'] FROM runs JOIN workloads USING (workload_digest) ORDER BY 1";
    assert_eq!(lab.rows(dtypes), ["full,fp32", "half,bf16"]);
}

#[test]
fn a_file_name_may_end_in_a_precision() {
    let lab = Lab::new();
    lab.ingest(&case("precision-in-file-name"), &["--strict"]);
    assert_eq!(
        lab.rows("SELECT mode, precision, min(external_id), count(*), max(rank), count(run_digest) FROM runs GROUP BY 1, 2 ORDER BY 2"),
        [
            "torch,bf16,lab/baseline_time_torch_bf16/level1/1_Add.py,4,1,4",
            "torch,tf32,lab/baseline_time_torch_tf32/level1/1_Add.py,4,1,4"
        ]
    );
    assert_eq!(lab.rows("SELECT count(*) FROM best_modes"), ["8"]);
    assert_eq!(lab.json(&["compare", "lab", "lab"])["paired"], 8);
    lab.ok(&["show", "lab/baseline_time_torch_tf32/level1/1_Add.py"])
        .prints("tf32");
    lab.tree("").write(
        "eval.json",
        r#"{"1": {"correctness": true, "runtime": 1.0}}"#,
    );
    let score = ["score", "eval.json", "--level", "1", "--host", "lab"];
    lab.refuses(1, &score, "--precision");
    assert_eq!(
        lab.json(&[&score[..], &["--precision", "tf32"]].concat())["geomean_speedup"],
        2.0
    );
    lab.ok(&["verify"]);
}

#[test]
fn a_comment_does_not_stop_two_runs_from_pairing() {
    let lab = Lab::new();
    lab.ingest(&case("comment-only/plain"), &[]);
    lab.ingest(&case("comment-only/header"), &[]);
    lab.ok(&["compare", "header", "plain"])
        .prints("2.00× as fast as B: the geometric mean over 4 identical");
}

#[test]
fn each_level_may_have_its_own_file() {
    let lab = Lab::new();
    lab.ok(&[
        "run",
        &case("per-level-files/pipeline.toml"),
        "--dataset",
        "lake",
    ]);
    assert_eq!(
        lab.rows("SELECT mode, count(rank) FROM runs GROUP BY 1"),
        ["torch,5"]
    );
}

#[test]
fn a_checkout_inside_a_repository_has_its_own_modules() {
    let lab = Lab::new();
    copy(case("nested-checkout"), lab.path("t"));
    lab.tree("t").commit(1);
    for (source, dataset) in [("t", "of-folder"), ("git:t", "lake")] {
        lab.ingest(
            source,
            &[
                "--timing-folder",
                "vendor/results/timing",
                "--repository",
                "https://example.org/r",
                "--dataset",
                dataset,
            ],
        );
        assert_eq!(
            lab.rows_in(dataset, "SELECT count(run_digest) FROM runs"),
            ["4"]
        );
    }
    let operation = read_lines(lab.path("lake/current/manifests.jsonl")).remove(1);
    assert!(
        operation["metadata"]["sourceRefs"][0]["url"]
            .as_str()
            .unwrap()
            .ends_with("/vendor/KernelBench/level1/1_Add.py")
    );
}

#[test]
fn counts_of_trials_that_split_a_ranking_are_pointed_out() {
    let lab = Lab::new();
    lab.ok(&["run", "--source", &case("do-bench")])
        .remarks("different counts of trials, such as 48, 97");
    assert_eq!(
        lab.rows("SELECT max(rank), (SELECT count(*) FROM speedups) AS pairs FROM runs"),
        ["1,4"]
    );
}

#[test]
fn modules_as_people_write_them_are_read() {
    let lab = Lab::new();
    lab.ingest(&case("modules"), &[]);
    assert_eq!(
        lab.rows("SELECT replace(timed_inputs, ',', 'x') FROM runs ORDER BY problem_id"),
        [
            "fp32[16x16]",
            "fp32[2x3]",
            "fp32[12] int64[3]",
            "fp32[2x3] fp32[3x3]",
            "fp32[2x6]"
        ]
    );
}

#[test]
fn a_merge_records_nothing() {
    let lab = Lab::new();
    Said::from(
        lab.program("sh")
            .args([&case("merged-branches/make.sh"), "t"])
            .output()
            .unwrap(),
    )
    .with_code(0);
    lab.ok(&[
        "run",
        "--source",
        "git:t",
        "--precision",
        "fp32",
        "--strict",
    ]);
    assert_eq!(lab.rows("SELECT count(*) FROM measurements"), ["4"]);
    assert_eq!(
        lab.rows("SELECT host, date_part('day', recorded_at) FROM runs ORDER BY 1"),
        ["east,2", "west,3"]
    );
    assert_eq!(
        lab.rows("SELECT cardinality(parent_revisions) FROM revisions ORDER BY seq"),
        ["0", "1", "1", "2"]
    );
}

#[test]
fn a_night_that_stops_early_is_a_warning() {
    let lab = Lab::new();
    night(&lab, 0, "short-night/night1", &["--strict"]);
    night(&lab, 3, "short-night/night2", &["--strict"]).remarks("entries_vanished, 3 entries");
}

#[test]
fn an_older_state_after_a_newer_one_is_a_warning() {
    let lab = Lab::new();
    night(
        &lab,
        0,
        "late-backfill/march",
        &["--observed-at", "2026-03-01"],
    );
    night(
        &lab,
        3,
        "late-backfill/january",
        &["--observed-at", "2026-01-01", "--strict"],
    )
    .remarks("oldest first");
}

#[test]
fn a_failed_night_does_not_hide_a_slowdown() {
    let lab = Lab::new();
    for state in ["night1", "night2", "night3"] {
        night(&lab, 0, &format!("failed-night/{state}"), &[]);
    }
    let slower = lab
        .exits(3, &["diff", "--fail-on-regression", "--json"])
        .json()["sources"][0]["changes"][0]
        .take();
    assert_eq!(
        (&slower["change"], &slower["old_ms"], &slower["new_ms"]),
        (&json!("slower"), &json!(2.0), &json!(4.0))
    );
}

#[test]
fn one_trial_is_too_few_to_call_slower() {
    let lab = Lab::new();
    night(&lab, 0, "one-trial/night1", &[]);
    night(&lab, 0, "one-trial/night2", &[]);
    lab.ok(&["diff", "--fail-on-regression"]);
    assert_eq!(
        lab.rows("SELECT DISTINCT reason FROM noisy_runs"),
        ["few_trials"]
    );
}

#[test]
fn one_gpu_may_have_two_names() {
    let lab = Lab::new();
    night(&lab, 0, "one-gpu-two-names/night1", &[]);
    night(&lab, 0, "one-gpu-two-names/night2", &[]);
    lab.ok(&["diff", "--fail-on-regression"])
        .prints("the hardware changed");
    let names = lab.rows("SELECT DISTINCT hardware FROM run_history");
    let pipeline = format!(
        "sources = [{{ from = 't' }}]\nhardware = [{{ name = ' {} ', same_as = '{}' }}]",
        names[0], names[1]
    );
    lab.pipeline(0, &pipeline, &[]);
    lab.exits(3, &["diff", "--fail-on-regression"]);
}
