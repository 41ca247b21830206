//! Tells which of a dataset's files are damaged, and restores those that have a copy.

use std::collections::{BTreeMap, HashMap};

use ahash::AHashSet;
use bytes::Bytes;
use futures::StreamExt;

use super::{
    Current, DataFile, Dataset, Slot, Snapshot, TableFiles, format, gc, naming, partition_files,
    snapshot_path,
};
use crate::base::error::{Error, Result};
use crate::tables::Table;

pub struct Salvage<'a> {
    dataset: &'a Dataset,
    /// By path, what is wrong with each file that has been looked at.
    verdicts: HashMap<String, Option<String>>,
    pub restored: Vec<String>,
}

/// The newest snapshot's file could not be restored.
pub struct LostSnapshot {
    pub number: u64,
    /// The older one that now stands in its place.
    pub replaced_by: Option<u64>,
}

/// Which of the older snapshots that cannot be read whole may go.
#[derive(Clone, Copy, PartialEq)]
pub enum Dropping {
    Any,
    /// Those whose sources' bytes, attachments and experiments the newest has too.
    OnlyRedundant,
}

/// The files of all of a snapshot's tables.
async fn table_files(dataset: &Dataset, snapshot: &Snapshot) -> Result<Vec<(Table, DataFile)>> {
    let partitions = dataset.partitions(&snapshot.stored_revisions()).await?;
    let owners = snapshot
        .tables_of_no_revision()
        .chain(partitions.iter().map(|partition| &partition.tables));
    let files = owners.flat_map(TableFiles::all);
    Ok(files.map(|(table, file)| (table, file.clone())).collect())
}

/// Those that cannot be derived again.
async fn originals(dataset: &Dataset, snapshot: &Snapshot) -> Result<AHashSet<String>> {
    let mut files = table_files(dataset, snapshot).await?;
    files.retain(|(table, _)| matches!(table, Table::Packs | Table::Artifacts | Table::Samples));
    Ok(files.into_iter().map(|(_, file)| file.path).collect())
}

/// `None` in place of an error about damage.
fn unless_damaged<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Damaged { .. }) => Ok(None),
        other => other.map(Some),
    }
}

impl<'a> Salvage<'a> {
    pub fn new(dataset: &'a Dataset) -> Self {
        Self {
            dataset,
            verdicts: HashMap::new(),
            restored: Vec::new(),
        }
    }

    async fn live(&self, number: u64) -> Result<Option<Snapshot>> {
        Ok(match unless_damaged(self.dataset.slot(number).await)? {
            Some(Slot::Live(snapshot)) => Some(*snapshot),
            _ => None,
        })
    }

    /// Sees to it that the newest number holds a snapshot: its own, or else the newest that can be read.
    pub async fn restore_head(&mut self) -> Result<Option<LostSnapshot>> {
        let current = Current::load_or_default(self.dataset).await?;
        let numbers = self.dataset.numbers().await?;
        let number = current
            .snapshot
            .max(numbers.last().copied().unwrap_or_default());
        if number == 0 {
            return Err(self.dataset.not_found_error());
        }
        // A writer and `gc` may both have got in since the listing.
        if self.live(number).await?.is_some() || self.dataset.newest_number().await? > number {
            return Ok(None);
        }
        let mut best = unless_damaged(Current::copy_of_snapshot(self.dataset).await)?.flatten();
        for &older in numbers.iter().rev() {
            if best.as_ref().is_some_and(|copy| older <= copy.number) {
                break;
            }
            if let Some(snapshot) = self.live(older).await? {
                best = Some(snapshot);
                break;
            }
        }
        let replaced_by = best.as_ref().map(|snapshot| snapshot.number);
        let mut snapshot = best.unwrap_or_default();
        let path = snapshot_path(number);
        if snapshot.number == number {
            self.restore(&path, format::seal(&snapshot)?).await?;
            return Ok(None);
        }
        snapshot.number = number;
        snapshot.summary = "repair: in place of a lost snapshot".into();
        let sealed = format::seal(&snapshot)?;
        self.dataset.overwrite(&path, sealed).await?;
        Ok(Some(LostSnapshot {
            number,
            replaced_by,
        }))
    }

    async fn restore(&mut self, path: &str, bytes: Bytes) -> Result<()> {
        self.restored.push(path.into());
        self.dataset.overwrite(path, bytes).await
    }

