//! `kernlake sql`

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use datafusion::sql::parser::Statement;

use super::global::GlobalFlags;
use super::output::formats::{Format, write_all};
use super::output::terminal;
use super::reading::AnalysisFlags;
use super::shell;
use crate::analysis::extent::{self, Extent};
use crate::base::error::{Context, Error, Result};
use crate::base::paths::local_path;
use crate::base::words::count;
use crate::base::{limits, text};
use crate::engine::{self, Engine, Options};
use crate::store::Location;

#[derive(clap::Args)]
pub struct Arguments {
    /// The query. Without one it is read from --file or standard input, or a shell opens
    #[arg(conflicts_with = "file")]
    query: Option<String>,
    /// Read the query from a file
    #[arg(long, short, value_name = "PATH")]
    file: Option<PathBuf>,
    /// The format of the result [default: from --output's extension, else table]
    #[arg(long)]
    format: Option<Format>,
    /// Write the result to a file
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Also include the hosts that are only in older revisions, each at its newest
    #[arg(long, conflicts_with = "revision")]
    latest: bool,
    /// In place of the heads, read this [SOURCE:]REV or date
    #[arg(long, value_name = "REV")]
    revision: Option<String>,
    /// Add a CSV, JSON Lines or Parquet file as a table. It may be given several times
    #[arg(long, value_name = "NAME=PATH", value_parser = named_path)]
    table: Vec<(String, PathBuf)>,
    /// Exit 3 if the result has a row
    #[arg(long)]
    fail_if_rows: bool,
    /// Memory for sorts, joins and groups, past which they spill to disk
    #[arg(long, value_name = "SIZE", default_value = "2GiB", value_parser = size)]
    memory_limit: usize,
    /// Run on a Ballista cluster (in a build with the `cluster` feature)
    #[arg(long, value_name = "df://HOST:PORT")]
    cluster: Option<String>,
    #[command(flatten)]
    analysis: AnalysisFlags,
}

fn named_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text
        .split_once('=')
        .ok_or("give a name and a file, as in prices=prices.csv")?;
    Ok((name.into(), local_path(path, Path::new(""))))
}

