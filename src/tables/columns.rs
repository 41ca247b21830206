//! Builds and reads columns by name.

use std::ops::Range;
use std::sync::Arc;

use ahash::RandomState;
use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Int64Array, RecordBatch, StringArray,
    StringViewArray, UInt32Array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{SchemaRef, UInt32Type};
use arrow::error::ArrowError;
use indexmap::{IndexMap, IndexSet};

use super::error::TableError;
use crate::base::error::Result;

/// Gives each distinct value a small number, in order of first sight.
pub type Interner<T> = IndexSet<T, RandomState>;

/// A key that stands for no value.
pub const NO_KEY: u32 = u32::MAX;

/// The text column whose row `i` is `values[keys[i]]`, as a dictionary without repeats.
pub fn spread<S: AsRef<str>>(
    values: impl IntoIterator<Item = Option<S>>,
    keys: &[u32],
) -> ArrayRef {
    let values: Vec<Option<S>> = values.into_iter().collect();
    let mut distinct = Interner::default();
    let mut renumbered = vec![NO_KEY; values.len()];
    let mut renumber = |key: &u32| match renumbered.get_mut(*key as usize) {
        None => NO_KEY,
        Some(number) => {
            if let (NO_KEY, Some(value)) = (*number, &values[*key as usize]) {
                *number = distinct.insert_full(value.as_ref()).0 as u32;
            }
            *number
        }
    };
    let keys = key_column(keys.iter().map(&mut renumber).collect());
    Arc::new(DictionaryArray::<UInt32Type>::new(
        keys,
        Arc::new(StringArray::from_iter_values(distinct)),
    ))
}

/// Makes text a dictionary without repeats. In text that was read or queried, repeats mostly share one view.
pub fn gather(column: &ArrayRef) -> ArrayRef {
    if let Some(joined) = column.as_dictionary_opt::<UInt32Type>() {
        let keys = Vec::from_iter(joined.keys().iter().map(|key| key.unwrap_or(NO_KEY)));
        return spread(joined.values().as_string::<i32>(), &keys);
    }
    let Some(texts) = column.as_string_view_opt() else {
        return column.clone();
    };
    let (mut values, mut key_of_view, mut last) = (Vec::new(), ahash::AHashMap::new(), None);
    let keys = texts
        .views()
        .iter()
        .enumerate()
        .map(|(row, view)| match last {
            _ if texts.is_null(row) => NO_KEY,
            Some((last_view, key)) if last_view == view => key,
            _ => {
                let key = *key_of_view.entry(view).or_insert_with(|| {
                    values.push(Some(texts.value(row)));
                    values.len() as u32 - 1
                });
                last.insert((view, key)).1
            }
        });
    let keys: Vec<u32> = keys.collect();
    spread(values, &keys)
}

/// Has a null for each [`NO_KEY`].
pub fn key_column(mut keys: Vec<u32>) -> UInt32Array {
    let nulls = keys
        .contains(&NO_KEY)
        .then(|| BooleanBuffer::collect_bool(keys.len(), |row| keys[row] != NO_KEY));
    keys.iter_mut()
        .for_each(|key| *key = if *key == NO_KEY { 0 } else { *key });
    UInt32Array::new(keys.into(), nulls.map(Into::into))
}

/// A batch whose columns may all hold nulls, so that its schema does not depend on its rows.
pub fn batch<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter_with_nullable(
        columns.into_iter().map(|(name, array)| (name, array, true)),
    )?)
}

pub fn any<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch
        .column_by_name(name)
        .ok_or_else(|| TableError::MissingColumn { name: name.into() }.into())
}

pub fn typed<'a, A: Array + 'static>(batch: &'a RecordBatch, name: &str) -> Result<&'a A> {
    any(batch, name)?
        .as_any()
        .downcast_ref()
        .ok_or_else(|| TableError::WrongType { name: name.into() }.into())
}

pub fn several<'a, A: Array + 'static, const N: usize>(
    batch: &'a RecordBatch,
    names: [&str; N],
) -> Result<[&'a A; N]> {
    let columns = names
        .iter()
        .map(|name| typed(batch, name))
        .collect::<Result<Vec<&A>>>()?;
    Ok(std::array::from_fn(|index| columns[index]))
}

/// One cell, or `None` for a null.
pub fn cell<A: arrow::array::ArrayAccessor>(array: A, row: usize) -> Option<A::Item> {
    array.is_valid(row).then(|| array.value(row))
}

/// A batch in pieces of at most so many rows.
pub fn pieces(batch: &RecordBatch, most_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows)
        .step_by(most_rows)
        .map(move |start| batch.slice(start, most_rows.min(rows - start)))
}

/// One text for every row.
pub fn constant(text: Option<&str>, rows: usize) -> ArrayRef {
    let one = StringViewArray::from(vec![text]);
    let views = ScalarBuffer::from(vec![one.views()[0]; rows]);
    let nulls = text.is_none().then(|| NullBuffer::new_null(rows));
    Arc::new(StringViewArray::new(
        views,
        one.data_buffers().to_vec(),
        nulls,
    ))
}

/// The batch with a column added, or put in the place of its namesake.
pub fn with(rows: &RecordBatch, name: &str, column: ArrayRef) -> Result<RecordBatch> {
    let names = rows
        .schema_ref()
        .fields()
        .iter()
        .map(|field| field.name().as_str());
    let mut columns: IndexMap<&str, ArrayRef> = names.zip(rows.columns().iter().cloned()).collect();
    columns.insert(name, column);
    batch(columns)
}

/// The wanted columns, in their types. One that the batch lacks is null.
pub fn conform(rows: &RecordBatch, wanted: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let mut columns = Vec::new();
    for field in wanted.fields() {
        columns.push(match rows.column_by_name(field.name()) {
            Some(column) => cast(column, field.data_type())?,
            None => new_null_array(field.data_type(), rows.num_rows()),
        });
    }
    RecordBatch::try_new(wanted.clone(), columns)
}

/// The rows of each part. A part's rows always lie together.
pub fn by_part(rows: &RecordBatch) -> Result<IndexMap<i64, Range<usize>>> {
    let (mut ranges, mut start) = (IndexMap::new(), 0);
    for same in typed::<Int64Array>(rows, "part")?
        .values()
        .chunk_by(i64::eq)
    {
        ranges.insert(same[0], start..start + same.len());
        start += same.len();
    }
    Ok(ranges)
}
