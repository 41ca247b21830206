//! Where a run's conditions come from, and that they stay with its recording.

use serde_json::json;

use crate::support::{EAGER, INDUCTOR, Lab, entry};

#[test]
fn the_narrowest_statement_of_each_fact_counts() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let mut own = entry(1.0);
    own["precision"] = json!("torch.float64");
    own["median"] = json!(0.9);
    let file = json!({ "metadata": { "precision": "fp16", "torch_version": "2.1" }, "level1": { "1_P.py": own, "2_P.py": entry(1.0) } });
    tree.modules(2).write(
        "results/timing/states/baseline_time_torch.json",
        file.to_string(),
    );
    for host in ["node1", "node2", "other"] {
        tree.means(host, EAGER, &[1.0]);
    }
    tree.means("node1", INDUCTOR, &[1.0])
        .means("node1", "baseline_time_torch_tf32.json", &[1.0]);
    tree.write(
        "results/timing/node1/host.toml",
        "\u{feff}label = 'One'\r\nprecision = 'bf16'\r\ndriver = '3'\r\n",
    );
    let pipeline = r#"
        [[sources]]
        from = "t"
        driver = "0"
        warmups = 3
        hosts."node*" = { precision = "fp16", driver = "1" }
        hosts.node1 = { precision = "fp32" }
        hosts.node2 = { driver = "2" }
        hosts.states = { torch = "2.9" }
        files."node1/baseline_time_torch_compile_inductor_default.json" = { precision = "fp32" }
    "#;
    let said = lab.pipeline(0, pipeline, &[]);
    said.remarks("its torch is 2.1, but 2.9 is declared")
        .remarks("no precision is stated for other")
        .remarks("Modal script");
    assert_eq!(
        lab.rows("SELECT host, precision, driver, warmups, median_ms FROM runs JOIN environments USING (environment_digest) ORDER BY external_id"),
        ["node1,tf32,3,3,", "node1,fp32,3,3,", "node1,bf16,3,3,", "node2,fp16,2,3,", "other,,0,3,", "states,fp64,0,3,0.9", "states,fp16,0,3,"]
    );
    assert_eq!(
        lab.rows("SELECT label FROM hosts WHERE host = 'node1'"),
        ["One"]
    );
    assert_eq!(lab.rows("SELECT count(*) FROM speedups"), ["0"]);

    tree.write("results/timing/node1/host.toml", "drivr = '3'");
    lab.exits(1, &["run", "pipeline.toml"])
        .remarks("node1/host.toml: line 1, column 1: unknown key `drivr`; did you mean driver?");
    assert_eq!(
        lab.rows("SELECT DISTINCT label FROM hosts WHERE host = 'node1'"),
        ["One"]
    );
}

#[test]
fn a_later_declaration_leaves_old_timings_alone_until_it_is_reapplied() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let mut ids = Vec::new();
    for (day, driver) in [(1, "550"), (2, "550"), (3, "570")] {
        ids.extend(tree.nights(day..=day));
        lab.ingest("git:t", &["--driver", driver]);
    }
    let drivers = || {
        let query = "SELECT driver FROM run_history JOIN environments USING (environment_digest) WHERE problem_id < 3 ORDER BY problem_id, observed_at";
        lab.rows(query).join(" ")
    };
    assert_eq!(drivers(), "550 550 570 550 550 550");
    lab.ok(&["diff"]).prints("driver 550 → 570 on h (1 run)");

    let reapply = [
        "run",
        "--reapply",
        "--driver",
        "560",
        "--since",
        &ids[1],
        "--until",
        &ids[1],
    ];
    lab.ok(&[&reapply[..], &["--dry-run"]].concat())
        .prints("h: driver 550 → 560, in 1 run");
    assert_eq!(drivers(), "550 550 570 550 550 550");
    let replaced = lab.json(&reapply)["sources"][0]["replaced"].take();
    assert_eq!(
        (&replaced[0]["old"], &replaced[0]["new"], &replaced[1]),
        (&json!("550"), &json!("560"), &json!(null))
    );
    assert_eq!(drivers(), "550 560 570 550 550 550");
    lab.ok(&["run", "--reapply", "--driver", "560", "--until", &ids[0]])
        .prints("in 7 runs");
    assert_eq!(drivers(), "560 560 570 560 560 560");
    lab.refuses(
        2,
        &["run", "--reapply", "--since", &ids[2], "--until", &ids[0]],
        "later than --until",
    );
}

#[test]
fn a_backfill_does_not_give_the_past_todays_driver() {
    let lab = Lab::new();
    lab.tree("t").nights(1..=2);
    lab.ingest("git:t", &["--latest-only", "--driver", "550"]);
    lab.tree("t").nights(3..=3);
    lab.ingest("git:t", &["--driver", "570"]);
    let drivers = "SELECT driver, count(*) FROM measurements JOIN environments USING (environment_digest) GROUP BY 1 ORDER BY 1";
    assert_eq!(lab.rows(drivers), ["550,4", "570,1"]);
}

#[test]
fn other_protocols_are_named_and_other_timers_and_precisions_are_not_exported() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let mut narrow = entry(1.0);
    narrow["precision"] = json!("FP8");
    tree.modules(2)
        .entries("a", EAGER, &[entry(1.0), narrow])
        .means("b", EAGER, &[2.0, 2.0]);
    tree.write(
        "results/timing/a/host.toml",
        "l2_cache = 'cold'\ntimer = 'cuda_event'",
    );
    tree.write(
        "results/timing/b/host.toml",
        "l2_cache = 'warm'\ntimer = 'do_bench'",
    );
    lab.ok(&["run", "--source", "t"])
        .remarks("the precision is \"fp8\"");
    lab.ok(&["compare", "a", "b"])
        .prints("1 identical problem")
        .remarks("l2_cache is cold against warm")
        .remarks("timer is");
    let exported = lab.json(&["export", "--to", "out"]);
    assert_eq!(
        (&exported["runs"], &exported["left_out"]),
        (&json!(1), &json!({ "other_timer": 2, "no_manifest": 1 }))
    );
}
