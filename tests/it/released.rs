//! What a release offered may be added to, but never lost.
//!
//! `PIN_RELEASE=path/to/kernlake` writes the list again from that binary.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::{EAGER, INDUCTOR, Lab, Said, entry, project, read_json};

const PINNED: &str = "fixtures/released.txt";

/// Run in this order, each with `--json`.
const COMMANDS: &[&str] = &[
    "run pipeline.toml",
    "run --source git:t --name t",
    "run --source nowhere",
    "run --source t --name strict --strict",
    "tables",
    "show a/torch/level1/1_P.py",
    "show level1/1",
    "show nothing",
    "compare a b",
    "compare a",
    "diff",
    "diff --fail-on-regression",
    "score eval.json --level 1 --host a",
    "score eval.json --level 2 --host a",
    "run --evals runs --level 1 --against t:a",
    "leaderboard",
    "changes",
    "changes --new --fail-on-regression",
    "note t:a Checked.",
    "export --to out",
    "verify out",
    "report --to site",
    "verify",
    "repair",
    "forget runs",
    "log",
    "gc --keep 1 --grace 0s",
];

/// The keys of these objects are not promised. They are data, such as paths, or belong to the stored format.
const OPAQUE: &[&str] = &["files", "current.json $.tables", "$.copy_of_snapshot"];

fn flags(lab: &Lab, surface: &mut BTreeSet<String>) {
    let overview = lab.ok(&["--help"]).out;
    let listed = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1);
    let commands = listed
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.split(' ').nth(2));
    for command in commands.filter(|command| !["", "help"].contains(command)) {
        let help = lab.ok(&[command, "-h"]).out;
        for line in help
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with('-'))
        {
            let spellings = line.split([' ', ',']).filter(|word| !word.is_empty());
            for flag in spellings.take_while(|word| word.starts_with('-')) {
                surface.insert(format!("flag {command} {flag}"));
            }
        }
    }
}

fn keys(place: &str, value: &Value, surface: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(members) => {
            if !OPAQUE.iter().any(|name| place.ends_with(name)) {
                members
                    .iter()
                    .for_each(|(key, member)| keys(&format!("{place}.{key}"), member, surface));
            }
            "object"
        }
        Value::Array(items) => {
            items
                .iter()
                .for_each(|item| keys(&format!("{place}[]"), item, surface));
            "list"
        }
        Value::String(_) => "text",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    surface.insert(place.into());
    if !value.is_null() {
        surface.insert(format!("{place} is {kind}"));
    }
}

fn two_nights(lab: &Lab) {
    let tree = lab.tree("t");
    tree.modules(3)
        .means("a", EAGER, &[1.0, 2.0, 3.0])
        .means("a", INDUCTOR, &[0.5, 2.0, 6.0]);
    tree.means("b", EAGER, &[2.0, 2.0]).commit(1);
    tree.entries(
        "a",
        EAGER,
        &[entry(20.0), entry(4.0), json!({ "mean": 1.0 })],
    )
    .commit(2);
    let sample =
        |id, is_correct| json!({ "sample_id": id, "correctness": is_correct, "runtime": 1.0 });
    let results = json!({ "1": [sample(0, true), sample(1, false)], "9": [sample(0, true)] });
    let pipeline =
        "sources = [{ from = 'git:t' }]\nexports = [{ to = 'nightly' }]\nreport = { to = 'site' }";
    lab.tree("")
        .write("eval.json", results.to_string())
        .write("runs/one/eval_results.json", results.to_string())
        .write("pipeline.toml", pipeline);
}

fn surface(lab: &Lab) -> BTreeSet<String> {
    let mut surface = BTreeSet::new();
    flags(lab, &mut surface);
    two_nights(lab);
    for command in COMMANDS {
        let arguments: Vec<&str> = command.split(' ').chain(["--json"]).collect();
        let said = Said::from(lab.command(&arguments).output().unwrap());
        surface.insert(format!("exit {command}: {}", said.code.unwrap()));
        if !said.out.is_empty() {
            keys(
                &format!("json {} $", arguments[0]),
                &said.json(),
                &mut surface,
            );
        }
    }
    for file in ["lake/current.json", "out/index.json"] {
        keys(
            &format!("json {file} $"),
            &read_json(lab.path(file)),
            &mut surface,
        );
    }
    let columns = "SELECT concat('column ', table_name, ' ', column_name, ' ', data_type) AS line \
                   FROM information_schema.columns WHERE table_name NOT LIKE 'stored_%' AND table_name NOT LIKE 'head_%'";
    for row in lab
        .ok(&["sql", "--format", "json", columns])
        .json()
        .as_array()
        .unwrap()
    {
        surface.insert(row["line"].as_str().unwrap().into());
    }
    surface
}

#[test]
fn every_released_flag_column_key_and_exit_code_is_still_there() {
    if let Ok(binary) = std::env::var("PIN_RELEASE") {
        let mut lab = Lab::new();
        lab.binary = binary;
        fs::write(
            project(PINNED),
            Vec::from_iter(surface(&lab)).join("\n") + "\n",
        )
        .unwrap();
    }
    let (pinned, offered) = (
        fs::read_to_string(project(PINNED)).unwrap(),
        surface(&Lab::new()),
    );
    let lost: Vec<&str> = pinned
        .lines()
        .filter(|line| !offered.contains(*line))
        .collect();
    assert!(
        lost.is_empty(),
        "these were released, and are gone:\n{}",
        lost.join("\n")
    );
}
