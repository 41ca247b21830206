//! What a snapshot and a partition record. These types are the on-disk format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ahash::AHashSet;
use arrow::array::RecordBatch;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::error::DatasetError;
use super::naming::COPY_SUFFIX;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::words;
use crate::model::declarations::Declarations;
use crate::model::history::{Commit, History};
use crate::model::measurement::SharedIds;
use crate::model::news::Shown;
use crate::model::states::Status;
use crate::tables::{Table, rows};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    pub path: String,
    pub digest: Digest,
    pub bytes: u64,
    pub rows: u64,
    /// The parts whose rows it has.
    #[serde(default, skip_serializing_if = "RangeSet::is_empty")]
    pub parts: RangeSet<i64>,
    /// It has reached the size that files should have, so `gc` merges it with no other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_full: bool,
    /// A small file that nothing else could replace is stored twice.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_copy: bool,
}

impl DataFile {
    pub fn copy(&self) -> Option<Self> {
        self.has_copy.then(|| Self {
            path: format!("{}{COPY_SUFFIX}", self.path),
            has_copy: false,
            ..self.clone()
        })
    }

    /// Takes the digest of what the store has under its path.
    pub(super) fn must_have(&self, found: Option<Digest>) -> Result<()> {
        self.must_match(found, self.digest, "does not match its digest")
    }

    pub(super) fn must_have_size(&self, found: Option<u64>) -> Result<()> {
        self.must_match(found, self.bytes, "has the wrong size")
    }

    fn must_match<T: PartialEq>(
        &self,
        found: Option<T>,
        recorded: T,
        otherwise: &str,
    ) -> Result<()> {
        match found {
            Some(found) if found == recorded => Ok(()),
            Some(_) => Err(Error::damaged(&self.path, otherwise)),
            None => Err(Error::damaged(&self.path, "is missing")),
        }
    }

    pub(super) fn if_sound(&self, found: Option<Bytes>) -> Result<Bytes> {
        self.must_have(found.as_ref().map(Digest::of))?;
        Ok(found.unwrap_or_default())
    }

    /// Its own, and its copy's.
    pub fn paths(&self) -> impl Iterator<Item = String> + use<> {
        [self.path.clone()]
            .into_iter()
            .chain(self.copy().map(|copy| copy.path))
    }
}

/// The list of a source's data files. Before format 3, each revision had one of its own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Partition {
    /// What revisions were derived under, by its digest.
    #[serde(default)]
    pub declared: BTreeMap<Digest, Declarations>,
    /// The same for the one revision of an older format's partition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    declarations: Option<Declarations>,
    pub tables: TableFiles,
}

impl Partition {
    pub fn declarations_of(&self, revision: &Revision) -> Declarations {
        let listed = self.declared.get(&revision.declarations);
        listed
            .or(self.declarations.as_ref())
            .cloned()
            .unwrap_or_default()
    }
}

/// The files of each table that a revision, a source or the dataset has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TableFiles(pub BTreeMap<Table, Vec<DataFile>>);

impl TableFiles {
    pub fn of(&self, table: Table) -> &[DataFile] {
        self.0.get(&table).map_or(&[], Vec::as_slice)
    }

    pub fn set(&mut self, table: Table, files: Vec<DataFile>) {
        self.0.insert(table, files);
    }

    pub fn add(&mut self, table: Table, file: DataFile) {
        self.0.entry(table).or_default().push(file);
    }

