//! Nothing is destroyed unasked, and no credential is published.

use std::fs;

use serde_json::json;

use crate::support::story::Story;
use crate::support::{EAGER, contents, write};

#[test]
fn only_the_files_that_a_folders_index_lists_are_replaced() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    let page = "<h1>Our lab</h1><p>We track our timings with kernlake.</p>";
    for (command, index, own) in [
        (
            "report --to docs",
            "docs/.kernlake-report.json",
            "docs/index.html",
        ),
        ("export --to out", "out/index.json", "out/manifests.jsonl"),
    ] {
        for own_text in [page, ""] {
            write(story.path(own), own_text);
            story.call(1, command).remarks("is there already");
            write(story.path(index), "");
            story.call(1, command).remarks("is there already");
            write(story.path(index), "{\"files\":");
            story.call(1, command).remarks("is damaged");
            fs::remove_file(story.path(index)).unwrap();
            assert_eq!(fs::read_to_string(story.path(own)).unwrap(), own_text);
        }
    }
}

#[test]
fn a_report_shows_no_password() {
    let story = Story::new();
    let error =
        "401 from https://me:sesame1@packages.example/x?token=sesame2 with HF_TOKEN=sesame3";
    let level = json!({"1_Add.py": story.entry(1.0), "2_Mul.py": {"error": error, "api_key": "sesame4"}, "3_Sub.py": {"mean": "password=sesame5"}});
    write(
        story.path(&Story::timing_path("node", EAGER)),
        json!({ "level1": level }).to_string(),
    );
    story.commit();
    story.run();
    story.ok(&["note", "node", error]);
    story.call(0, "report --to site");
    let site = contents(story.path("site"));
    let has = |word| {
        Vec::from_iter(
            site.iter()
                .filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains(word))
                .map(|(path, _)| path),
        )
    };
    assert_eq!(has("sesame"), [] as [&String; 0]);
    assert!(!has("packages.example").is_empty());
}

#[test]
fn a_pack_that_is_away_for_a_moment_is_not_given_up() {
    let story = Story::new();
    let ingest = "run --source lab --precision fp32";
    let mut packs = Vec::new();
    for ms in [1.0, 2.0, 3.0] {
        story.time("node", ms);
        story.call(0, ingest);
        packs.push(contents(story.path("lake/data/packs")));
    }
    let second = packs[1]
        .keys()
        .find(|name| !packs[0].contains_key(*name))
        .unwrap();
    let pack = story.path(&format!("lake/data/packs/{second}"));
    fs::rename(&pack, story.path("away")).unwrap();
    story.call(1, ingest).remarks("kernlake repair");
    fs::rename(story.path("away"), &pack).unwrap();
    story.call(0, "gc --grace 0s");
    assert_eq!(
        story.rows("SELECT count(*) FROM files WHERE bytes IS NULL"),
        ["0"]
    );
}

#[test]
fn a_note_that_is_committed_says_so_even_if_current_cannot_be_written() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    fs::remove_dir_all(story.path("lake/current")).unwrap();
    write(story.path("lake/current"), "in the way");
    story
        .call(0, "note node Loud.")
        .prints("Added the note")
        .remarks("snapshot 2 is committed");
}

#[test]
fn an_output_does_not_replace_an_input() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    let results = story.experiment("trial", &[1.0; 4], "", &serde_json::json!({}));
    story
        .call(1, &format!("score {results} --host node --plot {results}"))
        .remarks("no .svg file");
    story.call(0, &format!("score {results} --host node"));
    write(story.path("t.csv"), "a,b\n1,2\n");
    story.refuses(
        2,
        &[
            "sql",
            "--table",
            "t=t.csv",
            "-o",
            "./t.csv",
            "SELECT a FROM t",
        ],
        "the query reads",
    );
}

#[test]
fn an_experiment_keeps_its_kernels_until_it_is_replaced_on_request() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    story.experiment("trial", &[1.0; 4], "", &serde_json::json!({}));
    let kernel = story.path("runs/trial/level_1_problem_1_sample_0_kernel.py");
    write(&kernel, "pass");
    story.call(0, "run --evals runs --against node");
    std::fs::remove_file(kernel).unwrap();
    story.call(1, "run --evals runs --against node");
    assert_eq!(story.rows("SELECT count(*) FROM kernels"), ["1"]);
    story.call(0, "run --evals runs --against node --replace");
}
