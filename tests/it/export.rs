//! `export`, and `verify` of an export.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::*;

const FORMATS: [&str; 3] = ["jsonl", "files", "bundle"];

#[test]
#[ignore = "slow; .ci/run starts it"]
fn each_format_is_complete_and_the_same_bytes_every_time() {
    let lab = Lab::new();
    lab.tree("t")
        .modules(200)
        .means("h", EAGER, &[2.0; 200])
        .means("h", INDUCTOR, &[1.0; 200]);
    lab.ingest("t", &[]);
    for format in FORMATS {
        for to in [format, "again"] {
            lab.ok(&["export", "--format", format, "--to", to])
                .prints("Exported 400 runs");
        }
        assert!(
            contents(lab.path(format)) == contents(lab.path("again")),
            "{format}"
        );
        lab.ok(&["verify", format, "--dataset", "nowhere"])
            .prints("all is sound");
    }
    assert!(
        contents(lab.path("jsonl"))["manifests.jsonl"]
            == contents(lab.path("lake/current"))["manifests.jsonl"]
    );
    let digest = lab.rows("SELECT run_digest FROM runs LIMIT 1").remove(0);
    let record = read_json(lab.path(&format!("files/runs/{}.json", &digest[7..])));
    assert_eq!(
        record.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["environment", "protocol", "run"]
    );

    let bundles: Vec<Vec<u8>> = contents(lab.path("bundle"))
        .into_iter()
        .filter(|(name, _)| name != "index.json")
        .map(|(_, bytes)| bytes)
        .collect();
    assert!(
        bundles.len() > 2
            && bundles
                .iter()
                .all(|bytes| String::from_utf8_lossy(bytes).encode_utf16().count() <= 262_144)
    );
    assert_eq!(
        read_json(lab.path("bundle/bundle-2.json"))["implementations"][0]["projectSlug"],
        "pytorch"
    );
    lab.ok(&["verify", "bundle/bundle-2.json"]);
}

#[test]
fn an_export_chooses_runs_and_says_what_it_left_out() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let first = tree
        .modules(2)
        .entries(
            "a",
            EAGER,
            &[entry(1.0), entry(2.0), entry(3.0), json!(null)],
        )
        .means("gone", EAGER, &[9.0])
        .commit(1);
    tree.remove("results/timing/gone")
        .module(1, &module(100))
        .means("b", EAGER, &[1.0])
        .means("b", "baseline_time_x.json", &[1.0])
        .commit(5);
    lab.ingest("git:t", &[]);
    let export = |flags: &[&str]| lab.json(&[&["export", "--to", "out"], flags].concat());

    lab.ok(&["export", "--to", "out"])
        .remarks("the hosts a, b share an environment digest")
        .prints("1 did not pass");
    assert_eq!(
        export(&[])["left_out"],
        json!({ "not_passed": 1, "unknown_mode": 1, "no_manifest": 1 })
    );
    let labels: Vec<Value> = read_lines(lab.path("out/manifests.jsonl"))
        .iter()
        .filter_map(|line| line["metadata"]["labels"].get("drift").cloned())
        .collect();
    assert_eq!(labels, ["inputs"]);
    for (flags, runs) in [
        (&["--exclude-drifted"][..], 2),
        (&["--recorded-since", "2025-01-05"], 1),
        (&["--recorded-since", "2026-01-01"], 0),
        (&["--revision", &first[..7]], 3),
        (&["--host", "b"], 1),
        (&["--host", "gone"], 1),
        (&["--host", "gone", "--host", "a", "--revision", &first], 3),
    ] {
        assert_eq!(export(flags)["runs"], runs, "{flags:?}");
    }
    lab.refuses(
        1,
        &["export", "--to", "out", "--host", "gone", "--host", "b"],
        "one revision of each source",
    );
}

#[test]
fn exporting_again_leaves_nothing_stale_and_deletes_nothing_foreign() {
    let lab = Lab::with_sample();
    lab.ok(&["export", "--to", "out", "--format", "files"]);
    for path in ["out/notes.txt", "out/notes.txt#1", "out/runs/mine.json"] {
        write(lab.path(path), "mine");
    }
    // As killed exports leave it: a file that only the journal knows, and drafts that never got their names.
    for path in [
        "objects/half.json",
        "objects/half.json#1",
        "objects/half.json#2",
        "index.json#1",
        ".kernlake-unfinished-index.json#1",
    ] {
        write(lab.path("out").join(path), "");
    }
    write(
        lab.path("out/.kernlake-unfinished-index.json"),
        r#"["objects/half.json"]"#,
    );
    lab.exits(3, &["verify", "out"]).prints("cut short");
    lab.ok(&["export", "--to", "out"]);
    assert_eq!(
        contents(lab.path("out")).keys().collect::<Vec<_>>(),
        [
            "index.json",
            "manifests.jsonl",
            "notes.txt",
            "notes.txt#1",
            "runs/mine.json"
        ]
    );

    for name in ["index.json", "manifests.jsonl"] {
        write(lab.path(&format!("{name}-folder/{name}")), "{}");
        lab.refuses(
            1,
            &["export", "--to", &format!("{name}-folder")],
            "choose another",
        );
    }
    lab.refuses(
        1,
        &["export", "--to", "lake/current"],
        "is inside the dataset",
    );
    let sound = read_json(lab.path("out/index.json"));
    let absolute = lab.path("lake/current.json");
    for outside in ["../lake/current.json", absolute.to_str().unwrap()] {
        let mut index = sound.clone();
        index["files"][outside] = index["made_from"].clone();
        write(lab.path("out/index.json"), index.to_string());
        lab.refuses(1, &["export", "--to", "out"], "is not a path inside");
    }
}

