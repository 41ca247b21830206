//! One generated kernel's result.

use jiter::JsonValue;
use serde::Serialize;

use super::keys::{self, Ids, Part};
use crate::base::limits;
use crate::parse::timing::{number, plain_json};

const PLAUSIBLE_MS: std::ops::RangeInclusive<f64> = 1e-6..=1e12;
const ID_FIELDS: [(&str, Part); 6] = [
    ("level", Part::Level),
    ("problem_id", Part::Problem),
    ("task_id", Part::Problem),
    ("sample_id", Part::Sample),
    ("solution_id", Part::Sample),
    ("evaluation_id", Part::Sample),
];
/// Where KernelBench's evaluation says what went wrong, in `metadata`.
const ERROR_FIELDS: [&str; 6] =
    ["compilation_error", "runtime_error", "cuda_error", "other_error", "error", "correctness_issue"];

#[derive(Debug, PartialEq, Serialize)]
pub struct Sample {
    /// Set if the results file states it.
    #[serde(skip)]
    pub level: Option<String>,
    pub problem_id: i64,
    pub sample_id: i64,
    pub compiled: bool,
    pub correct: bool,
    /// `None` when it was not timed.
    pub runtime_ms: Option<f64>,
    pub std_ms: Option<f64>,
    pub trials: Option<i64>,
    pub ref_runtime_ms: Option<f64>,
    pub hardware: Option<String>,
    pub excessive_speedup: bool,
    pub error: Option<String>,
}

fn member<'a, 'j>(object: &'a JsonValue<'j>, name: &str) -> Option<&'a JsonValue<'j>> {
    let JsonValue::Object(members) = object else { return None };
    let (_, value) = members.iter().rfind(|(key, _)| key == name)?;
    Some(value).filter(|value| **value != JsonValue::Null)
}

fn wrong(sample: &JsonValue<'_>, name: &str, wanted: &str) -> String {
    let found = member(sample, name).map_or("missing".into(), |found| plain_json(found).to_string());
    format!("`{name}` is {}, not {wanted}", String::from_iter(found.chars().take(40)))
}

fn flag(value: &JsonValue<'_>) -> Option<bool> {
    match value {
        JsonValue::Bool(flag) => Some(*flag),
        JsonValue::Str(text) => text.to_ascii_lowercase().parse().ok(),
        _ => None,
    }
}

fn whole(value: &JsonValue<'_>) -> Option<i64> {
    let is_whole =
        |number: &f64| number.fract() == 0.0 && (0.0..=limits::EXACT_INTEGER as f64).contains(number);
    number(value).filter(is_whole).map(|number| number as i64)
}

fn text(value: &JsonValue<'_>) -> Option<String> {
    match value {
        JsonValue::Str(text) if text.trim().is_empty() => None,
        JsonValue::Str(text) => Some(text.to_string()),
        other => Some(plain_json(other).to_string()),
    }
}

pub(super) fn looks_like_one(value: &JsonValue<'_>) -> bool {
    ["correctness", "compiled", "runtime"].iter().any(|name| member(value, name).is_some())
}

pub(super) fn ids(sample: &JsonValue<'_>) -> Result<Ids, String> {
    let mut ids = Ids::default();
    for (name, part) in ID_FIELDS {
        let Some(value) = member(sample, name) else { continue };
        let spelled = text(value).and_then(|text| keys::numbers(&text)).unwrap_or_default();
        // Some harnesses number their evaluations throughout, or give them names that say nothing.
        let stated: Vec<(Part, i64)> = match whole(value).filter(|_| name != "evaluation_id") {
            Some(id) => vec![(part, id)],
            None if spelled.iter().any(|number| number.part == Some(part)) => {
                spelled.iter().filter_map(|number| Some((number.part?, number.value))).collect()
            }
            None if name == "sample_id" => return Err(wrong(sample, name, "a whole number")),
            None => Vec::new(),
        };
        for (part, id) in stated {
            ids = ids
                .and(part, id)
                .ok_or_else(|| format!("`{name}` names another {part} than its other fields"))?;
        }
    }
    Ok(ids)
}

impl Sample {
    pub(super) fn read(
        value: &JsonValue<'_>,
        level: Option<i64>,
        problem_id: i64,
        sample_id: i64,
    ) -> Result<Self, String> {
        let own_flag =
            |name| member(value, name).and_then(flag).ok_or_else(|| wrong(value, name, "true or false"));
        let correct = own_flag("correctness")?;
        let runtime_ms = match member(value, "runtime").map(number) {
            None | Some(Some(-1.0)) => None,
            Some(Some(runtime)) if PLAUSIBLE_MS.contains(&runtime) => Some(runtime),
            // Nothing is worked out from an incorrect sample's time.
            Some(_) if !correct => None,
            Some(_) => {
                return Err(wrong(
                    value,
                    "runtime",
                    "a positive number of milliseconds, or -1 for not timed",
                ));
            }
        };
        let statistic = |name: &str| member(member(value, "runtime_stats")?, name);
        let metadata = |name: &str| member(member(value, "metadata")?, name);
        Ok(Self {
            level: level.map(keys::level_name),
            problem_id,
            sample_id,
            compiled: if member(value, "compiled").is_some() { own_flag("compiled")? } else { correct },
            correct,
            runtime_ms,
            std_ms: statistic("std").and_then(number).filter(|std| (0.0..=*PLAUSIBLE_MS.end()).contains(std)),
            trials: statistic("num_trials").and_then(whole).filter(|trials| *trials > 0),
            ref_runtime_ms: member(value, "ref_runtime")
                .and_then(number)
                .filter(|time| PLAUSIBLE_MS.contains(time)),
            hardware: statistic("hardware").and_then(text).or_else(|| metadata("hardware").and_then(text)),
            excessive_speedup: metadata("excessive_speedup").and_then(flag).unwrap_or_default(),
            error: ERROR_FIELDS.iter().find_map(|name| text(metadata(name)?)),
        })
    }
}
