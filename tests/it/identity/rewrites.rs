//! Amends, rebases, squashes, backfills and files that are partly timed again.

use serde_json::json;

use crate::support::github::GitHub;
use crate::support::story::Story;
use crate::support::{EAGER, INDUCTOR, read_json, write};

const PAST: &str = "SELECT measurement_id, recorded_at, drift FROM runs ORDER BY external_id";
const MEASUREMENTS: &str = "SELECT count(*) FROM measurements";

#[test]
fn a_backfill_keeps_ids() {
    let story = Story::new();
    story.time("still", 5.0);
    story.nights(&[2.0, 2.1, 2.2]);
    story.call(0, "run --source git:lab --precision fp32 --latest-only");
    let ids = "SELECT measurement_id FROM runs ORDER BY external_id";
    let before = story.rows(ids);
    story.run();
    assert_eq!(story.rows(ids), before);
}

#[test]
fn an_amend_keeps_a_withdrawal() {
    let story = Story::new();
    story.time_with("node", INDUCTOR, &[1.0; 4], &json!({}));
    story.nights(&[2.0, 9.0]);
    story.run();
    story.call(0, "note node Overheated. --type withdrawn");
    story.git(&["commit", "--amend", "-qm", "reworded"]);
    story.run();
    assert_eq!(story.rows("SELECT count(*) FROM speedups"), ["0"]);
    story.call(0, "verify");
}

#[test]
fn a_squash_keeps_dates_and_drift() {
    let story = Story::new();
    story.nights(&[2.0, 2.1]);
    story.module("1_Add.py", 4096);
    story.time("other", 5.0);
    story.commit();
    story.run();
    let before = story.rows(PAST);
    assert!(before[0].ends_with(",inputs"));
    story.squash();
    story.run();
    assert_eq!(story.rows(PAST), before);
    assert_eq!(story.rows(MEASUREMENTS), ["12"]);
    story.call(0, "verify");
}

#[test]
fn a_rebase_keeps_each_nights_measurements() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.git(&["checkout", "-qb", "other"]);
    story.time("other", 5.0);
    story.commit();
    story.git(&["checkout", "-q", "main"]);
    story.nights(&[2.0, 3.0]);
    story.run();
    let nodes =
        "SELECT measurement_id, recorded_at FROM measurements WHERE host = 'node' ORDER BY 1";
    let before = story.rows(nodes);
    story.git(&["rebase", "-q", "other"]);
    story.run();
    assert_eq!(story.rows(nodes), before);
    assert_eq!(story.rows(MEASUREMENTS), ["16"]);
}

#[test]
fn a_reset_drops_what_came_after() {
    let story = Story::new();
    story.nights(&[1.0, 2.0, 3.0]);
    story.run();
    story.git(&["reset", "-q", "--hard", "HEAD~1"]);
    story.run();
    assert_eq!(
        story.rows("SELECT count(*), round(max(mean_ms)) FROM measurements"),
        ["8,2.0"]
    );
}

#[test]
fn what_was_not_timed_again_keeps_its_past_when_most_of_its_file_was() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.module("4_Div.py", 4096);
    story.run();
    story.publish();
    story.retime("node", &["1_Add.py", "2_Mul.py", "3_Sub.py"], 3.0);
    story.commit();
    story.run();
    assert_eq!(
        story.rows("SELECT drift FROM runs WHERE problem_id = 4"),
        ["inputs"]
    );
    assert_eq!(story.publish().len(), 7);
}

#[test]
fn forgetting_keeps_what_the_remaining_revisions_hold() {
    let story = Story::new();
    story.time("still", 7.0);
    story.nights(&[2.0; 5]);
    story.run();
    story.call(0, "forget lab --before 2026-01-03");
    assert_eq!(
        story.rows("SELECT count(*) FROM measurements WHERE host = 'still'"),
        ["4"]
    );
}

#[test]
fn runs_are_ranked_among_the_same_code() {
    let story = Story::new();
    story.nights(&[0.01]);
    story.module("1_Add.py", 4096);
    story.time_with("node", INDUCTOR, &[5.0, 5.0], &json!({}));
    story.commit();
    story.run();
    assert_eq!(
        story.rows("SELECT rank FROM runs WHERE mode <> 'torch' ORDER BY problem_id"),
        ["1", "2"]
    );
}

#[test]
fn an_amend_that_times_one_problem_again_keeps_the_others() {
    let story = Story::new();
    story.nights(&[1.0, 2.0]);
    story.run();
    story.publish();
    story.call(0, "note node Overheated. --type withdrawn");
    story.retime("node", &["1_Add.py"], 3.0);
    story.git(&["commit", "-a", "--amend", "-qm", "again"]);
    story.run();
    assert_eq!(story.publish().len(), 5);
    story.call(0, "export --to all").prints("Exported 1 run ");
    story.call(0, "run --reapply --all --name lab --driver 570");
    story.call(0, "export --to all").prints("Exported 1 run ");
}

#[test]
fn an_amend_that_renames_a_host_or_cuts_a_file_off_loses_nothing() {
    let story = Story::new();
    story.time("other", 5.0);
    story.nights(&[1.0]);
    story.run();
    story.publish();
    story.git(&["mv", "results/timing/node", "results/timing/new"]);
    story
        .repository
        .write(&format!("results/timing/other/{EAGER}"), "{");
    story.git(&["commit", "-a", "--amend", "-qm", "again"]);
    story.call(1, "run --source git:lab");
    assert_eq!(
        story.rows("SELECT host, count(moved_from) FROM runs GROUP BY 1 ORDER BY 1"),
        ["new,4", "other,0"]
    );
    assert_eq!(story.publish().len(), 8);
}

