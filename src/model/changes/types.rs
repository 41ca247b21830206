//! A series of timings, and a change in one.

use serde::Serialize;

#[derive(Clone, Debug)]
pub struct Point {
    /// The index of the recording revision, in time order.
    pub sitting: usize,
    /// The logarithm of the mean without its stalled trials, which makes equal ratios equal distances.
    pub value: f64,
    /// An index into the list of condition sets.
    pub conditions: u32,
    /// It changes when the series is renamed, or its module edited.
    pub stretch: u32,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub host: String,
    pub mode: String,
    pub family: String,
    /// In time order. There may be gaps.
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Slower,
    Faster,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub series: usize,
    /// The index of the first point at the new level.
    pub point: usize,
    pub before_ms: f64,
    pub after_ms: f64,
    /// Whether it crept there and did not step.
    pub gradual: bool,
    /// The first point that was back at the old level.
    pub back_at: Option<usize>,
    /// The `point` of the earlier change that this one takes back.
    pub undoes: Option<usize>,
    /// Whether it moved with one of its pools.
    pub(super) pooled: bool,
    pub(super) onset: Onset,
    /// The sitting that confirmed it.
    pub confirmed: usize,
}

/// When a change began, in sittings: most likely at `likeliest`, but surely after `after` and by `by`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Onset {
    pub after: usize,
    pub likeliest: usize,
    pub by: usize,
}

impl Direction {
    pub(super) fn of(shift: f64) -> Self {
        if shift > 0.0 {
            Self::Slower
        } else {
            Self::Faster
        }
    }

    pub(super) fn sign(self) -> f64 {
        if self == Self::Slower { 1.0 } else { -1.0 }
    }
}

impl Change {
    /// Whether a point may have been the first at the new level.
    pub fn may_begin_at(&self, point: &Point) -> bool {
        self.onset.after < point.sitting && point.sitting <= self.onset.by
    }

    pub fn ratio(&self) -> f64 {
        self.after_ms / self.before_ms
    }

    pub(super) fn direction(&self) -> Direction {
        Direction::of(self.after_ms - self.before_ms)
    }
}
