//! Parses a source's address, and opens the source of that kind.

use std::path::{Path, PathBuf};

use super::error::SourceError;
use super::interface::Source;
use super::{directory, git, github};
use crate::base::error::Result;
use crate::base::paths::local_path;
use crate::base::progress::Progress;

/// A source as the user wrote it.
#[derive(Debug, Clone, PartialEq)]
pub enum Address {
    /// `OWNER/REPO`.
    GitHub(String),
    Git(PathBuf),
    Directory(PathBuf),
}

impl Address {
    /// A relative path is taken from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        let on_github = text
            .strip_prefix("github:")
            .or_else(|| text.strip_prefix("https://github.com/"));
        if let Some(name) = on_github {
            let name = github::repository_name(name)
                .ok_or_else(|| SourceError::InvalidGitHubName { text: text.into() })?;
            return Ok(Self::GitHub(name.into()));
        }
        if text.contains("://") {
            // The URL is not repeated, since it may hold a password.
            return Err(SourceError::UnsupportedUrl.into());
        }
        match (text.strip_prefix("git:"), text) {
            (Some(""), _) | (_, "") => Err(SourceError::EmptyPath.into()),
            (Some(path), _) => Ok(Self::Git(local_path(path, base))),
            (None, path) => Ok(Self::Directory(local_path(path, base))),
        }
    }

    pub fn open(
        &self,
        timing_folder: &str,
        problems: Option<&Path>,
        progress: &Progress,
    ) -> Result<Box<dyn Source>> {
        Ok(match self {
            Self::GitHub(name) => Box::new(github::GitHub::open(name, timing_folder, progress)?),
            Self::Git(path) => Box::new(git::LocalClone::open(path, timing_folder)?),
            Self::Directory(path) => {
                Box::new(directory::Directory::open(path, timing_folder, problems)?)
            }
        })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::GitHub(name) => write!(f, "github:{name}"),
            Self::Git(path) => write!(f, "git:{}", path.display()),
            Self::Directory(path) => write!(f, "{}", path.display()),
        }
    }
}
