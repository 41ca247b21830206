//! The conditions that a timing file states about itself, beside its levels.

use jiter::JsonValue;

use crate::model::conditions::Conditions;
use crate::model::finding::{Code, FileFindings};
use crate::parse::json;
use crate::parse::stated::{self, UNIT_KEYS, Unit};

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
    has_other_unit: bool,
}

impl Metadata {
    /// Takes a top-level member that is no level, with its value as JSON text.
    pub fn add(&mut self, key: String, bytes: &[u8]) {
        let value = if bytes.len() <= LONGEST {
            json::document(bytes).ok()
        } else {
            None
        };
        let value = &value.unwrap_or(JsonValue::Null);
        match value {
            JsonValue::Object(members) if HOLDERS.contains(&&*key) => {
                for (name, value) in members.iter() {
                    if !self.read(name, value) {
                        self.unread.push(format!("{key}.{name}"));
                    }
                }
            }
            _ if HOLDERS.contains(&&*key) => self.unread.push(key),
            _ if !self.read(&key, value) => self.strays.push(key),
            _ => {}
        }
    }

    /// `false` for a key that states no condition, or a value that does not fit its key.
    fn read(&mut self, key: &str, value: &JsonValue<'_>) -> bool {
        if UNIT_KEYS.contains(&key) {
            self.has_other_unit |= Unit::read(value) != Ok(Unit::Milliseconds);
            return true;
        }
        let Some(stated) = stated::condition(key, value) else {
            return false;
        };
        let merged = self.conditions.clone().or(&stated);
        // Of two values for one fact, the second is reported as unread.
        let is_agreed = merged == stated.or(&self.conditions);
        self.conditions = merged;
        is_agreed
    }

    pub fn finish(self, findings: &mut FileFindings<'_>) -> Result<Conditions, String> {
        if self.has_other_unit {
            return Err(
                "states another `unit` than ms for all its entries; put the `unit` in each entry"
                    .into(),
            );
        }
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
        Ok(self.conditions)
    }
}
