//! Kills, full disks, overlapping processes, damage, `gc` and credentials.
//!
//! Faults at each store call are in `src/jobs/store_suite`.

use std::fs;
use std::io::{Read, Write};
use std::time::Instant;

use serde_json::json;

use crate::support::*;

#[test]
fn a_few_kills_tear_nothing() {
    kills_tear_nothing(3);
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_hundred_kills_tear_nothing() {
    kills_tear_nothing(100);
}

fn kills_tear_nothing(wanted: usize) {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(5));
    let tree = lab.tree("t");
    tree.modules(3).means("h", EAGER, &[1.0, 1.0]);
    lab.ingest("t", &["--dataset", "before"]);
    tree.means("h", EAGER, &[2.0, 2.0, 2.0]);
    let state = || {
        lab.rows("SELECT (SELECT sum(mean_ms) FROM runs) AS a, (SELECT count(*) FROM run_history) AS b, (SELECT count(*) FROM workloads) AS c").remove(0)
    };
    let (mut kills, mut whole_run) = (0, std::time::Duration::from_millis(300));
    while kills < wanted {
        let _ = fs::remove_dir_all(lab.path("lake"));
        copy(lab.path("before"), lab.path("lake"));
        let mut child = lab.command(&["run", "--source", "t"]).spawn().unwrap();
        // Most of the writing comes late, so late moments are the likelier.
        std::thread::sleep(whole_run.mul_f64(random.f64().sqrt()));
        child.kill().unwrap();
        if child.wait().unwrap().success() {
            whole_run = whole_run.mul_f64(0.9);
            continue;
        }
        kills += 1;
        let seen = state();
        assert!(["2.0,2,2", "6.0,5,3"].contains(&&*seen), "{seen}");

        let started = Instant::now();
        let summary = lab.ingest("t", &[]);
        whole_run = if summary["changed"] == true {
            started.elapsed()
        } else {
            whole_run
        };
        assert_eq!(
            (&summary["snapshot"], &summary["changed"]),
            (&json!(2), &json!(seen == "2.0,2,2"))
        );
        assert_eq!(summary["sources"][0]["revisions_held"], 2);
        assert_eq!(lab.json(&["verify"])["notices"], json!([]));
    }
    assert_eq!(state(), "6.0,5,3");
}

#[test]
fn a_write_that_fails_half_way_leaves_the_old_state() {
    let lab = Lab::with_sample();
    lab.tree("t").modules(40).means("h", EAGER, &[1.0; 40]);
    let state = || {
        ["data", "_snapshots", "_staging", "current"]
            .map(|folder| contents(lab.path("lake").join(folder)))
    };
    let before = state();
    let limited = format!(
        "trap '' XFSZ; ulimit -f 8; exec '{}' run --source t",
        env!("CARGO_BIN_EXE_kernlake")
    );
    Said::from(lab.program("sh").args(["-c", &limited]).output().unwrap())
        .with_code(1)
        .remarks("File too large");
    assert!(state() == before);
    assert_eq!(lab.ingest("t", &[])["snapshot"], 2);
}

#[test]
#[ignore = "needs KERNLAKE_SMALL_DISK, an empty file system of a few MiB; .ci/run mounts one where it may"]
fn a_really_full_disk_tears_nothing() {
    let _alone = crate::support::SMALL_DISK.lock();
    let (mut lab, disk) = (
        Lab::new(),
        tempfile::tempdir_in(required("KERNLAKE_SMALL_DISK")).unwrap(),
    );
    let (lake, ballast) = (
        disk.path().join("lake").display().to_string(),
        disk.path().join("ballast"),
    );
    lab.variables.insert("KERNLAKE_DATASET", lake.clone());
    let mut refusals = 0;
    for room in (0..).step_by(8192) {
        let _ = fs::remove_dir_all(&lake);
        lab.tree("t").modules(3).means("h", EAGER, &[1.0]);
        lab.ingest("t", &[]);
        lab.tree("t").means("h", EAGER, &[1.0, 2.0]);
        assert!(fs::write(&ballast, vec![1; 16 << 20]).is_err());
        let file = fs::File::options().write(true).open(&ballast).unwrap();
        file.set_len(file.metadata().unwrap().len() - room).unwrap();

        let said = Said::from(lab.command(&["run", "--source", "t"]).output().unwrap());
        assert!(["1", "2"].contains(&&*lab.rows_in(&lake, "SELECT count(*) FROM runs")[0]));
        file.set_len(0).unwrap();
        assert_eq!(lab.ingest("t", &[])["snapshot"], 2);
        assert_eq!(lab.json(&["verify"])["notices"], json!([]));
        if said.code == Some(0) {
            break;
        }
        said.with_code(1).remarks("No space left");
        refusals += 1;
    }
    assert!(refusals > 5);
}

