//! Rewrites `current/` and `current.json` to show the newest snapshot.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, StringViewArray};
use arrow::compute::{concat_batches, filter_record_batch};

use futures::{StreamExt, stream};

use crate::dataset::{self, CURRENT_FOLDER, Current, CurrentFile, DataFile, Dataset, Snapshot};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::parallel;
use crate::progress::Progress;
use crate::publish::{self, MANIFESTS_FILE};
use crate::store::{IN_FLIGHT, Upload, Uploaded};
use crate::tables::parquet::{self, Joiner};
use crate::tables::{Table, columns};

const TABLES: [Table; 9] = [
    Table::Runs,
    Table::Speedups,
    Table::Workloads,
    Table::Environments,
    Table::Implementations,
    Table::Protocols,
    Table::Hosts,
    Table::Revisions,
    Table::Findings,
];

/// `None` leaves a thing as the last run left it.
#[derive(Default)]
pub struct Refresh {
    pub manifests: Option<bool>,
    /// Set by a run, whose time is then recorded.
    pub run_failures: Option<Vec<String>>,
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
    let mut current = match Current::load(dataset).await {
        Err(Error::Damaged { .. }) => Current::default(),
        loaded => loaded?.unwrap_or_default(),
    };
    let made_from = Some(Digest::of_value(&snapshot.heads()));
    let stored = dataset.store().list_all(CURRENT_FOLDER).await?;
    let manifests_path = format!("{CURRENT_FOLDER}/{MANIFESTS_FILE}");
    let has_manifests = stored.iter().any(|file| file.path == manifests_path);

    let mut wanted: BTreeMap<String, Option<Table>> =
        TABLES.map(|table| (format!("{CURRENT_FOLDER}/{}.parquet", table.name()), Some(table))).into();
    if what.manifests.unwrap_or(has_manifests) {
        wanted.insert(manifests_path, None);
    } else if has_manifests {
        dataset.store().delete(&manifests_path).await?;
    }
    let is_same_heads = current.made_from == made_from;
    current.files.retain(|path, file| {
        let is_untouched = stored.iter().any(|found| {
            found.path == *path && found.size == file.bytes && same_tag(&found.e_tag, &file.e_tag)
        });
        is_same_heads && is_untouched && wanted.remove(path).is_some()
    });

    if !wanted.is_empty() {
        progress.step("writing current/", wanted.len());
    }
    let writes = wanted.into_iter().map(|(path, table)| {
        let (dataset, snapshot, progress) = (dataset.clone(), snapshot.clone(), progress.clone());
        async move {
            let mut upload = dataset.store().upload(&path);
            match table {
                Some(table) => write_table(&dataset, &snapshot, table, &mut upload).await?,
                None => publish::write_manifests(&dataset, &snapshot, &mut upload).await?,
            }
            let Uploaded { digest, bytes, e_tag } = upload.finish().await?;
            progress.advance();
            Ok((path, CurrentFile { digest, bytes, e_tag }))
        }
    });
    current.files.extend(parallel::all(IN_FLIGHT, writes.collect::<Vec<_>>()).await?);

    current.tables = current.tables_at(dataset, snapshot).await?;
    (current.snapshot, current.made_from) = (snapshot.number, made_from);
    if let Some(failures) = &what.run_failures {
        (current.last_run_at, current.last_run_failures) = (Some(dataset::now()), failures.clone());
    }
    current.save(dataset).await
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
        return upload.write(parquet::encode(&snapshot.revisions_table(true)?)?).await;
    }
    let heads = dataset.partitions(&snapshot.heads()).await?;
    if table.is_keyed_by_digest() && heads.len() > 1 {
        let mut batches = Vec::new();
        for head in &heads {
            batches.push(dataset.table(head, table).await?);
        }
        return upload
            .write(parquet::encode(&without_repeats(table, &concat_batches(&table.schema(), &batches)?)?)?)
            .await;
    }
    let files: Vec<DataFile> = heads.iter().flat_map(|head| head.files(table)).cloned().collect();
    if let [only] = &files[..] {
        return upload.write(dataset.read(only).await?).await;
    }
    // The next file is read and checked while this one is copied.
    let read = |file: DataFile| {
        let dataset = dataset.clone();
        tokio::spawn(async move { dataset.read(&file).await })
    };
    let (mut joiner, mut files) = (Joiner::new(table)?, stream::iter(files).map(read).buffered(2));
    while let Some(bytes) = files.next().await {
        upload.write(joiner.append(&bytes??)?).await?;
    }
    upload.write(joiner.finish()?).await
}

fn without_repeats(table: Table, batch: &RecordBatch) -> Result<RecordBatch> {
    let mut seen = HashSet::new();
    let keys: &StringViewArray = columns::typed(batch, table.columns()[0].name)?;
    let is_first: BooleanArray = keys.iter().map(|key| Some(seen.insert(key))).collect();
    Ok(filter_record_batch(batch, &is_first)?)
}
