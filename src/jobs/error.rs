//! Why a run refuses a source, or stops at it.

use chrono::NaiveDate;

use crate::base::error::Error;

#[derive(Debug, thiserror::Error)]
pub(super) enum RunError {
    #[error("say with --name which source the declarations are for: {names}")]
    AmbiguousDeclarations { names: String },
    #[error("two sources are named {name:?}; give each its own `name`")]
    DuplicateName { name: String },
    #[error("that name belongs to a folder of experiments; pass --name OTHER")]
    NameOfExperiments,
    #[error("the dataset has no source of that name")]
    NoSuchSource,
    #[error(
        "that name belongs to {stored}. Pass --name OTHER to add {given} beside it, or --name \
         {name} if it has moved there"
    )]
    NameTaken {
        name: String,
        stored: String,
        given: String,
    },
    #[error("its timing folder is {stored}; use another name for another folder")]
    OtherTimingFolder { stored: String },
    #[error("a newer kernlake derived it, by rules that this one lacks; upgrade kernlake")]
    NewerRules,
    #[error("no commit of {origin} touches {folder}")]
    NoTimingCommit { origin: String, folder: String },
    #[error(
        "that revision is older than the history that the dataset has from a shallow clone; run \
         once without --rev first"
    )]
    BeforeShallowHistory,
    #[error("the source has no revision on or before {day}")]
    NoRevisionUntil { day: NaiveDate },
    #[error("the files of {id} were not fetched")]
    NotFetched { id: String },
    #[error("{finding}. The revision {revision} is not committed; --keep-going commits it")]
    NoUsableMean { finding: String, revision: String },
    #[error(
        "--strict stops at {warnings} in the revision {revision}, which is not committed; a run \
         without it takes that revision"
    )]
    Strict { warnings: String, revision: String },
    #[error(
        "{finding}. Its last readable version, if any, is used, and the rest is committed; \
         with --keep-going this exits 0"
    )]
    HeldBack { finding: String },
    #[error("--since is later than --until")]
    SinceAfterUntil,
    #[error("those revisions have no host {wanted:?}; they have {hosts}")]
    NoSuchHost { wanted: String, hosts: String },
    #[error("the dataset holds no revision from {day} on")]
    NoRevisionSince { day: NaiveDate },
    #[error("{name}: {finding}")]
    UnreadableFile { name: String, finding: String },
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Strict { .. } => Self::check(error),
            RunError::AmbiguousDeclarations { .. }
            | RunError::DuplicateName { .. }
            | RunError::SinceAfterUntil => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}
