//! Encodes, decodes and joins the tables' Parquet files.

use std::sync::Arc;

use ahash::AHashSet;
use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::{Int64Type, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowPredicateFn, ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
    RowFilter,
};
use parquet::arrow::arrow_writer::{ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;

use super::dictionary::{TextDictionary, finished_chunk};
use super::{Table, columns};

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
const LOOKED_UP_BY: [&str; 2] = ["part", "external_id"];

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
    let mut gathered = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let name = field.name().as_str();
        let column = if SELDOM_REPEATED.contains(&name) {
            column.clone()
        } else {
            columns::gather(column)
        };
        if column.get_buffer_memory_size() >= ZSTD_FROM_BYTES
            && TextDictionary::of(&column).is_none()
        {
            let zstd = Compression::ZSTD(ZstdLevel::default());
            properties = properties.set_column_compression(name.into(), zstd);
        }
        gathered.push((name, column, true));
    }
    let batch = RecordBatch::try_from_iter_with_nullable(gathered)?;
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

/// The wanted columns of a file's rows, or of those of some parts. A column that the file lacks is null.
pub fn decode(file: Bytes, wanted: &SchemaRef, parts: Option<&[i64]>) -> Result<RecordBatch> {
    let found = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    let (footer, found) = (found.metadata().clone(), found.schema());
    let in_our_types = found.fields().iter().map(|field| {
        wanted
            .field_with_name(field.name())
            .unwrap_or(field)
            .clone()
    });
    let options =
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(Vec::from_iter(in_our_types))));
    let only = |names: &[&str]| {
        let present = names.iter().filter_map(|name| found.index_of(name).ok());
        ProjectionMask::roots(footer.file_metadata().schema_descr(), present)
    };
    let names = Vec::from_iter(wanted.fields().iter().map(|field| field.name().as_str()));
    let metadata = ArrowReaderMetadata::try_new(footer.clone(), options)?;
    let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata)
        .with_projection(only(&names))
        .with_batch_size(usize::MAX);
    if let Some(parts) = parts {
        let parts = AHashSet::from_iter(parts.iter().copied());
        let is_wanted = ArrowPredicateFn::new(only(&["part"]), move |rows| {
            let column = rows.column(0).as_primitive::<Int64Type>();
            Ok(BooleanArray::from_unary(column, |part| {
                parts.contains(&part)
            }))
        });
        reader = reader.with_row_filter(RowFilter::new(vec![Box::new(is_wanted)]));
    }
    let Some(rows) = reader.build()?.next().transpose()? else {
        return Ok(RecordBatch::new_empty(wanted.clone()));
    };
    Ok(columns::conform(&rows, wanted)?)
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
