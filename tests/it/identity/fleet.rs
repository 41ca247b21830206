//! Hosts that push when they like.

use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::github::GitHub;
use crate::support::story::Story;
use crate::support::{EAGER, INDUCTOR, contents, read_json, write};

const HALF_A_FILE: &str = r#"{"level1": {"1_A"#;

#[test]
fn a_namesake_renames_nobody() {
    let story = Story::new();
    story.time("east/gpu0", 2.0);
    story.commit();
    story.run();
    let before = story.rows("SELECT DISTINCT host FROM runs");
    story.time("east/gpu0", 2.1);
    story.time("west/gpu0", 9.0);
    story.commit();
    story.run();
    assert_eq!(
        story.rows("SELECT DISTINCT host FROM runs WHERE mean_ms < 5"),
        before
    );
    assert_eq!(story.rows("SELECT count(DISTINCT host) FROM runs"), ["2"]);
}

#[test]
fn a_half_written_file_holds_back_only_itself() {
    let story = Story::new();
    let ingest = "run --source lab --precision fp32";
    let means = "SELECT DISTINCT host, round(mean_ms) FROM runs ORDER BY 1";
    story.time("east", 1.0);
    story.time("west", 5.0);
    story.call(0, ingest);
    story.time("east", 2.0);
    write(story.path(&Story::timing_path("west", EAGER)), HALF_A_FILE);
    story
        .call(1, ingest)
        .remarks("west/baseline_time_torch.json");
    assert_eq!(story.rows(means), ["east,2.0", "west,5.0"]);
    story.call(0, ingest).remarks("still unreadable");
    story.time("east", 2.5);
    story.call(0, &format!("{ingest} --keep-going"));
    story.time("east", 3.0);
    story.time("west", 6.0);
    story.call(0, ingest);
    assert_eq!(story.rows("SELECT count(*) FROM measurements"), ["24"]);
    story.call(0, "verify");
}

#[test]
fn a_bad_file_after_many_pending_commits_does_not_deny_the_commit() {
    let story = Story::new();
    story.nights(&[2.0; 52]);
    write(story.path(&Story::timing_path("node", EAGER)), HALF_A_FILE);
    story.commit();
    let said = story.call(1, "run --source git:lab");
    assert!(!said.err.contains("Nothing was committed"), "{}", said.err);
    assert_eq!(story.rows("SELECT count(*) FROM measurements"), ["208"]);
}

#[test]
fn strict_judges_every_new_commit() {
    let story = Story::new();
    story.time("other", 5.0);
    story.nights(&[2.0]);
    story.run();
    story.repository.remove("results/timing/other");
    story.commit();
    story.nights(&[2.1]);
    story.call(3, "run --source git:lab --strict");
}

#[test]
fn a_date_is_the_whole_day() {
    let story = Story::new();
    for _ in 0..3 {
        story.time("early", 2.0);
        story.commit_and_wait(6);
        story.time("late", 3.0);
        story.commit_and_wait(18);
    }
    story.run();
    story.call(0, "note early@2026-01-01 Overheated.");
    assert_eq!(story.rows("SELECT count(*) FROM noted_measurements"), ["4"]);
    story.call(
        0,
        "run --reapply --name lab --precision bf16 --since 2026-01-02",
    );
    assert_eq!(
        story.rows("SELECT count(*) FROM measurements WHERE precision = 'bf16'"),
        ["16"]
    );
}

fn stored_runs(story: &Story) -> (usize, i64) {
    let files = read_json(story.path("lake/current.json"))["tables"]["stored_runs"].take();
    let rows_of = |file: &serde_json::Value| {
        let file = std::fs::File::open(story.path("lake").join(file.as_str().unwrap())).unwrap();
        SerializedFileReader::new(file)
            .unwrap()
            .metadata()
            .file_metadata()
            .num_rows()
    };
    let files = files.as_array().unwrap();
    (files.len(), files.iter().map(rows_of).sum())
}

fn push_nights(story: &Story, nights: usize) {
    for _ in 0..nights {
        for host in ["a", "b", "c"] {
            story.time(host, 2.0);
            story.commit_and_wait(8);
        }
    }
}

#[test]
fn a_push_stores_only_its_hosts_runs_whether_or_not_commits_are_cited() {
    for flags in ["", " --repository https://example.org/lab"] {
        let story = Story::new();
        push_nights(&story, 3);
        story.call(0, &format!("run --source git:lab --precision fp32{flags}"));
        assert_eq!(stored_runs(&story), (1, 36));
        assert_eq!(story.rows("SELECT count(*), count(DISTINCT run_digest), count(DISTINCT measurement_id) FROM run_history"), ["96,96,36"]);
    }
}

#[test]
fn gc_merges_small_files_and_forgetting_frees_their_rows() {
    let story = Story::new();
    for _ in 0..5 {
        push_nights(&story, 1);
        story.run();
    }
    let everything = "SELECT * FROM run_history ORDER BY observed_at, external_id";
    let before = story.rows(everything);
    assert_eq!(stored_runs(&story), (5, 60));
    story.call(0, "gc --keep 1 --grace 0s");
    assert_eq!(stored_runs(&story), (1, 60));
    assert_eq!(story.rows(everything), before);
    story.call(0, "verify");

    story.call(0, "forget lab --before 2026-01-05");
    story.call(0, "gc --keep 1 --grace 0s");
    assert_eq!(stored_runs(&story), (1, 24));
    assert_eq!(contents(story.path("lake/data/runs")).len(), 1);
    story.call(0, "verify");
}

#[test]
fn current_has_the_rows_that_sql_gives() {
    let story = Story::new();
    story.time_with("a", INDUCTOR, &[1.0; 4], &serde_json::json!({}));
    push_nights(&story, 2);
    story.call(
        0,
        "run --source git:lab --precision fp32 --repository https://example.org/lab",
    );
    for (table, columns) in [("runs", "* EXCEPT (withdrawn)"), ("speedups", "*")] {
        let from_file = format!("sql --format csv --table t=lake/current/{table}.parquet");
        let arguments = [
            Vec::from_iter(from_file.split(' ')),
            vec!["SELECT * FROM t ORDER BY host, mode, problem"],
        ];
        let printed = story.ok(&arguments.concat()).out;
        let expected = story.rows(&format!(
            "SELECT {columns} FROM {table} ORDER BY host, mode, problem"
        ));
        assert_eq!(Vec::from_iter(printed.lines().skip(1)), expected);
    }
}

#[test]
fn a_commit_that_changes_only_what_a_link_leads_to_is_ingested() {
    let mut story = Story::new();
    story.time("../../elsewhere", 2.0);
    std::os::unix::fs::symlink("../../elsewhere", story.path("lab/results/timing/node")).unwrap();
    story.commit();
    let server = GitHub::serve(story.tree("lab"));
    story.set_variable("GITHUB_API_URL", &server.url);
    for ms in [3.0, 4.0] {
        story.time("../../elsewhere", ms);
        story.commit();
        for (source, dataset) in [("git:lab", "lake"), ("github:o/r", "remote")] {
            story.call(0, &format!("run --source {source} --dataset {dataset}"));
            assert_eq!(
                story.rows_in(dataset, "SELECT DISTINCT host, round(mean_ms) FROM runs"),
                [format!("node,{ms:.1}")]
            );
        }
    }
    assert_eq!(
        story.rows_in("remote", "SELECT count(*) FROM measurements"),
        ["12"]
    );
}
