//! Checks each file's digest and rows, the SQL checks, and every manifest's digest.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{BinaryViewArray, RecordBatch, StringViewArray};
use arrow::compute::concat_batches;

use super::Verified;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::dataset::{
    CURRENT_INDEX, Current, DataFile, Dataset, Partition, Revision, Slot, Snapshot, TableFiles,
    snapshot_path,
};
use crate::engine::checks;
use crate::engine::checks::References;
use crate::manifest;
use crate::tables::columns::{cell, typed};
use crate::tables::rows::{EnvironmentRow, FileRow, ObjectRow};
use crate::tables::{RunRows, Table, rows};

struct Verifier {
    dataset: Dataset,
    /// The paths of files, and the digests of their bytes. Snapshots and revisions share many of both.
    checked: Arc<Mutex<HashSet<String>>>,
    found: Verified,
}

/// Checks one snapshot, or else every snapshot that is kept and `current/`.
pub async fn dataset(
    dataset: &Dataset,
    only: Option<u64>,
    progress: &Progress,
) -> Result<Verified> {
    let newest = dataset.numbers().await?.pop();
    let mut verifier = Verifier {
        dataset: dataset.clone(),
        checked: Arc::default(),
        found: Verified::default(),
    };
    let current = verifier
        .unless_damaged(Current::load(dataset).await)?
        .flatten();
    // `current.json` remembers a newest snapshot whose file was lost.
    let newest = newest
        .max(current.as_ref().map(|current| current.snapshot))
        .ok_or_else(|| dataset.not_found_error())?;
    let numbers = only.map_or(1..=newest, |only| only..=only);
    progress.step(
        format!("verifying {}", dataset.location()),
        numbers.clone().count(),
    );
    for number in numbers.rev() {
        let faults_before = verifier.found.faults.len();
        match verifier.unless_damaged(dataset.slot(number).await)? {
            Some(Slot::Live(snapshot)) => verifier.snapshot(&snapshot).await?,
            Some(Slot::Absent) if (1..=newest).contains(&number) => {
                verifier.found.fault(&snapshot_path(number), "is missing")
            }
            Some(Slot::Absent | Slot::Dropped) if only.is_some() => {
                drop(dataset.snapshot(only).await?)
            }
            _ => {}
        }
        if verifier.found.faults.len() > faults_before
            && matches!(dataset.slot(number).await, Ok(Slot::Dropped))
        {
            // `gc` dropped it meanwhile.
            verifier.found.faults.truncate(faults_before);
        }
        progress.advance();
    }
    if only.is_none() {
        verifier.current(current, newest).await?;
    }
    Ok(verifier.found)
}

