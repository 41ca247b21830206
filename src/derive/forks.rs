//! Finds the measurements that two sources hold under different ids.
//!
//! An id names the version of a file that first had the entry. A shallow or squashed fork lacks the older
//! versions, so it takes every entry of a partly re-timed file for new. Wherever two sources have the very same
//! file, its entries are the same measurements, and the source that knows an older version has their ids. The other
//! records them as its [`SharedIds`], and is derived again. So it does not matter which of the two came first.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::parts::files_with;
use crate::dataset::{DataFile, Dataset, Snapshot, SourceState};
use crate::model::measurement::{self, SharedIds};
use crate::tables::{Table, rows};

/// The runs of so many files are in memory at once.
const VERSIONS_AT_ONCE: usize = 200;

#[derive(Deserialize)]
struct StoredFile {
    part: i64,
    revision: String,
    file: String,
    host: Option<String>,
    digest: Option<Digest>,
}

#[derive(Deserialize)]
struct StoredEntry {
    part: i64,
    file: String,
    measurement_id: Option<String>,
    moved_from: Option<String>,
}

struct Holder<'a> {
    name: &'a str,
    state: &'a SourceState,
    run_files: Vec<DataFile>,
    /// By their versions.
    timing_files: BTreeMap<String, StoredFile>,
}

impl<'a> Holder<'a> {
    async fn load(dataset: &Dataset, name: &'a str, state: &'a SourceState) -> Result<Self> {
        let tables = match state.partition() {
            Some(partition) => dataset.partition(partition).await?.tables.clone(),
            None => Default::default(),
        };
        let mut timing_files = BTreeMap::new();
        for file in dataset.rows::<StoredFile>(&tables, Table::Files).await? {
            if let (Some(host), Some(_)) = (&file.host, file.digest) {
                timing_files.insert(measurement::version(host, &file.file, file.digest), file);
            }
        }
        Ok(Self {
            name,
            state,
            run_files: tables.of(Table::Runs).to_vec(),
            timing_files,
        })
    }

    fn has_stored_since(&self, version: &str, since: Option<DateTime<Utc>>) -> bool {
        let revision = self.state.revision(&self.timing_files[version].revision);
        let ingested_at = revision.map(|revision| revision.ingested_at);
        since.is_none_or(|since| ingested_at.is_some_and(|at| at >= since))
    }

    /// For each version, its entries in their order.
    async fn entries(&self, dataset: &Dataset, versions: &[&str]) -> Result<Vec<Vec<StoredEntry>>> {
        let files = Vec::from_iter(versions.iter().map(|version| &self.timing_files[*version]));
        let parts = Vec::from_iter(files.iter().map(|file| file.part));
        let wanted = Table::Runs.schema_of(&["part", "file", "measurement_id", "moved_from"])?;
        let mut by_file: HashMap<(i64, String), Vec<StoredEntry>> = HashMap::new();
        for run_file in files_with(&self.run_files, &parts) {
            let batch = dataset.decode(&run_file, &wanted, Some(&parts)).await?;
            for entry in rows::from_batch::<StoredEntry>(&batch)? {
                let key = (entry.part, entry.file.clone());
                by_file.entry(key).or_default().push(entry);
            }
        }
        let take = |file: &&StoredFile| by_file.remove(&(file.part, file.file.clone()));
        Ok(files
            .iter()
            .map(take)
            .map(Option::unwrap_or_default)
            .collect())
    }
}

/// A source whose ids must change, with all that it then takes from others.
///
/// Only files that one of two sources has stored since `since` are compared.
pub async fn find_ids_to_share(
    dataset: &Dataset,
    snapshot: &Snapshot,
    since: Option<DateTime<Utc>>,
) -> Result<Option<(String, SharedIds)>> {
    if snapshot.sources.len() < 2 {
        return Ok(None);
    }
    let mut holders = Vec::new();
    for (name, state) in &snapshot.sources {
        holders.push(Holder::load(dataset, name, state).await?);
    }
    holders.sort_by_key(|holder| holder.state.first_ingested_at());
    for (place, later) in holders.iter().enumerate() {
        for earlier in &holders[..place] {
            if let Some(found) = compare(dataset, earlier, later, since).await? {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

async fn compare(
    dataset: &Dataset,
    earlier: &Holder<'_>,
    later: &Holder<'_>,
    since: Option<DateTime<Utc>>,
) -> Result<Option<(String, SharedIds)>> {
    let is_due = |version: &&str| {
        earlier.timing_files.contains_key(*version)
            && (earlier.has_stored_since(version, since) || later.has_stored_since(version, since))
    };
    let mut versions = Vec::from_iter(later.timing_files.keys().map(String::as_str).filter(is_due));
    // Neighbouring parts lie in the same file.
    versions.sort_by_key(|version| later.timing_files[*version].part);

    let mut earlier_ids = earlier.state.shared_ids.clone();
    let mut later_ids = later.state.shared_ids.clone();
    for versions in versions.chunks(VERSIONS_AT_ONCE) {
        let earlier_files = earlier.entries(dataset, versions).await?;
        let later_files = later.entries(dataset, versions).await?;
        for (place, version) in versions.iter().enumerate() {
            for (first, second) in earlier_files[place].iter().zip(&later_files[place]) {
                if knows_more(second, first, version) {
                    adopt(&mut earlier_ids, first, second);
                } else {
                    adopt(&mut later_ids, second, first);
                }
            }
        }
    }
    let mut candidates = [(later, later_ids), (earlier, earlier_ids)].into_iter();
    let changed = candidates.find(|(holder, ids)| holder.state.shared_ids != *ids);
    Ok(changed.map(|(holder, ids)| (holder.name.to_owned(), ids)))
}

/// Whether only the first of two entries is known from before this version of their file.
fn knows_more(entry: &StoredEntry, other: &StoredEntry, version: &str) -> bool {
    let has_past = |entry: &StoredEntry| {
        let id = entry.measurement_id.as_ref();
        entry.moved_from.is_some() || id.is_some_and(|id| !id.starts_with(version))
    };
    has_past(entry) && !has_past(other)
}

fn adopt(ids: &mut SharedIds, own: &StoredEntry, other: &StoredEntry) {
    let (Some(own_id), Some(other_id)) = (&own.measurement_id, &other.measurement_id) else {
        return;
    };
    ids.add_same(own_id, other_id);
    if let (None, Some(moved_from)) = (&own.moved_from, &other.moved_from) {
        ids.add_move(other_id, moved_from);
    }
}
