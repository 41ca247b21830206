//! Bundles that KernelIndex accepts night after night, and `export --new`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{EAGER, Lab, Said, contents, module, read_json, write};

const NEW: [&str; 6] = ["export", "--to", "out", "--format", "bundle", "--new"];

/// Each bundle below a folder, in order.
pub fn bundles(lab: &Lab, folder: &str) -> Vec<Value> {
    let files = contents(lab.path(folder))
        .into_iter()
        .filter(|(name, _)| name.contains("bundle-"));
    files
        .map(|(_, bytes)| serde_json::from_slice(&bytes).unwrap())
        .collect()
}

fn listed(lab: &Lab, folder: &str, list: &str) -> Vec<Value> {
    bundles(lab, folder)
        .iter()
        .flat_map(|bundle| bundle[list].as_array().unwrap().clone())
        .collect()
}

/// Each run's mean, and the day that it is published under.
fn published(lab: &Lab, folder: &str) -> Vec<String> {
    let run = |record: Value| {
        let spec = &record["run"]["spec"];
        format!(
            "{}@{}",
            spec["sourceNative"]["metrics"]["mean_ms"],
            &spec["observedAt"].as_str().unwrap()[8..10]
        )
    };
    listed(lab, folder, "runs").into_iter().map(run).collect()
}

#[test]
fn an_operation_changes_only_with_its_module() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    for day in 1..=3 {
        tree.module(1, &module(if day < 3 { 1 } else { 9 }))
            .means("h", EAGER, &[f64::from(day)])
            .commit(day);
        lab.ingest("git:t", &["--repository", "https://example.org/r"]);
        lab.ok(&NEW);
    }
    let operations = listed(&lab, "out", "operations");
    let names: Vec<&str> = operations
        .iter()
        .map(|operation| operation["metadata"]["name"].as_str().unwrap())
        .collect();
    assert!(
        names[0] == names[1]
            && names[1] != names[2]
            && names[0].len() == "kernelbench-l1-1-p-".len() + 8
    );
    assert_eq!(operations[0]["spec"], operations[1]["spec"]);
    assert!(
        operations[0]["spec"]["reference"]["artifact"]["uri"]
            .as_str()
            .unwrap()
            .starts_with("urn:sha256:")
    );
    assert!(
        operations[0]["metadata"]["sourceRefs"][0]["url"]
            .as_str()
            .unwrap()
            .starts_with("https://example.org/r/blob/")
    );
    let in_dataset = lab.rows("SELECT run_digest FROM runs").remove(0);
    assert!(read_json(lab.path("out/000003/index.json"))["run_digests"][&in_dataset].is_string());
    lab.ok(&["verify", "out"]).prints("all is sound");

    let path = lab.path("out/000003/bundle-1.json");
    write(
        &path,
        fs::read_to_string(&path)
            .unwrap()
            .replace(names[2], names[0]),
    );
    lab.exits(3, &["verify", "out"])
        .prints("000003/bundle-1.json would be refused");
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn each_measurement_is_published_once_however_the_nights_fall() {
    let lab = Lab::new();
    let tree = lab.tree("t");
    let night = |flags: &[&str]| {
        lab.ingest("git:t", flags);
        lab.json(&NEW)["runs"].take()
    };
    tree.nights(1..=2);
    assert_eq!([night(&[]), night(&[])], [3, 0]);
    tree.nights(3..=5);
    assert_eq!(night(&[]), 3);
    tree.write("results/timing/README.md", "words").commit(6);
    assert_eq!(night(&[]), 0);
    assert_eq!(
        published(&lab, "out"),
        ["2@02", "50@02", "60@02", "3@03", "4@04", "5@05"]
    );

    // Folders are moved away once submitted, and history is rewritten.
    fs::remove_dir_all(lab.path("out/000001"))
        .and(fs::remove_dir_all(lab.path("out/000002")))
        .unwrap();
    tree.git(&["reset", "-q", "--hard", "HEAD~2"]);
    tree.means("h", EAGER, &[5.0, 50.0, 60.0]).commit(7);
    tree.nights(8..=8);
    assert_eq!(night(&[]), 1);
    assert_eq!(published(&lab, "out/000003"), ["8@08"]);

    // A gap that is filled later.
    tree.means("g", EAGER, &[7.0]).commit(9);
    tree.means("g", EAGER, &[7.5]).commit(10);
    tree.write("results/timing/README.md", "more").commit(11);
    assert_eq!(
        [night(&["--latest-only"]), night(&[]), night(&[])],
        [1, 1, 0]
    );
    assert_eq!(published(&lab, "out"), ["8@08", "7.5@11", "7@09"]);
}

