//! Checks each file's digest and rows, the SQL checks, and every manifest's digest.

use std::collections::HashSet;

use arrow::array::{BinaryViewArray, RecordBatch, StringViewArray};
use arrow::compute::{concat_batches, filter_record_batch};

use super::report::Verified;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::dataset::parts::{files_with, gather};
use crate::dataset::{
    CURRENT_INDEX, Current, DataFile, Dataset, Revision, Slot, Snapshot, TableFiles,
    partition_files, snapshot_path,
};
use crate::engine::checks::{self, References};
use crate::manifest;
use crate::tables::columns::{cell, typed};
use crate::tables::rows::{EnvironmentRow, ObjectRow};
use crate::tables::{FactRows, Table, rows};

struct Verifier {
    dataset: Dataset,
    /// The paths of files, of which snapshots share many.
    checked: HashSet<String>,
    /// The same for the lists of revisions' parts.
    checked_contents: HashSet<i64>,
    found: Verified,
}

/// What was found in a sound file.
#[derive(Default)]
struct CheckedFile {
    /// How many manifests' digests were worked out again.
    manifests: u64,
    references: References,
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
        checked: HashSet::new(),
        checked_contents: HashSet::new(),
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
                // This fails with the reason why the snapshot is not there.
                dataset.snapshot(only).await?;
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

    fn is_unchecked(&mut self, file: &DataFile) -> bool {
        let is_new = self.checked.insert(file.path.clone());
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
        for tables in snapshot.tables_of_no_revision() {
            self.files(tables).await?;
        }
        let revisions = snapshot.stored_revisions();
        for file in partition_files(&revisions) {
            if self.is_unchecked(file) {
                let listed = revisions
                    .iter()
                    .copied()
                    .filter(|revision| revision.partition.path == file.path);
                self.partition(file, listed).await?;
            }
        }
        Ok(())
    }

    /// Gives what the runs among them refer to. `None` if all had been checked already.
    async fn files(&mut self, tables: &TableFiles) -> Result<Option<References>> {
        let mut jobs = Vec::new();
        for (table, file) in tables.all() {
            self.copy_of(file).await?;
            if self.is_unchecked(file) {
                let (dataset, file) = (self.dataset.clone(), file.clone());
                let lists_of_files = if table == Table::Runs {
                    tables.of(Table::Files).to_vec()
                } else {
                    Vec::new()
                };
                jobs.push(async move || {
                    Ok(check_file(&dataset, table, &file, &lists_of_files).await)
                });
            }
        }
        let mut references = None;
        for outcome in parallel::all(parallel::workers() + 1, jobs).await? {
            if let Some(checked) = self.unless_damaged(outcome)? {
                self.found.manifests += checked.manifests;
                References::merge(references.get_or_insert_default(), checked.references);
            }
        }
        Ok(references)
    }

