//! Timing files to entries.

mod entry;
mod facts;
mod metadata;

use std::collections::BTreeMap;

pub use entry::{Entry, Numbers};
use jiter::{Jiter, JiterError, Peek};

use self::metadata::Metadata;
use super::json;
use crate::base::{limits, words};
use crate::model::conditions::Conditions;
use crate::model::finding::{Code, FileFindings};
use crate::model::names;

#[derive(Debug)]
pub struct Timed<'a> {
    /// The module's file name.
    pub problem: String,
    pub problem_id: Option<i64>,
    pub entry: Entry<'a>,
}

/// Levels and problems are sorted, so that the order of a file's keys changes nothing.
#[derive(Debug, Default)]
pub struct TimingFile<'a> {
    pub levels: BTreeMap<String, Vec<Timed<'a>>>,
    /// The problem keys that the parser met, less the repeats. Checked against the rows written.
    pub entries: i64,
    /// What its metadata states.
    pub conditions: Conditions,
}

/// Reads decoded text. The error is a phrase that follows the file's name.
pub fn parse<'a>(text: &'a str, findings: &mut FileFindings<'_>) -> Result<TimingFile<'a>, String> {
    let mut json = json::reader(text.as_bytes());
    let mut file = TimingFile::default();
    let mut metadata = Metadata::default();
    let read = match json.peek() {
        Ok(Peek::Object) => read_levels(&mut json, &mut file, &mut metadata),
        _ => match json.next_skip().and_then(|()| json.finish()) {
            Ok(()) => return Err("is JSON, but not an object of levels".into()),
            Err(error) => Err(error),
        },
    };
    read.map_err(|error| json::fault(text.as_bytes(), &error))?;

    if file.entries > limits::TIMING_ENTRIES {
        return Err(format!(
            "has more entries than the limit of {}",
            words::grouped(limits::TIMING_ENTRIES)
        ));
    }
    file.conditions = metadata.finish(findings)?;
    for (level, problems) in &mut file.levels {
        problems.sort_by(|a, b| (a.problem_id, &a.problem).cmp(&(b.problem_id, &b.problem)));
        problems.dedup_by(|repeat, first| {
            let is_repeat = repeat.problem == first.problem;
            if is_repeat {
                let cause = first.entry.merge_repeat(&repeat.entry);
                findings.about_entry(Code::RepeatedProblem, level, &first.problem, cause);
                file.entries -= 1;
            }
            is_repeat
        });
        for Timed { problem, entry, .. } in problems {
            if let Some((code, cause)) = &entry.fault {
                findings.about_entry(*code, level, problem, cause);
            }
            for cause in &entry.unread {
                findings.about_entry(Code::UnreadField, level, problem, cause);
            }
        }
    }
    if file.entries == 0 {
        findings.about_file(Code::EmptyFile, "holds no entry");
    }
    Ok(file)
}

fn read_levels<'a>(
    json: &mut Jiter<'a>,
    file: &mut TimingFile<'a>,
    metadata: &mut Metadata,
) -> Result<(), JiterError> {
    let mut next_level = json.known_object()?.map(str::to_owned);
    while let Some(level) = next_level {
        if level.starts_with("level") && json.peek()? == Peek::Object {
            let problems = file.levels.entry(level).or_default();
            let mut next_problem = json.known_object()?.map(last_component);
            while let Some(problem) = next_problem {
                file.entries += 1;
                if file.entries > limits::TIMING_ENTRIES {
                    return Ok(());
                }
                let problem_id = names::problem_id(&problem);
                problems.push(Timed {
                    problem,
                    problem_id,
                    entry: Entry::read(json)?,
                });
                next_problem = json.next_key()?.map(last_component);
            }
        } else {
            let start = json.current_index();
            json.next_skip()?;
            metadata.add(level, json.slice_to_current(start));
        }
        next_level = json.next_key()?.map(str::to_owned);
    }
    json.finish()
}

fn last_component(key: &str) -> String {
    let start = key
        .bytes()
        .rposition(|b| b == b'/' || b == b'\\')
        .map_or(0, |slash| slash + 1);
    if start == key.len() {
        key
    } else {
        &key[start..]
    }
    .to_owned()
}

#[cfg(test)]
mod tests;
