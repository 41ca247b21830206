//! The verdict rule, the views, `show` and `compare`.

use serde_json::json;

use crate::support::*;

#[test]
fn two_runs_differ_only_past_both_margins_and_the_minimum_effect() {
    let lab = Lab::new();
    let noisy = |mean: f64| json!({ "mean": mean, "std": 5, "min": 1, "max": 99, "num_trials": 100, "hardware": "NVIDIA L4" });
    let eager = [
        entry(10.0),
        entry(10.0),
        entry(10.0),
        noisy(10.0),
        entry(10.0),
        json!(null),
        entry(1.0),
    ];
    lab.tree("t")
        .modules(7)
        .entries("h", EAGER, &eager)
        .entries(
            "h",
            INDUCTOR,
            &[
                entry(5.0),
                entry(10.5),
                entry(10.6),
                noisy(8.5),
                json!(null),
                entry(1.0),
            ],
        );
    lab.ingest("t", &[]);
    assert_eq!(
        lab.rows("SELECT verdict FROM speedups ORDER BY problem_id"),
        ["faster", "same", "slower", "same"]
    );
    // (10 ∓ 0.050196) / (5 ± 0.005196)
    assert_eq!(
        lab.rows(
            "SELECT speedup, round(speedup_low, 5), round(speedup_high, 5) FROM speedups WHERE problem_id = 1"
        ),
        ["2.0,1.98789,2.01213"]
    );
    assert_eq!(
        lab.rows(
            "SELECT round(geomean_speedup, 5), faster, same, slower, left_out, problems FROM speedup_summary"
        ),
        ["1.20581,1,2,1,3,7"]
    );
    lab.ok(&[
        "sql",
        "--min-effect",
        "0.01",
        "SELECT verdict FROM speedups WHERE problem_id = 2",
    ])
    .prints("slower");
    assert_eq!(lab.rows("SELECT verdict(1, NULL, 2, 0), speedup_high(1, 2, 1, 0), speedup_low(1, 0, 1, 2), margin_ms(1000, 0, 5), margin_ms(1000, 0, 4)"), [",,0.0,5.0,100.0"]);
    assert_eq!(
        lab.rows(
            "SELECT beats(1, 0.4, 2, 0.5), beats(1, 0.5, 2, 0.5), beats(1, 0, 1.04, 0), beats(2, 0, 1, 0)"
        ),
        ["true,false,false,false"]
    );

    let best = lab.rows("SELECT best_mode, array_to_string(same_modes, ' '), left_out FROM best_modes WHERE problem_id IN (1, 2, 5) ORDER BY problem_id");
    assert_eq!(
        best,
        [
            "torch-compile-inductor,\"\",0",
            "torch,torch-compile-inductor,0",
            "torch,\"\",1"
        ]
    );
    assert_eq!(
        lab.rows("SELECT reason, count(*) FROM noisy_runs GROUP BY 1 ORDER BY 1"),
        ["high_std,2", "outlier,2"]
    );
}

#[test]
fn the_summary_counts_exactly_the_pairs_of_speedups() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(3)
        .means("h", EAGER, &[2.0, 2.0, 2.0, 2.0])
        .commit(1);
    tree.module(1, &module(100))
        .means("h", INDUCTOR, &[1.0, 1.0, 4.0, 1.0])
        .commit(2);
    lab.ingest("git:t", &[]);
    // The first was timed on two modules. The fourth has none, and pairs by name.
    assert_eq!(
        lab.rows("SELECT problem_id FROM speedups ORDER BY 1"),
        ["2", "3", "4"]
    );
    let from_pairs = lab.rows("SELECT count(*), round(exp(avg(ln(speedup))), 9), 1 FROM speedups");
    assert_eq!(
        lab.rows("SELECT paired, round(geomean_speedup, 9), left_out FROM speedup_summary"),
        from_pairs
    );
}

