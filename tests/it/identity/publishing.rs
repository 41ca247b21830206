//! `export --new` publishes each measurement once.

use std::fs;

use crate::support::copy;
use crate::support::story::Story;

#[test]
fn a_forks_copies_count_once() {
    let story = Story::new();
    story.nights(&[2.0, 3.0]);
    story.run();
    story.git(&["clone", "-q", ".", "../fork"]);
    story.call(0, "run --source git:fork --precision fp32");
    assert_eq!(
        story.rows("SELECT source, count(*) FROM measurements GROUP BY 1"),
        ["lab,8"]
    );
    assert_eq!(story.rows("SELECT count(*) FROM runs"), ["8"]);
    assert_eq!(story.publish().len(), 4);
    story.call(0, "show node/torch/level1/1_Add.py");
    story.call(0, "export --to all").prints("Exported 4 runs");
}

#[test]
fn a_new_fork_does_not_hide_nights_that_are_still_to_be_published() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.run();
    story.publish();
    story.nights(&[2.0, 3.0]);
    story.run();
    story.git(&["clone", "-q", ".", "../fork"]);
    story.call(0, "run --source git:fork --precision fp32");
    assert_eq!(story.publish().len(), 12);
}

#[test]
fn a_renamed_host_is_published_once() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    story.publish();
    story.git(&["mv", "results/timing/node", "results/timing/new"]);
    story.commit();
    story.run();
    assert_eq!(story.publish().len(), 4);
}

#[test]
fn a_timing_that_is_no_longer_withdrawn_is_published() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.run();
    story.publish();
    story.nights(&[2.0]);
    story.run();
    story.call(0, "note node Doubtful. --type withdrawn");
    assert_eq!(story.publish().len(), 4);
    story.nights(&[3.0]);
    story.run();
    assert_eq!(story.publish().len(), 8);
    story.ok(&[
        "note",
        "--remove",
        &story.rows("SELECT note_id FROM notes")[0],
    ]);
    assert_eq!(story.publish().len(), 12);
}

#[test]
fn a_timing_whose_precision_is_recorded_later_is_published_then() {
    let story = Story::new();
    story.time("stated", 1.0);
    story.declare("stated", "precision = 'fp32'");
    story.nights(&[2.0]);
    story.call(0, "run --source git:lab");
    let said = story.call(0, "export --to out --format bundle --new");
    assert_eq!(story.publish().len(), 4);
    story.follow(&said.err);
    assert_eq!(story.publish().len(), 8);
}

#[test]
fn the_folder_outlives_a_rewrite_and_forgetting() {
    let story = Story::new();
    story.nights(&[1.0, 2.0]);
    story.run();
    story.publish();
    story.git(&["commit", "--amend", "-qm", "reworded"]);
    story.nights(&[3.0]);
    story.run();
    story.call(0, "forget lab --before 2026-01-04");
    story.nights(&[4.0]);
    story.run();
    assert_eq!(story.publish().len(), 12);
}

#[test]
fn the_folder_outlives_a_restored_backup() {
    let story = Story::new();
    let ingest_and_publish = || {
        story.call(0, "run --source lab --precision fp32");
        story.publish().len()
    };
    story.time("node", 1.0);
    ingest_and_publish();
    copy(story.path("lake"), story.path("backup"));
    for ms in [2.0, 3.0] {
        story.time("node", ms);
        ingest_and_publish();
    }
    fs::remove_dir_all(story.path("lake")).unwrap();
    fs::rename(story.path("backup"), story.path("lake")).unwrap();
    assert_eq!(ingest_and_publish(), 12);
    story.time("node", 4.0);
    assert_eq!(ingest_and_publish(), 16);
}

#[test]
fn a_withdrawal_stays_with_the_fork_when_its_origin_is_forgotten() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    story.git(&["clone", "-q", ".", "../fork"]);
    story.call(0, "run --source git:fork --precision fp32");
    story.call(
        0,
        "note lab:node Overheated. --type withdrawn --attach lab/KernelBench/level1/1_Add.py",
    );
    story.call(0, "forget lab");
    story.call(0, "gc --keep 1 --grace 0s");
    story.call(0, "verify");
    assert_eq!(
        story.rows("SELECT source, name FROM notes JOIN artifacts USING (note_id)"),
        ["fork,1_Add.py"]
    );
    assert_eq!(story.publish().len(), 0);
}

#[test]
fn a_damaged_folder_is_written_again_whole_whatever_the_flags_are_now() {
    let story = Story::new();
    story.time("other", 5.0);
    story.nights(&[1.0]);
    story.call(0, "run --source git:lab");
    story.call(0, "export --to out --format bundle --new --assume-fp32");
    std::fs::remove_file(story.path("out/000001/bundle-1.json")).unwrap();
    let narrower = "export --to out --format bundle --new --host node --recorded-since 2030-01-01";
    story.call(0, narrower).remarks("written again");
    assert_eq!(story.publish().len(), 8);
}

#[test]
fn nights_that_a_fork_had_first_are_published_when_its_origin_pulls_them() {
    let story = Story::new();
    story.nights(&[1.0]);
    story.run();
    story.publish();
    story.nights(&[2.0, 3.0]);
    story.git(&["clone", "-q", ".", "../fork"]);
    story.call(0, "run --source git:fork --precision fp32");
    assert_eq!(story.publish().len(), 8);
    story.run();
    assert_eq!(story.publish().len(), 12);
}
