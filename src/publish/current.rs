//! Rewrites `current/` and `current.json` to show the newest snapshot.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, StringViewArray};
use arrow::compute::{concat_batches, filter_record_batch};
use chrono::{DateTime, Utc};
use futures::{StreamExt, stream};

use super::export;
use super::export::MANIFESTS_FILE;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::dataset::{
    CURRENT_FOLDER, Current, CurrentFile, DataFile, Dataset, LastRun, Listings, Mark, SeenTip,
    Snapshot, TableFiles, lost_snapshot_error,
};
use crate::engine::{Engine, Query, query};
use crate::model::note::NoteType;
use crate::store::{IN_FLIGHT, Upload, Uploaded};
use crate::tables::parquet::Joiner;
use crate::tables::{Audience, Key, Table, columns, parquet};

const SPEEDUPS: Query = query!("views/speedups");

/// `None` leaves a thing as the last run left it.
#[derive(Default)]
pub struct Refresh {
    pub manifests: Option<bool>,
    pub run: Option<FinishedRun>,
    /// Whether to read each file, and not trust its size and ETag. On a local disk they are always read.
    pub reads_files: bool,
}

pub struct FinishedRun {
    pub at: DateTime<Utc>,
    pub failures: Vec<String>,
    pub tips: BTreeMap<String, SeenTip>,
    /// Each of its sources, as the run found it.
    pub found: BTreeMap<String, Mark>,
}

fn record(run: &FinishedRun, snapshot: &Snapshot, current: &mut Current) {
    (current.last_run_at, current.last_run_failures) = (Some(run.at), run.failures.clone());
    current.tips.extend(run.tips.clone());
    for (source, found) in &run.found {
        let before = match current.last_runs.remove(source) {
            // A refresh can be repeated.
            Some(own) if own.after.at == run.at => own.before,
            Some(previous) => previous.after,
            None => found.clone(),
        };
        let after = Mark::of(snapshot.sources.get(source), run.at);
        current
            .last_runs
            .insert(source.clone(), LastRun { before, after });
    }
}

/// Repeats until the head stands still, so that the last writer to finish leaves the newest state.
pub async fn refresh(dataset: &Dataset, what: &Refresh, progress: &Progress) -> Result<()> {
    loop {
        let snapshot = Arc::new(dataset.snapshot(None).await?);
        let outcome = refresh_to(dataset, &snapshot, what, progress).await;
        if dataset.numbers().await?.last() == Some(&snapshot.number) {
            return outcome;
        }
    }
}

async fn refresh_to(
    dataset: &Dataset,
    snapshot: &Arc<Snapshot>,
    what: &Refresh,
    progress: &Progress,
) -> Result<()> {
    let mut current = Current::load_or_default(dataset).await?;
    if current.snapshot > snapshot.number {
        return Err(lost_snapshot_error(current.snapshot));
    }
    let made_from = Some(fingerprint(snapshot));
    let stored = dataset.store().list_all(CURRENT_FOLDER).await?;
    let manifests_path = format!("{CURRENT_FOLDER}/{MANIFESTS_FILE}");
    let has_manifests = stored.iter().any(|file| file.path == manifests_path);

    let tables = Table::ALL
        .iter()
        .filter(|table| table.descriptor().audience == Audience::SqlAndCurrent);
    let mut wanted: BTreeMap<String, Option<Table>> = tables
        .map(|table| {
            (
                format!("{CURRENT_FOLDER}/{}.parquet", table.name()),
                Some(*table),
            )
        })
        .collect();
    if what
        .manifests
        .unwrap_or(has_manifests || current.files.contains_key(&manifests_path))
    {
        wanted.insert(manifests_path, None);
    } else if has_manifests {
        dataset.store().delete(&manifests_path).await?;
    }
    let is_same_heads = current.made_from == made_from;
    for (path, file) in std::mem::take(&mut current.files) {
        let looks_untouched = stored.iter().any(|found| {
            found.path == path && found.size == file.bytes && same_tag(&found.e_tag, &file.e_tag)
        });
        if is_same_heads && looks_untouched && wanted.contains_key(&path) {
            let is_read = what.reads_files || dataset.location().local().is_some();
            if !is_read || dataset.store().digest(&path).await? == Some(file.digest) {
                wanted.remove(&path);
                current.files.insert(path, file);
            }
        }
    }

    if !wanted.is_empty() {
        progress.step("writing current/", wanted.len());
    }
    let writes = wanted.into_iter().map(|(path, table)| {
        let (dataset, snapshot, progress) = (dataset.clone(), snapshot.clone(), progress.clone());
        async move {
            let mut upload = dataset.store().upload(&path);
            match table {
                Some(table) => write_table(&dataset, &snapshot, table, &mut upload).await?,
                None => export::write_manifests(&dataset, &snapshot, &mut upload).await?,
            }
            let Uploaded {
                digest,
                bytes,
                e_tag,
            } = upload.finish().await?;
            progress.advance();
            Ok((
                path,
                CurrentFile {
                    digest,
                    bytes,
                    e_tag,
                },
            ))
        }
    });
    let (files, listings) = tokio::join!(
        parallel::all(IN_FLIGHT, writes.collect::<Vec<_>>()),
        parallel::spawn(Listings::of(dataset.clone(), snapshot.clone()))
    );
    current.files.extend(files?);

    (current.snapshot, current.made_from) = (snapshot.number, made_from);
    if let Some(run) = &what.run {
        record(run, snapshot, &mut current);
    }
    current
        .last_runs
        .retain(|source, _| snapshot.sources.contains_key(source) || what.run.is_some());
    current
        .tips
        .retain(|source, _| snapshot.sources.contains_key(source));
    current.save(dataset, &listings??).await
}

