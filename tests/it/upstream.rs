//! The real repository, from the clone that `KERNELBENCH_CLONE` names.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::github::GitHub;
use crate::support::{EAGER, *};

const HEAD: &str = "423217d9fda91e0c2d67e4a43bf62f96f6d104f1";
const NAME: &str = "ScalingIntelligence/KernelBench";

/// Upstream's own files need no flag.
fn with_defaults() -> Lab {
    let mut lab = Lab::new();
    lab.variables.remove("KERNLAKE_ASSUME_FP32");
    lab
}

fn ingest(lab: &Lab, flags: &[&str]) {
    let (source, repository) = (
        format!("git:{}", required("KERNELBENCH_CLONE")),
        format!("https://github.com/{NAME}"),
    );
    lab.ingest(
        &source,
        &[&["--name", NAME, "--repository", &repository], flags].concat(),
    );
}

fn expected_rows(name: &str) -> Vec<String> {
    std::fs::read_to_string(project(&format!("fixtures/expected/{name}")))
        .unwrap()
        .lines()
        .skip(1)
        .map(|line| line.replace('\t', ","))
        .collect()
}

#[test]
#[ignore = "needs KERNELBENCH_CLONE"]
fn the_newest_revision_equals_what_kernelindex_publishes() {
    let lab = with_defaults();
    ingest(&lab, &["--rev", HEAD, "--latest-only"]);
    let mut ours = lab.rows(
        "SELECT external_id, run_digest, workload_digest, implementation_digest, comparison_key, rank, ci95_low_ns, ci95_high_ns \
         FROM runs WHERE run_digest IS NOT NULL",
    );
    let published = expected_rows("published_runs.tsv");
    assert_eq!((ours.len(), published.len()), (1000, 988));
    ours.retain(|row| !published.contains(row));
    assert!(
        ours.len() == 12
            && ours
                .iter()
                .all(|row| ["level1/93_", "level2/8_", "level2/13_"]
                    .iter()
                    .any(|dropped| row.contains(dropped)))
    );

    lab.ok(&["export", "--to", "out", "--format", "files"]);
    let records: Vec<_> = contents(lab.path("out/runs"))
        .into_keys()
        .map(|name| read_json(lab.path("out/runs").join(name)))
        .collect();
    assert!(
        read_json(project("fixtures/expected/published_records.json"))
            .as_array()
            .unwrap()
            .iter()
            .all(|record| records.contains(record))
    );

    let modules = read_lines(project("fixtures/expected/module_inputs.jsonl"));
    let workloads = lab
        .ok(&[
            "sql",
            "--format",
            "json",
            "SELECT concat('KernelBench/', level, '/', problem) AS path, * FROM workloads",
        ])
        .json();
    assert_eq!(workloads.as_array().unwrap().len(), 250);
    for workload in workloads.as_array().unwrap() {
        let module = modules
            .iter()
            .find(|module| module["path"] == workload["path"])
            .unwrap();
        let inputs = workload["inputs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|input| json!({ "shape": input["shape"], "dtype": input["dtype"] }));
        assert_eq!(
            (&inputs.collect(), &workload["module_digest"]),
            (&module["inputs"], &module["module_digest"])
        );
    }
}

#[test]
#[ignore = "needs KERNELBENCH_CLONE"]
fn the_whole_history_gives_true_dates_drift_and_speedups() {
    let mut lab = with_defaults();
    let server = GitHub::serve(Tree(required("KERNELBENCH_CLONE").into()));
    lab.variables.insert("GITHUB_API_URL", server.url.clone());
    for requests in [44, 1] {
        lab.ingest(&format!("github:{NAME}"), &["--rev", HEAD]);
        assert_eq!(server.take_api_count(), requests);
    }
    let history = "SELECT revision, observed_at, count(DISTINCT file), count(*) FILTER (WHERE status = 'passed'), \
                   count(*) FILTER (WHERE status = 'failed'), count(*) FILTER (WHERE recorded_revision = revision) \
                   FROM run_history GROUP BY 1, 2 ORDER BY 2";
    assert_eq!(lab.rows(history), expected_rows("history.tsv"));
    assert_eq!(lab.rows("SELECT count(*) FROM measurements"), ["12723"]);
    assert_eq!(lab.rows("SELECT level, problem_id, drift, count(*) FROM runs WHERE drift <> 'none' GROUP BY 1, 2, 3 ORDER BY 2"), ["level1,12,code,4", "level1,92,code,2", "level1,97,inputs,4"]);
    assert_eq!(
        lab.rows(
            "SELECT left(revision, 7), count(*) FROM findings WHERE code = 'unreadable_module' GROUP BY 1"
        ),
        ["181539e,250"]
    );
    let speedups = "SELECT sum(faster), sum(same), sum(slower), round(exp(sum(paired * ln(geomean_speedup)) / sum(paired)), 6) FROM speedup_summary GROUP BY host ORDER BY host";
    assert_eq!(
        lab.rows(speedups),
        ["120,105,25,1.262478", "120,102,28,1.284408"]
    );
    assert_eq!(
        lab.rows("SELECT count(*), (SELECT count(*) FROM incidents) AS incidents FROM latest_runs"),
        ["11240,0"]
    );
    // Each of its two files has one null among its 250 entries.
    lab.ok(&[
        "sql",
        "--latest",
        "SELECT count(*) FROM speedups WHERE host = 'T4_modal'",
    ])
    .prints(" 248\n");
    lab.ok(&["compare", "T4_modal", "H100_Modal"])
        .prints("Nothing can be paired")
        .prints("the problems differ");
    assert_eq!(
        lab.json(&["export", "--to", "out", "--revision", "7dd9cfa"])["runs"],
        7486
    );

    for step in [
        &["--rev", HEAD, "--latest-only"][..],
        &["--rev", "7dd9cfa"],
        &["--rev", HEAD],
    ] {
        ingest(&lab, &[step, &["--dataset", "in-steps"]].concat());
        assert_eq!(
            lab.rows_in("in-steps", "SELECT DISTINCT revision FROM runs"),
            [HEAD]
        );
    }
    let everything = "SELECT * FROM run_history ORDER BY revision, external_id";
    assert!(lab.rows(everything) == lab.rows_in("in-steps", everything));
}

#[test]
#[ignore = "needs KERNELBENCH_CLONE and KERNELINDEX_SCHEMAS"]
fn upstreams_manifests_fit_their_schemas() {
    for revision in [HEAD, "7dd9cfa"] {
        let lab = with_defaults();
        ingest(&lab, &["--rev", revision, "--latest-only"]);
        crate::export::assert_fits_the_schemas(&lab.path("lake/current/manifests.jsonl"));
    }
}

#[test]
#[ignore = "needs KERNELBENCH_CLONE"]
fn a_users_runs_join_upstreams_in_bundles() {
    let lab = with_defaults();
    ingest(&lab, &["--rev", HEAD, "--latest-only"]);
    let clone = Tree(required("KERNELBENCH_CLONE").into());
    let timings = clone.git(&["show", &format!("{HEAD}:results/timing/H100_Modal/{EAGER}")]);
    lab.tree("mine").write(
        EAGER,
        timings.replace("NVIDIA H100 80GB HBM3", "NVIDIA L40S"),
    );
    let problems = lab.path("problems");
    clone.git(&["clone", "-q", ".", problems.to_str().unwrap()]);
    Tree(problems).git(&["checkout", "-q", HEAD]);
    for precision in ["fp32", "bf16"] {
        lab.ingest(
            "mine",
            &[
                "--problems",
                "problems",
                "--name",
                precision,
                "--precision",
                precision,
            ],
        );
    }

    let mut names: BTreeSet<String> = expected_rows("published_operations.tsv")
        .iter()
        .map(|row| row.split(',').next().unwrap().into())
        .collect();
    for (number, source, new_operations) in [(1, NAME, 3), (2, "fp32", 0), (3, "bf16", 250)] {
        let (to, known) = (format!("out/00000{number}"), names.len());
        lab.ok(&[
            "export", "--to", &to, "--format", "bundle", "--source", source,
        ]);
        for bundle in crate::bundles::bundles(&lab, &to) {
            names.extend(
                bundle["operations"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|operation| operation["metadata"]["name"].as_str().unwrap().into()),
            );
        }
        assert_eq!(names.len() - known, new_operations, "{source}");
    }
    assert_eq!(
        read_json(lab.path("out/000001/index.json"))["run_digests"],
        json!({})
    );
    lab.ok(&["verify", "out"]);
}

#[test]
#[ignore = "needs KERNELBENCH_CLONE"]
fn upstreams_files_are_known_by_their_bytes_whatever_a_fork_declares() {
    let lab = with_defaults();
    ingest(
        &lab,
        &["--rev", HEAD, "--precision", "bf16", "--warmups", "5"],
    );
    assert_eq!(
        lab.rows("SELECT DISTINCT timed_as_written, precision, warmups FROM run_history"),
        ["true,,3"]
    );
    let digests = lab.rows("SELECT run_digest FROM runs");
    let published = expected_rows("published_runs.tsv");
    assert!(
        published
            .iter()
            .all(|row| digests.iter().any(|digest| row.contains(digest)))
    );
    lab.ok(&["compare", "H100_Modal", "H100_PCIe_LambdaLabs"])
        .prints("l2_cache is cold against warm");

    let results = project("fixtures/eval/level1.json");
    let score = |host| {
        [
            "score",
            &results,
            "--level",
            "1",
            "--allow-other-hardware",
            "--host",
            host,
        ]
    };
    lab.ok(&score("H100_Modal"));
    lab.refuses(1, &score("T4_modal"), "--allow-other-inputs");

    assert_eq!(
        lab.json(&["export", "--to", "out", "--format", "bundle"])["runs"],
        1000
    );
    assert_eq!(
        read_json(lab.path("out/index.json"))["run_digests"]
            .as_object()
            .unwrap()
            .len(),
        10
    );
    for bundle in crate::bundles::bundles(&lab, "out") {
        let implementations = bundle["implementations"].as_array().unwrap();
        assert!(
            implementations
                .iter()
                .all(|one| one["manifest"]["spec"]["licensing"]["declared"] == "MIT")
        );
    }
    lab.ok(&["verify", "out"]);
}

#[test]
#[ignore = "needs KERNELBENCH_CLONE"]
fn every_published_timing_is_within_its_gpus_limits_and_a_scaled_copy_is_not() {
    let lab = with_defaults();
    ingest(&lab, &["--rev", HEAD]);
    assert_eq!(
        lab.rows("SELECT count(*), max(share_of_peak) <= 1 FROM efficiency"),
        ["1000,true"]
    );
    assert_eq!(
        lab.rows("SELECT count(*) FROM findings WHERE code = 'too_fast'"),
        ["0"]
    );
    let without_cost = "SELECT DISTINCT problem FROM measurements LEFT ANTI JOIN costs USING (timed_code_digest) \
 WHERE timed_code_digest IS NOT NULL";
    assert_eq!(lab.rows(without_cost), [""; 0]);
    lab.ok(&[
        "show",
        "H100_Modal/torch/level1/1_Square_matrix_multiplication_.py",
    ])
    .prints("77%");
    lab.ok(&["show", "level2/80"])
        .prints("Known fault (constant_output)");

    lab.tree("").write(
        "results.json",
        r#"{"80": {"correctness": true, "runtime": 0.01}}"#,
    );
    let said = lab.ok(&[
        "score",
        "results.json",
        "--level",
        "2",
        "--host",
        "H100_Modal",
    ]);
    said.prints("3 problems with the known fault constant_output: 23, 80, 83")
        .prints("under_floor");

    let clone = Tree(required("KERNELBENCH_CLONE").into());
    clone.git(&["clone", "-q", ".", lab.path("problems").to_str().unwrap()]);
    lab.tree("problems").git(&["checkout", "-q", HEAD]);
    let mut file = read_json(lab.path(&format!("problems/results/timing/H100_Modal/{EAGER}")));
    for level in file.as_object_mut().unwrap().values_mut() {
        for entry in level.as_object_mut().unwrap().values_mut() {
            for key in ["mean", "std", "min", "max"] {
                entry[key] = json!(entry[key].as_f64().unwrap() / 4.0);
            }
        }
    }
    lab.tree("scaled").write(EAGER, file.to_string());
    lab.tree("old").write(
        EAGER,
        clone.git(&[
            "show",
            &format!("7dd9cfa:results/timing/L40S_matx3/{EAGER}"),
        ]),
    );
    lab.ok(&["run", "--source", "scaled", "--problems", "problems"])
        .remarks("too_fast")
        .remarks("(milliseconds) is not what is declared");
    lab.ok(&[
        "run",
        "--source",
        "old",
        "--problems",
        "problems",
        "--precision",
        "fp32",
    ])
    .remarks("would fit the modules of KernelBench's commit");
}
