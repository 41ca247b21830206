//! Writes a query's result in each output format, a batch at a time.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, RecordBatchOptions};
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
use crate::base::error::{Error, Result};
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
        return Err(Error::usage(
            "that format is not for a terminal; pass --output FILE",
        ));
    }
    let mut schema = with_unique_names(&batches.schema());
    if format == Format::ArrowFile {
        schema = without_dictionaries(&schema);
    }
    let mut encoder = Encoder::start(format, &schema, out, to)?;
    let mut rows = 0;
    while let Some(batch) = batches.try_next().await? {
        let columns = batch.columns().iter().zip(schema.fields());
        let batch = RecordBatch::try_new_with_options(
            schema.clone(),
            columns
                .map(|(column, field)| cast(column, field.data_type()))
                .collect::<Result<_, _>>()?,
            &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
        )?;
        encoder.add(&batch, rows, out, to)?;
        rows += batch.num_rows();
        // Lets Ctrl-C in, even when batches come faster than they are written.
        tokio::task::yield_now().await;
    }
    encoder.finish(rows, out, to)?;
    out.flush()?;
    Ok(rows)
}

/// What a format holds between batches. The binary ones write to a buffer, which is emptied after each.
enum Encoder {
    Table(Grid),
    Csv,
    Json,
    Jsonl,
    Markdown,
    Parquet(Box<ArrowWriter<Vec<u8>>>),
    ArrowStream(Box<StreamWriter<Vec<u8>>>),
    ArrowFile(Box<FileWriter<Vec<u8>>>),
}

impl Encoder {
    fn start(
        format: Format,
        schema: &SchemaRef,
        out: &mut impl Write,
        to: Destination,
    ) -> Result<Self> {
        let names = schema.fields().iter().map(|field| field.name().as_str());
        let is_number = schema
            .fields()
            .iter()
            .map(|field| field.data_type().is_numeric());
        Ok(match format {
            Format::Table => Self::Table(Grid::with_columns(names.zip(is_number))),
            Format::Csv => {
                csv_line(out, to, names.map(Cell::Text))?;
                Self::Csv
            }
            Format::Json => {
                out.write_all(b"[")?;
                Self::Json
            }
            Format::Jsonl => Self::Jsonl,
            Format::Markdown => {
                markdown_line(out, names.map(Cell::Text))?;
                let rules = is_number.map(|is_number| if is_number { "---:" } else { "---" });
                markdown_line(out, rules.map(Cell::Text))?;
                Self::Markdown
            }
            Format::Parquet => {
                let options = writer_options(
                    WriterProperties::builder().set_max_row_group_row_count(Some(1 << 17)),
                );
                let writer =
                    ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
                Self::Parquet(Box::new(writer))
            }
            Format::Arrow => {
                Self::ArrowStream(Box::new(StreamWriter::try_new(Vec::new(), schema)?))
            }
            Format::ArrowFile => {
                Self::ArrowFile(Box::new(FileWriter::try_new(Vec::new(), schema)?))
            }
        })
    }

    fn add(
        &mut self,
        batch: &RecordBatch,
        rows_before: usize,
        out: &mut impl Write,
        to: Destination,
    ) -> Result<()> {
        match self {
            Self::Table(grid) => each_row(batch, |cells| {
                if grid.len() == PAGE_ROWS {
                    grid.write(out, to.width())?;
                    writeln!(out)?;
                    grid.clear();
                }
                grid.row(cells.iter().map(|cell| match *cell {
                    Cell::Null => "NULL",
                    Cell::Number(text) | Cell::Text(text) => text,
                }));
                Ok(())
            })?,
            Self::Csv => each_row(batch, |cells| csv_line(out, to, cells.iter().copied()))?,
            Self::Json => json_rows(out, batch, Some(rows_before))?,
            Self::Jsonl => json_rows(out, batch, None)?,
            Self::Markdown => each_row(batch, |cells| markdown_line(out, cells.iter().copied()))?,
            Self::Parquet(writer) => {
                writer.write(batch)?;
                out.write_all(&std::mem::take(writer.inner_mut()))?;
            }
            Self::ArrowStream(writer) => {
                writer.write(batch)?;
                out.write_all(&std::mem::take(writer.get_mut()))?;
            }
            Self::ArrowFile(writer) => {
                writer.write(batch)?;
                out.write_all(&std::mem::take(writer.get_mut()))?;
            }
        }
        Ok(())
    }

    fn finish(self, rows: usize, out: &mut impl Write, to: Destination) -> Result<()> {
        match self {
            Self::Table(grid) => {
                grid.write(out, to.width())?;
                writeln!(out, "({})", count(rows, "row"))?;
            }
            Self::Json => out.write_all(if rows == 0 { b"]\n" } else { b"\n]\n" })?,
            Self::Parquet(writer) => out.write_all(&writer.into_inner()?)?,
            Self::ArrowStream(writer) => out.write_all(&writer.into_inner()?)?,
            Self::ArrowFile(writer) => out.write_all(&writer.into_inner()?)?,
            Self::Csv | Self::Jsonl | Self::Markdown => {}
        }
        Ok(())
    }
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
        let mut name = field.name().clone();
        if !seen.insert(field.name()) {
            let mut numbered = (2..).map(|number| format!("{}_{number}", field.name()));
            name = numbered
                .find(|name| taken.insert(name.clone()))
                .unwrap_or(name);
        }
        field.as_ref().clone().with_name(name).with_nullable(true)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

#[derive(Clone, Copy)]
enum Cell<'a> {
    Null,
    Number(&'a str),
    Text(&'a str),
}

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
        let cells = texts.iter().enumerate().map(|(column, text)| {
            if !is_present(column) {
                Cell::Null
            } else if is_number(column) {
                Cell::Number(text)
            } else {
                Cell::Text(text)
            }
        });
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
        let (guard, text) = match cell {
            Cell::Null => continue,
            Cell::Number(text) => ("", text),
            Cell::Text(text) => (markup::formula_guard(text), text),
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
        match cell {
            Cell::Null => write!(out, "|  ")?,
            Cell::Number(number) => write!(out, "| {number} ")?,
            Cell::Text(text) => write!(out, "| {} ", markup::markdown(text))?,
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
