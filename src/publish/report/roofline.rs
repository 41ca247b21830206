//! How near a host's runs in one mode come to its GPU's limits.

use itertools::Itertools;
use minijinja::{Value, context};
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

impl RooflineRun {
    fn mark(&self, (x, y): (f64, f64), pages: &Pages) -> Mark {
        let (level, problem) = (&self.level, &self.problem);
        let share = percent(Some(self.share_of_peak));
        Mark {
            x,
            y,
            verdict: None,
            style: usize::from(self.bound == "memory"),
            whisker: None,
            name: format!(
                "{level}/{problem}: {share} of peak, bound by {}",
                self.bound
            ),
            address: pages.address(level, problem),
        }
    }

    fn intensity(&self) -> f64 {
        self.flops as f64 / self.bytes as f64
    }
}

/// `runs` are from the lowest share up. One roof holds for one GPU and precision, so it is that of most runs.
pub fn charts(runs: &[RooflineRun], pages: &Pages) -> Option<Value> {
    let by_roof = runs
        .iter()
        .into_group_map_by(|run| (&run.hardware, &run.precision));
    let (_, mut under_roof) = by_roof
        .into_iter()
        .max_by_key(|(roof, runs)| (runs.len(), *roof))?;
    let example = under_roof[0];
    under_roof.retain(|run| run.flops > 0 && run.bytes > 0);
    under_roof.sort_by(|a, b| a.intensity().total_cmp(&b.intensity()));
    Some(context! {
        example,
        roofline => roofline(&under_roof, pages),
        shares => shares(runs, pages),
    })
}

fn shares(runs: &[RooflineRun], pages: &Pages) -> Chart {
    let percents = runs.iter().map(|run| 100.0 * run.share_of_peak);
    let (count, highest) = (runs.len() as f64 + 1.0, percents.fold(100.0, f64::max));
    let x = Axis::linear("Problems, sorted by share (count)", count, ACROSS);
    let y = Axis::linear("Share of peak (%)", highest, UPWARD);
    let mut chart = Chart::new("Each problem's share of peak", x, y);
    for (index, run) in runs.iter().enumerate() {
        let place = chart.place(index as f64 + 1.0, 100.0 * run.share_of_peak);
        chart.marks.push(run.mark(place, pages));
    }
    chart
}

/// `None` if no problem has FLOPs.
fn roofline(runs: &[&RooflineRun], pages: &Pages) -> Option<Chart> {
    let peaks = runs.first()?;
    let slope = peaks.peak_gb_per_s / 1000.0;
    let roofs = [peaks.peak_tflops, peaks.layer_tflops];
    let intensities = runs
        .iter()
        .map(|run| run.intensity())
        .chain(roofs.map(|roof| roof / slope));
    let x = Axis::log("FLOPs for each byte (log scale)", intensities, ACROSS);
    let [left, right] = x.ends;
    let rates = runs.iter().map(|run| run.tflops).chain(roofs);
    let y = Axis::log("TFLOP/s (log scale)", rates.chain([left * slope]), UPWARD);
    let description = "The roofline: each problem's TFLOP/s under the GPU's limits";
    let mut chart = Chart::new(description, x, y);
    for roof in roofs {
        let corners = [(left, left * slope), (roof / slope, roof), (right, roof)];
        let places = corners.map(|(x, y)| chart.place(x, y));
        chart.lines.push(Line::through(&places, ROOF_STYLE));
    }
    for run in runs {
        let place = chart.place(run.intensity(), run.tflops);
        chart.marks.push(run.mark(place, pages));
    }
    Some(chart)
}
