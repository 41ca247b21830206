//! `compare` with ranges and facts, and `check` after an upgrade was tried.

use serde_json::json;

use super::verdicts;
use crate::support::EAGER;
use crate::support::story::Story;

/// Problem 1 is slower under 2.9, and problem 2 faster. The last sitting was slow all over.
fn tried_in_turns(sittings: usize) -> (Story, Vec<String>) {
    let (story, mut commits) = (Story::new(), Vec::new());
    for sitting in 0..sittings {
        let (torch, times) = if sitting % 2 == 1 {
            ("2.9.0", [2.4, 1.6, 2.0, 2.0])
        } else {
            ("2.8.0", [2.0; 4])
        };
        let heat = if sitting + 1 == sittings { 1.07 } else { 1.0 };
        story.declare("node", &format!("torch = '{torch}'"));
        story.time_each("node", &times.map(|ms| ms * heat));
        commits.push(story.commit());
    }
    story.run();
    (story, commits)
}

#[test]
fn an_upgrade_tried_in_turns() {
    for sittings in [8, 6] {
        let (story, _) = tried_in_turns(sittings);
        let answer = story.json(&["compare", "node,torch=2.9.0", "node,torch=2.8*"]);
        assert_eq!(
            verdicts(&answer["problems"]),
            ["slower", "faster", "same", "same"]
        );
        assert_eq!(
            [&answer["a_sittings"], &answer["b_sittings"]],
            [sittings / 2; 2]
        );
        let [low, high] = ["geomean_speedup_low", "geomean_speedup_high"]
            .map(|end| answer[end].as_f64().unwrap());
        assert!(
            low < 1.0103 && 1.0103 < high && high - low < 0.03,
            "{low} to {high}"
        );

        let said = story.call(
            3,
            "compare node,torch=2.9.0 node,torch=2.8.0 --fail-on-regression",
        );
        assert!(
            said.out.starts_with(
                "node,torch=2.9.0 is 1.01× as fast as node,torch=2.8.0 (95% interval "
            ),
            "{}",
            said.out
        );
        said.prints("1 is slower (level1/1_Add.py +")
            .prints("Slow all over")
            .prints("A has torch 2.9.0, and B has 2.8.0.");
    }
}

#[test]
fn a_range_has_both_its_ends_and_may_be_open() {
    let (story, commits) = tried_in_turns(8);
    let sittings_of = |side: &str| story.json(&["compare", side, "node"])["a_sittings"].take();
    assert_eq!(sittings_of("node@2026-01-02..2026-01-04"), 3);
    assert_eq!(
        sittings_of(&format!("lab:node@{}..{}", &commits[1][..7], commits[6])),
        6
    );
    assert_eq!(
        sittings_of("node@2026-01-04..,torch=2.8.0,precision=float32"),
        2
    );
    assert_eq!(sittings_of("node@..2026-01-02"), 2);
    story
        .call(0, "compare node@..2026-01-05 node@2026-01-04..")
        .remarks("share 2 sittings");
}

#[test]
fn a_side_that_selects_nothing_says_what_there_is() {
    let (story, _) = tried_in_turns(4);
    story.refuses(
        1,
        &["compare", "node,torch=3", "node"],
        "node has torch=2.8.0, torch=2.9.0",
    );
    story.refuses(
        1,
        &["compare", "node@2027-01-01..", "node"],
        "from 2026-01-01 to 2026-01-04",
    );
    story.refuses(
        2,
        &["compare", "node,pytorch=2.9.0", "node"],
        "\"pytorch\" is no fact",
    );
    story.refuses(
        1,
        &["compare", "node@..", "node", "--level", "2"],
        "no runs of level2",
    );
    story.call(0, "compare node@.. node --level 1");
}

#[test]
fn thin_evidence_says_how_many_sittings_would_do() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.time_each("node", &[2.2, 2.0, 2.0, 2.0]);
    story.commit();
    story.run();
    let command = "compare node@2026-01-02.. node@..2026-01-01 --fail-on-regression";
    story.call(0, command).prints(
        "2 more sittings of node@2026-01-02.. and 2 more sittings of node@..2026-01-01 would tell",
    );
}

#[test]
fn a_stalled_trial_and_a_withdrawn_night_decide_nothing() {
    let story = Story::new();
    story.nights(&[2.0, 2.0, 2.0, 9.0]);
    story.time_with(
        "node",
        EAGER,
        &[2.0; 4],
        &json!({ "mean": 3.0, "std": 9.95, "min": 1.9, "max": 102.0 }),
    );
    story.commit();
    story.run();
    story.call(0, "note node@2026-01-04 Overheated. --type withdrawn");
    let answer = story.json(&[
        "compare",
        "node@2026-01-04..",
        "node@..2026-01-03",
        "--fail-on-regression",
    ]);
    assert_eq!(
        (verdicts(&answer["problems"]), &answer["a_sittings"]),
        (vec!["same"; 4], &json!(1))
    );
}

#[test]
fn a_range_reaches_back_through_a_rename_and_a_squash() {
    let story = Story::new();
    story.nights(&[2.0; 3]);
    story.git(&["mv", "results/timing/node", "results/timing/new"]);
    story.commit();
    for _ in 0..3 {
        story.time_each("new", &[3.0, 2.0, 2.0, 2.0]);
        story.commit();
    }
    story.run();
    story.squash();
    story.run();
    let answer = story.json(&["compare", "new@2026-01-05..", "new@..2026-01-04"]);
    assert_eq!(
        verdicts(&answer["problems"]),
        ["slower", "same", "same", "same"]
    );
    assert_eq!([&answer["a_sittings"], &answer["b_sittings"]], [3, 3]);
}

#[test]
fn a_check_goes_by_the_sittings_under_its_own_conditions_or_says_that_they_differ() {
    let (story, _) = tried_in_turns(6);
    let check = "check lab/results/timing/node --precision fp32";
    story.time_each("node", &[2.4, 1.6, 2.0, 2.0]);
    story
        .call(0, check)
        .prints("in 1 sitting against 3")
        .prints("Only the dataset's measurements with torch 2.9.0 count");
    story.declare("node", "torch = '3.0'");
    story
        .call(0, &format!("{check} --min-effect 30%"))
        .prints("torch 2.8.0 → 3.0, torch 2.9.0 → 3.0");
}

#[test]
fn a_range_of_dates_goes_by_when_the_timings_were_taken() {
    let story = Story::new();
    for day in 1..=3 {
        let stated = json!({ "timed_at": format!("2025-03-0{day}T01:00:00Z") });
        story.time_with("node", EAGER, &[2.0; 4], &stated);
        story.call(0, "run --source lab --precision fp32");
    }
    story
        .call(0, "compare node@..2025-03-02 node@2025-03-03..")
        .prints("in 2 sittings against 1")
        .prints("from 2025-03-01 to 2025-03-02");
}

#[test]
fn a_renamed_host_needs_no_precision_against_itself_and_the_remedy_cures_it_against_another() {
    let story = Story::new();
    story.declare("other", "precision = 'fp32'");
    story.time("other", 3.0);
    story.nights(&[2.0; 2]);
    story.git(&["mv", "results/timing/node", "results/timing/new"]);
    story.commit();
    story.time("new", 2.0);
    story.commit();
    story.call(0, "run --source git:lab");
    story.call(0, "compare new@..2026-01-02 new");

    let compare = "compare new@..2026-01-02 other";
    story.follow(&story.call(1, compare).err);
    story.call(0, compare);
}
