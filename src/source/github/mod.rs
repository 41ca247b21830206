//! A repository on GitHub, through its REST API.

mod archive;
mod client;
mod commits;
mod error;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use tokio::sync::Mutex;

use self::client::{Client, Failure};
use self::error::GitHubError;
use super::interface::{FileSink, Identity, KnownHistory, Listing, Sent, Source, SourceFile};
use super::tree::{Blob, Selection, Tree};
use crate::base::error::Result;
use crate::base::progress::Progress;
use crate::model::declarations::repository_url;
use crate::model::layout::Layout;

const SMALL_BLOB_BYTES: usize = 64 << 10;

/// The `OWNER/REPO` that a source or a URL's path spells.
pub fn repository_name(text: &str) -> Option<&str> {
    let name = text.trim_end_matches('/');
    let name = name.strip_suffix(".git").unwrap_or(name);
    let (owner, repo) = name.split_once('/')?;
    let is_name = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
    };
    (is_name(owner) && is_name(repo)).then_some(name)
}

#[derive(Deserialize)]
struct Repository {
    html_url: String,
}

#[derive(Deserialize)]
struct TreeResponse {
    tree: Vec<TreeEntry>,
    #[serde(default)]
    truncated: bool,
}

#[derive(Deserialize)]
struct TreeEntry {
    path: String,
    #[serde(default)]
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    sha: String,
    #[serde(default)]
    size: u64,
}

pub struct GitHub {
    identity: Identity,
    client: Client,
    /// By id. Revisions share most of their modules.
    small_blobs: Mutex<HashMap<String, Vec<u8>>>,
    /// The newest commit and its files, which spares asking for them twice.
    at_tip: Mutex<Option<(String, Selection)>>,
}

impl GitHub {
    pub fn open(name: &str, timing_folder: &str, progress: &Progress) -> Result<Self> {
        let identity = Identity {
            default_name: name.into(),
            origin: format!("github:{name}"),
            repository: None,
            layout: Layout::of_checkout(timing_folder),
        };
        Ok(Self {
            identity,
            client: Client::from_env(name, progress.clone())?,
            small_blobs: Mutex::default(),
            at_tip: Mutex::default(),
        })
    }

    async fn tree(&self, commit: &str) -> Result<Tree> {
        let mut tree = Tree::default();
        let mut folders = vec![(String::new(), commit.to_owned())];
        for _ in 0..10_000 {
            let Some((prefix, id)) = folders.pop() else {
                return Ok(tree);
            };
            let plain = self.client.url(&["git", "trees", &id]);
            let mut recursive = plain.clone();
            recursive.set_query(Some("recursive=1"));
            let (mut listed, _) = self.client.json::<TreeResponse>(recursive).await?;
            // A truncated tree lacks entries at random, so it is listed again a folder at a time.
            let descends = listed.truncated;
            if descends {
                listed = self.client.json::<TreeResponse>(plain).await?.0;
            }
            if listed.truncated {
                return Err(GitHubError::TruncatedTree { prefix }.into());
            }
            for entry in listed.tree {
                let path = format!("{prefix}{}", entry.path);
                let (id, size) = (entry.sha, entry.size);
                if entry.kind == "tree" && descends && self.identity.layout.reaches(&path) {
                    folders.push((format!("{path}/"), id.clone()));
                }
                tree.add(path, &entry.mode, &entry.kind, Blob { id, size });
            }
        }
        Err(GitHubError::EndlessTree {
            commit: commit.into(),
        }
        .into())
    }

    async fn select_files(&self, commit: &str) -> Result<Selection> {
        let mut tree = self.tree(commit).await?;
        loop {
            let selection = tree.select(&self.identity.layout)?;
            if selection.unread_links.is_empty() {
                return Ok(selection);
            }
            for link in selection.unread_links {
                let target = self.blob("a link", &link).await?;
                tree.targets
                    .insert(link.id, String::from_utf8_lossy(&target).into_owned());
            }
        }
    }

    /// One file by itself, which costs a request.
    async fn blob(&self, name: &str, blob: &Blob) -> Result<Vec<u8>> {
        let mut cache = self.small_blobs.lock().await;
        if let Some(bytes) = cache.get(&blob.id) {
            return Ok(bytes.clone());
        }
        let url = self.client.url(&["git", "blobs", &blob.id]);
        let attempt = || async {
            let bytes = self.client.raw(url.clone()).await?;
            if archive::blob_id(&bytes) != blob.id {
                return Err(Failure::Temporary(format!(
                    "{name} fails its check against the blob id {}",
                    blob.id
                )));
            }
            Ok(bytes)
        };
        let bytes = self.client.retried(&url, attempt).await?;
        if bytes.len() <= SMALL_BLOB_BYTES {
            cache.insert(blob.id.clone(), bytes.clone());
        }
        Ok(bytes)
    }
}

#[async_trait]
impl Source for GitHub {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn list(&self, rev: Option<&str>, known: KnownHistory<'_>) -> Result<Option<Listing>> {
        let tip = commits::newest(&self.client, rev, None).await?;
        let tip = tip.ok_or_else(|| GitHubError::NoCommit {
            origin: self.identity.origin.clone(),
        })?;
        let mut linked_paths = known.linked_paths.clone();
        if known.tip != Some(&tip) {
            let selection = self.select_files(&tip).await?;
            linked_paths.extend(selection.linked_paths.clone());
            *self.at_tip.lock().await = Some((tip.clone(), selection));
        }
        // GitHub lists the commits of only one path, so with links, every commit counts.
        let folder = linked_paths
            .is_empty()
            .then_some(&*self.identity.layout.timing_folder);
        let history = commits::history(&self.client, &tip, folder, known).await?;
        Ok(Some(Listing {
            history,
            is_pinned: rev.is_some(),
            tip,
            linked_paths,
        }))
    }

    async fn own_url(&self) -> Result<Option<String>> {
        let (repository, _) = self.client.json::<Repository>(self.client.url(&[])).await?;
        Ok(repository_url(&repository.html_url))
    }

    async fn read(
        &self,
        commit: Option<&str>,
        _since: Option<&str>,
        sink: FileSink,
    ) -> Result<Sent> {
        let commit = commit.unwrap_or("HEAD");
        let listed = self.at_tip.lock().await.take_if(|(tip, _)| tip == commit);
        let Selection { blobs, ready, .. } = match listed {
            Some((_, selection)) => selection,
            None => self.select_files(commit).await?,
        };
        for file in ready {
            // The receiver reports its own failure.
            let _ = sink.send(file).await;
        }
        if blobs.is_empty() {
            return Ok(Sent::All);
        }
        let url = self.client.url(&["tarball", commit]);
        // Each attempt takes the files that it delivers out of `wanted`.
        let wanted = Arc::new(Mutex::new(blobs));
        let attempt = || async {
            let file = self.client.download(url.clone()).await?;
            let mut missing = wanted.clone().lock_owned().await;
            let sink = sink.clone();
            tokio::task::spawn_blocking(move || archive::unpack(file, &mut missing, &sink))
                .await
                .map_err(|error| Failure::Final(error.to_string()))?
        };
        self.client.retried(&url, attempt).await?;

        // `.gitattributes` can change a file in the archive or leave it out, and a link is only a link there.
        let rest = std::mem::take(&mut *wanted.lock().await);
        for (path, (kind, blob)) in rest {
            let bytes = self.blob(&path, &blob).await?;
            let _ = sink.send(SourceFile::new(path, kind, bytes)).await;
        }
        Ok(Sent::All)
    }
}