fn eight_processes(mut lab: Lab, dataset: &str) {
    lab.variables.insert("KERNLAKE_DATASET", dataset.into());
    let start = |index: usize| {
        lab.tree(&format!("t{index}"))
            .modules(1)
            .means("h", EAGER, &[1.0]);
        lab.command(&["run", "--source", &format!("t{index}")])
            .spawn()
            .unwrap()
    };
    Said::from(start(8).wait_with_output().unwrap()).with_code(0);
    let mut writers: Vec<_> = (0..8).map(start).collect();
    while writers
        .iter_mut()
        .any(|writer| writer.try_wait().unwrap().is_none())
    {
        assert_eq!(
            lab.rows_in(
                dataset,
                "SELECT count(*) = (SELECT count(*) FROM revisions) FROM runs"
            ),
            ["true"]
        );
        lab.ok(&["gc", "--keep", "1", "--grace", "0s"]);
    }
    writers
        .into_iter()
        .for_each(|writer| drop(Said::from(writer.wait_with_output().unwrap()).with_code(0)));
    assert_eq!(
        lab.rows_in(
            dataset,
            "SELECT count(DISTINCT source), count(*) FROM run_history"
        ),
        ["9,9"]
    );
    assert_eq!(lab.json(&["verify"])["notices"], json!([]));
}

#[test]
fn eight_processes_all_land_beside_a_gc_with_no_grace() {
    let lab = Lab::new();
    let url = format!("file://{}", lab.path("a%20lake%20%5B1%5D").display());
    eight_processes(lab, &url);
}

#[test]
#[ignore = "needs a MinIO on loopback; .ci/run starts one"]
fn minio_holds_a_dataset_and_an_export() {
    let mut lab = Lab::new();
    lab.variables.extend(
        [
            "AWS_ENDPOINT_URL",
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
        ]
        .map(|name| (name, required(name))),
    );
    assert!(lab.variables["AWS_ENDPOINT_URL"].starts_with("http://127.0.0.1:"));
    let folder = format!("s3://lake/{}", uuid::Uuid::new_v4());
    let (dataset, export) = (format!("{folder}/sample"), format!("{folder}/export"));
    lab.ok(&[
        "run",
        &project("pipelines/sample.toml"),
        "--dataset",
        &dataset,
    ]);
    lab.ok(&[
        "export",
        "--dataset",
        &dataset,
        "--to",
        &export,
        "--format",
        "files",
    ]);
    lab.ok(&["export", "--dataset", &dataset, "--to", &export]);
    lab.ok(&["verify", &export]).prints("Checked 1 file");
    lab.refuses(
        1,
        &["log", "--dataset", "s3://no-such-bucket/x"],
        "NoSuchBucket",
    );
    eight_processes(lab, &format!("{folder}/busy"));
}

#[test]
fn gc_minds_its_retention_and_its_grace() {
    let lab = Lab::new();
    lab.tree("t").modules(1).means("h", EAGER, &[1.0]);
    for precision in ["fp32", "fp16", "bf16"] {
        lab.ingest("t", &["--precision", precision, "--reapply", "--all"]);
    }
    let before = contents(lab.path("lake"));
    assert_eq!(
        lab.json(&["gc", "--keep", "2", "--grace", "0s", "--dry-run"])["snapshots_dropped"],
        json!([1])
    );
    assert_eq!(lab.json(&["gc", "--keep", "1"])["files_deleted"], json!([]));
    assert!(contents(lab.path("lake")) == before);

    write(lab.path("lake/_staging/kernlake-of-a-killed-run"), "half");
    lab.ok(&["gc", "--keep", "2", "--grace", "0s"])
        .prints("Dropped 1 snapshot");
    assert_eq!(
        (
            contents(lab.path("lake/data/runs")).len(),
            contents(lab.path("lake/_staging")).len()
        ),
        (2, 0)
    );
    lab.refuses(1, &["show", "1/1", "--snapshot", "1"], "dropped by gc");
    lab.ok(&["sql", "--snapshot", "2", "SELECT precision FROM runs"])
        .prints("fp16");
    lab.ok(&["verify"]);
    assert_eq!(
        lab.ingest("t", &["--precision", "fp32", "--reapply", "--all"])["snapshot"],
        4
    );
}

