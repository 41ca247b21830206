//! Where each version of a timing file came in, so that a night need not read all revisions to find out.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Derived;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::packs::RevisionFiles;
use crate::dataset::{Dataset, SourceState};
use crate::model::layout::FileKind;
use crate::tables::Table;
use crate::tables::rows::FileRow;

#[derive(Serialize, Deserialize)]
pub struct VersionRow {
    pub part: i64,
    pub version: i64,
    pub revision: String,
}

#[derive(Default)]
pub struct FileVersions(HashMap<i64, Vec<String>>);

fn version_of(file: &FileRow) -> i64 {
    Digest::of_value(&(&file.file, file.digest)).first_bits()
}

/// By this a version is found under any host's name.
fn bytes_of(file: &FileRow) -> i64 {
    Digest::of_value(&file.digest).first_bits()
}

impl FileVersions {
    pub async fn load(dataset: &Dataset, state: &SourceState) -> Result<Self> {
        let mut versions = Self::default();
        if let Some(partition) = state.partition() {
            let tables = &dataset.partition(partition).await?.tables;
            for row in dataset
                .rows::<VersionRow>(tables, Table::FileVersions)
                .await?
            {
                versions.insert(row.version, &row.revision);
            }
        }
        // The record of where their files came in is gone.
        let unrecorded = state
            .revisions
            .iter()
            .filter(|revision| revision.contents.is_none() && revision.lacks_files);
        for revision in state.forgotten_parents.iter().chain(unrecorded) {
            for file in RevisionFiles::of_revision(dataset, revision)
                .await?
                .of_kind(FileKind::Timing)
            {
                versions.insert(version_of(file), &revision.id);
                versions.insert(bytes_of(file), &revision.id);
            }
        }
        Ok(versions)
    }

    fn insert(&mut self, version: i64, revision: &str) {
        self.0.entry(version).or_default().push(revision.into());
    }

    /// Gives the versions that came in with a revision.
    pub fn add(&mut self, derived: &Derived, parents: &[Arc<Derived>]) -> Vec<i64> {
        let is_new = |file: &&FileRow| !parents.iter().any(|parent| parent.has_same(file));
        let new = Vec::from_iter(
            derived
                .files
                .of_kind(FileKind::Timing)
                .filter(is_new)
                .flat_map(|file| [version_of(file), bytes_of(file)]),
        );
        for version in &new {
            self.insert(*version, &derived.id);
        }
        new
    }

    pub fn revisions_with(&self, file: &FileRow) -> Vec<String> {
        self.0.get(&version_of(file)).cloned().unwrap_or_default()
    }

    pub fn revisions_with_bytes_of(&self, file: &FileRow) -> Vec<String> {
        self.0.get(&bytes_of(file)).cloned().unwrap_or_default()
    }
}
