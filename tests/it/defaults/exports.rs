//! An export describes a run as it was timed, or leaves it out.

use serde_json::{Value, json};

use crate::support::story::Story;
use crate::support::{EAGER, contents, read_json};

#[test]
fn a_drifted_run_cites_the_module_that_was_timed() {
    let story = Story::new();
    story.time_with("node", EAGER, &[0.01], &json!({}));
    story.commit();
    story.module("1_Add.py", 4096);
    story.repository.write("results/timing/README", "");
    story.commit();
    story.run();
    let in_dataset = story.rows("SELECT run_digest FROM runs").remove(0);
    for format in ["bundle", "files", "jsonl"] {
        story.call(0, &format!("export --to {format} --format {format}"));
        story.call(0, &format!("verify {format}"));
        let text = String::from_utf8(
            contents(story.path(format))
                .into_values()
                .flatten()
                .collect(),
        )
        .unwrap();
        assert!(
            text.contains("[8,8]") && !text.contains("[4096,8]"),
            "{text}"
        );
        assert!(
            read_json(story.path(&format!("{format}/index.json")))["run_digests"][&in_dataset]
                .is_string()
        );
    }

    story.repository.write("results/timing/README", "later");
    story.commit();
    story.run();
    story.call(0, "forget lab --before 2026-01-03");
    story
        .call(1, "export --to later")
        .remarks("older module that is unknown");
}

#[test]
fn tf32_is_not_published_as_fp32() {
    let story = Story::new();
    story.time_with("node", EAGER, &[8.0], &json!({}));
    story.time_with("node", "baseline_time_torch_tf32.json", &[1.0], &json!({}));
    story.commit();
    story.run();
    assert_eq!(
        story.json(&["export", "--to", "all"])["left_out"],
        json!({"tf32": 1})
    );
    let published = story.publish();
    assert!(
        published.len() == 1
            && published[0]["timing"]["latencyNs"]["mean"].as_i64() > Some(7_000_000)
    );
}

#[test]
fn a_cpu_is_not_published_as_timed_by_cuda_events() {
    let story = Story::new();
    story.time_with(
        "node",
        EAGER,
        &[2.0; 4],
        &json!({"device": "cpu", "hardware": "Some CPU"}),
    );
    story.commit();
    story.run();
    assert_eq!(story.publish(), [] as [Value; 0]);
    story.call(1, "export --to all").remarks("such as a CPU");
}

#[test]
fn an_own_module_has_the_declared_licence_or_none() {
    let story = Story::new();
    story.nights(&[2.0]);
    for (flag, licensing) in [
        ("", json!({})),
        (" --license Apache-2.0", json!({"declared": "Apache-2.0"})),
    ] {
        story.call(0, &format!("run --source git:lab --precision fp32{flag}"));
        story.call(0, "export --to out --format bundle");
        story.call(0, "verify out");
        let manifest = &story.bundles()[0]["implementations"][0]["manifest"];
        assert_eq!(manifest["spec"]["licensing"], licensing);
        let (start, ending) = manifest["metadata"]["name"]
            .as_str()
            .unwrap()
            .rsplit_once('-')
            .unwrap();
        assert!(
            start == "kernelbench-l1-1-add-torch" && ending.len() == 8,
            "{manifest}"
        );
    }
}
