//! The earlier revisions in which a revision's timings may have been recorded.
//!
//! Each changed timing file gets one [`Origin`]. The search goes from the surest to the least sure: an ancestor
//! with the same bytes, a revision with them that a rewrite took off the branch, a file that moved, and last the
//! parents' other bytes at that path. A rewritten commit is also compared with the revisions that it replaced, which
//! is how a file that it changed keeps its other measurements. A revert is also compared with the revision before the
//! commit that it undoes, since it may bring old timings back into a file that has changed elsewhere.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::Derived;
use crate::base::digest::Digest;
use crate::dataset::packs::RevisionFiles;
use crate::dataset::{Revision, SourceState};
use crate::model::history::{self, Commit};
use crate::model::layout::{FileKind, file_name};
use crate::tables::rows::FileRow;

/// Of the revisions that a rewrite replaced, only so many are searched for single entries. Each costs a read.
const MOST_REPLACED: usize = 10;

/// The revisions that one can be derived from.
pub struct Relatives<'a> {
    pub state: &'a SourceState,
    /// Those that are up to date, each after its parents.
    pub earlier: &'a [Revision],
    /// The revision itself, as the dataset has it.
    pub stored: Option<&'a Revision>,
    /// What a rewrite replaced. It may have had some of the revision's timings, files and names first.
    pub former_head: Option<&'a Revision>,
}

impl<'a> Relatives<'a> {
    pub fn newest_first(&self) -> impl Iterator<Item = &'a Revision> + use<'a> {
        self.earlier
            .iter()
            .rev()
            .chain(&self.state.forgotten_parents)
    }

    pub fn find(&self, id: &str) -> Option<&'a Revision> {
        self.newest_first().find(|revision| revision.id == id)
    }

    /// Those that are stored.
    pub fn parents(&self, commit: &Commit) -> Vec<&'a Revision> {
        commit
            .parents
            .iter()
            .filter_map(|id| self.find(id))
            .collect()
    }

    /// The former head, and then the newest of its ancestors that left the branch with it.
    pub fn replaced(&self) -> Vec<&'a Revision> {
        let parent_off_head = |child: &&'a Revision| {
            self.find(child.parents.first()?)
                .filter(|parent| !self.is_on_branch(parent))
        };
        std::iter::successors(self.former_head, parent_off_head)
            .take(MOST_REPLACED)
            .collect()
    }

    fn is_on_branch(&self, revision: &Revision) -> bool {
        self.state
            .history
            .commits
            .iter()
            .any(|commit| commit.id == revision.id)
    }

    pub(super) fn search(&'a self, commit: &'a Commit) -> Search<'a> {
        Search {
            relatives: self,
            commit,
            ancestors: OnceCell::new(),
        }
    }
}

/// Picks among the revisions that had a version of a file.
pub struct Search<'a> {
    relatives: &'a Relatives<'a>,
    commit: &'a Commit,
    /// Few files go back to an older version, and finding these walks the whole history.
    ancestors: OnceCell<HashSet<String>>,
}

impl<'a> Search<'a> {
    fn is_ancestor(&self, id: &str) -> bool {
        let Relatives { state, earlier, .. } = self.relatives;
        let find_all = || {
            let off_head = Vec::from_iter(
                earlier
                    .iter()
                    .filter(|revision| !revision.on_head)
                    .map(Revision::commit),
            );
            let ids =
                history::ancestors(self.commit, state.history.commits.iter().chain(&off_head));
            ids.into_iter().map(str::to_owned).collect()
        };
        self.ancestors.get_or_init(find_all).contains(id)
    }

    fn others(&self, candidates: &[String]) -> impl Iterator<Item = &'a Revision> {
        let others = candidates.iter().filter(|id| **id != self.commit.id);
        others.filter_map(|id| self.relatives.find(id))
    }

    pub fn newest_ancestor(&self, candidates: &[String]) -> Option<&'a Revision> {
        let ancestors = self
            .others(candidates)
            .filter(|revision| self.is_ancestor(&revision.id));
        ancestors.max_by_key(|revision| revision.seq)
    }

    /// The ancestor that stood just before the commit that this one reverts.
    pub fn before_reverted(&self) -> Option<&'a Revision> {
        let reverted = self.relatives.find(self.commit.reverts.as_ref()?)?;
        self.newest_ancestor(reverted.parents.get(..1)?)
    }

    /// Only one that the dataset had first counts.
    pub fn newest_left_behind(&self, candidates: &[String]) -> Option<&'a Revision> {
        let stored = self.relatives.stored;
        self.others(candidates)
            .filter(|other| !self.relatives.is_on_branch(other))
            .filter(|other| stored.is_none_or(|own| other.ingested_at < own.ingested_at))
            .max_by_key(|other| other.ingested_at)
    }
}

