//! Timing files as people really have them.

use serde_json::{Value, json};

use crate::support::*;

fn on(gpu: &str, mean: f64) -> Value {
    let mut entry = entry(mean);
    entry["hardware"] = json!(gpu);
    entry
}

#[test]
fn every_entry_becomes_a_run_and_each_cause_is_said_once() {
    let lab = Lab::new();
    let mut entries = vec![
        entry(1.0),
        json!({ "mean": 2.5 }),
        json!({ "mean": -1 }),
        json!({ "error": "boom" }),
    ];
    entries.extend(vec![json!(null); 240]);
    let tree = lab.tree("t");
    tree.modules(244)
        .entries("h", EAGER, &entries)
        .means("h", "baseline_time_test.json", &[1.0]);
    let odd = format!(
        r#"{{"meta": {{}}, "level_tk": {{"KernelBench\\level_tk\\0_Toy.py": {}, "1_N.py": {{"mean": NaN}}}}}}"#,
        entry(1.0)
    );
    tree.write(&format!("results/timing/tk/{EAGER}"), odd);
    let said = lab.ok(&["run", "--source", "t"]);
    said.remarks("level1/5_P.py and 239 more: null")
        .remarks("Pass `--as-mode`")
        .remarks("no precision is stated for h, tk");
    assert!(said.err.lines().count() < 35, "{}", said.err);

    let rows = lab.rows("SELECT external_id, status, mean_ns, ci95_low_ns IS NULL, rank, run_digest IS NULL, extra FROM runs WHERE problem_id < 5 ORDER BY 1");
    assert_eq!(
        rows,
        [
            "h/baseline_time_test/level1/1_P.py,passed,1000000,false,,true,",
            "h/torch/level1/1_P.py,passed,1000000,false,1,false,",
            "h/torch/level1/2_P.py,incomplete,2500000,true,,true,",
            "h/torch/level1/3_P.py,invalid,,true,,true,",
            r#"h/torch/level1/4_P.py,failed,,true,,true,"{""error"":""boom""}""#,
            "tk/torch/level_tk/0_Toy.py,passed,1000000,false,1,true,",
            r#"tk/torch/level_tk/1_N.py,invalid,,true,,true,"{""mean"":""NaN""}""#,
        ]
    );
    assert_eq!(
        lab.rows("SELECT sum(runs), sum(failed) FROM coverage"),
        ["247,241"]
    );
}

#[test]
fn other_gpus_and_other_hosts_are_ranked_apart() {
    let lab = Lab::new();
    let (h100, h200) = ("NVIDIA H100 80GB HBM3", "NVIDIA H200");
    let tree = lab.tree("t");
    tree.modules(2)
        .entries("mixed", EAGER, &[on(h100, 2.0), on(h100, 2.0)])
        .entries("mixed", INDUCTOR, &[on(h200, 1.0), on(h100, 1.0)]);
    tree.entries("twin", EAGER, &[on(h100, 9.0)]).entries(
        "odd",
        EAGER,
        &[on("Abacus 9", 1.0), on("", 1.0)],
    );
    lab.ok(&["run", "--source", "t"])
        .remarks("mixed has entries of")
        .remarks("\"Abacus 9\" is not known")
        .remarks("no hardware");
    assert_eq!(
        lab.rows("SELECT external_id FROM runs WHERE rank <> 1"),
        ["mixed/torch/level1/2_P.py"]
    );
    assert_eq!(lab.rows("SELECT problem_id FROM speedups"), ["2"]);
    assert_eq!(
        lab.rows("SELECT paired, left_out FROM speedup_summary"),
        ["1,1"]
    );
    let odd = "SELECT product, architecture FROM runs JOIN environments USING (environment_digest) WHERE host = 'odd' AND run_digest IS NOT NULL ORDER BY 1";
    assert_eq!(lab.rows(odd), ["Abacus 9,unknown", "unknown,unknown"]);
}

