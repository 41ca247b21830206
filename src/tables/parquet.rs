//! Encodes, decodes and joins the tables' Parquet files.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;

use super::dictionary::TextDictionary;
use super::{Table, reader};

/// Columns whose values seldom repeat, for which a dictionary is wasted work.
const SELDOM_REPEATED: [&str; 12] = [
    "external_id",
    "measurement_id",
    "version",
    "run_digest",
    "ci95_low_ns",
    "ci95_high_ns",
    "speedup",
    "speedup_low",
    "speedup_high",
    "digest",
    "manifest",
    "bytes",
];
/// Columns that queries look rows up by, besides the dictionaries, whose bounds cost nothing.
const LOOKED_UP_BY: [&str; 3] = ["observed_at", "external_id", "carried_over"];

/// Each reader and writer of a zstd column sets up two contexts, which for a small one is most of the work.
const ZSTD_FROM_BYTES: usize = 16 << 10;

/// Arrow's own schema is left out of every file, so that each reader sees plain strings.
pub fn writer_options(properties: WriterPropertiesBuilder) -> ArrowWriterOptions {
    without_arrow_schema(properties.set_compression(Compression::ZSTD(ZstdLevel::default())))
}

fn without_arrow_schema(properties: WriterPropertiesBuilder) -> ArrowWriterOptions {
    ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true)
}

fn properties() -> WriterPropertiesBuilder {
    let mut properties = WriterProperties::builder()
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_data_page_row_count_limit(1 << 17)
        .set_write_batch_size(8192);
    for name in SELDOM_REPEATED {
        properties = properties.set_column_dictionary_enabled(name.into(), false);
    }
    for name in LOOKED_UP_BY {
        properties =
            properties.set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk);
    }
    properties
}

/// One row group.
pub fn encode(batch: &RecordBatch) -> Result<Bytes> {
    let mut properties = properties().set_compression(Compression::SNAPPY);
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if column.get_buffer_memory_size() >= ZSTD_FROM_BYTES
            && TextDictionary::of(column).is_none()
        {
            properties = properties.set_column_compression(
                field.name().as_str().into(),
                Compression::ZSTD(ZstdLevel::default()),
            );
        }
    }
    let writer = ArrowWriter::try_new_with_options(
        Vec::new(),
        batch.schema(),
        without_arrow_schema(properties),
    )?;
    let (mut file, factory) = writer.into_serialized_writer()?;
    if batch.num_rows() > 0 {
        let mut leaf_writers = factory
            .create_column_writers(0)?
            .into_iter()
            .zip(file.schema_descr().columns().to_vec());
        let (mut group, mut compressor) = (file.next_row_group()?, zstd::bulk::Compressor::new(1)?);
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            if let Some(dictionary) = TextDictionary::of(column)
                && let Some((_, descriptor)) = leaf_writers.next()
            {
                let (bytes, chunk) = dictionary.encode(descriptor, &mut compressor)?;
                group.append_column(&bytes, chunk)?;
                continue;
            }
            for (leaf, (mut writer, _)) in
                compute_leaves(field, column)?.iter().zip(&mut leaf_writers)
            {
                writer.write(leaf)?;
                writer.close()?.append_to_row_group(&mut group)?;
            }
        }
        group.close()?;
    }
    Ok(file.into_inner()?.into())
}

pub(super) fn finished_chunk(
    metadata: ColumnChunkMetaData,
    rows_written: u64,
) -> ColumnCloseResult {
    let bytes_written = metadata.compressed_size() as u64;
    ColumnCloseResult {
        bytes_written,
        rows_written,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    }
}

/// Reads the named columns, or all of them, as the table has them today.
pub fn decode(table: Table, bytes: Bytes, columns: Option<&[&str]>) -> Result<Vec<RecordBatch>> {
    let wanted = columns.map_or(Ok(table.schema()), |names| table.schema_of(names))?;
    reader::read(&[bytes], &wanted, 1 << 17)
}

/// The same file, or for one from before the table gained a column, the same rows with today's columns.
pub fn with_todays_columns(table: Table, file: Bytes) -> Result<Bytes> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&file)?;
    let found = metadata
        .file_metadata()
        .schema()
        .get_fields()
        .iter()
        .map(|field| field.name());
    if found.eq(table.columns().iter().map(|column| column.name)) {
        return Ok(file);
    }
    encode(&concat_batches(
        &table.schema(),
        &decode(table, file, None)?,
    )?)
}

/// Joins files of one table into one, by copying their row groups without decoding them.
pub struct Joiner(SerializedFileWriter<Vec<u8>>);

impl Joiner {
    pub fn new(table: Table) -> Result<Self> {
        let schema = ArrowSchemaConverter::new()
            .convert(&table.schema())?
            .root_schema_ptr();
        Ok(Self(SerializedFileWriter::new(
            Vec::new(),
            schema,
            Arc::new(properties().build()),
        )?))
    }

    /// Gives the next bytes of the joined file.
    pub fn append(&mut self, file: &Bytes) -> Result<Vec<u8>> {
        self.0.inner_mut().reserve(file.len());
        for group in ParquetMetaDataReader::new()
            .parse_and_finish(file)?
            .row_groups()
        {
            let mut joined = self.0.next_row_group()?;
            for column in group.columns() {
                joined.append_column(
                    file,
                    finished_chunk(column.clone(), group.num_rows() as u64),
                )?;
            }
            joined.close()?;
        }
        self.0.flush()?;
        Ok(std::mem::take(self.0.inner_mut()))
    }

    /// Gives its last bytes.
    pub fn finish(self) -> Result<Vec<u8>> {
        self.0.into_inner()
    }
}
