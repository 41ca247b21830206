//! Revisions, true dates and drift.

use serde_json::json;

use crate::support::*;

const PROVENANCE: &str =
    "SELECT problem_id, date_part('day', recorded_at), drift FROM runs ORDER BY 1";
const ON_HEAD: &str = "SELECT seq, parent_revision, h.* FROM run_history h JOIN revisions USING (source, revision) WHERE on_head ORDER BY seq, external_id";

#[test]
fn a_run_keeps_its_date_and_notices_its_module_changing() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let mut entries = vec![
        entry(1.0),
        entry(2.0),
        entry(3.0),
        entry(4.0),
        json!(null),
        entry(6.0),
    ];
    tree.modules(5).entries("h", EAGER, &entries).commit(1);
    entries[0] = entry(1.5);
    tree.entries("h", EAGER, &entries)
        .module(1, &module(100))
        .commit(2);
    tree.module(2, &format!("{}unused = 1\n", module(2)))
        .module(3, &module(300))
        .commit(3);
    tree.write("results/timing/README.md", "only words")
        .commit(4);
    lab.ingest("git:t", &[]);

    assert_eq!(
        lab.rows(PROVENANCE),
        [
            "1,2,none",
            "2,1,code",
            "3,1,inputs",
            "4,1,none",
            "5,,unknown",
            "6,1,unknown"
        ]
    );
    assert_eq!(
        lab.rows("SELECT DISTINCT observed_at FROM runs"),
        ["2025-01-04T10:00:00Z"]
    );
    assert_eq!(
        lab.rows("SELECT (SELECT count(*) FROM run_history) AS h, (SELECT count(*) FROM measurements) AS m"),
        ["18,6"]
    );
    assert_eq!(
        lab.rows("SELECT timed_inputs, module_inputs FROM drifted_runs WHERE drift = 'inputs'"),
        [r#""fp32[3,3]","fp32[300,3]""#]
    );

    tree.module(3, &module(3))
        .write("results/timing/README.md", "changed back")
        .commit(5);
    lab.ingest("git:t", &[]);
    assert_eq!(lab.rows(PROVENANCE)[2], "3,1,none");
}

#[test]
fn equal_numbers_are_chance_only_if_nearly_all_of_their_level_changed() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let old = Vec::from_iter((1..=100).map(f64::from));
    let changed_but_for = |kept: usize| [&old[..kept], &vec![200.0; 100 - kept]].concat();
    tree.modules(1)
        .means("most", EAGER, &old)
        .means("nearly_all", EAGER, &old)
        .means("moves", EAGER, &old)
        .commit(1);
    tree.means("most", EAGER, &changed_but_for(3))
        .means("nearly_all", EAGER, &changed_but_for(2));
    tree.remove("results/timing/moves")
        .means("deeper/moves", EAGER, &old)
        .commit(2);
    lab.ingest("git:t", &[]);
    assert_eq!(
        lab.rows("SELECT host, carried_over FROM runs WHERE problem_id = 1 ORDER BY 1"),
        ["most,true", "moves,false", "nearly_all,false"]
    );
}

#[test]
fn steps_and_one_run_give_the_same_rows_and_the_head_never_moves_back() {
    let lab = Lab::new();
    let ids = lab.tree("t").nights(1..=5);
    lab.ingest("git:t", &["--latest-only"]);
    assert_eq!(
        lab.rows(PROVENANCE),
        ["1,,unknown", "2,,unknown", "3,,unknown"]
    );
    assert_eq!(
        lab.ingest("git:t", &["--rev", &ids[1][..8]])["sources"][0]["head"],
        ids[4]
    );
    assert_eq!(
        lab.rows("SELECT seq FROM revisions WHERE on_head ORDER BY 1"),
        ["1", "2", "5"]
    );
    lab.tree("t").git(&["checkout", "-q", &ids[2]]);
    assert_eq!(lab.ingest("git:t", &[])["sources"][0]["head"], ids[4]);
    lab.tree("t").git(&["checkout", "-q", "main"]);
    lab.ingest("git:t", &[]);

    lab.ingest("git:t", &["--dataset", "at-once"]);
    assert_eq!(lab.rows(ON_HEAD), lab.rows_in("at-once", ON_HEAD));
    assert_eq!(lab.rows(PROVENANCE), ["1,5,none", "2,1,none", "3,1,none"]);
    lab.refuses(
        1,
        &["run", "--source", "git:t", "--rev=--all"],
        "has no commit",
    );
}

