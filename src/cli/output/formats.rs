//! Writes a query's result in each output format, a batch at a time.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use arrow::json::WriterBuilder;
use arrow::json::writer::LineDelimited;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::sql::parser::Statement;
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use super::grid::Grid;
use super::{markup, terminal};
use crate::base::error::{Result, usage};
use crate::base::words::{count, printable};
use crate::engine::Engine;
use crate::tables::parquet::writer_options;

/// A table's columns are fitted anew for each page of this many rows, so that any result streams.
const PAGE_ROWS: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
    Jsonl,
    Markdown,
    Parquet,
    /// Arrow IPC: a file for --output, and otherwise or for FILE.arrows a stream
    Arrow,
    #[value(skip)]
    ArrowFile,
}

#[derive(Clone, Copy)]
pub enum Destination {
    Terminal {
        width: usize,
    },
    /// A file or a pipe, which gets every character as it is.
    Data,
}

impl Destination {
    pub fn of(out: &impl IsTerminal) -> Self {
        if out.is_terminal() {
            Self::Terminal {
                width: terminal::stdout_width(),
            }
        } else {
            Self::Data
        }
    }

    fn width(self) -> usize {
        match self {
            Self::Terminal { width } => width,
            Self::Data => usize::MAX,
        }
    }
}

/// Runs the statements in turn, and gives the number of rows of them all.
pub async fn write_all(
    engine: &Engine,
    statements: Vec<Statement>,
    format: Format,
    out: &mut impl Write,
    to: Destination,
) -> Result<usize> {
    let mut rows = 0;
    for (index, statement) in statements.into_iter().enumerate() {
        let batches = engine.stream(statement).await?;
        if index > 0 && format != Format::Jsonl {
            writeln!(out)?;
        }
        rows += write(batches, format, out, to).await?;
    }
    Ok(rows)
}

async fn write(
    mut batches: SendableRecordBatchStream,
    format: Format,
    out: &mut impl Write,
    to: Destination,
) -> Result<usize> {
    if matches!(
        (format, to),
        (
            Format::Parquet | Format::Arrow,
            Destination::Terminal { .. }
        )
    ) {
        return Err(usage!(
            "that format is not for a terminal; pass --output FILE"
        ));
    }
    let width = to.width();
    let mut schema = with_unique_names(&batches.schema());
    if format == Format::ArrowFile {
        schema = without_dictionaries(&schema);
    }
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    let is_number = || {
        schema
            .fields()
            .iter()
            .map(|field| field.data_type().is_numeric())
    };
    let mut grid = Grid::with_columns(names().zip(is_number()));
    let (mut parquet, mut stream, mut arrow_file) = (None, None, None);
    match format {
        Format::Csv => csv_line(out, to, names().map(|name| Some((name, false))))?,
        Format::Json => out.write_all(b"[")?,
        Format::Markdown => {
            markdown_line(out, names().map(|name| Some((name, false))))?;
            markdown_line(
                out,
                is_number().map(|is_number| Some((if is_number { "---:" } else { "---" }, true))),
            )?;
        }
        Format::Parquet => {
            let options = writer_options(
                WriterProperties::builder().set_max_row_group_row_count(Some(1 << 17)),
            );
            parquet = Some(ArrowWriter::try_new_with_options(
                Vec::new(),
                schema.clone(),
                options,
            )?);
        }
        Format::Arrow => stream = Some(StreamWriter::try_new(Vec::new(), &schema)?),
        Format::ArrowFile => arrow_file = Some(FileWriter::try_new(Vec::new(), &schema)?),
        Format::Table | Format::Jsonl => {}
    }

    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        let columns = batch.columns().iter().zip(schema.fields());
        let batch = RecordBatch::try_new_with_options(
            schema.clone(),
            columns
                .map(|(column, field)| cast(column, field.data_type()))
                .collect::<Result<_, _>>()?,
            &arrow::array::RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
        )?;
        match (format, &mut parquet) {
            (_, Some(writer)) => {
                writer.write(&batch)?;
                out.write_all(&std::mem::take(writer.inner_mut()))?;
            }
            (Format::Arrow, _) => {
                if let Some(writer) = &mut stream {
                    writer.write(&batch)?;
                    out.write_all(&std::mem::take(writer.get_mut()))?;
                }
            }
            (Format::ArrowFile, _) => {
                if let Some(writer) = &mut arrow_file {
                    writer.write(&batch)?;
                    out.write_all(&std::mem::take(writer.get_mut()))?;
                }
            }
            (Format::Json | Format::Jsonl, _) => {
                json_rows(out, &batch, (format == Format::Json).then_some(rows))?
            }
            (Format::Csv, _) => each_row(&batch, |cells| csv_line(out, to, cells.iter().copied()))?,
            (Format::Markdown, _) => {
                each_row(&batch, |cells| markdown_line(out, cells.iter().copied()))?
            }
            _ => each_row(&batch, |cells| {
                if grid.len() == PAGE_ROWS {
                    grid.write(out, width)?;
                    writeln!(out)?;
                    grid.clear();
                }
                grid.row(
                    cells
                        .iter()
                        .map(|cell| cell.map_or("NULL", |(text, _)| text)),
                );
                Ok(())
            })?,
        }
        rows += batch.num_rows();
        // Lets Ctrl-C in, even when batches come faster than they are written.
        tokio::task::yield_now().await;
    }

    match (format, parquet) {
        (_, Some(writer)) => out.write_all(&writer.into_inner()?)?,
        (Format::Json, _) => out.write_all(if rows == 0 { b"]\n" } else { b"\n]\n" })?,
        (Format::Table, _) => {
            grid.write(out, width)?;
            writeln!(out, "({})", count(rows, "row"))?;
        }
        _ => {}
    }
    if let Some(writer) = stream {
        out.write_all(&writer.into_inner()?)?;
    }
    if let Some(writer) = arrow_file {
        out.write_all(&writer.into_inner()?)?;
    }
    out.flush()?;
    Ok(rows)
}

