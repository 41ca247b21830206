//! `kernlake gc`

use chrono::TimeDelta;

use super::{Place, terminal};
use crate::dataset::gc::{self, Policy};
use crate::error::Result;
use crate::pipeline::{self, Refresh};
use crate::words::{self, count};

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

fn duration(text: &str) -> Result<TimeDelta, String> {
    let in_unit = |(unit, seconds): (char, i64)| {
        Some(i64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * seconds)
    };
    let seconds = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)].into_iter().find_map(in_unit);
    seconds
        .or((text == "0").then_some(0))
        .and_then(TimeDelta::try_seconds)
        .ok_or_else(|| "give a time such as 90s, 30m, 24h or 7d".into())
}

impl Arguments {
    pub async fn run(self, place: &Place) -> Result<()> {
        let dataset = place.open()?;
        if !self.dry_run {
            // After a crash, `current.json` may still list the files of a snapshot that is about to go.
            pipeline::refresh(&dataset, &Refresh::default(), &Default::default()).await?;
        }
        let collected = gc::collect(
            &dataset,
            &Policy { keep: self.keep as usize, grace: self.grace, dry_run: self.dry_run },
        )
        .await?;
        if collected.committed_snapshot {
            pipeline::refresh(&dataset, &Refresh::default(), &Default::default()).await?;
        }
        terminal::present(&collected, self.json, |page, collected| {
            let (drop, delete) =
                if self.dry_run { ("Dry run: would drop", "delete") } else { ("Dropped", "deleted") };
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
