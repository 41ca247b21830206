//! `kernlake verify`

use super::global::{GlobalFlags, location};
use super::output::terminal;
use super::reading::AtSnapshot;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::words::{count, grouped};
use crate::jobs::verify;

/// One lost object breaks many references. JSON has them all.
const MOST_FAULTS: usize = 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// An export to check, in place of the dataset
    #[arg(value_name = "EXPORT", conflicts_with = "snapshot")]
    export: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let found = match &self.export {
            Some(export) => verify::export(&location(export)?).await?,
            None => {
                let (dataset, progress) = (global.open()?, Progress::on_stderr());
                let found = verify::dataset(&dataset, self.at.snapshot, &progress).await;
                progress.finish();
                found?
            }
        };
        terminal::remarks("notice", &found.notices);
        terminal::present(&found, self.json, |page, found| {
            for fault in found.faults.iter().take(MOST_FAULTS) {
                page.unbroken(fault)?;
            }
            if found.faults.len() > MOST_FAULTS {
                page.line(format!(
                    "and {} more",
                    grouped(found.faults.len() - MOST_FAULTS)
                ))?;
            }
            let verdict = if found.faults.is_empty() {
                ": all is sound"
            } else {
                ""
            };
            page.line(format!(
                "Checked {} and {}{verdict}.",
                count(found.files, "file"),
                count(found.manifests, "manifest")
            ))
        })?;
        match found.faults.first() {
            Some(first) => Err(Error::check(format!(
                "found {}, starting with: {first}. {}",
                count(found.faults.len(), "fault"),
                if self.export.is_some() {
                    "Export again to write it anew"
                } else {
                    "`kernlake repair` mends what can be mended"
                }
            ))),
            None => Ok(()),
        }
    }
}
