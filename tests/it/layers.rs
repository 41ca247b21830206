//! The stages of `src/` depend on each other in one direction, as `docs/development.md` says.

use std::fs;

use crate::support::{contents, project};

/// In the order of `lib.rs`.
fn stages() -> Vec<String> {
    let library = fs::read_to_string(project("src/lib.rs")).unwrap();
    library
        .lines()
        .filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'))
        .map(Into::into)
        .collect()
}

/// Each Rust file as its stage, its path and its text.
fn sources() -> Vec<(String, String, String)> {
    let files = contents(project("src")).into_iter();
    let files = files
        .filter(|(path, _)| path.ends_with(".rs") && !["lib.rs", "main.rs"].contains(&&**path));
    let source = |(path, bytes): (String, Vec<u8>)| {
        let (stage, _) = path
            .split_once('/')
            .unwrap_or_else(|| panic!("src/{path} belongs in a stage"));
        (stage.to_owned(), path, String::from_utf8(bytes).unwrap())
    };
    files.map(source).collect()
}

/// The first name of each path that starts with `crate::`.
fn stages_used(text: &str) -> Vec<&str> {
    let code = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    let heads = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split(',').collect(),
        None => vec![path],
    });
    heads
        .filter_map(|head| head.trim().split(|c: char| !c.is_alphanumeric()).next())
        .collect()
}

#[test]
fn a_stage_uses_only_those_before_it() {
    let stages = stages();
    // A stage's own tests may build their input with a later one.
    for (stage, path, text) in sources()
        .into_iter()
        .filter(|(_, path, _)| !path.ends_with("/tests.rs"))
    {
        let allowed = &stages[..=stages.iter().position(|name| *name == stage).unwrap()];
        for used in stages_used(&text) {
            assert!(
                allowed.iter().any(|name| name == used),
                "src/{path} uses {used:?}, which comes later"
            );
        }
    }
}

#[test]
fn only_jobs_start_a_transaction_and_only_the_command_line_prints_results() {
    for (stage, path, text) in sources() {
        assert!(
            stage == "jobs" || !text.contains("transact("),
            "src/{path} starts a transaction"
        );
        assert!(
            stage == "cli" || !text.contains("io::stdout") && !text.contains("println!("),
            "src/{path} prints"
        );
    }
}

#[test]
fn the_manual_lists_the_stages_in_their_order() {
    let manual = fs::read_to_string(project("docs/development.md")).unwrap();
    let listed = manual
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `")?.split_once("/` |")?.0));
    assert_eq!(listed.collect::<Vec<_>>(), stages());
}
