//! One problem over time: the versions of its module, what happened to it, and a chart for each mode.

mod events;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use self::events::Event;
pub use self::events::Happenings;
use super::axis::Axis;
use super::chart::{ACROSS, Chart, Flag, Line, Mark, UPWARD};
use crate::base::words::{day, three_digits};
use crate::model::mode::Mode;
use crate::model::states::Status;

/// Rows of history on one problem's page.
const MOST_ROWS: usize = 500;
/// In a fuller chart, only the ends of each line and the timings that something happened to get a mark.
const MOST_MARKS: usize = 150;
/// Flags that are nearer than this share one label.
const FLAG_WIDTH: f64 = 30.0;

#[derive(Serialize, Deserialize)]
pub struct Timing {
    pub source: String,
    pub revision: String,
    pub observed_at: DateTime<Utc>,
    pub recorded_at: Option<DateTime<Utc>>,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem_id: Option<i64>,
    pub problem: String,
    pub status: Status,
    pub hardware: Option<String>,
    pub precision: String,
    /// As its series has it.
    pub precision_key: String,
    pub mean_ms: Option<f64>,
    pub ci95_low_ns: Option<i64>,
    pub ci95_high_ns: Option<i64>,
    #[serde(skip_serializing)]
    pub measurement_id: Option<String>,
    #[serde(skip_serializing)]
    pub code_key: String,
    #[serde(skip_serializing)]
    timed_inputs: Option<String>,
    #[serde(skip_serializing)]
    has_module: bool,
    #[serde(skip_serializing)]
    gpu: Option<String>,
    #[serde(skip_serializing)]
    environment_digest: Option<String>,
    #[serde(skip_serializing)]
    l2_cache: Option<String>,
    #[serde(skip_serializing)]
    warmups: Option<u32>,
    #[serde(skip_serializing)]
    timer: Option<String>,
}

impl Timing {
    pub fn has_passed(&self) -> bool {
        matches!(self.status, Status::Passed | Status::Withdrawn)
    }

    /// Its line's name, within a mode.
    fn label(&self, names_sources: bool) -> String {
        let source = if names_sources {
            format!("{}:", self.source)
        } else {
            String::new()
        };
        let precision = match self.precision.as_str() {
            "fp32" => String::new(),
            "unknown" => " (unknown precision)".into(),
            other => format!(" ({other})"),
        };
        format!("{source}{}{precision}", self.host)
    }
}

#[derive(Serialize)]
struct Version<'a> {
    number: usize,
    has_module: bool,
    inputs: Option<&'a str>,
    /// How it differs from the one before.
    change: Option<String>,
    first_seen: DateTime<Utc>,
    last_seen: DateTime<Utc>,
    timings: usize,
}

#[derive(Serialize)]
struct Row<'a> {
    /// Its place among all the timings, which a mark links to.
    index: usize,
    version: usize,
    timing: &'a Timing,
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
    total: usize,
}

impl<'a> Timeline<'a> {
    /// `timings` are from the oldest.
    pub fn new(
        problem: &(String, String),
        timings: &'a [Timing],
        happenings: &Happenings<'_>,
        names_sources: bool,
    ) -> Self {
        let versions = versions(timings);
        let mut events = happenings.of(problem, timings, names_sources);
        events.extend(versions.values().filter_map(|version| {
            Some(Event::of_module(
                version.first_seen,
                version.change.as_ref()?,
            ))
        }));
        events.sort_by_key(|event| event.at);
        let rows = timings.iter().enumerate().rev().take(MOST_ROWS);
        let rows = rows
            .map(|(index, timing)| Row {
                index,
                version: versions[&*timing.code_key].number,
                timing,
            })
            .collect();

        let drawn: Vec<Point<'_>> = timings
            .iter()
            .enumerate()
            .filter(|(_, timing)| timing.status == Status::Passed)
            .filter_map(|(index, timing)| {
                Some(Point {
                    index,
                    timing,
                    mean_ms: timing.mean_ms?,
                    label: timing.label(names_sources),
                })
            })
            .collect();
        let labels = Vec::from_iter(BTreeSet::from_iter(
            drawn.iter().map(|point| point.label.clone()),
        ));
        let mut modes = Vec::from_iter(BTreeSet::from_iter(
            drawn.iter().map(|point| &*point.timing.mode),
        ));
        modes.sort_by_cached_key(|mode| {
            (
                *mode != Mode::EAGER.name(),
                Reverse(
                    drawn
                        .iter()
                        .filter(|point| point.timing.mode == *mode)
                        .count(),
                ),
            )
        });
        let drawing = Drawing {
            points: &drawn,
            timings,
            labels: &labels,
            events: &events,
        };
        let charts = modes
            .into_iter()
            .map(|mode| (mode, drawing.chart(mode)))
            .collect();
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
            total: timings.len(),
        }
    }
}

/// By their code keys, from the one that was timed first.
fn versions(timings: &[Timing]) -> IndexMap<&str, Version<'_>> {
    let mut versions: IndexMap<&str, Version<'_>> = IndexMap::new();
    for timing in timings {
        if !versions.contains_key(&*timing.code_key) {
            let inputs = timing.timed_inputs.as_deref();
            let before = versions
                .values()
                .rfind(|before| before.has_module && timing.has_module);
            let version = Version {
                number: versions.len() + 1,
                has_module: timing.has_module,
                inputs,
                change: before.map(|before| module_change(before.inputs, inputs)),
                first_seen: timing.observed_at,
                last_seen: timing.observed_at,
                timings: 0,
            };
            versions.insert(&timing.code_key, version);
        }
        let version = &mut versions[&*timing.code_key];
        (version.last_seen, version.timings) = (timing.observed_at, version.timings + 1);
    }
    versions
}

