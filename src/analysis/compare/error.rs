//! Why two sides cannot be compared.

use crate::base::error::Error;
use crate::base::words::short;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("{name:?} is no fact; use {}", .known.join(", "))]
    UnknownFact {
        name: String,
        known: Vec<&'static str>,
    },
    #[error("the revision {} is not on the source's branch", short(.revision))]
    OffBranch { revision: String },
    #[error("{host} has no runs in the mode {mode:?} at {}; it has {available}", short(.revision))]
    NoSuchMode {
        host: String,
        mode: String,
        revision: String,
        available: String,
    },
    #[error("{argument} has no runs of {level} in the mode {mode}")]
    NoSuchLevel {
        argument: String,
        level: String,
        mode: String,
    },
    #[error("{argument:?} selects no sitting; {host} has {available}")]
    NoSitting {
        argument: String,
        host: String,
        available: String,
    },
    #[error(
        "{a} and {b} cannot be compared without their modules, since one name can stand for different problems; \
         run their source again with --problems DIR"
    )]
    NoModules { a: String, b: String },
}

impl From<CompareError> for Error {
    fn from(error: CompareError) -> Self {
        match error {
            CompareError::UnknownFact { .. } => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}
