//! A series goes on through edits, renames, rewrites and wrong clocks.

use crate::support::story::{PROBLEMS, Story};
use crate::support::{EAGER, write};

/// The incidents of five usual nights, an event, and three slow nights of a host.
fn incidents_after(event: impl Fn(&Story), host: &str) -> Vec<String> {
    let story = Story::new();
    story.set_day(100);
    story.nights(&[2.0; 5]);
    story.run();
    event(&story);
    for _ in 0..3 {
        story.time(host, 3.0);
        story.commit();
    }
    assert!(story.morning());
    let incidents = story.rows("SELECT series, hosts[1], cause FROM incidents");
    story.accept();
    assert!(!story.sounds(&[]));
    incidents
}

#[test]
fn an_edit_that_keeps_the_inputs_hides_nothing() {
    let add_import = |story: &Story| {
        for problem in PROBLEMS {
            let path = story.path(&format!("lab/KernelBench/level1/{problem}"));
            write(
                &path,
                format!("import math\n{}", std::fs::read_to_string(&path).unwrap()),
            );
        }
    };
    assert_eq!(
        incidents_after(add_import, "node"),
        ["4,node,an edit to the module"]
    );
}

#[test]
fn a_folder_that_is_put_aside_and_timed_again_keeps_its_series() {
    let put_aside = |story: &Story| {
        story.git(&["mv", "results/timing/node", "results/timing/node-saved"]);
        story.nights(&[2.0]);
    };
    let incidents = incidents_after(put_aside, "node");
    assert!(
        matches!(&incidents[..], [only] if only.starts_with("4,node,")),
        "{incidents:?}"
    );
}

#[test]
fn a_renamed_host_keeps_its_series() {
    let rename = |story: &Story| {
        story.git(&["mv", "results/timing/node", "results/timing/new"]);
        story.commit();
    };
    assert_eq!(incidents_after(rename, "new"), ["4,new,a rename"]);
}

#[test]
fn a_slowdown_stays_open_through_any_number_of_renames() {
    let story = Story::new();
    story.nights(&[2.0; 5]);
    story.rename("node", "b");
    for _ in 0..3 {
        story.retime("b", &["1_Add.py"], 3.0);
        story.commit();
    }
    assert!(story.morning());
    for (old, new) in [("b", "c"), ("c", "b"), ("b", "node")] {
        story.rename(old, new);
        assert!(!story.morning());
        assert_eq!(
            story.rows("SELECT open_hosts[1], state FROM incidents"),
            [format!("{new},open")]
        );
        assert_eq!(story.json(&["changes"])["series_judged"], 4);
    }
}

#[test]
fn a_squash_keeps_the_series_whether_or_not_its_last_night_was_seen() {
    assert_eq!(incidents_after(Story::squash, "node"), ["4,node,"]);
    let time_and_squash = |story: &Story| {
        story.nights(&[2.0]);
        story.squash();
    };
    assert_eq!(incidents_after(time_and_squash, "node"), ["4,node,"]);
}

#[test]
fn a_squash_does_not_bring_back_what_a_reset_dropped() {
    let story = Story::new();
    story.nights(&[2.0; 5]);
    story.nights(&[4.0; 3]);
    story.run();
    story.git(&["reset", "-q", "--hard", "HEAD~3"]);
    story.nights(&[2.0]);
    assert!(!story.morning());
    story.squash();
    assert!(!story.morning());
    assert_eq!(story.rows("SELECT count(*) FROM incidents"), ["0"]);
}

#[test]
fn a_slow_clock_does_not_turn_a_series_round() {
    assert_eq!(
        incidents_after(|story| story.set_day(0), "node"),
        ["4,node,"]
    );
}

#[test]
fn a_renamed_problem_keeps_its_series() {
    let story = Story::new();
    story.nights(&[2.0; 5]);
    story.git(&[
        "mv",
        "KernelBench/level1/1_Add.py",
        "KernelBench/level1/1_Sum.py",
    ]);
    for _ in 0..3 {
        story.time_with("node", EAGER, &[3.0, 2.0, 2.0, 2.0], &serde_json::json!({}));
        let path = story.path(&Story::timing_path("node", EAGER));
        write(
            &path,
            std::fs::read_to_string(&path)
                .unwrap()
                .replace("1_Add", "1_Sum"),
        );
        story.commit();
    }
    story.run();
    assert_eq!(
        story.rows("SELECT problem, cause FROM changes JOIN incidents USING (incident_id)"),
        ["1_Sum.py,a rename"]
    );
}

/// Renames a module and its entry, and commits that.
fn rename_problem(story: &Story, old: &str, new: &str) {
    let [from, to] = [old, new].map(|name| format!("KernelBench/level1/{name}"));
    story.git(&["mv", &from, &to]);
    let path = story.path(&Story::timing_path("node", EAGER));
    let text = std::fs::read_to_string(&path).unwrap();
    write(&path, text.replace(old, new));
    story.commit_and_wait(1);
}

fn slow_nights(story: &Story, problem: &str, count: usize) {
    for _ in 0..count {
        story.retime("node", &[problem], 4.0);
        story.commit();
    }
}

#[track_caller]
fn assert_is_open_and_no_news(story: &Story, problem: &str) {
    assert!(!story.morning());
    assert!(story.sounds(&[]));
    assert_eq!(story.rows("SELECT problem FROM changes"), [problem]);
}

#[test]
fn a_slowdown_stays_open_when_its_problem_is_renamed_on_a_branch() {
    let story = Story::new();
    story.nights(&[2.0; 5]);
    slow_nights(&story, "1_Add.py", 3);
    assert!(story.morning());
    story.git(&["checkout", "-qb", "rename"]);
    rename_problem(&story, "1_Add.py", "1_Sum.py");
    story.git(&["checkout", "-q", "main"]);
    slow_nights(&story, "1_Add.py", 2);
    story.git(&["merge", "--no-commit", "-s", "ours", "rename"]);
    rename_problem(&story, "1_Add.py", "1_Sum.py");
    slow_nights(&story, "1_Sum.py", 1);
    assert_is_open_and_no_news(&story, "1_Sum.py");
}

#[test]
fn a_slowdown_sounds_once_however_often_its_problem_gets_a_name_back() {
    let story = Story::new();
    story.nights(&[2.0; 5]);
    rename_problem(&story, "1_Add.py", "1_Sum.py");
    slow_nights(&story, "1_Sum.py", 3);
    assert!(story.morning());
    rename_problem(&story, "1_Sum.py", "1_Add.py");
    slow_nights(&story, "1_Add.py", 3);
    assert_is_open_and_no_news(&story, "1_Add.py");
    rename_problem(&story, "1_Add.py", "1_Plus.py");
    story.git(&["revert", "--no-edit", "HEAD"]);
    assert_is_open_and_no_news(&story, "1_Add.py");
}

#[test]
fn stalled_trials_are_no_change() {
    let story = Story::new();
    story.nights(&[1.0; 5]);
    for night in 0..4 {
        let stalled = serde_json::json!({ "mean": 1.5, "std": 5.0, "min": 0.98, "max": 51.0 + f64::from(night) / 100.0 });
        story.time_with("node", crate::support::EAGER, &[1.0; 4], &stalled);
        story.commit();
    }
    story.run();
    assert_eq!(story.rows("SELECT count(*) FROM changes"), ["0"]);
}
