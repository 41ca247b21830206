//! A CSV file's columns and their types.
//!
//! Arrow's own inference would turn the driver `"570.10"` into 570.1 and the rack `007` into 7. Only
//! `csv_core` tells which cells were quoted.

use std::io::BufRead;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringBuilder, new_null_array};
use arrow::compute::kernels::cast_utils::string_to_timestamp_nanos;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use csv_core::ReadFieldResult;
use itertools::Itertools;

use super::input::{Batches, holds_text, open_text, unreadable};
use crate::base::time;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
const BATCH_ROWS: usize = 8192;
const TIME: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
const TITLE_HINT: &str = "if that is a title, remove it";

struct Cell {
    text: String,
    is_quoted: bool,
}

struct Row {
    line: u64,
    cells: Vec<Cell>,
}

struct Rows<R> {
    input: R,
    parser: csv_core::Reader,
}

impl<R: BufRead> Rows<R> {
    fn new(input: R, separator: u8) -> Self {
        Self {
            input,
            parser: csv_core::ReaderBuilder::new().delimiter(separator).build(),
        }
    }

    /// The next row that is not empty.
    fn next(&mut self) -> Result<Option<Row>, String> {
        let (mut cells, mut bytes, mut piece) = (Vec::new(), Vec::new(), [0; 256]);
        let (mut line, mut first_byte, mut quotes) = (self.parser.line(), None, 0);
        loop {
            let input = self.input.fill_buf().map_err(unreadable)?;
            let (outcome, read, written) = self.parser.read_field(input, &mut piece);
            for byte in &input[..read] {
                match byte {
                    _ if first_byte.is_some() => break,
                    b'\n' if cells.is_empty() => line += 1,
                    b'\n' | b'\r' => {}
                    other => first_byte = Some(*other),
                }
            }
            quotes += input[..read].iter().filter(|byte| **byte == b'"').count();
            bytes.extend_from_slice(&piece[..written]);
            self.input.consume(read);
            let record_end = match outcome {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => continue,
                ReadFieldResult::Field { record_end } => record_end,
                ReadFieldResult::End => return Ok(None),
            };
            let text = str::from_utf8(&bytes)
                .ok()
                .filter(|text| !text.contains('\0'));
            let text =
                text.ok_or_else(|| format!("is not UTF-8 at line {line}; save it as UTF-8"))?;
            let is_quoted = first_byte.take() == Some(b'"');
            if is_quoted && quotes % 2 == 1 {
                return Err(format!("has a quote on line {line} that is never closed"));
            }
            cells.push(Cell {
                text: text.trim().to_owned(),
                is_quoted,
            });
            bytes.clear();
            quotes = 0;
            if record_end && cells.iter().any(|cell| !cell.text.is_empty()) {
                return Ok(Some(Row { line, cells }));
            } else if record_end {
                cells.clear();
                line = self.parser.line();
            }
        }
    }
}

