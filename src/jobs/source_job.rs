//! What a run is asked to do with one source.

use std::path::PathBuf;

use chrono::{DateTime, Utc};

use crate::base::error::{Error, Result};
use crate::model::conditions::check_length;
use crate::model::declarations::Declarations;
use crate::model::measurement::SharedIds;
use crate::source::Address;

#[derive(Debug, thiserror::Error)]
enum SourceJobError {
    #[error("a source's name cannot be empty")]
    EmptyName,
    #[error("--rev needs a source with commits: git:PATH or github:OWNER/REPO")]
    RevWithoutCommits,
    #[error("--problems and --observed-at are for a path; a commit has its own modules and date")]
    PathOptionsWithCommits,
}

impl From<SourceJobError> for Error {
    fn from(error: SourceJobError) -> Self {
        Self::usage(error)
    }
}

/// One source of a run, from flags or from a pipeline file.
#[derive(Debug, Clone, Default)]
pub struct SourceJob {
    pub name: Option<String>,
    /// `None` fetches nothing, and only derives the named source again from its kept bytes.
    pub address: Option<Address>,
    pub rev: Option<String>,
    pub timing_folder: Option<String>,
    pub problems: Option<PathBuf>,
    pub observed_at: Option<DateTime<Utc>>,
    pub license: Option<String>,
    pub declarations: Declarations,
    /// Flags add to what is stored. A pipeline file says all there is.
    pub adds_to_stored: bool,
    /// The user did not name it, but it must be derived again: by newer rules, or with `shared_ids`.
    pub is_only_upgraded: bool,
    /// Replaces those that the source has.
    pub shared_ids: Option<SharedIds>,
    /// Set in the later steps of a source's first ingest, whose revisions are all history.
    pub is_first_ingest: bool,
}

impl SourceJob {
    /// Derives a stored source again, and fetches nothing.
    pub(super) fn upgrade(shared_ids: Option<SharedIds>) -> Self {
        Self {
            adds_to_stored: true,
            is_only_upgraded: true,
            shared_ids,
            ..Self::default()
        }
    }

    /// Refuses what cannot apply to this kind of source, which would otherwise be ignored.
    pub fn validated(mut self) -> Result<Self> {
        let is_directory = matches!(self.address, Some(Address::Directory(_)));
        if self
            .name
            .as_ref()
            .is_some_and(|name| name.trim().is_empty())
        {
            return Err(SourceJobError::EmptyName.into());
        }
        if self.rev.is_some() && (is_directory || self.address.is_none()) {
            return Err(SourceJobError::RevWithoutCommits.into());
        }
        if !is_directory && (self.problems.is_some() || self.observed_at.is_some()) {
            return Err(SourceJobError::PathOptionsWithCommits.into());
        }
        check_length("license", &self.license, 200).map_err(Error::usage)?;
        self.declarations = self.declarations.validated().map_err(Error::usage)?;
        Ok(self)
    }
}
