//! Why a repository on GitHub cannot be read.

use chrono::{DateTime, Utc};

use crate::base::error::Error;
use crate::base::words;

#[derive(Debug, thiserror::Error)]
pub(super) enum GitHubError {
    #[error("GITHUB_API_URL is not an http or https URL")]
    InvalidApiUrl,
    #[error("GITHUB_TOKEN holds characters that no token has")]
    InvalidToken,
    #[error(
        "GITHUB_API_URL is plain http, so GITHUB_TOKEN would travel in clear; use https, or set \
         KERNLAKE_ALLOW_HTTP=true"
    )]
    TokenOverPlainHttp,
    #[error("{request}: {cause}")]
    RequestFailed { request: String, cause: String },
    #[error("{request}: {cause} (tried {})", words::count(*.attempts, "time"))]
    RetriesExhausted {
        request: String,
        cause: String,
        attempts: usize,
    },
    #[error("GitHub's rate limit was reached; run again after {}{}", words::moment(*.until), token_hint(*.has_token))]
    RateLimited {
        until: DateTime<Utc>,
        has_token: bool,
    },
    #[error("GitHub listed a commit with an invalid id or date, {id:?}")]
    ImpossibleCommit { id: String },
    #[error("GitHub's pages of commits repeat themselves")]
    RepeatedPages,
    #[error("GitHub's list of commits lacks {parent}, which is a parent of one in it")]
    MissingParent { parent: String },
    #[error("GitHub's listing of /{prefix} is truncated; clone the repository and use git:PATH")]
    TruncatedTree { prefix: String },
    #[error("GitHub's tree of {commit} does not end")]
    EndlessTree { commit: String },
    #[error("{origin} has no commit")]
    NoCommit { origin: String },
}

impl From<GitHubError> for Error {
    fn from(error: GitHubError) -> Self {
        match error {
            GitHubError::InvalidApiUrl
            | GitHubError::InvalidToken
            | GitHubError::TokenOverPlainHttp => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

fn token_hint(has_token: bool) -> &'static str {
    if has_token {
        ""
    } else {
        ", or set GITHUB_TOKEN"
    }
}