impl Derived {
    fn timing_file(&self, path: &str) -> Option<&FileRow> {
        self.files
            .at(path)
            .filter(|file| file.kind == FileKind::Timing)
    }

    pub(super) fn has_same(&self, file: &FileRow) -> bool {
        file.digest.is_some()
            && self
                .timing_file(&file.file)
                .is_some_and(|own| own.digest == file.digest)
    }
}

/// Where a timing file comes from. The numbers are places in [`Ancestry::ancestors`].
#[derive(Clone)]
pub enum Origin {
    /// An ancestor had these very bytes at this path.
    Unchanged(usize),
    /// An earlier revision had them in a file that is now gone.
    Moved(usize, String),
    /// These parents, and what a revert goes back to, had other bytes at this path. A new file has none.
    Edited(Vec<usize>),
    /// The same, and a revision that has left the branch had these very bytes here.
    Rewritten {
        parents: Vec<usize>,
        original: usize,
    },
    /// Edited, and revisions that a rewrite replaced had other bytes here too.
    Reworked {
        parents: Vec<usize>,
        replaced: Vec<usize>,
    },
}

impl Origin {
    /// Each ancestor to look in, with the path that the file has there.
    pub fn places<'a>(&'a self, own_path: &'a str) -> Vec<(usize, &'a str)> {
        let at_own_path = |parents: &[usize], others: &[usize]| {
            parents
                .iter()
                .chain(others)
                .map(|place| (*place, own_path))
                .collect()
        };
        match self {
            Self::Unchanged(ancestor) => vec![(*ancestor, own_path)],
            Self::Moved(ancestor, path) => vec![(*ancestor, path)],
            Self::Edited(parents) => at_own_path(parents, &[]),
            Self::Rewritten { parents, original } => at_own_path(parents, &[*original]),
            Self::Reworked { parents, replaced } => at_own_path(parents, replaced),
        }
    }
}

#[derive(Clone)]
pub struct Ancestry {
    /// The stored parents, then any other revisions that a file comes from.
    pub ancestors: Vec<Arc<Derived>>,
    parents: usize,
    /// The place of [`Search::before_reverted`].
    before_reverted: Option<usize>,
    /// The places of those that are no ancestors, but revisions that a rewrite took off the branch.
    originals: Vec<usize>,
    /// The places of [`Relatives::replaced`].
    replaced: Range<usize>,
    /// By their digests, the paths of the files that are gone, each with the place of an ancestor that had it.
    gone: HashMap<Digest, BTreeSet<(usize, String)>>,
    /// Whether every parent is known and stored. Only then is a new timing known to be recorded here.
    pub is_whole: bool,
    origins: HashMap<String, Origin>,
}

impl Ancestry {
    /// With only the stored parents and the replaced revisions.
    pub fn near(commit: &Commit, parents: Vec<Arc<Derived>>, replaced: Vec<Arc<Derived>>) -> Self {
        Self {
            is_whole: !commit.follows_a_gap && parents.len() == commit.parents.len(),
            parents: parents.len(),
            replaced: parents.len()..parents.len() + replaced.len(),
            ancestors: parents.into_iter().chain(replaced).collect(),
            before_reverted: None,
            originals: Vec::new(),
            gone: HashMap::new(),
            origins: HashMap::new(),
        }
    }

    /// One that a file was restored from.
    pub fn add_older(&mut self, ancestor: Arc<Derived>) {
        self.ancestors.push(ancestor);
    }

    pub fn add_before_reverted(&mut self, ancestor: Arc<Derived>) {
        self.before_reverted = Some(self.ancestors.len());
        self.add_older(ancestor);
    }

    pub fn add_original(&mut self, original: Arc<Derived>) {
        self.originals.push(self.ancestors.len());
        self.ancestors.push(original);
    }

    pub fn has_on_branch(&self, file: &FileRow) -> bool {
        self.ancestor_with(file).is_some()
    }

    pub fn has_original(&self, file: &FileRow) -> bool {
        self.original_with(file).is_some()
    }

    fn ancestor_with(&self, file: &FileRow) -> Option<usize> {
        let is_on_branch =
            |place: &usize| !self.originals.contains(place) && !self.replaced.contains(place);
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
            .map(|place| self.ancestors[*place].id.clone())
            .collect()
    }

    /// The ids of all that were looked into besides the parents.
    pub fn others(&self) -> Vec<String> {
        let others = self.ancestors[self.parents..].iter();
        others.map(|other| other.id.clone()).collect()
    }

