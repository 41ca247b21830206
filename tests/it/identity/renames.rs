//! Hosts and problems that are renamed, beside withdrawals, reverts and rebases.

use std::fs;

use crate::support::EAGER;
use crate::support::story::Story;

/// A night that is ingested and published.
fn begun() -> Story {
    let story = Story::new();
    story.nights(&[1.0]);
    story.run();
    story.publish();
    story
}

fn rename_host(story: &Story, from: &str, to: &str) {
    let folder = |host| format!("results/timing/{host}");
    story.git(&["mv", &folder(from), &folder(to)]);
    story.commit();
}

#[test]
fn a_withdrawal_after_a_rename_holds_under_every_name() {
    let story = begun();
    story.nights(&[2.0]);
    rename_host(&story, "node", "new");
    story.run();
    story.call(0, "note new Overheated. --type withdrawn");
    rename_host(&story, "new", "newer");
    story.run();
    assert_eq!(
        story.rows("SELECT host, round(mean_ms), count(*) FROM measurements WHERE withdrawn GROUP BY 1, 2 ORDER BY 1"),
        ["new,2.0,4", "newer,2.0,4", "node,2.0,4"]
    );
    assert_eq!(
        story.rows("SELECT count(*) FROM runs WHERE withdrawn"),
        ["4"]
    );
    story
        .call(0, "show newer/torch/level1/1_Add.py")
        .prints("withdrawn");
    assert_eq!(story.publish().len(), 4);
}

#[test]
fn a_renamed_problem_keeps_its_withdrawal_and_is_published_once() {
    let story = begun();
    story.call(
        0,
        "note node/torch/level1/2_Mul.py Doubtful. --type withdrawn",
    );
    let timings = story.path(&Story::timing_path("node", EAGER));
    let mut text = fs::read_to_string(&timings).unwrap();
    // One keeps its number, and the other only its code.
    for (from, to) in [("1_Add.py", "1_Plus.py"), ("2_Mul.py", "7_Times.py")] {
        let module = |name| format!("KernelBench/level1/{name}");
        story.git(&["mv", &module(from), &module(to)]);
        text = text.replace(from, to);
    }
    fs::write(timings, text).unwrap();
    story.module("1_Plus.py", 4096);
    story.commit();
    story.run();
    assert_eq!(
        story.rows(
            "SELECT problem, withdrawn, drift FROM runs WHERE moved_from IS NOT NULL ORDER BY 1"
        ),
        ["1_Plus.py,false,inputs", "7_Times.py,true,none"]
    );
    assert_eq!(story.publish().len(), 4);
    story.call(0, "note node Overheated. --type withdrawn");
    assert_eq!(
        story.rows("SELECT count(*) FROM runs WHERE withdrawn"),
        ["4"]
    );
}

#[test]
fn a_night_that_is_reverted_after_a_rename_publishes_nothing_again() {
    let story = begun();
    story.nights(&[2.0]);
    let night = story.git(&["rev-parse", "HEAD"]);
    rename_host(&story, "node", "new");
    story.git(&["revert", "--no-edit", &night]);
    story.run();
    assert_eq!(
        story.rows("SELECT DISTINCT host, round(mean_ms) FROM runs"),
        ["new,1.0"]
    );
    assert_eq!(story.publish().len(), 8);
}

#[test]
fn nights_that_are_rebased_onto_a_rename_are_published_once() {
    let story = begun();
    story.git(&["branch", "renamed"]);
    story.nights(&[2.0, 3.0]);
    story.run();
    story.publish();
    story.git(&["checkout", "-q", "renamed"]);
    rename_host(&story, "node", "new");
    story.git(&["rebase", "-q", "renamed", "main"]);
    story.run();
    assert_eq!(story.rows("SELECT DISTINCT host FROM runs"), ["new"]);
    assert_eq!(story.publish().len(), 12);
    story.call(0, "verify");
}

#[test]
fn a_host_that_is_renamed_while_its_file_is_cut_off_keeps_its_runs() {
    let story = begun();
    let whole = fs::read(story.path(&Story::timing_path("node", EAGER))).unwrap();
    fs::write(story.path(&Story::timing_path("node", EAGER)), "{").unwrap();
    story.commit();
    rename_host(&story, "node", "new");
    story.call(1, "run --source git:lab");
    assert_eq!(
        story.rows("SELECT host, count(moved_from) FROM runs GROUP BY 1"),
        ["new,4"]
    );
    fs::write(story.path(&Story::timing_path("new", EAGER)), whole).unwrap();
    story.retime("new", &["1_Add.py"], 3.0);
    story.commit();
    story.run();
    assert_eq!(story.publish().len(), 5);
}

#[test]
fn a_revert_after_a_problem_is_renamed_brings_back_a_withdrawal() {
    let story = Story::new();
    let timings = story.path(&Story::timing_path("node", EAGER));
    let renamed = || {
        fs::read_to_string(&timings)
            .unwrap()
            .replace("1_Add.py", "1_Plus.py")
    };
    story.nights(&[1.0]);
    story.run();
    story.call(0, "note node Overheated. --type withdrawn");
    let first_night = renamed();
    story.time("node", 2.0);
    let second_night = story.commit();
    story.git(&[
        "mv",
        "KernelBench/level1/1_Add.py",
        "KernelBench/level1/1_Plus.py",
    ]);
    fs::write(&timings, renamed()).unwrap();
    story.commit();
    story.run();
    assert_eq!(story.publish().len(), 4);

    // As `git revert` commits it once the conflict is resolved.
    fs::write(&timings, first_night).unwrap();
    let message = format!("Revert\n\nThis reverts commit {second_night}.");
    story.git(&["commit", "-qam", &message]);
    story.run();
    assert_eq!(
        story.rows("SELECT count(*) FROM runs WHERE withdrawn"),
        ["4"]
    );
    assert_eq!(story.publish().len(), 4);
    story.call(0, "verify");
}

#[test]
fn a_name_that_is_given_up_and_used_again_in_one_commit_publishes_nothing_twice() {
    let story = begun();
    story.git(&["mv", "results/timing/node", "results/timing/retired"]);
    story.nights(&[2.0]);
    story.run();
    assert_eq!(
        story.rows("SELECT host, count(moved_from) FROM runs GROUP BY 1 ORDER BY 1"),
        ["node,0", "retired,4"]
    );
    assert_eq!(story.publish().len(), 8);
}
