//! KernelBench's script times in bf16 and does not say so, so an unstated precision is unknown.

use serde_json::json;

use crate::support::story::Story;
use crate::support::{EAGER, INDUCTOR, read_lines};

fn mine_unstated_and_theirs_fp32() -> Story {
    let story = Story::new();
    story.time("mine", 2.0);
    story.time("theirs", 4.0);
    story.declare("theirs", "precision = 'fp32'");
    story.commit();
    story
        .call(0, "run --source git:lab")
        .remarks("--name lab --host mine --precision");
    story
}

#[test]
fn an_unstated_precision_is_not_compared_scored_against_or_exported() {
    let mut story = mine_unstated_and_theirs_fp32();
    let results = story.experiment("trial", &[1.0; 4], "", &json!({}));
    story
        .call(1, "compare mine theirs")
        .remarks("state no precision");
    story
        .call(1, &format!("score {results} --host mine"))
        .remarks("state no precision");
    story
        .call(1, "run --evals runs --against mine")
        .remarks("state no precision");
    story
        .call(1, "export --to none --host mine")
        .remarks("nothing to export");
    assert_eq!(story.publish().len(), 4);
    assert_eq!(
        story.json(&["show", "theirs/torch/level1/1_Add.py"])["elsewhere"],
        json!([])
    );

    assert_eq!(
        story.rows("SELECT count(run_digest), count(rank) FROM runs"),
        ["8,8"]
    );
    let lines = read_lines(story.path("lake/current/manifests.jsonl"));
    assert_eq!(
        lines
            .iter()
            .filter(|line| line["kind"] == "BenchmarkRun")
            .count(),
        8
    );

    story.call(0, "compare mine theirs --assume-fp32");
    story
        .call(0, &format!("score {results} --host mine --assume-fp32"))
        .prints("taken as fp32");
    let pipeline = "assume_fp32 = true\n[[sources]]\nfrom = 'git:lab'\n[[exports]]\nto = 'all'";
    story.pipeline(0, pipeline, &[]).prints("Exported 8 runs");
    story.set_variable("KERNLAKE_ASSUME_FP32", "1");
    story.call(0, "compare mine theirs");
    story.set_variable("KERNLAKE_ASSUME_FP32", "");
    story.call(1, "compare mine theirs");
}

#[test]
fn the_command_that_a_refusal_gives_cures_it_and_touches_no_other_host() {
    let story = mine_unstated_and_theirs_fp32();
    story.follow(
        &story
            .call(1, "compare mine theirs")
            .err
            .replace("--precision fp32", "--precision bf16"),
    );
    let precisions = "SELECT DISTINCT host, precision FROM runs ORDER BY 1";
    assert_eq!(story.rows(precisions), ["mine,bf16", "theirs,fp32"]);

    let story = mine_unstated_and_theirs_fp32();
    story.follow(&story.call(1, "compare theirs mine").err);
    story.call(0, "run --source git:lab");
    story
        .call(0, "compare mine theirs")
        .prints("4 identical problems");
}

#[test]
fn one_host_needs_no_precision_to_be_compared_with_itself() {
    let story = Story::new();
    story.time_with("node", INDUCTOR, &[1.0; 4], &json!({}));
    story.nights(&[2.0, 4.0]);
    story.call(0, "run --source git:lab");
    assert_eq!(story.rows("SELECT count(*) FROM speedups"), ["4"]);
    story
        .call(0, "compare node node@2026-01-01")
        .prints("4 identical problems");
}

#[test]
fn a_baseline_file_has_the_conditions_that_run_would_give_it() {
    let story = Story::new();
    story.time("node", 2.0);
    let results = story.experiment("trial", &[1.0; 4], "precision: bf16\n", &json!({}));
    let score = format!(
        "score {results} --baseline {}",
        Story::timing_path("node", EAGER)
    );
    story.call(1, &score).remarks("host.toml");
    story
        .call(1, &format!("{score} --assume-fp32"))
        .remarks("the samples are bf16 but the baseline is fp32");
    story.declare("node", "precision = 'bf16'");
    story
        .call(0, &score)
        .prints("bf16 (assumed from the generation config)");
}

#[test]
fn samples_are_in_the_flags_precision_else_their_own_else_the_configs_else_fp32() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    for (flags, own, config, expected) in [
        (
            &["--precision", "fp32"][..],
            json!({"precision": "fp16"}),
            "",
            "flag",
        ),
        (
            &[],
            json!({"precision": "torch.float32"}),
            "precision: bf16",
            "samples",
        ),
        (&[], json!({}), "precision: fp32", "config"),
        (&[], json!({}), "", "default"),
    ] {
        let results = story.experiment("trial", &[1.0; 4], config, &own);
        let score = story.json(&[&["score", &results, "--host", "node"], flags].concat());
        assert_eq!(
            (&score["precision"], &score["precision_from"]),
            (&json!("fp32"), &json!(expected))
        );
    }
    let results = story.experiment("trial", &[1.0; 4], "", &json!({"precision": "fp16"}));
    story
        .call(1, &format!("score {results} --host node"))
        .remarks("the samples are fp16");
}

#[test]
fn a_difference_in_how_two_were_timed_stands_beside_their_ratio() {
    let story = Story::new();
    story.time_with("cold", EAGER, &[2.0; 4], &json!({"l2_cache": "cold"}));
    story.time_with("cold", INDUCTOR, &[1.0; 4], &json!({"l2_cache": "warm"}));
    story.time("warm", 1.0);
    story.declare("warm", "l2_cache = 'warm'");
    story.commit();
    story.run();
    story
        .call(0, "compare cold warm")
        .prints("l2_cache is cold against warm");
    story
        .call(0, "show warm/torch/level1/1_Add.py")
        .prints("with l2_cache cold against warm");
    let pair = &story.json(&["compare", "cold", "warm"])["problems"][0];
    assert_eq!(pair["protocol_difference"], "l2_cache cold against warm");
    for view in ["speedups", "speedup_summary"] {
        assert_eq!(
            story.rows(&format!("SELECT DISTINCT protocol_difference FROM {view}")),
            ["l2_cache cold against warm"]
        );
    }
    let results = story.experiment("trial", &[1.0; 4], "", &json!({}));
    story
        .call(0, &format!("score {results} --host warm"))
        .prints("timed with l2_cache warm");
}

#[test]
fn the_cure_replaces_no_known_precision_and_guesses_none_for_later_nights() {
    let story = Story::new();
    story.declare("node", "precision = 'bf16'");
    story.nights(&[1.0]);
    story.declare("node", "driver = '570'");
    story.nights(&[2.0]);
    story.call(0, "run --source git:lab");
    story.follow(&story.call(1, "export --to out").err);
    story.nights(&[3.0]);
    story.call(0, "run --source git:lab");
    let precisions = "SELECT DISTINCT round(mean_ms), precision FROM measurements ORDER BY 1";
    assert_eq!(story.rows(precisions), ["1.0,bf16", "2.0,fp32", "3.0,"]);
}

#[test]
fn an_entrys_dtype_is_its_precision() {
    let story = Story::new();
    story.time_with("a", EAGER, &[1.0], &json!({ "dtype": "torch.bfloat16" }));
    story.time_with(
        "b",
        EAGER,
        &[1.0],
        &json!({ "dtype": "float16", "precision": "bf16" }),
    );
    story.commit();
    story.run();
    assert_eq!(story.rows("SELECT precision FROM runs"), ["bf16", "bf16"]);
}
