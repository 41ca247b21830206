//! Why a folder of experiments, or one of them, is refused.

use std::path::PathBuf;

use crate::analysis::score::results::RESULTS_FILE;
use crate::base::error::Error;
use crate::base::limits;

#[derive(Debug, thiserror::Error)]
pub(super) enum EvalsError {
    #[error("a source's name cannot be empty")]
    EmptyName,
    #[error("{name:?} names a source of timings; give the experiments another with --name")]
    NameOfTimings { name: String },
    #[error(
        "the name {name:?} belongs to {stored}. Pass --name OTHER to add {origin} beside it, or \
         --name {name} if it has moved there"
    )]
    NameTaken {
        name: String,
        stored: String,
        origin: String,
    },
    #[error("there is no {RESULTS_FILE} in or below {path}{skipped}")]
    NoResults { path: PathBuf, skipped: String },
    #[error("{path} is neither a folder nor an {RESULTS_FILE}")]
    NotAFolder { path: PathBuf },
    #[error("{first} has the same name as {second}")]
    SameName { first: PathBuf, second: PathBuf },
    #[error("the sum of its kernels {}", limits::too_large(limits::KERNELS_BYTES))]
    KernelsTooLarge,
    #[error("--strict stops at its {warnings}")]
    Strict { warnings: String },
    #[error(
        "it has {has} where the dataset has {had}, so the stored ones stay; --replace takes the \
         shorter folder"
    )]
    Shorter { has: String, had: usize },
}

impl From<EvalsError> for Error {
    fn from(error: EvalsError) -> Self {
        match error {
            EvalsError::EmptyName => Self::usage(error),
            EvalsError::Strict { .. } => Self::check(error),
            _ => Self::failed(error),
        }
    }
}
