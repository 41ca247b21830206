//! `kernlake diff`

use serde::Serialize;

use super::global::GlobalFlags;
use super::output::grid::Grid;
use super::output::terminal::{self, Page, digits, times};
use super::reading::AnalysisFlags;
use crate::analysis::diff::{self, Change, Diff};
use crate::base::error::{Error, Result};
use crate::base::words::{self, count, day, grouped, short};
use crate::model::states::Status;

/// Rows for each kind of change without `--all`.
const MOST_ROWS: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The old and the new revision, each as [SOURCE:]REV or a date [default: each source's head and its parent]
    #[arg(value_name = "REV", num_args = 0..=2)]
    revisions: Vec<String>,
    /// Compare each head with the head before the last run
    #[arg(long, conflicts_with_all = ["revisions", "snapshot"])]
    new: bool,
    /// Only this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Exit 3 if a run is slower or newly failing
    #[arg(long)]
    fail_on_regression: bool,
    /// List every change
    #[arg(long)]
    all: bool,
    /// Print JSON, with every change
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    analysis: AnalysisFlags,
}

#[derive(Serialize)]
struct Diffs {
    regressions: i64,
    sources: Vec<Diff>,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let engine = self.analysis.engine(global).await?;
        let mut sources = Vec::new();
        let pairs = if self.new {
            diff::since_last_run(&engine, self.source.as_deref()).await?
        } else {
            diff::choose(&engine.snapshot, self.source.as_deref(), &self.revisions)?
        };
        for (old, new) in pairs {
            sources.push(diff::diff(&engine, old, new).await?);
        }
        let diffs = Diffs {
            regressions: sources.iter().map(|diff| diff.regressions).sum(),
            sources,
        };
        for diff in &diffs.sources {
            terminal::warn_beside_page(&diff.warnings, self.json);
        }
        terminal::present(&diffs, self.json, |page, diffs| {
            if diffs.sources.is_empty() {
                page.line(
                    "Nothing to compare: the last run did not replace any source's newest revision.",
                )?;
            }
            for (index, diff) in diffs.sources.iter().enumerate() {
                if index > 0 {
                    page.line("")?;
                }
                write(page, diff, if self.all { usize::MAX } else { MOST_ROWS })?;
            }
            Ok(())
        })?;
        if self.fail_on_regression && diffs.regressions > 0 {
            let runs = count(diffs.regressions, "run");
            return Err(Error::check(format!("{runs} slower or newly failing")));
        }
        Ok(())
    }
}

fn write(page: &mut Page, diff: &Diff, most_rows: usize) -> Result<()> {
    let (from, to) = (short(&diff.from), short(&diff.to));
    page.title(format!(
        "{}: {from} ({}) to {to} ({})",
        diff.source,
        day(diff.from_observed_at),
        day(diff.to_observed_at)
    ))?;
    let counts = diff
        .counts
        .iter()
        .filter(|(_, runs)| **runs > 0)
        .map(|(change, runs)| (change.words(), grouped(runs)));
    page.facts(&counts.collect::<Vec<_>>())?;
    for (old, new) in &diff.renamed_hosts {
        page.line(format!("The host {old} is now {new}."))?;
    }
    page.caveats(&diff.warnings)?;
    for runs in diff.changes.chunk_by(|a, b| a.change == b.change) {
        let change = runs[0].change;
        let shown = if runs.len() > most_rows {
            format!(
                ": {most_rows} of {} (--all lists them)",
                grouped(runs.len())
            )
        } else {
            String::new()
        };
        let words = change.words();
        page.heading(format!(
            "{}{}{shown}",
            words[..1].to_uppercase(),
            &words[1..]
        ))?;
        let has_ratio = matches!(change, Change::Slower | Change::Faster);
        let mut grid =
            Grid::new(&["run", ">old ms", ">new ms", ">time"][..if has_ratio { 4 } else { 3 }]);
        for run in runs.iter().take(most_rows) {
            let time = |status: Option<Status>, mean| match status {
                None | Some(Status::Passed) => digits(mean),
                Some(status) => status.to_string(),
            };
            let mut cells = vec![
                run.external_id.clone(),
                time(run.old_status, run.old_ms),
                time(run.new_status, run.new_ms),
            ];
            if has_ratio {
                cells.push(times(run.time_ratio));
            }
            grid.row(cells);
        }
        page.grid(&grid)?;
    }
    let returned = diff
        .changes
        .iter()
        .filter(|run| run.last_good_revision.is_some())
        .count();
    if returned > 0 {
        page.line("")?;
        page.line(format!(
            "For {} that had failed or gone missing, the old time is the last good one.",
            count(returned, "run")
        ))?;
    }
    if !diff.conditions.is_empty() {
        page.heading("Conditions that changed")?;
    }
    for changed in &diff.conditions {
        let (hosts, runs) = (
            words::some_of(&changed.hosts, 4),
            count(changed.runs, "run"),
        );
        page.after("  ", format!("{} on {hosts} ({runs})", changed.difference))?;
    }
    if diff.assumed > 0 {
        page.line("")?;
        let runs = count(diff.assumed, "comparison");
        page.line(format!(
            "In {runs}, the module is only assumed to be the one that was timed."
        ))?;
    }
    Ok(())
}