/// An Arrow file holds one dictionary for a column, but each batch may bring its own.
fn without_dictionaries(schema: &Schema) -> SchemaRef {
    let plain = schema.fields().iter().map(|field| match field.data_type() {
        DataType::Dictionary(_, values) => field
            .as_ref()
            .clone()
            .with_data_type(values.as_ref().clone()),
        _ => field.as_ref().clone(),
    });
    Schema::new(Vec::from_iter(plain)).into()
}

/// A join can give two columns one name, and then a JSON or Parquet reader would lose one.
fn with_unique_names(schema: &Schema) -> SchemaRef {
    let mut taken: HashSet<String> = schema
        .fields()
        .iter()
        .map(|field| field.name().clone())
        .collect();
    let mut seen = HashSet::new();
    let fields = schema.fields().iter().map(|field| {
        let numbered = || {
            (2..)
                .map(|number| format!("{}_{number}", field.name()))
                .find(|name| taken.insert(name.clone()))
        };
        let name = (!seen.insert(field.name()))
            .then(numbered)
            .flatten()
            .unwrap_or_else(|| field.name().clone());
        field.as_ref().clone().with_name(name).with_nullable(true)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// A cell's text and whether it is a number. `None` is a null.
type Cell<'a> = Option<(&'a str, bool)>;

fn each_row(batch: &RecordBatch, mut each: impl FnMut(&[Cell<'_>]) -> Result<()>) -> Result<()> {
    let options = FormatOptions::new().with_null("NULL");
    let formatters = batch
        .columns()
        .iter()
        .map(|column| ArrayFormatter::try_new(column, &options));
    let formatters = formatters.collect::<Result<Vec<_>, _>>()?;
    let nulls: Vec<_> = batch.columns().iter().map(Array::logical_nulls).collect();
    let is_number = |column: usize| batch.column(column).data_type().is_numeric();
    let mut texts = vec![String::new(); formatters.len()];
    for row in 0..batch.num_rows() {
        for (text, formatter) in texts.iter_mut().zip(&formatters) {
            text.clear();
            formatter.value(row).write(text)?;
        }
        let is_present = |column: usize| {
            nulls[column]
                .as_ref()
                .is_none_or(|nulls| nulls.is_valid(row))
        };
        let cells = texts
            .iter()
            .enumerate()
            .map(|(column, text)| is_present(column).then(|| (&**text, is_number(column))));
        each(&cells.collect::<Vec<_>>())?;
    }
    Ok(())
}

/// A null is an empty cell, and empty text is `""`. The csv crate cannot write that difference.
fn csv_line<'a>(
    out: &mut impl Write,
    to: Destination,
    cells: impl Iterator<Item = Cell<'a>>,
) -> Result<()> {
    for (index, cell) in cells.enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        let Some((text, is_number)) = cell else {
            continue;
        };
        let guard = if is_number {
            ""
        } else {
            markup::formula_guard(text)
        };
        let text = match to {
            Destination::Terminal { .. } => printable(text),
            Destination::Data => text.into(),
        };
        if text.is_empty() || text.contains([',', ';', '"', '\t', '\n', '\r']) {
            write!(out, "\"{guard}{}\"", text.replace('"', "\"\""))?;
        } else {
            write!(out, "{guard}{text}")?;
        }
    }
    Ok(writeln!(out)?)
}

fn markdown_line<'a>(out: &mut impl Write, cells: impl Iterator<Item = Cell<'a>>) -> Result<()> {
    for cell in cells {
        match cell.unwrap_or(("", true)) {
            (number, true) => write!(out, "| {number} ")?,
            (text, false) => write!(out, "| {} ", markup::markdown(text))?,
        }
    }
    Ok(writeln!(out, "|")?)
}

/// With `rows_before`, the rows are items of an array.
fn json_rows(out: &mut impl Write, batch: &RecordBatch, rows_before: Option<usize>) -> Result<()> {
    let mut writer = WriterBuilder::new()
        .with_explicit_nulls(true)
        .build::<_, LineDelimited>(Vec::new());
    writer.write(batch)?;
    let lines = writer.into_inner();
    let lines = markup::json(&String::from_utf8_lossy(&lines)).into_bytes();
    let Some(rows_before) = rows_before else {
        return Ok(out.write_all(&lines)?);
    };
    for (index, line) in lines
        .split(|byte| *byte == b'\n')
        .filter(|line| !line.is_empty())
        .enumerate()
    {
        out.write_all(if rows_before + index == 0 {
            b"\n"
        } else {
            b",\n"
        })?;
        out.write_all(line)?;
    }
    Ok(())
}
