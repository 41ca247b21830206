//! A thing stays news until it has been shown and a run has followed.

use super::levels;
use crate::support::story::{PROBLEMS, Story};
use crate::support::{EAGER, write};

#[test]
fn retries_filters_and_other_sources_lose_no_alarm() {
    let story = Story::new();
    story.time("other", 5.0);
    story.nights(&[2.0; 6]);
    assert!(!story.morning());
    story.nights(&[3.0; 3]);
    story.run();
    story.run();
    assert!(!story.sounds(&["--new", "--host", "other"]));
    story.run();
    assert!(story.sounds(&["--new"]));
    story.ingest(&crate::support::project("fixtures/sample"), &[]);
    assert!(story.sounds(&["--new"]));
    story.git(&["commit", "--amend", "-qm", "reworded"]);
    assert!(!story.morning());

    story.git(&["clone", "-q", ".", "../fork"]);
    story.call(0, "run --source git:fork --precision fp32");
    assert!(!story.sounds(&["--new"]));

    story.nights(&[2.0; 3]);
    story.call(0, "forget fork");
    story.run();
    story
        .call(0, "changes --new --fail-on-regression")
        .prints("from 2026-01-07 until 2026-01-10");
    story.run();
    story.call(0, "changes --new").prints("Nothing new");
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_worse_host_that_joins_an_accepted_incident_sounds_once() {
    let story = Story::new();
    let night = |day: usize| {
        story.time("nightly", if day >= 20 { 2.2 } else { 2.0 });
        if day.is_multiple_of(3) {
            story.time("rare", if day >= 20 { 6.0 } else { 2.0 });
        }
        story.commit();
    };
    (0..23).for_each(night);
    assert!(story.morning());
    story.accept();
    let mornings = (23..31).filter(|day| {
        night(*day);
        story.morning()
    });
    assert_eq!(Vec::from_iter(mornings), [27]);
    story
        .call(3, "changes --fail-on-regression")
        .prints("10% to 20");
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn an_accepted_creep_sounds_again_when_it_has_doubled() {
    let story = Story::new();
    let creep = Vec::from_iter((-14..45).map(|night: i32| 2.0 * 1.01_f64.powi(night.max(0))));
    story.nights(&creep[..29]);
    assert!(story.morning());
    story.accept();
    story.nights(&creep[29..33]);
    assert!(!story.morning() && !story.sounds(&[]));
    story.nights(&creep[33..]);
    assert!(story.morning() && story.sounds(&[]));
}

#[test]
fn a_stale_fork_raises_nothing_when_its_origin_recovers() {
    let story = Story::new();
    story.nights(&[2.0; 5]);
    for _ in 0..3 {
        let mut level = serde_json::json!({ "1_Add.py": null });
        for problem in &PROBLEMS[1..] {
            level[problem] = story.entry(3.0);
        }
        let file = serde_json::json!({ "level1": level });
        write(
            story.path(&Story::timing_path("node", EAGER)),
            file.to_string(),
        );
        story.commit();
    }
    story.run();
    story.git(&["clone", "-q", ".", "../fork"]);
    story.call(0, "run --source git:fork --precision fp32");
    assert_eq!(story.json(&["changes", "--new"])["regressions"], 2);
    story.nights(&[2.0; 3]);
    assert!(!story.morning() && !story.sounds(&[]));
    assert!(story.sounds(&["--source", "fork"]));
}

#[test]
fn withdrawing_its_first_night_leaves_an_incident_shown_and_accepted() {
    for is_accepted in [false, true] {
        let story = Story::new();
        story.nights(&levels(&[(2.0, 5), (3.0, 4)]));
        assert!(story.morning());
        if is_accepted {
            story.accept();
        }
        story.call(0, "note node@2026-01-06 Bad. --type withdrawn");
        assert!(!story.morning());
        assert_eq!(story.sounds(&[]), !is_accepted);
    }
}

#[test]
fn forgetting_a_former_name_repeats_no_alarm() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.rename("node", "new");
    for ms in levels(&[(2.0, 7), (3.0, 3)]) {
        story.time("new", ms);
        story.commit();
    }
    assert!(story.morning());
    story.call(0, "forget lab --before 2026-01-03");
    assert!(!story.morning() && story.sounds(&[]));
}

#[test]
fn a_correction_brings_a_slowdown_to_light() {
    let story = Story::new();
    story.nights(&[2.0; 5]);
    story.run();
    story.nights(&[3.0; 3]);
    story.call(0, "run --source git:lab --precision bf16");
    assert!(!story.sounds(&["--new"]));
    story.call(
        0,
        "run --reapply --name lab --precision fp32 --since 2026-01-06",
    );
    assert!(story.morning());
}

#[test]
fn an_alarm_that_cannot_be_recorded_is_repeated() {
    let story = Story::new();
    story.nights(&levels(&[(2.0, 5), (3.0, 3)]));
    story.run();
    // No snapshot can be written where a folder has its name.
    let first = std::fs::read_dir(story.path("lake/_snapshots"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let next = first.with_file_name(
        first
            .file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .replace('1', "2"),
    );
    std::fs::create_dir(&next).unwrap();
    story
        .call(3, "changes --new --fail-on-regression")
        .remarks("--new will show it again");
    std::fs::remove_dir(next).unwrap();
    assert!(story.morning());
}
