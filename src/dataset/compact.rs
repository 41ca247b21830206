//! Writes some of a source's files again: without what no revision holds any more, and fewer of them.
//!
//! Rows are copied as they are, and parts keep their ids, so no query can tell the difference.

use std::collections::HashMap;
use std::sync::Arc;

use ahash::AHashSet;
use arrow::array::{BooleanArray, Int64Array, RecordBatch, StringViewArray};
use arrow::compute::filter_record_batch;
use rangemap::RangeSet;

use super::packs::{PackWriter, Packs};
use super::writer::Writer;
use super::{DataFile, Draft, Partition, SourceState};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::tables::columns::{self, typed};
use crate::tables::rows::FileRow;
use crate::tables::{Table, rows};

/// Fewer small files of a table are left alone, so that a nightly `gc` does not copy the same rows each night.
const MERGED_FROM_FILES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Only drops the rows of parts that no revision holds.
    Least,
    /// Also drops the kept bytes that none has, and merges small files.
    Full,
}

/// The files to write again, among those of one table.
fn chosen(
    files: &[DataFile],
    effort: Effort,
    has_spare: impl Fn(&DataFile) -> bool,
) -> Vec<DataFile> {
    let small = files.iter().filter(|file| !file.is_full).count();
    let merges = effort == Effort::Full && small >= MERGED_FROM_FILES;
    let is_chosen = |file: &&DataFile| has_spare(file) || (merges && !file.is_full);
    files.iter().filter(is_chosen).cloned().collect()
}

fn only_held(rows: &RecordBatch, held: &RangeSet<i64>) -> Result<RecordBatch> {
    let is_held = BooleanArray::from_unary(typed::<Int64Array>(rows, "part")?, |part| {
        held.contains(&part)
    });
    Ok(filter_record_batch(rows, &is_held)?)
}

/// Gives how many files fewer the source has, or `None` if there was nothing to do.
pub async fn compact(
    draft: &Draft,
    state: &mut SourceState,
    effort: Effort,
) -> Result<Option<usize>> {
    let dataset = draft.dataset();
    let Some(listing) = state.partition() else {
        return Ok(None);
    };
    let before = dataset.partition(listing).await?;
    let mut parts = AHashSet::new();
    for revision in state.stored_revisions() {
        parts.extend(dataset.parts_of(revision).await?);
    }
    let held: RangeSet<i64> = parts.into_iter().map(|part| part..part + 1).collect();

    let mut writer = Writer::new(draft, before.tables.clone());
    let moved = repack(draft, &before, &held, effort, &mut writer).await?;
    for &table in Table::ALL.iter().filter(|table| table.is_in_parts()) {
        let follows_packs = table == Table::Files && !moved.is_empty();
        let has_spare = |file: &DataFile| {
            follows_packs
                || file
                    .parts
                    .iter()
                    .any(|range| held.gaps(range).next().is_some())
        };
        for file in chosen(before.tables.of(table), effort, has_spare) {
            writer.files.remove(|listed| listed.path == file.path);
            if !file.parts.iter().any(|range| held.overlaps(range)) {
                continue;
            }
            let mut rows = only_held(&dataset.batch(table, &file).await?, &held)?;
            if follows_packs {
                rows = with_new_packs(&rows, &moved)?;
            }
            writer.add(table, rows).await?;
        }
    }
    let mut after = Partition::clone(&before);
    after.tables = writer.finish().await?;
    if after.tables == before.tables {
        return Ok(None);
    }
    let stored = state.stored_revisions();
    let in_use = AHashSet::from_iter(stored.map(|revision| revision.declarations));
    after.declared.retain(|digest, _| in_use.contains(digest));
    state.set_partition(&draft.write_partition(&after).await?);
    let files_in = |partition: &Partition| partition.tables.paths().count();
    Ok(Some(files_in(&before).saturating_sub(files_in(&after))))
}

/// The new pack of some bytes, by their old pack and their digest.
type Moved = HashMap<(String, Digest), String>;

async fn repack(
    draft: &Draft,
    partition: &Partition,
    held: &RangeSet<i64>,
    effort: Effort,
    writer: &mut Writer,
) -> Result<Moved> {
    let dataset = draft.dataset();
    let mut needed: HashMap<String, HashMap<Digest, FileRow>> = HashMap::new();
    for file in partition.tables.of(Table::Files) {
        let batch = only_held(&dataset.batch(Table::Files, file).await?, held)?;
        for row in rows::from_batch::<FileRow>(&batch)? {
            if let Some((pack, digest)) = row.pack.clone().zip(row.digest) {
                needed.entry(pack).or_default().insert(digest, row);
            }
        }
    }
    let listed = partition.tables.of(Table::Packs);
    let has_spare = |pack: &DataFile| match needed.get(&pack.path) {
        Some(files) => effort == Effort::Full && (files.len() as u64) < pack.rows,
        None => true,
    };
    let packs = Packs::from_iter(listed.iter().cloned());
    let mut pack_writer = PackWriter::new(draft);
    let mut moved = Moved::new();
    for pack in chosen(listed, effort, has_spare) {
        writer.files.remove(|listed| listed.path == pack.path);
        let files = needed.get(&pack.path).into_iter().flatten();
        let contents = packs
            .load(dataset, files.clone().map(|(_, file)| file))
            .await?;
        for (digest, file) in files {
            let bytes = contents.bytes(file)?.unwrap_or_default().to_vec();
            let new_pack = pack_writer.add(file.kind, *digest, bytes.into()).await?;
            moved.insert((pack.path.clone(), *digest), new_pack);
        }
    }
    for pack in pack_writer.finish().await? {
        writer.files.add(Table::Packs, pack);
    }
    Ok(moved)
}

fn with_new_packs(files: &RecordBatch, moved: &Moved) -> Result<RecordBatch> {
    let pack_of = |file: FileRow| {
        let old = file.pack?;
        let new = file
            .digest
            .and_then(|digest| moved.get(&(old.clone(), digest)));
        Some(new.cloned().unwrap_or(old))
    };
    let packs = StringViewArray::from_iter(rows::from_batch(files)?.into_iter().map(pack_of));
    columns::with(files, "pack", Arc::new(packs))
}