#[test]
fn a_bundle_that_a_killed_export_had_yet_to_name_is_not_left_as_a_second_copy() {
    let lab = Lab::new();
    lab.tree("t").nights(1..=1);
    lab.ingest("git:t", &[]);
    lab.ok(&NEW);
    let whole = contents(lab.path("out"));

    fs::remove_dir_all(lab.path("out")).unwrap();
    write(
        lab.path("out/000001/.kernlake-unfinished-index.json"),
        r#"["bundle-1.json"]"#,
    );
    for name in ["000001/bundle-1.json", ".kernlake-new.json"] {
        write(lab.path(&format!("out/{name}#1")), &whole[name]);
    }
    lab.ok(&NEW);
    assert!(contents(lab.path("out")) == whole);
}

/// Starts `export --new`, and kills it once its folder has been seen to change so many times. False if it ended first.
fn export_is_killed(lab: &Lab, after_changes: u32) -> bool {
    let listing = || -> Vec<_> {
        let entries = walkdir::WalkDir::new(lab.path("out")).sort_by_file_name();
        let entries = entries.into_iter().flatten();
        entries.map(|entry| entry.into_path()).collect()
    };
    let mut seen = listing();
    let mut changes = 0;
    let mut child = lab.command(&NEW).spawn().unwrap();
    while changes < after_changes && child.try_wait().unwrap().is_none() {
        let now = listing();
        if now != seen {
            changes += 1;
            seen = now;
        }
    }
    child.kill().unwrap();
    let code = child.wait().unwrap().code();
    assert!(matches!(code, None | Some(0)), "it exited with {code:?}");
    code.is_none()
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_killed_export_neither_loses_nor_repeats() {
    let lab = Lab::new();
    lab.tree("t").nights(1..=1);
    lab.ingest("git:t", &["--no-manifests"]);
    // The first export to finish has only the head, so every night is owed only from then on.
    lab.ok(&NEW);
    for day in 2..=9 {
        lab.tree("t").nights(day..=day);
        lab.ingest("git:t", &["--no-manifests"]);
        let before = contents(lab.path("out"));
        // Each night is killed later. One that ends first is undone, and tried again with an earlier kill.
        let mut after_changes = day - 1;
        while !export_is_killed(&lab, after_changes) {
            after_changes -= 1;
            fs::remove_dir_all(lab.path("out")).unwrap();
            for (name, bytes) in &before {
                write(lab.path("out").join(name), bytes);
            }
        }
    }

    lab.ok(&NEW);
    let mut runs = published(&lab, "out");
    runs.sort_by_key(|run| (run.len(), run.clone()));
    assert_eq!(
        runs,
        [
            "1@01", "2@02", "3@03", "4@04", "5@05", "6@06", "7@07", "8@08", "9@09", "50@01",
            "60@01"
        ]
    );
    lab.ok(&["verify", "out"]);
}

#[test]
#[ignore = "slow; .ci/run starts it"]
fn a_damaged_export_or_report_is_written_again_on_a_quiet_night() {
    let lab = Lab::new();
    lab.tree("t").nights(1..=1);
    let pipeline = "sources = [{ from = 'git:t' }]\nreport = { to = 'out/site' }\n\
                    exports = [{ to = 'out/all', format = 'bundle' }, { to = 'out/new', format = 'bundle', new = true }]";
    lab.pipeline(0, pipeline, &[]);
    let whole = contents(lab.path("out"));
    let damages: [(&str, Option<&str>); 4] = [
        ("bundle-1.json", None),
        ("bundle-1.json", Some("{}")),
        ("index.json", Some("")),
        ("index.json", None),
    ];
    for (name, content) in damages {
        for path in [
            format!("out/all/{name}"),
            format!("out/new/000001/{name}"),
            "out/site/runs.html".into(),
        ] {
            match content {
                Some(content) => write(lab.path(&path), content),
                None => fs::remove_file(lab.path(&path)).unwrap(),
            }
        }
        lab.pipeline(0, pipeline, &[]).prints("Nothing new");
        assert!(contents(lab.path("out")) == whole, "{name} as {content:?}");
    }
}

#[test]
fn overlapping_runs_of_one_pipeline_all_succeed() {
    let lab = Lab::new();
    lab.tree("t").nights(1..=2);
    let pipeline = "sources = [{ from = 'git:t' }]\nreport = { to = 'site' }\n\
                    exports = [{ to = 'all', format = 'files' }, { to = 'out', format = 'bundle', new = true }]";
    write(lab.path("pipeline.toml"), pipeline);
    let runs: Vec<_> = (0..3)
        .map(|_| lab.command(&["run", "pipeline.toml"]).spawn().unwrap())
        .collect();
    runs.into_iter()
        .for_each(|run| drop(Said::from(run.wait_with_output().unwrap()).with_code(0)));
    assert_eq!(published(&lab, "out").len(), 3);
    assert_eq!(lab.json(&["verify", "all"])["faults"], json!([]));
}
