//! How near a host's runs in one mode come to its GPU's limits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::chart::{ACROSS, Chart, Line, Mark, UPWARD};
use super::pages::Pages;
use crate::base::words::percent;
use crate::engine::{Query, query};

pub const LIMITS: Query<RooflineRun> = query!("commands/report/limits");
const ROOF_STYLE: usize = 7;

#[derive(Serialize, Deserialize)]
pub struct RooflineRun {
    pub source: String,
    pub host: String,
    pub mode: String,
    level: String,
    problem: String,
    hardware: String,
    precision: String,
    flops: i64,
    bytes: i64,
    tflops: f64,
    share_of_peak: f64,
    bound: String,
    peak_gb_per_s: f64,
    peak_tflops: f64,
    layer_tflops: f64,
}

#[derive(Serialize)]
pub struct Roofline<'a> {
    /// Any of the runs under the roof.
    example: &'a RooflineRun,
    /// `None` if no problem has FLOPs.
    roofline: Option<Chart>,
    shares: Chart,
}

impl RooflineRun {
    fn mark(&self, x: f64, y: f64, pages: &Pages) -> Mark {
        Mark {
            x,
            y,
            verdict: None,
            style: usize::from(self.bound == "memory"),
            whisker: None,
            name: format!(
                "{}/{}: {} of peak, bound by {}",
                self.level,
                self.problem,
                percent(Some(self.share_of_peak)),
                self.bound
            ),
            address: pages.address(&self.level, &self.problem),
        }
    }

    fn intensity(&self) -> f64 {
        self.flops as f64 / self.bytes as f64
    }
}

impl<'a> Roofline<'a> {
    /// `runs` are from the lowest share up. One roof holds for one GPU and precision, so it is that of most runs.
    pub fn new(runs: &'a [RooflineRun], pages: &Pages) -> Option<Self> {
        let mut by_roof: BTreeMap<_, Vec<&RooflineRun>> = BTreeMap::new();
        for run in runs {
            by_roof
                .entry((&run.hardware, &run.precision))
                .or_default()
                .push(run);
        }
        let mut under_roof = by_roof.into_values().max_by_key(Vec::len)?;
        let example = under_roof[0];
        under_roof.retain(|run| run.flops > 0 && run.bytes > 0);
        under_roof.sort_by(|a, b| a.intensity().total_cmp(&b.intensity()));
        Some(Self {
            example,
            roofline: roofline(&under_roof, pages),
            shares: shares(runs, pages),
        })
    }
}

fn shares(runs: &[RooflineRun], pages: &Pages) -> Chart {
    let highest = runs
        .iter()
        .map(|run| 100.0 * run.share_of_peak)
        .fold(100.0, f64::max);
    let x = Axis::linear(
        "Problems, sorted by share (count)",
        runs.len() as f64 + 1.0,
        ACROSS,
    );
    let y = Axis::linear("Share of peak (%)", highest, UPWARD);
    let marks = (1..).zip(runs).map(|(number, run)| {
        run.mark(
            x.position(f64::from(number)),
            y.position(100.0 * run.share_of_peak),
            pages,
        )
    });
    let marks = marks.collect();
    let mut chart = Chart::new("Each problem's share of peak".into(), x, y);
    chart.marks = marks;
    chart
}

fn roofline(runs: &[&RooflineRun], pages: &Pages) -> Option<Chart> {
    let peaks = runs.first()?;
    let slope = peaks.peak_gb_per_s / 1000.0;
    let roofs = [peaks.peak_tflops, peaks.layer_tflops];
    let intensities = runs
        .iter()
        .map(|run| run.intensity())
        .chain(roofs.map(|roof| roof / slope));
    let x = Axis::log("FLOPs for each byte (log scale)", intensities, ACROSS);
    let [left, right] = x.ends();
    let y = Axis::log(
        "TFLOP/s (log scale)",
        runs.iter()
            .map(|run| run.tflops)
            .chain(roofs)
            .chain([left * slope]),
        UPWARD,
    );
    let mut chart = Chart::new(
        "The roofline: each problem's TFLOP/s under the GPU's limits".into(),
        x,
        y,
    );
    for roof in roofs {
        let corners = [(left, left * slope), (roof / slope, roof), (right, roof)];
        let corners =
            corners.map(|(x, y)| format!(" {} {}", chart.x.position(x), chart.y.position(y)));
        chart.lines.push(Line {
            path: format!("M{}", corners.concat()),
            style: ROOF_STYLE,
        });
    }
    chart.marks = runs
        .iter()
        .map(|run| {
            run.mark(
                chart.x.position(run.intensity()),
                chart.y.position(run.tflops),
                pages,
            )
        })
        .collect();
    Some(chart)
}
