//! Maps values to positions along one side of a chart, and chooses its ticks.

use chrono::{DateTime, Datelike, TimeZone, Utc};
use serde::Serialize;

const DAY: i64 = 86_400;
/// A log scale over a smaller ratio has evenly spaced ticks.
const NARROW: f64 = 5.0;
const LEAST_SPAN: f64 = 1.15;

#[derive(Serialize)]
pub struct Tick {
    at: f64,
    label: String,
}

#[derive(Default, Serialize)]
pub struct Axis {
    /// With its unit.
    label: &'static str,
    ticks: Vec<Tick>,
    /// The lowest and the highest value, and where they lie in the view box.
    pub ends: [f64; 2],
    positions: [f64; 2],
    is_log: bool,
}

fn tick_label(value: f64) -> String {
    // Through text, so that 0.30000000000000004 is 0.3.
    let value: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if value == 0.0 || (1e-3..1e5).contains(&value) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

/// The least of 1, 2 or 5 times a power of ten that is no smaller.
fn round_step(least: f64) -> f64 {
    let decade = 10f64.powf(least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|step| step * decade);
    steps.find(|step| *step >= least).unwrap_or(10.0 * decade)
}

/// Round moments with their labels, from about `first` to `last`. There are at most five.
fn time_ticks(first: i64, last: i64) -> Vec<(i64, String)> {
    let tick =
        |moment: DateTime<Utc>, form: &str| (moment.timestamp(), moment.format(form).to_string());
    let steps = [60, 600, 3600, 6 * 3600, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
    if let Some(step) = steps.into_iter().find(|step| last - first <= 4 * step) {
        let moments = (first / step..=last / step)
            .filter_map(|count| DateTime::from_timestamp(count * step, 0));
        return moments
            .map(|moment| tick(moment, if step < DAY { "%H:%M" } else { "%Y-%m-%d" }))
            .collect();
    }
    let [first, last] = [first, last].map(|end| {
        DateTime::from_timestamp(end, 0)
            .map_or(0, |moment| moment.year() * 12 + moment.month0() as i32)
    });
    let step = [1, 2, 3, 6]
        .into_iter()
        .find(|step| last - first <= 5 * step)
        .unwrap_or(((last - first) / 60 + 1) * 12);
    (first..=last)
        .filter(|month| month % step == 0)
        .map(|month| Utc.with_ymd_and_hms(month / 12, month as u32 % 12 + 1, 1, 0, 0, 0))
        .filter_map(|start| Some(tick(start.single()?, "%Y-%m")))
        .collect()
}

impl Axis {
    fn new(label: &'static str, ends: [f64; 2], positions: [f64; 2], is_log: bool) -> Self {
        Self {
            label,
            ticks: Vec::new(),
            ends,
            positions,
            is_log,
        }
    }

    fn with_ticks(mut self, values: impl Iterator<Item = f64>) -> Self {
        let [low, high] = self.ends;
        for value in values.filter(|value| (low * 0.999..=high * 1.001).contains(value)) {
            let (at, label) = (self.position(value), tick_label(value));
            self.ticks.push(Tick { at, label });
        }
        self
    }

    pub fn linear(label: &'static str, highest: f64, positions: [f64; 2]) -> Self {
        let step = round_step((highest / 6.0).max(1.0));
        let ticks = (0..=6).map(|index| f64::from(index) * step);
        Self::new(label, [0.0, highest], positions, false).with_ticks(ticks)
    }

    /// Spans `values`, which are positive.
    pub fn log(
        label: &'static str,
        values: impl IntoIterator<Item = f64>,
        positions: [f64; 2],
    ) -> Self {
        let (mut low, mut high) = (f64::MAX, f64::MIN_POSITIVE);
        for value in values {
            (low, high) = (low.min(value), high.max(value));
        }
        if high / low < NARROW {
            // A flat line is not blown up until its noise looks like a change.
            let margin = (LEAST_SPAN * low / high).sqrt().max(1.02);
            let (low, high) = (low / margin, high * margin);
            let step = round_step((high - low) / 5.0);
            let ticks = (0..=6).map(|index| ((low / step).ceil() + f64::from(index)) * step);
            return Self::new(label, [low, high], positions, true).with_ticks(ticks);
        }
        let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
        let steps: &[f64] = if (high / low).log10() < 2.5 {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        let decades = (first - 1..=last).step_by(((last - first).max(0) as usize / 8) + 1);
        let ticks =
            decades.flat_map(|decade| steps.iter().map(move |step| step * 10f64.powi(decade)));
        let margin = (high / low).powf(0.03);
        Self::new(label, [low / margin, high * margin], positions, true).with_ticks(ticks)
    }

    /// Spans two moments, in seconds since 1970.
    pub fn time([first, last]: [i64; 2], positions: [f64; 2]) -> Self {
        let margin = if first == last {
            DAY
        } else {
            ((last - first) / 20).max(60)
        };
        let (first, last) = (first - margin, last + margin);
        let label = if last - first <= DAY {
            "Recorded (time of day, UTC)"
        } else {
            "Recorded"
        };
        let mut axis = Self::new(label, [first as f64, last as f64], positions, false);
        for (moment, label) in time_ticks(first, last) {
            let at = axis.position(moment as f64);
            // A date is wide, and would be cut off at the right edge.
            if moment > first && at < positions[1] - 30.0 {
                axis.ticks.push(Tick { at, label });
            }
        }
        axis
    }

    /// To a tenth of a unit. A value outside the range lands on its edge.
    pub fn position(&self, value: f64) -> f64 {
        let scale = |value: f64| if self.is_log { value.ln() } else { value };
        let ([low, high], [from, to]) = (self.ends.map(scale), self.positions);
        let share = ((scale(value) - low) / (high - low)).clamp(0.0, 1.0);
        ((from + share * (to - from)) * 10.0).round() / 10.0
    }
}
