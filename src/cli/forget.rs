//! `kernlake forget`

use super::Place;
use super::output::terminal::Page;
use crate::base::error::Result;
use crate::jobs;

#[derive(clap::Args)]
pub struct Arguments {
    /// The source's name
    source: String,
}

impl Arguments {
    pub async fn run(self, place: &Place) -> Result<()> {
        let snapshot = jobs::forget(&place.open()?, &self.source).await?;
        let mut page = Page::new();
        page.line(format!(
            "Committed snapshot {snapshot} without {}. Older snapshots hold it until `gc` drops them.",
            self.source
        ))?;
        page.finish()
    }
}
