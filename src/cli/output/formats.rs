//! Writes a query's result in each output format, a batch at a time.

use std::collections::HashSet;
use std::io::{BufWriter, IsTerminal, Write};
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

/// Runs the statements in turn, and gives the number of rows of them all.
pub async fn write_all(
    engine: &Engine,
    statements: Vec<Statement>,
    format: Format,
    out: &mut (impl Write + IsTerminal),
) -> Result<usize> {
    let is_terminal = out.is_terminal();
    let mut out = BufWriter::new(out);
    let mut rows = 0;
    for (index, statement) in statements.into_iter().enumerate() {
        let batches = engine.stream(statement).await?;
        if index > 0 && format != Format::Jsonl {
            writeln!(out)?;
        }
        rows += write(batches, format, &mut out, is_terminal).await?;
        out.flush()?;
    }
    Ok(rows)
}

/// The binary formats write to a buffer that is emptied after each batch, since their errors would hide a closed pipe.
async fn write(
    batches: SendableRecordBatchStream,
    format: Format,
    out: &mut impl Write,
    is_terminal: bool,
) -> Result<usize> {
    if is_terminal && matches!(format, Format::Parquet | Format::Arrow) {
        return Err(Error::usage(
            "that format is not for a terminal; pass --output FILE",
        ));
    }
    let mut schema = with_unique_names(&batches.schema());
    if format == Format::ArrowFile {
        schema = without_dictionaries(&schema);
    }
    let fields = schema.fields();
    let names = fields.iter().map(|field| field.name().as_str());
    let is_number = fields.iter().map(|field| field.data_type().is_numeric());
    let mut result = Batches {
        stream: batches,
        schema: schema.clone(),
        rows: 0,
    };
    match format {
        Format::Table => {
            let width = if is_terminal {
                terminal::stdout_width()
            } else {
                usize::MAX
            };
            let mut grid = Grid::with_columns(names.zip(is_number));
            while let Some(batch) = result.next().await? {
                each_row(&batch, |cells| table_row(out, &mut grid, width, cells))?;
            }
            grid.write(out, width)?;
            writeln!(out, "({})", count(result.rows, "row"))?;
        }
        Format::Csv => {
            csv_line(out, is_terminal, names.map(Cell::Text))?;
            while let Some(batch) = result.next().await? {
                each_row(&batch, |cells| {
                    csv_line(out, is_terminal, cells.iter().copied())
                })?;
            }
        }
        Format::Json => {
            write!(out, "[")?;
            let mut separator = "";
            while let Some(batch) = result.next().await? {
                for line in json_lines(&batch)?.lines() {
                    write!(out, "{separator}\n{line}")?;
                    separator = ",";
                }
            }
            out.write_all(if result.rows == 0 { b"]\n" } else { b"\n]\n" })?;
        }
        Format::Jsonl => {
            while let Some(batch) = result.next().await? {
                out.write_all(json_lines(&batch)?.as_bytes())?;
            }
        }
        Format::Markdown => {
            markdown_line(out, names.map(Cell::Text))?;
            let rules = is_number.map(|is_number| if is_number { "---:" } else { "---" });
            markdown_line(out, rules.map(Cell::Text))?;
            while let Some(batch) = result.next().await? {
                each_row(&batch, |cells| markdown_line(out, cells.iter().copied()))?;
            }
        }
        Format::Parquet => {
            let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1 << 17));
            let options = writer_options(properties);
            let mut writer =
                ArrowWriter::try_new_with_options(Vec::<u8>::new(), schema.clone(), options)?;
            while let Some(batch) = result.next().await? {
                writer.write(&batch)?;
                out.write_all(&std::mem::take(writer.inner_mut()))?;
            }
            out.write_all(&writer.into_inner()?)?;
        }
        Format::Arrow => {
            let mut writer = StreamWriter::try_new(Vec::<u8>::new(), &schema)?;
            while let Some(batch) = result.next().await? {
                writer.write(&batch)?;
                out.write_all(&std::mem::take(writer.get_mut()))?;
            }
            out.write_all(&writer.into_inner()?)?;
        }
        Format::ArrowFile => {
            let mut writer = FileWriter::try_new(Vec::<u8>::new(), &schema)?;
            while let Some(batch) = result.next().await? {
                writer.write(&batch)?;
                out.write_all(&std::mem::take(writer.get_mut()))?;
            }
            out.write_all(&writer.into_inner()?)?;
        }
    }
    Ok(result.rows)
}

/// A result's batches, with the names and types of `schema`.
struct Batches {
    stream: SendableRecordBatchStream,
    schema: SchemaRef,
    /// How many it has given.
    rows: usize,
}

impl Batches {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        // Lets Ctrl-C in, even when batches come faster than they are written.
        tokio::task::yield_now().await;
        let Some(batch) = self.stream.try_next().await? else {
            return Ok(None);
        };
        self.rows += batch.num_rows();
        let mut columns = Vec::new();
        for (column, field) in batch.columns().iter().zip(self.schema.fields()) {
            columns.push(cast(column, field.data_type())?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        Ok(Some(batch))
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
        let cells = texts.iter().enumerate().map(|(column, text)| {
            if nulls[column]
                .as_ref()
                .is_some_and(|nulls| nulls.is_null(row))
            {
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

fn table_row(
    out: &mut impl Write,
    grid: &mut Grid,
    width: usize,
    cells: &[Cell<'_>],
) -> Result<()> {
    if grid.len() == PAGE_ROWS {
        grid.write(out, width)?;
        writeln!(out)?;
        grid.clear();
    }
    grid.row(cells.iter().map(|cell| match *cell {
        Cell::Null => "NULL",
        Cell::Number(text) | Cell::Text(text) => text,
    }));
    Ok(())
}

/// A null is an empty cell, and empty text is `""`. The csv crate cannot write that difference.
fn csv_line<'a>(
    out: &mut impl Write,
    is_terminal: bool,
    cells: impl Iterator<Item = Cell<'a>>,
) -> Result<()> {
    for (index, cell) in cells.enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        let (guard, text) = match cell {
            Cell::Null => continue,
            Cell::Number(text) => ("", text),
            Cell::Text(text) => (markup::formula_guard(text), text),
        };
        // A file or a pipe gets every character as it is.
        let text = if is_terminal {
            printable(text)
        } else {
            text.into()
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

fn json_lines(batch: &RecordBatch) -> Result<String> {
    let mut writer = WriterBuilder::new()
        .with_explicit_nulls(true)
        .build::<_, LineDelimited>(Vec::new());
    writer.write(batch)?;
    Ok(markup::json(&String::from_utf8_lossy(&writer.into_inner())))
}
