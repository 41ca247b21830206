//! Dates as users type them and as manifests can hold them.

use std::time::Duration;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, SubsecRound, Utc};

use crate::base::error::{Error, Result};
use crate::base::network;

/// The time now, to the precision that files' names and manifests have.
pub fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(3)
}

/// Whether a manifest can spell this time, which needs a year of four digits.
pub fn is_plausible(time: &DateTime<Utc>) -> bool {
    (1..=9999).contains(&time.year())
}

/// A date, or a date and a time. Without an offset it is in UTC.
pub fn parse_time(text: &str) -> Result<DateTime<Utc>, String> {
    let text = text.trim().replacen(' ', "T", 1);
    let with_offset = DateTime::parse_from_rfc3339(&text).map(|time| time.to_utc());
    with_offset
        .or_else(|_| text.parse::<NaiveDateTime>().map(|time| time.and_utc()))
        .or_else(|_| {
            text.parse::<NaiveDate>()
                .map(|day| day.and_time(Default::default()).and_utc())
        })
        .ok()
        .filter(|time| {
            is_plausible(time) && text.find('-') == Some(4) && time.timestamp_subsec_millis() < 1000
        })
        .map(|time| time.trunc_subsecs(3))
        .ok_or_else(|| "write a date as 2026-03-05, or a time as 2026-03-05T08:38:15Z".into())
}

/// A day that stands where a revision could. No id has a hyphen.
pub fn parse_day(text: &str) -> Option<NaiveDate> {
    text.parse()
        .ok()
        .filter(|_| text.len() == "2026-03-05".len())
}

/// How long a server may be down before a request to it is given up.
pub fn patience() -> Result<Duration> {
    seconds_in("KERNLAKE_RETRY_SECONDS", 90.0)
}

/// A time that an environment variable sets.
pub fn seconds_in(variable: &str, default: f64) -> Result<Duration> {
    match network::setting(variable).map_or(Ok(default), |value| value.parse()) {
        Ok(seconds) if seconds > 0.0 && seconds <= 86_400.0 => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(Error::usage(format!(
            "{variable} is not a number of seconds, up to a day"
        ))),
    }
}
