//! `kernlake note`

use std::path::PathBuf;

use super::global::GlobalFlags;
use super::output::terminal;
use super::reading::MinEffectFlag;
use crate::base::error::{Error, Result};
use crate::base::words::{count, day};
use crate::jobs::note::{self, Attachment};
use crate::model::note::{NoteType, Statement};

#[derive(clap::Args)]
pub struct Arguments {
    /// A run as `show` names it, a host's night as [SOURCE:]HOST[@REV], or an incident's id
    #[arg(required_unless_present = "remove")]
    target: Option<String>,
    /// What to say, in up to 2,000 characters
    #[arg(required_unless_present = "remove")]
    text: Option<String>,
    /// What kind of note it is
    #[arg(long = "type", value_name = "TYPE", default_value = "environment_note")]
    kind: NoteType,
    /// Who says it
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// An https address with more details
    #[arg(long)]
    url: Option<String>,
    /// The time that you measured
    #[arg(long, value_name = "MS", allow_negative_numbers = true)]
    observed_ms: Option<f64>,
    /// Where you measured it, in up to 200 characters
    #[arg(long, value_name = "TEXT")]
    environment: Option<String>,
    /// Keep a file of up to 64 MiB with the note. It may be given several times
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Take a note back
    #[arg(long, value_name = "ID")]
    #[arg(conflicts_with_all = ["target", "kind", "author", "url", "observed_ms", "environment", "attach"])]
    remove: Option<String>,
    /// Print the note as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    effect: MinEffectFlag,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let dataset = global.open()?;
        let (verb, noted) = match &self.remove {
            Some(id) => ("Removed", note::remove(&dataset, id).await?),
            None => {
                let statement = Statement {
                    kind: self.kind,
                    body: self.text.unwrap_or_default(),
                    author: self.author,
                    url: self.url,
                    observed_ms: self.observed_ms,
                    environment: self.environment,
                };
                let statement = statement.validated().map_err(Error::usage)?;
                let attachments = self
                    .attach
                    .iter()
                    .map(|path| Attachment::read(path))
                    .collect::<Result<Vec<_>>>()?;
                let target = self.target.unwrap_or_default();
                let options = self.effect.options();
                let added = note::add(&dataset, &target, &statement, &attachments, &options);
                ("Added", added.await?)
            }
        };
        terminal::present_commit(noted.snapshot, &noted, self.json, |page, noted| {
            let (id, kind) = (&noted.note.note_id, noted.note.statement.kind);
            let measurements = count(noted.measurements, "measurement");
            let when = noted
                .observed_at
                .map(|at| format!(" in the revision of {}", day(at)))
                .unwrap_or_default();
            page.line(format!(
                "{verb} the note {id} ({kind}) on {measurements}{when}, as snapshot {}.",
                noted.snapshot
            ))
        });
        Ok(())
    }
}
