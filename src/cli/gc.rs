//! `kernlake gc`

use chrono::TimeDelta;

use super::global::GlobalFlags;
use super::output::terminal;
use crate::base::error::Result;
use crate::base::words::{self, count};
use crate::dataset::gc::Policy;
use crate::jobs;

#[derive(clap::Args)]
pub struct Arguments {
    /// How many of the newest snapshots to keep
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    keep: u32,
    /// Spare what was replaced or written this recently, as 90s, 30m, 24h or 7d
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = duration)]
    grace: TimeDelta,
    /// Say what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON, with every file
    #[arg(long)]
    json: bool,
}

fn duration(text: &str) -> Result<TimeDelta, &'static str> {
    let duration = humantime::parse_duration(text)
        .ok()
        .and_then(|time| TimeDelta::from_std(time).ok());
    duration.ok_or("give a time such as 90s, 30m, 24h or 7d")
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let policy = Policy {
            keep: self.keep as usize,
            grace: self.grace,
            dry_run: self.dry_run,
            spares_orphans: false,
        };
        let collected = jobs::gc(&global.open()?, &policy).await?;
        terminal::present(&collected, self.json, |page, collected| {
            if collected.files_merged > 0 {
                page.line(format!(
                    "Merged small files, which leaves {} fewer.",
                    words::grouped(collected.files_merged)
                ))?;
            }
            let (drop, delete) = if self.dry_run {
                ("Dry run: would drop", "delete")
            } else {
                ("Dropped", "deleted")
            };
            page.line(format!(
                "{drop} {} and {delete} {} ({}), keeping {}.",
                count(collected.snapshots_dropped.len(), "snapshot"),
                count(collected.files_deleted.len(), "file"),
                words::bytes(collected.bytes_freed),
                count(collected.snapshots_kept, "snapshot"),
            ))
        })
    }
}
