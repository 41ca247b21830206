//! Lines over time. The drawing is whole without a script, and carries its points, from which
//! `time-chart.js` reads out any of them and draws the chosen lines to their own scale.

use chrono::{DateTime, Utc};
use serde_json::json;

use super::axis::Axis;
use super::chart::{ACROSS, Chart, Dot, Flag, Line, UPWARD};
use super::event::Event;
use super::templates::script_json;
use crate::base::words::{day, three_digits};

/// In a fuller chart, only a point that no line reaches gets a dot.
const MOST_DOTS: usize = 150;
/// Events that are nearer than this share one label.
const FLAG_WIDTH: f64 = 46.0;
const SPARK_ACROSS: [f64; 2] = [2.0, 198.0];
const SPARK_UPWARD: [f64; 2] = [46.0, 2.0];

#[derive(Clone, Copy)]
pub struct Reading {
    pub at: DateTime<Utc>,
    pub value: f64,
}

pub struct Track {
    pub label: String,
    /// Its place in the page's legend.
    pub style: usize,
    /// No line joins one piece to the next.
    pub pieces: Vec<Vec<Reading>>,
}

/// What the charts of one page share.
pub struct Scale {
    label: &'static str,
    /// What follows a value.
    unit: &'static str,
    span: [i64; 2],
    ends: [f64; 2],
}

impl Scale {
    /// `None` if there is nothing to draw.
    pub fn of<'a>(
        tracks: impl IntoIterator<Item = &'a Track>,
        label: &'static str,
        unit: &'static str,
    ) -> Option<Self> {
        let mut readings = tracks
            .into_iter()
            .flat_map(|track| track.pieces.iter().flatten());
        let first = readings.next()?;
        let (mut span, mut ends) = ([first.at.timestamp(); 2], [first.value; 2]);
        for Reading { at, value } in readings {
            span = [span[0].min(at.timestamp()), span[1].max(at.timestamp())];
            ends = [ends[0].min(*value), ends[1].max(*value)];
        }
        Some(Self {
            label,
            unit,
            span,
            ends,
        })
    }

    /// It flags the `events` that concern `mode`, or with `None` all of them.
    pub fn draw(
        &self,
        description: &str,
        tracks: &[Track],
        events: &[Event],
        mode: Option<&str>,
    ) -> Chart {
        let x = Axis::time(self.span, ACROSS);
        let mut chart = Chart::new(description, x, Axis::log(self.label, self.ends, UPWARD));
        let points: usize = pieces(tracks).map(|(piece, _)| piece.len()).sum();
        for (piece, style) in pieces(tracks) {
            let places = places(piece, &chart.x, &chart.y);
            if piece.len() > 1 {
                chart.lines.push(Line::through(&places, style));
            }
            if piece.len() == 1 || points <= MOST_DOTS {
                let dots = places.into_iter().map(|(x, y)| Dot { x, y, style });
                chart.dots.extend(dots);
            }
        }
        for (number, event) in (1..).zip(events) {
            if mode.is_some_and(|mode| !event.concerns(mode)) {
                continue;
            }
            let x = chart.x.position(event.at.timestamp() as f64);
            match chart.flags.last_mut() {
                Some(flag) if x - flag.places[0] < FLAG_WIDTH => {
                    flag.places.push(x);
                    flag.events.push(number);
                }
                _ => chart.flags.push(Flag {
                    places: vec![x],
                    events: vec![number],
                }),
            }
        }
        chart.data = Some(self.data(&chart, tracks));
        chart
    }

    fn data(&self, chart: &Chart, tracks: &[Track]) -> String {
        let point = |&Reading { at, value }: &Reading| {
            let x = chart.x.position(at.timestamp() as f64);
            let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(value);
            json!([x, rounded, three_digits(value), day(at)])
        };
        let track = |track: &Track| {
            let pieces = track
                .pieces
                .iter()
                .map(|piece| Vec::from_iter(piece.iter().map(point)));
            json!({ "label": track.label, "style": track.style, "pieces": Vec::from_iter(pieces) })
        };
        let tracks = Vec::from_iter(tracks.iter().map(track));
        script_json(json!({ "unit": self.unit, "ends": chart.y.ends, "tracks": tracks }))
    }

    /// For a box of 200 by 48, with no axes.
    pub fn sparklines(&self, tracks: &[Track]) -> Vec<Line> {
        let x = Axis::time(self.span, SPARK_ACROSS);
        let y = Axis::log("", self.ends, SPARK_UPWARD);
        pieces(tracks)
            .map(|(piece, style)| Line::through(&places(piece, &x, &y), style))
            .collect()
    }
}

/// Each with its track's style.
fn pieces(tracks: &[Track]) -> impl Iterator<Item = (&Vec<Reading>, usize)> {
    tracks
        .iter()
        .flat_map(|track| track.pieces.iter().map(|piece| (piece, track.style)))
}

fn places(piece: &[Reading], x: &Axis, y: &Axis) -> Vec<(f64, f64)> {
    let place = |one: &Reading| (x.position(one.at.timestamp() as f64), y.position(one.value));
    piece.iter().map(place).collect()
}
