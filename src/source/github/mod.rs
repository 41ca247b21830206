//! A repository on GitHub, through three routes of its REST API.

mod archive;
mod client;

use std::collections::HashSet;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use url::Url;

use self::archive::{Blob, Wanted};
use self::client::Client;
use super::{FileSink, Identity, Listing, Source, SourceFile};
use crate::base::error::{Result, failed};
use crate::base::progress::Progress;
use crate::base::time::is_plausible;
use crate::model::history::{Commit, History};
use crate::model::layout::Layout;

/// Splits `OWNER/REPO`, as a source or a URL's path spells it.
pub fn split_name(name: &str) -> Option<(String, String)> {
    let name = name.trim_end_matches('/');
    let (owner, repo) = name.strip_suffix(".git").unwrap_or(name).split_once('/')?;
    let is_name = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
    };
    (is_name(owner) && is_name(repo)).then(|| (owner.into(), repo.into()))
}

fn is_object_id(id: &str) -> bool {
    id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[derive(Deserialize)]
struct ListedCommit {
    sha: String,
    commit: CommitBody,
    #[serde(default)]
    parents: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct CommitBody {
    committer: Committer,
}

#[derive(Deserialize)]
struct Committer {
    date: DateTime<Utc>,
}

#[derive(Deserialize)]
struct Tree {
    tree: Vec<TreeEntry>,
    #[serde(default)]
    truncated: bool,
}

#[derive(Deserialize)]
struct TreeEntry {
    path: String,
    #[serde(rename = "type")]
    kind: String,
    sha: String,
    #[serde(default)]
    size: u64,
}

pub struct GitHub {
    identity: Identity,
    client: Client,
    route: [String; 3],
}

impl GitHub {
    pub fn open(owner: &str, repo: &str, timing_folder: &str, progress: Progress) -> Result<Self> {
        let identity = Identity {
            default_name: format!("{owner}/{repo}"),
            origin: format!("github:{owner}/{repo}"),
            repository: Some(format!("https://github.com/{owner}/{repo}")),
            layout: Layout::of_checkout(timing_folder),
        };
        Ok(Self {
            identity,
            client: Client::from_env(progress)?,
            route: ["repos", owner, repo].map(Into::into),
        })
    }

    fn url(&self, route: &[&str]) -> Url {
        self.client.url(self.route.iter().map(String::as_str).chain(route.iter().copied()))
    }

    /// The files of a commit that matter, with the blob ids to check them against.
    async fn blobs(&self, commit: &str) -> Result<Wanted> {
        let mut wanted = Wanted::new();
        let mut folders = vec![(String::new(), commit.to_owned())];
        let mut requests = 0;
        while let Some((prefix, id)) = folders.pop() {
            requests += 1;
            if requests > 10_000 {
                return Err(failed!("GitHub's tree of {commit} does not end"));
            }
            let plain = self.url(&["git", "trees", &id]);
            let mut recursive = plain.clone();
            recursive.set_query(Some("recursive=1"));
            let (mut tree, _) = self.client.json::<Tree>(recursive).await?;
            // A truncated tree lacks entries at random, so it is listed again a folder at a time.
            let descends = tree.truncated;
            if descends {
                tree = self.client.json::<Tree>(plain).await?.0;
            }
            if tree.truncated {
                return Err(failed!(
                    "GitHub's listing of /{prefix} is truncated; clone the repository and use git:PATH"
                ));
            }
            for TreeEntry { path, kind, sha, size } in tree.tree {
                let path = format!("{prefix}{path}");
                match (kind.as_str(), self.identity.layout.kind_of(&path)) {
                    ("blob", Some(kind)) => drop(wanted.insert(path, Blob { kind, id: sha, size })),
                    ("tree", _) if descends && self.identity.layout.reaches(&path) => {
                        folders.push((format!("{path}/"), sha));
                    }
                    _ => {}
                }
            }
        }
        Ok(wanted)
    }
}

#[async_trait]
impl Source for GitHub {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn list(&self, rev: Option<&str>, known: &History) -> Result<Option<Listing>> {
        let mut first = self.url(&["commits"]);
        first
            .query_pairs_mut()
            .append_pair("path", &self.identity.layout.timing_folder)
            .append_pair("per_page", "100")
            .extend_pairs(rev.map(|rev| ("sha", rev)));

        let mut newest_first: Vec<Commit> = Vec::new();
        let mut seen = HashSet::new();
        // A new merge can slip older commits in anywhere, so then every page is read.
        let mut may_stop_early = !known.is_shallow;
        let mut earlier: &[Commit] = &[];
        let mut next = Some(first);
        while let Some(url) = next.take() {
            let (page, link) = self.client.json::<Vec<ListedCommit>>(url).await?;
            let before = newest_first.len();
            for ListedCommit { sha, commit, parents } in page {
                if !is_object_id(&sha) || !is_plausible(&commit.committer.date) {
                    return Err(failed!("GitHub listed an impossible commit, {sha:?}"));
                }
                may_stop_early &= parents.len() < 2 || known.position(&sha).is_some();
                // A push between two pages moves every commit along.
                if seen.insert(sha.clone()) {
                    newest_first.push(Commit {
                        id: sha,
                        is_in_git: true,
                        observed_at: commit.committer.date,
                    });
                }
            }
            match known_before(&newest_first, known) {
                Some(rest) if may_stop_early && link.is_some() => earlier = rest,
                _ if link.is_some() && newest_first.len() == before => {
                    return Err(failed!("GitHub's pages of commits repeat themselves"));
                }
                _ => next = link,
            }
        }
        let commits = earlier.iter().cloned().chain(newest_first.into_iter().rev()).collect();
        Ok(Some(Listing { history: History { commits, is_shallow: false }, is_pinned: rev.is_some() }))
    }

    async fn read(&self, commit: Option<&str>, sink: FileSink) -> Result<()> {
        let commit = commit.unwrap_or("HEAD");
        let mut wanted = self.blobs(commit).await?;
        let oversized: Vec<_> = wanted.extract_if(|_, blob| blob.size > blob.kind.limit()).collect();
        for (path, Blob { kind, size, .. }) in oversized {
            // The receiver reports its own failure.
            let _ = sink.send(SourceFile { path, kind, size, bytes: None, modified: None }).await;
        }
        let url = self.url(&["tarball", commit]);
        let mut retries = self.client.retries();
        // Each attempt takes the files that it delivers out of `wanted`.
        while !wanted.is_empty() {
            let unpacked = match self.client.download(url.clone()).await {
                Ok(file) => {
                    let sink = sink.clone();
                    let unpack = move || (archive::unpack(file, &mut wanted, &sink), wanted);
                    let outcome;
                    (outcome, wanted) = tokio::task::spawn_blocking(unpack).await?;
                    outcome
                }
                Err(failure) => Err(failure),
            };
            if let Err(failure) = unpacked {
                retries.wait_out(&url, failure).await?;
            }
        }
        Ok(())
    }
}

/// The known commits older than a listing, if the listing has joined them and follows them exactly.
fn known_before<'a>(newest_first: &[Commit], known: &'a History) -> Option<&'a [Commit]> {
    let (joined, position) = newest_first
        .iter()
        .enumerate()
        .find_map(|(index, commit)| Some((index, known.position(&commit.id)?)))?;
    let overlap = &newest_first[joined..];
    let start = (position + 1).checked_sub(overlap.len())?;
    overlap.iter().rev().eq(&known.commits[start..=position]).then(|| &known.commits[..start])
}
