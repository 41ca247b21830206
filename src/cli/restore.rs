//! `kernlake restore`

use super::global::GlobalFlags;
use super::output::terminal;
use crate::base::error::Result;
use crate::jobs;

#[derive(clap::Args)]
pub struct Arguments {
    /// The number of a snapshot that `kernlake log` lists
    snapshot: u64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// How to take back all that was committed after a snapshot.
pub fn undo_words(before: u64) -> String {
    format!("`kernlake restore {before}` undoes this.")
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let restored = jobs::restore(&global.open()?, self.snapshot).await?;
        let (older, newest) = (restored.restored, restored.snapshot);
        terminal::present_commit(newest, &restored, self.json, |page, restored| {
            if !restored.changed {
                return page.line(format!(
                    "Nothing to restore: snapshot {newest} has the state of snapshot {older}."
                ));
            }
            page.line(format!(
                "Committed snapshot {newest} with the sources, notes and experiments of snapshot {older}. {}",
                undo_words(newest - 1)
            ))
        });
        Ok(())
    }
}
