//! Decodes Parquet files that are in memory.
//!
//! Setting up a reader costs more than reading a small file, so files with the same columns share one.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{Fields, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    RowGroupMetaData,
};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::SchemaDescriptor;

struct File {
    bytes: Arc<Bytes>,
    footer: ParquetMetaData,
}

impl File {
    fn open(bytes: &Bytes) -> Result<Self> {
        let without_statistics = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let footer = ParquetMetaDataReader::new().with_metadata_options(Some(without_statistics));
        Ok(Self {
            footer: footer.parse_and_finish(bytes)?,
            bytes: Arc::new(bytes.clone()),
        })
    }

    fn columns(&self) -> &SchemaDescriptor {
        self.footer.file_metadata().schema_descr()
    }
}

/// One or more files with the same columns.
struct Alike<'a>(&'a [File]);

/// One column's pages, row group by row group.
struct Chunks(std::vec::IntoIter<Box<dyn PageReader>>);

impl Iterator for Chunks {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Ok)
    }
}

impl PageIterator for Chunks {}

impl RowGroups for Alike<'_> {
    fn num_rows(&self) -> usize {
        self.row_groups()
            .map(|group| group.num_rows() as usize)
            .sum()
    }

    fn column_chunks(&self, column: usize) -> Result<Box<dyn PageIterator>> {
        let mut chunks: Vec<Box<dyn PageReader>> = Vec::new();
        for file in self.0 {
            for group in file.footer.row_groups() {
                let (chunk, rows) = (group.column(column), group.num_rows() as usize);
                chunks.push(Box::new(SerializedPageReader::new(
                    file.bytes.clone(),
                    chunk,
                    rows,
                    None,
                )?));
            }
        }
        Ok(Box::new(Chunks(chunks.into_iter())))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.0.iter().flat_map(|file| file.footer.row_groups()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.0[0].footer
    }
}

impl Alike<'_> {
    fn reader(&self, wanted: &SchemaRef, batch_rows: usize) -> Result<ParquetRecordBatchReader> {
        let columns = self.0[0].columns();
        let found = parquet_to_arrow_schema(columns, None)?;
        let in_our_types = found
            .fields()
            .iter()
            .map(|field| wanted.field_with_name(field.name()).unwrap_or(field));
        let in_our_types: Fields = in_our_types.cloned().collect();
        let present = wanted
            .fields()
            .iter()
            .filter_map(|field| found.index_of(field.name()).ok());
        let levels = parquet_to_arrow_field_levels(
            columns,
            ProjectionMask::roots(columns, present),
            Some(&in_our_types),
        )?;
        // The reader sets aside room for a whole batch.
        ParquetRecordBatchReader::try_new_with_row_groups(
            &levels,
            self,
            batch_rows.min(self.num_rows()),
            None,
        )
    }
}

/// The files' rows in their order, with the wanted columns. One that a file lacks is null.
pub fn read(files: &[Bytes], wanted: &SchemaRef, batch_rows: usize) -> Result<Vec<RecordBatch>> {
    let files = files.iter().map(File::open).collect::<Result<Vec<_>>>()?;
    let mut batches = Vec::new();
    for alike in files.chunk_by(|a, b| a.columns().root_schema() == b.columns().root_schema()) {
        for batch in Alike(alike).reader(wanted, batch_rows)? {
            let batch = batch?;
            let columns =
                wanted
                    .fields()
                    .iter()
                    .map(|field| match batch.column_by_name(field.name()) {
                        Some(column) => column.clone(),
                        None => new_null_array(field.data_type(), batch.num_rows()),
                    });
            let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            batches.push(RecordBatch::try_new_with_options(
                wanted.clone(),
                columns.collect(),
                &rows,
            )?);
        }
    }
    Ok(batches)
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;
    use arrow::compute::concat_batches;

    use super::*;
    use crate::tables::columns::{batch, spread};
    use crate::tables::{Table, parquet};

    #[test]
    fn files_of_any_age_and_length_read_as_one() {
        let file = |names: &[&'static str], text: &str, rows: usize| {
            let columns = names
                .iter()
                .map(|name| (*name, spread([Some(text)], &vec![0; rows])));
            parquet::encode(&batch(columns).unwrap()).unwrap()
        };
        let (old, new) = (&["host"][..], &["label", "host"][..]);
        let files = [
            file(old, "a", 2),
            file(new, "b", 1),
            file(new, "", 0),
            file(new, "c", 3),
            file(old, "", 0),
        ];
        let rows = |names: &[&str]| {
            let wanted = Table::Hosts.schema_of(names).unwrap();
            concat_batches(&wanted, &read(&files, &wanted, 3).unwrap()).unwrap()
        };
        let text = |rows: RecordBatch, column: usize| -> String {
            rows.column(column)
                .as_string_view()
                .iter()
                .map(|text| text.unwrap_or("-"))
                .collect()
        };
        assert_eq!(text(rows(&["host", "label"]), 0), "aabccc");
        assert_eq!(text(rows(&["host", "label"]), 1), "--bccc");
        assert_eq!(text(rows(&["label"]), 0), "--bccc");
        assert_eq!(rows(&[]).num_rows(), 6);
    }
}