/// Of all that `current/` is made from.
fn fingerprint(snapshot: &Snapshot) -> Digest {
    let tables = snapshot.tables_of_no_revision().flat_map(TableFiles::all);
    // `current/` has only the heads' rows of `revisions`, and leaves out what notes have withdrawn.
    let shown = tables.filter(|(table, _)| {
        let is_shown =
            table.descriptor().audience == Audience::SqlAndCurrent && *table != Table::Revisions;
        is_shown || *table == Table::NotedMeasurements
    });
    Digest::of_value(&(snapshot.heads(), shown.collect::<Vec<_>>()))
}

/// Azure quotes an ETag in the reply to a put but not in a listing.
fn same_tag(a: &Option<String>, b: &Option<String>) -> bool {
    matches!((a, b), (Some(a), Some(b)) if a.trim_matches('"') == b.trim_matches('"'))
}

async fn write_table(
    dataset: &Dataset,
    snapshot: &Snapshot,
    table: Table,
    upload: &mut Upload<'_>,
) -> Result<()> {
    if table == Table::Revisions {
        return upload
            .write(parquet::encode(&snapshot.revisions_table(true)?)?)
            .await;
    }
    if table == Table::Speedups
        && !dataset
            .noted(snapshot, NoteType::Withdrawn)
            .await?
            .is_empty()
    {
        return upload
            .write(parquet::encode(&speedups_today(dataset, snapshot).await?)?)
            .await;
    }
    let files = dataset.files(snapshot, &snapshot.heads(), table).await?;
    if let (Key::Digest(key), 2..) = (table.descriptor().key, files.len()) {
        let mut batches = Vec::new();
        for file in &files {
            batches.extend(dataset.batches(table, file, None).await?);
        }
        let rows = without_repeats(&concat_batches(&table.schema(), &batches)?, key)?;
        return upload.write(parquet::encode(&rows)?).await;
    }
    if let [only] = &files[..] {
        return upload
            .write(parquet::with_todays_columns(
                table,
                dataset.read(only).await?,
            )?)
            .await;
    }
    // The next file is read and checked while this one is copied.
    let read = |file: DataFile| {
        let dataset = dataset.clone();
        parallel::spawn(async move { dataset.read(&file).await })
    };
    let (mut joiner, mut files) = (
        Joiner::new(table)?,
        stream::iter(files).map(read).buffered(2),
    );
    while let Some(bytes) = files.next().await {
        upload
            .write(joiner.append(&parquet::with_todays_columns(table, bytes??)?)?)
            .await?;
    }
    upload.write(joiner.finish()?).await
}

/// The stored speedups were worked out before any note withdrew a run.
async fn speedups_today(dataset: &Dataset, snapshot: &Snapshot) -> Result<RecordBatch> {
    let engine = Engine::new(dataset.clone(), snapshot.clone(), &Default::default()).await?;
    engine
        .batch_of(Table::Speedups, &engine.query(&SPEEDUPS).view().await?)
        .await
}

fn without_repeats(batch: &RecordBatch, key: &str) -> Result<RecordBatch> {
    let mut seen = HashSet::new();
    let keys: &StringViewArray = columns::typed(batch, key)?;
    let is_first: BooleanArray = keys.iter().map(|key| Some(seen.insert(key))).collect();
    Ok(filter_record_batch(batch, &is_first)?)
}
