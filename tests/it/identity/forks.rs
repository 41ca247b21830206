//! A fork that lacks part of its origin's history still has the same measurements.

use crate::support::story::{PROBLEMS, Story};

const COUNTS: &str = "SELECT count(*), count(*) FILTER (WHERE withdrawn) FROM measurements";
const INGEST_FORK: &str = "run --source git:fork --precision fp32";

/// Six measurements, of which the fork's one commit has four.
fn partly_retimed_with_shallow_fork() -> Story {
    let story = Story::new();
    story.nights(&[2.0]);
    story.retime("node", &PROBLEMS[..2], 3.0);
    story.commit();
    clone_shallow(&story);
    story
}

fn clone_shallow(story: &Story) {
    let origin = format!("file://{}", story.path("lab").display());
    story.git(&["clone", "-q", "--depth", "1", &origin, "../fork"]);
}

fn withdraw(story: &Story, source: &str, host: &str) {
    let run = format!("{source}:{host}/torch/level1/{}", PROBLEMS[3]);
    story.call(0, &format!("note {run} Doubtful. --type withdrawn"));
}

fn withdrawn_in(story: &Story) -> Vec<String> {
    story.rows("SELECT source FROM runs WHERE withdrawn ORDER BY 1")
}

#[test]
fn a_shallow_fork_takes_the_ids_of_its_origin() {
    let story = partly_retimed_with_shallow_fork();
    story.run();
    withdraw(&story, "lab", "node");
    assert_eq!(story.publish().len(), 3);
    story.call(0, INGEST_FORK);
    assert_eq!(story.rows(COUNTS), ["6,1"]);
    assert_eq!(withdrawn_in(&story), ["fork", "lab"]);
    assert_eq!(story.publish().len(), 3);
    assert_eq!(
        story.json(&["run", "--source", "git:fork"])["changed"],
        false
    );
    story.call(0, "verify");
}

#[test]
fn a_shallow_fork_that_came_first_keeps_its_notes_and_is_not_published_again() {
    let story = partly_retimed_with_shallow_fork();
    story.call(0, INGEST_FORK);
    withdraw(&story, "fork", "node");
    assert_eq!(story.publish().len(), 3);
    story.run();
    assert_eq!(story.rows(COUNTS), ["6,1"]);
    assert_eq!(withdrawn_in(&story), ["fork", "lab"]);
    assert_eq!(story.publish().len(), 3);
    story.call(0, "verify");
}

#[test]
fn a_shallow_fork_learns_that_a_host_was_renamed() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    withdraw(&story, "lab", "node");
    assert_eq!(story.publish().len(), 3);
    story.git(&["mv", "results/timing/node", "results/timing/renamed"]);
    story.commit();
    story.run();
    clone_shallow(&story);
    story.call(0, INGEST_FORK);
    assert_eq!(withdrawn_in(&story), ["fork", "lab"]);
    assert_eq!(story.publish().len(), 3);
}