#[test]
fn verify_finds_a_changed_missing_or_dangling_file() {
    let lab = Lab::with_sample();
    for format in FORMATS {
        lab.ok(&["export", "--format", format, "--to", format]);
        let (name, bytes) = contents(lab.path(format))
            .into_iter()
            .rfind(|(name, _)| name != "index.json")
            .unwrap();
        let path = lab.path(format).join(&name);
        write(
            &path,
            String::from_utf8(bytes)
                .unwrap()
                .replacen("\"samples\":100", "\"samples\":101", 1),
        );
        lab.exits(3, &["verify", format])
            .prints(&format!("{name} does not match its digest"));
        std::fs::remove_file(path).unwrap();
        lab.exits(3, &["verify", format])
            .prints(&format!("{name} is missing"));
    }
    let lines = std::fs::read_to_string(lab.path("lake/current/manifests.jsonl")).unwrap();
    write(
        lab.path("cut.jsonl"),
        lines
            .split_inclusive('\n')
            .filter(|line| !line.contains("BenchmarkProtocol"))
            .collect::<String>(),
    );
    lab.exits(3, &["verify", "cut.jsonl"])
        .prints("line 6 refers to the BenchmarkProtocol");
    lab.refuses(1, &["verify", "nowhere"], "there is no export");
}

#[test]
fn a_pipeline_publishes_after_a_commit_and_catches_up_on_a_quiet_night() {
    let lab = Lab::new();
    lab.tree("t").modules(1).means("h", EAGER, &[1.0]);
    let toml = "[[sources]]\nfrom = \"t\"\n[[exports]]\nto = \"out\"\nformat = \"bundle\"\nrecorded_since = 2020-01-01\n[report]\nto = \"site\"\n";
    write(lab.path("out"), "in the way");
    lab.pipeline(1, toml, &[])
        .remarks("the export to out")
        .prints("Committed snapshot 1")
        .prints("Wrote the report");
    std::fs::remove_file(lab.path("out")).unwrap();
    lab.pipeline(0, toml, &[])
        .prints("Nothing new")
        .prints("Exported 1 run");
    assert_eq!(
        lab.pipeline(0, toml, &["--json"]).json()["exports"],
        json!([])
    );
    lab.tree("t").means("g", EAGER, &[1.0]);
    lab.pipeline(0, toml, &[])
        .prints("Exported 2 runs")
        .prints("Wrote the report");
}

/// Checks every manifest of a file of lines against the schemas in `KERNELINDEX_SCHEMAS`.
pub fn assert_fits_the_schemas(lines: &std::path::Path) {
    let (mut schemas, mut compiler, mut by_kind) =
        (boon::Schemas::new(), boon::Compiler::new(), HashMap::new());
    compiler.enable_format_assertions();
    for (name, bytes) in contents(required("KERNELINDEX_SCHEMAS")) {
        let (schema, url): (Value, _) = (
            serde_json::from_slice(&bytes).unwrap(),
            format!("urn:schema:{name}"),
        );
        let kind = schema["properties"]["kind"]["const"]
            .as_str()
            .unwrap()
            .to_owned();
        compiler.add_resource(&url, schema).unwrap();
        by_kind.insert(kind, compiler.compile(&url, &mut schemas).unwrap());
    }
    let manifests = read_lines(lines);
    assert!(manifests.len() > 6);
    for manifest in manifests {
        schemas
            .validate(&manifest, by_kind[manifest["kind"].as_str().unwrap()])
            .unwrap_or_else(|error| panic!("{error:#}\n{manifest}"));
    }
}

#[test]
#[ignore = "needs KERNELINDEX_SCHEMAS, a folder of KernelIndex's JSON Schemas"]
fn every_manifest_fits_its_schema() {
    let lab = Lab::with_sample();
    let (tree, problem) = (
        lab.tree("odd"),
        format!("7_{} <é> #1.py", "Long_".repeat(35)),
    );
    let timings = json!({ "level_x": { &problem: { "mean": 1, "std": 0, "min": 1, "max": 1, "num_trials": 3 } } });
    tree.write(&format!("KernelBench/level_x/{problem}"), module(1))
        .write(
            &format!("results/timing/机房/{INDUCTOR}"),
            timings.to_string(),
        )
        .commit(1);
    tree.write(&format!("KernelBench/level_x/{problem}"), module(2))
        .write("results/timing/README.md", "")
        .commit(2);
    lab.ingest(
        "git:odd",
        &[
            "--precision",
            "bf16",
            "--repository",
            "https://example.org/r",
        ],
    );
    lab.ok(&["export", "--to", "out"])
        .prints("Exported 104 runs");
    assert_fits_the_schemas(&lab.path("out/manifests.jsonl"));
}