#[test]
fn a_quiet_night_commits_nothing_and_an_ordinary_one_only_appends() {
    let lab = Lab::new();
    lab.tree("t").nights(1..=2);
    lab.ingest("git:t", &[]);
    let (data, ran) = (
        contents(lab.path("lake/data")),
        lab.json(&["log"])["last_run_at"].take(),
    );
    lab.ok(&["run", "--source", "git:t"]).prints("Nothing new");
    let log = lab.json(&["log"]);
    assert!(log["last_run_at"] != ran && log["snapshots"].as_array().unwrap().len() == 1);
    assert!(contents(lab.path("lake/data")) == data);

    let id = lab.tree("t").nights(3..=3);
    let source = lab.ingest("git:t", &[])["sources"][0].take();
    assert_eq!(
        (&source["revisions_added"], &source["revisions_rebuilt"]),
        (&json!(id), &json!([]))
    );
    assert_eq!(
        lab.rows("SELECT count(*), count(DISTINCT pack) FROM files WHERE kind = 'module'"),
        ["9,1"]
    );
    assert_eq!(
        lab.rows(
            "SELECT DISTINCT CAST(bytes AS VARCHAR) LIKE '%size = 2%' FROM files WHERE file LIKE '%2_P.py'"
        ),
        ["true"]
    );
    let (current, now) = (
        read_json(lab.path("lake/current.json")),
        contents(lab.path("lake/data")),
    );
    assert_eq!(
        current["tables"]["stored_runs"].as_array().unwrap().len(),
        2
    );
    assert!(data.iter().all(|(name, bytes)| now[name] == *bytes));
}

#[test]
fn a_rewritten_history_loses_nothing_and_runs_follows_the_new_head() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let ids = tree.nights(1..=3);
    lab.ingest("git:t", &[]);
    tree.git(&["reset", "-q", "--hard", &ids[1]]);
    assert_eq!(lab.ingest("git:t", &[])["sources"][0]["head"], ids[1]);
    tree.git(&["reset", "-q", "--hard", &ids[0]]);
    tree.nights(9..=9);
    lab.ok(&["run", "--source", "git:t"])
        .remarks("history was rewritten without 1 held revision");

    assert_eq!(
        lab.rows("SELECT mean_ms FROM runs WHERE problem_id = 1"),
        ["9.0"]
    );
    let held = "SELECT mean_ms, on_head FROM run_history JOIN revisions USING (source, revision) WHERE problem_id = 1 ORDER BY 1";
    assert_eq!(
        lab.rows(held),
        ["1.0,true", "2.0,false", "3.0,false", "9.0,true"]
    );
    assert_eq!(lab.rows("SELECT count(*) FROM measurements"), ["4"]);
}

#[test]
fn a_shallow_clone_guesses_no_date_until_it_is_deepened() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.nights(1..=3);
    tree.git(&[
        "clone",
        "-q",
        "--depth",
        "1",
        &format!("file://{}", tree.0.display()),
        "../shallow",
    ]);
    lab.ok(&["run", "--source", "git:shallow"])
        .remarks("the clone is shallow");
    assert_eq!(
        lab.rows(PROVENANCE),
        ["1,,unknown", "2,,unknown", "3,,unknown"]
    );
    lab.tree("shallow").git(&["fetch", "-q", "--unshallow"]);
    lab.ingest("git:shallow", &[]);
    assert_eq!(lab.rows(PROVENANCE), ["1,3,none", "2,1,none", "3,1,none"]);
}

#[test]
fn a_directory_that_goes_back_to_an_old_content_gets_a_new_revision() {
    let lab = Lab::new();
    for (first, day) in [
        (1.0, "2025-01-05"),
        (7.0, "2025-01-09"),
        (1.0, "2025-01-02"),
    ] {
        lab.tree("t")
            .modules(3)
            .means("h", EAGER, &[first, 2.0, 3.0]);
        assert_eq!(lab.ingest("t", &["--observed-at", day])["changed"], true);
    }
    assert_eq!(lab.ingest("t", &[])["changed"], false);
    assert_eq!(
        lab.rows("SELECT seq, date_part('day', observed_at) FROM revisions ORDER BY 1"),
        ["1,5", "2,9", "3,9"]
    );
    assert_eq!(
        lab.rows("SELECT mean_ms FROM runs WHERE problem_id = 1"),
        ["1.0"]
    );
    assert_eq!(
        lab.rows(PROVENANCE),
        ["1,,unknown", "2,,unknown", "3,,unknown"]
    );
    assert_eq!(lab.rows("SELECT count(*) FROM measurements"), ["4"]);
}

