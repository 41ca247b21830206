//! Years of nights: failures, long backfills, signals, limits, secrets and forgetting.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{EAGER, Lab, Said, contents, write};

#[test]
fn a_night_on_which_every_source_fails_is_in_the_log() {
    let lab = Lab::new();
    lab.tree("t").means("h", EAGER, &[1.0]);
    lab.ingest("t", &[]);
    let before = lab.json(&["log"])["last_run_at"].take();
    lab.tree("t")
        .write(&format!("results/timing/h/{EAGER}"), "{");
    lab.exits(1, &["run", "--source", "t"]);
    let log = lab.json(&["log"]);
    assert!(
        log["last_run_failures"] == json!(["t"]) && log["last_run_at"] != before,
        "{log}"
    );
}

/// Starts a backfill, and signals it once a path exists.
fn stop_backfill(lab: &Lab, sign: &str, signal: i32) -> Said {
    let child = lab.command(&["run", "--source", "git:t"]).spawn().unwrap();
    let started = Instant::now();
    while !lab.path(sign).exists() && started.elapsed() < Duration::from_secs(300) {
        std::thread::sleep(Duration::from_millis(2));
    }
    // SAFETY: the process is our own child, and has not been waited for.
    unsafe { libc::kill(child.id() as i32, signal) };
    child.wait_with_output().unwrap().into()
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_stopped_backfill_leaves_no_litter_and_resumes() {
    let mut lab = Lab::new();
    for night in 1..=60 {
        lab.tree("t")
            .means("h", EAGER, &[f64::from(night)])
            .commit(1);
    }
    std::fs::create_dir(lab.path("temporary")).unwrap();
    lab.variables
        .insert("TMPDIR", lab.path("temporary").display().to_string());
    for (signal, code) in [(libc::SIGINT, 130), (libc::SIGTERM, 143)] {
        stop_backfill(&lab, "lake/data/runs", signal).with_code(code);
        assert_eq!(
            contents(lab.path("temporary")).len() + contents(lab.path("lake/_staging")).len(),
            0
        );
        lab.ok(&["gc", "--grace", "0s"]);
        assert!(contents(lab.path("lake/data/runs")).is_empty());
        std::fs::remove_dir_all(lab.path("lake")).unwrap();
    }
    stop_backfill(&lab, "lake/_snapshots/0000000001.json", libc::SIGKILL);
    assert_eq!(
        lab.ingest("git:t", &[])["sources"][0]["revisions_added"]
            .as_array()
            .unwrap()
            .len(),
        10
    );
    assert_eq!(
        lab.rows("SELECT count(*), sum(mean_ms) FROM measurements"),
        ["60,1830.0"]
    );
    lab.ok(&["verify"]);
}

#[test]
fn forgotten_revisions_stay_forgotten_and_the_rest_keep_their_recordings_and_notes() {
    let lab = Lab::new();
    lab.tree("t").nights(1..=4);
    lab.ingest("git:t", &[]);
    lab.ok(&["note", "h@2025-01-01", "The first night."]);
    let recordings =
        "SELECT problem, measurement_id, recorded_at FROM runs WHERE problem_id > 1 ORDER BY 1";
    let before = lab.rows(recordings);
    assert_eq!(
        lab.json(&["forget", "t", "--before", "2025-01-03"])["revisions"],
        2
    );
    lab.ok(&["gc", "--keep", "1", "--grace", "0s"]);
    lab.tree("t").nights(5..=5);
    assert_eq!(lab.ingest("git:t", &[])["sources"][0]["revisions_held"], 3);
    assert_eq!(
        lab.json(&["forget", "t", "--before", "2030-01-01"])["revisions"],
        2
    );
    lab.ok(&["run", "--reapply", "--all", "--driver", "570"]);
    assert_eq!(lab.rows(recordings), before);
    lab.ok(&["show", "h/torch/level1/2_P.py"])
        .prints("The first night.");
    lab.ok(&["verify"]);
    lab.ok(&["report", "--to", "site"]);
    assert_eq!(contents(lab.path("site/problems")).len(), 3);
}

#[test]
fn too_many_entries_and_too_much_work_are_refused() {
    let lab = Lab::new();
    let nulls: String = (0..500_001).map(|id| format!("\"{id}\":null,")).collect();
    lab.tree("many").write(
        &format!("results/timing/h/{EAGER}"),
        format!("{{\"level1\": {{{}}}}}", nulls.trim_end_matches(',')),
    );
    lab.refuses(
        1,
        &["run", "--source", "many"],
        "more entries than the limit of 500,000",
    );
    let copies: String = (0..2000).map(|line| format!("b{line} = a * 1\n")).collect();
    lab.tree("t").means("h", EAGER, &[1.0]).module(
        1,
        &format!("a = [1] * 1024\n{copies}{}", crate::support::module(1)),
    );
    lab.ok(&["run", "--source", "t"])
        .remarks("unreadable_module")
        .remarks("limit");
}

#[test]
fn passwords_and_control_characters_do_not_reach_the_terminal() {
    let lab = Lab::new();
    lab.tree("t").means("h", EAGER, &[1.0]);
    let forged = "x\nerror: forged\u{1b}[2J\u{202e}";
    for arguments in [
        &["log", "s3://me:hunter22@b/x"][..],
        &["run", "--source", "github:me:hunter22@o/r"],
        &[
            "run",
            "--source",
            "t",
            "--problems",
            "https://me:hunter22@127.0.0.1/x",
        ],
        &["run", "--source", "nowhere", "--name", forged],
        &["run", forged, forged],
    ] {
        let said = Said::from(lab.command(arguments).output().unwrap());
        let leaks = ["hunter22", "\nerror: forged", "\u{1b}", "\u{202e}"]
            .iter()
            .any(|text| said.err.contains(text));
        assert!(said.code != Some(0) && !leaks, "{}", said.err);
    }
}

#[test]
fn a_bucket_is_asked_again_until_its_outage_ends() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut lab = Lab::new();
    lab.variables.remove("KERNLAKE_RETRY_SECONDS");
    lab.variables.insert(
        "AWS_ENDPOINT_URL",
        format!("http://{}", listener.local_addr().unwrap()),
    );
    lab.variables
        .extend(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name, "test".into())));
    std::thread::spawn(move || {
        let mut first_request = None;
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]);
            let is_down =
                first_request.get_or_insert_with(Instant::now).elapsed() < Duration::from_secs(4);
            let (status, body) = if is_down {
                ("503 Slow Down", "")
            } else {
                ("200 OK", "<ListBucketResult></ListBucketResult>")
            };
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    lab.refuses(
        1,
        &["sql", "--dataset", "s3://bucket/lake", "SELECT 1"],
        "there is no dataset",
    );
}

