//! One generated kernel's result.

use jiter::JsonValue;
use serde::Serialize;

use super::keys::{self, Ids, Key, Names, Part};
use crate::base::limits;
use crate::model::conditions::Conditions;
use crate::parse::json::{self, number};
use crate::parse::stated::{self, UNIT_KEYS, Unit};

const PLAUSIBLE_MS: std::ops::RangeInclusive<f64> = 1e-6..=1e12;
const ID_FIELDS: [(&str, Part); 6] = [
    ("level", Part::Level),
    ("problem_id", Part::Problem),
    ("task_id", Part::Problem),
    ("sample_id", Part::Sample),
    ("solution_id", Part::Sample),
    ("evaluation_id", Part::Sample),
];
const NAME_FIELDS: [&str; 2] = ["problem_name", "problem"];
/// Where KernelBench's evaluation says what went wrong, in `metadata`.
const ERROR_FIELDS: [&str; 6] = [
    "compilation_error",
    "runtime_error",
    "cuda_error",
    "other_error",
    "error",
    "correctness_issue",
];

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Sample {
    /// Set if the results file states it.
    #[serde(skip)]
    pub level: Option<String>,
    pub problem_id: i64,
    /// Without its number, if the results file states it.
    #[serde(skip)]
    pub problem_name: Option<String>,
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
    /// What it states of its precision and of how it was timed.
    #[serde(skip)]
    pub conditions: Conditions,
}

fn member<'a, 'j>(object: &'a JsonValue<'j>, name: &str) -> Option<&'a JsonValue<'j>> {
    let JsonValue::Object(members) = object else {
        return None;
    };
    let (_, value) = members.iter().rfind(|(key, _)| key == name)?;
    Some(value).filter(|value| **value != JsonValue::Null)
}

fn wrong(sample: &JsonValue<'_>, name: &str, wanted: &str) -> String {
    let found =
        member(sample, name).map_or("missing".into(), |found| json::plain(found).to_string());
    format!(
        "`{name}` is {}, not {wanted}",
        String::from_iter(found.chars().take(40))
    )
}

fn flag(value: &JsonValue<'_>) -> Option<bool> {
    match value {
        JsonValue::Bool(flag) => Some(*flag),
        JsonValue::Str(text) => text.to_ascii_lowercase().parse().ok(),
        _ => None,
    }
}

fn whole(value: &JsonValue<'_>) -> Option<i64> {
    let is_whole = |number: &f64| {
        number.fract() == 0.0 && (0.0..=limits::EXACT_INTEGER as f64).contains(number)
    };
    number(value).filter(is_whole).map(|number| number as i64)
}

fn text(value: &JsonValue<'_>) -> Option<String> {
    match value {
        JsonValue::Str(text) if text.trim().is_empty() => None,
        JsonValue::Str(text) => Some(text.to_string()),
        other => Some(json::plain(other).to_string()),
    }
}

pub(super) fn looks_like_one(value: &JsonValue<'_>) -> bool {
    ["correctness", "compiled", "runtime"]
        .iter()
        .any(|name| member(value, name).is_some())
}

/// What a sample's own fields say of its level, problem and id.
pub(super) fn ids(sample: &JsonValue<'_>) -> Result<(Ids, Names), String> {
    let (mut ids, mut names) = (Ids::default(), Names::default());
    for (name, part) in ID_FIELDS {
        let Some(value) = member(sample, name) else {
            continue;
        };
        let spelled = text(value).unwrap_or_default();
        let key = Key::read(&spelled).unwrap_or_default();
        let level = keys::level_in(&spelled).filter(|_| part == Part::Level);
        // Some harnesses number their evaluations throughout, or give them names that say nothing.
        let stated: Vec<(Part, i64)> =
            match (whole(value).filter(|_| name != "evaluation_id"), level) {
                (Some(id), _) => vec![(part, id)],
                (None, Some((level, suffix))) => {
                    names.level_suffix = suffix;
                    vec![(part, level)]
                }
                _ if key.numbers.iter().any(|number| number.part == Some(part)) => {
                    names = names.or(&key.names);
                    key.numbers
                        .iter()
                        .filter_map(|number| Some((number.part?, number.value)))
                        .collect()
                }
                _ if name == "sample_id" => return Err(wrong(sample, name, "a whole number")),
                _ => Vec::new(),
            };
        for (part, id) in stated {
            ids = ids
                .and(part, id)
                .ok_or_else(|| format!("`{name}` names another {part} than its other fields"))?;
        }
    }
    names.problem = stated_name(sample).or(names.problem);
    Ok((ids, names))
}