#[test]
fn a_newer_format_and_a_foreign_folder_are_refused() {
    let lab = Lab::with_sample();
    let path = lab.path("lake/_snapshots/0000000001.json");
    write(
        &path,
        fs::read_to_string(&path)
            .unwrap()
            .replace("\"format_version\":", "\"format_version\":10"),
    );
    lab.tree("t").means("h", EAGER, &[1.0]);
    for command in [
        &["sql", "SELECT 1"][..],
        &["run", "--source", "t"],
        &["gc"],
        &["verify"],
        &["forget", "sample"],
    ] {
        lab.refuses(1, command, ", which is newer than the");
    }
    lab.refuses(
        1,
        &["run", "--source", "t", "--dataset", "t"],
        "is not a kernlake dataset",
    );
    assert_eq!(contents(lab.path("t")).len(), 1);
}

#[test]
fn a_bucket_without_credentials_fails_at_once_and_names_the_variables() {
    let mut lab = Lab::new();
    // Were a check to let one through, every address that could be tried is still on loopback.
    let addresses = [
        "AWS_ENDPOINT_URL",
        "AWS_METADATA_ENDPOINT",
        "GOOGLE_BASE_URL",
        "AZURE_STORAGE_ENDPOINT",
        "AZURE_MSI_ENDPOINT",
        "ALL_PROXY",
    ];
    lab.variables
        .extend(addresses.map(|name| (name, "http://127.0.0.1:1".into())));
    lab.variables
        .extend(["GCE_METADATA_HOST", "GCE_METADATA_IP"].map(|name| (name, "127.0.0.1:1".into())));
    lab.refuses(
        1,
        &["log", "--dataset", "s3://bucket/lake"],
        "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    );
    lab.refuses(
        1,
        &["log", "--dataset", "gs://bucket/lake"],
        "set GOOGLE_APPLICATION_CREDENTIALS",
    );
    lab.refuses(
        1,
        &["log", "--dataset", "az://bucket/lake"],
        "set AZURE_STORAGE_ACCOUNT_NAME",
    );
    lab.refuses(
        2,
        &["log", "--dataset", "ftp://bucket/lake"],
        "ftp:// is not supported",
    );
    assert!(
        !lab.exits(2, &["log", "--dataset", "s3://key:hunter22@bucket/lake"])
            .err
            .contains("hunter22")
    );
    lab.variables.extend([
        ("AWS_ACCESS_KEY_ID", "pasted\n".into()),
        ("AWS_SECRET_ACCESS_KEY", "secret".into()),
    ]);
    lab.refuses(
        1,
        &["log", "--dataset", "s3://bucket/lake"],
        "AWS_ACCESS_KEY_ID holds a space, a line break",
    );
}

#[test]
fn a_server_that_repeats_a_secret_does_not_get_it_printed() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).unwrap();
            let head = format!(
                "HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
            );
            let _ = stream.write_all(&[head.as_bytes(), &request[..length]].concat());
        }
    });
    let mut lab = Lab::new();
    lab.variables.extend(
        ["AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT"].map(|name| (name, endpoint.clone())),
    );
    lab.variables.extend(
        [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ]
        .map(|name| (name, "hunter22".into())),
    );
    lab.variables.extend([
        ("AZURE_STORAGE_ACCOUNT_NAME", "account".into()),
        ("AZURE_STORAGE_SAS_TOKEN", "?sv=2024&sig=hunter22%3D".into()),
    ]);
    for dataset in ["s3://bucket/lake", "az://bucket/lake"] {
        let said = lab.exits(1, &["log", "--dataset", dataset]);
        assert!(
            !said.remarks("403").err.contains("hunter22"),
            "{}",
            said.err
        );
    }
}
