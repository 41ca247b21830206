//! A user's own files as tables.

use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{Engine, Relation, catalog};
use crate::base::error::{Result, failed, usage};
use crate::base::{limits, text};
use crate::model::names;

impl Engine {
    /// Gives a warning for each column that looks like numbers, but is text.
    pub fn add_user_table(&self, name: &str, path: &Path) -> Result<Vec<String>> {
        let name = name.to_lowercase();
        if !names::is_plain_name(&name) {
            return Err(usage!(
                "a table's name is a letter, then letters, digits or underscores; {name:?} is not"
            ));
        }
        if catalog::definition(&name).is_some() || self.context.table_exist(&name)? {
            return Err(usage!("there is a table {name} already; choose another name"));
        }
        let rows = read(path).map_err(|cause| failed!("{} {cause}", path.display()))?;
        let warnings = spoilt_numbers(&rows)
            .map(|(column, cell)| {
                format!("{}: the column {column} is text, since it holds {cell:?}", path.display())
            })
            .collect();
        self.bind(&name, &Relation::of_batch(rows)?)?;
        Ok(warnings)
    }
}

/// Each text column in which half of the cells or more are numbers, with its first cell that is none.
fn spoilt_numbers(rows: &RecordBatch) -> impl Iterator<Item = (&String, &str)> {
    rows.schema_ref().fields().iter().zip(rows.columns()).filter_map(|(field, column)| {
        let (numbers, others): (Vec<&str>, Vec<&str>) =
            column.as_string_opt::<i32>()?.iter().flatten().partition(|cell| cell.parse::<f64>().is_ok());
        Some((field.name(), *others.first().filter(|_| numbers.len() >= others.len())?))
    })
}

/// The error is a phrase that follows the file's name.
fn read(path: &Path) -> Result<RecordBatch, String> {
    let bytes = limits::read_within(path, limits::USER_TABLE_BYTES)
        .map_err(|error| format!("cannot be read: {error}"))?;
    let bytes = bytes.ok_or_else(|| limits::too_large(limits::USER_TABLE_BYTES))?;
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv" | "txt") => csv(&text::decode(&bytes)?),
        Some("jsonl" | "ndjson" | "json") => {
            json_lines(&text::decode(&bytes)?).map_err(|error| format!("is not JSON Lines: {error}"))
        }
        Some("parquet") => {
            parquet(bytes).map_err(|error| format!("is not Parquet that can be read: {error}"))
        }
        _ => Err("must end in .csv, .tsv, .jsonl or .parquet".into()),
    }
}

fn whole(
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
) -> Result<RecordBatch, ArrowError> {
    concat_batches(&schema, &batches.collect::<Result<Vec<_>, _>>()?)
}

fn parquet(bytes: Vec<u8>) -> Result<RecordBatch, ArrowError> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes))?;
    whole(reader.schema().clone(), reader.build()?)
}

fn json_lines(text: &str) -> Result<RecordBatch, ArrowError> {
    let schema = Arc::new(arrow::json::reader::infer_json_schema(text.as_bytes(), None)?.0);
    whole(
        schema.clone(),
        arrow::json::ReaderBuilder::new(schema).with_coerce_primitive(true).build(text.as_bytes())?,
    )
}

/// The one separator that the heading uses outside quotes.
fn separator(text: &str) -> Result<u8, String> {
    let heading = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let unquoted: String = heading.split('"').step_by(2).collect();
    match Vec::from_iter([b',', b';', b'\t'].into_iter().filter(|byte| unquoted.contains(char::from(*byte))))
        [..]
    {
        [] => Ok(b','),
        [only] => Ok(only),
        _ => {
            Err("has more than one of comma, semicolon and tab in its heading, so its separator is not clear"
                .into())
        }
    }
}

/// `1,5` could be one and a half or, like `1,500`, part of a thousand. Left as text it would sort and join wrongly.
fn is_number_with_comma(cell: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    cell.trim_start_matches('-')
        .split_once(',')
        .is_some_and(|(whole, rest)| is_digits(whole) && is_digits(rest))
}

fn csv(text: &str) -> Result<RecordBatch, String> {
    let separator = separator(text)?;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let (mut tidy, mut heading) = (csv::Writer::from_writer(Vec::new()), None::<csv::StringRecord>);
    for record in reader.records() {
        let record = record.map_err(|error| format!("is not CSV: {error}"))?;
        let line = record.position().map_or(0, csv::Position::line);
        if record.iter().all(str::is_empty) {
            continue;
        }
        let columns = heading.get_or_insert_with(|| record.clone()).len();
        if record.len() != columns {
            return Err(format!("has {} cells on line {line}, but {columns} in its heading", record.len()));
        }
        if let Some(cell) = record.iter().find(|cell| separator == b';' && is_number_with_comma(cell)) {
            return Err(format!(
                "has the number {cell} with a comma on line {line}; write it with a decimal point"
            ));
        }
        tidy.write_record(&record).map_err(|error| error.to_string())?;
    }
    let names: Vec<&str> = heading.iter().flatten().collect();
    if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
        return Err(format!("has the column {name:?} twice"));
    }
    typed_csv(&tidy.into_inner().map_err(|error| error.to_string())?)
        .map_err(|error| format!("is not CSV: {error}"))
}

fn typed_csv(bytes: &[u8]) -> Result<RecordBatch, ArrowError> {
    let schema: Arc<Schema> =
        arrow::csv::reader::Format::default().with_header(true).infer_schema(bytes, None)?.0.into();
    whole(schema.clone(), arrow::csv::ReaderBuilder::new(schema).with_header(true).build(Cursor::new(bytes))?)
}
