//! The earlier revisions in which a revision's timings may have been recorded.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::packs::RevisionFiles;
use crate::dataset::{DataFile, Dataset, Draft, Partition, Revision, SourceState};
use crate::model::history::Commit;
use crate::model::layout::{FileKind, file_name};
use crate::tables::Table;
use crate::tables::rows::FileRow;

pub struct Ancestor {
    pub partition: Arc<Partition>,
    /// Its timing files, by path.
    pub files: HashMap<String, FileRow>,
}

impl Ancestor {
    pub async fn load(dataset: &Dataset, revision: &Revision) -> Result<Self> {
        let partition = dataset.partition(&revision.partition).await?;
        let files: Vec<FileRow> = dataset.rows(&partition.tables, Table::Files).await?;
        let timing = files
            .into_iter()
            .filter(|file| file.kind == FileKind::Timing);
        Ok(Self {
            files: timing.map(|file| (file.file.clone(), file)).collect(),
            partition,
        })
    }

    fn has_same(&self, file: &FileRow) -> bool {
        file.digest.is_some()
            && self
                .files
                .get(&file.file)
                .is_some_and(|own| own.digest == file.digest)
    }
}

/// Where a timing file comes from. The numbers are places in [`Ancestry::ancestors`].
#[derive(Clone)]
pub enum Origin {
    /// An ancestor had these very bytes at this path.
    Unchanged(usize),
    /// A parent had them at a path that is now gone.
    Moved(usize, String),
    /// These parents had other bytes at this path. A new file has none.
    Edited(Vec<usize>),
    /// The same, and a revision that has left the branch had these very bytes here.
    Rewritten {
        parents: Vec<usize>,
        original: usize,
    },
    /// Edited, and the head that a rewrite replaced had other bytes here too.
    Reworked { parents: Vec<usize>, former: usize },
}

impl Origin {
    /// Each ancestor to look in, with the path that the file has there.
    pub fn places<'a>(&'a self, own_path: &'a str) -> Vec<(usize, &'a str)> {
        match self {
            Self::Unchanged(ancestor) => vec![(*ancestor, own_path)],
            Self::Moved(parent, path) => vec![(*parent, path)],
            Self::Edited(parents) => parents.iter().map(|parent| (*parent, own_path)).collect(),
            Self::Rewritten { parents, original }
            | Self::Reworked {
                parents,
                former: original,
            } => parents
                .iter()
                .chain([original])
                .map(|ancestor| (*ancestor, own_path))
                .collect(),
        }
    }
}

#[derive(Default)]
pub struct Ancestry {
    /// The stored parents, then any older revisions that a file was restored from.
    pub ancestors: Vec<Ancestor>,
    parents: usize,
    /// The places of those that are no ancestors, but revisions that a rewrite took off the branch.
    originals: Vec<usize>,
    /// The place of the head that a rewrite replaced.
    former: Option<usize>,
    /// Whether every parent is known and stored. Only then is a new timing known to be recorded here.
    pub is_whole: bool,
    origins: HashMap<String, Origin>,
}

