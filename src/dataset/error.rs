//! Why a dataset cannot be read or changed. Damage has a variant of its own, [`Error::Damaged`].

use crate::base::error::Error;
use crate::store::Location;

#[derive(Debug, thiserror::Error)]
pub(super) enum DatasetError {
    #[error("snapshot {number} was dropped by gc or repair; `kernlake log` lists the rest")]
    SnapshotDropped { number: u64 },
    #[error("there is no snapshot {number}; the newest is {newest}")]
    NoSuchSnapshot { number: u64, newest: u64 },
    #[error(
        "there is no dataset at {location}; `kernlake run` makes one, and --dataset names \
         another"
    )]
    NotFound { location: Location },
    #[error("there is no source {name:?}: the dataset has none")]
    NoSources { name: String },
    #[error("there is no source {name:?}; the dataset has {names}")]
    NoSuchSource { name: String, names: String },
    #[error(
        "{path} has format version {found}, which is newer than the {supported} that this \
         kernlake reads; upgrade kernlake"
    )]
    NewerFormat {
        path: String,
        found: u64,
        supported: u64,
    },
    #[error("the dataset lacks the manifest {digest}; `kernlake verify` checks the rest")]
    MissingManifest { digest: String },
    #[error("the kept bytes of {file} are missing")]
    MissingBytes { file: String },
    #[error("{path} at {revision} {cause}")]
    UnreadableTimingFile {
        path: String,
        revision: String,
        cause: String,
    },
    #[error("the draft of {path} was given up")]
    DraftDiscarded { path: String },
    #[error(
        "{location} is not a kernlake dataset, and is not empty: it holds {foreign}. Choose an \
         empty folder"
    )]
    NotEmpty { location: Location, foreign: String },
    #[error("other writers committed first {attempts} times, so nothing was committed")]
    TooManyConflicts { attempts: usize },
    #[error("the store says that {path} exists already, but does not return it; run again later")]
    SnapshotUnreadable { path: String },
    #[error("{location} ignores conditional puts, so commits could be lost there")]
    NoConditionalPuts { location: Location },
    #[error("a snapshot was restored meanwhile, so no file was deleted; run gc again")]
    RestoredDuringGc,
    #[error("another gc is at work on {location}; run this one again later")]
    ConcurrentGc { location: Location },
}

impl From<DatasetError> for Error {
    fn from(error: DatasetError) -> Self {
        Self::failed(error)
    }
}
