//! GitHub's rules, each against a loopback server.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::ArrayData;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::{Value, json};

use crate::support::github::{GitHub, Reply};
use crate::support::*;

const RUN: [&str; 3] = ["run", "--source", "github:o/r"];
const TOKEN: &str = "ghp_notarealtoken";

fn served(nights: u32) -> (Lab, Arc<GitHub>, Vec<String>) {
    let mut lab = Lab::new();
    let ids = lab.tree("t").nights(1..=nights);
    let server = GitHub::serve(lab.tree("t"));
    lab.variables.insert("GITHUB_API_URL", server.url.clone());
    lab.variables.insert("GITHUB_TOKEN", TOKEN.into());
    (lab, server, ids)
}

#[track_caller]
fn assert_same_as_git(lab: &Lab) {
    lab.ingest(
        "git:t",
        &[
            "--dataset",
            "from-git",
            "--name",
            "o/r",
            "--repository",
            "https://github.com/o/r",
        ],
    );
    let everything = "SELECT * FROM run_history ORDER BY revision, external_id";
    assert_eq!(lab.rows(everything), lab.rows_in("from-git", everything));
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn pages_are_followed_once_and_later_nights_cost_little() {
    let (lab, server, _) = served(7);
    lab.ok(&RUN);
    let requests = server.take_requests();
    assert_eq!(
        requests
            .iter()
            .filter(|request| !request.is_download)
            .count(),
        2 + 3 + 2 * 7
    );
    for request in requests {
        assert!(request.headers.contains("user-agent: kernlake/"));
        assert_eq!(
            request.headers.contains(TOKEN),
            !request.is_download,
            "{}",
            request.target
        );
        assert_eq!(
            request.headers.contains("x-github-api-version"),
            !request.is_download
        );
    }
    lab.ok(&["run", "--source", "https://github.com/o/r.git"])
        .prints("Nothing new");
    assert_eq!(server.take_api_count(), 1);
    lab.tree("t").nights(8..=8);
    lab.ok(&RUN);
    assert_eq!(server.take_api_count(), 5);
    assert_same_as_git(&lab);
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_merge_that_slips_in_an_old_commit_is_found() {
    let (lab, _server, ids) = served(6);
    lab.ok(&RUN);
    let tree = lab.tree("t");
    tree.git(&["checkout", "-q", "-b", "side", &ids[0]]);
    tree.means("other", EAGER, &[1.0]).commit(1);
    tree.git(&["checkout", "-q", "main"]);
    tree.git(&["merge", "-q", "--no-edit", "side"]);
    lab.ok(&RUN).prints("8 held");
    assert_same_as_git(&lab);
}

#[test]
fn a_refusal_is_final_and_names_its_cause() {
    let (lab, server, _) = served(1);
    for (status, cause) in [
        (404, "HTTP 404 Not Found; check the repository"),
        (401, "check GITHUB_TOKEN"),
        (403, "HTTP 403 Forbidden: no [hidden]"),
    ] {
        server.meddle(move |_, reply| {
            *reply = Reply::new(
                status,
                &[("x-ratelimit-remaining", "9")],
                json!({ "message": format!("no {TOKEN}") }),
            )
        });
        lab.refuses(1, &RUN, cause);
        assert_eq!(server.take_api_count(), 1);
    }
    server.meddle(|request, reply| {
        *reply = Reply::new(301, &[("location", &request.target)], json!({}))
    });
    lab.refuses(1, &RUN, "more than 5 redirects");
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_passing_fault_is_tried_again() {
    type Fault = fn(&mut Reply);
    let faults: [(&str, Fault, &str); 7] = [
        ("commits", |reply| reply.status = 502, "HTTP 502"),
        (
            "commits",
            |reply| reply.body = b"<html>".to_vec(),
            "not the JSON expected",
        ),
        (
            "trees",
            |reply| reply.delay = Duration::from_secs(20),
            "timed out",
        ),
        (
            "download",
            |reply| reply.is_cut_off = true,
            "the download was cut off",
        ),
        (
            "download",
            |reply| reply.body.truncate(150),
            "the archive is cut off or damaged",
        ),
        (
            "tarball",
            |reply| *reply = Reply::new(429, &[("retry-after", "1")], json!({})),
            "rate limit",
        ),
        (
            "trees",
            |reply| {
                *reply = Reply::new(
                    403,
                    &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")],
                    json!({}),
                )
            },
            "rate limit",
        ),
    ];
    let (mut lab, server, _) = served(1);
    lab.variables.extend([
        ("KERNLAKE_HTTP_TIMEOUT", "3".into()),
        ("KERNLAKE_RETRY_SECONDS", "30".into()),
    ]);
    for (index, (route, fault, cause)) in faults.into_iter().enumerate() {
        server.meddle_with(route, 1, fault);
        lab.ok(&[&RUN[..], &["--dataset", &index.to_string()]].concat())
            .remarks(cause)
            .remarks("trying again")
            .prints("3 passed");
    }
}

#[test]
fn an_outage_is_ridden_out_for_as_long_as_it_is_told_to() {
    let (mut lab, server, _) = served(1);
    server.meddle(|_, reply| reply.status = 503);
    lab.refuses(1, &RUN, "HTTP 503 Service Unavailable (tried ");
    lab.variables.remove("KERNLAKE_RETRY_SECONDS");
    server.meddle_with("commits", 1, |reply| {
        *reply = Reply::new(503, &[("retry-after", "2")], json!({}))
    });
    lab.ok(&RUN).remarks("trying again in 2.0 s");
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_minutes_outage_and_a_secondary_rate_limit_are_ridden_out() {
    let ride_out = |status, message: &'static str| {
        let ((mut lab, server, _), started) = (served(1), std::time::Instant::now());
        lab.variables.remove("KERNLAKE_RETRY_SECONDS");
        server.meddle(move |_, reply| {
            if started.elapsed() < Duration::from_secs(60) {
                *reply = Reply::new(status, &[], json!({ "message": message }));
            }
        });
        lab.ok(&RUN).remarks("trying again").prints("3 passed");
    };
    std::thread::scope(|scope| {
        scope.spawn(|| ride_out(503, "down"));
        ride_out(403, "You have exceeded a secondary rate limit.");
    });
}

#[test]
fn a_file_that_fails_its_blob_check_is_never_committed() {
    let (lab, server, ids) = served(2);
    let other = server.archive(&ids[0]);
    server.meddle(move |request, reply| {
        if request.target.contains("download") || request.target.contains("blobs") {
            reply.body = other.clone();
        }
    });
    lab.refuses(
        1,
        &RUN,
        "baseline_time_torch.json fails its check against the blob id",
    );
}

#[test]
fn an_archive_that_would_unpack_too_far_is_refused_at_its_header() {
    let (lab, server, _) = served(1);
    server.meddle_with("download", usize::MAX, |reply| {
        let mut header = tar::Header::new_gnu();
        header.set_path("root/bomb").unwrap();
        header.set_size(5 << 30);
        header.set_cksum();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        std::io::Write::write_all(&mut gzip, header.as_bytes()).unwrap();
        reply.body = gzip.finish().unwrap();
    });
    lab.refuses(
        1,
        &RUN,
        "unpacked, the archive is larger than the limit of 4096 MiB",
    );
}

#[test]
fn a_long_rate_limit_keeps_whole_revisions_and_the_next_run_resumes() {
    let (lab, server, ids) = served(5);
    let limit = [
        ("x-ratelimit-remaining", "0"),
        (
            "x-ratelimit-reset",
            &(chrono::Utc::now().timestamp() + 3000).to_string(),
        ),
    ]
    .map(|(name, value)| (name, value.to_owned()));
    server.meddle_with(&format!("tarball/{}", ids[2]), 1, move |reply| {
        (reply.status, reply.headers) = (403, limit.to_vec())
    });
    lab.exits(1, &RUN)
        .remarks("3 revisions from")
        .remarks("run again after 20");
    assert_eq!(lab.rows("SELECT seq FROM revisions ORDER BY 1"), ["4", "5"]);
    server.take_requests();
    lab.ok(&RUN);
    assert_eq!(server.take_api_count(), 2 + 2 * 3);
    assert_same_as_git(&lab);
}

#[test]
fn a_truncated_tree_is_listed_a_folder_at_a_time() {
    let (lab, server, _) = served(1);
    let truncate = |reply: &mut Reply| {
        let tree: Value = serde_json::from_slice(&reply.body).unwrap();
        reply.body = json!({ "tree": [tree["tree"][0]], "truncated": true })
            .to_string()
            .into_bytes();
    };
    server.meddle_with("trees", usize::MAX, truncate);
    lab.refuses(1, &RUN, "is truncated");
    server.meddle_with("recursive", 2, truncate);
    lab.ok(&RUN);
    assert_same_as_git(&lab);
}

fn bytes_hold(bytes: &[u8], text: &str) -> bool {
    bytes
        .windows(text.len())
        .any(|window| window == text.as_bytes())
}

fn array_holds(array: &ArrayData, text: &str) -> bool {
    array
        .buffers()
        .iter()
        .any(|buffer| bytes_hold(buffer.as_slice(), text))
        || array
            .child_data()
            .iter()
            .any(|child| array_holds(child, text))
}

fn parquet_holds(file: Vec<u8>, text: &str) -> bool {
    for batch in ParquetRecordBatchReader::try_new(Bytes::from(file), 1024).unwrap() {
        for column in batch.unwrap().columns() {
            if array_holds(&column.to_data(), text) {
                return true;
            }
        }
    }
    false
}

/// The dataset's files that have some text in their name, their bytes or their decoded columns.
fn files_holding(lab: &Lab, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (name, bytes) in contents(lab.path("lake")) {
        let is_parquet = bytes.starts_with(b"PAR1");
        assert!(
            is_parquet || std::str::from_utf8(&bytes).is_ok(),
            "{name} is in a format that this cannot search"
        );
        if name.contains(text)
            || bytes_hold(&bytes, text)
            || (is_parquet && parquet_holds(bytes, text))
        {
            found.push(name);
        }
    }
    found
}

#[test]
fn the_nightly_pipeline_runs_and_keeps_the_token_out_of_the_dataset() {
    let (lab, server, _) = served(1);
    // Compression leaves no copy of such a text, so only a search that decodes can find it.
    let planted = "planted ".repeat(100);
    lab.tree("t")
        .module(1, &format!("# {planted}\n{}", module(1)))
        .means("h", EAGER, &[2.0, 50.0, 60.0])
        .commit(2);
    lab.ok(&[
        "run",
        &project("pipelines/nightly.toml"),
        "--dataset",
        "lake",
    ])
    .prints("ScalingIntelligence/KernelBench");

    let requests = server.take_requests();
    assert!(
        requests
            .iter()
            .any(|request| request.headers.contains(TOKEN))
    );
    let with_planted = files_holding(&lab, &planted);
    assert!(
        with_planted
            .iter()
            .any(|name| name.starts_with("data/packs/")),
        "{with_planted:?}"
    );
    assert_eq!(files_holding(&lab, TOKEN), Vec::<String>::new());
}