    /// What is wrong with a file, starting with its path. One that has a sound twin is restored from that.
    pub async fn damage_of(&mut self, file: &DataFile) -> Result<Option<String>> {
        if let Some(verdict) = self.verdicts.get(&file.path) {
            return Ok(verdict.clone());
        }
        let (own, copy) = (self.dataset.read(file).await, file.copy());
        let copied = match &copy {
            Some(copy) => unless_damaged(self.dataset.read(copy).await)?,
            None => None,
        };
        let verdict = match (own, copy, copied) {
            (Ok(bytes), Some(copy), None) => {
                self.restore(&copy.path, bytes).await?;
                None
            }
            (Ok(_), ..) => None,
            (Err(Error::Damaged { .. }), _, Some(bytes)) => {
                self.restore(&file.path, bytes).await?;
                None
            }
            (Err(Error::Damaged { file, cause }), ..) => Some(format!("{file} {cause}")),
            (Err(error), ..) => return Err(error),
        };
        self.verdicts.insert(file.path.clone(), verdict.clone());
        Ok(verdict)
    }

    /// By path.
    pub async fn damage_in(&mut self, tables: &TableFiles) -> Result<BTreeMap<String, String>> {
        let mut damage = BTreeMap::new();
        for (_, file) in tables.all() {
            if let Some(verdict) = self.damage_of(file).await? {
                damage.insert(file.path.clone(), verdict);
            }
        }
        Ok(damage)
    }

    async fn is_whole(&mut self, snapshot: &Snapshot) -> Result<bool> {
        let mut is_whole = true;
        for tables in snapshot.tables_of_no_revision() {
            is_whole &= self.damage_in(tables).await?.is_empty();
        }
        for file in partition_files(&snapshot.stored_revisions()) {
            if self.damage_of(file).await?.is_some() {
                is_whole = false;
                continue;
            }
            let partition = self.dataset.partition(file).await?;
            is_whole &= self.damage_in(&partition.tables).await?.is_empty();
        }
        Ok(is_whole)
    }

    async fn is_redundant(&self, snapshot: &Snapshot) -> Result<bool> {
        let own = unless_damaged(originals(self.dataset, snapshot).await)?;
        let newest =
            unless_damaged(originals(self.dataset, &self.dataset.snapshot(None).await?).await)?;
        Ok(own
            .zip(newest)
            .is_some_and(|(own, newest)| own.is_subset(&newest)))
    }

    /// Drops the snapshots before `end` that cannot be read whole, and gives their numbers.
    pub async fn drop_damaged_snapshots(
        &mut self,
        end: u64,
        dropping: Dropping,
    ) -> Result<Vec<u64>> {
        let (dataset, numbers, mut dropped) = (self.dataset, Vec::from_iter(1..end), Vec::new());
        let mut slots = std::pin::pin!(dataset.slots(&numbers));
        while let Some((number, slot)) = slots.next().await {
            let stays = match unless_damaged(slot)? {
                Some(Slot::Live(snapshot)) => {
                    self.is_whole(&snapshot).await?
                        || (dropping == Dropping::OnlyRedundant
                            && !self.is_redundant(&snapshot).await?)
                }
                Some(Slot::Dropped) => true,
                Some(Slot::Absent) | None => dropping == Dropping::OnlyRedundant,
            };
            if !stays {
                gc::drop_snapshot(dataset, number).await?;
                dropped.push(number);
            }
        }
        Ok(dropped)
    }
}

/// Fails if a file of a snapshot is missing or has the wrong size. It reads only the partitions.
pub async fn check_files(dataset: &Dataset, head: &Snapshot) -> Result<()> {
    let tables = table_files(dataset, head).await?;
    let mut files: Vec<&DataFile> = tables.iter().map(|(_, file)| file).collect();
    files.extend(partition_files(&head.stored_revisions()));
    let copies: Vec<DataFile> = files.iter().filter_map(|file| file.copy()).collect();
    files.extend(&copies);
    let listed = dataset.store.list_all(naming::DATA).await?;
    let sizes = HashMap::<_, _>::from_iter(listed.iter().map(|file| (&file.path, file.size)));
    files
        .iter()
        .try_for_each(|file| file.must_have_size(sizes.get(&file.path).copied()))
}

/// The same for the newest snapshot.
pub async fn check_presence(dataset: &Dataset, head: &Snapshot) -> Result<()> {
    match check_files(dataset, head).await {
        // A newer commit let `gc` take the file.
        Err(Error::Damaged { .. }) if dataset.numbers().await?.pop() != Some(head.number) => Ok(()),
        checked => checked,
    }
}