/// The one separator that splits the heading.
fn separator(path: &Path) -> Result<u8, String> {
    let mut splitting = Vec::new();
    let mut splits_only_second_row = false;
    for separator in SEPARATORS {
        let mut rows = Rows::new(open_text(path)?, separator);
        if rows.next()?.is_some_and(|row| row.cells.len() > 1) {
            splitting.push(separator);
        } else {
            splits_only_second_row |= rows.next()?.is_some_and(|row| row.cells.len() > 1);
        }
    }
    match splitting[..] {
        [] if splits_only_second_row => {
            Err(format!("has one cell in its first row and several in the next; {TITLE_HINT}"))
        }
        [] => Ok(b','),
        [only] => Ok(only),
        _ => {
            Err("has more than one of comma, semicolon and tab in its heading, so its separator is not clear"
                .into())
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `1,5` could be one and a half or, like `1,500`, part of a thousand. Left as text it would sort and join wrongly.
fn is_number_with_comma(text: &str) -> bool {
    text.trim_start_matches('-')
        .split_once(',')
        .is_some_and(|(whole, rest)| is_digits(whole) && is_digits(rest))
}

fn type_of(cell: &Cell) -> DataType {
    let text = cell.text.as_str();
    let unsigned = text.trim_start_matches(['-', '+']);
    let has_leading_zero =
        unsigned.starts_with('0') && unsigned[1..].starts_with(|c: char| c.is_ascii_digit());
    if cell.is_quoted || has_leading_zero {
        DataType::Utf8
    } else if is_digits(unsigned) {
        if text.parse::<i64>().is_ok() {
            DataType::Int64
        } else {
            DataType::Utf8
        }
    } else if text.parse::<f64>().is_ok() {
        DataType::Float64
    } else if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
        DataType::Boolean
    } else if time::parse_day(text).is_some() {
        DataType::Date32
    } else if string_to_timestamp_nanos(text).is_ok() {
        TIME
    } else {
        DataType::Utf8
    }
}

struct Column {
    name: String,
    /// `Null` until a cell has a value.
    data_type: DataType,
    is_one_of_our_texts: bool,
    numbers: usize,
    others: usize,
    first_other: Option<String>,
    quoted_numbers: usize,
}

impl Column {
    fn new(name: String) -> Self {
        let is_one_of_our_texts = holds_text(&name);
        Self {
            name,
            data_type: DataType::Null,
            is_one_of_our_texts,
            numbers: 0,
            others: 0,
            first_other: None,
            quoted_numbers: 0,
        }
    }

    fn add(&mut self, cell: &Cell) {
        use DataType::{Date32, Float64, Int64, Null, Timestamp, Utf8};
        let own = if self.is_one_of_our_texts {
            Utf8
        } else {
            type_of(cell)
        };
        if own.is_numeric() {
            self.numbers += 1;
        } else if cell.is_quoted && !self.is_one_of_our_texts && cell.text.parse::<f64>().is_ok() {
            self.quoted_numbers += 1;
        } else {
            self.others += 1;
            self.first_other.get_or_insert_with(|| cell.text.clone());
        }
        self.data_type = match (&self.data_type, own) {
            (Null, own) => own,
            (known, own) if *known == own => own,
            (Int64 | Float64, Int64 | Float64) => Float64,
            (Date32 | Timestamp(..), Date32 | Timestamp(..)) => TIME,
            _ => Utf8,
        };
    }
}

pub struct Layout {
    separator: u8,
    columns: Vec<Column>,
}

impl Layout {
    /// Reads the whole file, so that a query meets no fault in it.
    pub fn survey(path: &Path) -> Result<Self, String> {
        let separator = separator(path)?;
        let mut rows = Rows::new(open_text(path)?, separator);
        let heading = rows.next()?.ok_or("is empty")?;
        let mut columns: Vec<Column> = heading
            .cells
            .into_iter()
            .map(|cell| Column::new(cell.text))
            .collect();
        while columns.pop_if(|column| column.name.is_empty()).is_some() {}
        let names = columns.iter().map(|column| &column.name);
        if let Some(name) = names.duplicates().next() {
            return Err(format!("has the column {name:?} twice"));
        }
        let mut is_first = true;
        while let Some(Row { line, cells }) = rows.next()? {
            let last_filled = cells.iter().rposition(|cell| !cell.text.is_empty());
            if cells.len() < columns.len() || last_filled.is_some_and(|at| at >= columns.len()) {
                let hint = if is_first {
                    format!(" on line {}; {TITLE_HINT}", heading.line)
                } else {
                    String::new()
                };
                return Err(format!(
                    "has {} cells on line {line}, but {} in its heading{hint}",
                    cells.len(),
                    columns.len()
                ));
            }
            for (column, cell) in columns
                .iter_mut()
                .zip(&cells)
                .filter(|(_, cell)| !cell.text.is_empty())
            {
                if separator != b',' && !cell.is_quoted && is_number_with_comma(&cell.text) {
                    return Err(format!(
                        "has the number {} with a comma on line {line}; write it with a decimal point",
                        cell.text
                    ));
                }
                column.add(cell);
            }
            is_first = false;
        }
        Ok(Self { separator, columns })
    }

    pub fn schema(&self) -> SchemaRef {
        let field = |column: &Column| Field::new(&column.name, column.data_type.clone(), true);
        Arc::new(Schema::new(
            self.columns.iter().map(field).collect::<Vec<_>>(),
        ))
    }

    /// One for each text column in which half of the cells or more are numbers.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let mostly_numbers = self
            .columns
            .iter()
            .filter(|column| column.numbers + column.quoted_numbers >= column.others);
        mostly_numbers.filter_map(|Column { name, first_other, quoted_numbers, .. }| match first_other {
            Some(other) => Some(format!("the column {name} is text, since it holds {other:?}")),
            None => (*quoted_numbers > 0).then(|| {
                format!("the column {name} is text, since its numbers are quoted; CAST it to DOUBLE to sort or add them")
            }),
        })
    }

    pub fn batches(&self, path: &Path) -> Result<Batches, String> {
        let (mut rows, schema) = (Rows::new(open_text(path)?, self.separator), self.schema());
        rows.next()?;
        Ok(Box::new(std::iter::from_fn(move || {
            next_batch(&mut rows, &schema).transpose()
        })))
    }
}

fn next_batch(
    rows: &mut Rows<impl BufRead>,
    schema: &SchemaRef,
) -> Result<Option<RecordBatch>, String> {
    let mut texts: Vec<StringBuilder> = schema
        .fields()
        .iter()
        .map(|_| StringBuilder::new())
        .collect();
    let mut count = 0;
    while count < BATCH_ROWS
        && let Some(row) = rows.next()?
    {
        for (text, cell) in texts.iter_mut().zip(&row.cells) {
            text.append_option(Some(&cell.text).filter(|text| !text.is_empty()));
        }
        count += 1;
    }
    if count == 0 {
        return Ok(None);
    }
    let strictly = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let not_csv = |error: ArrowError| format!("is not CSV: {error}");
    let mut columns = Vec::new();
    for (text, field) in texts.iter_mut().zip(schema.fields()) {
        columns.push(match field.data_type() {
            DataType::Null => new_null_array(&DataType::Null, count),
            wanted => cast_with_options(&text.finish(), wanted, &strictly).map_err(not_csv)?,
        });
    }
    let batch = RecordBatch::try_new(schema.clone(), columns).map_err(not_csv)?;
    Ok(Some(batch))
}
