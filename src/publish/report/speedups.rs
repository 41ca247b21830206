//! What compiling gains on one host, problem by problem.

use minijinja::{Value, context};
use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::chart::{ACROSS, Chart, Mark, UPWARD};
use super::pages::Pages;
use crate::base::words::three_digits;
use crate::engine::{Query, query};
use crate::model::states::Verdict;

pub const SPEEDUPS: Query<Speedup> = query!("commands/report/speedups");
const LISTED_EXTREMES: usize = 10;

#[derive(Serialize, Deserialize)]
pub struct Speedup {
    pub source: String,
    pub host: String,
    mode: String,
    level: String,
    problem: String,
    precision: Option<String>,
    speedup: f64,
    speedup_low: f64,
    speedup_high: Option<f64>,
    protocol_difference: Option<String>,
    verdict: Verdict,
}

/// For each mode, its chart and where it wins and loses most.
pub fn by_mode(all: &[Speedup], pages: &Pages) -> Vec<Value> {
    let modes = Vec::from_iter(all.chunk_by(|a, b| a.mode == b.mode));
    let most = modes.iter().map(|rows| rows.len()).max().unwrap_or(0);
    let mut charts = Vec::new();
    for sorted in modes {
        let those = |verdict| sorted.iter().filter(move |row| row.verdict == verdict);
        charts.push(context! {
            mode => sorted[0].mode,
            chart => chart(sorted, all, most, pages),
            wins => Vec::from_iter(those(Verdict::Faster).rev().take(LISTED_EXTREMES)),
            losses => Vec::from_iter(those(Verdict::Slower).take(LISTED_EXTREMES)),
        });
    }
    charts
}

/// `sorted` is one mode's speedups from the lowest up. The scale fits `all`, and the `most` problems of any mode, so
/// that a host's charts compare.
fn chart(sorted: &[Speedup], all: &[Speedup], most: usize, pages: &Pages) -> Chart {
    let (count, speedups) = (most as f64 + 1.0, all.iter().map(|row| row.speedup));
    let Speedup { mode, host, .. } = &sorted[0];
    let mut chart = Chart::new(
        &format!("Speedups of {mode} over eager on {host}, with their intervals"),
        Axis::linear("Problems, sorted by speedup (count)", count, ACROSS),
        Axis::log(
            "Speedup over eager (×, log scale)",
            speedups.chain([1.0]),
            UPWARD,
        ),
    );
    let even = chart.y.position(1.0);
    chart.parity = Some([ACROSS[0], even, ACROSS[1], even]);
    for (index, row) in sorted.iter().enumerate() {
        let (x, y) = chart.place(index as f64 + 1.0, row.speedup);
        let interval = [row.speedup_low, row.speedup_high.unwrap_or(f64::MAX)];
        let whisker = Some(interval.map(|end| chart.y.position(end)));
        let speedup = three_digits(row.speedup);
        chart.marks.push(Mark {
            x,
            y,
            verdict: Some(row.verdict),
            style: 0,
            whisker,
            name: format!("{}/{}: {speedup}×, {}", row.level, row.problem, row.verdict),
            address: pages.address(&row.level, &row.problem),
        });
    }
    chart
}
