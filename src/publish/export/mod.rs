//! Exports of manifests for KernelIndex.
//!
//! An export is made of parts, each a revision and some of its hosts. `runs` streams their runs, and leaves out those
//! that a manifest would misstate. `exporter` writes the rest into a staging folder, in one of the `formats`, and only
//! a whole export replaces the files at the target. With `--new`, `new` chooses the parts and adds a numbered folder,
//! and `memory` keeps what the earlier ones hold.

mod error;
mod exporter;
pub(super) mod formats;
mod job;
mod layout;
mod left_out;
mod lookups;
mod memory;
mod new;
pub(super) mod runs;
mod timed;
mod trials;

use std::collections::BTreeMap;

use self::error::ExportError;
pub use self::exporter::Exported;
use self::exporter::Exporter;
pub use self::job::{ExportFormat, ExportJob, Filter};
pub use self::layout::{EXPORT, INDEX_FILE, MANIFESTS_FILE, folder_number, is_export_name};
use self::runs::{Choice, Part};
pub use self::trials::{TRIALS_FOLDER, served_at};
use super::folder::Folder;
use crate::base::error::Result;
use crate::dataset::{Dataset, Snapshot, select};
use crate::model::note::NoteType;

async fn parts<'a>(
    dataset: &Dataset,
    snapshot: &'a Snapshot,
    job: &ExportJob,
) -> Result<Vec<Part<'a>>> {
    let source = job.source.as_deref();
    let pinned = job
        .revision
        .as_deref()
        .map(|revision| select::revision(snapshot, source, revision))
        .transpose()?;
    if job.hosts.is_empty() {
        if let Some(source) = source {
            snapshot.source(source)?;
        }
        let heads = select::heads(snapshot)
            .filter(|head| source.is_none_or(|source| source == head.source));
        return Ok(match pinned {
            Some(pinned) => vec![Part::whole(pinned)],
            None => heads.map(Part::whole).collect(),
        });
    }
    let mut parts: BTreeMap<&str, Part<'a>> = BTreeMap::new();
    for argument in &job.hosts {
        let (selected, host) =
            select::host_within(dataset, snapshot, argument, source, pinned).await?;
        let part = parts
            .entry(selected.source)
            .or_insert_with(|| Part::whole(selected));
        if part.selected.revision.id != selected.revision.id {
            return Err(ExportError::TwoRevisions {
                source_name: selected.source.into(),
                first: part.selected.revision.id.clone(),
                second: selected.revision.id.clone(),
            }
            .into());
        }
        part.hosts.insert(host);
    }
    Ok(parts.into_values().collect())
}

/// Exports a snapshot, or the newest. Gives `None` if there was nothing to write: with `only_if_stale`
/// for a folder that holds this very export, and for `--new` when nothing is new.
pub async fn export(
    dataset: &Dataset,
    snapshot: Option<u64>,
    job: &ExportJob,
    only_if_stale: bool,
) -> Result<Option<Exported>> {
    // A wrong argument must leave no folder behind.
    parts(dataset, &dataset.snapshot(snapshot).await?, job).await?;
    // Whoever waited for the folder must not then write an older state, so the snapshot is read again.
    let folder = Folder::open(&job.to, &EXPORT, dataset).await?;
    let snapshot = dataset.snapshot(snapshot).await?;
    let withdrawn = dataset.noted(&snapshot, NoteType::Withdrawn).await?;
    let exporter = Exporter {
        dataset,
        job,
        withdrawn: &withdrawn,
    };
    let mut parts = parts(dataset, &snapshot, job).await?;
    // A fork's copies are the measurements of the source that had them first.
    parts.sort_by_key(|part| part.selected.state.first_ingested_at());
    if job.only_new {
        return new::export(&exporter, &snapshot, parts, &folder).await;
    }
    if only_if_stale && folder.holds(exporter.fingerprint(&parts)).await? {
        return Ok(None);
    }
    let staged = exporter.stage(&parts, Choice::Any, None).await?;
    staged.refuse_if_all_left_out()?;
    staged.write(folder).await.map(Some)
}
