//! `--reapply` corrects only what it is asked to, and `restore` undoes a mistake.

use crate::support::story::Story;

const DRIVERS: &str = "SELECT driver FROM measurements JOIN environments USING (environment_digest) \
    WHERE problem_id = 1 ORDER BY mean_ms";

fn three_drivers() -> Story {
    let story = Story::new();
    for (ms, driver) in [(1.0, 550), (2.0, 560), (3.0, 590)] {
        story.nights(&[ms]);
        story.call(
            0,
            &format!("run --source git:lab --precision fp32 --driver {driver}"),
        );
    }
    story
}

#[test]
fn reapply_needs_a_range_and_its_flags_correct_only_what_they_name() {
    let story = three_drivers();
    story
        .call(2, "run --reapply")
        .remarks("--since, --until or --all");
    story.call(0, "run --reapply --all --precision bf16");
    assert_eq!(story.rows(DRIVERS), ["550", "560", "590"]);
    let said = story.call(0, "run --reapply --all");
    assert_eq!(story.rows(DRIVERS), ["590"; 3]);
    story.follow(&said.out);
    assert_eq!(story.rows(DRIVERS), ["550", "560", "590"]);
    story
        .call(1, "run --reapply --all --host nod --precision fp32")
        .remarks("they have node");
}

#[test]
fn reapply_stays_in_its_range() {
    let story = three_drivers();
    story.call(
        0,
        "run --reapply --name lab --driver 570 --since 2026-01-02 --until 2026-01-02",
    );
    story.nights(&[4.0]);
    story.run();
    assert_eq!(story.rows(DRIVERS), ["550", "570", "590", "590"]);
}

#[test]
fn reapply_corrects_a_host_file() {
    let story = Story::new();
    story.declare("node", "precision = 'bf16'");
    story.nights(&[2.0]);
    story.call(0, "run --source git:lab");
    story.call(
        0,
        "run --reapply --name lab --precision fp32 --since 2026-01-01",
    );
    story.time("other", 1.0);
    story.commit();
    story.call(0, "run --source git:lab");
    assert_eq!(story.rows("SELECT DISTINCT precision FROM runs"), ["fp32"]);
}

#[test]
fn forget_can_be_undone_until_gc_drops_the_snapshot() {
    let story = Story::new();
    story.nights(&[2.0, 3.0]);
    story.run();
    story.call(0, "note node Loud.");
    story.follow(&story.call(0, "forget lab").prints("kernlake restore 2").out);
    story.call(0, "restore 2").prints("Nothing to restore");
    story.call(0, "gc --keep 1 --grace 0s");
    assert_eq!(
        story.rows(
            "SELECT count(*) AS kept, (SELECT count(*) FROM notes) AS noted FROM measurements"
        ),
        ["8,1"]
    );
    story.call(0, "verify");
    story.call(1, "restore 1").remarks("dropped by gc");
    story.run().prints("Nothing new");
}

#[test]
fn a_stored_score_tells_that_its_baseline_was_corrected() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    story.experiment("trial", &[1.0; 4], "", &serde_json::json!({}));
    story.call(0, "run --evals runs --against node");
    story.call(0, "run --reapply --all --name lab --precision bf16");
    story
        .call(0, "leaderboard --format latex")
        .prints("bf16")
        .prints("corrected after");
    story.call(0, "run --reapply --all --name lab --precision fp32");
    story.call(0, "run --evals runs --against node");
    assert_eq!(
        story.rows("SELECT baseline_precision, caveats FROM leaderboard"),
        ["fp32,"]
    );
}
