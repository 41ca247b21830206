use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::base::text;
use crate::model::finding::Finding;
use crate::model::states::Status;

const GOOD: &str = r#""mean": 2.5, "std": 0.1, "min": 2.4, "max": 3, "num_trials": 100"#;

fn read(text: &str) -> Result<(TimingFile<'_>, Vec<Finding>), String> {
    let mut findings = FileFindings::new("f.json");
    parse(text, &mut findings).map(|file| (file, findings.finish()))
}

fn with_entry<T>(entry: &str, look: impl FnOnce(&Entry<'_>) -> T) -> T {
    let text = format!(r#"{{"level1": {{"1_A.py": {entry}}}}}"#);
    look(&read(&text).unwrap().0.levels["level1"][0].entry)
}

fn changed(from: &str, to: &str) -> String {
    format!("{{{}}}", GOOD.replacen(from, to, 1))
}

#[test]
fn each_entry_earns_its_status() {
    use Status::{Failed, Incomplete, Invalid, Passed};
    let rounded = r#"{"mean": 462, "std": 0.07, "min": 462, "max": 462, "num_trials": 100}"#;
    for (entry, status, cause) in [
        (&*changed("0.1", "0"), Passed, ""),
        (rounded, Passed, ""),
        ("null", Failed, "null"),
        (r#""CUDA out of memory""#, Failed, "an error"),
        (r#"{"error": "boom", "mean": null}"#, Failed, "an error"),
        (
            r#"{"mean": 33179.26}"#,
            Incomplete,
            "no std, min, max, num_trials",
        ),
        (&changed("0.1", "null"), Incomplete, "no std"),
        (&changed("2.5", "NaN"), Invalid, "`mean` is \"NaN\""),
        (&changed("3", "Infinity"), Invalid, "`max` is \"Infinity\""),
        (&changed("3", "-Infinity"), Invalid, "not a finite number"),
        (&changed("3", "1e999"), Invalid, "not a finite number"),
        (&changed("2.5", "\"2,5\""), Invalid, "not a finite number"),
        (&changed("2.5", "true"), Invalid, "not a finite number"),
        (&changed("2.5", "-1"), Invalid, "not positive"),
        (
            &changed("2.4", "1e-9"),
            Invalid,
            "shorter than a nanosecond",
        ),
        (&changed("0.1", "-0.1"), Invalid, "negative"),
        (&changed("3", "9e7"), Invalid, "longer than a day"),
        (&changed("2.5", "2.3"), Invalid, "below `min`"),
        (&changed("2.5", "3.1"), Invalid, "above `max`"),
        (&changed("100", "0"), Invalid, "no count of trials"),
        (&changed("100", "99.5"), Invalid, "no count of trials"),
        (
            &changed("100", "123456789012345678901234567890"),
            Invalid,
            "no count of trials",
        ),
        (
            &changed("100", "100, \"mean\": 2.6"),
            Invalid,
            "given twice",
        ),
        ("{}", Invalid, "no `mean`"),
        ("[2.5]", Invalid, "not an object"),
        ("2.5", Invalid, "not an object"),
    ] {
        let (found, fault) = with_entry(entry, |entry| (entry.status, entry.fault.clone()));
        assert_eq!(found, status, "{entry}");
        assert!(
            fault.map_or(String::new(), |fault| fault.1).contains(cause),
            "{entry}"
        );
    }
}

#[test]
fn numbers_may_be_spelled_as_scripts_spell_them() {
    let clean = with_entry(&changed("", ""), |entry| entry.numbers);
    for entry in [
        changed("100", "100.0"),
        changed("100", "\"100\""),
        changed("2.5", "\" 2.5\""),
        changed("2.5", "25E-1"),
    ] {
        assert_eq!(
            with_entry(&entry, |entry| (entry.status, entry.numbers)),
            (Status::Passed, clean),
            "{entry}"
        );
    }
}

#[test]
fn other_fields_are_kept_in_one_order() {
    let entry = changed(
        "100",
        r#"100, "z": [NaN], "hardware": 7, "device": "cuda:0", "a": {"y": 1, "x": 2}"#,
    );
    let extra = with_entry(&entry, |entry| entry.extra.clone());
    assert_eq!(
        extra.as_deref(),
        Some(r#"{"a":{"x":2,"y":1},"hardware":7,"z":["NaN"]}"#)
    );
}

#[test]
fn a_repeated_problem_is_one_run_and_invalid_if_it_differs() {
    let (same, other) = (changed("", ""), changed("2.5", "2.6"));
    let text = format!(
        r#"{{"level1": {{"1_A.py": {same}, "x/1_A.py": {same}, "2_B.py": {same}}}, "level1": {{"x\\2_B.py": {other}}}}}"#
    );
    let (file, findings) = read(&text).unwrap();
    let runs: Vec<_> = file.levels["level1"]
        .iter()
        .map(|timed| (&*timed.problem, timed.entry.status))
        .collect();
    assert_eq!(
        runs,
        [("1_A.py", Status::Passed), ("2_B.py", Status::Invalid)]
    );
    assert_eq!(file.entries, 2);
    assert_eq!(
        findings
            .iter()
            .map(|finding| finding.code)
            .collect::<Vec<_>>(),
        [Code::RepeatedProblem; 2]
    );
}

#[test]
fn keys_that_are_no_level_are_reported() {
    let (file, findings) = read(r#"{"meta": {"torch": "2.9", "by": "cron"}, "Level2": {"1_A.py": null}, "level3": null, "level_tk": {"0_A.py": null}}"#).unwrap();
    assert_eq!(file.levels.keys().collect::<Vec<_>>(), ["level_tk"]);
    assert_eq!(
        (findings[0].code, file.conditions.torch),
        (Code::Metadata, Some("2.9".into()))
    );
    assert_eq!(
        findings[1].line(),
        r#"f.json: the top-level key "Level2", "level3" is no level with entries"#
    );
}

#[test]
fn a_file_that_is_not_json_is_named_with_its_place() {
    let deep = format!(r#"{{"level1": {{"1_A.py": {{"x": {}"#, "[".repeat(100_000));
    for (text, cause) in [
        (
            "{\"level1\": {\n  \"1_A.py\": {\"mean\": 2",
            "is cut off: its JSON ends early at line 2, column 22",
        ),
        (
            "{\"level1\": {},\n}",
            "is not JSON: trailing comma at line 2, column 1",
        ),
        ("{} {}", "trailing characters"),
        ("[]", "is JSON, but not an object of levels"),
        (&deep, "is nested deeper than the limit"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

fn entry() -> impl Strategy<Value = String> {
    let value = prop_oneof![
        "[1-9]",
        "-?[0-9]\\.[0-9]{1,3}(e-?[0-9]{1,3})?",
        "NaN|null|true|\\[\\]|\\{\\}|\"[a-z0-9.]{0,3}\""
    ];
    let field = (
        "mean|std|min|max|num_trials|hardware|device|error|other",
        value,
    )
        .prop_map(|(name, value)| format!("\"{name}\": {value}"));
    let object = proptest::collection::vec(field, 0..8)
        .prop_map(|fields| format!("{{{}}}", fields.join(",")));
    prop_oneof![object, Just(changed("", "")), "null|\"oom\"|7"]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn entries_in_equal_rows_out_in_any_order(entries in proptest::collection::vec((1..3, 1..12, entry()), 0..20)) {
        let member = |(level, id, entry): &(i32, i32, String)| format!("\"level{level}\": {{\"{id}_P.py\": {entry}}}");
        let forward = format!("{{{}}}", entries.iter().map(member).collect::<Vec<_>>().join(","));
        let backward = format!("\r\n{{\t{} }}", entries.iter().rev().map(member).collect::<Vec<_>>().join(" ,\n"));
        let distinct: std::collections::HashSet<_> = entries.iter().map(|(level, id, _)| (level, id)).collect();
        let rows = |text: &str| {
            let (file, _) = read(text).unwrap();
            assert_eq!(file.entries as usize, distinct.len());
            let row = |timed: &Timed<'_>| (timed.problem.clone(), timed.entry.status, timed.entry.numbers);
            file.levels.values().flatten().map(row).collect::<Vec<_>>()
        };
        prop_assert_eq!(rows(&forward).len(), distinct.len());
        prop_assert_eq!(rows(&forward), rows(&backward));
    }

    #[test]
    fn a_damaged_file_gives_its_rows_or_a_cause(edits in proptest::collection::vec((any::<usize>(), any::<u8>()), 1..6), cut in 0..400usize) {
        let mut bytes = format!(r#"{{"level1": {{"1_Ä.py": {{{GOOD}, "x": [1, {{"y": "\u00e9"}}]}}, "2_B.py": null}}}}"#).into_bytes();
        let length = bytes.len();
        edits.into_iter().for_each(|(at, byte)| bytes[at % length] = byte);
        bytes.truncate(cut);
        let rows = text::decode(&bytes).and_then(|text| read(&text).map(|(file, _)| (file.entries, file.levels.values().flatten().count())));
        match rows {
            Ok((entries, rows)) => prop_assert_eq!(entries as usize, rows),
            Err(cause) => prop_assert!(cause.starts_with("is "), "{}", cause),
        }
    }
}