#[test]
#[ignore = "needs KERNLAKE_SMALL_DISK, an empty file system of a few MiB; .ci/run mounts one where it may"]
fn a_really_full_disk_is_freed_by_gc() {
    let _alone = crate::support::SMALL_DISK.lock();
    let (mut lab, disk) = (
        Lab::new(),
        tempfile::tempdir_in(crate::support::required("KERNLAKE_SMALL_DISK")).unwrap(),
    );
    lab.variables.insert(
        "KERNLAKE_DATASET",
        disk.path().join("lake").display().to_string(),
    );
    lab.tree("t").modules(1).means("h", EAGER, &[1.0]);
    for precision in ["fp32", "fp16", "bf16", "tf32", "fp64"] {
        lab.ingest("t", &["--precision", precision, "--reapply", "--all"]);
    }
    write(lab.path("ballast"), vec![1; 16 << 20]);
    assert!(std::fs::copy(lab.path("ballast"), disk.path().join("ballast")).is_err());
    lab.ok(&["gc", "--keep", "1", "--grace", "0s"])
        .prints("Dropped 4 snapshots");
    lab.tree("t").means("h", EAGER, &[2.0]);
    assert_eq!(lab.ingest("t", &[])["changed"], true);
    lab.ok(&["verify"]);
}
