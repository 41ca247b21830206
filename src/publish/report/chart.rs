//! The charts' geometry. `chart.svg` draws it, and tells verdicts apart by shape as well as colour.

use minijinja::context;
use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::templates;
use crate::analysis::compare::Comparison;
use crate::base::error::{Context, Result};
use crate::base::words::three_digits;
use crate::model::states::Verdict;

/// The plot inside a view box of 440 by 340, which is small enough for its text to suit a phone.
const ACROSS: [f64; 2] = [56.0, 428.0];
const UPWARD: [f64; 2] = [296.0, 30.0];

/// The speedups over which the fast_p curve is drawn.
pub const FAST_P_RANGE: [f64; 2] = [0.01, 10.0];

#[derive(Serialize)]
struct Mark {
    x: f64,
    y: f64,
    verdict: Verdict,
    /// The ends of its interval.
    whisker: Option<[f64; 2]>,
    tip: String,
}

#[derive(Serialize)]
pub struct Chart {
    description: String,
    across: [f64; 2],
    upward: [f64; 2],
    x: Axis,
    y: Axis,
    /// The line on which the two sides are equal.
    parity: [f64; 4],
    marks: Vec<Mark>,
    mark_scale: f64,
    curve: Option<String>,
}

impl Chart {
    fn new(description: String, x: Axis, y: Axis, parity: [f64; 4], marks: Vec<Mark>) -> Self {
        let mark_scale = if marks.len() > 80 { 0.65 } else { 1.0 };
        Self { description, across: ACROSS, upward: UPWARD, x, y, parity, marks, mark_scale, curve: None }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Speedup {
    pub source: String,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem: String,
    pub speedup: f64,
    pub speedup_low: f64,
    pub speedup_high: Option<f64>,
    pub verdict: Verdict,
}

/// `sorted` is one mode's speedups from the lowest up, and is not empty.
pub fn speedups(sorted: &[Speedup]) -> Chart {
    let x = Axis::linear("Problems, sorted by speedup (count)", sorted.len() as f64 + 1.0, ACROSS);
    let y = Axis::log(
        "Speedup over eager (×, log scale)",
        sorted.iter().map(|row| row.speedup).chain([1.0]),
        UPWARD,
    );
    let marks = sorted.iter().enumerate().map(|(index, row)| Mark {
        x: x.position(index as f64 + 1.0),
        y: y.position(row.speedup),
        verdict: row.verdict,
        whisker: Some([row.speedup_low, row.speedup_high.unwrap_or(f64::MAX)].map(|end| y.position(end))),
        tip: format!("{}/{}: {}×, {}", row.level, row.problem, three_digits(row.speedup), row.verdict),
    });
    let (marks, parity) = (marks.collect(), [ACROSS[0], y.position(1.0), ACROSS[1], y.position(1.0)]);
    Chart::new(
        format!("Speedups of {} over eager on {}, with their intervals", sorted[0].mode, sorted[0].host),
        x,
        y,
        parity,
        marks,
    )
}

/// `None` when the two hosts share no module.
pub fn scatter(comparison: &Comparison) -> Option<Chart> {
    let points =
        comparison.problems.iter().filter_map(|pair| Some((pair, pair.a_ms?, pair.b_ms?, pair.verdict?)));
    points.clone().next()?;
    let axis = |host: &str, positions| {
        let host: String = if host.chars().count() > 24 {
            host.chars().take(23).chain(['…']).collect()
        } else {
            host.into()
        };
        Axis::log(
            &format!("{host} (ms, log scale)"),
            points.clone().flat_map(|(_, a, b, _)| [a, b]),
            positions,
        )
    };
    let (x, y) = (axis(&comparison.b.host, ACROSS), axis(&comparison.a.host, UPWARD));
    let marks = points.clone().map(|(pair, a, b, verdict)| Mark {
        x: x.position(b),
        y: y.position(a),
        verdict,
        whisker: None,
        tip: format!(
            "{}/{}: {} ms against {} ms, {verdict}",
            pair.level,
            pair.problem,
            three_digits(a),
            three_digits(b)
        ),
    });
    let (marks, parity) = (marks.collect(), [ACROSS[0], UPWARD[0], ACROSS[1], UPWARD[1]]);
    Some(Chart::new(
        format!("Eager times on {} against {}", comparison.a.host, comparison.b.host),
        x,
        y,
        parity,
        marks,
    ))
}

/// A file of its own, from each threshold and its share.
pub fn fast_p_svg(title: &str, points: &[(f64, f64)]) -> Result<String> {
    let x = Axis::log("Speedup threshold p (×, log scale)", FAST_P_RANGE, ACROSS);
    let y = Axis::linear("fast_p (% of problems)", 100.0, UPWARD);
    let steps = points.iter().enumerate().map(|(index, (p, share))| {
        let (x, y) = (x.position(*p), y.position(share * 100.0));
        if index == 0 { format!("M{x} {y}") } else { format!("H{x}V{y}") }
    });
    let (curve, parity) = (Some(steps.collect()), [x.position(1.0), UPWARD[0], x.position(1.0), UPWARD[1]]);
    let chart = Chart {
        curve,
        ..Chart::new(crate::base::words::printable(title).into_owned(), x, y, parity, Vec::new())
    };
    let templates = templates::environment()?;
    let svg = templates
        .get_template("chart.svg")
        .and_then(|template| template.render(context! { chart, is_alone => true }));
    svg.context("cannot draw the chart")
}
