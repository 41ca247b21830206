//! A chart's geometry. `chart.svg` draws it, and tells its marks apart by shape as well as colour.

use serde::Serialize;

use super::axis::Axis;
use crate::model::states::Verdict;

/// The plot inside a view box of 440 by 344, which is small enough for its text to suit a phone.
pub const ACROSS: [f64; 2] = [66.0, 428.0];
pub const UPWARD: [f64; 2] = [296.0, 32.0];
const HEIGHT: f64 = 344.0;

#[derive(Serialize)]
pub struct Mark {
    pub x: f64,
    pub y: f64,
    /// It gives the shape and the colour. A mark without one takes those of its `style`.
    pub verdict: Option<Verdict>,
    pub style: usize,
    /// The ends of its interval.
    pub whisker: Option<[f64; 2]>,
    pub name: String,
    /// From the site's top, or a place on the same page.
    pub address: Option<String>,
}

#[derive(Serialize)]
pub struct Line {
    pub path: String,
    pub style: usize,
}

impl Line {
    pub fn through(places: &[(f64, f64)], style: usize) -> Self {
        let corners: String = places.iter().map(|(x, y)| format!(" {x} {y}")).collect();
        let path = format!("M{corners}");
        Self { path, style }
    }
}

/// A line's name, below the plot.
#[derive(Serialize)]
pub struct Key {
    pub y: f64,
    pub style: usize,
    pub rows: Vec<String>,
}

/// A point of a line.
#[derive(Serialize)]
pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub style: usize,
}

/// Some events of the page's list that are too near each other to have a label each.
#[derive(Serialize)]
pub struct Flag {
    pub places: Vec<f64>,
    /// Their numbers in the list.
    pub events: Vec<usize>,
}

#[derive(Default, Serialize)]
pub struct Chart {
    description: String,
    pub height: f64,
    pub x: Axis,
    pub y: Axis,
    /// The line on which two sides are equal.
    pub parity: Option<[f64; 4]>,
    pub lines: Vec<Line>,
    pub marks: Vec<Mark>,
    pub dots: Vec<Dot>,
    pub flags: Vec<Flag>,
    /// For `time-chart.js`, as JSON.
    pub data: Option<String>,
    pub keys: Vec<Key>,
}

impl Chart {
    pub fn new(description: &str, x: Axis, y: Axis) -> Self {
        Self {
            description: description.into(),
            height: HEIGHT,
            x,
            y,
            ..Self::default()
        }
    }

    /// Where a pair of values lies in the view box.
    pub fn place(&self, x: f64, y: f64) -> (f64, f64) {
        (self.x.position(x), self.y.position(y))
    }
}
