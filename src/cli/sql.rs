//! `kernlake sql`

use std::fs::File;
use std::io::{BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use datafusion::sql::parser::Statement;

use super::output::formats::Format;
use super::output::{formats, terminal};
use super::reading::Judging;
use super::{Place, shell};
use crate::base::error::{Context, Result, failed, usage};
use crate::base::{limits, text};
use crate::engine;
use crate::engine::{Engine, Options};
use crate::store::Location;

#[derive(clap::Args)]
pub struct Arguments {
    /// The query. Without one it is read from --file or standard input, or a shell opens
    #[arg(conflicts_with = "file")]
    query: Option<String>,
    /// Read the query from a file
    #[arg(long, short, value_name = "PATH")]
    file: Option<PathBuf>,
    /// [default: told from --output's extension, else table]
    #[arg(long)]
    format: Option<Format>,
    /// Write the result to a file
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Memory for sorts, joins and groups, past which they spill to disk
    #[arg(long, value_name = "SIZE", default_value = "2GiB", value_parser = size)]
    memory_limit: usize,
    /// Run on a Ballista cluster (in a build with the `cluster` feature)
    #[arg(long, value_name = "df://HOST:PORT")]
    cluster: Option<String>,
    #[command(flatten)]
    judging: Judging,
}

/// `512M`, `512MB` and `512MiB` are all 512 times 2^20.
fn size(text: &str) -> Result<usize, String> {
    let lower = text.to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| c.is_alphabetic()).unwrap_or(lower.len()));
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
    pub async fn run(self, place: &Place) -> Result<()> {
        let format = self.format.or_else(|| format_of(self.output.as_deref()?)).unwrap_or(Format::Table);
        if format == Format::Parquet && self.output.is_none() && std::io::stdout().is_terminal() {
            return Err(usage!("Parquet is not for a terminal; pass --output"));
        }
        let sql = self.text()?;
        let options =
            Options { memory_limit: self.memory_limit, cluster: self.cluster.clone(), ..Options::default() };
        let engine = self.judging.engine_with(place, options).await?;
        let Some(sql) = sql else {
            return match self.output {
                Some(_) => Err(usage!("--output needs a query")),
                None => shell::run(&engine, format).await,
            };
        };

        let statements = engine::statements(&sql)?;
        match (statements.len(), format) {
            (0, _) => return Err(usage!("the query is empty")),
            (2.., Format::Csv | Format::Json | Format::Parquet) => {
                return Err(failed!(
                    "this format holds one result, but there are {} statements",
                    statements.len()
                ));
            }
            _ => {}
        }
        match &self.output {
            Some(path) => to_file(&engine, statements, format, path).await,
            None => {
                write_all(
                    &engine,
                    statements,
                    format,
                    &mut BufWriter::new(std::io::stdout()),
                    terminal::stdout_width(),
                )
                .await
            }
        }
    }

    /// `None` asks for the shell.
    fn text(&self) -> Result<Option<String>> {
        if let Some(path) = &self.file {
            return text::read(path, limits::QUERY_BYTES)
                .map(Some)
                .map_err(|cause| failed!("{} {cause}", path.display()));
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
            .map_err(|cause| usage!("the query on standard input {cause}"))
    }
}

fn format_of(path: &Path) -> Option<Format> {
    match path.extension()?.to_str()? {
        "md" => Some(Format::Markdown),
        "ndjson" => Some(Format::Jsonl),
        other => Format::from_str(other, true).ok(),
    }
}

pub async fn write_all(
    engine: &Engine,
    statements: Vec<Statement>,
    format: Format,
    out: &mut impl Write,
    width: usize,
) -> Result<()> {
    for (index, statement) in statements.into_iter().enumerate() {
        let batches = engine.stream(statement).await?;
        if index > 0 && format != Format::Jsonl {
            writeln!(out)?;
        }
        formats::write(batches, format, out, width).await?;
    }
    Ok(())
}

/// An older file is replaced only by a whole result.
async fn to_file(engine: &Engine, statements: Vec<Statement>, format: Format, path: &Path) -> Result<()> {
    if Location::Local(path.into()).is_within(engine.dataset.location()) {
        return Err(failed!("{} is inside the dataset, which `sql` only reads", path.display()));
    }
    let doing = format!("cannot write {}", path.display());
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        // A device or a pipe, such as /dev/stdout, must be written to and not replaced.
        let mut out = BufWriter::new(File::create(path).context(&doing)?);
        return write_all(engine, statements, format, &mut out, usize::MAX).await;
    }
    let target = path.canonicalize().or_else(|_| std::path::absolute(path)).context(&doing)?;
    let folder = target.parent().unwrap_or(&target);
    folder.metadata().context(&doing)?;
    let partial = tempfile::Builder::new()
        .prefix(".kernlake-")
        .make_in(folder, |path| File::create_new(path))
        .context(&doing)?;
    write_all(engine, statements, format, &mut BufWriter::new(partial.as_file()), usize::MAX).await?;
    partial.persist(&target).map(drop).context(&doing)
}
