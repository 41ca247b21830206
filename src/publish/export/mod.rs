//! Chooses the runs of an export, writes them, and says what a publisher should know.

mod formats;
mod runs;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub use formats::BUNDLE_BYTES;
pub use runs::Filter;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::formats::{Bundles, Files, Lines};
use self::runs::{Part, RunManifests, RunStream, Tally};
use super::folder::{Folder, Staging};
use crate::base::digest::Digest;
use crate::base::error::{Result, failed};
use crate::base::words;
use crate::base::words::{count, short};
use crate::dataset::select::Selected;
use crate::dataset::{Dataset, Snapshot, select};
use crate::store::{Location, Upload};

pub const MANIFESTS_FILE: &str = "manifests.jsonl";
pub const INDEX_FILE: &str = "index.json";

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    /// manifests.jsonl, with one manifest a line
    #[default]
    Jsonl,
    /// A file for each run and for each object
    Files,
    /// KernelIndex submissions, each under 1 MiB
    Bundle,
}

#[derive(Debug)]
pub struct ExportJob {
    pub to: Location,
    pub format: ExportFormat,
    pub source: Option<String>,
    pub revision: Option<String>,
    pub hosts: Vec<String>,
    pub filter: Filter,
}

#[derive(Debug, Serialize)]
pub struct Exported {
    pub to: String,
    pub format: ExportFormat,
    /// By source.
    pub revisions: BTreeMap<String, String>,
    pub files: usize,
    #[serde(flatten)]
    pub tally: Tally,
    pub warnings: Vec<String>,
}

fn whole(selected: Selected<'_>) -> Part<'_> {
    Part { selected, hosts: BTreeSet::new() }
}

/// Writes the manifests of every head as lines.
pub async fn write_manifests(dataset: &Dataset, snapshot: &Snapshot, upload: &mut Upload<'_>) -> Result<()> {
    let parts: Vec<Part<'_>> = select::heads(snapshot).map(whole).collect();
    let (filter, mut lines) = (Filter::default(), Lines::default());
    let mut records = RunStream::new(dataset, &parts, &filter);
    while records
        .advance(|record| {
            lines.add(record);
            Ok(())
        })
        .await?
    {
        upload.write(lines.take()).await?;
    }
    Ok(())
}

async fn parts<'a>(dataset: &Dataset, snapshot: &'a Snapshot, job: &ExportJob) -> Result<Vec<Part<'a>>> {
    let source = job.source.as_deref();
    let pinned =
        job.revision.as_deref().map(|revision| select::revision(snapshot, source, revision)).transpose()?;
    if job.hosts.is_empty() {
        source.map(|source| snapshot.source(source)).transpose()?;
        let heads = select::heads(snapshot).filter(|head| source.is_none_or(|source| source == head.source));
        return Ok(pinned.map_or_else(|| heads.map(whole).collect(), |pinned| vec![whole(pinned)]));
    }
    let mut parts: BTreeMap<&str, Part<'a>> = BTreeMap::new();
    for argument in &job.hosts {
        let (selected, host) = select::host_within(dataset, snapshot, argument, source, pinned).await?;
        let part = parts.entry(selected.source).or_insert_with(|| whole(selected));
        if part.selected.revision.id != selected.revision.id {
            return Err(failed!(
                "an export covers one revision of each source, but these hosts are at {} and {} of {}; pass --revision",
                short(&part.selected.revision.id),
                short(&selected.revision.id),
                selected.source
            ));
        }
        part.hosts.insert(host);
    }
    Ok(parts.into_values().collect())
}

/// With `only_if_stale`, gives `None` for a folder that already holds this very export.
pub async fn export(
    dataset: &Dataset,
    snapshot: &Snapshot,
    job: &ExportJob,
    only_if_stale: bool,
) -> Result<Option<Exported>> {
    let parts = parts(dataset, snapshot, job).await?;
    let recipes: Vec<_> = parts.iter().map(|part| (part.selected.revision.recipe, &part.hosts)).collect();
    let made_from = Digest::of_value(&(recipes, job.format, &job.filter));
    let folder = Folder::open(&job.to, INDEX_FILE, dataset).await?;
    if only_if_stale && folder.is_made_from(made_from) {
        return Ok(None);
    }

    let mut staging = Staging::new()?;
    let (mut lines, mut files, mut bundles) = (Lines::default(), Files::default(), Bundles::default());
    let mut names = OperationNames::default();
    let mut records = RunStream::new(dataset, &parts, &job.filter);
    let mut has_more = true;
    while has_more {
        let add = |record: &RunManifests<'_>| {
            names.note(record)?;
            match job.format {
                ExportFormat::Jsonl => lines.add(record),
                ExportFormat::Files => files.add(record, &mut staging)?,
                ExportFormat::Bundle => bundles.add(record, &mut staging)?,
            }
            Ok(())
        };
        has_more = records.advance(add).await?;
        if job.format == ExportFormat::Jsonl {
            staging.add(MANIFESTS_FILE, lines.take())?;
        }
    }
    bundles.finish(&mut staging)?;

    let tally = records.tally;
    let revisions: BTreeMap<_, _> =
        parts.iter().map(|part| (part.selected.source.into(), part.selected.revision.id.clone())).collect();
    let about = json!({ "format": job.format, "runs": tally.runs, "revisions": revisions });
    let files = folder.replace(staging, made_from, about).await?;
    let warnings = warnings(&tally, &names);
    Ok(Some(Exported { to: job.to.to_string(), format: job.format, revisions, files, tally, warnings }))
}

/// How many digests each operation's name stands for.
#[derive(Default)]
struct OperationNames {
    seen: HashSet<Digest>,
    digests: BTreeMap<String, usize>,
}

impl OperationNames {
    fn note(&mut self, record: &RunManifests<'_>) -> Result<()> {
        if self.seen.insert(record.operation.digest) {
            let operation: Value = serde_json::from_str(&record.operation.text)?;
            *self
                .digests
                .entry(operation["metadata"]["name"].as_str().unwrap_or_default().into())
                .or_default() += 1;
        }
        Ok(())
    }
}

fn warnings(tally: &Tally, names: &OperationNames) -> Vec<String> {
    let shared = tally.hosts_by_environment.values().filter(|hosts| hosts.len() > 1);
    let mut warnings: Vec<String> = shared
        .map(|hosts| {
            format!(
                "the hosts {} share an environment digest, so KernelIndex would rank them together; \
                 export one with --host, or declare their software versions",
                words::some_of(hosts, 4)
            )
        })
        .collect();
    let clashes: Vec<&String> =
        names.digests.iter().filter(|(_, digests)| **digests > 1).map(|(name, _)| name).collect();
    if !clashes.is_empty() {
        let clashes = words::some_of(clashes, 2);
        warnings.push(format!("KernelIndex refuses one operation name with two digests, as here: {clashes}. Export one --source or --host at a time"));
    }
    for (runs, what) in [
        (
            tally.drifted,
            "timed on a module that has changed since, and labelled `drift`; --exclude-drifted leaves them out",
        ),
        (tally.drift_unknown, "with unknown drift: the module is only assumed to be the one that was timed"),
        (tally.date_unknown, "included although the date of recording is not known"),
    ] {
        warnings.extend((runs > 0).then(|| format!("{} {what}", count(runs, "run"))));
    }
    warnings
}
