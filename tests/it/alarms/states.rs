//! An incident is judged by where each of its series is now.

use super::levels;
use crate::support::story::Story;

const STATES: &str =
    "SELECT direction, state, date_part('day', recovered_at) FROM incidents ORDER BY started_at";

#[test]
fn one_host_that_stays_slow_keeps_the_incident_open_and_is_named() {
    let story = Story::new();
    for (day, ms) in levels(&[(2.0, 5), (2.4, 4), (2.0, 4)])
        .into_iter()
        .enumerate()
    {
        for host in 0..9 {
            story.time(&format!("node{host}"), ms);
        }
        story.time("stuck", if day < 5 { 2.0 } else { 6.0 });
        story.commit();
    }
    story.run();
    story
        .call(3, "changes --fail-on-regression")
        .prints("still 4 of 40 series")
        .prints("on stuck");
    assert_eq!(
        story.rows("SELECT open_hosts[1], round(least_ratio) FROM incidents"),
        ["stuck,3.0"]
    );
}

#[test]
fn a_retired_host_ends_its_incident() {
    let story = Story::new();
    story.time("other", 5.0);
    story.nights(&levels(&[(2.0, 5), (3.0, 3)]));
    story.repository.remove("results/timing/node");
    story.commit();
    assert!(!story.morning());
    assert_eq!(story.rows(STATES), ["slower,ended,"]);
}

#[test]
fn a_recovery_is_no_second_incident() {
    let story = Story::new();
    story.nights(&levels(&[(2.0, 5), (3.0, 4), (2.0, 4)]));
    story.run();
    assert_eq!(story.rows(STATES), ["slower,recovered,10"]);
    assert_eq!(
        story.rows("SELECT count(*), count(*) FILTER (WHERE is_return) FROM changes"),
        ["8,4"]
    );
}

#[test]
fn the_end_of_lucky_nights_is_no_slowdown_but_a_lost_gain_is() {
    let story = Story::new();
    story.nights(&levels(&[(2.0, 6), (1.7, 3), (2.0, 4)]));
    assert!(!story.morning());
    story.nights(&levels(&[(1.5, 10), (2.0, 3)]));
    assert!(story.morning());
    assert_eq!(
        story.rows(STATES),
        ["faster,recovered,10", "faster,recovered,24", "slower,open,"]
    );
}

#[test]
fn too_few_nights_do_not_read_as_no_change() {
    let story = Story::new();
    story.nights(&[2.0, 9.0]);
    story.run();
    assert!(
        story
            .call(0, "changes")
            .out
            .starts_with("Nothing could be judged")
    );
}