/// The sample, then its `runtime_stats` and its `metadata`.
fn holders<'a, 'j>(sample: &'a JsonValue<'j>) -> impl Iterator<Item = &'a JsonValue<'j>> {
    [
        Some(sample),
        member(sample, "runtime_stats"),
        member(sample, "metadata"),
    ]
    .into_iter()
    .flatten()
}

fn stated_name(sample: &JsonValue<'_>) -> Option<String> {
    let mut fields =
        holders(sample).flat_map(|holder| NAME_FIELDS.map(|name| member(holder, name)));
    // A plain `name` may be anything's, unless it is a numbered module's.
    let names_module = |value: &&JsonValue<'_>| {
        text(value).is_some_and(|name| name.starts_with(char::is_numeric) && name.ends_with(".py"))
    };
    let found = fields
        .find_map(|field| field)
        .or(member(sample, "name").filter(names_module));
    let JsonValue::Str(spelled) = found? else {
        return None;
    };
    let name = crate::model::layout::file_name(spelled.trim());
    match Key::read(name) {
        Some(key) => key.names.problem,
        None => text(&JsonValue::Str(name.into())),
    }
}

fn stated_conditions(sample: &JsonValue<'_>) -> Conditions {
    let mut conditions = Conditions::default();
    for holder in holders(sample) {
        let JsonValue::Object(members) = holder else {
            continue;
        };
        for condition in members
            .iter()
            .filter_map(|(key, value)| stated::condition(key, value))
        {
            conditions = conditions.or(&condition);
        }
    }
    let of_dtype = holders(sample).find_map(|holder| stated::of_dtype(member(holder, "dtype")?));
    conditions.or(&Conditions {
        precision: of_dtype,
        ..Conditions::default()
    })
}

impl Sample {
    /// All but its ids, which may stand in the keys above it.
    pub(super) fn read(value: &JsonValue<'_>) -> Result<Self, String> {
        let unit = holders(value)
            .flat_map(|holder| UNIT_KEYS.map(|key| member(holder, key)))
            .flatten()
            .next();
        let unit = unit.map(Unit::read).transpose()?.unwrap_or_default();
        let time = |value: &JsonValue<'_>| number(value).map(|time| unit.to_ms(time));
        let own_flag = |name| {
            member(value, name)
                .and_then(flag)
                .ok_or_else(|| wrong(value, name, "true or false"))
        };
        let correct = own_flag("correctness")?;
        let runtime_ms = match member(value, "runtime").map(number) {
            None | Some(Some(-1.0)) => None,
            Some(Some(runtime)) if PLAUSIBLE_MS.contains(&unit.to_ms(runtime)) => {
                Some(unit.to_ms(runtime))
            }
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
            compiled: if member(value, "compiled").is_some() {
                own_flag("compiled")?
            } else {
                correct
            },
            correct,
            runtime_ms,
            std_ms: statistic("std")
                .and_then(time)
                .filter(|std| (0.0..=*PLAUSIBLE_MS.end()).contains(std)),
            trials: statistic("num_trials")
                .and_then(whole)
                .filter(|trials| *trials > 0),
            ref_runtime_ms: member(value, "ref_runtime")
                .and_then(time)
                .filter(|time| PLAUSIBLE_MS.contains(time)),
            hardware: statistic("hardware")
                .and_then(text)
                .or_else(|| text(metadata("hardware").or(member(value, "hardware"))?)),
            excessive_speedup: holders(value)
                .any(|holder| member(holder, "excessive_speedup").and_then(flag) == Some(true)),
            error: ERROR_FIELDS.iter().find_map(|name| text(metadata(name)?)),
            conditions: stated_conditions(value),
            ..Self::default()
        })
    }
}
