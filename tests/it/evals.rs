//! `run --evals` and `leaderboard`.

use serde_json::{Value, json};

use crate::support::{EAGER, INDUCTOR, Lab, contents, write};

const INGEST: [&str; 5] = ["run", "--evals", "runs", "--against", "h"];

/// Each problem has a time if it is correct.
fn experiment(lab: &Lab, name: &str, level: u32, times: &[(u32, Option<f64>)]) {
    let results = times.iter().map(|(id, time)| {
        write(lab.path(&format!("runs/{name}/level_{level}_problem_{id}_sample_0_kernel.py")), format!("kernel({id})"));
        let metadata = json!({ "hardware": "NVIDIA L4", "runtime_error": time.is_none().then_some("out of memory") });
        (id.to_string(), json!([{ "compiled": true, "correctness": time.is_some(), "runtime": time.unwrap_or(-1.0), "metadata": metadata }]))
    });
    write(
        lab.path(&format!("runs/{name}/eval_results.json")),
        Value::from_iter(results).to_string(),
    );
}

/// Four problems take 12 ms, and 6 ms compiled.
fn two_experiments() -> Lab {
    let lab = Lab::new();
    lab.tree("t")
        .modules(4)
        .means("h", EAGER, &[12.0; 4])
        .means("h", INDUCTOR, &[6.0; 4])
        .commit(1);
    lab.ingest("git:t", &[]);
    experiment(
        &lab,
        "big/l1",
        1,
        &[(1, Some(1.0)), (2, Some(9.0)), (3, None)],
    );
    write(
        lab.path("runs/big/l1/generation_config.yaml"),
        "level: 1\nmodel_name: example/big\nbackend: cuda\n",
    );
    experiment(
        &lab,
        "=small_&|%",
        1,
        &[(2, Some(24.0)), (3, Some(3.0)), (4, Some(4.0))],
    );
    lab
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn the_leaderboard_is_the_score_of_each_experiment() {
    let lab = two_experiments();
    lab.ok(&[&INGEST[..], &["--dry-run"]].concat())
        .prints("Nothing was written");
    lab.ok(&INGEST).prints("2 experiments");
    assert_eq!(
        lab.rows("SELECT experiment, model, problems, evaluated, correct, fast_1, fast_2, round(fast_1_low, 3), round(geomean_speedup, 3) FROM leaderboard WHERE mode = 'torch'"),
        ["'=small_&|%,,4,3,3,0.5,0.5,0.15,1.817", "big/l1,example/big,4,3,2,0.5,0.25,0.15,4.0"]
    );
    assert_eq!(
        lab.rows("SELECT problem_id, round(speedup, 2), flags, error, code FROM samples JOIN kernels USING (experiment, kernel_digest) WHERE samples.experiment = 'big/l1' ORDER BY 1"),
        ["1,12.0,speedup_over_10,,kernel(1)", "2,1.33,,,kernel(2)", "3,,,out of memory,kernel(3)"]
    );
    for flag in [
        "--only=1-4",
        "--only=1,3-4",
        "--evaluated",
        "--exclude-flagged",
    ] {
        for row in lab.json(&["leaderboard", flag, "--experiment", "big*"])["rows"]
            .as_array()
            .unwrap()
        {
            let score = lab.json(&[
                "score",
                "runs/big/l1/eval_results.json",
                "--host",
                "h",
                "--mode",
                row["mode"].as_str().unwrap(),
                flag,
            ]);
            for figure in [
                "problems",
                "evaluated",
                "correct",
                "fast_0",
                "fast_1",
                "fast_2",
                "fast_1_high",
                "geomean_speedup",
            ] {
                assert_eq!(row[figure], score[figure], "{figure} with {flag}");
            }
        }
    }
    let common = lab.json(&["leaderboard", "--common", "--mode", "torch"]);
    assert_eq!(
        [0, 1].map(|row| (
            common["rows"][row]["problems"].clone(),
            common["rows"][row]["timed"].clone()
        )),
        [(json!(2), json!(2)), (json!(2), json!(1))]
    );
    assert_eq!(
        lab.json(&["show", "level1/2"])["kernels"][0]["experiment"],
        "big/l1"
    );
    lab.ok(&["show", "level1/1"]).prints("speedup_over_10");
}

#[test]
fn names_stay_text_in_every_format() {
    let lab = two_experiments();
    lab.ok(&INGEST);
    for (format, name) in [
        ("table", "=small_&|%"),
        ("csv", ",'=small_&|%,"),
        ("markdown", r"=small\_\&\|%"),
        ("latex", r"=small\_\&\textbar{}\%"),
    ] {
        lab.ok(&["leaderboard", "--format", format, "--plot", "curves.svg"])
            .prints(name);
    }
    let svg = std::fs::read_to_string(lab.path("curves.svg")).unwrap();
    assert!(
        svg.matches("class=\"curve\"").count() == 2 && svg.contains(">=small_&amp;|% (level1)"),
        "{svg}"
    );
}

#[test]
fn an_experiment_keeps_its_baseline_until_its_folder_grows() {
    let lab = two_experiments();
    let pipeline = "sources = [{ from = 'git:t' }]\nevals = [{ from = 'runs', against = 'h' }]";
    let speedups =
        || lab.rows("SELECT speedup FROM samples WHERE problem_id = 2 ORDER BY experiment");
    lab.pipeline(0, pipeline, &[]);
    let before = contents(lab.path("lake/data"));
    lab.pipeline(0, pipeline, &[]).prints("Nothing new");
    assert!(contents(lab.path("lake/data")) == before);

    lab.tree("t").means("h", EAGER, &[18.0; 4]).commit(2);
    experiment(
        &lab,
        "big/l1",
        1,
        &[(1, Some(1.0)), (2, Some(9.0)), (3, None), (4, Some(2.0))],
    );
    let summary = lab.pipeline(0, pipeline, &["--json"]).json();
    assert_eq!(
        [0, 1].map(|index| summary["evals"][0]["experiments"][index]["outcome"].clone()),
        ["unchanged", "replaced"]
    );
    assert_eq!(speedups(), ["0.5", "2.0"]);

    lab.ok(&[
        "note",
        "h/torch/level1/2_P.py",
        "The fan had failed.",
        "--type",
        "withdrawn",
    ]);
    lab.ok(&["leaderboard"])
        .remarks("baselines are withdrawn: big/l1")
        .remarks("2 different baselines");
    lab.ok(&["forget", "t", "--before", "2025-01-02"]);
    lab.ok(&["gc", "--keep", "1", "--grace", "0s"]);
    lab.pipeline(0, pipeline, &[]).prints("Nothing new");
    assert_eq!(speedups()[0], "0.5");
    assert_eq!(
        lab.rows("SELECT count(speedup) FROM samples WHERE experiment = 'big/l1'"),
        ["2"]
    );
    lab.ok(&["verify"]);

    lab.ok(&["forget", "runs", "--experiment", "big/l1"]);
    assert_eq!(lab.rows("SELECT count(*) FROM experiments"), ["1"]);
    lab.ok(&["forget", "runs"]);
    lab.refuses(1, &["leaderboard"], "has no experiment");
}

#[test]
fn one_bad_folder_does_not_stop_the_others() {
    let lab = two_experiments();
    experiment(&lab, "level4", 4, &[(1, Some(1.0))]);
    experiment(&lab, "half", 1, &[(1, Some(1.0))]);
    write(
        lab.path("runs/half/generation_config.yaml"),
        "precision: bf16",
    );
    write(
        lab.path("runs/cut/eval_results.json"),
        r#"{"1": [{"correctn"#,
    );
    write(
        lab.path("runs/bare/eval_results.json"),
        r#"{"1": {"correctness": false}}"#,
    );
    write(lab.path("runs/begun/generation_config.yaml"), "level: 1");
    write(
        lab.path("runs/long/generation_config.yaml"),
        "#".repeat(70_000),
    );
    write(lab.path("runs/long/eval_results.json"), "{}");
    write(
        lab.path("runs/big/l1/level_1_problem_3_sample_0_kernel.py"),
        vec![b'#'; (1 << 20) + 1],
    );
    let said = lab.exits(1, &INGEST);
    for cause in [
        "is cut off",
        "pass --level",
        "the samples are bf16",
        "yet in begun",
        "limit of 64 KiB",
        "its source is not kept",
        "level4 are kept but not scored",
    ] {
        said.remarks(cause);
    }
    assert_eq!(
        lab.rows("SELECT count(*), count(DISTINCT experiment) FROM leaderboard"),
        ["4,2"]
    );
    assert_eq!(
        lab.rows("SELECT correct, speedup FROM samples WHERE level = 'level4'"),
        ["true,"]
    );
    lab.ok(&["leaderboard"]).remarks("has a baseline: level4");

    // A folder that goes bad keeps what it had.
    write(lab.path("runs/big/l1/eval_results.json"), "");
    lab.exits(1, &INGEST).remarks("is empty");
    assert_eq!(
        lab.rows("SELECT count(*) FROM samples WHERE experiment = 'big/l1'"),
        ["3"]
    );
    lab.refuses(
        1,
        &[&INGEST[..], &["--name", "t"]].concat(),
        "names a source of timings",
    );
    lab.refuses(
        1,
        &["run", "--evals", "t", "--against", "h"],
        "there is no eval_results.json",
    );
    lab.refuses(2, &["run", "--evals", "runs"], "--against");
}