#[test]
fn a_module_that_turns_up_later_is_only_assumed() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.means("h", EAGER, &[1.0]).commit(1);
    tree.modules(1)
        .write("results/timing/README.md", "a")
        .commit(2);
    tree.write("results/timing/README.md", "b").commit(3);
    lab.ingest("git:t", &[]);
    assert_eq!(
        lab.rows("SELECT drift, timed_module_digest = module_digest FROM runs"),
        ["unknown,true"]
    );
}

#[test]
fn what_fails_the_newest_revision_is_a_finding_at_an_older_one() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.module(1, &module(1).replace("rand", "rand_mix"))
        .means("a", EAGER, &[1.0])
        .write("results/timing/b/baseline_time_torch.json", "{")
        .commit(1);
    lab.exits(1, &["run", "--source", "git:t", "--dataset", "first"])
        .remarks("--keep-going");
    lab.ingest("git:t", &["--keep-going", "--dataset", "kept"]);
    assert_eq!(
        lab.rows_in("kept", "SELECT rank, run_digest, workload_digest FROM runs"),
        ["1,,"]
    );
    tree.nights(2..=2);
    tree.remove("results/timing/b").commit(3);
    lab.ok(&["run", "--source", "git:t"])
        .remarks("2 unreadable_file");
    assert_eq!(
        lab.rows("SELECT message FROM findings WHERE code = 'unreadable_module'"),
        [r#""line 6: `torch.rand_mix(size, 3)` is not evaluated""#]
    );
}

#[test]
fn diff_tells_each_kind_of_change_and_a_changed_problem_is_no_regression() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let mut moved = entry(99.0);
    moved["hardware"] = json!("Tesla T4");
    let mut old = vec![entry(10.0); 8];
    old[6] = json!(null);
    let first = tree
        .modules(8)
        .entries("h", EAGER, &old)
        .means("gone", EAGER, &[1.0])
        .commit(1);
    tree.module(4, &module(400))
        .module(5, &module(500))
        .remove("results/timing/gone")
        .means("new", EAGER, &[2.0]);
    let mut new = vec![
        entry(10.4),
        entry(5.0),
        entry(10.0),
        entry(90.0),
        json!(null),
        moved,
        entry(1.0),
        entry(10.0),
    ];
    let second = tree.entries("h", EAGER, &new).commit(2);
    lab.ingest("git:t", &[]);
    let counts = json!({
        "slower": 0, "newly_failing": 0, "faster": 1, "newly_passing": 1, "problem_changed": 2,
        "hardware_changed": 1, "added": 1, "removed": 1, "same": 3,
    });
    assert_eq!(
        lab.json(&["diff", "--fail-on-regression"])["sources"][0]["counts"],
        counts
    );
    lab.exits(3, &["diff", "--fail-on-regression", "--min-effect", "1%"])
        .prints("h/torch/level1/1_P.py")
        .prints("The problem changed");

    (new[2], new[7]) = (entry(20.0), json!("out of memory"));
    tree.entries("h", EAGER, &new).commit(3);
    lab.ingest("git:t", &[]);
    lab.exits(3, &["diff", "--fail-on-regression"])
        .prints("2.00×")
        .remarks("2 runs slower or newly failing");
    assert_eq!(
        lab.json(&["diff", &first[..7], &second[..7]])["sources"][0]["counts"],
        counts
    );
    lab.refuses(1, &["diff", "fffffff", &second], "holds no revision");
}

#[test]
fn forget_drops_a_source_and_older_snapshots_keep_it() {
    let lab = Lab::with_sample();
    lab.tree("t").means("h", EAGER, &[1.0]);
    lab.ingest("t", &[]);
    lab.refuses(1, &["forget", "nobody"], "the dataset has sample, t");
    lab.ok(&["forget", "sample"]);
    assert_eq!(lab.rows("SELECT DISTINCT source FROM run_history"), ["t"]);
    assert!(read_lines(lab.path("lake/current/manifests.jsonl")).is_empty());
    lab.ok(&["sql", "--snapshot", "2", "SELECT count(*) FROM runs"])
        .prints("105");
    lab.ok(&["forget", "t"]);
    assert_eq!(lab.rows("SELECT count(*) FROM speedup_summary"), ["0"]);
    lab.ok(&["log"]).prints("t: forgotten");
}
