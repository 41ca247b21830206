//! The [`Source`] trait, and what goes in and out of it.

use std::collections::BTreeSet;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use tokio::sync::mpsc;

use crate::base::error::Result;
use crate::model::history::History;
use crate::model::layout::{FileKind, Layout};

pub struct Listing {
    pub history: History,
    /// The user chose the newest commit, so it says nothing about where upstream's branch stands.
    pub is_pinned: bool,
    /// The newest commit, which is no revision if it leaves the timing folder alone.
    pub tip: String,
    /// Commits that change these are revisions too.
    pub linked_paths: BTreeSet<String>,
}

/// What earlier runs found, which may spare requests.
#[derive(Clone, Copy)]
pub struct KnownHistory<'a> {
    pub history: &'a History,
    /// The newest commit when that history was listed.
    pub tip: Option<&'a str>,
    /// Where links in the timing folder have led.
    pub linked_paths: &'a BTreeSet<String>,
}

pub struct SourceFile {
    pub path: String,
    pub kind: FileKind,
    pub size: u64,
    /// `None` for a file over its size limit.
    pub bytes: Option<Bytes>,
    pub modified: Option<DateTime<Utc>>,
}

impl SourceFile {
    pub(super) fn too_large(path: String, kind: FileKind, size: u64) -> Self {
        Self {
            path,
            kind,
            size,
            bytes: None,
            modified: None,
        }
    }

    pub(super) fn new(path: String, kind: FileKind, bytes: Vec<u8>) -> Self {
        Self {
            path,
            kind,
            size: bytes.len() as u64,
            bytes: Some(bytes.into()),
            modified: None,
        }
    }
}

/// Files travel one at a time, so that a large revision is never whole in memory.
pub type FileSink = mpsc::Sender<SourceFile>;

pub enum Sent {
    All,
    /// Only the files that are new or different. These paths are gone.
    Changes {
        removed: Vec<String>,
    },
}

#[async_trait]
pub trait Source: Send + Sync {
    fn identity(&self) -> &Identity;

    /// Lists history back from `rev`, or from the newest commit. A directory has none.
    async fn list(&self, rev: Option<&str>, known: KnownHistory<'_>) -> Result<Option<Listing>>;

    /// The repository's URL as its server spells it, if it has a server to ask.
    async fn own_url(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Sends each file that matters of a commit, or of a directory as it is now.
    ///
    /// `since` is a commit whose files the receiver has.
    async fn read(&self, commit: Option<&str>, since: Option<&str>, sink: FileSink)
    -> Result<Sent>;
}

#[derive(Clone)]
pub struct Identity {
    pub default_name: String,
    /// The source in its one true spelling, which the dataset remembers.
    pub origin: String,
    /// A clone's remote, which manifests cite unless another URL is declared.
    pub repository: Option<String>,
    pub layout: Layout,
}

/// Sends from a blocking thread. Stops at the first error, and quietly once the receiver has given up.
pub fn send_all(sink: &FileSink, files: impl Iterator<Item = Result<SourceFile>>) -> Result<()> {
    for file in files {
        if sink.blocking_send(file?).is_err() {
            break;
        }
    }
    Ok(())
}
