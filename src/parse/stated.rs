//! What an entry, a sample or a whole file states about how it was timed.

use jiter::JsonValue;

use super::json;
use crate::model::conditions::{Conditions, Precision};

pub const UNIT_KEYS: [&str; 3] = ["unit", "units", "time_unit"];

/// The one condition that a member states. `None` for another key, or a value that is none of its.
pub fn condition(key: &str, value: &JsonValue<'_>) -> Option<Conditions> {
    let text = || match value {
        JsonValue::Str(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
        _ => None,
    };
    let mut stated = Conditions::default();
    match key {
        "precision" => stated.precision = Some(Precision::as_written(&text()?)),
        "hardware" => stated.hardware = Some(text()?),
        "torch" | "torch_version" | "pytorch_version" => stated.torch = Some(text()?),
        "cuda" | "cuda_version" => stated.cuda = Some(text()?),
        "driver" | "driver_version" => stated.driver = Some(text()?),
        "l2_cache" => stated.l2_cache = Some(text()?.parse().ok()?),
        "warmups" | "num_warmup" => {
            stated.warmups = Some(json::number(value)?.to_string().parse().ok()?)
        }
        "timer" | "timing_method" => stated.timer = Some(text()?),
        _ => return None,
    }
    stated.validate().ok()?;
    Some(stated)
}

/// The precision that a `dtype` implies, where none is stated. Float32 tensors may still be computed in tf32.
pub fn of_dtype(value: &JsonValue<'_>) -> Option<Precision> {
    let JsonValue::Str(name) = value else {
        return None;
    };
    name.parse().ok().filter(|dtype| *dtype != Precision::Fp32)
}

/// What the value of a condition must be. `None` for a key that other programs may use otherwise.
pub fn wanted(key: &str) -> Option<&'static str> {
    match key {
        "torch" | "cuda" | "driver" | "timer" => Some("a text of up to 100 characters"),
        "l2_cache" => Some("cold or warm"),
        "warmups" => Some("a whole number"),
        _ => None,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Unit {
    Seconds,
    #[default]
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl Unit {
    pub fn read(value: &JsonValue<'_>) -> Result<Self, String> {
        let name = match value {
            JsonValue::Str(name) => name.trim().to_lowercase(),
            JsonValue::Null => return Ok(Self::Milliseconds),
            _ => String::new(),
        };
        match name.as_str() {
            "s" | "sec" | "secs" | "second" | "seconds" => Ok(Self::Seconds),
            "ms" | "msec" | "millisecond" | "milliseconds" => Ok(Self::Milliseconds),
            "us" | "µs" | "μs" | "usec" | "microsecond" | "microseconds" => {
                Ok(Self::Microseconds)
            }
            "ns" | "nsec" | "nanosecond" | "nanoseconds" => Ok(Self::Nanoseconds),
            _ => {
                let shown: String = json::plain(value).to_string().chars().take(40).collect();
                Err(format!("`unit` is {shown}, not s, ms, us or ns"))
            }
        }
    }

    /// Moves the decimal point, since multiplying would turn 0.0041 s into 4.1000000000000005 ms.
    pub fn to_ms(self, time: f64) -> f64 {
        let exponent = match self {
            Self::Seconds => 3,
            Self::Milliseconds => return time,
            Self::Microseconds => -3,
            Self::Nanoseconds => -6,
        };
        format!("{time}e{exponent}").parse().unwrap_or(time)
    }
}