#[test]
fn how_a_file_is_saved_changes_no_digest() {
    let lab = Lab::new();
    let clean = json!({ "level1": { "1_P.py": entry(1.25), "2_P.py": entry(3.0) } });
    let pretty = serde_json::to_string_pretty(&clean).unwrap();
    let mut sorted = json!({ "level1": { "dir/2_P.py": entry(3.0), "1_P.py": entry(1.25) } });
    sorted["level1"]["1_P.py"].sort_all_objects();
    let forms: [Vec<u8>; 6] = [
        clean.to_string().into(),
        sorted.to_string().into(),
        format!("\u{feff}{}\r\n", pretty.replace('\n', "\r\n")).into(),
        format!("\u{feff}{pretty}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        pretty.replace(": 100", ": 100.0").into(),
        pretty
            .replace(": 1.25", ": \"1.25\"")
            .replace(": 100", ": \"100\"")
            .into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        lab.tree(&format!("t{index}"))
            .modules(2)
            .write(&format!("results/timing/Mein Büro 机房/{EAGER}"), form);
        lab.ingest(&format!("t{index}"), &["--observed-at", "2025-01-01"]);
    }
    let digests = lab.rows(
        "SELECT external_id, count(run_digest), count(DISTINCT run_digest) FROM runs GROUP BY 1 ORDER BY 1",
    );
    assert_eq!(
        digests,
        [1, 2].map(|id| format!("Mein Büro 机房/torch/level1/{id}_P.py,6,1"))
    );
    lab.ok(&["export", "--to", "out"])
        .prints("Exported 2 runs")
        .prints("10 the same measurement as one");
}

#[test]
fn a_file_that_is_no_timing_file_is_named_with_its_cause() {
    let lab = Lab::new();
    let file = format!("results/timing/h/{EAGER}");
    for (content, cause) in [
        ("", "is empty"),
        ("<html><title>404</title>", "is an HTML page"),
        (
            "{\0}\0",
            "is not UTF-8: it is UTF-16 without a byte order mark",
        ),
        (
            "version https://git-lfs.github.com/spec/v1\noid sha256:ab\n",
            "is a Git LFS pointer",
        ),
        (
            "{'level1': {}}",
            "is not JSON: key must be a string at line 1, column 2",
        ),
    ] {
        lab.tree("t").write(&file, content);
        lab.refuses(
            1,
            &["run", "--source", "t"],
            &format!("{file}: the file {cause}"),
        );
    }
    std::fs::File::create(lab.path("t").join(&file))
        .unwrap()
        .set_len(1 << 36)
        .unwrap();
    lab.refuses(
        1,
        &["run", "--source", "t"],
        "is larger than the limit of 64 MiB",
    );
    lab.tree("t")
        .entries("h", EAGER, &[json!(null), json!(null)]);
    lab.refuses(
        1,
        &["run", "--source", "t"],
        "there is no usable mean: every entry of",
    );
    lab.ok(&["run", "--source", "t", "--keep-going"])
        .prints("2 failed");
}

#[test]
fn names_and_sizes_past_the_limits_cost_only_the_manifest() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    tree.modules(2)
        .module(2, &"#".repeat(2 << 20))
        .means(&"h".repeat(190), EAGER, &[1.0])
        .means("h", EAGER, &[1.0, 2.0]);
    lab.ok(&["run", "--source", "t"])
        .remarks("name_too_long")
        .remarks("2_P.py: the module is larger than the limit of 1 MiB");
    assert_eq!(
        lab.rows("SELECT count(rank), count(run_digest) FROM runs"),
        ["3,1"]
    );
    lab.ok(&["verify"]);
}

#[test]
fn pipeline_files_may_be_saved_any_way_too() {
    let lab = Lab::new();
    lab.tree("t").means("h", EAGER, &[1.0]);
    let toml = "\u{feff}[[sources]]\r\nfrom = \"t\"\r\n";
    lab.pipeline(0, toml, &[]).prints("1 passed");
    write(
        lab.path("wide.toml"),
        toml.encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect::<Vec<_>>(),
    );
    lab.ok(&["run", "wide.toml"]).prints("Nothing new");
    lab.pipeline(2, "", &[]).remarks("pipeline.toml is empty");
    lab.pipeline(2, &format!("dataset = {}", "[".repeat(100_000)), &[])
        .remarks("line 1");
}

