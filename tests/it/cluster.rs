//! `sql --cluster`, on a Ballista scheduler and two executors that bind loopback.

use std::sync::Arc;

use ballista_core::object_store::{
    runtime_env_with_s3_support, session_config_with_s3_support, session_state_with_s3_support,
    state_with_s3_support,
};
use ballista_core::serde::BallistaCodec;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_executor::new_standalone_executor_from_builder;
use ballista_scheduler::standalone::new_standalone_scheduler_with_builder;

use crate::support::*;

/// Sums of doubles depend on the order in which partitions finish.
fn rounded(value: &mut serde_json::Value) {
    for cell in value
        .as_object_mut()
        .unwrap()
        .values_mut()
        .filter(|cell| cell.is_f64())
    {
        *cell = format!("{:.9e}", cell.as_f64().unwrap()).into();
    }
}

#[test]
#[ignore = "needs a MinIO on loopback; .ci/run starts one"]
fn each_table_and_view_in_a_bucket_gives_the_local_result() {
    let mut lab = Lab::new();
    lab.variables.extend(
        [
            "AWS_ENDPOINT_URL",
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
        ]
        .map(|name| (name, required(name))),
    );
    assert!(
        lab.variables["AWS_ENDPOINT_URL"].starts_with("http://127.0.0.1:")
            && required("AWS_ALLOW_HTTP") == "true"
    );
    lab.variables.insert(
        "KERNLAKE_DATASET",
        format!("s3://lake/{}", uuid::Uuid::new_v4()),
    );
    let (_runtime, scheduler) = start_cluster();
    fill(&lab);

    let mut ran_here = Vec::new();
    for relation in lab.json(&["tables"]).as_array().unwrap() {
        let name = relation["name"].as_str().unwrap();
        let columns = relation["columns"].as_array().unwrap();
        let query = if columns.iter().any(|column| column["name"] == "run_digest") {
            format!("SELECT * EXCEPT (run_digest) FROM {name}")
        } else {
            format!("SELECT * FROM {name}")
        };
        let [(local, _), (remote, trace)] = [&[][..], &["--cluster", &scheduler]].map(|flags| {
            let said = lab.ok(&[&["sql", "-v", "--format", "json", &query], flags].concat());
            let mut rows = said.json().as_array().unwrap().clone();
            rows.iter_mut().for_each(rounded);
            rows.sort_by_key(ToString::to_string);
            (rows, said.err)
        });
        assert!(!local.is_empty() && local == remote, "{query}");
        if !trace.contains("runs on the cluster") {
            ran_here.push(name.to_owned());
        }
    }
    let in_no_file = [
        "changes",
        "incidents",
        "trials",
        "costs",
        "peaks",
        "known_faults",
        "samples",
        "leaderboard",
        "efficiency",
    ];
    assert_eq!(ran_here, in_no_file);
    let digests = "SELECT count(DISTINCT run_digest) FROM runs WHERE host = 'A100_lab'";
    lab.ok(&["sql", "-v", "--cluster", &scheduler, digests])
        .prints("39")
        .remarks("runs here");
}

#[test]
fn a_cluster_reads_shared_files_and_an_empty_table_needs_none() {
    let (lab, (_runtime, scheduler)) = (Lab::with_sample(), start_cluster());
    let on_cluster = |query| lab.ok(&["sql", "--cluster", &scheduler, query]);
    on_cluster("EXPLAIN SELECT count(*) FROM runs").prints("distributed_plan");
    on_cluster("SELECT count(*) FROM runs").prints("104");
    on_cluster("SELECT * FROM notes").prints("(0 rows)");
    lab.refuses(
        1,
        &["sql", "--cluster", "df://127.0.0.1:1", "SELECT 1"],
        "cannot reach the scheduler",
    );
}

#[test]
fn a_filter_after_an_outer_join_tests_the_side_that_it_names() {
    let (lab, (_runtime, scheduler)) = (Lab::new(), start_cluster());
    copy(project("fixtures/format-2/lake"), lab.path("lake"));
    for join in [
        "noted_measurements AS noted RIGHT JOIN baselines AS base",
        "noted_measurements AS noted FULL JOIN baselines AS base",
        "baselines AS base LEFT JOIN noted_measurements AS noted",
    ] {
        let unnoted = format!(
            "SELECT base.problem_id FROM {join} ON base.measurement_id = noted.measurement_id \
             WHERE base.status = 'passed' AND noted.measurement_id IS NULL"
        );
        lab.ok(&["sql", "-v", "--cluster", &scheduler, &unnoted])
            .prints("(4 rows)")
            .remarks("runs on the cluster");
    }
}

/// A scheduler and two executors, set up as Ballista's own servers are. They take their credentials from this
/// process's variables.
fn start_cluster() -> (tokio::runtime::Runtime, String) {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(64 << 20)
        .build()
        .unwrap();
    let scheduler = runtime.block_on(async {
        let (config, codec) = (
            Arc::new(session_config_with_s3_support),
            BallistaCodec::default,
        );
        let address = new_standalone_scheduler_with_builder(
            Arc::new(session_state_with_s3_support),
            config.clone(),
            codec(),
        )
        .await
        .unwrap();
        assert!(address.ip().is_loopback());
        for _ in 0..2 {
            let client = SchedulerGrpcClient::connect(format!("http://{address}"))
                .await
                .unwrap();
            let functions = (&state_with_s3_support().unwrap()).into();
            new_standalone_executor_from_builder(
                client,
                1,
                config.clone(),
                Arc::new(runtime_env_with_s3_support),
                codec(),
                functions,
            )
            .await
            .unwrap();
        }
        format!("df://{address}")
    });
    (runtime, scheduler)
}

/// So that no table is empty.
fn fill(lab: &Lab) {
    lab.ok(&["run", &project("pipelines/sample.toml")]);
    let tree = lab.tree("t");
    tree.each_night(1..=10, |tree, day| {
        tree.modules(2).means(
            "h",
            EAGER,
            &[
                if day < 7 { 1.0 } else { 2.0 } + f64::from(day) / 1000.0,
                5.0,
            ],
        );
    });
    let mut with_trials = entry(1.0);
    with_trials["trials_ms"] = vec![1.0; 100].into();
    tree.entries("g", EAGER, &[with_trials]);
    tree.module(2, &module(200))
        .write("results/timing/README.md", "")
        .commit(11);
    lab.ingest("git:t", &[]);
    let kernel = "runs/level_1_problem_1_sample_0_kernel.py";
    lab.tree("").write(kernel, "kernel()").write(
        "runs/eval_results.json",
        r#"{"1": {"correctness": true, "runtime": 1.0}}"#,
    );
    lab.ok(&["run", "--evals", "runs", "--against", "h"]);
    lab.ok(&[
        "note",
        "h@2025-01-02",
        "A bad night.",
        "--type",
        "withdrawn",
        "--attach",
        kernel,
    ]);
}
