//! `export --new`: numbered folders that between them hold each measurement once.
//!
//! A folder counts once its index is written. The index says how far the export has come, so a kill
//! at any moment leaves either the old state or the new.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::runs::{Part, Published};
use super::{EXPORT, Exported, Exporter, INDEX_FILE};
use crate::base::error::{Context, Result, failed};
use crate::base::words::short;
use crate::dataset::select::Selected;
use crate::dataset::{Dataset, Revision, Snapshot, select};
use crate::derive::RULES_VERSION;
use crate::model::history;
use crate::model::history::Commit;
use crate::publish::folder::{Folder, Index};
use crate::store::Store;
use crate::tables::Table;
use crate::tables::rows::FileRow;

/// A copy of the newest folder's progress, so that folders may be moved away once they are submitted.
const PROGRESS_FILE: &str = ".kernlake-new.json";

/// How far one source has been exported. It grows with rewrites and gaps, not with runs or nights.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Frontier {
    /// These revisions and their ancestors are done. The last was the head.
    heads: Vec<String>,
    /// Except for these, which the dataset did not have then.
    gaps: BTreeSet<String>,
}

type Memory = BTreeMap<String, Frontier>;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Progress {
    number: u64,
    before: Memory,
    after: Memory,
}

fn folder_name(number: u64) -> String {
    format!("{number:06}")
}

/// The number of the folder that a path starts with.
pub fn numbered_folder(path: &str) -> Option<u64> {
    let (name, _) = path.split_once('/')?;
    name.parse().ok().filter(|number| folder_name(*number) == name)
}

async fn progress_in(store: &Store, number: u64) -> Result<Option<Progress>> {
    let bytes = store.get(&format!("{}/{INDEX_FILE}", folder_name(number))).await?;
    let index = bytes.and_then(|bytes| serde_json::from_slice::<Index>(&bytes).ok());
    Ok(index.and_then(|mut index| serde_json::from_value(index.about.remove("new")?).ok()))
}

/// The furthest that is recorded, and whether that folder is still there.
async fn load_progress(store: &Store) -> Result<(Progress, bool)> {
    let present: BTreeSet<u64> =
        store.folders().await?.iter().filter_map(|name| numbered_folder(&format!("{name}/"))).collect();
    let copy = store.get(PROGRESS_FILE).await?.map(|bytes| serde_json::from_slice::<Progress>(&bytes));
    let copied = copy.as_ref().and_then(|copy| copy.as_ref().ok());
    for number in
        present.iter().rev().take_while(|number| copied.is_none_or(|copied| **number >= copied.number))
    {
        if let Some(progress) = progress_in(store, *number).await? {
            return Ok((progress, true));
        }
    }
    let progress = copy.transpose().context(format_args!(
        "{}/{PROGRESS_FILE} is damaged, and no folder there says what was exported",
        store.location()
    ))?;
    let progress = progress.unwrap_or_default();
    let is_present = present.contains(&progress.number);
    Ok((progress, is_present))
}

pub(super) async fn export(
    exporter: &Exporter<'_>,
    snapshot: &Snapshot,
    top: &Folder,
) -> Result<Option<Exported>> {
    let (dataset, store) = (exporter.dataset, top.store());
    let open =
        async |number| Folder::open(&store.location().join(&folder_name(number)), &EXPORT, dataset).await;
    let (last, is_present) = load_progress(store).await?;
    let mut rewritten = None;
    if is_present {
        let folder = open(last.number).await?;
        if !folder.is_intact().await? {
            let head_then = |source: &str| last.after.get(source)?.heads.last().cloned();
            let mut staged =
                exporter.stage(&plan(exporter, snapshot, &last.before, head_then).await?.0).await?;
            staged.about["new"] = json!(last);
            rewritten = Some(staged.write(folder).await?);
        }
        top.put_durably(PROGRESS_FILE, serde_json::to_vec(&last)?).await?;
    }

    let head_now = |source: &str| Some(snapshot.sources.get(source)?.head()?.id.clone());
    let (parts, after) = plan(exporter, snapshot, &last.after, head_now).await?;
    let mut staged = exporter.stage(&parts).await?;
    if staged.exported.tally.runs == 0 {
        return Ok(rewritten);
    }
    let progress = Progress { number: last.number + 1, before: last.after, after };
    staged.about["new"] = json!(progress);
    staged.exported.warnings.extend(
        rewritten.map(|folder| format!("{} was damaged or cut short, and was written again", folder.to)),
    );
    let exported = staged.write(open(progress.number).await?).await?;
    top.put_durably(PROGRESS_FILE, serde_json::to_vec(&progress)?).await?;
    Ok(Some(exported))
}

