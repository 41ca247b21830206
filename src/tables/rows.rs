//! Rows as Rust values, for the small tables and for query results.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::json::writer::JsonArray;
use arrow::json::{ReaderBuilder, WriterBuilder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::error::Result;
use crate::finding::{Finding, Severity};
use crate::manifest::Environment;
use crate::source::FileKind;

pub fn to_batch<T: Serialize>(schema: SchemaRef, rows: &[T]) -> Result<RecordBatch> {
    let mut decoder =
        ReaderBuilder::new(schema.clone()).with_batch_size(rows.len().max(1)).build_decoder()?;
    decoder.serialize(rows)?;
    Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema)))
}

pub fn from_batch<T: DeserializeOwned>(batch: &RecordBatch) -> Result<Vec<T>> {
    let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(Vec::new());
    writer.write(batch)?;
    writer.finish()?;
    Ok(serde_json::from_slice(&writer.into_inner())?)
}

/// A row of a table that starts with the source and the revision.
#[derive(Serialize)]
pub struct InRevision<'a, T> {
    pub source: &'a str,
    pub revision: &'a str,
    #[serde(flatten)]
    pub row: T,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileRow {
    pub file: String,
    pub kind: FileKind,
    pub digest: Option<Digest>,
    pub size: u64,
    pub pack: Option<String>,
    pub folder: Option<String>,
    pub host: Option<String>,
    pub mode: Option<String>,
    pub entries: Option<i64>,
    pub usable: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostRow {
    pub host: String,
    pub label: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EnvironmentRow {
    pub environment_digest: String,
    #[serde(flatten)]
    pub environment: Environment,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ObjectRow {
    pub digest: Digest,
    pub manifest: String,
}

#[derive(Serialize)]
pub struct FindingRow<'a> {
    pub severity: Severity,
    #[serde(flatten)]
    pub finding: &'a Finding,
}
