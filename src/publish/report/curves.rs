//! fast_p against its threshold, with a curve for each experiment.

use minijinja::context;

use super::axis::Axis;
use super::chart::{ACROSS, Chart, Key, Line, UPWARD};
use super::templates;
use crate::analysis::score::scoring::Share;
use crate::base::error::{Context, Result};
use crate::base::words::printable;

const SPEEDUPS: [f64; 2] = [0.01, 10.0];
const STEPS: u32 = 300;
const KEY_HEIGHT: f64 = 20.0;
/// A longer name runs on in a further row.
const KEY_CHARACTERS: usize = 48;

/// The speedups at which a curve is worked out.
pub fn thresholds() -> Vec<f64> {
    let [low, high] = SPEEDUPS;
    (0..=STEPS)
        .map(|step| low * (high / low).powf(f64::from(step) / f64::from(STEPS)))
        .collect()
}

pub struct Curves(pub(super) Chart);

impl Curves {
    /// `shares` are by curve, and then by threshold.
    pub fn new(title: &str, shares: &[Share], name: impl Fn(&Share) -> String) -> Self {
        let x = Axis::log("Speedup threshold p (×, log scale)", SPEEDUPS, ACROSS);
        let highest = shares
            .iter()
            .map(|share| (share.share * 10.0).ceil() * 10.0)
            .fold(10.0, f64::max);
        let y = Axis::linear("fast_p (% of problems)", highest, UPWARD);
        let mut chart = Chart::new(&printable(title), x, y);
        let (even, right) = (chart.x.position(1.0), chart.x.position(SPEEDUPS[1]));
        chart.parity = Some([even, UPWARD[0], even, UPWARD[1]]);
        for (style, curve) in shares.chunk_by(|a, b| a.p < b.p).enumerate() {
            let corner = |share: &Share| chart.place(share.p, share.share * 100.0);
            let mut corners = Vec::from_iter(curve.iter().map(corner));
            corners.dedup_by_key(|(_, y)| *y);
            let (left, top) = corners[0];
            let steps = corners[1..].iter().map(|(x, y)| format!("H{x}V{y}"));
            let path = format!("M{left} {top}{}H{right}", String::from_iter(steps));
            chart.lines.push(Line { path, style });
            let name = name(&curve[0]);
            let rows = Vec::from_iter(
                textwrap::wrap(&printable(&name), KEY_CHARACTERS)
                    .iter()
                    .map(ToString::to_string),
            );
            let y = chart.height + KEY_HEIGHT / 2.0;
            chart.height += KEY_HEIGHT * rows.len() as f64;
            chart.keys.push(Key { y, style, rows });
        }
        Self(chart)
    }

    /// As an SVG file of its own.
    pub fn file(&self) -> Result<String> {
        let templates = templates::environment()?;
        let svg = templates
            .get_template("chart.svg")
            .and_then(|template| template.render(context! { chart => self.0, is_alone => true }));
        svg.context("cannot draw the chart")
    }
}
