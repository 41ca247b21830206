//! `kernlake log`

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use futures::StreamExt;
use serde::Serialize;

use super::global::GlobalFlags;
use super::output::grid::Grid;
use super::output::terminal::{self, Page};
use super::reading::AtSnapshot;
use crate::base::error::{Error, Result};
use crate::base::words::{self, grouped};
use crate::dataset::{Current, Slot, Snapshot, lost_snapshot_error, select};

#[derive(clap::Args)]
pub struct Arguments {
    /// List only the newest N
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

#[derive(Serialize)]
struct Log {
    last_run_at: Option<DateTime<Utc>>,
    last_run_failures: Vec<String>,
    snapshots: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    snapshot: u64,
    committed_at: DateTime<Utc>,
    summary: String,
    runs: u64,
    /// By source.
    heads: BTreeMap<String, String>,
}

fn entry(snapshot: Snapshot) -> Entry {
    Entry {
        snapshot: snapshot.number,
        committed_at: snapshot.committed_at,
        runs: snapshot.heads().iter().map(|head| head.counts.runs).sum(),
        heads: select::heads(&snapshot)
            .map(|head| (head.source.into(), head.revision.id.clone()))
            .collect(),
        summary: snapshot.summary,
    }
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let dataset = global.open()?;
        if self.at.snapshot.is_some() {
            dataset.snapshot(self.at.snapshot).await?;
        }
        let mut numbers = dataset.numbers().await?;
        let newest = *numbers.last().ok_or_else(|| dataset.not_found_error())?;
        numbers.retain(|number| self.at.snapshot.is_none_or(|last| *number <= last));
        numbers.reverse();
        let (mut slots, mut snapshots) = (std::pin::pin!(dataset.slots(&numbers)), Vec::new());
        while snapshots.len() < self.limit.unwrap_or(usize::MAX)
            && let Some((_, slot)) = slots.next().await
        {
            match slot {
                Ok(Slot::Live(snapshot)) => snapshots.push(entry(*snapshot)),
                Ok(Slot::Dropped | Slot::Absent) => {}
                Err(error @ Error::Damaged { .. }) => {
                    terminal::remark("warning", &error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        let current = match Current::load(&dataset).await {
            Err(error @ Error::Damaged { .. }) => {
                terminal::remark("warning", &error.to_string());
                Current::default()
            }
            loaded => loaded?.unwrap_or_default(),
        };
        if current.snapshot > newest {
            terminal::remark(
                "warning",
                &lost_snapshot_error(current.snapshot).to_string(),
            );
        }
        let log = Log {
            last_run_at: current.last_run_at,
            last_run_failures: current.last_run_failures,
            snapshots,
        };
        terminal::present(&log, self.json, write)
    }
}

fn write(page: &mut Page, log: &Log) -> Result<()> {
    page.line(match log.last_run_at {
        Some(at) => format!("The job last ran at {}.", words::moment(at)),
        None => "When the job last ran is not known.".into(),
    })?;
    if !log.last_run_failures.is_empty() {
        page.line(format!(
            "These sources failed then: {}.",
            words::some_of(&log.last_run_failures, 8)
        ))?;
    }
    page.line("")?;
    let mut grid = Grid::new(&[">snapshot", "committed (UTC)", ">runs", "change"]);
    for entry in &log.snapshots {
        let committed = entry.committed_at.format("%Y-%m-%d %H:%M").to_string();
        grid.row([
            entry.snapshot.to_string(),
            committed,
            grouped(entry.runs),
            entry.summary.clone(),
        ]);
    }
    page.grid(&grid)
}
