//! Decisions after a host or a problem is renamed.

use serde_json::json;

use crate::support::story::Story;
use crate::support::{EAGER, write};

fn rename(story: &Story, old: &str, new: &str) {
    let [old, new] = [old, new].map(|host| format!("results/timing/{host}"));
    story.git(&["mv", &old, &new]);
    story.commit();
}

#[test]
fn a_host_that_is_renamed_twice_is_one_host() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    rename(&story, "node", "interim");
    rename(&story, "interim", "new");
    story.time("new", 4.0);
    story.commit();
    story.run();

    let diff = story
        .call(3, "diff --new --fail-on-regression --json")
        .json();
    assert_eq!(diff["regressions"], 4);
    assert_eq!(
        diff["sources"][0]["renamed_hosts"],
        json!({ "node": "new" })
    );
    let ranking = story.json(&["hosts"]);
    assert_eq!(ranking["hosts"].as_array().unwrap().len(), 1);
    assert_eq!(ranking["hosts"][0]["host"], "new");
    assert_eq!(ranking["left_out"], json!({}));
}

#[test]
fn a_problem_that_is_back_is_compared_with_its_last_time_under_the_old_name() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.time_each("node", &[2.0; 3]);
    story.commit();
    rename(&story, "node", "new");
    story.time_each("new", &[2.0, 2.0, 2.0, 4.0]);
    story.commit();
    story.run();
    story
        .call(3, "diff --fail-on-regression")
        .prints("the last good one");
}

#[test]
fn check_judges_a_problem_that_was_renamed_and_edited_since_it_was_timed() {
    let story = Story::new();
    story.nights(&[2.0; 5]);
    let [old, new] = ["1_Add.py", "1_Sum.py"].map(|name| format!("KernelBench/level1/{name}"));
    story.git(&["mv", &old, &new]);
    let module = story.path(&format!("lab/{new}"));
    let code = std::fs::read_to_string(&module).unwrap();
    write(&module, format!("import math\n{code}"));
    let timings = story.path(&Story::timing_path("node", EAGER));
    let text = std::fs::read_to_string(&timings).unwrap();
    write(&timings, text.replace("1_Add", "1_Sum"));
    story.commit();
    story.run();
    story.retime("node", &["1_Sum.py"], 8.0);
    story
        .call(3, "check lab/results/timing/node --precision fp32")
        .prints("slower, module edited");
}
