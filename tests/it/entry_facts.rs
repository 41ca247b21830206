//! What an entry records of its own timing: its date, its module, its trials and its compiled graphs.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::story::Story;
use crate::support::{EAGER, INDUCTOR, read_json, write};

const INGEST: &str = "run --source lab --precision fp32";

fn sha256(story: &Story, path: &str) -> String {
    format!(
        "{:x}",
        Sha256::digest(std::fs::read(story.path(path)).unwrap())
    )
}

/// An entry whose numbers are those of its trials.
fn entry_of(trials: &[f64]) -> Value {
    let count = trials.len() as f64;
    let mean = trials.iter().sum::<f64>() / count;
    let variance = trials.iter().map(|ms| (ms - mean).powi(2)).sum::<f64>() / count;
    json!({
        "mean": mean, "std": variance.sqrt(), "num_trials": trials.len(), "trials_ms": trials,
        "min": trials.iter().copied().reduce(f64::min), "max": trials.iter().copied().reduce(f64::max),
    })
}

fn with_four_trials() -> Story {
    let story = Story::new();
    story.time_with("node", EAGER, &[2.5], &entry_of(&[4.0, 1.0, 3.0, 2.0]));
    story.call(0, INGEST);
    story
}

#[test]
fn an_entrys_own_date_counts_even_in_a_folders_first_revision() {
    let story = Story::new();
    story.time_with(
        "node",
        EAGER,
        &[1.0],
        &json!({ "timed_at": "2025-03-05T09:38:15+01:00" }),
    );
    story.call(0, INGEST);
    assert_eq!(
        story.rows("SELECT recorded_at FROM runs"),
        ["2025-03-05T08:38:15Z"]
    );
}

#[test]
fn an_entrys_own_module_decides_its_drift() {
    let story = Story::new();
    let module = || sha256(&story, "lab/KernelBench/level1/1_Add.py");
    let first = module();
    story.nights(&[1.0]);
    story.module("1_Add.py", 4096);
    story.commit();
    // One host pushes late, from a checkout that is behind.
    story.time_with("behind", EAGER, &[1.0], &json!({ "module_sha256": first }));
    story.time_with(
        "ahead",
        EAGER,
        &[1.0],
        &json!({ "module_sha256": module() }),
    );
    story.time_with(
        "edited",
        EAGER,
        &[1.0],
        &json!({ "module_sha256": "0".repeat(64) }),
    );
    story.commit();
    story.run();
    let drifts = story.rows("SELECT host, drift FROM runs WHERE host <> 'node' ORDER BY 1");
    assert_eq!(drifts, ["ahead,none", "behind,inputs", "edited,code"]);
    story
        .call(1, "export --to none --host edited")
        .remarks("unknown or unreadable");
}

#[test]
fn trials_fill_their_table_and_show_gives_their_spread() {
    let story = with_four_trials();
    let trials = "SELECT trial, ms FROM trials JOIN runs USING (measurement_id) WHERE extra IS NULL ORDER BY 1";
    assert_eq!(story.rows(trials), ["1,4.0", "2,1.0", "3,3.0", "4,2.0"]);
    story
        .call(0, "show node/torch/level1/1_Add.py")
        .prints("quartiles 1.75, 2.50 and 3.25 ms")
        .prints("█");

    story.time("other", 1.0);
    story.call(0, INGEST);
    assert_eq!(story.rows("SELECT count(*) FROM trials"), ["4"]);
}

#[test]
fn real_trials_tell_a_stall_from_a_slowdown() {
    let story = Story::new();
    for night in 0..12 {
        let steady =
            |ms: f64| (0..100).map(move |trial| ms + f64::from((trial * 7 + night) % 13) / 1e3);
        let (mut stalled, mut slowed): (Vec<f64>, Vec<f64>) =
            (steady(1.0).collect(), steady(1.0).collect());
        stalled[0] += f64::from(night) / 1e3;
        slowed[0] += f64::from(night) / 1e3;
        if night >= 8 {
            stalled[1..4].fill(20.0);
            slowed.iter_mut().for_each(|ms| *ms += 0.57);
        }
        story.time_with("stalled", EAGER, &[1.0], &entry_of(&stalled));
        story.time_with("slowed", EAGER, &[1.0], &entry_of(&slowed));
        story.commit();
    }
    story.run();
    assert_eq!(story.rows("SELECT DISTINCT host FROM changes"), ["slowed"]);
}

#[test]
fn a_compiled_mode_that_compiled_nothing_is_a_finding() {
    let story = Story::new();
    story.time_with("node", EAGER, &[1.0], &json!({ "compiled_graphs": 0 }));
    story.time_with("node", INDUCTOR, &[1.0], &json!({ "compiled_graphs": 0 }));
    story.time_with("other", INDUCTOR, &[1.0], &json!({ "compiled_graphs": 2 }));
    story.call(0, INGEST);
    let files = story.rows("SELECT file FROM findings WHERE code = 'not_compiled'");
    assert_eq!(files, [format!("results/timing/node/{INDUCTOR}")]);
}

#[test]
fn a_fact_that_cannot_be_read_is_named_and_kept() {
    for (key, value) in [
        ("timed_at", json!("yesterday")),
        ("module_sha256", json!("abc")),
        ("compiled_graphs", json!(-1)),
        ("trials_ms", json!([1.0, "fast"])),
    ] {
        let story = Story::new();
        story.time_with("node", EAGER, &[1.0], &json!({ key: value }));
        story.call(0, INGEST).remarks(key);
        assert!(story.rows("SELECT extra FROM runs")[0].contains(key));
    }
}

#[test]
fn an_export_with_an_address_holds_the_trials_that_its_runs_cite() {
    let story = with_four_trials();
    story.call(
        0,
        "export --to out --format bundle --new --url https://example.org/timings/",
    );
    let citation = &story.publish()[0]["evidence"]["rawSamples"];
    let path = citation["uri"]
        .as_str()
        .unwrap()
        .replace("https://example.org/timings", "out");
    assert_eq!(
        read_json(story.path(&path)),
        json!({ "trials_ms": [4, 1, 3, 2] })
    );
    assert_eq!(
        citation["digest"],
        format!("sha256:{}", sha256(&story, &path))
    );
    story.call(0, "verify out");
    write(story.path(&path), "{}");
    story.call(3, "verify out");
    story.call(2, "export --to other --url https://user:secret@example.org");
}
