//! One problem over time: the versions of its module, what happened to it, and a chart for each mode.

mod events;
mod timing;
mod versions;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use minijinja::{Value, context};
use serde_json::json;

pub use self::events::EventSources;
pub use self::timing::PastTiming;
pub use self::versions::TipModule;
use super::event::{Event, Kind};
use super::pages::ProblemKey;
use super::templates::{mode_name, script_json};
use super::time_chart::{Reading, Scale, Track};
use crate::analysis::record::interval_words;
use crate::base::words::{day, short, three_digits};
use crate::model::mode::Mode;
use crate::model::states::Status;

/// So many of the newest timings are written out as rows. The older ones are data, which takes a quarter of the room.
const WRITTEN_ROWS: usize = 100;

/// `timings` are from the oldest.
pub fn of(
    problem: &ProblemKey,
    timings: &[PastTiming],
    tip: Option<&TipModule>,
    sources: &EventSources<'_>,
) -> Value {
    let names_sources = sources.names_sources;
    let versions = versions::of(timings, tip);
    let mut events = sources.of(problem, timings);
    for version in versions.values() {
        if let (Some(at), Some(change)) = (version.first_seen, &version.change) {
            events.push(Event::new(at, Kind::Program, change));
        }
    }
    events.sort_by_key(|event| event.at);

    let (mut rows, mut older) = (Vec::new(), Vec::new());
    for timing in timings.iter().rev() {
        let version = versions[&*timing.code_key].number;
        if rows.len() < WRITTEN_ROWS {
            rows.push(context! { version, timing });
        } else {
            older.push(cells(timing, version, names_sources));
        }
    }
    let older_rows = (!older.is_empty()).then(|| script_json(older.into()));

    let (labels, by_mode) = tracks(timings, names_sources);
    let all_tracks = by_mode.iter().flat_map(|(_, tracks)| tracks);
    let mut charts = Vec::new();
    if let Some(scale) = Scale::of(all_tracks, "Mean time (ms, log scale)", " ms") {
        for (mode, tracks) in &by_mode {
            let description = format!("The times of {mode} on each host, by date");
            charts.push((mode, scale.draw(&description, tracks, &events, Some(*mode))));
        }
    }
    let names = timings.iter().map(|timing| &timing.problem);
    let earlier_names = BTreeSet::from_iter(names.filter(|name| **name != problem.1));
    let versions = Vec::from_iter(versions.values());
    context! { earlier_names, versions, events, labels, charts, rows, older_rows }
}

/// As `problem.html` has them.
fn cells(timing: &PastTiming, version: usize, names_sources: bool) -> serde_json::Value {
    let mean = match (timing.status, timing.mean_ms.map(three_digits)) {
        (Status::Passed, Some(mean)) => mean,
        (status @ (Status::Incomplete | Status::Withdrawn), Some(mean)) => {
            format!("{mean} {status}")
        }
        (status, _) => status.to_string(),
    };
    let interval = interval_words([timing.ci95_low_ns, timing.ci95_high_ns])
        .filter(|_| timing.status == Status::Passed);
    json!([
        timing.host_name(names_sources),
        mean,
        day(timing.observed_at),
        mode_name(&timing.mode),
        interval.unwrap_or("–".into()),
        version.to_string(),
        timing.precision,
        timing.hardware.as_deref().unwrap_or("–"),
        short(&timing.revision),
    ])
}

/// The labels of all lines, whose places are their styles, and each mode's lines: eager, and then from the fullest.
fn tracks(timings: &[PastTiming], names_sources: bool) -> (Vec<String>, Vec<(&str, Vec<Track>)>) {
    let mut drawn = Vec::from_iter(timings.iter().filter(|one| one.status == Status::Passed));
    // A file whose name states no mode may be of any machine.
    let has_mode = |timing: &&PastTiming| timing.mode.parse::<Mode>().is_ok();
    if drawn.iter().any(has_mode) {
        drawn.retain(has_mode);
    }
    let label = |timing: &&PastTiming| timing.label(names_sources);
    let labels = Vec::from_iter(BTreeSet::from_iter(drawn.iter().map(label)));
    let by_mode = drawn.into_iter().into_group_map_by(|one| one.mode.as_str());
    let mut by_mode = Vec::from_iter(by_mode);
    by_mode.sort_by_key(|(mode, all)| (*mode != Mode::EAGER.name(), Reverse(all.len()), *mode));

    let mut modes = Vec::new();
    for (mode, timings) in by_mode {
        let mut tracks = Vec::new();
        for (label, timings) in BTreeMap::from_iter(timings.into_iter().into_group_map_by(label)) {
            // Times of different modules or GPUs do not compare, so no line joins them.
            let pieces = timings.chunk_by(|a, b| (&a.code_key, &a.gpu) == (&b.code_key, &b.gpu));
            tracks.push(Track {
                style: labels.binary_search(&label).unwrap_or_default(),
                label,
                pieces: pieces.map(readings).collect(),
            });
        }
        modes.push((mode, tracks));
    }
    (labels, modes)
}

fn readings(timings: &[&PastTiming]) -> Vec<Reading> {
    let reading = |timing: &&PastTiming| {
        let (at, value) = (timing.observed_at, timing.mean_ms?);
        Some(Reading { at, value })
    };
    timings.iter().filter_map(reading).collect()
}
