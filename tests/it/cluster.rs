//! `sql --cluster`, on a Ballista scheduler and executor that bind loopback.

use ballista_core::serde::BallistaCodec;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;

use crate::support::*;

/// Sums of doubles depend on the order in which partitions finish.
fn rounded(value: &mut serde_json::Value) {
    for cell in value.as_object_mut().unwrap().values_mut().filter(|cell| cell.is_f64()) {
        *cell = format!("{:.9e}", cell.as_f64().unwrap()).into();
    }
}

#[test]
fn each_table_and_view_gives_the_local_result() {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(64 << 20).build().unwrap();
    let scheduler = runtime.block_on(async {
        let address = ballista_scheduler::standalone::new_standalone_scheduler().await.unwrap();
        assert!(address.ip().is_loopback());
        let client = SchedulerGrpcClient::connect(format!("http://{address}")).await.unwrap();
        ballista_executor::new_standalone_executor(client, 2, BallistaCodec::default()).await.unwrap();
        format!("df://{address}")
    });

    let lab = Lab::with_sample();
    let tree = lab.tree("t");
    tree.nights(1..=2);
    tree.module(2, &module(200)).write("results/timing/README.md", "").commit(3);
    lab.ingest("git:t", &[]);
    for relation in lab.json(&["tables"]).as_array().unwrap() {
        let query = format!("SELECT * FROM {}", relation["name"].as_str().unwrap());
        let [local, remote] = [&[][..], &["--cluster", &scheduler]].map(|flags| {
            let mut rows = lab.ok(&[&["sql", "--format", "json", &query], flags].concat()).json();
            let rows = rows.as_array_mut().unwrap();
            rows.iter_mut().for_each(rounded);
            rows.sort_by_key(ToString::to_string);
            rows.clone()
        });
        assert!(!local.is_empty() && local == remote, "{query}");
    }
    lab.ok(&["sql", "--cluster", &scheduler, "EXPLAIN SELECT count(*) FROM runs"]).prints("distributed_plan");
    lab.refuses(1, &["sql", "--cluster", "df://127.0.0.1:1", "SELECT 1"], "cannot reach the scheduler");
}
