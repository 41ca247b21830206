//! Writes a text column that is already a dictionary as a Parquet column chunk.
//!
//! The parquet crate would hash every row's text to find the dictionary again, which is about a
//! fifteenth of an ingest. A chunk here is one dictionary page and one data page, as the format's Encodings.md
//! gives them.

use arrow::array::{Array, DictionaryArray, StringArray};
use arrow::datatypes::UInt32Type;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use zstd::bulk::Compressor;

/// Bounds are kept in the file's footer, so long ones are left out.
const LONGEST_BOUND: usize = 256;
/// A smaller chunk would save less than it costs each reader to set up zstd.
const COMPRESSED_FROM_BYTES: usize = 1024;

pub struct TextDictionary<'a> {
    column: &'a DictionaryArray<UInt32Type>,
    values: &'a StringArray,
}

impl<'a> TextDictionary<'a> {
    /// `None` for any other kind of column.
    pub fn of(column: &'a dyn Array) -> Option<Self> {
        let column: &DictionaryArray<UInt32Type> = column.as_any().downcast_ref()?;
        let values: &StringArray = column.values().as_any().downcast_ref()?;
        (values.null_count() == 0 && (1..1 << 24).contains(&values.len()))
            .then_some(Self { column, values })
    }

    fn dictionary_page(&self) -> Vec<u8> {
        let mut page = Vec::with_capacity(self.values.value_data().len() + 4 * self.values.len());
        for value in self.values.iter().flatten() {
            page.extend((value.len() as u32).to_le_bytes());
            page.extend(value.as_bytes());
        }
        page
    }

    fn data_page(&self) -> Vec<u8> {
        let keys = self.column.keys();
        let mut levels = Vec::new();
        let present: Vec<u32> = match keys.nulls() {
            None => {
                repeated(&mut levels, keys.len(), &[1]);
                keys.values().to_vec()
            }
            Some(nulls) => {
                // Arrow's validity bits are already packed as Parquet packs definition levels.
                varint(&mut levels, keys.len().div_ceil(8) << 1 | 1);
                levels.extend(&nulls.inner().sliced()[..keys.len().div_ceil(8)]);
                keys.iter().flatten().collect()
            }
        };
        let mut page = [&(levels.len() as u32).to_le_bytes()[..], &levels].concat();
        match self.values.len() {
            ..=0x100 => key_runs::<1>(&mut page, &present),
            0x101..=0x1_0000 => key_runs::<2>(&mut page, &present),
            _ => key_runs::<3>(&mut page, &present),
        }
        page
    }

    fn statistics(&self) -> Statistics {
        let bounds = self
            .values
            .iter()
            .flatten()
            .min()
            .zip(self.values.iter().flatten().max());
        let (min, max) = bounds
            .filter(|(min, max)| min.len().max(max.len()) <= LONGEST_BOUND)
            .unzip();
        Statistics::byte_array(
            min.map(Into::into),
            max.map(Into::into),
            None,
            Some(self.column.null_count() as u64),
            false,
        )
    }

    pub fn encode(
        &self,
        descriptor: ColumnDescPtr,
        compressor: &mut Compressor<'_>,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let (dictionary, data, rows) =
            (self.dictionary_page(), self.data_page(), self.column.len());
        let is_compressed = dictionary.len() + data.len() >= COMPRESSED_FROM_BYTES;
        let mut stored = |page: &[u8]| {
            if is_compressed {
                compressor.compress(page)
            } else {
                Ok(page.to_vec())
            }
        };
        let dictionary_page = Page::DictionaryPage {
            buf: stored(&dictionary)?.into(),
            num_values: self.values.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let data_page = Page::DataPage {
            buf: stored(&data)?.into(),
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let mut chunk = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut chunk);
        let first = pages.write_page(CompressedPage::new(dictionary_page, dictionary.len()))?;
        let second = pages.write_page(CompressedPage::new(data_page, data.len()))?;
        let metadata = ColumnChunkMetaData::builder(descriptor)
            .set_compression(if is_compressed {
                Compression::ZSTD(Default::default())
            } else {
                Compression::UNCOMPRESSED
            })
            .set_encodings(vec![
                Encoding::PLAIN,
                Encoding::RLE,
                Encoding::RLE_DICTIONARY,
            ])
            .set_num_values(rows as i64)
            .set_dictionary_page_offset(Some(first.offset as i64))
            .set_data_page_offset(second.offset as i64)
            .set_total_compressed_size((first.compressed_size + second.compressed_size) as i64)
            .set_total_uncompressed_size(
                (first.uncompressed_size + second.uncompressed_size) as i64,
            )
            .set_statistics(self.statistics())
            .build()?;
        Ok((
            chunk.into_inner()?.into(),
            finished_chunk(metadata, rows as u64),
        ))
    }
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

fn varint(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn repeated(out: &mut Vec<u8>, times: usize, value: &[u8]) {
    varint(out, times << 1);
    out.extend(value);
}

/// Keys take whole bytes. That makes packing them a copy, and lets zstd see each host repeat the last.
fn key_runs<const BYTES: usize>(out: &mut Vec<u8>, keys: &[u32]) {
    out.push(8 * BYTES as u8);
    let changes = keys
        .iter()
        .zip(keys.iter().skip(1))
        .filter(|(a, b)| a != b)
        .count();
    if changes * 16 <= keys.len() {
        keys.chunk_by(|a, b| a == b)
            .for_each(|run| repeated(out, run.len(), &run[0].to_le_bytes()[..BYTES]));
        return;
    }
    // Packed keys come in groups of eight, the last one padded.
    varint(out, keys.len().div_ceil(8) << 1 | 1);
    let start = out.len();
    out.resize(start + keys.len().next_multiple_of(8) * BYTES, 0);
    for (slot, key) in out[start..].as_chunks_mut::<BYTES>().0.iter_mut().zip(keys) {
        slot.copy_from_slice(&key.to_le_bytes()[..BYTES]);
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;

    use crate::tables::columns::{NO_KEY, batch, spread};
    use crate::tables::{Table, parquet};

    #[test]
    fn the_parquet_crate_reads_back_every_shape_of_column() {
        let mut random = fastrand::Rng::with_seed(7);
        for (rows, distinct) in [
            (0, 1),
            (1, 1),
            (9, 3),
            (1000, 1),
            (5000, 256),
            (5000, 257),
            (100_000, 100_000),
        ] {
            for (run, null_share) in [(1, 0.0), (1, 0.3), (50, 0.0), (50, 0.3), (1, 1.0)] {
                let key = |row: u32| {
                    if random.f32() < null_share {
                        NO_KEY
                    } else {
                        row / run % distinct
                    }
                };
                let keys: Vec<u32> = (0..rows).map(key).collect();
                let name = |key: u32| (key != NO_KEY).then(|| format!("höst {key}"));
                let column = spread((0..distinct).map(name), &keys);
                let file = parquet::encode(&batch([("host", column)]).unwrap()).unwrap();

                let wanted = Table::Hosts.schema_of(&["host"]).unwrap();
                let read = parquet::decode(file, &wanted, None).unwrap();
                let read = read
                    .column(0)
                    .as_string_view()
                    .iter()
                    .map(|text| text.map(String::from));
                assert!(
                    read.into_iter().eq(keys.into_iter().map(name)),
                    "{rows} rows of {distinct}, runs of {run}"
                );
            }
        }
    }
}
