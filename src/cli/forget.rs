//! `kernlake forget`

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::global::GlobalFlags;
use super::output::terminal;
use super::restore::undo_words;
use crate::base::error::Result;
use crate::base::time::parse_time;
use crate::base::words::count;
use crate::jobs;

#[derive(clap::Args)]
pub struct Arguments {
    /// The source's name
    source: String,
    /// Drop only the revisions from before this date, and never the head
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    before: Option<DateTime<Utc>>,
    /// Drop only this experiment, from a folder of experiments
    #[arg(long, value_name = "NAME", conflicts_with = "before")]
    experiment: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Forgotten {
    snapshot: u64,
    /// With `--before`, how many went.
    revisions: Option<usize>,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let (dataset, source) = (global.open()?, &self.source);
        let (snapshot, revisions) = match (self.before, &self.experiment) {
            (Some(before), _) => {
                let (snapshot, dropped) = jobs::forget_before(&dataset, source, before).await?;
                (snapshot, Some(dropped))
            }
            (None, Some(experiment)) => (
                jobs::forget_experiment(&dataset, source, experiment).await?,
                None,
            ),
            (None, None) => (jobs::forget(&dataset, source).await?, None),
        };
        let gone = self.experiment.as_ref().unwrap_or(source);
        let undo = undo_words(snapshot.saturating_sub(1));
        let message = match revisions {
            None => format!(
                "Committed snapshot {snapshot} without {gone}. Until `gc` drops the older ones, {undo}"
            ),
            Some(0) => {
                format!(
                    "Nothing to forget: {source} has no revision before that date, except its head."
                )
            }
            Some(dropped) => format!(
                "Committed snapshot {snapshot} without {} of {source}. Until `gc` drops the older ones, {undo}",
                count(dropped, "revision")
            ),
        };
        let forgotten = Forgotten {
            snapshot,
            revisions,
        };
        terminal::present_commit(snapshot, &forgotten, self.json, |page, _| {
            page.line(message)
        });
        Ok(())
    }
}