#[test]
#[ignore = "needs KERNLAKE_WILD, a folder of public timing files with timing.tsv and eval/"]
fn public_files_give_their_counts_and_their_scores() {
    let (lab, wild) = (Lab::new(), required("KERNLAKE_WILD"));
    lab.ingest(&format!("{wild}/timing"), &[]);
    let counts = "SELECT file, sum(CAST(status = 'passed' AS INT)), sum(CAST(status = 'failed' AS INT)), \
                  sum(CAST(status = 'incomplete' AS INT)) FROM runs GROUP BY 1 ORDER BY 1";
    let table = std::fs::read_to_string(format!("{wild}/timing.tsv")).unwrap();
    let cells = table.lines().skip(1).map(|line| {
        line.trim_start_matches("timing/")
            .split('\t')
            .collect::<Vec<_>>()
    });
    let mut expected: Vec<String> = cells
        .map(|cells| [cells[0], cells[3], cells[4], cells[5]].join(","))
        .collect();
    expected.sort();
    assert_eq!(lab.rows(counts), expected);
    assert_eq!(lab.rows("SELECT DISTINCT hardware FROM runs JOIN environments USING (environment_digest) WHERE architecture = 'unknown' AND hardware IS NOT NULL"), ["AMD GPU"]);
    assert_eq!(lab.rows("SELECT max(n) FROM (SELECT count(DISTINCT hardware) AS n FROM runs WHERE rank > 0 GROUP BY comparison_key)"), ["1"]);
    assert_eq!(
        lab.rows("SELECT max(rank) FROM runs WHERE host LIKE '%tsubame%'"),
        ["2"]
    );
    lab.refuses(
        1,
        &["run", "--source", &format!("{wild}/timing/all-null")],
        "no usable mean",
    );

    for (file, level, host, geomean, shares) in [
        (
            "s4000_level1",
            "1",
            "S4000",
            0.126193732,
            [0.99, 0.07, 0.04],
        ),
        (
            "rtx4090_level1_partial",
            "1",
            "RTX4090_36",
            0.319223752,
            [0.42, 0.08, 0.03],
        ),
        (
            "rtx4090_level2_gaps",
            "2",
            "H100_Modal",
            0.218914276,
            [0.73, 0.05, 0.05],
        ),
        (
            "a100_level1_old_format",
            "1",
            "H100_PCIe_LambdaLabs",
            0.138979739,
            [0.37, 0.06, 0.02],
        ),
    ] {
        let score = lab.json(&[
            "score",
            &format!("{wild}/eval/{file}.json"),
            "--level",
            level,
            "--host",
            host,
            "--allow-other-hardware",
        ]);
        assert!(
            (score["geomean_speedup"].as_f64().unwrap() - geomean).abs() < 1e-9,
            "{file}"
        );
        assert_eq!(
            ["0", "1", "2"].map(|p| score["fast_p"][p].as_f64().unwrap()),
            shares,
            "{file}"
        );

        write(
            lab.path(&format!("{file}/eval_results.json")),
            std::fs::read(format!("{wild}/eval/{file}.json")).unwrap(),
        );
        lab.ok(&[
            "run",
            "--evals",
            file,
            "--level",
            level,
            "--against",
            host,
            "--allow-other-hardware",
        ]);
        let row = &lab.json(&["leaderboard", "--experiment", file, "--mode", "torch"])["rows"][0];
        assert!(
            (row["geomean_speedup"].as_f64().unwrap() - geomean).abs() < 1e-9,
            "{file}"
        );
        assert_eq!(
            ["fast_0", "fast_1", "fast_2"].map(|share| row[share].as_f64().unwrap()),
            shares,
            "{file}"
        );
    }
}
