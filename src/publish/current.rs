//! Rewrites `current/` and `current.json` to show the newest snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::heads;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::parallel;
use crate::base::progress::Progress;
use crate::dataset::{
    CURRENT_FOLDER, Checkpoint, Current, CurrentFile, DataFile, Dataset, LastRun, Revision,
    SeenTip, Snapshot, current_path, lost_snapshot_error,
};
use crate::store::{IN_FLIGHT, Uploaded};
use crate::tables::{Audience, Table};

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
    pub found: BTreeMap<String, Checkpoint>,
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
        let after = Checkpoint::of(snapshot.sources.get(source), run.at);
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
    let manifests_path = heads::manifests_path();
    let has_manifests = stored.iter().any(|file| file.path == manifests_path);

    let tables = Table::ALL
        .iter()
        .filter(|table| table.descriptor().audience == Audience::SqlAndCurrent);
    let mut wanted = BTreeSet::from_iter(tables.map(|table| current_path(*table)));
    if what
        .manifests
        .unwrap_or(has_manifests || current.files.contains_key(&manifests_path))
    {
        wanted.insert(manifests_path);
    } else if has_manifests {
        dataset.store().delete(&manifests_path).await?;
    }
    let is_same_heads = current.made_from == made_from;
    for (path, file) in std::mem::take(&mut current.files) {
        let looks_untouched = stored.iter().any(|found| {
            found.path == path && found.size == file.bytes && same_tag(&found.e_tag, &file.e_tag)
        });
        if is_same_heads && looks_untouched && wanted.contains(&path) {
            let is_read = what.reads_files || dataset.location().local().is_some();
            if !is_read || dataset.store().digest(&path).await? == Some(file.digest) {
                wanted.remove(&path);
                current.files.insert(path, file);
            }
        }
    }

    if !wanted.is_empty() {
        progress.step("writing current/", 1);
    }
    for (path, uploaded) in write(dataset, snapshot, wanted).await? {
        let file = CurrentFile {
            digest: uploaded.digest,
            bytes: uploaded.bytes,
            e_tag: uploaded.e_tag,
        };
        current.files.insert(path, file);
    }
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
    current.save(dataset, snapshot).await
}

/// Of all that `current/` is made from.
fn fingerprint(snapshot: &Snapshot) -> Digest {
    // Merging files changes a partition, and none of its rows.
    let rows_of = |head: &Revision| Revision {
        partition: DataFile::default(),
        ..head.clone()
    };
    let heads = Vec::from_iter(snapshot.heads().into_iter().map(rows_of));
    // `speedups` leaves out what notes have withdrawn, and goes by today's names of GPUs.
    let gpu_names = Vec::from_iter(
        snapshot
            .sources
            .values()
            .map(|state| &state.declarations.same_as),
    );
    Digest::of_value(&(heads, snapshot.files(Table::NotedMeasurements), gpu_names))
}

/// Azure quotes an ETag in the reply to a put but not in a listing.
fn same_tag(a: &Option<String>, b: &Option<String>) -> bool {
    matches!((a, b), (Some(a), Some(b)) if a.trim_matches('"') == b.trim_matches('"'))
}

async fn write(
    dataset: &Dataset,
    snapshot: &Arc<Snapshot>,
    mut paths: BTreeSet<String>,
) -> Result<Vec<(String, Uploaded)>> {
    let mut small = Vec::new();
    for &table in Table::ALL {
        let path = current_path(table);
        if matches!(table, Table::Runs | Table::Speedups) || !paths.remove(&path) {
            continue;
        }
        let (dataset, snapshot) = (dataset.clone(), snapshot.clone());
        small.push(async move || {
            let mut upload = dataset.store().upload(&path);
            upload
                .write(heads::small_table(&dataset, &snapshot, table).await?)
                .await?;
            Ok((path, upload.finish().await?))
        });
    }
    let (small, of_runs) = tokio::join!(
        parallel::all(IN_FLIGHT, small),
        heads::write_runs(dataset, snapshot, paths)
    );
    Ok(small?.into_iter().chain(of_runs?).collect())
}
