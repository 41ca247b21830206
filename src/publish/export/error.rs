//! Why an export is refused, or cannot be finished.

use super::left_out::NotExported;
use crate::base::error::Error;
use crate::base::words::{count, short};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(
        "an export covers one revision of each source, but these hosts are at {} and {} of {source_name}; pass --revision",
        short(.first),
        short(.second)
    )]
    TwoRevisions {
        source_name: String,
        first: String,
        second: String,
    },
    #[error("there is nothing to export, after leaving out {} {}", count(.runs, "run"), .why.reason())]
    AllLeftOut { runs: u64, why: NotExported },
    #[error(
        "an older kernlake derived {source_name}; `kernlake run` brings it up to date, which --new needs"
    )]
    OlderRules { source_name: String },
    #[error("{file} is damaged, and no folder there says what was exported")]
    DamagedMemory { file: String },
    #[error("the dataset lacks {key}, which a run refers to; `kernlake verify` checks the rest")]
    MissingReference { key: String },
    #[error("{cause}")]
    BadDigest { cause: String },
    #[error("the run {digest} alone is too large for a bundle")]
    RunTooLarge { digest: String },
}

impl From<ExportError> for Error {
    fn from(error: ExportError) -> Self {
        Self::failed(error)
    }
}
