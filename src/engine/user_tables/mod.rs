//! A user's own files as tables. Each is read once for its columns, and then streamed by every query.

mod csv;
mod input;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::json::reader::infer_json_schema;
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use self::input::{Batches, holds_text, open_text, unreadable};
use super::errors::EngineError;
use super::streamed::{BatchStream, streamed};
use super::{Engine, catalog};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::model::names;

enum Format {
    Csv(csv::Layout),
    JsonLines,
    Parquet,
}

struct UserTable {
    path: PathBuf,
    schema: SchemaRef,
    format: Format,
}

impl Engine {
    /// Gives a warning for each column that looks like numbers, but is text.
    pub fn add_user_table(&self, name: &str, path: &Path) -> Result<Vec<String>> {
        let name = name.to_lowercase();
        if !names::is_plain_name(&name) {
            return Err(EngineError::InvalidTableName { name }.into());
        }
        if catalog::definition(&name).is_some() || self.context.table_exist(&name)? {
            return Err(EngineError::TableExists { name }.into());
        }
        let table = UserTable::open(path).map_err(|cause| table_error(path, cause))?;
        let warnings = match &table.format {
            Format::Csv(layout) => layout
                .warnings()
                .map(|warning| format!("{}: {warning}", path.display()))
                .collect(),
            Format::JsonLines | Format::Parquet => Vec::new(),
        };
        let relation = streamed(table.schema.clone(), move || table.stream())?;
        self.bind(&name, &relation)?;
        Ok(warnings)
    }
}

fn table_error(path: &Path, cause: String) -> Error {
    let path = path.to_owned();
    EngineError::UnreadableTable { path, cause }.into()
}

fn not_json_lines(error: impl std::fmt::Display) -> String {
    format!("is not JSON Lines: {error}")
}

fn not_parquet(error: impl std::fmt::Display) -> String {
    format!("is not Parquet that can be read: {error}")
}

fn open_parquet(path: &Path) -> Result<ParquetRecordBatchReaderBuilder<File>, String> {
    ParquetRecordBatchReaderBuilder::try_new(File::open(path).map_err(unreadable)?)
        .map_err(not_parquet)
}

fn json_schema(path: &Path) -> Result<SchemaRef, String> {
    let (schema, _) = infer_json_schema(open_text(path)?, None).map_err(not_json_lines)?;
    let mut fields = Vec::new();
    for field in schema.fields() {
        let mut field = field.as_ref().clone();
        if field.data_type().is_numeric() && holds_text(field.name()) {
            field = field.with_data_type(DataType::Utf8);
        }
        fields.push(field);
    }
    Ok(Arc::new(Schema::new(fields)))
}

impl UserTable {
    fn open(path: &Path) -> Result<Self, String> {
        let metadata = path.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err("is not a regular file".into());
        }
        if metadata.len() > limits::USER_TABLE_BYTES {
            return Err(limits::too_large(limits::USER_TABLE_BYTES));
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let (schema, format) = match extension.to_str() {
            Some("csv" | "tsv" | "txt") => {
                let layout = csv::Layout::survey(path)?;
                (layout.schema(), Format::Csv(layout))
            }
            Some("jsonl" | "ndjson" | "json") => (json_schema(path)?, Format::JsonLines),
            Some("parquet") => (open_parquet(path)?.schema().clone(), Format::Parquet),
            _ => return Err("must end in .csv, .tsv, .jsonl or .parquet".into()),
        };
        Ok(Self {
            path: path.to_owned(),
            schema,
            format,
        })
    }

    fn batches(&self) -> Result<Batches, String> {
        Ok(match &self.format {
            Format::Csv(layout) => layout.batches(&self.path)?,
            Format::JsonLines => {
                let builder = arrow::json::ReaderBuilder::new(self.schema.clone())
                    .with_coerce_primitive(true);
                let reader = builder
                    .build(open_text(&self.path)?)
                    .map_err(not_json_lines)?;
                Box::new(reader.map(|batch| batch.map_err(not_json_lines)))
            }
            Format::Parquet => {
                let reader = open_parquet(&self.path)?.build().map_err(not_parquet)?;
                Box::new(reader.map(|batch| batch.map_err(not_parquet)))
            }
        })
    }

    fn stream(&self) -> BatchStream {
        let batches = self
            .batches()
            .unwrap_or_else(|cause| Box::new(std::iter::once(Err(cause))));
        let path = self.path.clone();
        stream::iter(batches)
            .map_err(move |cause| table_error(&path, cause))
            .boxed()
    }
}
