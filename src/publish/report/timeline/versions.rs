//! The versions of a problem's program, and how each differs from the one before.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::timing::PastTiming;

#[derive(Deserialize)]
pub struct TipModule {
    pub source: String,
    pub level: String,
    pub problem: String,
    pub code_digest: Option<String>,
    module_inputs: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Version<'a> {
    pub number: usize,
    has_module: bool,
    inputs: Option<&'a str>,
    pub change: Option<String>,
    /// Both are `None` for today's program, if nobody has timed it.
    pub first_seen: Option<DateTime<Utc>>,
    last_seen: Option<DateTime<Utc>>,
    timings: usize,
}

/// By their code keys, from the one that was timed first.
pub fn of<'a>(
    timings: &'a [PastTiming],
    tip: Option<&'a TipModule>,
) -> IndexMap<&'a str, Version<'a>> {
    let mut versions = IndexMap::<&str, Version<'_>>::new();
    for timing in timings {
        let version = versions.entry(&timing.code_key).or_insert(Version {
            has_module: timing.has_module,
            inputs: timing.timed_inputs.as_deref(),
            first_seen: Some(timing.observed_at),
            ..Version::default()
        });
        version.last_seen = Some(timing.observed_at);
        version.timings += 1;
    }
    if let Some(tip) = tip
        && let Some(code) = &tip.code_digest
    {
        versions.entry(code).or_insert(Version {
            has_module: true,
            inputs: tip.module_inputs.as_deref(),
            ..Version::default()
        });
    }
    let (mut follows_a_module, mut last_inputs) = (false, None);
    for (number, version) in (1..).zip(versions.values_mut()) {
        version.number = number;
        if version.has_module && follows_a_module {
            version.change = Some(change(last_inputs, version.inputs));
        }
        follows_a_module |= version.has_module;
        last_inputs = version.inputs.or(last_inputs);
    }
    versions
}

fn change(old: Option<&str>, new: Option<&str>) -> String {
    let (old, new) = match (old, new) {
        (_, None) => return "the code changed, and its inputs cannot be read".into(),
        (None, _) => return "the code changed, and its earlier inputs cannot be read".into(),
        (Some(old), Some(new)) if old == new => {
            return "the code changed, and the inputs stayed".into();
        }
        (Some(old), Some(new)) => (old, new),
    };
    let [old_words, new_words] =
        [old, new].map(|inputs| Vec::from_iter(inputs.split(|c: char| !c.is_alphanumeric())));
    let differing: BTreeSet<_> = old_words
        .iter()
        .zip(&new_words)
        .filter(|(old, new)| old != new)
        .collect();
    let is_float = |word: &str| word.starts_with("fp") || word.starts_with("bf");
    match differing
        .first()
        .filter(|_| differing.len() == 1 && old_words.len() == new_words.len())
    {
        Some((old, new)) if old.parse::<u64>().is_ok() => format!("resized from {old} to {new}"),
        Some((old, new)) if is_float(old) && is_float(new) => {
            format!("the precision changed from {old} to {new}")
        }
        _ => format!("the inputs changed from {old} to {new}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_change_of_module_is_put_in_words() {
        for (old, new, words) in [
            (
                "fp32[2048,2048], fp32[2048,8]",
                "fp32[4096,4096], fp32[4096,8]",
                "resized from 2048 to 4096",
            ),
            (
                "fp32[2,3]",
                "fp32[4,6]",
                "the inputs changed from fp32[2,3] to fp32[4,6]",
            ),
            (
                "fp32[2]",
                "int64[2]",
                "the inputs changed from fp32[2] to int64[2]",
            ),
            (
                "fp32[2]",
                "fp32[2]",
                "the code changed, and the inputs stayed",
            ),
            (
                "fp16[2]",
                "fp32[2]",
                "the precision changed from fp16 to fp32",
            ),
        ] {
            assert_eq!(super::change(Some(old), Some(new)), words);
        }
    }
}