    async fn partition(
        &mut self,
        file: &DataFile,
        revisions: impl Iterator<Item = &Revision>,
    ) -> Result<()> {
        self.copy_of(file).await?;
        let Some(partition) = self.unless_damaged(self.dataset.partition(file).await)? else {
            return Ok(());
        };
        if let Some(references) = self.files(&partition.tables).await?
            && let Some(keys) =
                self.unless_damaged(checks::read_keys(&self.dataset, &partition.tables).await)?
        {
            for failure in checks::of_keys(&keys, &references).await? {
                self.found
                    .fault(&file.path, format!("fails a check: {failure}"));
            }
        }
        for revision in revisions {
            if revision
                .contents
                .is_none_or(|contents| self.checked_contents.insert(contents))
            {
                self.unless_damaged(
                    check_count(&self.dataset, revision, partition.tables.of(Table::Runs)).await,
                )?;
            }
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
        if self.dataset.newest_number().await? <= newest {
            self.found.faults.extend(faults);
        }
        Ok(())
    }
}

/// A revision's runs must all be in the listed files.
async fn check_count(dataset: &Dataset, revision: &Revision, files: &[DataFile]) -> Result<()> {
    let runs: u64 = match revision.contents {
        None => files.iter().map(|file| file.rows).sum(),
        Some(_) => {
            let members = dataset.members(revision).await?.into_iter();
            let listed =
                members.filter(|member| files.iter().any(|file| file.parts.contains(&member.part)));
            listed.map(|member| member.runs as u64).sum()
        }
    };
    if runs != revision.counts.runs {
        let cause = format!(
            "lists {runs} of the {} runs of {}",
            revision.counts.runs, revision.id
        );
        return Err(Error::damaged(&revision.partition.path, cause));
    }
    Ok(())
}

/// `lists_of_files` are the files of the table `files` that stand beside it.
async fn check_file(
    dataset: &Dataset,
    table: Table,
    file: &DataFile,
    lists_of_files: &[DataFile],
) -> Result<CheckedFile> {
    let rows = dataset.decode(file, &table.stored_schema(), None).await?;
    if rows.num_rows() as u64 != file.rows {
        return Err(Error::damaged(
            &file.path,
            format!("has {} rows, not {}", rows.num_rows(), file.rows),
        ));
    }
    let mut checked = CheckedFile::default();
    for (stated, found) in digests_in(table, &rows)? {
        checked.manifests += u64::from(table != Table::Packs);
        if found.is_none() || stated.parse().ok() != found {
            return Err(Error::damaged(
                &file.path,
                format!("holds a row that does not match its digest, {stated}"),
            ));
        }
    }
    if table == Table::Runs {
        let failures = checks::of_runs(
            &rows,
            &timing_files_of(dataset, file, &rows, lists_of_files).await?,
        )
        .await?;
        if !failures.is_empty() {
            return Err(Error::damaged(
                &file.path,
                format!("fails a check: {}", failures.join("; ")),
            ));
        }
        checked.references = References::of_runs(&rows)?;
    }
    Ok(checked)
}

/// The rows of `files` that some runs come from.
async fn timing_files_of(
    dataset: &Dataset,
    file: &DataFile,
    runs: &RecordBatch,
    lists: &[DataFile],
) -> Result<RecordBatch> {
    let schema = Table::Files.stored_schema();
    let parts = Vec::from_iter(file.parts.iter().cloned().flatten());
    if !parts.is_empty() {
        return gather(
            &schema,
            &dataset
                .batches(Table::Files, &files_with(lists, &parts))
                .await?,
            &parts,
        );
    }
    let all = concat_batches(&schema, &dataset.batches(Table::Files, lists).await?)?;
    let hosts = HashSet::<_>::from_iter(typed::<StringViewArray>(runs, "host")?);
    let is_own = typed::<StringViewArray>(&all, "host")?
        .iter()
        .map(|host| Some(hosts.contains(&host)));
    Ok(filter_record_batch(&all, &is_own.collect())?)
}

/// Each digest that the rows state, beside the one that they have.
fn digests_in(table: Table, rows: &RecordBatch) -> Result<Vec<(String, Option<Digest>)>> {
    Ok(match table {
        Table::Objects => {
            let pair = |row: ObjectRow| {
                (
                    row.digest.to_string(),
                    manifest::digest_of_own(&row.manifest),
                )
            };
            rows::from_batch(rows)?.into_iter().map(pair).collect()
        }
        Table::Environments => {
            let pair = |row: EnvironmentRow| {
                (
                    row.environment_digest,
                    Some(row.environment.manifest("", "", None).digest),
                )
            };
            rows::from_batch(rows)?.into_iter().map(pair).collect()
        }
        Table::Packs => {
            let stated = typed::<StringViewArray>(rows, "digest")?
                .iter()
                .map(|digest| digest.unwrap_or_default().into());
            let found = typed::<BinaryViewArray>(rows, "bytes")?
                .iter()
                .map(|bytes| bytes.map(Digest::of));
            stated.zip(found).collect()
        }
        // Only older formats store a run's digest.
        Table::Runs => {
            let (facts, stated) = (
                FactRows::new(rows)?,
                typed::<StringViewArray>(rows, "run_digest")?,
            );
            let pair = |row| Some((cell(stated, row)?.into(), Some(facts.of(row).digest())));
            (0..rows.num_rows()).filter_map(pair).collect()
        }
        _ => Vec::new(),
    })
}