    pub fn parents(&self) -> &[Arc<Derived>] {
        &self.ancestors[..self.parents]
    }

    pub fn origin(&self, path: &str) -> Origin {
        self.origins
            .get(path)
            .cloned()
            .unwrap_or(Origin::Edited(Vec::new()))
    }

    /// A file is also gone if its bytes are at a new path, and its own path was given to other timings.
    pub fn find_gone_files(&mut self, kept: &RevisionFiles) {
        let is_new = |file: &&FileRow| {
            self.parents()
                .iter()
                .all(|parent| parent.timing_file(&file.file).is_none())
        };
        let new_files = kept.of_kind(FileKind::Timing).filter(is_new);
        let at_new_paths: HashSet<_> = new_files.map(|file| file.digest).collect();
        let is_gone = |file: &FileRow| match kept.at(&file.file) {
            Some(now) => now.digest != file.digest && at_new_paths.contains(&file.digest),
            None => true,
        };
        for place in 0..self.parents {
            for file in self.ancestors[place].files.of_kind(FileKind::Timing) {
                if let Some(digest) = file.digest
                    && is_gone(file)
                {
                    self.gone
                        .entry(digest)
                        .or_default()
                        .insert((place, file.file.clone()));
                }
            }
        }
    }

    /// Whether no revision that is known so far had a file's bytes, at its path or at one that is gone.
    pub fn lacks_bytes_of(&self, file: &FileRow) -> bool {
        !self.has_on_branch(file) && !self.has_original(file) && self.moved_from(file).is_none()
    }

    /// Adds an earlier revision if it had a file's bytes at a path that is gone, as when a night is reverted or
    /// rebased after its host was renamed.
    pub fn add_if_moved(
        &mut self,
        earlier: Arc<Derived>,
        is_ancestor: bool,
        file: &FileRow,
        kept: &RevisionFiles,
    ) {
        let Some(digest) = file.digest else {
            return;
        };
        let place = self.ancestors.len();
        let paths: BTreeSet<_> = earlier
            .files
            .of_kind(FileKind::Timing)
            .filter(|old| old.digest == file.digest && kept.at(&old.file).is_none())
            .map(|old| (place, old.file.clone()))
            .collect();
        if paths.is_empty() {
            return;
        }
        self.gone.insert(digest, paths);
        if is_ancestor {
            self.add_older(earlier);
        } else {
            self.add_original(earlier);
        }
    }

    fn moved_from(&self, file: &FileRow) -> Option<&(usize, String)> {
        let with_these_bytes = self.gone.get(&file.digest?)?.iter();
        with_these_bytes.min_by_key(|(_, path)| file_name(path) != file_name(&file.file))
    }

    /// Finds a file's origin, and remembers it.
    pub fn trace(&mut self, file: &FileRow) {
        self.origins
            .insert(file.file.clone(), self.find_origin(file));
    }

    fn find_origin(&self, file: &FileRow) -> Origin {
        if let Some(ancestor) = self.ancestor_with(file) {
            return Origin::Unchanged(ancestor);
        }
        let has_path = |place: &usize| self.ancestors[*place].timing_file(&file.file).is_some();
        let parents = (0..self.parents)
            .chain(self.before_reverted)
            .filter(has_path)
            .collect();
        if let Some(original) = self.original_with(file) {
            return Origin::Rewritten { parents, original };
        }
        if let Some((ancestor, path)) = self.moved_from(file) {
            return Origin::Moved(*ancestor, path.clone());
        }
        let replaced = Vec::from_iter(self.replaced.clone().filter(has_path));
        if replaced.is_empty() {
            Origin::Edited(parents)
        } else {
            Origin::Reworked { parents, replaced }
        }
    }

    /// Whether a commit has all that the former head had measured, squashed into it. An amend and a reset do not.
    ///
    /// It must bring back one of that head's files, and have each other one as it was there or newly timed.
    pub fn squashes(&self, former: &Revision, commit: &Commit, kept: &RevisionFiles) -> bool {
        if commit.parents.is_empty() && (!former.parents.is_empty() || former.is_squash) {
            return true;
        }
        if commit.parents == former.parents {
            return false;
        }
        let mut brings_one_back = false;
        for old in self.ancestors[self.replaced.start]
            .files
            .of_kind(FileKind::Timing)
        {
            let origin = self.origins.get(&old.file);
            if kept
                .at(&old.file)
                .is_some_and(|file| file.digest == old.digest)
            {
                brings_one_back |= matches!(origin, Some(Origin::Rewritten { .. }));
            } else if !matches!(origin, Some(Origin::Reworked { .. })) {
                return false;
            }
        }
        brings_one_back
    }
}
