//! The conditions that a timing file states about itself, beside its levels.

use jiter::JsonValue;

use super::number;
use crate::model::conditions::{Conditions, Precision};
use crate::model::finding::{Code, FileFindings};

/// Top-level keys that plainly are no misspelt level.
const HOLDERS: [&str; 4] = ["meta", "metadata", "_meta", "_metadata"];

/// Anything longer is no list of conditions, and would take much memory to parse.
const LONGEST: usize = 1 << 20;

#[derive(Default)]
pub struct Metadata {
    conditions: Conditions,
    unread: Vec<String>,
    /// Keys that may be a level gone wrong.
    strays: Vec<String>,
}

impl Metadata {
    /// Takes a top-level member that is no level, with its value as JSON text.
    pub fn add(&mut self, key: String, json: &[u8]) {
        let value = &Some(json)
            .filter(|json| json.len() <= LONGEST)
            .and_then(|json| JsonValue::parse(json, true).ok())
            .unwrap_or(JsonValue::Null);
        match value {
            JsonValue::Object(members) if HOLDERS.contains(&&*key) => {
                for (name, value) in members.iter() {
                    if self.read(name, value).is_none() {
                        self.unread.push(format!("{key}.{name}"));
                    }
                }
            }
            _ if HOLDERS.contains(&&*key) => self.unread.push(key),
            _ if self.read(&key, value).is_none() => self.strays.push(key),
            _ => {}
        }
    }

    /// `None` for a key that states no condition, or a value that is none of its.
    fn read(&mut self, key: &str, value: &JsonValue<'_>) -> Option<()> {
        let text = match value {
            JsonValue::Str(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            _ => None,
        };
        let mut stated = Conditions::default();
        match key {
            "precision" => stated.precision = Some(Precision::as_written(&text?)),
            "hardware" => stated.hardware = Some(text?),
            "torch" | "torch_version" | "pytorch_version" => stated.torch = Some(text?),
            "cuda" | "cuda_version" => stated.cuda = Some(text?),
            "driver" | "driver_version" => stated.driver = Some(text?),
            "l2_cache" => stated.l2_cache = Some(text?.parse().ok()?),
            "warmups" | "num_warmup" => stated.warmups = Some(number(value)?.to_string().parse().ok()?),
            "timer" | "timing_method" => stated.timer = Some(text?),
            _ => return None,
        }
        stated.validate().ok()?;
        let merged = self.conditions.clone().or(&stated);
        // Of two values for one fact, the second is reported as unread.
        let is_agreed = merged == stated.or(&self.conditions);
        self.conditions = merged;
        is_agreed.then_some(())
    }

    pub fn finish(self, findings: &mut FileFindings<'_>) -> Conditions {
        let reports = [
            (Code::Metadata, self.unread, "is not read"),
            (Code::NotALevel, self.strays, "is no level with entries"),
        ];
        for (code, mut keys, cause) in reports.into_iter().filter(|(_, keys, _)| !keys.is_empty()) {
            keys.sort();
            keys.dedup();
            let keys = crate::base::words::some_of(keys.iter().map(|key| format!("{key:?}")), 5);
            findings.about_file(code, format!("the top-level key {keys} {cause}"));
        }
        self.conditions
    }
}
