//! The commits that touch the timing folder, and their parents among each other.
//!
//! GitHub lists those commits, but with their own parents, which may not be in the list.

use std::collections::{HashSet, VecDeque};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use url::Url;

use super::client::Client;
use super::error::GitHubError;
use crate::base::error::Result;
use crate::base::time::is_plausible;
use crate::model::history::{Commit, History, reverted_by};
use crate::source::interface::KnownHistory;

#[derive(Deserialize)]
struct CommitResponse {
    sha: String,
    commit: Body,
    #[serde(default)]
    parents: Vec<Parent>,
}

#[derive(Deserialize)]
struct Parent {
    sha: String,
}

#[derive(Deserialize)]
struct Body {
    committer: Committer,
    #[serde(default)]
    message: String,
}

#[derive(Deserialize)]
struct Committer {
    date: DateTime<Utc>,
}

/// Commits from the newest back, fetched a page at a time.
struct Pages<'a> {
    client: &'a Client,
    next: Option<Url>,
    waiting: VecDeque<CommitResponse>,
}

impl<'a> Pages<'a> {
    fn new(client: &'a Client, from: Option<&str>, path: Option<&str>, size: &str) -> Self {
        let mut url = client.url(&["commits"]);
        let query = [("sha", from), ("path", path), ("per_page", Some(size))];
        url.query_pairs_mut().extend_pairs(
            query
                .iter()
                .filter_map(|(key, value)| Some((key, (*value)?))),
        );
        Self {
            client,
            next: Some(url),
            waiting: VecDeque::new(),
        }
    }

    async fn next(&mut self) -> Result<Option<CommitResponse>> {
        if self.waiting.is_empty()
            && let Some(url) = self.next.take()
        {
            (self.waiting, self.next) = self.client.json(url).await?;
        }
        match self.waiting.pop_front() {
            Some(listed)
                if !is_object_id(&listed.sha) || !is_plausible(&listed.commit.committer.date) =>
            {
                Err(GitHubError::ImpossibleCommit { id: listed.sha }.into())
            }
            listed => Ok(listed),
        }
    }
}

fn is_object_id(id: &str) -> bool {
    id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The newest commit from a point back, or the newest that touches a path.
pub async fn newest(
    client: &Client,
    from: Option<&str>,
    path: Option<&str>,
) -> Result<Option<String>> {
    Ok(Pages::new(client, from, path, "1")
        .next()
        .await?
        .map(|listed| listed.sha))
}

/// Lists back from the tip until every line has ended or joined what is known.
pub async fn history(
    client: &Client,
    tip: &str,
    folder: Option<&str>,
    known: KnownHistory<'_>,
) -> Result<History> {
    let is_trusted = !known.history.has_guessed_parents
        && !known
            .history
            .commits
            .iter()
            .any(|commit| commit.follows_a_gap);
    let trusted: &[Commit] = if is_trusted {
        &known.history.commits
    } else {
        &[]
    };
    let known_ids: HashSet<&str> = trusted.iter().map(|commit| &*commit.id).collect();
    if is_trusted && known.tip == Some(tip) {
        return Ok(known.history.clone());
    }
    if known_ids.contains(tip) {
        return Ok(History::ending_at(tip, trusted));
    }

    let mut pages = Pages::new(client, Some(tip), folder, "100");
    let mut head = None;
    let mut found: Vec<Commit> = Vec::new();
    let mut seen = HashSet::new();
    // Parents that the pages have yet to reach.
    let mut awaited = HashSet::new();
    // While history is one line, a commit's parent is simply the next in the list.
    let (mut is_next_a_parent, mut has_joined) = (false, false);
    while let Some(CommitResponse {
        sha,
        commit,
        parents: own_parents,
    }) = pages.next().await?
    {
        if !seen.insert(sha.clone()) {
            return Err(GitHubError::RepeatedPages.into());
        }
        head.get_or_insert_with(|| sha.clone());
        if let Some(child) = found.last_mut().filter(|_| is_next_a_parent) {
            child.parents.push(sha.clone());
        }
        awaited.remove(&sha);
        let is_new = !known_ids.contains(&*sha);
        is_next_a_parent = is_new && own_parents.len() == 1 && awaited.is_empty() && !has_joined;
        if is_new {
            let mut parents: Vec<String> = Vec::new();
            for Parent { sha: own } in own_parents.iter().filter(|_| !is_next_a_parent) {
                let is_revision = known_ids.contains(&**own)
                    || pages.waiting.iter().any(|listed| listed.sha == *own);
                let parent = if is_revision {
                    Some(own.clone())
                } else {
                    newest(client, Some(own), folder).await?
                };
                if let Some(parent) = parent
                    && !parents.contains(&parent)
                {
                    parents.push(parent);
                }
            }
            has_joined |= parents.iter().any(|parent| known_ids.contains(&**parent));
            let unmet = parents
                .iter()
                .filter(|parent| !known_ids.contains(parent.as_str()) && !seen.contains(*parent));
            awaited.extend(unmet.cloned());
            let observed_at = commit.committer.date;
            found.push(Commit {
                id: sha,
                is_in_git: true,
                observed_at,
                parents,
                reverts: reverted_by(&commit.message),
                ..Commit::default()
            });
        }
        if awaited.is_empty() && !is_next_a_parent {
            break;
        }
    }
    if let Some(parent) = awaited.iter().min() {
        return Err(GitHubError::MissingParent {
            parent: parent.clone(),
        }
        .into());
    }
    Ok(head
        .map(|head| History::ending_at(&head, trusted.iter().chain(&found)))
        .unwrap_or_default())
}
