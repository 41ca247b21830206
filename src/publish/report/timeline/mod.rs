//! One problem over time: the versions of its module, what happened to it, and a chart for each mode.

mod events;
mod timing;
mod versions;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;

pub use self::events::EventSources;
pub use self::timing::PastTiming;
pub use self::versions::TipModule;
use self::versions::Version;
use super::chart::Chart;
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

#[derive(Serialize)]
struct Row<'a> {
    version: usize,
    timing: &'a PastTiming,
}

#[derive(Serialize)]
pub struct Timeline<'a> {
    earlier_names: BTreeSet<&'a str>,
    versions: Vec<Version<'a>>,
    events: Vec<Event>,
    /// Each line's style is its place in this list.
    labels: Vec<String>,
    /// Eager, and then from the fullest.
    charts: Vec<(&'a str, Chart)>,
    /// The newest first.
    rows: Vec<Row<'a>>,
    /// The cells of the others, as JSON.
    older_rows: Option<String>,
}

impl<'a> Timeline<'a> {
    /// `timings` are from the oldest.
    pub fn new(
        problem: &ProblemKey,
        timings: &'a [PastTiming],
        tip: Option<&'a TipModule>,
        sources: &EventSources<'_>,
    ) -> Self {
        let names_sources = sources.names_sources;
        let versions = versions::of(timings, tip);
        let mut events = sources.of(problem, timings);
        for version in versions.values() {
            if let (Some(at), Some(change)) = (version.first_seen, &version.change) {
                events.push(Event::new(at, Kind::Program, change));
            }
        }
        events.sort_by_key(|event| event.at);

        let row = |timing: &'a PastTiming| Row {
            version: versions[&*timing.code_key].number,
            timing,
        };
        let mut rows = Vec::from_iter(timings.iter().rev().map(row));
        let older = rows.split_off(rows.len().min(WRITTEN_ROWS));
        let older_rows = (!older.is_empty())
            .then(|| script_json(older.iter().map(|row| row.cells(names_sources)).collect()));

        let (labels, by_mode) = tracks(timings, names_sources);
        let mut charts = Vec::new();
        if let Some(scale) = Scale::of(
            by_mode.iter().flat_map(|(_, tracks)| tracks),
            "Mean time (ms, log scale)",
            " ms",
        ) {
            for (mode, tracks) in &by_mode {
                let description = format!("The times of {mode} on each host, by date");
                charts.push((
                    *mode,
                    scale.draw(&description, tracks, &events, Some(*mode)),
                ));
            }
        }
        Self {
            earlier_names: timings
                .iter()
                .map(|timing| &*timing.problem)
                .filter(|name| *name != problem.1)
                .collect(),
            versions: versions.into_values().collect(),
            events,
            labels,
            charts,
            rows,
            older_rows,
        }
    }
}

impl Row<'_> {
    /// As `problem.html` has them.
    fn cells(&self, names_sources: bool) -> serde_json::Value {
        let timing = self.timing;
        let host = if names_sources {
            format!("{}:{}", timing.source, timing.host)
        } else {
            timing.host.clone()
        };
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
            host,
            mean,
            day(timing.observed_at),
            mode_name(&timing.mode),
            interval.unwrap_or("–".into()),
            self.version.to_string(),
            timing.precision,
            timing.hardware.as_deref().unwrap_or("–"),
            short(&timing.revision),
        ])
    }
}

/// The labels of all lines, and each mode's lines.
fn tracks(timings: &[PastTiming], names_sources: bool) -> (Vec<String>, Vec<(&str, Vec<Track>)>) {
    let mut drawn = Vec::from_iter(
        timings
            .iter()
            .filter(|timing| timing.status == Status::Passed),
    );
    // A file whose name states no mode may be of any machine.
    let has_mode = |timing: &&PastTiming| timing.mode.parse::<Mode>().is_ok();
    if drawn.iter().any(has_mode) {
        drawn.retain(has_mode);
    }
    let mut lines: BTreeMap<&str, BTreeMap<String, Vec<&PastTiming>>> = BTreeMap::new();
    for timing in drawn {
        lines
            .entry(&timing.mode)
            .or_default()
            .entry(timing.label(names_sources))
            .or_default()
            .push(timing);
    }
    let labels = Vec::from_iter(BTreeSet::from_iter(
        lines.values().flat_map(BTreeMap::keys).cloned(),
    ));
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|(mode, lines)| {
        (
            *mode != Mode::EAGER.name(),
            Reverse(lines.values().map(Vec::len).sum::<usize>()),
        )
    });

    let track = |(label, timings): (String, Vec<&PastTiming>)| {
        let reading = |timing: &&PastTiming| {
            Some(Reading {
                at: timing.observed_at,
                value: timing.mean_ms?,
            })
        };
        // Times of different modules or GPUs do not compare, so no line joins them.
        let pieces = timings.chunk_by(|a, b| (&a.code_key, &a.gpu) == (&b.code_key, &b.gpu));
        Track {
            style: labels.binary_search(&label).unwrap_or_default(),
            label,
            pieces: pieces
                .map(|piece| piece.iter().filter_map(reading).collect())
                .collect(),
        }
    };
    let by_mode = lines
        .into_iter()
        .map(|(mode, lines)| (mode, lines.into_iter().map(track).collect()))
        .collect();
    (labels, by_mode)
}
