//! Repositories as they really are: links, submodules, attributes, shallow clones and wrong clocks.

use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::github::{GitHub, Reply};
use crate::support::{EAGER, Lab, read_lines};

const TIMES: &str = "SELECT external_id, mean_ms, module_digest FROM runs ORDER BY 1";

/// Ingests the clone `t` with git and through GitHub's routes, and gives the rows on which they agree.
#[track_caller]
fn both_ways(lab: &mut Lab, query: &str) -> Vec<String> {
    lab.variables
        .insert("GITHUB_API_URL", GitHub::serve(lab.tree("t")).url.clone());
    lab.ingest("git:t", &[]);
    lab.ingest("github:o/r", &["--dataset", "from-github"]);
    assert_eq!(lab.rows(query), lab.rows_in("from-github", query));
    lab.rows(query)
}

#[test]
fn attributes_that_change_the_archive_change_nothing() {
    let mut lab = Lab::new();
    let attributes = "*.py text eol=crlf\n2_P.py export-ignore\nresults/** export-ignore\n";
    lab.tree("t")
        .write(".gitattributes", attributes)
        .nights(1..=2);
    assert!(
        both_ways(&mut lab, TIMES)
            .iter()
            .all(|row| row.contains("sha256:"))
    );
}

#[test]
fn links_are_followed_as_in_a_checkout() {
    let mut lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(1)
        .means("real", EAGER, &[1.0])
        .write("results/timing/file/README", "");
    tree.write(
        "elsewhere/baseline_time_torch.json",
        json!({ "level1": { "1_P.py": crate::support::entry(7.0) } }).to_string(),
    );
    let link = |target: &str, path: &str| {
        symlink(target, tree.0.join("results/timing").join(path)).unwrap()
    };
    link(
        "../real/baseline_time_torch.json",
        "file/baseline_time_torch.json",
    );
    link("../../elsewhere", "folder");
    link("..", "real/up");
    tree.commit(1);
    lab.ingest("t", &["--dataset", "from-folder"]);
    assert_eq!(
        both_ways(&mut lab, TIMES),
        lab.rows_in("from-folder", TIMES)
    );
    assert_eq!(
        lab.rows("SELECT host, mean_ms FROM runs ORDER BY 1"),
        ["file,1.0", "folder,7.0", "real,1.0"]
    );
}

#[test]
fn a_host_that_the_commit_does_not_hold_is_a_warning() {
    let mut lab = Lab::new();
    let tree = lab.tree("t");
    let id = tree.nights(1..=1).remove(0);
    symlink("/mnt/timings", tree.0.join("results/timing/mounted")).unwrap();
    tree.git(&["add", "-A"]);
    tree.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{id},results/timing/inner"),
    ]);
    tree.git(&["commit", "-q", "-m", "more hosts"]);
    lab.exits(3, &["run", "--source", "git:t", "--strict"])
        .remarks("results/timing/inner: it is a submodule");
    let unreachable = "SELECT file FROM findings WHERE code = 'unreachable_folder' ORDER BY 1";
    assert_eq!(
        both_ways(&mut lab, unreachable),
        ["results/timing/inner", "results/timing/mounted"]
    );
}

#[test]
fn manifests_cite_a_repository_as_its_server_spells_it() {
    let mut lab = Lab::new();
    lab.tree("t").nights(1..=1);
    let server = GitHub::serve(lab.tree("t"));
    lab.variables.insert("GITHUB_API_URL", server.url.clone());
    for (day, address) in [
        (2, "https://git.example.org/Owner/Repo"),
        (3, "https://git.example.org/Owner/Renamed"),
    ] {
        server.meddle(move |request, reply| {
            if request.target == "/repos/owner/repo" {
                *reply = Reply::new(200, &[], json!({ "html_url": address }));
            }
        });
        lab.tree("t").nights(day..=day);
        lab.ingest("github:owner/repo", &[]);
        let operation = read_lines(lab.path("lake/current/manifests.jsonl")).remove(1);
        assert!(
            operation["metadata"]["sourceRefs"][0]["url"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{address}/blob/"))
        );
    }
    lab.tree("t").write("README.md", "words").commit(4);
    lab.ok(&["run", "--source", "github:owner/repo"])
        .prints("Nothing new");
    server.take_requests();
    lab.ok(&["run", "--source", "github:owner/repo"])
        .prints("Nothing new");
    assert_eq!(server.take_api_count(), 1);
}

#[test]
fn a_fresh_shallow_clone_each_night_makes_one_history() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let night = || {
        let _ = std::fs::remove_dir_all(lab.path("shallow"));
        tree.git(&[
            "clone",
            "-q",
            "--depth",
            "1",
            &format!("file://{}", tree.0.display()),
            "../shallow",
        ]);
        lab.ingest("git:shallow", &[])["changed"] == true
    };
    tree.nights(1..=2);
    assert!(night());
    tree.write("README.md", "words").commit(3);
    assert!(!night());
    tree.nights(4..=4);
    assert!(night() && !night());
    assert_eq!(
        lab.rows("SELECT count(*), bool_and(on_head) FROM revisions"),
        ["2,true"]
    );
    assert_eq!(
        lab.rows("SELECT count(*), count(recorded_at) FROM measurements"),
        ["4,0"]
    );
}

#[test]
fn a_file_from_the_future_counts_as_now() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(1).means("h", EAGER, &[1.0]);
    let module = std::fs::File::options()
        .write(true)
        .open(tree.0.join("KernelBench/level1/1_P.py"))
        .unwrap();
    module
        .set_modified(SystemTime::now() + Duration::from_secs(70 * 365 * 86_400))
        .unwrap();
    lab.ok(&["run", "--source", "t"]).remarks("future_date");
    assert_eq!(
        lab.rows("SELECT observed_at <= now() FROM revisions"),
        ["true"]
    );
}

#[test]
fn gits_own_remedy_is_passed_on() {
    let mut lab = Lab::new();
    lab.tree("t").nights(1..=1);
    lab.variables
        .insert("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1".into());
    lab.refuses(
        1,
        &["run", "--source", "git:t", "--name", "t"],
        "safe.directory",
    );
}
