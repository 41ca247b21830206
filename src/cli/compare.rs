//! `kernlake compare`

use super::Place;
use super::output::grid::Grid;
use super::output::terminal;
use super::output::terminal::{Page, digits, times};
use super::reading::Judging;
use crate::analysis::compare;
use crate::analysis::compare::{Comparison, Pair};
use crate::base::error::Result;
use crate::base::words;
use crate::base::words::{count, day, short};
use crate::dataset::select;

/// How many problems are listed at either end without `--all`.
const EXTREMES: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// [SOURCE:]HOST[@REV]. Speedups and verdicts are this host's
    host_a: String,
    /// The host to compare it with
    host_b: String,
    /// The mode to compare in
    #[arg(long, default_value = "torch")]
    mode: String,
    /// List every problem, not only the extremes
    #[arg(long)]
    all: bool,
    /// Print JSON, with every problem
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judging: Judging,
}

impl Arguments {
    pub async fn run(self, place: &Place) -> Result<()> {
        let engine = self.judging.engine(place).await?;
        let a = select::host(&engine.dataset, &engine.snapshot, &self.host_a).await?;
        let b = select::host(&engine.dataset, &engine.snapshot, &self.host_b).await?;
        let comparison = compare::compare(&engine, (a.0, &a.1), (b.0, &b.1), &self.mode).await?;
        comparison
            .warnings
            .iter()
            .for_each(|warning| terminal::remark("warning", warning));
        terminal::present(&comparison, self.json, |page, comparison| {
            write(page, comparison, self.all)
        })
    }
}

fn write(page: &mut Page, comparison: &Comparison, lists_all: bool) -> Result<()> {
    let Comparison {
        a, b, mode, totals, ..
    } = comparison;
    page.title(format!("{} against {}, in the mode {mode}", a.host, b.host))?;
    page.facts(&[("A", a), ("B", b)].map(|(letter, side)| {
        let hardware = if side.hardware.is_empty() {
            "unknown hardware".into()
        } else {
            words::some_of(&side.hardware, 3)
        };
        (
            letter,
            format!(
                "{} ({hardware}), {} at {}, {}",
                side.host,
                side.source,
                short(&side.revision),
                day(side.observed_at)
            ),
        )
    }))?;
    if totals.paired == 0 {
        page.heading("Nothing can be paired, so there is no ratio.")?;
    } else {
        let problems = count(totals.paired, "identical problem");
        page.heading(format!(
            "A is {} as fast as B: the geometric mean over {problems}.",
            times(totals.geomean_speedup)
        ))?;
        comparison
            .warnings
            .iter()
            .try_for_each(|warning| page.after("  ! ", warning))?;
        page.line("")?;
        let mut grid = Grid::new(&[
            "level",
            ">speedup",
            ">faster",
            ">same",
            ">slower",
            ">left out",
        ]);
        for row in comparison.levels.iter().chain([totals]) {
            let counts =
                [row.faster, row.same, row.slower, row.left_out].map(|number| number.to_string());
            grid.row(
                [
                    row.level.clone().unwrap_or("all".into()),
                    times(row.geomean_speedup),
                ]
                .into_iter()
                .chain(counts),
            );
        }
        page.grid(&grid)?;
        write_pairs(page, &comparison.problems, lists_all)?;
    }
    if totals.left_out > 0 {
        page.heading(format!("Left out: {}", count(totals.left_out, "problem")))?;
        let reasons = comparison
            .left_out_by_reason
            .iter()
            .map(|(reason, problems)| (problems.to_string(), comparison.reason(*reason)));
        page.facts(&reasons.collect::<Vec<_>>())?;
    }
    if !comparison.notes.is_empty() {
        page.line("")?;
    }
    comparison.notes.iter().try_for_each(|note| page.line(note))
}

fn write_pairs(page: &mut Page, problems: &[Pair], lists_all: bool) -> Result<()> {
    let mut pairs: Vec<&Pair> = problems
        .iter()
        .filter(|pair| pair.verdict.is_some())
        .collect();
    pairs.sort_by(|a, b| {
        b.speedup
            .unwrap_or_default()
            .total_cmp(&a.speedup.unwrap_or_default())
    });
    if lists_all || pairs.len() <= 2 * EXTREMES {
        page.heading("Problems")?;
    } else {
        page.heading(format!(
            "A's best and worst {EXTREMES} (--all lists every problem)"
        ))?;
        pairs.drain(EXTREMES..pairs.len() - EXTREMES);
    }
    let has_several_precisions = pairs
        .iter()
        .any(|pair| pair.precision != pairs[0].precision);
    let mut grid = Grid::new(&["problem", ">A ms", ">B ms", ">speedup", "verdict"]);
    for pair in pairs {
        let (problem, verdict) = (
            match &pair.precision {
                Some(precision) if has_several_precisions => {
                    format!("{}/{} ({precision})", pair.level, pair.problem)
                }
                _ => format!("{}/{}", pair.level, pair.problem),
            },
            pair.verdict
                .map(|verdict| verdict.to_string())
                .unwrap_or_default(),
        );
        grid.row([
            problem,
            digits(pair.a_ms),
            digits(pair.b_ms),
            times(pair.speedup),
            verdict,
        ]);
    }
    page.grid(&grid)
}