impl Ancestry {
    /// `older_with` gives the newest ancestor that is listed for a version of a file, and `original_of`
    /// the newest revision that has left the branch.
    pub async fn load<'a>(
        dataset: &Dataset,
        (commit, kept): (&Commit, &RevisionFiles),
        stored_parents: &[&Revision],
        former_head: Option<&Revision>,
        older_with: impl Fn(&FileRow) -> Option<&'a Revision>,
        original_of: impl Fn(&FileRow) -> Option<&'a Revision>,
    ) -> Result<Self> {
        let mut ancestors = Vec::new();
        for parent in stored_parents {
            ancestors.push(Ancestor::load(dataset, parent).await?);
        }
        let is_whole = !commit.follows_a_gap && stored_parents.len() == commit.parents.len();
        let mut ancestry = Self {
            parents: ancestors.len(),
            ancestors,
            originals: Vec::new(),
            former: None,
            is_whole,
            origins: HashMap::new(),
        };
        if let Some(former_head) = former_head {
            ancestry.former = Some(ancestry.ancestors.len());
            ancestry
                .ancestors
                .push(Ancestor::load(dataset, former_head).await?);
        }
        let gone = ancestry.gone_files(kept);
        for file in kept.of_kind(FileKind::Timing) {
            if ancestry.ancestor_with(file).is_none() {
                if let Some(older) = older_with(file) {
                    ancestry
                        .ancestors
                        .push(Ancestor::load(dataset, older).await?);
                } else if ancestry.original_with(file).is_none()
                    && let Some(original) = original_of(file)
                {
                    ancestry.originals.push(ancestry.ancestors.len());
                    ancestry
                        .ancestors
                        .push(Ancestor::load(dataset, original).await?);
                }
            }
            let origin = ancestry.trace(file, &gone);
            if let Origin::Moved(from, _) = origin
                && Some(from) == ancestry.former
                && !ancestry.originals.contains(&from)
            {
                ancestry.originals.push(from);
            }
            ancestry.origins.insert(file.file.clone(), origin);
        }
        Ok(ancestry)
    }

    fn ancestor_with(&self, file: &FileRow) -> Option<usize> {
        let is_on_branch =
            |place: &usize| !self.originals.contains(place) && Some(*place) != self.former;
        (0..self.ancestors.len())
            .filter(is_on_branch)
            .find(|place| self.ancestors[*place].has_same(file))
    }

    fn original_with(&self, file: &FileRow) -> Option<usize> {
        self.originals
            .iter()
            .copied()
            .find(|place| self.ancestors[*place].has_same(file))
    }

    /// The ids of the revisions off the branch that it takes measurements from.
    pub fn originals(&self) -> Vec<String> {
        self.originals
            .iter()
            .map(|place| self.ancestors[*place].partition.revision.clone())
            .collect()
    }

    pub fn parents(&self) -> &[Ancestor] {
        &self.ancestors[..self.parents]
    }

    pub fn origin(&self, path: &str) -> Origin {
        self.origins
            .get(path)
            .cloned()
            .unwrap_or(Origin::Edited(Vec::new()))
    }

    /// By their digests, the files of the parents and the former head whose paths this revision lacks.
    fn gone_files(&self, kept: &RevisionFiles) -> HashMap<Digest, BTreeSet<(usize, String)>> {
        let present: BTreeSet<&String> = kept.files.iter().map(|file| &file.file).collect();
        let mut gone: HashMap<Digest, BTreeSet<_>> = HashMap::new();
        for index in (0..self.parents).chain(self.former) {
            for file in self.ancestors[index]
                .files
                .values()
                .filter(|file| !present.contains(&file.file))
            {
                if let Some(digest) = file.digest {
                    gone.entry(digest)
                        .or_default()
                        .insert((index, file.file.clone()));
                }
            }
        }
        gone
    }

    fn trace(&self, file: &FileRow, gone: &HashMap<Digest, BTreeSet<(usize, String)>>) -> Origin {
        if let Some(ancestor) = self.ancestor_with(file) {
            return Origin::Unchanged(ancestor);
        }
        let parents = (0..self.parents)
            .filter(|parent| self.ancestors[*parent].files.contains_key(&file.file))
            .collect();
        if let Some(original) = self.original_with(file) {
            return Origin::Rewritten { parents, original };
        }
        let with_these_bytes = file
            .digest
            .and_then(|digest| gone.get(&digest))
            .into_iter()
            .flatten();
        match with_these_bytes.min_by_key(|(_, path)| file_name(path) != file_name(&file.file)) {
            Some((parent, path)) => Origin::Moved(*parent, path.clone()),
            None => match self
                .former
                .filter(|former| self.ancestors[*former].files.contains_key(&file.file))
            {
                Some(former) => Origin::Reworked { parents, former },
                None => Origin::Edited(parents),
            },
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Version {
    version: i64,
    revision: String,
}

/// Where each version of a timing file came in, so that a night need not read all revisions to find out.
pub struct FileVersions(BTreeSet<Version>);

fn version_of(file: &FileRow) -> i64 {
    Digest::of_value(&(&file.file, file.digest)).first_bits()
}

impl FileVersions {
    pub async fn load(dataset: &Dataset, state: &SourceState) -> Result<Self> {
        let mut versions = Self(
            dataset
                .rows(&state.tables, Table::FileVersions)
                .await?
                .into_iter()
                .collect(),
        );
        if state.tables.of(Table::FileVersions).is_empty() {
            let mut previous = Vec::new();
            for revision in state.forgotten_parents.iter().chain(&state.revisions) {
                let ancestor = Ancestor::load(dataset, revision).await?;
                previous.retain(|before: &Ancestor| {
                    revision.parents.contains(&before.partition.revision)
                });
                versions.add(&revision.id, ancestor.files.values(), &previous);
                previous = vec![ancestor];
            }
        }
        Ok(versions)
    }

    pub fn add<'a>(
        &mut self,
        revision: &str,
        files: impl Iterator<Item = &'a FileRow>,
        parents: &[Ancestor],
    ) {
        let new = files.filter(|file| !parents.iter().any(|parent| parent.has_same(file)));
        self.0.extend(new.map(|file| Version {
            version: version_of(file),
            revision: revision.into(),
        }));
    }

    /// The revisions where a version came in.
    pub fn revisions_with(&self, file: &FileRow) -> impl Iterator<Item = &str> {
        let version = version_of(file);
        let from_there = self.0.range(
            Version {
                version,
                revision: String::new(),
            }..,
        );
        from_there
            .take_while(move |row| row.version == version)
            .map(|row| &*row.revision)
    }

    pub async fn save(&self, draft: &Draft) -> Result<Vec<DataFile>> {
        draft
            .write_rows(Table::FileVersions, &Vec::from_iter(&self.0))
            .await
    }
}
