//! `score`.

use serde_json::{Value, json};

use crate::support::*;
use crate::support::{Said, copy, project};

const BY_FILE: [&str; 6] = [
    "score",
    "eval.json",
    "--level",
    "1",
    "--baseline",
    "t/results/timing/h/baseline_time_torch.json",
];

fn sample(id: u32, correct: bool, runtime: f64) -> Value {
    json!({ "sample_id": id, "compiled": true, "correctness": correct, "runtime": runtime, "metadata": { "hardware": "NVIDIA L4" } })
}

/// Five problems have a passed baseline of 12 ms, and the sixth has none.
fn lab_with(eval: Value) -> Lab {
    let lab = Lab::new();
    lab.tree("t").entries(
        "h",
        EAGER,
        &[vec![entry(12.0); 5], vec![json!(null)]].concat(),
    );
    write(lab.path("eval.json"), eval.to_string());
    lab
}

fn near(value: &Value, expected: f64) -> bool {
    (value.as_f64().unwrap() - expected).abs() < 1e-12
}

#[test]
fn fast_p_joins_by_id_and_counts_a_missing_result_as_incorrect() {
    let lab = lab_with(json!({
        "4": sample(0, true, 0.75), "1": sample(0, true, 12.0), "2": sample(0, true, -1.0),
        "3": sample(0, false, 1.0), "6": sample(0, true, 1.0),
    }));
    let score = lab.json(&BY_FILE);
    assert_eq!(
        [
            &score["problems"],
            &score["evaluated"],
            &score["correct"],
            &score["timed"]
        ],
        [5, 4, 3, 2]
    );
    assert!(near(&score["geomean_speedup"], 4.0));
    assert_eq!(
        score["fast_p"],
        json!({ "0": 0.4, "0.5": 0.4, "0.8": 0.4, "1": 0.2, "1.5": 0.2, "2": 0.2 })
    );
    assert_eq!(
        (
            &score["speedups_over_10"][0]["problem_id"],
            &score["without_baseline"]
        ),
        (&json!(4), &json!([6]))
    );
    assert!(!lab.path("lake").exists());

    lab.ingest("t", &[]);
    let by_host = [
        "score",
        "eval.json",
        "--level",
        "level1",
        "--host",
        "h",
        "--plot",
        "curve.svg",
    ];
    assert_eq!(lab.json(&by_host)["fast_p"], score["fast_p"]);
    lab.ok(&by_host)
        .prints("5 with a passed baseline, the denominator")
        .remarks("6_P.py")
        .remarks("only assumed");
    let svg = std::fs::read_to_string(lab.path("curve.svg")).unwrap();
    assert!(
        svg.starts_with("<svg xmlns")
            && svg.contains("class=\"curve\"")
            && svg.contains("fast_p (% of problems)")
    );
}

#[test]
fn several_samples_add_pass_at_k_and_the_headline_stays_with_sample_0() {
    let lab = lab_with(json!({
        "1": [sample(3, true, 3.0), sample(0, false, -1.0), sample(1, false, -1.0), sample(2, true, 3.0)],
        "2": [sample(0, true, 6.0)],
    }));
    let score = lab.json(&BY_FILE);
    assert!(
        near(&score["geomean_speedup"], 2.0)
            && near(&score["fast_p"]["1.5"], 0.2)
            && near(&score["fast_p"]["2"], 0.0)
    );
    // One problem has 2 correct of 4, one has 1 of 1, and three have no result.
    for (k, chance, problems) in [
        ("1", 1.5 / 5.0, 5),
        ("2", 5.0 / 6.0, 1),
        ("3", 1.0, 1),
        ("4", 1.0, 1),
    ] {
        assert!(
            near(&score["pass_at_k"][k], chance) && score["pass_at_k_problems"][k] == problems,
            "pass@{k} in {score}"
        );
    }
}

#[test]
fn other_hardware_is_refused_and_missing_hardware_is_a_warning() {
    let mut moved = sample(0, true, 1.0);
    moved["metadata"]["hardware"] = json!("Tesla T4");
    let lab = lab_with(json!({ "1": moved }));
    lab.refuses(1, &BY_FILE, "ran on Tesla T4 but the baseline on NVIDIA L4");
    lab.ok(&[&BY_FILE[..], &["--allow-other-hardware"]].concat())
        .remarks("mix kernel and hardware");
    lab_with(json!({ "1": { "correctness": true, "runtime": 6 } }))
        .ok(&BY_FILE)
        .remarks("without a hardware string");
}

#[test]
fn nothing_correct_gives_no_mean_and_bad_files_name_their_place() {
    assert_eq!(
        lab_with(json!({ "1": sample(0, false, -1.0) })).json(&BY_FILE)["geomean_speedup"],
        json!(null)
    );
    for (eval, cause) in [
        (
            json!({ "one": [] }),
            "eval.json has the key \"one\" where a problem id should be",
        ),
        (
            json!({ "1": sample(0, true, 0.0) }),
            "problem 1: `runtime` is 0.0",
        ),
        (
            json!({ "1": [sample(0, true, 1.0), sample(0, true, 2.0)] }),
            "sample 0 of problem 1 twice",
        ),
        (json!({ "1": { "runtime": 1 } }), "`correctness` is missing"),
        (json!({}), "holds no sample"),
    ] {
        lab_with(eval).refuses(1, &BY_FILE, cause);
    }
    let lab = lab_with(json!({ "1": sample(0, true, 1.0) }));
    lab.refuses(
        1,
        &BY_FILE.map(|word| if word == "1" { "2" } else { word }),
        "has no level2; it has level1",
    );
}