impl Verifier {
    /// Damage is what is looked for. Any other error ends the search.
    fn unless_damaged<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Error::Damaged { file, cause }) => {
                self.found.fault(&file, cause);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn is_first_sight(&self, key: String) -> bool {
        self.checked
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key)
    }

    fn is_unchecked(&mut self, file: &DataFile) -> bool {
        let is_new = self.is_first_sight(file.path.clone());
        self.found.files += u64::from(is_new);
        is_new
    }

    async fn copy_of(&mut self, file: &DataFile) -> Result<()> {
        if let Some(copy) = file.copy().filter(|copy| self.is_unchecked(copy)) {
            self.unless_damaged(self.dataset.read(&copy).await)?;
        }
        Ok(())
    }

    async fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.found.files += 1;
        for (table, file) in snapshot.tables_of_no_revision().flat_map(TableFiles::all) {
            self.copy_of(file).await?;
            if self.is_unchecked(file)
                && let Some(batch) = self.unless_damaged(read(&self.dataset, table, file).await)?
            {
                self.digests_in(table, file, &batch)?;
            }
        }
        let mut revisions = snapshot.stored_revisions();
        revisions.retain(|revision| self.is_unchecked(&revision.partition));
        let jobs = revisions.into_iter().cloned().map(|revision| {
            let mut own = Self {
                dataset: self.dataset.clone(),
                checked: self.checked.clone(),
                found: Verified::default(),
            };
            async move { own.revision(&revision).await.map(|()| own.found) }
        });
        for found in parallel::all(parallel::workers() + 1, jobs.collect::<Vec<_>>()).await? {
            self.found.files += found.files;
            self.found.manifests += found.manifests;
            for fault in found.faults {
                if !self.found.faults.contains(&fault) {
                    self.found.faults.push(fault);
                }
            }
        }
        Ok(())
    }

    async fn revision(&mut self, revision: &Revision) -> Result<()> {
        self.copy_of(&revision.partition).await?;
        match self.unless_damaged(self.dataset.partition(&revision.partition).await)? {
            Some(partition) => self.partition(revision, &partition).await,
            None => Ok(()),
        }
    }

    async fn partition(&mut self, revision: &Revision, partition: &Partition) -> Result<()> {
        let faults_before = self.found.faults.len();
        let mut small = BTreeMap::new();
        for (table, files) in partition
            .tables
            .0
            .iter()
            .filter(|(table, _)| **table != Table::Runs)
        {
            for file in files {
                self.copy_of(file).await?;
                // The checks below need the rows of a table that another revision shares, but not those of a pack.
                if !self.is_unchecked(file) && *table == Table::Packs {
                    continue;
                }
                let Some(batch) = self.unless_damaged(read(&self.dataset, *table, file).await)?
                else {
                    continue;
                };
                self.digests_in(*table, file, &batch)?;
                if !matches!(table, Table::Packs | Table::Speedups) {
                    small.insert(*table, batch);
                }
            }
        }

        let timing_files: Option<Vec<FileRow>> =
            small.get(&Table::Files).map(rows::from_batch).transpose()?;
        let timing_files = Arc::new(timing_files);
        let jobs = partition.tables.of(Table::Runs).iter().map(|file| {
            let (dataset, file, timing_files) =
                (self.dataset.clone(), file.clone(), timing_files.clone());
            async move { Ok(runs(&dataset, &file, timing_files.as_deref()).await) }
        });
        let mut references = References::default();
        for outcome in parallel::all(parallel::workers(), jobs.collect::<Vec<_>>()).await? {
            self.found.files += 1;
            if let Some((manifests, of_group)) = self.unless_damaged(outcome)? {
                self.found.manifests += manifests;
                references.merge(of_group);
            }
        }

        // With a file already known to be bad, these would only repeat it.
        if self.found.faults.len() == faults_before {
            let path = &revision.partition.path;
            let rows: u64 = partition
                .tables
                .of(Table::Runs)
                .iter()
                .map(|file| file.rows)
                .sum();
            let entries: i64 = timing_files
                .iter()
                .flatten()
                .filter_map(|file| file.entries)
                .sum();
            if rows != revision.counts.runs || rows != entries as u64 {
                self.found
                    .fault(path, format!("lists {rows} runs for {entries} entries"));
            }
            for failure in checks::of_revision(&small, &references).await? {
                self.found.fault(path, format!("fails a check: {failure}"));
            }
        }
        Ok(())
    }

    fn digests_in(&mut self, table: Table, file: &DataFile, batch: &RecordBatch) -> Result<()> {
        if !self.is_first_sight(file.digest.to_string()) {
            return Ok(());
        }
        let pairs: Vec<(String, Option<Digest>)> = match table {
            Table::Objects => {
                let objects: Vec<ObjectRow> = rows::from_batch(batch)?;
                objects
                    .iter()
                    .map(|row| {
                        (
                            row.digest.to_string(),
                            manifest::digest_of_own(&row.manifest),
                        )
                    })
                    .collect()
            }
            Table::Environments => {
                let environments: Vec<EnvironmentRow> = rows::from_batch(batch)?;
                let pair = |row: EnvironmentRow| {
                    (
                        row.environment_digest,
                        Some(row.environment.manifest("", "", None).digest),
                    )
                };
                environments.into_iter().map(pair).collect()
            }
            Table::Packs => {
                let stated = typed::<StringViewArray>(batch, "digest")?
                    .iter()
                    .map(|digest| digest.unwrap_or_default().into());
                stated
                    .zip(
                        typed::<BinaryViewArray>(batch, "bytes")?
                            .iter()
                            .map(|bytes| bytes.map(Digest::of)),
                    )
                    .collect()
            }
            _ => Vec::new(),
        };
        self.found.manifests += if table == Table::Packs {
            0
        } else {
            pairs.len() as u64
        };
        if let Some((stated, _)) = pairs
            .iter()
            .find(|(stated, found)| stated.parse().ok() != *found || found.is_none())
        {
            self.found.fault(
                &file.path,
                format!("holds a row that does not match its digest, {stated}"),
            );
        }
        Ok(())
    }

    async fn current(&mut self, current: Option<Current>, newest: u64) -> Result<()> {
        let Some(current) = current.filter(|current| current.snapshot == newest) else {
            self.found.notices.push(format!("{CURRENT_INDEX} is behind snapshot {newest}, so current/ was not checked; the next run mends it"));
            return Ok(());
        };
        let mut faults = Vec::new();
        for (path, file) in &current.files {
            self.found.files += 1;
            match self.dataset.store().scan(path, |_| Ok(())).await? {
                Some(digest) if digest == file.digest => {}
                Some(_) => faults.push(format!(
                    "{path} does not match its digest; the next run writes it again"
                )),
                None => faults.push(format!("{path} is missing; the next run writes it again")),
            }
        }
        // A writer that has committed since is rewriting these files.
        if self.dataset.numbers().await?.pop() <= Some(newest) {
            self.found.faults.extend(faults);
        }
        Ok(())
    }
}

async fn read(dataset: &Dataset, table: Table, file: &DataFile) -> Result<RecordBatch> {
    let batch = concat_batches(&table.schema(), &dataset.batches(table, file, None).await?)?;
    if batch.num_rows() as u64 != file.rows {
        return Err(Error::damaged(
            &file.path,
            format!("has {} rows, not {}", batch.num_rows(), file.rows),
        ));
    }
    Ok(batch)
}

/// Gives how many run digests were worked out again, and what the runs refer to.
async fn runs(
    dataset: &Dataset,
    file: &DataFile,
    timing_files: Option<&[FileRow]>,
) -> Result<(u64, References)> {
    let batch = read(dataset, Table::Runs, file).await?;
    let (rows, mut manifests) = (RunRows::new(&batch)?, 0);
    for row in 0..batch.num_rows() {
        let Some(stated) = cell(rows.run_digest, row) else {
            continue;
        };
        manifests += 1;
        if rows.facts(row).digest().text() != stated.as_bytes() {
            return Err(Error::damaged(
                &file.path,
                format!("has a wrong digest for {}", rows.external_id.value(row)),
            ));
        }
    }
    if let Some(timing_files) = timing_files {
        let hosts: HashSet<&str> = rows.host.iter().flatten().collect();
        let own: Vec<_> = timing_files
            .iter()
            .filter(|file| {
                file.host
                    .as_deref()
                    .is_some_and(|host| hosts.contains(host))
            })
            .collect();
        let failures =
            checks::of_group(&batch, &rows::to_batch(Table::Files.schema(), &own)?).await?;
        if !failures.is_empty() {
            return Err(Error::damaged(
                &file.path,
                format!("fails a check: {}", failures.join("; ")),
            ));
        }
    }
    Ok((manifests, References::of_runs(&batch)?))
}
