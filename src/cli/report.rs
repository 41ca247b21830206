//! `kernlake report`

use super::global::{GlobalFlags, location};
use super::output::terminal::{self, Page};
use super::reading::AnalysisFlags;
use crate::base::error::Result;
use crate::base::words::{count, grouped};
use crate::publish::report::{self, MOST_RUN_PAGES, ReportJob, Reported};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write. An earlier report there is replaced, and other files are left alone
    #[arg(long, value_name = "DIR")]
    to: String,
    /// Write pages only for this [SOURCE:]HOST. Over 20,000 runs, a run has no page without it. It may be given several times
    #[arg(long)]
    host: Vec<String>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    analysis: AnalysisFlags,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let job = ReportJob {
            to: location(&self.to)?,
            hosts: self.host,
        };
        let reported = report::report(self.analysis.engine(global).await?, &job, false).await?;
        match reported {
            Some(reported) => terminal::present(&reported, self.json, write),
            None => Ok(()),
        }
    }
}

pub fn write(page: &mut Page, reported: &Reported) -> Result<()> {
    page.line(format!(
        "Wrote the report in {}. Open {}/index.html",
        count(reported.files, "file"),
        reported.to
    ))?;
    if (reported.run_pages as u64) < reported.runs {
        let (pages, runs, most) = (
            grouped(reported.run_pages),
            grouped(reported.runs),
            grouped(MOST_RUN_PAGES),
        );
        page.line(format!(
            "{pages} of {runs} runs have pages. With --host, or with over {most} runs, \
             only the runs of the hosts named by --host get pages."
        ))?;
    }
    Ok(())
}