fn case(path: &str) -> String {
    project(&format!("fixtures/cases/{path}"))
}

fn score_case(code: i32, name: &str, flags: &[&str]) -> Said {
    let [results, baseline] =
        ["eval_results.json", EAGER].map(|file| case(&format!("{name}/{file}")));
    Lab::new().exits(
        code,
        &[&["score", &results, "--baseline", &baseline], flags].concat(),
    )
}

#[test]
fn each_form_of_results_gives_its_score() {
    for (name, flag, evaluated, geomean, fast_1) in [
        ("score-id-sample-keys", None, 2, 2.0, 0.25),
        ("score-level-first", None, 2, 2.0, 0.25),
        ("score-flat-list", None, 2, 2.0, 0.25),
        ("score-mean-only", None, 2, 1.0, 0.25),
        ("score-failed-other-gpu", None, 4, 2.0, 0.75),
        ("score-no-sample-0", None, 4, 2.0, 1.0),
        ("score-subset", None, 2, 2.0, 0.5),
        ("score-subset", Some("--evaluated"), 2, 2.0, 1.0),
        ("score-subset", Some("--only=2-3,40"), 1, 2.0, 0.5),
        ("score-harness-flag", Some("--exclude-flagged"), 2, 1.0, 0.0),
    ] {
        let score = score_case(
            0,
            name,
            &[&["--level", "1", "--json"], flag.as_slice()].concat(),
        )
        .json();
        let is_right = score["evaluated"] == evaluated
            && near(&score["geomean_speedup"], geomean)
            && score["fast_p"]["1"] == fast_1;
        assert!(is_right, "{name}: {score}");
    }
    let ragged = score_case(0, "score-ragged", &["--level", "1", "--json"]).json();
    assert_eq!(
        (
            &ragged["pass_at_k"]["1"],
            &ragged["pass_at_k_problems"]["2"]
        ),
        (&json!(1.0), &json!(1))
    );
    let flagged = score_case(0, "score-harness-flag", &["--level", "1", "--json"]).json();
    assert_eq!(
        (
            &flagged["speedups"][0]["speedup"],
            &flagged["speedups"][0]["flags"]
        ),
        (&json!(8.0), &json!("excessive_speedup"))
    );
    score_case(2, "score-level-first", &[]).remarks("has level1, level2; choose one");
}

#[test]
fn a_score_that_could_mislead_says_why() {
    score_case(0, "score-no-sample-0", &["--level", "1"]).remarks("KernelBench would score 0");
    score_case(0, "score-ref-runtime", &["--level", "1"]).remarks("`ref_runtime` gives 1.00×");
    score_case(0, "score-near-tie", &["--level", "1"])
        .prints("0.750 (0.301 to 0.954); all 4 are within the noise");
    score_case(1, "score-wrong-level", &["--level", "2"]).remarks("says level1, not level2");
    score_case(0, "score-wrong-level", &[]).prints("0.500×");
    let slow = lab_with(
        json!({ "1": sample(0, true, 900.0), "2": sample(0, true, 900.0), "3": sample(0, true, 1.0) }),
    );
    slow.ok(&BY_FILE).remarks("0.0133×, which is implausible");
    let resumed = [
        "score",
        &case("resumed-config/runs/scalar-id/eval_results.json"),
        "--baseline",
        &case(&format!("resumed-config/{EAGER}")),
    ];
    assert_eq!(Lab::new().json(&resumed)["fast_1"], 0.5);
}

#[test]
fn a_host_must_fit_in_precision_and_is_doubted_when_stale_or_stalled() {
    let lab = Lab::new();
    lab.ingest(&case("score-other-precision"), &["--precision", "bf16"]);
    let trial = [
        "score",
        &case("score-other-precision/runs/trial/eval_results.json"),
        "--host",
        "lab",
    ];
    lab.refuses(1, &trial, "the samples are fp32 but the baseline is bf16");
    lab.ok(&[&trial[..], &["--allow-other-precision"]].concat())
        .prints("0.625×")
        .remarks("mix kernel and precision");

    lab.ingest(&case("stalled-trial"), &[]);
    let against = |name: &str, host| {
        lab.ok(&[
            "score",
            &case(&format!("{name}/eval_results.json")),
            "--level",
            "1",
            "--host",
            host,
        ])
    };
    against("stalled-trial", "stalled")
        .prints("2.50×")
        .remarks("4 baselines made longer by one stalled trial");
    assert!(!against("stalled-trial", "steady").err.contains("stalled"));

    for night in 1..=3 {
        copy(
            case(&format!("score-stale-host/night{night}")),
            lab.path("t"),
        );
        if night == 3 {
            lab.tree("t").remove("results/timing/retired");
        }
        lab.ingest("t", &["--precision", "fp32"]);
    }
    let stale = [
        "score",
        &case("score-stale-host/eval_results.json"),
        "--level",
        "1",
        "--host",
        "retired",
    ];
    lab.refuses(1, &stale, "--allow-other-inputs");
    lab.ok(&[&stale[..], &["--allow-other-inputs"]].concat())
        .remarks("timed other inputs than the module now has");
}
