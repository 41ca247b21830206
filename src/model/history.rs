//! A source's revisions, and how they descend from each other.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// A commit's id, or a directory's revision's.
    pub id: String,
    /// Only a real commit can be cited by a manifest.
    pub is_in_git: bool,
    pub observed_at: DateTime<Utc>,
    /// Its nearest ancestors that are revisions, as far as they are known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<String>,
    /// What came just before it cannot be known, as in a shallow clone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_a_gap: bool,
    /// The commit that its message says it undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts: Option<String>,
    /// Why `observed_at` is not the date that a directory's files or its user gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_fault: Option<DateFault>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateFault {
    BeforeParent(DateTime<Utc>),
    InTheFuture(DateTime<Utc>),
}

/// The head and its ancestors, each after its parents.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub commits: Vec<Commit>,
    /// Format 1 kept no parents, so each commit was given the one before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_guessed_parents: bool,
}

impl History {
    /// All that `head` reaches among some commits. Of two with one id, the later counts.
    ///
    /// The order depends only on the commits themselves, so it is the same however they were found.
    pub fn ending_at<'a>(head: &str, commits: impl IntoIterator<Item = &'a Commit>) -> Self {
        let by_id: HashMap<&str, &Commit> = commits
            .into_iter()
            .map(|commit| (&*commit.id, commit))
            .collect();
        let parents_of = |commit: &'a Commit| {
            commit
                .parents
                .iter()
                .filter_map(|id| by_id.get(&**id).copied())
        };
        let mut children: HashMap<&str, usize> = HashMap::new();
        let mut unvisited = Vec::from_iter(by_id.get(head).copied());
        while let Some(commit) = unvisited.pop() {
            for parent in parents_of(commit) {
                let count = children.entry(&parent.id).or_default();
                *count += 1;
                if *count == 1 {
                    unvisited.push(parent);
                }
            }
        }

        // The newest commit whose children all have their places comes next.
        let rank = |commit: &'a Commit| (commit.observed_at, Reverse(&*commit.id));
        let mut ready: BinaryHeap<_> = by_id.get(head).copied().map(rank).into_iter().collect();
        let mut commits = Vec::new();
        while let Some((_, Reverse(id))) = ready.pop() {
            commits.push(by_id[id].clone());
            for parent in parents_of(by_id[id]) {
                let count = children.entry(&parent.id).or_default();
                *count = count.saturating_sub(1);
                if *count == 0 && parent.id != head {
                    ready.push(rank(parent));
                }
            }
        }
        commits.reverse();
        Self {
            commits,
            has_guessed_parents: false,
        }
    }

    pub fn head(&self) -> Option<&Commit> {
        self.commits.last()
    }

    pub fn ids(&self) -> HashSet<&str> {
        self.commits.iter().map(|commit| &*commit.id).collect()
    }
}

/// `git revert` writes this in its message, and then the id of the commit that it undoes.
pub const REVERT_PHRASE: &str = "This reverts commit ";

pub fn reverted_by(message: &str) -> Option<String> {
    let (_, rest) = message.split_once(REVERT_PHRASE)?;
    let id: String = rest.chars().take_while(char::is_ascii_hexdigit).collect();
    (!id.is_empty()).then_some(id)
}

/// The ids of all that come before a commit, among commits that stand each after its parents.
pub fn ancestors<'a>(
    of: &'a Commit,
    commits: impl DoubleEndedIterator<Item = &'a Commit>,
) -> HashSet<&'a str> {
    let mut found: HashSet<&str> = of.parents.iter().map(String::as_str).collect();
    for commit in commits.rev() {
        if found.contains(&*commit.id) {
            found.extend(commit.parents.iter().map(String::as_str));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_comes_first_whatever_the_clocks_say() {
        let commit = |id: &str, seconds, parents: &str| Commit {
            id: id.into(),
            observed_at: DateTime::from_timestamp(seconds, 0).unwrap(),
            parents: parents.chars().map(String::from).collect(),
            ..Commit::default()
        };
        let commits = [
            commit("m", 1, "bc"),
            commit("a", 9, ""),
            commit("b", 5, "a"),
            commit("c", 4, "a"),
            commit("x", 7, "a"),
        ];
        let history = History::ending_at("m", &commits);
        assert_eq!(
            history
                .commits
                .iter()
                .map(|commit| &*commit.id)
                .collect::<String>(),
            "acbm"
        );
        assert_eq!(
            ancestors(&commits[2], history.commits.iter()),
            HashSet::from(["a"])
        );
    }
}
