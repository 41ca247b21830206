//! Hosts that fail, or stop timing.

use serde_json::json;

use crate::support::story::Story;
use crate::support::{EAGER, INDUCTOR, project, read_json, write};

#[test]
fn one_mode_that_stops_is_silent() {
    let story = Story::new();
    for _ in 0..4 {
        story.time_with("node", INDUCTOR, &[1.0; 4], &json!({}));
        story.nights(&[2.0]);
    }
    story.nights(&[2.0; 3]);
    story.run();
    story
        .call(3, "changes --fail-on-silence")
        .prints("2026-01-04 in torch-compile-inductor,");
}

#[test]
fn a_host_that_was_timed_now_and_then_is_not_silent_but_a_weekly_one_is() {
    let story = Story::new();
    for day in [0, 7, 9, 14, 15, 60] {
        story.set_day(day);
        for (host, days) in [("casual", [0, 9, 15]), ("weekly", [0, 7, 14])] {
            if days.contains(&day) {
                story.time(host, 1.0);
            }
        }
        story.nights(&[2.0]);
    }
    story.run();
    let summary = story.json(&["changes"]);
    assert_eq!(summary["silent"].as_array().unwrap().len(), 1);
    assert_eq!(summary["silent"][0]["host"], "weekly");
}

#[test]
fn a_commit_from_the_future_neither_raises_nor_hides_a_silence() {
    // The first date has passed by now, and the second has not.
    for wrong_day in [60, 20_000] {
        let story = Story::new();
        for _ in 0..4 {
            story.time("other", 1.0);
            story.nights(&[2.0]);
        }
        story.set_day(wrong_day);
        story.nights(&[2.0]);
        if wrong_day > 60 {
            story.run();
            assert!(!story.sounds(&["--fail-on-silence"]));
        }
        story.set_day(5);
        story.time("other", 1.0);
        story.nights(&[2.0; 5]);
        story.run();
        assert_eq!(story.json(&["changes"])["silent"][0]["host"], "other");
    }
}

#[test]
fn a_weekend_is_no_silence_but_two_more_days_are() {
    let story = Story::new();
    let nights = |days: std::ops::Range<usize>, times_weekdays: bool| {
        for day in days {
            if times_weekdays && day % 7 < 5 {
                story.time("office", 1.0);
            }
            story.nights(&[2.0]);
        }
        story.run();
        story.sounds(&["--fail-on-silence"])
    };
    assert!(!nights(0..14, true));
    assert!(!nights(14..15, false));
    assert!(nights(15..17, false));
}

#[test]
fn a_dead_gpu_fails_on_its_third_morning_though_its_file_stays_the_same() {
    for level in [json!({ "1_Add.py": null }), json!({})] {
        let story = Story::new();
        story.time("dead", 1.0);
        story.nights(&[2.0]);
        let path = story.path(&Story::timing_path("dead", EAGER));
        write(path, json!({ "level1": level }).to_string());
        let mornings = [(); 4].map(|()| {
            story.nights(&[2.0]);
            story.morning()
        });
        assert_eq!(mornings, [false, false, true, false], "{level}");
    }
}

/// The first problem fails, under this name.
fn night_of_failure(story: &Story, host: &str, name: &str) {
    story.time(host, 2.0);
    let path = story.path(&Story::timing_path(host, EAGER));
    let mut file = read_json(&path);
    file["level1"].as_object_mut().unwrap().remove("1_Add.py");
    file["level1"][name] = json!(null);
    write(path, file.to_string());
    story.commit();
}

#[test]
fn a_problem_goes_on_failing_when_its_host_is_renamed() {
    let story = Story::new();
    story.nights(&[2.0; 2]);
    night_of_failure(&story, "node", "1_Add.py");
    story.rename("node", "b");
    let mornings = [(); 2].map(|()| {
        night_of_failure(&story, "b", "1_Add.py");
        story.morning()
    });
    assert_eq!(mornings, [false, true]);
    story.rename("b", "c");
    assert!(!story.morning());
    story
        .call(3, "changes --fail-on-regression")
        .prints("c in torch")
        .prints("level1/1_Add.py since 2026-01-03");
}

#[test]
fn a_problem_that_never_passed_under_its_new_name_is_failing() {
    let story = Story::new();
    story.nights(&[2.0; 2]);
    story.git(&[
        "mv",
        "KernelBench/level1/1_Add.py",
        "KernelBench/level1/1_Sum.py",
    ]);
    for _ in 0..3 {
        night_of_failure(&story, "node", "1_Sum.py");
    }
    story.run();
    story
        .call(3, "changes --fail-on-regression")
        .prints("level1/1_Sum.py since 2026-01-03");
}

#[test]
fn a_problem_goes_on_failing_when_it_is_renamed_and_edited() {
    let story = Story::new();
    story.nights(&[2.0; 2]);
    for _ in 0..3 {
        night_of_failure(&story, "node", "1_Add.py");
    }
    assert!(story.morning());
    let [old, new] = ["1_Add.py", "1_Sum.py"].map(|name| format!("KernelBench/level1/{name}"));
    story.git(&["mv", &old, &new]);
    let module = story.path(&format!("lab/{new}"));
    let code = std::fs::read_to_string(&module).unwrap();
    write(&module, format!("import math\n{code}"));
    night_of_failure(&story, "node", "1_Sum.py");
    assert!(!story.morning());
    story
        .call(3, "changes --fail-on-regression")
        .prints("level1/1_Sum.py since 2026-01-03");
}

#[test]
fn the_shipped_schedulers_alarm_on_failure_and_on_silence() {
    for file in ["kernlake.cron", "kernlake.service", "github-actions.yml"] {
        let text = std::fs::read_to_string(project(&format!("pipelines/{file}"))).unwrap();
        assert!(
            text.contains("changes --new --fail-on-regression --fail-on-silence"),
            "{file}"
        );
    }
}
