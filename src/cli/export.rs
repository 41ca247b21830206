//! `kernlake export`

use chrono::{DateTime, Utc};

use super::global::{GlobalFlags, location};
use super::output::terminal::{self, Page};
use super::reading::AtSnapshot;
use crate::base::error::Result;
use crate::base::time::parse_time;
use crate::base::words::{count, grouped, short};
use crate::publish;
use crate::publish::export::{ExportFormat, ExportJob, Exported, Filter, served_at};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write. An earlier export there is replaced, and other files are left alone
    #[arg(long, value_name = "PATH_OR_URL")]
    to: String,
    /// The files to write
    #[arg(long, default_value = "jsonl")]
    format: ExportFormat,
    /// Add a numbered folder with the measurements that no earlier one has, and remove nothing
    #[arg(long, conflicts_with_all = ["revision", "snapshot"])]
    new: bool,
    /// Only this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// This [SOURCE:]REV, not the heads
    #[arg(long, value_name = "REV")]
    revision: Option<String>,
    /// Only this [SOURCE:]HOST[@REV]. It may be given several times
    #[arg(long)]
    host: Vec<String>,
    /// Only the runs that were recorded on or after this date
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    recorded_since: Option<DateTime<Utc>>,
    /// Leave out the runs whose module changed after they were timed
    #[arg(long)]
    exclude_drifted: bool,
    /// Where the folder will be served. Runs' trials are then written too, and cited there
    #[arg(long, value_name = "ADDRESS", value_parser = served_at)]
    url: Option<String>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let filter = Filter {
            recorded_since: self.recorded_since,
            exclude_drifted: self.exclude_drifted,
        };
        let job = ExportJob {
            to: location(&self.to)?,
            format: self.format,
            source: self.source,
            revision: self.revision,
            hosts: self.host,
            filter,
            only_new: self.new,
            url: self.url,
            assume_fp32: global.assume_fp32,
        };
        let dataset = global.open()?;
        let exported = publish::export::export(&dataset, self.at.snapshot, &job, false).await?;
        let exported = exported.unwrap_or_else(|| Exported {
            to: job.to.to_string(),
            format: self.format,
            ..Exported::default()
        });
        warn(&exported);
        terminal::present(&exported, self.json, write)
    }
}

pub fn warn(exported: &Exported) {
    terminal::remarks("warning", &exported.warnings);
}

pub fn write(page: &mut Page, exported: &Exported) -> Result<()> {
    page.line(match exported.files {
        0 => format!("Nothing new to export to {}.", exported.to),
        files => format!(
            "Exported {} to {}, in {}.",
            count(exported.tally.runs, "run"),
            exported.to,
            count(files, "file")
        ),
    })?;
    let sources = exported
        .revisions
        .iter()
        .map(|(source, revision)| ("from", format!("{source} at {}", short(revision))));
    let left_out = exported
        .tally
        .left_out
        .iter()
        .map(|(why, runs)| ("left out", format!("{} {}", grouped(runs), why.reason())));
    page.facts(&sources.chain(left_out).collect::<Vec<_>>())
}
