//! `score`.

use serde_json::{Value, json};

use crate::support::*;

const BY_FILE: [&str; 6] =
    ["score", "eval.json", "--level", "1", "--baseline", "t/results/timing/h/baseline_time_torch.json"];

fn sample(id: u32, correct: bool, runtime: f64) -> Value {
    json!({ "sample_id": id, "compiled": true, "correctness": correct, "runtime": runtime, "metadata": { "hardware": "NVIDIA L4" } })
}

/// Five problems have a passed baseline of 12 ms, and the sixth has none.
fn lab_with(eval: Value) -> Lab {
    let lab = Lab::new();
    lab.tree("t").entries("h", EAGER, &[vec![entry(12.0); 5], vec![json!(null)]].concat());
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
    assert_eq!([&score["problems"], &score["evaluated"], &score["correct"], &score["timed"]], [5, 4, 3, 2]);
    assert!(near(&score["geomean_speedup"], 4.0));
    assert_eq!(score["fast_p"], json!({ "0": 0.4, "0.5": 0.4, "0.8": 0.4, "1": 0.2, "1.5": 0.2, "2": 0.2 }));
    assert_eq!(
        (&score["speedups_over_10"][0]["problem_id"], &score["without_baseline"]),
        (&json!(4), &json!([6]))
    );
    assert!(!lab.path("lake").exists());

    lab.ingest("t", &[]);
    let by_host = ["score", "eval.json", "--level", "level1", "--host", "h", "--plot", "curve.svg"];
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
    // With n = 4, the two problems have c = 2 and c = 1, and three more have none.
    for (k, sum) in [("1", 0.5 + 0.25), ("2", 5.0 / 6.0 + 0.5), ("3", 1.0 + 0.75), ("4", 2.0)] {
        assert!(near(&score["pass_at_k"][k], sum / 5.0), "pass@{k} in {score}");
    }
}

#[test]
fn other_hardware_is_refused_and_missing_hardware_is_a_warning() {
    let mut moved = sample(0, true, 1.0);
    moved["metadata"]["hardware"] = json!("Tesla T4");
    let lab = lab_with(json!({ "1": moved }));
    lab.refuses(1, &BY_FILE, "ran on Tesla T4 but the baseline on NVIDIA L4");
    lab.ok(&[&BY_FILE[..], &["--allow-other-hardware"]].concat()).remarks("mix kernel and hardware");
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
        (json!({ "one": [] }), "eval.json has the key \"one\" where a problem id should be"),
        (json!({ "1": sample(0, true, 0.0) }), "problem 1: `runtime` is 0.0"),
        (json!({ "1": [sample(0, true, 1.0), sample(0, true, 2.0)] }), "sample 0 of problem 1 twice"),
        (json!({ "1": { "runtime": 1 } }), "`correctness` is missing"),
        (json!({}), "holds no sample"),
    ] {
        lab_with(eval).refuses(1, &BY_FILE, cause);
    }
    let lab = lab_with(json!({ "1": sample(0, true, 1.0) }));
    lab.refuses(1, &BY_FILE.map(|word| if word == "1" { "2" } else { word }), "has no level2; it has level1");
}
