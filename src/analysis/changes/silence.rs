//! Hosts that have stopped timing some mode.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use crate::analysis::series::Measurements;
use crate::model::news::{Item, Slowdown};

const SILENT_GAPS: i32 = 3;
/// How many of the latest gaps show a habit.
const RECENT_GAPS: usize = 20;
/// Fewer gaps than this show a habit only if most of them are within a tenth of the usual one.
const MANY_GAPS: usize = 8;
/// Enough for a week of hourly timings.
const RECENT_POINTS: usize = 200;
/// Timings that come in minutes apart are one sitting, or a replay, and show no habit.
const SHORTEST_GAP: TimeDelta = TimeDelta::hours(1);
const WEEK: TimeDelta = TimeDelta::weeks(1);

#[derive(Serialize)]
pub struct Silent {
    pub source: String,
    pub host: String,
    pub modes: Vec<String>,
    pub last_measured_at: DateTime<Utc>,
    pub usual_gap_hours: f64,
    #[serde(skip)]
    pub item: Item,
}

pub fn silent_hosts(source: &str, measured: &Measurements<'_>, now: DateTime<Utc>) -> Vec<Silent> {
    let mut dates: BTreeMap<(&str, &str), BTreeSet<DateTime<Utc>>> = BTreeMap::new();
    let mut last_names = BTreeMap::new();
    for (series, subject) in measured.series.iter().zip(&measured.subjects) {
        let recent = series
            .points
            .iter()
            .rev()
            .take(RECENT_POINTS)
            .map(|point| measured.sittings[point.sitting].at);
        dates
            .entry((&series.host, &series.mode))
            .or_default()
            .extend(recent);
        // Under the name that it was last timed by, a rename is no news.
        if subject.is_measured
            && let Some(last) = series.points.last()
        {
            last_names
                .entry((&*series.host, &*series.mode))
                .or_insert(measured.host_of(last));
        }
    }

    let mut hosts: BTreeMap<&str, Silent> = BTreeMap::new();
    for ((host, mode), last_name) in last_names {
        let dates = Vec::from_iter(dates[&(host, mode)].iter().rev().copied());
        let Some(usual) = usual_gap(&dates).filter(|usual| is_silent(&dates, *usual, now)) else {
            continue;
        };
        let silent = hosts.entry(host).or_insert_with(|| Silent {
            source: source.into(),
            host: host.into(),
            modes: Vec::new(),
            last_measured_at: dates[0],
            usual_gap_hours: usual.as_seconds_f64() / 3600.0,
            item: Item {
                key: format!("{last_name} is silent"),
                ..Item::default()
            },
        });
        silent.modes.push(mode.into());
        silent
            .item
            .extent
            .insert(format!("{mode} since {}", dates[0]), Slowdown::default());
        if dates[0] >= silent.last_measured_at {
            silent.last_measured_at = dates[0];
            silent.usual_gap_hours = usual.as_seconds_f64() / 3600.0;
            let first_missed = measured
                .sittings
                .iter()
                .find(|sitting| is_silent(&dates, usual, sitting.at));
            silent.item.known_since = first_missed.map(|sitting| sitting.revision.ingested_at);
        }
    }
    hosts.into_values().collect()
}

/// `dates` has the newest first. `None` for a host that was only timed now and then.
fn usual_gap(dates: &[DateTime<Utc>]) -> Option<TimeDelta> {
    let gaps = dates
        .windows(2)
        .map(|pair| pair[0] - pair[1])
        .filter(|gap| *gap >= SHORTEST_GAP);
    let mut gaps: Vec<TimeDelta> = gaps.take(RECENT_GAPS).collect();
    gaps.sort();
    let usual = *gaps.get(gaps.len() / 2)?;
    let regular = gaps
        .iter()
        .filter(|gap| (**gap - usual).abs() <= usual / 10)
        .count();
    let is_regular = regular >= 2 && 2 * regular > gaps.len();
    (is_regular || gaps.len() >= MANY_GAPS).then_some(usual)
}

/// A host that rests at weekends is not silent then, so the same hours of the week before must have had timings.
fn is_silent(dates: &[DateTime<Utc>], usual: TimeDelta, now: DateTime<Utc>) -> bool {
    let quiet = now - dates[0];
    if quiet < usual * SILENT_GAPS {
        return false;
    }
    let week_before = dates[0] - WEEK + usual / 2..now - WEEK - usual / 2;
    let shows_a_rhythm = quiet < WEEK
        && dates
            .last()
            .is_some_and(|oldest| *oldest <= week_before.start);
    !shows_a_rhythm
        || dates
            .iter()
            .filter(|date| week_before.contains(date))
            .count()
            >= 2
}