/// What lies between what is remembered and each source's head, and what to remember after that.
async fn plan<'a>(
    exporter: &Exporter<'_>,
    snapshot: &'a Snapshot,
    memory: &Memory,
    head_of: impl Fn(&str) -> Option<String>,
) -> Result<(Vec<Part<'a>>, Memory)> {
    let mut hosts: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    let (dataset, job) = (exporter.dataset, exporter.job);
    for argument in &job.hosts {
        let (at, host) =
            select::host_within(dataset, snapshot, argument, job.source.as_deref(), None).await?;
        hosts.entry(at.source).or_default().insert(host);
    }
    let is_wanted = |source: &str| {
        job.source.as_ref().is_none_or(|only| only == source)
            && (hosts.is_empty() || hosts.contains_key(source))
    };

    let (mut parts, mut after) = (Vec::new(), memory.clone());
    for (source, state) in snapshot.sources.iter().filter(|(source, _)| is_wanted(source)) {
        let Some(revision) = head_of(source).and_then(|id| state.revision(&id)) else { continue };
        if state.rules_version < RULES_VERSION {
            return Err(failed!(
                "an older kernlake derived {source}; `kernlake run` brings it up to date, which --new needs"
            ));
        }
        let (head, hosts) =
            (Selected { source, state, revision }, hosts.get(&**source).cloned().unwrap_or_default());
        let Some(frontier) = memory.get(source) else {
            parts.push(Part { selected: head, hosts, only_recorded_except: None });
            after
                .insert(source.clone(), Frontier { heads: vec![revision.id.clone()], gaps: BTreeSet::new() });
            continue;
        };
        let advance = advance(head, frontier)?;
        let published = Arc::new(published_elsewhere(dataset, &advance).await?);
        let part = |revision| Part {
            selected: Selected { revision, ..head },
            hosts: hosts.clone(),
            only_recorded_except: Some(published.clone()),
        };
        parts.extend(advance.due.iter().copied().map(part));
        after.insert(source.clone(), advance.frontier);
    }
    Ok((parts, after))
}

struct Advance<'a> {
    due: Vec<&'a Revision>,
    /// Exported revisions that followed a gap which is now filled. They held some of its measurements.
    after_filled_gaps: Vec<&'a Revision>,
    /// Exported revisions that a rewrite took off the branch. Their files may be back under other commits.
    rewritten: Vec<&'a Revision>,
    frontier: Frontier,
}

fn advance<'a>(head: Selected<'a>, frontier: &Frontier) -> Result<Advance<'a>> {
    let state = head.state;
    let off_head = state.revisions.iter().filter(|revision| !revision.on_head).map(Revision::commit);
    let commits: Vec<Commit> = state.history.commits.iter().cloned().chain(off_head).collect();
    if let Some(unknown) = frontier.heads.last().filter(|id| !commits.iter().any(|commit| commit.id == **id))
    {
        let (source, unknown) = (head.source, short(unknown));
        return Err(failed!(
            "this folder has {source} up to {unknown}, which the dataset does not know; --new needs a folder of its own for each dataset"
        ));
    }
    let (of_done, of_head) = (
        Commit { parents: frontier.heads.clone(), ..Commit::default() },
        Commit { parents: vec![head.revision.id.clone()], ..Commit::default() },
    );
    let (done, reached) =
        (history::ancestors(&of_done, commits.iter()), history::ancestors(&of_head, commits.iter()));
    let is_due = |id: &str| reached.contains(id) && (!done.contains(id) || frontier.gaps.contains(id));
    let stored = || state.revisions.iter();
    let filled: HashSet<&str> =
        stored().map(|revision| &*revision.id).filter(|id| frontier.gaps.contains(*id)).collect();

    let mut heads = frontier.heads.clone();
    heads.retain(|id| !reached.contains(&**id));
    heads.push(head.revision.id.clone());
    let gaps = commits.iter().filter(|commit| {
        is_due(&commit.id) && state.revision(&commit.id).is_none() && !state.has_forgotten(commit)
    });
    let follows_filled_gap =
        |revision: &&Revision| revision.parents.iter().any(|parent| frontier.gaps.contains(parent));
    Ok(Advance {
        due: stored().filter(|revision| is_due(&revision.id)).collect(),
        after_filled_gaps: stored()
            .filter(|revision| !filled.is_empty() && done.contains(&*revision.id) && !is_due(&revision.id))
            .filter(follows_filled_gap)
            .collect(),
        rewritten: stored()
            .filter(|revision| done.contains(&*revision.id) && !reached.contains(&*revision.id))
            .collect(),
        frontier: Frontier { heads, gaps: gaps.map(|commit| commit.id.clone()).collect() },
    })
}

#[derive(Deserialize)]
struct MeasurementId {
    measurement_id: Option<String>,
}

async fn published_elsewhere(dataset: &Dataset, advance: &Advance<'_>) -> Result<Published> {
    let mut published = Published::default();
    for revision in &advance.after_filled_gaps {
        let runs: Vec<MeasurementId> = dataset.rows_at(revision, Table::Runs).await?;
        published.measurements.extend(runs.into_iter().filter_map(|run| run.measurement_id));
    }
    let mut versions = HashSet::new();
    for revision in advance.rewritten.iter().filter(|_| !advance.due.is_empty()) {
        let files: Vec<FileRow> = dataset.rows_at(revision, Table::Files).await?;
        versions.extend(files.into_iter().map(|file| (file.file, file.digest)));
    }
    for revision in advance.due.iter().filter(|_| !versions.is_empty()) {
        let files: Vec<FileRow> = dataset.rows_at(revision, Table::Files).await?;
        let repeated = files.into_iter().filter(|file| versions.contains(&(file.file.clone(), file.digest)));
        published.files.extend(repeated.map(|file| (revision.id.clone(), file.file)));
    }
    Ok(published)
}
