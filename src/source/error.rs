//! Why an address, a directory or a clone cannot be read.

use std::path::PathBuf;

use crate::base::error::Error;
use crate::model::layout::MODULE_FOLDER;

#[derive(Debug, thiserror::Error)]
pub(super) enum SourceError {
    #[error("a GitHub source is github:OWNER/REPO, not {text:?}")]
    InvalidGitHubName { text: String },
    #[error(
        "the only URL that can be a source is https://github.com/OWNER/REPO; clone any other \
         repository and pass git:PATH"
    )]
    UnsupportedUrl,
    #[error("a source needs a path")]
    EmptyPath,
    #[error("{folder} holds no problems: it has neither {MODULE_FOLDER}/level* nor level*")]
    NoProblems { folder: PathBuf },
    #[error("{folder} holds no timing file (baseline_time*.json)")]
    NoTimingFile { folder: PathBuf },
    #[error("the name of {path:?} is not UTF-8; rename it")]
    NameNotUtf8 { path: PathBuf },
    #[error("cannot read {path}: it is not a regular file")]
    NotAFile { path: PathBuf },
    #[error("{folder} has more links than the limit of {limit}")]
    TooManyLinks { folder: String, limit: usize },
    #[error("git cannot read {clone}: {stderr}")]
    GitFailed { clone: PathBuf, stderr: String },
    #[error(
        "{path} is inside a clone but is not its top; name the top, or leave out git: to read \
         the files on disk"
    )]
    NotTopOfClone { path: PathBuf },
    #[error("{clone} has no commit {wanted:?}")]
    NoSuchCommit { clone: PathBuf, wanted: String },
    #[error("impossible date in {line:?}")]
    ImpossibleDate { line: String },
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::InvalidGitHubName { .. }
            | SourceError::UnsupportedUrl
            | SourceError::EmptyPath => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}
