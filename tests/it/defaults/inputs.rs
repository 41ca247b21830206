//! Whatever an input says of itself counts, or is refused.

use serde_json::json;

use crate::support::story::Story;
use crate::support::{EAGER, write};

#[test]
fn a_unit_counts() {
    let story = Story::new();
    let entry = |time: f64, unit: &str| json!({"mean": time, "std": 0, "min": time, "max": time, "num_trials": 9, "unit": unit});
    let level = json!({"1_Add.py": entry(4100.0, "us"), "2_Mul.py": entry(0.0041, "s"), "3_Sub.py": entry(4.1, "cycles")});
    let path = story.path(&Story::timing_path("node", EAGER));
    write(&path, json!({ "level1": level }).to_string());
    story
        .call(0, "run --source lab --precision fp32")
        .remarks("`unit` is \"cycles\"");
    assert_eq!(
        story.rows("SELECT mean_ms FROM runs WHERE status = 'passed'"),
        ["4.1", "4.1"]
    );

    let results = story.experiment("trial", &[2050.0], "", &json!({"unit": "us"}));
    assert_eq!(
        story.json(&["score", &results, "--host", "node"])["speedups"][0]["speedup"],
        2.0
    );

    write(
        &path,
        json!({"level1": level, "metadata": {"unit": "us"}}).to_string(),
    );
    story
        .call(1, "run --source lab")
        .remarks("put the `unit` in each entry");
}

#[test]
fn a_name_that_rocm_gives_to_many_gpus_yields_to_a_declared_one() {
    let story = Story::new();
    story.time_with(
        "node",
        EAGER,
        &[2.0; 4],
        &json!({"hardware": "AMD Radeon Graphics"}),
    );
    story.commit();
    story.run().remarks("many different GPUs");
    story.ok(&[
        "run",
        "--reapply",
        "--all",
        "--hardware",
        "AMD Instinct MI300X OAM",
    ]);
    story.retime("node", &["1_Add.py"], 3.0);
    story.commit();
    story.run();
    let query = "SELECT hardware, architecture, carried_over FROM runs JOIN environments USING (environment_digest) WHERE problem_id = 2";
    assert_eq!(story.rows(query), ["AMD Instinct MI300X OAM,gfx942,true"]);
}

#[test]
fn text_in_a_csv_stays_text() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    let query = |code, csv: &str, sql: &str| {
        write(story.path("mine.csv"), csv);
        story.exits(
            code,
            &["sql", "--table", "mine=mine.csv", "--format", "csv", sql],
        )
    };
    query(
        0,
        "driver,usd\n570.10,1.50\n570.1,2\n",
        "SELECT usd + 1 AS more FROM mine WHERE driver = '570.10'",
    )
    .prints("more\n2.5\n");
    query(
        0,
        "rack,build,usd,,\r\n007,\"2.10\",1.50,,\r\n,,,,\r\n",
        "SELECT * FROM mine",
    )
    .prints("rack,build,usd\n007,2.10,1.5\n");
    for titled in [
        "Prices\nhost,usd\na,1\n",
        "Prices,\nhost,usd\na,1\n",
        "Prices\nhost;usd\na;1\n",
    ] {
        query(1, titled, "SELECT * FROM mine").remarks("title");
    }
}

#[test]
fn a_replaced_commit_is_read_as_it_was_made_and_a_bare_clone_is_read() {
    let story = Story::new();
    story.nights(&[2.0, 9.0]);
    story.git(&["clone", "-q", "--bare", ".", "../bare.git"]);
    story.git(&["replace", "HEAD", "HEAD~"]);
    write(
        story.path(".gitconfig"),
        "[safe]\nbareRepository = explicit\n",
    );
    story.run();
    story.call(0, "run --source git:bare.git --dataset other");
    for dataset in ["lake", "other"] {
        assert_eq!(
            story.rows_in(dataset, "SELECT DISTINCT round(mean_ms) FROM runs"),
            ["9.0"]
        );
    }
}

#[test]
fn a_levels_suffix_counts_in_the_names_of_results_and_of_kernels() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    let results = story.experiment("trial", &[1.0; 4], "", &json!({}));
    std::fs::copy(
        story.path(&results),
        story.path("eval_results_level1-small.json"),
    )
    .unwrap();
    story
        .call(1, "score eval_results_level1-small.json --host node")
        .remarks("has no level1-small");
    std::fs::remove_file(story.path("runs/trial/generation_config.yaml")).unwrap();
    write(
        story.path("runs/trial/level_1-small_problem_1_sample_0_kernel.py"),
        "pass",
    );
    story
        .call(1, &format!("score {results} --host node --level 1"))
        .remarks("level1-small");
}

#[test]
fn a_users_table_keeps_versions_and_tells_of_quotes() {
    let story = Story::new();
    story.nights(&[2.0]);
    story.run();
    let select = |file: &str, text: &str, code: i32| {
        write(story.path(file), text);
        story.exits(
            code,
            &[
                "sql",
                "--format",
                "csv",
                "--table",
                &format!("t={file}"),
                "SELECT * FROM t",
            ],
        )
    };
    select("t.csv", "Driver Version,gain\n570.10,+1.50\n", 0).prints("570.10,1.5\n");
    select("t.jsonl", r#"{"driver": 570.10}"#, 0).prints("570.10");
    select("t.csv", "host,usd\na,\"9.5\"\n", 0).remarks("its numbers are quoted");
    select("t.csv", "host,note\na,\"fan\nb,none\n", 1).remarks("line 2 that is never closed");
}
