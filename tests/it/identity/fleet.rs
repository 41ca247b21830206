//! Hosts that push when they like.

use crate::support::story::Story;
use crate::support::{EAGER, write};

const HALF_A_FILE: &str = r#"{"level1": {"1_A"#;

#[test]
fn a_namesake_renames_nobody() {
    let story = Story::new();
    story.time("east/gpu0", 2.0);
    story.commit();
    story.run();
    let before = story.rows("SELECT DISTINCT host FROM runs");
    story.time("east/gpu0", 2.1);
    story.time("west/gpu0", 9.0);
    story.commit();
    story.run();
    assert_eq!(
        story.rows("SELECT DISTINCT host FROM runs WHERE mean_ms < 5"),
        before
    );
    assert_eq!(story.rows("SELECT count(DISTINCT host) FROM runs"), ["2"]);
}

#[test]
fn a_half_written_file_holds_back_only_itself() {
    let story = Story::new();
    let ingest = "run --source lab --precision fp32";
    let means = "SELECT DISTINCT host, round(mean_ms) FROM runs ORDER BY 1";
    story.time("east", 1.0);
    story.time("west", 5.0);
    story.call(0, ingest);
    story.time("east", 2.0);
    write(story.path(&Story::timing_path("west", EAGER)), HALF_A_FILE);
    story
        .call(1, ingest)
        .remarks("west/baseline_time_torch.json");
    assert_eq!(story.rows(means), ["east,2.0", "west,5.0"]);
    story.call(0, ingest).remarks("still held back");
    story.time("east", 2.5);
    story.call(0, &format!("{ingest} --keep-going"));
    story.time("east", 3.0);
    story.time("west", 6.0);
    story.call(0, ingest);
    assert_eq!(story.rows("SELECT count(*) FROM measurements"), ["24"]);
    story.call(0, "verify");
}

#[test]
fn a_bad_file_after_many_pending_commits_does_not_deny_the_commit() {
    let story = Story::new();
    story.nights(&[2.0; 52]);
    write(story.path(&Story::timing_path("node", EAGER)), HALF_A_FILE);
    story.commit();
    let said = story.call(1, "run --source git:lab");
    assert!(!said.err.contains("Nothing was committed"), "{}", said.err);
    assert_eq!(story.rows("SELECT count(*) FROM measurements"), ["208"]);
}

#[test]
fn strict_judges_every_new_commit() {
    let story = Story::new();
    story.time("other", 5.0);
    story.nights(&[2.0]);
    story.run();
    story.repository.remove("results/timing/other");
    story.commit();
    story.nights(&[2.1]);
    story.call(3, "run --source git:lab --strict");
}

#[test]
fn a_date_is_the_whole_day() {
    let story = Story::new();
    for _ in 0..3 {
        story.time("early", 2.0);
        story.commit_and_wait(6);
        story.time("late", 3.0);
        story.commit_and_wait(18);
    }
    story.run();
    story.call(0, "note early@2026-01-01 Overheated.");
    assert_eq!(story.rows("SELECT count(*) FROM noted_measurements"), ["4"]);
    story.call(
        0,
        "run --reapply --name lab --precision bf16 --since 2026-01-02",
    );
    assert_eq!(
        story.rows("SELECT count(*) FROM measurements WHERE precision = 'bf16'"),
        ["16"]
    );
}