#[test]
fn nights_that_are_squashed_before_an_export_are_published() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.run();
    story.publish();
    story.nights(&[2.0, 3.0]);
    story.run();
    story.squash();
    story.run();
    assert_eq!(story.publish().len(), 12);
    story.nights(&[9.0]);
    story.run();
    story.git(&["reset", "-q", "--hard", "HEAD~1"]);
    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["12"]);
}

#[test]
fn a_history_that_is_squashed_twice_with_nights_unseen_keeps_all_that_was_seen() {
    let story = Story::new();
    story.nights(&[1.0, 2.0]);
    story.run();
    story.nights(&[3.0]);
    story.squash();
    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["12"]);
    story.nights(&[4.0]);
    story.run();
    story.squash();
    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["16"]);
}

/// Puts one commit in the place of the newest few.
fn squash_newest(story: &Story, commits: usize) {
    story.git(&["reset", "-q", "--soft", &format!("HEAD~{commits}")]);
    story.commit();
}

#[test]
fn what_a_squash_kept_outlives_another_squash_and_an_amend() {
    let story = Story::new();
    story.nights(&[1.0, 2.0, 3.0, 4.0]);
    story.run();
    squash_newest(&story, 3);
    story.run();
    story.time("node", 5.0);
    story.git(&["commit", "-qa", "--amend", "-m", "again"]);
    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["20"]);
    for (ms, measurements) in [(6.0, "24"), (7.0, "28")] {
        story.nights(&[ms]);
        story.squash();
        story.run();
        assert_eq!(story.rows(MEASUREMENTS), [measurements]);
    }
}

#[test]
fn squashing_some_commits_keeps_every_hosts_nights_if_one_file_was_seen_as_it_is() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.time("other", 8.0);
    story.commit();
    story.nights(&[2.0, 3.0]);
    story.run();
    story.nights(&[4.0]);
    squash_newest(&story, 4);
    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["20"]);
}

#[test]
fn a_rewrite_that_drops_the_last_night_does_not_keep_it() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.time("other", 8.0);
    story.commit();
    story.nights(&[9.0]);
    story.run();
    story.git(&["reset", "-q", "--hard", "HEAD~1"]);
    story.git(&["commit", "--amend", "-qm", "reworded"]);
    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["8"]);
}

#[test]
fn a_merge_keeps_the_night_that_lost_its_conflict() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.git(&["branch", "side"]);
    story.nights(&[2.0]);
    story.run();
    story.git(&["checkout", "-q", "side"]);
    story.nights(&[3.0]);
    story.git(&["merge", "-q", "-X", "ours", "--no-edit", "main"]);
    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["12"]);
    assert_eq!(
        story.rows("SELECT DISTINCT round(mean_ms) FROM runs"),
        ["3.0"]
    );
    assert_eq!(
        story.rows("SELECT bool_and(on_head) FROM revisions"),
        ["true"]
    );
}

#[test]
fn commits_that_are_rebased_onto_an_edit_of_their_file_keep_their_measurements() {
    let story = Story::new();
    story.nights(&[1.0]);
    let path = story.path(&Story::timing_path("node", EAGER));
    let mut versions = Vec::new();
    for ms in [2.0, 3.0] {
        story.retime("node", &["1_Add.py"], ms);
        story.commit();
        versions.push(read_json(&path));
    }
    story.run();
    let adds =
        "SELECT measurement_id, recorded_at FROM measurements WHERE problem_id = 1 ORDER BY 1";
    let before = story.rows(adds);
    story.git(&["reset", "-q", "--hard", "HEAD~2"]);
    story.retime("node", &["4_Div.py"], 7.0);
    story.commit();
    let edited = read_json(&path)["level1"]["4_Div.py"].take();
    for mut version in versions {
        version["level1"]["4_Div.py"] = edited.clone();
        write(&path, version.to_string());
        story.commit();
    }
    story.run();
    assert_eq!(story.rows(adds), before);
    assert_eq!(story.rows(MEASUREMENTS), ["7"]);
}

#[test]
fn a_revert_in_a_file_that_has_changed_since_adds_no_measurement() {
    let mut story = Story::new();
    let timings = story.path(&Story::timing_path("node", EAGER));
    // Git merges by lines.
    let commit_in_lines = || {
        write(&timings, format!("{:#}", read_json(&timings)));
        story.commit()
    };
    story.time("node", 1.0);
    commit_in_lines();
    story.retime("node", &["1_Add.py"], 9.0);
    let bad_night = commit_in_lines();
    story.retime("node", &["4_Div.py"], 1.0);
    commit_in_lines();
    story.git(&["revert", "--no-edit", &bad_night]);

    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["6"]);
    let server = GitHub::serve(story.tree("lab"));
    story.set_variable("GITHUB_API_URL", &server.url);
    story.call(
        0,
        "run --source github:o/r --precision fp32 --dataset served",
    );
    assert_eq!(story.rows_in("served", PAST), story.rows(PAST));

    story.git(&["commit", "--amend", "-qm", "Undo the bad night"]);
    story.run();
    assert_eq!(story.rows(MEASUREMENTS), ["6"]);
    story.call(0, "verify");
}
