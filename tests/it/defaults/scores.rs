//! A score is of the problems that were timed, and its caveats go wherever its figures do.

use serde_json::json;

use crate::support::story::{PROBLEMS, Story};
use crate::support::{contents, write};

fn with_baseline(ms: f64) -> Story {
    let story = Story::new();
    story.nights(&[ms]);
    story.run();
    story
}

#[test]
fn results_that_name_another_problem_or_level_are_refused() {
    let story = with_baseline(2.0);
    let sample = r#""correctness": true, "runtime": 1.0"#;
    for (name, text, cause) in [
        (
            "a.json",
            r#"{"level1": {"3_Softmax.py": {S}}}"#,
            Some("3_Sub.py under that number"),
        ),
        (
            "a.json",
            r#"[{"problem_id": 3, "problem_name": "Softmax", S}]"#,
            Some("under that number"),
        ),
        (
            "a.json",
            r#"{"level1": {"3_Sub.py": {S}, "4_div": {S}, "1_kernel.py": {S}}}"#,
            None,
        ),
        (
            "a.json",
            r#"{"level1-small": {"3": {S}}}"#,
            Some("it has level1-small"),
        ),
        (
            "results_level2.json",
            r#"{"3": {S}}"#,
            Some("has level2 in its name"),
        ),
        ("results_level1.json", r#"{"3": {S}}"#, None),
    ] {
        write(story.path(name), text.replace("S}", &format!("{sample}}}")));
        let said = story.call(
            cause.map_or(0, |_| 1),
            &format!("score {name} --level 1 --host node"),
        );
        said.remarks(cause.unwrap_or_default());
    }
    story
        .call(0, "score results_level1.json --host node")
        .prints("level1 against");
}

#[test]
fn another_gpu_stays_in_every_format() {
    let story = with_baseline(2.0);
    let results = story.experiment("trial", &[1.0; 4], "", &json!({"hardware": "Tesla T4"}));
    story.call(0, "run --evals runs --against node --allow-other-hardware");
    story.call(0, "report --to site");
    story.call(0, "leaderboard --plot board.svg");
    let score = format!("score {results} --host node --allow-other-hardware");
    let formats =
        ["table", "markdown", "latex", "csv"].map(|form| format!("leaderboard --format {form}"));
    let others = [
        "leaderboard --json".into(),
        format!("{score} --json"),
        format!("{score} --plot score.svg"),
    ];
    let mut outputs = Vec::from_iter(
        formats
            .iter()
            .chain(&others)
            .map(|command| story.call(0, command).out),
    );
    outputs.push(story.rows("SELECT * FROM leaderboard").concat());
    let files = contents(story.path(""));
    outputs.extend(
        ["site/leaderboard.html", "board.svg", "score.svg"]
            .map(|path| String::from_utf8(files[path].clone()).unwrap()),
    );
    for output in outputs {
        let printed = Vec::from_iter(output.lines().filter(|line| !line.starts_with('%'))).concat();
        assert!(
            ["T4", "L4", "node", "fp32", "mix"]
                .iter()
                .all(|word| printed.contains(word)),
            "{output}"
        );
    }
}

#[test]
fn flagged_kernels_do_not_lead() {
    let story = with_baseline(10.0);
    story.experiment("careful", &[9.0, 9.0, 11.0, 11.0], "", &json!({}));
    story.experiment(
        "hollow",
        &[0.001; 4],
        "",
        &json!({"excessive_speedup": true}),
    );
    story.call(0, "run --evals runs --against node");
    let rows = story.rows("SELECT experiment, fast_1, flagged, fast_1_unflagged FROM leaderboard");
    assert_eq!(rows, ["careful,0.5,0,0.5", "hollow,1.0,4,0.0"]);
    let table = story.call(0, "leaderboard --format markdown").out;
    assert!(table.find("careful") < table.find("hollow"));
}

#[test]
fn shortened_results_replace_nothing_unless_asked() {
    let story = with_baseline(2.0);
    story.experiment("trial", &[1.0; 4], "", &json!({}));
    story.call(0, "run --evals runs --against node");
    story.experiment("trial", &[1.0], "", &json!({}));
    story
        .call(1, "run --evals runs --against node")
        .remarks("--replace");
    assert_eq!(story.rows("SELECT count(*) FROM samples"), ["4"]);
    story.call(0, "run --evals runs --against node --replace");
    assert_eq!(story.rows("SELECT count(*) FROM samples"), ["1"]);
}

#[test]
fn a_baseline_that_mostly_timed_other_inputs_is_refused() {
    let story = with_baseline(2.0);
    for problem in &PROBLEMS[..3] {
        story.module(problem, 4096);
    }
    story.commit();
    story.run();
    let score = format!(
        "score {} --host node",
        story.experiment("trial", &[1.0; 4], "", &json!({}))
    );
    story.call(1, &score).remarks("in 3 of 4 problems");
    story
        .call(1, "run --evals runs --against node")
        .remarks("--allow-other-inputs");
    story
        .call(0, &format!("{score} --allow-other-inputs"))
        .prints("3 baselines timed other inputs");
}

#[test]
fn results_that_are_not_read_are_named() {
    let story = with_baseline(2.0);
    story.experiment("trial", &[1.0; 4], "", &json!({}));
    story.experiment(".hidden", &[1.0; 4], "", &json!({}));
    write(story.path("runs/other/detailed_results.json"), "{}");
    write(story.path("runs/third/scores.jsonl"), "{}");
    let said = story.call(0, "run --evals runs --against node");
    said.remarks(".hidden")
        .remarks("other/detailed_results.json")
        .remarks("third/scores.jsonl");
    story
        .call(1, "run --evals runs/other --against node")
        .remarks("detailed_results.json");
}
