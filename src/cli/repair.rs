//! `kernlake repair`

use super::global::GlobalFlags;
use super::output::terminal;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::words::{count, some_of};
use crate::jobs;

#[derive(clap::Args)]
pub struct Arguments {
    /// Say what would be repaired and what is lost, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let (dataset, progress) = (global.open()?, Progress::on_stderr());
        let repaired = jobs::repair(&dataset, self.dry_run, &progress).await;
        progress.finish();
        let repaired = repaired?;
        terminal::present(&repaired, self.json, |page, repaired| {
            for mended in &repaired.mended {
                page.after("mended: ", mended)?;
            }
            for lost in &repaired.lost {
                page.after("lost: ", format!("{lost}."))?;
            }
            if !repaired.snapshots_dropped.is_empty() {
                page.after(
                    "dropped: ",
                    format!(
                        "older snapshots that could not be read whole: {}",
                        some_of(&repaired.snapshots_dropped, 12)
                    ),
                )?;
            }
            let is_untouched = repaired.mended.is_empty()
                && repaired.lost.is_empty()
                && repaired.snapshots_dropped.is_empty();
            page.line(match (is_untouched, self.dry_run) {
                (true, _) => "Nothing is damaged.".into(),
                (false, true) => "Dry run: nothing was written.".into(),
                (false, false) => format!(
                    "The dataset is sound again, at snapshot {}.",
                    repaired.snapshot
                ),
            })
        })?;
        match repaired.lost.first() {
            Some(first) => Err(Error::check(format!(
                "{} could not be restored, starting with: {first}",
                count(repaired.lost.len(), "thing")
            ))),
            None => Ok(()),
        }
    }
}
