//! Reads KernelBench's `eval_results.json`: problem id to one sample, or to a list of them.

use std::collections::HashSet;

use jiter::JsonValue;
use serde::Serialize;

use crate::base::{limits, text};
use crate::parse::timing::{number, plain_json};

#[derive(Debug, PartialEq, Serialize)]
pub struct Sample {
    pub problem_id: i64,
    pub sample_id: i64,
    pub compiled: bool,
    pub correct: bool,
    /// `None` when it was not timed.
    pub runtime_ms: Option<f64>,
    pub hardware: Option<String>,
}

/// The error is a phrase that follows the file's name.
pub fn parse(source: &str) -> Result<Vec<Sample>, String> {
    let document = JsonValue::parse(source.as_bytes(), true)
        .map_err(|error| text::json_fault(source, error.index, &error.error_type))?;
    let JsonValue::Object(problems) = document else { return Err("is not an object of problem ids".into()) };
    let (mut samples, mut seen) = (Vec::new(), HashSet::new());
    for (key, value) in problems.iter() {
        let problem_id =
            key.trim().parse().map_err(|_| format!("has the key {key:?} where a problem id should be"))?;
        let listed = match value {
            JsonValue::Array(listed) => &listed[..],
            one => std::slice::from_ref(one),
        };
        for (position, value) in listed.iter().enumerate().filter(|(_, value)| **value != JsonValue::Null) {
            let sample = sample(problem_id, position, value)
                .map_err(|cause| format!("has a bad sample for problem {key}: {cause}"))?;
            if !seen.insert((problem_id, sample.sample_id)) {
                return Err(format!("has sample {} of problem {key} twice; keep one", sample.sample_id));
            }
            samples.push(sample);
        }
    }
    if samples.is_empty() { Err("holds no sample".into()) } else { Ok(samples) }
}

fn member<'a, 'j>(object: &'a JsonValue<'j>, name: &str) -> Option<&'a JsonValue<'j>> {
    let JsonValue::Object(members) = object else { return None };
    members
        .iter()
        .rfind(|(key, _)| key == name)
        .map(|(_, value)| value)
        .filter(|value| **value != JsonValue::Null)
}

fn sample(problem_id: i64, position: usize, value: &JsonValue<'_>) -> Result<Sample, String> {
    let wrong = |name: &str, wanted: &str| {
        let found: String = member(value, name)
            .map_or("missing".into(), |found| plain_json(found).to_string().chars().take(40).collect());
        format!("`{name}` is {found}, not {wanted}")
    };
    let flag = |name: &str| match member(value, name) {
        Some(JsonValue::Bool(flag)) => Ok(*flag),
        Some(JsonValue::Str(text)) if text.eq_ignore_ascii_case("true") => Ok(true),
        Some(JsonValue::Str(text)) if text.eq_ignore_ascii_case("false") => Ok(false),
        _ => Err(wrong(name, "true or false")),
    };
    let correct = flag("correctness")?;
    let sample_id = match member(value, "sample_id").map(number) {
        None => position as i64,
        Some(Some(id)) if id.fract() == 0.0 && (0.0..=limits::EXACT_INTEGER as f64).contains(&id) => {
            id as i64
        }
        Some(_) => return Err(wrong("sample_id", "a whole number")),
    };
    let runtime_ms = match member(value, "runtime").map(number) {
        None | Some(Some(-1.0)) => None,
        Some(Some(runtime)) if (1e-6..=1e12).contains(&runtime) => Some(runtime),
        // Nothing is worked out from an incorrect sample's time.
        Some(_) if !correct => None,
        Some(_) => return Err(wrong("runtime", "a positive number of milliseconds, or -1 for not timed")),
    };
    let hardware = ["runtime_stats", "metadata"].iter().find_map(|holder| {
        match member(member(value, holder)?, "hardware")? {
            JsonValue::Str(name) if !name.trim().is_empty() => Some(name.to_string()),
            _ => None,
        }
    });
    let compiled = if member(value, "compiled").is_some() { flag("compiled")? } else { correct };
    Ok(Sample { problem_id, sample_id, compiled, correct, runtime_ms, hardware })
}
