//! What the files do not record.

use serde_json::json;

use crate::support::*;

fn without_hardware(mean: f64) -> serde_json::Value {
    json!({ "mean": mean, "std": 0, "min": mean, "max": mean, "num_trials": 10 })
}

#[test]
fn a_pipeline_declares_hardware_precision_versions_and_modes() {
    let lab = Lab::new();
    let module =
        "import torch\ndef get_inputs():\n  return [torch.rand(4), torch.randint(0, 2, (4,))]\n";
    lab.tree("t").module(1, module).entries(
        "desk",
        "baseline_time_test.json",
        &[without_hardware(1.0)],
    );
    let toml = r#"
        [[hardware]]
        name = "Abacus 9"
        vendor = "abacus"
        product = "Abacus"
        architecture = "bead_9"

        [[sources]]
        from = "t"
        modes = { "baseline_time_test.json" = "torch" }
        hosts.desk = { label = "My desk", hardware = "Abacus 9", precision = "bf16", torch = "2.9.0", cuda = "12.8", driver = "570" }
    "#;
    assert!(!lab.pipeline(0, toml, &["--strict"]).err.contains("notice"));
    assert_eq!(
        lab.rows("SELECT mode, hardware, hardware_declared, precision FROM runs"),
        ["torch,Abacus 9,true,bf16"]
    );
    assert_eq!(
        lab.rows("SELECT inputs[1]['dtype'], inputs[2]['dtype'], input_bytes FROM workloads"),
        ["bf16,int64,40"]
    );
    let [_, operation, _, _, protocol, environment, run] =
        &read_lines(lab.path("lake/current/manifests.jsonl"))[..]
    else {
        panic!()
    };
    assert_eq!(operation["metadata"]["name"], "kernelbench-l1-1-p-bf16");
    assert!(
        protocol["spec"]["comparability"]["notes"]
            .as_str()
            .unwrap()
            .starts_with("Mean of 10 timed")
    );
    assert_eq!(
        environment["spec"],
        json!({
            "hardware": { "vendor": "abacus", "product": "Abacus", "architecture": "bead_9" },
            "software": { "framework": { "name": "pytorch", "version": "2.9.0" }, "cudaToolkit": "12.8", "driver": "570" },
        })
    );
    assert_eq!(
        run["metadata"],
        json!({ "name": "kernelbench-desk-torch-l1-1-p-bf16", "title": "P · PyTorch eager · My desk" })
    );

    lab.pipeline(
        0,
        &toml.replace("hosts.desk", "hosts.dsek"),
        &["--reapply", "--all"],
    )
    .remarks("there is no host \"dsek\"; did you mean desk?");
    lab.pipeline(2, &toml.replace("bf16", "int32"), &[])
        .remarks("is no precision");
    lab.pipeline(2, &toml.replace("\"torch\"", "\"eager\""), &[])
        .remarks("is no mode");
}

#[test]
fn flags_declare_one_file_and_are_remembered() {
    let lab = Lab::new();
    lab.tree("problems").modules(1);
    let time = |mean| {
        write(
            lab.path("out/times.json"),
            json!({ "level1": { "1_P.py": without_hardware(mean) } }).to_string(),
        )
    };
    time(1.0);
    let flags = [
        "--as-host",
        "desk",
        "--as-mode",
        "torch",
        "--hardware",
        "NVIDIA L4",
        "--precision",
        "fp16",
        "--problems",
        "problems",
    ];
    lab.ingest("out/times.json", &flags);
    time(2.0);
    lab.ingest("out/times.json", &[]);
    let declared = "SELECT source, external_id, hardware, precision, count(run_digest) FROM run_history GROUP BY 1, 2, 3, 4";
    assert_eq!(
        lab.rows(declared),
        ["times.json,desk/torch/level1/1_P.py,NVIDIA L4,fp16,2"]
    );
}

#[test]
fn a_change_spares_the_past_until_it_is_reapplied() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let ids = tree.nights(1..=2);
    let precisions = || {
        lab.rows("SELECT DISTINCT observed_at, precision FROM measurements ORDER BY 1")
            .join(" ")
            .replace("T10:00:00Z", "")
            .replace("2025-01-0", "")
    };
    lab.ingest("git:t", &[]);
    lab.ok(&["run", "--source", "git:t", "--precision", "bf16"])
        .remarks("apply to new measurements only");
    tree.nights(3..=3);
    lab.ingest("git:t", &[]);
    assert_eq!(precisions(), "1, 2, 3,bf16");

    lab.refuses(
        1,
        &[
            "run",
            "--source",
            "git:t",
            "--reapply",
            "--since",
            "0000000",
        ],
        "holds no revision",
    );
    lab.ingest("git:t", &["--reapply", "--since", &ids[1][..7]]);
    assert_eq!(precisions(), "1, 2,bf16 3,bf16");
    // The kept bytes are enough.
    tree.remove("");
    lab.ok(&["run", "--reapply", "--all", "--precision", "fp16"])
        .prints("3 rebuilt");
    assert_eq!(precisions(), "1,fp16 2,fp16 3,fp16");
    assert_eq!(lab.rows("SELECT count(*) FROM measurements"), ["5"]);
    assert_eq!(
        lab.json(&["run", "--reapply", "--all", "--precision", "fp16"])["changed"],
        false
    );
}

#[test]
fn two_files_of_a_host_cannot_share_a_mode() {
    let lab = Lab::new();
    lab.tree("t")
        .means("h", EAGER, &[1.0])
        .means("h", "baseline_time_again.json", &[1.0]);
    lab.refuses(
        2,
        &["run", "--source", "t", "--as-mode", "torch"],
        "would both be the mode torch of the host h",
    );
}
