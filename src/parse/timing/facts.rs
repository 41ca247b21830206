//! What an entry records of its own timing, besides its numbers and its conditions.

use chrono::{DateTime, Utc};
use jiter::JsonValue;

use crate::base::digest::Digest;
use crate::base::time;
use crate::parse::json;

pub const TRIALS_KEY: &str = "trials_ms";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Facts {
    pub timed_at: Option<DateTime<Utc>>,
    pub module: Option<Digest>,
    pub compiled_graphs: Option<u32>,
    pub trials_ms: Vec<f64>,
}

impl Facts {
    pub const KEYS: [&str; 4] = ["timed_at", "module_sha256", "compiled_graphs", TRIALS_KEY];

    /// The error says what the value should have been.
    pub fn read(&mut self, key: &str, value: &JsonValue<'_>) -> Result<(), &'static str> {
        let text = match value {
            JsonValue::Str(text) => text.trim(),
            _ => "",
        };
        match key {
            "timed_at" => {
                self.timed_at = Some(
                    time::parse_time(text).map_err(|_| "a time such as 2026-03-05T08:38:15Z")?,
                );
            }
            "module_sha256" => {
                let digest = format!("sha256:{}", text.trim_start_matches("sha256:"));
                self.module = Some(digest.parse().map_err(|_| "64 hexadecimal digits")?);
            }
            "compiled_graphs" => {
                let count = json::number(value).and_then(|count| count.to_string().parse().ok());
                self.compiled_graphs = Some(count.ok_or("a whole number")?);
            }
            _ => self.trials_ms = times(value).ok_or("a list of times")?,
        }
        Ok(())
    }
}

fn times(value: &JsonValue<'_>) -> Option<Vec<f64>> {
    let JsonValue::Array(items) = value else {
        return None;
    };
    items
        .iter()
        .map(|item| json::number(item).filter(|time| time.is_finite() && *time >= 0.0))
        .collect()
}
