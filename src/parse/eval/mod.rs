//! Reads `eval_results.json`. It holds samples, however its keys nest or spell level, problem and sample.

mod config;
mod keys;
mod sample;

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use jiter::JsonValue;

pub use self::config::Config;
use self::keys::{Ids, Key, Names, Number, Part};
pub use self::keys::{kernel_name, level_in_file_name};
pub use self::sample::Sample;
use super::json;

/// Keys that only wrap the samples.
const WRAPPERS: [&str; 6] = [
    "results",
    "eval_results",
    "evaluations",
    "levels",
    "problems",
    "samples",
];

/// Where in the file a value lies.
#[derive(Clone, Default)]
struct Place {
    /// As in `["3"][0]`.
    path: String,
    /// Those that the keys above it hold.
    numbers: Vec<Number>,
    names: Names,
    /// Its index, if it lies directly in a list.
    index: Option<usize>,
}

struct RawSample<'a, 'j> {
    place: Place,
    /// What the sample's own fields say.
    stated: Ids,
    value: &'a JsonValue<'j>,
}

impl RawSample<'_, '_> {
    /// If the numbers in its keys can be read as these parts.
    fn ids(&self, parts: &[Part]) -> Option<Ids> {
        self.stated.with(parts, &self.place.numbers)
    }
}

/// The error is a phrase that follows the file's name. A file may hold no sample yet.
pub fn parse(source: &str) -> Result<Vec<Sample>, String> {
    let document = json::document(source.as_bytes())?;
    if !matches!(document, JsonValue::Object(_) | JsonValue::Array(_)) {
        return Err("is not an object of problem ids, nor a list of samples".into());
    }
    let mut found = Vec::new();
    collect(&document, Place::default(), &mut found)?;

    // Samples that lie alike are read alike, so one of them can settle what a bare number means.
    let mut alike: BTreeMap<_, Vec<RawSample<'_, '_>>> = BTreeMap::new();
    for one in found {
        let labels = Vec::from_iter(one.place.numbers.iter().map(|number| number.part));
        let shape = (labels, one.place.index.is_some());
        alike.entry(shape).or_default().push(one);
    }
    let (mut samples, mut seen, mut counts) = (Vec::new(), HashSet::new(), HashMap::new());
    for group in alike.values() {
        let parts = reading(group)?;
        for one in group {
            let ids = one.ids(&parts).unwrap_or_default();
            let names = &one.place.names;
            let level = ids
                .get(Part::Level)
                .map(|level| keys::level_name(level, names.level_suffix.as_deref()));
            let problem_id = ids.get(Part::Problem).unwrap_or_default();
            let earlier: &mut usize = counts.entry((level.clone(), problem_id)).or_default();
            let position = one
                .place
                .index
                .filter(|_| parts.contains(&Part::Problem))
                .unwrap_or(*earlier);
            let sample_id = ids.get(Part::Sample).unwrap_or(position as i64);
            *earlier += 1;
            if !seen.insert((level.clone(), problem_id, sample_id)) {
                return Err(format!(
                    "has sample {sample_id} of problem {problem_id} twice; keep one"
                ));
            }
            let path = &one.place.path;
            let sample = Sample::read(one.value).map_err(|cause| {
                format!("has a bad sample at {path}, for problem {problem_id}: {cause}")
            })?;
            samples.push(Sample {
                level,
                problem_id,
                sample_id,
                problem_name: names.problem.clone(),
                ..sample
            });
        }
    }
    Ok(samples)
}

fn collect<'a, 'j>(
    value: &'a JsonValue<'j>,
    place: Place,
    found: &mut Vec<RawSample<'a, 'j>>,
) -> Result<(), String> {
    match value {
        JsonValue::Null => {}
        _ if sample::looks_like_one(value) => {
            let (stated, names) = sample::ids(value)
                .map_err(|cause| format!("has a bad sample at {}: {cause}", place.path))?;
            let place = Place {
                names: names.or(&place.names),
                ..place
            };
            found.push(RawSample {
                place,
                stated,
                value,
            });
        }
        JsonValue::Array(items) if place.index.is_none() => {
            for (index, item) in items.iter().enumerate() {
                let mut of_item = place.clone();
                of_item.path += &format!("[{index}]");
                of_item.index = Some(index);
                collect(item, of_item, found)?;
            }
        }
        JsonValue::Object(members) if !members.is_empty() || place.index.is_none() => {
            for (key, member) in members.iter() {
                collect(member, below(&place, key)?, found)?;
            }
        }
        _ => {
            return Err(format!(
                "has neither a sample nor a list of samples at {}",
                place.path
            ));
        }
    }
    Ok(())
}

fn below(place: &Place, key: &str) -> Result<Place, String> {
    let shown: String = key.chars().take(80).collect();
    let mut numbers = place.numbers.clone();
    let mut names = place.names.clone();
    match Key::read(key) {
        Some(more) => {
            names = more.names.or(&names);
            // `level1` may hold `level_1_problem_2`.
            let is_repeat =
                |number: &Number| number.part.is_some() && place.numbers.contains(number);
            numbers.extend(more.numbers.into_iter().filter(|number| !is_repeat(number)));
        }
        None if WRAPPERS.contains(&key) => {}
        None if place.path.is_empty() => {
            return Err(format!(
                "has the key {shown:?} where a problem id should be"
            ));
        }
        None => {
            return Err(format!(
                "has the key {shown:?} at {}, which is no id, in an object with no `correctness`",
                place.path
            ));
        }
    }
    let path = format!("{}[{shown:?}]", place.path);
    if numbers.len() > Part::ALL.len() {
        return Err(format!(
            "has more numbers in the keys of {path} than a level, a problem and a sample"
        ));
    }
    Ok(Place {
        path,
        numbers,
        names,
        index: None,
    })
}