fn module_change(old: Option<&str>, new: Option<&str>) -> String {
    let (Some(old), Some(new)) = (old, new) else {
        return "the module changed".into();
    };
    let [old_words, new_words] =
        [old, new].map(|inputs| Vec::from_iter(inputs.split(|c: char| !c.is_alphanumeric())));
    let differing: BTreeSet<_> = old_words
        .iter()
        .zip(&new_words)
        .filter(|(old, new)| old != new)
        .collect();
    match differing.first() {
        _ if old == new => "the code changed, and the inputs stayed".into(),
        Some((old, new))
            if differing.len() == 1
                && old_words.len() == new_words.len()
                && old.parse::<u64>().is_ok() =>
        {
            format!("resized from {old} to {new}")
        }
        _ => format!("the inputs changed from {old} to {new}"),
    }
}

struct Point<'a> {
    index: usize,
    timing: &'a Timing,
    mean_ms: f64,
    label: String,
}

/// What the charts of one problem share, their scales included.
struct Drawing<'a> {
    points: &'a [Point<'a>],
    timings: &'a [Timing],
    labels: &'a [String],
    events: &'a [Event],
}

impl Drawing<'_> {
    fn chart(&self, mode: &str) -> Chart {
        let ends = [self.timings.first(), self.timings.last()]
            .map(|end| end.map_or(0, |timing| timing.observed_at.timestamp()));
        let y = Axis::log(
            "Mean time (ms, log scale)",
            self.points.iter().map(|point| point.mean_ms),
            UPWARD,
        );
        let mut chart = Chart::new(
            format!("The times of {mode} on each host, by date"),
            Axis::time(ends, ACROSS),
            y,
        );
        let mut lines: BTreeMap<&String, Vec<&Point<'_>>> = BTreeMap::new();
        for point in self.points.iter().filter(|point| point.timing.mode == mode) {
            lines.entry(&point.label).or_default().push(point);
        }
        let is_crowded = lines.values().map(Vec::len).sum::<usize>() > MOST_MARKS;
        let notable: BTreeSet<usize> = self
            .events
            .iter()
            .flat_map(|event| event.timings.iter().copied())
            .collect();
        for (label, points) in lines {
            let style = self.labels.binary_search(label).unwrap_or_default();
            let place = |point: &Point<'_>| {
                (
                    chart
                        .x
                        .position(point.timing.observed_at.timestamp() as f64),
                    chart.y.position(point.mean_ms),
                )
            };
            // Times of different modules or GPUs do not compare, so no line joins them.
            for piece in points.chunk_by(|a, b| {
                (&a.timing.code_key, &a.timing.gpu) == (&b.timing.code_key, &b.timing.gpu)
            }) {
                if piece.len() > 1 {
                    let corners: String = piece
                        .iter()
                        .map(|point| place(point))
                        .map(|(x, y)| format!(" {x} {y}"))
                        .collect();
                    chart.lines.push(Line {
                        path: format!("M{corners}"),
                        style,
                    });
                }
                for (number, point) in piece.iter().enumerate() {
                    if !is_crowded
                        || number == 0
                        || number + 1 == piece.len()
                        || notable.contains(&point.index)
                    {
                        chart.marks.push(self.mark(point, place(point), style));
                    }
                }
            }
        }
        chart.flags = self.flags(mode, &chart.x);
        chart
    }

    fn mark(&self, point: &Point<'_>, (x, y): (f64, f64), style: usize) -> Mark {
        let has_row = point.index + MOST_ROWS >= self.timings.len();
        Mark {
            x,
            y,
            verdict: None,
            style,
            whisker: None,
            name: format!(
                "{}, {}: {} ms",
                point.label,
                day(point.timing.observed_at),
                three_digits(point.mean_ms)
            ),
            address: Some(if has_row {
                format!("#timing-{}", point.index)
            } else {
                "#versions".into()
            }),
        }
    }

    fn flags(&self, mode: &str, x: &Axis) -> Vec<Flag> {
        let (mut flags, mut labelled) = (Vec::<Flag>::new(), None::<usize>);
        for (number, event) in (1..)
            .zip(self.events)
            .filter(|(_, event)| event.modes.is_empty() || event.modes.contains(mode))
        {
            let x = x.position(event.at.timestamp() as f64);
            match labelled
                .map(|index| &mut flags[index])
                .filter(|last| x - last.x < FLAG_WIDTH)
            {
                Some(last) => {
                    last.label = format!("{}+", last.label.trim_end_matches('+'));
                    flags.push(Flag {
                        x,
                        label: String::new(),
                    });
                }
                None => {
                    labelled = Some(flags.len());
                    flags.push(Flag {
                        x,
                        label: number.to_string(),
                    });
                }
            }
        }
        flags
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
        ] {
            assert_eq!(super::module_change(Some(old), Some(new)), words);
        }
    }
}
