//! `kernlake hosts`

use super::global::GlobalFlags;
use super::output::grid::Grid;
use super::output::terminal::{self, Page, times};
use super::reading::AtSnapshot;
use crate::analysis::compare::Scope;
use crate::analysis::hosts::{self, LeftOut, Ranking};
use crate::analysis::level_name;
use crate::base::error::Result;
use crate::base::words::{count, day, percent, some_of, three_digits};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this level: 3 or level3
    #[arg(long)]
    level: Option<String>,
    /// The mode to rank in
    #[arg(long, default_value = "torch")]
    mode: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let engine = self.at.engine(global, &Default::default()).await?;
        let level = self.level.as_deref().map(level_name);
        let ranking = hosts::rank(
            &engine,
            Scope {
                mode: &self.mode,
                level: level.as_deref(),
            },
        )
        .await?;
        terminal::present(&ranking, self.json, write)
    }
}

fn write(
    page: &mut Page,
    Ranking {
        mode,
        level,
        hosts,
        left_out,
    }: &Ranking,
) -> Result<()> {
    let has_several_sources = hosts.iter().any(|host| host.source != hosts[0].source);
    let level = level
        .as_ref()
        .map(|level| format!(" of {level}"))
        .unwrap_or_default();
    for group in hosts.chunk_by(|a, b| a.group == b.group) {
        let (first, problems) = (&group[0], count(group[0].problems, "identical problem"));
        page.title(format!(
            "{} on {problems}{level}, in {} and the mode {mode}",
            count(group.len(), "host"),
            first.precision
        ))?;
        let mut grid = Grid::new(&[
            ">rank",
            "host",
            "GPU",
            "timed",
            ">geomean ms",
            ">time",
            ">median of peak",
        ]);
        for host in group {
            grid.row([
                host.rank.to_string(),
                if has_several_sources {
                    format!("{}:{}", host.source, host.host)
                } else {
                    host.host.clone()
                },
                some_of(&host.hardware, 2),
                host.recorded_at
                    .map_or_else(|| format!("by {}", day(host.observed_at)), day),
                three_digits(host.geomean_ms),
                times(Some(host.time_ratio)),
                percent(host.share_of_peak),
            ]);
        }
        page.grid(&grid)?;
        page.line("")?;
    }
    if hosts.last().is_some_and(|host| host.group > 1) {
        page.line("The tables share too few modules in one precision, so times compare only within a table.")?;
    }
    for (reason, names) in left_out {
        let reason = match reason {
            LeftOut::NoRuns => format!("no passed run{level} in the mode {mode}"),
            LeftOut::UnknownPrecision => "no stated precision (see --assume-fp32)".into(),
            LeftOut::NoModule => "no modules (see `run --problems`)".into(),
        };
        page.line(format!(
            "Hosts left out, with {reason}: {}.",
            some_of(names, 8)
        ))?;
    }
    page.line(
        "Hosts may differ in software and in how they were timed. `kernlake compare` says how.",
    )
}