#[test]
fn show_gives_a_runs_whole_record() {
    let (lab, id) = (
        Lab::with_sample(),
        "A100_lab/torch/level2/2_Gemm_Scale_Tanh.py",
    );
    let said = lab.ok(&["show", id]);
    for part in [
        "Gemm Scale Tanh · PyTorch eager · Lab server",
        "8.18 ms (8.16 to 8.20) · mean of 100 samples · rank 2 of 3",
        "only reported",
        "checks no correctness",
        "batch_size=1024, features=8192",
        "scale=0.5",
        "cuda_events",
        "2.9.0",
        "Citation",
        "\"kind\":\"BenchmarkRun\"",
        "only assumed",
    ] {
        said.prints(part);
    }
    let record = lab.json(&["show", id]);
    assert_eq!(
        (
            record["rivals"].as_array().unwrap().len(),
            record["elsewhere"].as_array().unwrap().len()
        ),
        (2, 2)
    );
    assert!(read_lines(lab.path("lake/current/manifests.jsonl")).contains(&record["manifest"]));
    assert_eq!(
        lab.json(&["show", &record["run_digest"].as_str().unwrap()[7..15]]),
        record
    );

    lab.ok(&[
        "show",
        "RTX4090_desk/torch-compile-inductor/level3/3_AttentionBlock.py",
    ])
    .prints("The entry is failed");
    assert_eq!(
        lab.json(&["show", "2/2"])["measurements"]
            .as_array()
            .unwrap()
            .len(),
        8
    );
    lab.refuses(1, &["show", "sha256:a"], "is ambiguous");
    lab.refuses(
        1,
        &["show", "x/torch/level1/' OR '1'='1"],
        "there is no run or problem",
    );
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn show_reaches_into_history_and_says_when_a_run_is_old() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.means("gone", EAGER, &[4.0]);
    let ids = tree.nights(1..=1);
    tree.remove("results/timing/gone").nights(2..=3);
    lab.ingest("git:t", &[]);
    lab.ok(&["show", "gone/torch/level1/1_P.py"])
        .prints("4.00 ms (4.00 to 4.00)")
        .prints("over 180 days");
    assert_eq!(
        lab.json(&["show", &format!("t:h/torch/level1/1_P.py@{}", &ids[0][..7])])["mean_ms"],
        1.0
    );
    let means = |id: &str| {
        lab.json(&["show", id])["elsewhere"]
            .as_array()
            .unwrap()
            .iter()
            .map(|other| other["mean_ms"].as_f64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(means("h/torch/level1/1_P.py"), [2.0, 4.0, 1.0]);
    assert_eq!(
        means("h/torch/level1/2_P.py"),
        [0.0; 0],
        "a run that was carried over is not beside itself"
    );

    lab.tree("fresh").means("new", EAGER, &[1.0]);
    lab.ingest("fresh", &[]);
    assert!(
        !lab.ok(&["show", "new/torch/level1/1_P.py"])
            .out
            .contains("180 days")
    );
}

#[test]
fn compare_pairs_identical_modules_only_and_says_what_it_left_out() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(5)
        .entries(
            "old",
            EAGER,
            &[entry(2.0), entry(8.0), entry(1.0), json!(null), entry(1.0)],
        )
        .commit(1);
    tree.module(3, &module(300))
        .remove("results/timing/old")
        .means("new", EAGER, &[1.0; 4])
        .commit(2);
    lab.ingest("git:t", &[]);
    let comparison = lab.json(&["compare", "new", "old"]);
    assert!((comparison["geomean_speedup"].as_f64().unwrap() - 4.0).abs() < 1e-12);
    assert_eq!(
        comparison["left_out_by_reason"],
        json!({ "other_module": 1, "not_passed": 1, "only_b": 1 })
    );
    lab.ok(&["compare", "new", "old"])
        .prints("A is 4.00× as fast as B")
        .prints("the problems differ")
        .prints("may differ in software");

    lab.tree("u").modules(1).means("new", EAGER, &[1.0]);
    lab.ingest("u", &["--precision", "bf16"]);
    lab.refuses(
        1,
        &["compare", "new", "old"],
        "is ambiguous; say t:new, u:new",
    );
    lab.ok(&["compare", "u:new", "t:new"])
        .prints("Nothing can be paired")
        .prints("different precisions")
        .prints("--name u --host new");
    lab.ingest("u", &["--precision", "fp32", "--reapply", "--all"]);
    lab.ok(&["compare", "u:new", "t:new"])
        .prints("1 identical problem")
        .prints("only assumed");
    lab.refuses(1, &["compare", "olt", "old"], "did you mean old?");
    lab.refuses(1, &["compare", "old@fffffff", "old"], "holds no revision");
    lab.refuses(
        1,
        &[
            "compare",
            "old",
            "t:new",
            "--mode",
            "torch-compile-inductor",
        ],
        "it has torch",
    );
}

#[test]
fn compare_asks_for_the_modules_and_works_once_they_are_given() {
    let lab = Lab::new();
    lab.tree("t")
        .means("a", EAGER, &[1.0])
        .means("b", EAGER, &[1.01]);
    lab.tree("problems").modules(1);
    lab.ingest("t", &[]);
    lab.refuses(1, &["compare", "a", "b"], "--problems");
    lab.ingest("t", &["--problems", "problems/KernelBench"]);
    assert_eq!(lab.json(&["compare", "a", "b"])["same"], 1);
}
