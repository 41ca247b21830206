//! What identifies a series. A fleet has a hundred thousand series and few distinct texts, so they share them.

use std::sync::Arc;

/// Where an entry stands in a revision.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct EntryName {
    pub file: Arc<str>,
    pub level: Arc<str>,
    pub problem: Arc<str>,
}

impl EntryName {
    pub fn new(file: &str, level: &str, problem: &str) -> Self {
        Self {
            file: file.into(),
            level: level.into(),
            problem: problem.into(),
        }
    }
}

/// A series went on under another entry, with no new measurement to show it.
#[derive(Clone)]
pub struct Rename {
    pub sitting: usize,
    pub old: EntryName,
    pub new: EntryName,
}

/// When an entry had not passed, and the codes and inputs that its module had then. All are in no order.
#[derive(Default)]
pub struct Failures {
    pub sittings: Vec<usize>,
    pub codes: Vec<Arc<str>>,
    pub inputs: Vec<Arc<str>>,
}

/// Measurements with one key are one series.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub host: Arc<str>,
    pub mode: Arc<str>,
    pub precision: Arc<str>,
    pub gpu: Arc<str>,
    pub level: Arc<str>,
    /// Where they cannot be read, the code stands for them.
    pub inputs: Arc<str>,
    pub problem: Arc<str>,
}

impl Key {
    /// Such keys sort next to each other, since the problem comes last.
    pub fn is_same_but_for_problem(&self, other: &Self) -> bool {
        self.host == other.host
            && self.mode == other.mode
            && self.precision == other.precision
            && self.gpu == other.gpu
            && self.level == other.level
            && self.inputs == other.inputs
    }
}

/// The part of a series that has one file, one name and one code.
pub struct Stretch {
    pub key: Key,
    pub file: Arc<str>,
    /// `None` without a module.
    pub code: Option<Arc<str>>,
    pub last_seen: usize,
    /// The first sitting that brought it a timing from another file or name.
    pub arrived: Option<usize>,
}

impl Stretch {
    pub fn entry(&self) -> EntryName {
        EntryName {
            file: self.file.clone(),
            level: self.key.level.clone(),
            problem: self.key.problem.clone(),
        }
    }
}