/// `512M`, `512MB` and `512MiB` are all 512 times 2^20.
fn size(text: &str) -> Result<usize, String> {
    let lower = text.to_ascii_lowercase();
    let (number, unit) = lower.split_at(
        lower
            .find(|c: char| c.is_alphabetic())
            .unwrap_or(lower.len()),
    );
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|prefix| *prefix == unit.trim_end_matches('b').trim_end_matches('i'));
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(number, power)| number * 1024f64.powi(power as i32));
    bytes
        .filter(|bytes| (1.0..1e18).contains(bytes))
        .map(|bytes| bytes as usize)
        .ok_or_else(|| "give a size such as 512MiB or 4GiB".into())
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let format = self.chosen_format();
        self.refuse_to_replace_an_input()?;
        let sql = self.text()?;
        let options = Options {
            memory_limit: self.memory_limit,
            cluster: self.cluster.clone(),
            ..self.analysis.effect.options()
        };
        let engine = self.analysis.at.engine(global, &options).await?;
        let extent = match &self.revision {
            Some(revision) => Some(Extent::Revision(revision)),
            None => self.latest.then_some(Extent::Latest),
        };
        if let Some(extent) = &extent
            && let Some(notice) = extent.apply(&engine).await?
        {
            terminal::remark("notice", &notice);
        }
        for (name, path) in &self.table {
            for warning in engine.add_user_table(name, path)? {
                terminal::remark("warning", &warning);
            }
        }
        let Some(sql) = sql else {
            if self.output.is_some() || self.fail_if_rows {
                return Err(Error::usage("--output and --fail-if-rows need a query"));
            }
            return shell::run(&engine, format).await;
        };

        let statements = engine::statements(&sql)?;
        if statements.is_empty() {
            return Err(Error::usage("the query is empty"));
        }
        let holds_several = matches!(format, Format::Table | Format::Jsonl | Format::Markdown);
        if statements.len() > 1 && !holds_several {
            return Err(Error::failed(format!(
                "this format holds one result, but there are {} statements",
                statements.len()
            )));
        }
        let written = match &self.output {
            Some(path) => to_file(&engine, statements, format, path).await,
            None => write_all(&engine, statements, format, &mut std::io::stdout()).await,
        };
        match written {
            // A reader that stops early must not turn a failed test into a pass.
            Err(Error::ClosedPipe) if self.fail_if_rows => {
                Err(Error::check("the result was not read to its end"))
            }
            Ok(rows @ 1..) if self.fail_if_rows => Err(Error::check(format!(
                "the result has {}",
                count(rows, "row")
            ))),
            Ok(0) if extent.is_none() => {
                if let Some(hint) = extent::hint_for_empty_result(&engine, &sql).await? {
                    terminal::remark("notice", &hint);
                }
                Ok(())
            }
            Ok(_) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn chosen_format(&self) -> Format {
        let Some(path) = &self.output else {
            return self.format.unwrap_or(Format::Table);
        };
        let extension = path.extension().and_then(|extension| extension.to_str());
        match self.format.or(extension.and_then(format_of)) {
            Some(Format::Arrow) if extension != Some("arrows") && !is_device_or_pipe(path) => {
                Format::ArrowFile
            }
            format => format.unwrap_or(Format::Table),
        }
    }

    fn refuse_to_replace_an_input(&self) -> Result<()> {
        let Some(output) = self
            .output
            .as_ref()
            .and_then(|path| path.canonicalize().ok())
        else {
            return Ok(());
        };
        let mut inputs = self.table.iter().map(|(_, path)| path).chain(&self.file);
        match inputs.find(|input| {
            input.is_file() && input.canonicalize().is_ok_and(|input| input == output)
        }) {
            Some(input) => Err(Error::usage(format!(
                "--output would replace {}, which the query reads",
                input.display()
            ))),
            None => Ok(()),
        }
    }

    pub fn opens_shell(&self) -> bool {
        self.query.is_none() && self.file.is_none() && std::io::stdin().is_terminal()
    }

    /// `None` asks for the shell.
    fn text(&self) -> Result<Option<String>> {
        if let Some(path) = &self.file {
            return text::read(path, limits::QUERY_BYTES)
                .map(Some)
                .map_err(|cause| Error::failed(format!("{} {cause}", path.display())));
        }
        if self.query.is_some() || std::io::stdin().is_terminal() {
            return Ok(self.query.clone());
        }
        let mut bytes = Vec::new();
        std::io::stdin()
            .take(limits::QUERY_BYTES + 1)
            .read_to_end(&mut bytes)
            .context("cannot read standard input")?;
        let text = if bytes.len() as u64 > limits::QUERY_BYTES {
            Err(limits::too_large(limits::QUERY_BYTES))
        } else {
            text::decode(&bytes)
        };
        text.map(|text| Some(text.into_owned()))
            .map_err(|cause| Error::usage(format!("the query on standard input {cause}")))
    }
}

fn format_of(extension: &str) -> Option<Format> {
    match extension {
        "md" => Some(Format::Markdown),
        "ndjson" => Some(Format::Jsonl),
        "arrows" | "feather" | "ipc" => Some(Format::Arrow),
        other => Format::from_str(other, true).ok(),
    }
}

fn is_device_or_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file())
}

/// An older file is replaced only by a whole result.
async fn to_file(
    engine: &Engine,
    statements: Vec<Statement>,
    format: Format,
    path: &Path,
) -> Result<usize> {
    if Location::Local(path.into()).is_within(engine.dataset.location()) {
        return Err(Error::failed(format!(
            "{} is inside the dataset, which `sql` only reads",
            path.display()
        )));
    }
    let doing = format!("cannot write {}", path.display());
    if is_device_or_pipe(path) {
        // It must be written to, and not replaced.
        let mut file = File::create(path).context(&doing)?;
        return write_all(engine, statements, format, &mut file).await;
    }
    let target = path
        .canonicalize()
        .or_else(|_| std::path::absolute(path))
        .context(&doing)?;
    let folder = target.parent().unwrap_or(&target);
    folder.metadata().context(&doing)?;
    let mut partial = tempfile::Builder::new()
        .prefix(".kernlake-")
        .make_in(folder, |path| File::create_new(path))
        .context(&doing)?;
    let rows = write_all(engine, statements, format, partial.as_file_mut()).await?;
    partial.persist(&target).context(&doing)?;
    Ok(rows)
}
