//! A source's revisions, and their order.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// A commit's id, or a directory's revision's.
    pub id: String,
    /// Only a real commit can be cited by a manifest.
    pub is_in_git: bool,
    pub observed_at: DateTime<Utc>,
}

/// The commits that touched the timing folder. Each one's parent is the one before it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub commits: Vec<Commit>,
    /// What came before the first commit cannot be known.
    pub is_shallow: bool,
}

impl History {
    pub fn position(&self, id: &str) -> Option<usize> {
        self.commits.iter().position(|commit| commit.id == id)
    }
}