    pub fn remove(&mut self, is_unwanted: impl Fn(&DataFile) -> bool) {
        for files in self.0.values_mut() {
            files.retain(|file| !is_unwanted(file));
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (Table, &DataFile)> {
        self.0
            .iter()
            .flat_map(|(table, files)| files.iter().map(|file| (*table, file)))
    }

    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.all().flat_map(|(_, file)| file.paths())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub hosts: u64,
    pub runs: u64,
    pub passed: u64,
    pub failed: u64,
    pub incomplete: u64,
    pub invalid: u64,
}

impl Counts {
    pub fn add_run(&mut self, status: Status) {
        self.runs += 1;
        match status {
            Status::Passed | Status::Withdrawn => self.passed += 1,
            Status::Failed => self.failed += 1,
            Status::Incomplete => self.incomplete += 1,
            Status::Invalid => self.invalid += 1,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.hosts += other.hosts;
        self.runs += other.runs;
        self.passed += other.passed;
        self.failed += other.failed;
        self.incomplete += other.incomplete;
        self.invalid += other.invalid;
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub id: String,
    pub is_in_git: bool,
    pub seq: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_a_gap: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts: Option<String>,
    /// The revisions that a rewrite took off the branch, and whose measurements it brought back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub originals: Vec<String>,
    /// All besides its parents that deriving it needs: those, and ancestors that a file was restored from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub draws_on: Vec<String>,
    /// The head that had just left the branch when it came in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_head: Option<String>,
    /// Whether that head and its past were squashed into it, so that their measurements still count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_squash: bool,
    pub on_head: bool,
    pub observed_at: DateTime<Utc>,
    pub ingested_at: DateTime<Utc>,
    /// Of its files' paths and bytes.
    pub content: Digest,
    pub declarations: Digest,
    /// Format 1 gave all of a revision's runs its declarations. They keep those until `--reapply`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_format_1_conditions: bool,
    /// Some of its stored files were lost, so it cannot be derived again until they are fetched.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_files: bool,
    /// Of all that it was derived from. It is stale when this would differ.
    pub recipe: Digest,
    pub counts: Counts,
    pub partition: DataFile,
    /// The part of `contents` that lists its parts. Older formats have no parts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<i64>,
    /// Whether its manifests are stored without its commit, and get it when they are read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cites_commit: bool,
}

impl Revision {
    pub fn cited_commit(&self) -> Option<&str> {
        self.cites_commit.then_some(&self.id)
    }

    pub fn commit(&self) -> Commit {
        Commit {
            id: self.id.clone(),
            is_in_git: self.is_in_git,
            observed_at: self.observed_at,
            parents: self.parents.clone(),
            follows_a_gap: self.follows_a_gap,
            reverts: self.reverts.clone(),
            date_fault: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceState {
    pub origin: String,
    pub timing_folder: String,
    pub problems: Option<PathBuf>,
    /// Where links in the timing folder have led. They are remembered, or a link's removal would look like a rewrite.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub linked_paths: BTreeSet<String>,
    /// For revisions to come.
    pub declarations: Declarations,
    /// Of its own modules. Bundles state it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    /// As the server spells it. Manifests cite it unless another is declared.
    pub own_url: Option<String>,
    /// Of the rules that the revisions were last derived by.
    #[serde(default)]
    pub rules_version: u32,
    /// What was ingested by then was shown by a version that kept no record of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown_until: Option<DateTime<Utc>>,
    /// A fingerprint of the modules in `tip_modules`.
    pub tip_modules: Option<Digest>,
    /// Revisions from before this are not kept, nor fetched again.
    pub forgotten_before: Option<DateTime<Utc>>,
    /// The head and its ancestors, held or not. The head is the last.
    pub history: History,
    /// Those that are held: the head's line oldest first, then the ones left behind.
    pub revisions: Vec<Revision>,
    /// Forgotten parents of those. No table shows them, but their children are derived from them.
    #[serde(default)]
    pub forgotten_parents: Vec<Revision>,
    /// Of parents that were forgotten or lost, so that their children do not seem stale.
    #[serde(default)]
    pub absent_recipes: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "SharedIds::is_empty")]
    pub shared_ids: SharedIds,
    #[serde(default)]
    pub tables: TableFiles,
}

impl SourceState {
    /// What a new revision is derived under.
    pub fn declarations_today(&self) -> Declarations {
        let repository = self
            .declarations
            .repository
            .clone()
            .or_else(|| self.own_url.clone());
        Declarations {
            repository,
            ..self.declarations.clone()
        }
    }

    pub fn first_ingested_at(&self) -> Option<DateTime<Utc>> {
        self.revisions
            .iter()
            .map(|revision| revision.ingested_at)
            .min()
    }

    /// All that have files, also those that no table shows.
    pub fn stored_revisions(&self) -> impl Iterator<Item = &Revision> {
        self.forgotten_parents.iter().chain(&self.revisions)
    }

    /// The partition of today's format, which all revisions that have parts share.
    pub fn partition(&self) -> Option<&DataFile> {
        let in_parts = self
            .stored_revisions()
            .find(|revision| revision.contents.is_some());
        in_parts.map(|revision| &revision.partition)
    }

    pub fn set_partition(&mut self, partition: &DataFile) {
        for revision in self.forgotten_parents.iter_mut().chain(&mut self.revisions) {
            if revision.contents.is_some() {
                revision.partition = partition.clone();
            }
        }
    }

    pub fn has_forgotten(&self, commit: &Commit) -> bool {
        self.forgotten_before
            .is_some_and(|before| commit.observed_at < before)
    }

    pub fn revision(&self, id: &str) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| revision.id == id)
    }

    /// The branch's newest stored revision. During a long backfill that is not yet its newest commit.
    pub fn head(&self) -> Option<&Revision> {
        self.history
            .commits
            .iter()
            .rev()
            .find_map(|commit| self.revision(&commit.id))
    }

    /// The revisions off the branch whose measurements still count: the past of what a rewrite brought back, and
    /// what was squashed into a commit.
    pub fn squashed(&self) -> Vec<&Revision> {
        let (mut pending, left_behind): (Vec<_>, Vec<_>) =
            self.revisions.iter().partition(|revision| revision.on_head);
        let find = |id: &String| {
            left_behind
                .iter()
                .copied()
                .find(|revision| revision.id == *id)
        };
        let (mut squashed, mut seen) = (AHashSet::new(), AHashSet::new());
        while let Some(revision) = pending.pop() {
            let former = revision.former_head.as_ref().and_then(find);
            let mut earlier = Vec::from_iter(revision.parents.iter().filter_map(find));
            earlier.extend(former.filter(|_| revision.is_squash));
            squashed.extend(earlier.iter().map(|past| &past.id));
            // These were replaced, so only their past counts.
            earlier.extend(revision.originals.iter().filter_map(find));
            earlier.extend(former.filter(|amended| amended.parents == revision.parents));
            pending.extend(
                earlier
                    .into_iter()
                    .filter(|earlier| seen.insert(&earlier.id)),
            );
        }
        left_behind
            .iter()
            .copied()
            .filter(|revision| squashed.contains(&revision.id))
            .collect()
    }

    /// The revisions of which some parent is not held.
    pub fn orphans(&self) -> Vec<&Revision> {
        let held: AHashSet<&String> = self.revisions.iter().map(|revision| &revision.id).collect();
        let is_orphan =
            |revision: &&Revision| revision.parents.iter().any(|parent| !held.contains(parent));
        self.revisions.iter().filter(is_orphan).collect()
    }

    /// The head's line from the head back, then the revisions left behind.
    pub fn newest_first(&self) -> Vec<&Revision> {
        let mut revisions: Vec<&Revision> = self.revisions.iter().collect();
        revisions.sort_by_key(|revision| std::cmp::Reverse((revision.on_head, revision.seq)));
        revisions
    }
}

/// A folder of experiments.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EvalSource {
    pub origin: String,
    pub experiments: BTreeMap<String, Experiment>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    /// Of its files, and of the settings that they were read with.
    pub input: Digest,
    pub baseline: FixedBaseline,
    /// Of the baseline's rows that it keeps.
    pub baseline_rows: Digest,
    /// A level had no baseline, so a later revision may do better.
    pub lacks_baseline: bool,
    pub tables: TableFiles,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FixedBaseline {
    pub source: String,
    pub host: String,
    pub revision: String,
    /// It changes when the revision is derived again.
    pub recipe: Digest,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub number: u64,
    pub parent: Option<u64>,
    /// Tells a writer whose reply was lost that the commit is its own.
    pub writer: String,
    pub committed_at: DateTime<Utc>,
    /// What changed, in words.
    pub summary: String,
    /// `gc` may have deleted the uncommitted files of any writer that started before this.
    pub swept_before: Option<DateTime<Utc>>,
    /// Set if it has an older snapshot's state, and so lists files that its parent does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<u64>,
    #[serde(default)]
    pub tables: TableFiles,
    pub sources: BTreeMap<String, SourceState>,
    #[serde(default)]
    pub evals: BTreeMap<String, EvalSource>,
    /// By source. A `restore` leaves it alone, since it cannot take back what people have read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shown: BTreeMap<String, Shown>,
}

impl Snapshot {
    pub fn tables_of_no_revision(&self) -> impl Iterator<Item = &TableFiles> {
        let experiments = self
            .evals
            .values()
            .flat_map(|source| source.experiments.values());
        let of_sources = self.sources.values().map(|source| &source.tables);
        of_sources
            .chain(experiments.map(|experiment| &experiment.tables))
            .chain([&self.tables])
    }

    /// The files of a table that belongs to no revision.
    pub fn files(&self, table: Table) -> Vec<DataFile> {
        let owners = self.tables_of_no_revision();
        owners.flat_map(|owner| owner.of(table)).cloned().collect()
    }

    pub fn heads(&self) -> Vec<&Revision> {
        self.sources
            .values()
            .filter_map(SourceState::head)
            .collect()
    }

    /// The revisions whose runs are needed whole: the heads, and those for which no parent can show what they took from it.
    pub fn heads_and_orphans(&self) -> Vec<&Revision> {
        let orphans = self.sources.values().flat_map(SourceState::orphans);
        self.heads().into_iter().chain(orphans).collect()
    }

    pub fn all_revisions(&self) -> Vec<&Revision> {
        self.sources
            .values()
            .flat_map(|source| &source.revisions)
            .collect()
    }

    /// All that have files, also those that no table shows.
    pub fn stored_revisions(&self) -> Vec<&Revision> {
        self.sources
            .values()
            .flat_map(SourceState::stored_revisions)
            .collect()
    }

    pub fn source(&self, name: &str) -> Result<&SourceState> {
        self.sources.get(name).ok_or_else(|| {
            let name = name.to_owned();
            if self.sources.is_empty() {
                return DatasetError::NoSources { name }.into();
            }
            DatasetError::NoSuchSource {
                name,
                names: words::some_of(self.sources.keys(), 10),
            }
            .into()
        })
    }

    /// The `revisions` table, whole or with only the heads.
    pub fn revisions_table(&self, only_heads: bool) -> Result<RecordBatch> {
        #[derive(Serialize)]
        struct Row<'a> {
            source: &'a str,
            revision: &'a str,
            seq: u64,
            parent_revision: Option<&'a String>,
            parent_revisions: &'a [String],
            on_head: bool,
            is_head: bool,
            observed_at: i64,
            ingested_at: i64,
            runs: u64,
            passed: u64,
        }
        let rows = self.sources.iter().flat_map(|(source, state)| {
            let head = state.head().map(|head| &head.id);
            state.revisions.iter().map(move |revision| Row {
                source,
                revision: &revision.id,
                seq: revision.seq,
                parent_revision: revision.parents.first(),
                parent_revisions: &revision.parents,
                on_head: revision.on_head,
                is_head: head == Some(&revision.id),
                observed_at: revision.observed_at.timestamp_micros(),
                ingested_at: revision.ingested_at.timestamp_micros(),
                runs: revision.counts.runs,
                passed: revision.counts.passed,
            })
        });
        rows::to_batch(
            Table::Revisions.schema(),
            &rows
                .filter(|row| row.is_head || !only_heads)
                .collect::<Vec<_>>(),
        )
    }
}
