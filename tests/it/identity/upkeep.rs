//! Corrections, notes and repairs after a history was rewritten or partly forgotten.

use std::fs;

use serde_json::json;

use crate::support::story::Story;
use crate::support::{INDUCTOR, contents};

const IN_BF16: &str =
    "SELECT DISTINCT round(mean_ms) FROM measurements WHERE precision = 'bf16' ORDER BY 1";

#[test]
fn deriving_again_after_two_rewrites_keeps_every_measurement() {
    let story = Story::new();
    story.nights(&[1.0, 2.0, 3.0]);
    story.run();
    let past = "SELECT measurement_id, recorded_at FROM measurements ORDER BY 1";
    let before = story.rows(past);
    story.squash();
    story.run();
    story.git(&["commit", "--amend", "-qm", "reworded"]);
    story.run();
    story.call(0, "run --reapply --all --name lab --driver 570");
    assert_eq!(story.rows(past), before);
}

#[test]
fn a_correction_of_some_days_reaches_only_those_after_a_squash() {
    let story = Story::new();
    story.nights(&[1.0, 2.0, 3.0, 4.0]);
    story.run();
    story.squash();
    story.run();
    story.nights(&[5.0, 6.0]);
    story.run();
    story.call(
        0,
        "run --reapply --name lab --since 2026-01-06 --precision bf16",
    );
    assert_eq!(story.rows(IN_BF16), ["6.0"]);
    story.call(
        0,
        "run --reapply --name lab --since 2026-01-02 --until 2026-01-03 --precision bf16",
    );
    assert_eq!(story.rows(IN_BF16), ["2.0", "3.0", "6.0"]);
}

#[test]
fn a_correction_of_every_host_replaces_an_earlier_one_of_one_host() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.run();
    story.call(
        0,
        "run --reapply --all --name lab --host node --precision bf16",
    );
    story.call(0, "run --reapply --all --name lab --precision fp32");
    story.nights(&[2.0]);
    story.run();
    assert_eq!(
        story.rows("SELECT DISTINCT precision FROM measurements"),
        ["fp32"]
    );
}

#[test]
fn a_note_on_a_host_is_about_its_newest_sitting_after_a_squash() {
    let story = Story::new();
    story.time_with("node", INDUCTOR, &[7.0; 4], &json!({}));
    story.nights(&[1.0, 2.0]);
    story.retime("node", &["1_Add.py"], 30.0);
    story.commit();
    story.run();
    story.squash();
    story.run();
    story.call(0, "note node Overheated. --type withdrawn");
    assert_eq!(
        story.rows("SELECT round(mean_ms) FROM measurements WHERE withdrawn"),
        ["30.0"]
    );
}

/// A lab whose host `still` was timed only on a night that is now forgotten.
fn with_a_quiet_host() -> Story {
    let story = Story::new();
    story.time("still", 9.0);
    story.nights(&[1.0, 2.0, 3.0, 4.0]);
    story.call(0, "run --source git:lab");
    story.call(0, "forget lab --before 2026-01-03");
    story
}

#[test]
fn a_host_whose_night_was_forgotten_can_be_corrected_and_noted() {
    let story = with_a_quiet_host();
    story.call(
        0,
        "run --reapply --name lab --since 2026-01-03 --precision bf16",
    );
    assert_eq!(story.rows(IN_BF16), ["3.0", "4.0"]);
    story.call(
        0,
        "run --reapply --all --fill-in --name lab --host still --precision bf16",
    );
    assert_eq!(story.rows(IN_BF16), ["3.0", "4.0", "9.0"]);
    story.call(
        0,
        "run --reapply --all --name lab --host still --precision fp16",
    );
    let quiet =
        "SELECT DISTINCT precision, date_part('day', recorded_at) FROM runs WHERE host = 'still'";
    assert_eq!(story.rows(quiet), ["fp16,1"]);
    story.call(0, "note still Overheated. --type withdrawn");
    assert_eq!(
        story.rows("SELECT DISTINCT host FROM measurements WHERE withdrawn"),
        ["still"]
    );
}

#[test]
fn a_repair_that_loses_a_forgotten_nights_record_says_so() {
    let story = with_a_quiet_host();
    for name in contents(story.path("lake/data/hosts")).keys() {
        fs::remove_file(story.path("lake/data/hosts").join(name)).unwrap();
    }
    story.call(3, "repair").prints("lose their dates");
}

#[test]
fn a_correction_since_a_day_never_reaches_a_forgotten_night_before_it() {
    let story = with_a_quiet_host();
    story.call(0, "run --reapply --all --name lab --precision fp16");
    story.call(
        0,
        "run --reapply --name lab --since 2026-01-03 --precision bf16",
    );
    assert_eq!(story.rows(IN_BF16), ["3.0", "4.0"]);
}

#[test]
fn a_reverted_file_keeps_its_past_when_that_is_forgotten_and_the_rest_derived_again() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.retime("node", &["1_Add.py"], 2.0);
    story.commit();
    story.nights(&[3.0]);
    story.git(&["revert", "--no-edit", "HEAD"]);
    story.run();
    let past = "SELECT measurement_id, recorded_at FROM runs ORDER BY 1";
    let before = story.rows(past);
    story.call(0, "forget lab --before 2026-01-04");
    story.call(0, "run --reapply --all --name lab --driver 570");
    assert_eq!(story.rows(past), before);
}
