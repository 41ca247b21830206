//! `kernlake compare`

use super::global::GlobalFlags;
use super::output::grid::Grid;
use super::output::terminal::{self, Page, digits, times};
use super::reading::AnalysisFlags;
use crate::analysis::answer::verdict_word;
use crate::analysis::compare::{self, Comparison, Pair, Scope, Side};
use crate::analysis::level_name;
use crate::base::error::{Error, Result};
use crate::base::words::{self, count, day, percent, short};

/// How many problems are listed at either end without `--all`.
const EXTREMES: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// [SOURCE:]HOST[@REV | @FROM..TO][,FACT=VALUE]…, such as node,torch=2.9.0. Speedups and verdicts are this side's
    host_a: String,
    /// The side to compare it with
    host_b: String,
    /// The mode to compare in
    #[arg(long, default_value = "torch")]
    mode: String,
    /// Only this level: 3 or level3
    #[arg(long)]
    level: Option<String>,
    /// Exit 3 if the first side is slower on any problem, and 1 if that cannot be told
    #[arg(long)]
    fail_on_regression: bool,
    /// List every problem, not only the extremes
    #[arg(long)]
    all: bool,
    /// Print JSON, with every problem
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    analysis: AnalysisFlags,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let engine = self.analysis.engine(global).await?;
        let level = self.level.as_deref().map(level_name);
        let scope = Scope {
            mode: &self.mode,
            level: level.as_deref(),
        };
        let comparison = compare::compare(&engine, &self.host_a, &self.host_b, scope).await?;
        terminal::warn_beside_page(&comparison.warnings, self.json);
        terminal::present(&comparison, self.json, |page, comparison| {
            write(page, comparison, self.all)
        })?;
        if self.fail_on_regression {
            gate(&comparison)
        } else {
            Ok(())
        }
    }
}

fn gate(
    Comparison {
        totals, a, answer, ..
    }: &Comparison,
) -> Result<()> {
    if totals.slower > 0 {
        Err(Error::check(format!(
            "{} is slower on {}",
            a.name,
            count(totals.slower, "problem")
        )))
    } else if totals.paired == 0 {
        Err(Error::failed("nothing can be paired, so nothing is judged"))
    } else if answer
        .as_ref()
        .is_some_and(|answer| answer.is_slow_all_over)
    {
        Err(Error::failed(
            "one sitting that was slow all over decides nothing",
        ))
    } else {
        Ok(())
    }
}

fn describe(side: &Side) -> String {
    let hardware = if side.hardware.is_empty() {
        "unknown hardware".into()
    } else {
        words::some_of(&side.hardware, 3)
    };
    let when = match side.timed_between {
        Some((first, last)) => format!("from {} to {}", day(first), day(last)),
        None => format!("at {}, {}", short(&side.revision), day(side.observed_at)),
    };
    let share = side.share_of_peak.map(|share| {
        format!(
            "; the median problem is at {} of peak",
            percent(Some(share))
        )
    });
    format!(
        "{} ({hardware}), {} {when}{}",
        side.name,
        side.source,
        share.unwrap_or_default()
    )
}

fn write(page: &mut Page, comparison: &Comparison, lists_all: bool) -> Result<()> {
    let Comparison {
        a, b, mode, totals, ..
    } = comparison;
    if let Some(answer) = &comparison.answer {
        page.title(&answer.answer)?;
        for line in &answer.details {
            page.line(line)?;
        }
        page.caveats(&answer.doubts)?;
        page.line("")?;
    }
    page.title(format!("{} against {}, in the mode {mode}", a.name, b.name))?;
    page.facts(&[("A", describe(a)), ("B", describe(b))])?;
    if totals.paired == 0 {
        page.heading("Nothing can be paired, so there is no ratio.")?;
    } else {
        if comparison.answer.is_none() {
            page.heading(format!(
                "A is {} as fast as B: the geometric mean over {}.",
                times(totals.geomean_speedup),
                count(totals.paired, "identical problem")
            ))?;
        }
        let ratios = totals.unstalled_speedup.zip(totals.geomean_speedup);
        if ratios.is_some_and(|(unstalled, whole)| (unstalled / whole - 1.0).abs() >= 0.01) {
            let (problems, unstalled) = (
                count(totals.stalled, "problem"),
                times(totals.unstalled_speedup),
            );
            page.after(
                "  ! ",
                format!("without the stalled trials of {problems}, it is {unstalled}"),
            )?;
        }
        page.caveats(&comparison.warnings)?;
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
    let has_shares = pairs
        .iter()
        .any(|pair| pair.a_share_of_peak.or(pair.b_share_of_peak).is_some());
    let columns = if has_shares { 7 } else { 5 };
    let mut grid = Grid::new(
        &[
            "problem",
            ">A ms",
            ">B ms",
            ">speedup",
            "verdict",
            ">A of peak",
            ">B of peak",
        ][..columns],
    );
    for pair in pairs {
        let problem = match &pair.precision {
            Some(precision) if has_several_precisions => format!("{} ({precision})", pair.name()),
            _ => pair.name(),
        };
        let verdict = pair
            .verdict
            .map(|verdict| verdict_word(verdict, pair.is_unsure))
            .unwrap_or_default();
        grid.row(
            &[
                problem,
                digits(pair.a_ms),
                digits(pair.b_ms),
                times(pair.speedup),
                verdict,
                percent(pair.a_share_of_peak),
                percent(pair.b_share_of_peak),
            ][..columns],
        );
    }
    page.grid(&grid)
}
