//! A user's own files as tables. Each is read once for its columns, and then streamed by every query.

mod csv;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::json::reader::infer_json_schema;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use encoding_rs_io::DecodeReaderBytesBuilder;
use futures::{StreamExt, stream};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::errors::EngineError;
use super::{Engine, Relation, catalog};
use crate::base::error::Result;
use crate::base::{limits, text};
use crate::model::names;
use crate::tables::{Audience, Kind, Scope, Table};

/// Each error here is a phrase that follows the file's name.
type Batches = Box<dyn Iterator<Item = Result<RecordBatch, String>> + Send>;

#[derive(Debug)]
enum Form {
    Csv(csv::Layout),
    JsonLines,
    Parquet,
}

#[derive(Debug)]
struct UserTable {
    path: PathBuf,
    schema: SchemaRef,
    form: Form,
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
        let table = UserTable::open(path).map_err(|cause| EngineError::UnreadableTable {
            path: path.into(),
            cause,
        })?;
        let warnings = match &table.form {
            Form::Csv(layout) => layout
                .warnings()
                .map(|warning| format!("{}: {warning}", path.display()))
                .collect(),
            Form::JsonLines | Form::Parquet => Vec::new(),
        };
        let provider = StreamingTable::try_new(table.schema.clone(), vec![Arc::new(table)])?;
        self.bind(&name, &Relation(Arc::new(provider)))?;
        Ok(warnings)
    }
}

/// Whether a column's name says that `570.10` in it is no number.
fn holds_text(name: &str) -> bool {
    let name = name.to_lowercase();
    let stored = Table::ALL.iter().filter(|table| {
        let descriptor = table.descriptor();
        descriptor.scope != Scope::Computed && descriptor.audience != Audience::Internal
    });
    let mut ours = stored.flat_map(|table| table.columns());
    ours.any(|column| matches!(column.kind, Kind::Text) && column.name == name)
        || ["version", "commit", "pytorch"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

fn unreadable(error: std::io::Error) -> String {
    format!("cannot be read: {error}")
}

fn not_json_lines(error: impl std::fmt::Display) -> String {
    format!("is not JSON Lines: {error}")
}

fn not_parquet(error: impl std::fmt::Display) -> String {
    format!("is not Parquet that can be read: {error}")
}

/// A file's text as UTF-8, also where a byte order mark says UTF-16.
fn open_text(path: &Path) -> Result<impl BufRead + Send + use<>, String> {
    let file = File::open(path).map_err(unreadable)?;
    let mut reader = BufReader::new(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file),
    );
    text::refuse_stand_ins(String::from_utf8_lossy(
        reader.fill_buf().map_err(unreadable)?,
    ))?;
    Ok(reader)
}

fn open_parquet(path: &Path) -> Result<ParquetRecordBatchReaderBuilder<File>, String> {
    ParquetRecordBatchReaderBuilder::try_new(File::open(path).map_err(unreadable)?)
        .map_err(not_parquet)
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
        let (schema, form) = match path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .to_str()
        {
            Some("csv" | "tsv" | "txt") => {
                let layout = csv::Layout::survey(path)?;
                (layout.schema(), Form::Csv(layout))
            }
            Some("jsonl" | "ndjson" | "json") => {
                let (schema, _) =
                    infer_json_schema(open_text(path)?, None).map_err(not_json_lines)?;
                let fields = schema
                    .fields()
                    .iter()
                    .map(|field| match field.as_ref().clone() {
                        field if field.data_type().is_numeric() && holds_text(field.name()) => {
                            field.with_data_type(DataType::Utf8)
                        }
                        field => field,
                    });
                (
                    Arc::new(Schema::new(Vec::from_iter(fields))),
                    Form::JsonLines,
                )
            }
            Some("parquet") => (open_parquet(path)?.schema().clone(), Form::Parquet),
            _ => return Err("must end in .csv, .tsv, .jsonl or .parquet".into()),
        };
        Ok(Self {
            path: path.to_owned(),
            schema,
            form,
        })
    }

    fn batches(&self) -> Result<Batches, String> {
        Ok(match &self.form {
            Form::Csv(layout) => layout.batches(&self.path)?,
            Form::JsonLines => {
                let builder = arrow::json::ReaderBuilder::new(self.schema.clone())
                    .with_coerce_primitive(true);
                let reader = builder
                    .build(open_text(&self.path)?)
                    .map_err(not_json_lines)?;
                Box::new(reader.map(|batch| batch.map_err(not_json_lines)))
            }
            Form::Parquet => {
                let reader = open_parquet(&self.path)?.build().map_err(not_parquet)?;
                Box::new(reader.map(|batch| batch.map_err(not_parquet)))
            }
        })
    }
}

impl PartitionStream for UserTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self
            .batches()
            .unwrap_or_else(|cause| Box::new(std::iter::once(Err(cause))));
        let name = self.path.display().to_string();
        let batches = stream::iter(batches).map(move |batch| {
            batch.map_err(|cause| DataFusionError::Plan(format!("{name} {cause}")))
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
