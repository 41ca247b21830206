//! The timing files from which no revision can be derived.

use crate::base::error::Error;

#[derive(Debug, thiserror::Error)]
pub enum DeriveError {
    #[error("the names in {file} come to more than the limit of 1 GiB")]
    NamesTooLong { file: String },
    #[error(
        "{first} and {second} would both be the mode {mode} of the host {host}, and both have {problem}; \
         map one to another mode or host"
    )]
    SameProblemTwice {
        first: String,
        second: String,
        mode: String,
        host: String,
        problem: String,
    },
}

impl From<DeriveError> for Error {
    fn from(error: DeriveError) -> Self {
        match error {
            DeriveError::NamesTooLong { .. } => Self::failed(error),
            DeriveError::SameProblemTwice { .. } => Self::usage(error),
        }
    }
}