/// The part that each number in the keys stands for.
fn reading(group: &[RawSample<'_, '_>]) -> Result<Vec<Part>, String> {
    let first = &group[0].place;
    let mut readings = keys::readings(&first.numbers, first.index.is_some());
    for one in group {
        readings.retain(|parts| one.ids(parts).is_some());
        if readings.is_empty() {
            return Err(format!(
                "has a sample at {} whose keys and fields name no problem, or disagree",
                one.place.path
            ));
        }
    }
    let support = |parts: &Vec<Part>| {
        let is_confirmed = |part: &&Part| group.iter().all(|one| one.stated.get(**part).is_some());
        let mut ids = group.iter().filter_map(|one| one.ids(parts));
        // Problems count from 1, and samples from 0.
        let has_problem_0 = ids.any(|ids| ids.get(Part::Problem) == Some(0));
        (parts.iter().filter(is_confirmed).count(), !has_problem_0)
    };
    let mut readings = readings.into_iter().max_set_by_key(support);
    if let [one, other, ..] = &readings[..] {
        let [one, other] = [one, other].map(|parts| parts.iter().join(" and "));
        return Err(format!(
            "is ambiguous at {}: its keys may be {one}, or {other}. Spell them as in level1, problem_2 and sample_0",
            first.path
        ));
    }
    Ok(readings.pop().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::parse;

    /// `S` stands for the fields of a sample.
    fn ids(json: &str) -> Result<String, String> {
        let samples = parse(&json.replace('S', r#""correctness": true"#))?;
        let ids = samples.iter().map(|one| {
            format!(
                "{}/{}/{}",
                one.level.as_deref().unwrap_or("-"),
                one.problem_id,
                one.sample_id
            )
        });
        Ok(Vec::from_iter(ids).join(" "))
    }

    #[test]
    fn keys_nest_and_are_spelled_in_many_ways() {
        for (json, expected) in [
            (r#"{"3": {S}, " 4": [null, {S}]}"#, "-/3/0 -/4/1"),
            (r#"{"3_0": {S}, "3_1": {S}}"#, "-/3/0 -/3/1"),
            (r#"{"3": {"0": {S}, "1": {S}}}"#, "-/3/0 -/3/1"),
            (r#"{"1": {"2": {"sample_id": 2, S}}}"#, "-/1/2"),
            (r#"{"1": {"2": {"sample_id": 0, S}}}"#, "level1/2/0"),
            (r#"{"1": {"2": [{S}]}, "2": {}}"#, "level1/2/0"),
            (r#"{"2_40_1": {S}}"#, "level2/40/1"),
            (r#"{"40_1": {S}}"#, "-/40/1"),
            (
                r#"{"level3-small": {"4": {S}}, "level3": {"4": {S}}}"#,
                "level3-small/4/0 level3/4/0",
            ),
            (
                r#"[{"level": "3_small", "problem_id": 4, S}]"#,
                "level3_small/4/0",
            ),
            (r#"{"level1": {"39_L2Norm_.py": {S}}}"#, "level1/39/0"),
            (r#"{"Level 2": {"52_Conv2d_3.py": {S}}}"#, "level2/52/0"),
            (
                r#"{"level2": {"level_2_problem_7_sample_1_kernel.py": {S}}}"#,
                "level2/7/1",
            ),
            (
                r#"{"L1P5": {"samples": [{S}, {S}]}}"#,
                "level1/5/0 level1/5/1",
            ),
            (r#"{"level1/19_ReLU.py": {"1": {S}}}"#, "level1/19/1"),
            (
                r#"{"results": [{"problem_id": 5, S}, {"problem_id": "6", S}, {"problem_id": 5, S}]}"#,
                "-/5/0 -/6/0 -/5/1",
            ),
            (
                r#"[{"task_id": "level_1_problem_9", "solution_id": "level_1_problem_9_solution_2", S}]"#,
                "level1/9/2",
            ),
            (
                r#"{"level3": [{"problem_id": 8, "level": 3, "evaluation_id": "a7f3", S}]}"#,
                "level3/8/0",
            ),
        ] {
            assert_eq!(ids(json).as_deref(), Ok(expected), "{json}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_contradictory_names_its_place() {
        for (json, cause) in [
            (
                r#"{"1": {"2": {S}}}"#,
                r#"ambiguous at ["1"]["2"]: its keys may be level and problem, or problem and sample"#,
            ),
            (
                r#"{"30": [{"problem_id": 4, S}]}"#,
                r#"at ["30"][0] whose keys and fields"#,
            ),
            (r#"{"level1": {"level2": {"3": {S}}}}"#, "disagree"),
            (r#"[{S}]"#, "at [0] whose keys and fields name no problem"),
            (r#"{"1_1_1_1": {S}}"#, "more numbers"),
            (r#"{"1": 5}"#, r#"list of samples at ["1"]"#),
            (r#"{"1": [{}]}"#, r#"list of samples at ["1"][0]"#),
            (r#"{"1": {"sample_id": 0.5, S}}"#, "`sample_id` is 0.5"),
        ] {
            let error = ids(json).unwrap_err();
            assert!(error.contains(cause), "{json}: {error}");
        }
    }
}
