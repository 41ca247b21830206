//! `check`

use serde_json::json;

use super::verdicts;
use crate::support::story::{PROBLEMS, Story};
use crate::support::{EAGER, INDUCTOR, contents, copy, read_json, write};

const CHECK: &str = "check lab/results/timing/node --precision fp32";

fn after(nights: &[f64]) -> Story {
    let story = Story::new();
    story.nights(nights);
    story.run();
    story
}

#[test]
fn a_pull_request_after_a_bad_night() {
    let story = after(&[&[2.0; 12][..], &[2.8]].concat());
    let dataset = contents(story.path("lake"));
    story.time_each("node", &[2.5, 2.0, 2.0, 2.0]);
    let said = story.call(3, &format!("{CHECK} --format markdown"));
    assert!(
        said.out.starts_with("**node in torch is 0.9"),
        "{}",
        said.out
    );
    said.remarks("failed: 1 problem slower")
        .prints("in 1 sitting against 13")
        .prints("\n| level1/1_Add.py | 2.")
        .prints("| slower |");
    story.time("node", 2.0);
    story.call(0, CHECK);
    assert!(contents(story.path("lake")) == dataset);
}

#[test]
fn a_pull_request_edits_a_module() {
    let story = after(&[2.0; 12]);
    let edit = |problem: &str| {
        let path = story.path(&format!("lab/KernelBench/level1/{problem}"));
        write(
            &path,
            format!("import math\n{}", std::fs::read_to_string(&path).unwrap()),
        );
    };
    edit("1_Add.py");
    edit("4_Div.py");
    story.module("2_Mul.py", 4096);
    story.retime("node", &PROBLEMS[..2], 6.0);
    let said = story.call(3, CHECK);
    said.prints("slower, module edited")
        .prints("Not judged, level1/2_Mul.py: its inputs have changed");
    said.prints(
        "Not timed, although the module's code differs from the dataset's: level1/4_Div.py",
    );
}

#[test]
fn nothing_could_be_checked() {
    let story = after(&[2.0; 12]);
    story.call(1, CHECK).remarks("has every timing");
    story.time("stranger", 9.0);
    let check = "check lab/results/timing/stranger";
    story
        .call(1, &format!("{check} --precision fp32"))
        .remarks("--against");
    story.call(3, &format!("{check} --precision fp32 --against node"));
    story
        .call(1, &format!("{check} --against node"))
        .remarks("states no precision");
    story.time_with(
        "node",
        EAGER,
        &[2.0; 4],
        &json!({ "hardware": "NVIDIA L40S" }),
    );
    story.call(1, CHECK).remarks("it ran on NVIDIA L40S");
    write(
        story.path(&Story::timing_path("node", EAGER)),
        r#"{"level1": {"1_A"#,
    );
    story.call(1, CHECK).remarks(EAGER);
}

#[test]
fn one_sitting_that_is_slow_all_over_decides_nothing_and_a_second_does() {
    let story = after(&[2.0; 8]);
    story.time("node", 2.5);
    story.call(1, CHECK).prints("slow all over (+25%)");
    copy(
        story.path("lab/results/timing/node"),
        story.path("first/node"),
    );
    story
        .call(1, &format!("{CHECK} first/node"))
        .remarks("one sitting");
    story.time("node", 2.5);
    story
        .call(3, &format!("{CHECK} first/node"))
        .prints("4 are slower");
}

#[test]
fn the_present_level_counts_and_not_an_old_one() {
    let story = after(&[&[2.0; 14][..], &[3.0; 4]].concat());
    story.time_each("node", &[3.0, 3.0, 3.6, 2.0]);
    let answer = story.call(3, &format!("{CHECK} --json")).json();
    assert_eq!(
        verdicts(&answer["hosts"][0]["problems"]),
        ["same", "same", "slower", "faster"]
    );
    story.call(0, &format!("{CHECK} --min-effect 30%"));
}

#[test]
fn a_branch_is_judged_on_what_it_timed_with_the_sources_declarations() {
    let story = Story::new();
    story.time("other", 5.0);
    story.nights(&[2.0; 6]);
    story.git(&["checkout", "-qb", "topic"]);
    story.time("node", 2.0);
    let path = story.path(&Story::timing_path("node", EAGER));
    let mut file = read_json(&path);
    file["level1"]["3_Sub.py"] = json!(null);
    write(path, file.to_string());
    story.commit();
    story.git(&["checkout", "-q", "main"]);
    story.time("other", 1.0);
    story.commit();
    story.call(0, "run --source git:lab --precision bf16");

    let answer = story.call(3, "check git:lab --rev topic --json").json();
    assert_eq!(answer["hosts"].as_array().unwrap().len(), 1);
    assert_eq!(
        (&answer["judged"], &answer["hosts"][0]["newly_failing"]),
        (&json!(3), &json!(["level1/3_Sub.py"]))
    );

    let said = story.call(0, "run --source git:lab --rev topic --dry-run");
    said.remarks("is not on the source's branch. It becomes the head in place of")
        .remarks("`kernlake check git:");
    story.nights(&[2.0]);
    assert!(
        !story
            .call(0, "run --source git:lab --rev main")
            .err
            .contains("branch")
    );
}

#[test]
fn a_mode_that_fails_as_it_once_did_fails_anew_unless_the_branch_began_then() {
    let story = Story::new();
    let zeros = json!({ "mean": 0.0, "std": 0.0, "min": 0.0, "max": 0.0 });
    let night = |compiled: &serde_json::Value| {
        story.time_with("node", INDUCTOR, &[1.0; 4], compiled);
        story.nights(&[2.0]);
    };
    night(&json!({}));
    night(&zeros);
    story.git(&["branch", "stale"]);
    night(&json!({}));
    story.run();

    night(&zeros);
    story.call(3, "check git:lab").remarks("4 newly failing");
    story.git(&["checkout", "-q", "stale"]);
    story.nights(&[2.0]);
    story.call(0, "check git:lab");
}

#[test]
fn a_problem_that_fails_under_a_new_name_newly_fails() {
    let story = after(&[2.0; 3]);
    story.git(&[
        "mv",
        "KernelBench/level1/1_Add.py",
        "KernelBench/level1/1_Plus.py",
    ]);
    story.time("node", 2.0);
    let path = story.path(&Story::timing_path("node", EAGER));
    let mut file = read_json(&path);
    file["level1"].as_object_mut().unwrap().remove("1_Add.py");
    file["level1"]["1_Plus.py"] = json!(null);
    write(path, file.to_string());
    story.call(3, CHECK).prints("level1/1_Plus.py");
}
