//! Why samples cannot be scored, or experiments ranked.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::analysis::unknown_precision::ASSUME_HINT;
use crate::base::error::Error;
use crate::base::words::{count, some_of};

#[derive(Debug, thiserror::Error)]
pub enum ScoreError {
    /// `cause` is a phrase that follows the file's name.
    #[error("{} {cause}", .path.display())]
    BadFile { path: PathBuf, cause: String },
    #[error("{}: {cause}", .path.display())]
    BadHostFile { path: PathBuf, cause: String },
    #[error("{} and {} are the same sample; keep one", .first.display(), .second.display())]
    SameSample { first: PathBuf, second: PathBuf },
    #[error("{} has {}; choose one with --level", .path.display(), some_of(.levels, 8))]
    SeveralLevels { path: PathBuf, levels: Vec<String> },
    #[error(
        "{baseline} states no precision, so it is no baseline. Put `precision = \"fp32\"`, or what it was, in {}. {}",
        .host_file.display(),
        ASSUME_HINT
    )]
    NoPrecision {
        baseline: String,
        host_file: PathBuf,
    },
    #[error("{baseline} has no {level}; it has {}", some_of(.levels, 8))]
    NoSuchLevel {
        baseline: String,
        level: String,
        levels: BTreeSet<String>,
    },
    #[error("{baseline} has no runs in the mode {mode:?} in {level}; it has {}", some_of(.modes, 8))]
    NoSuchMode {
        baseline: String,
        level: String,
        mode: String,
        modes: Vec<String>,
    },
    #[error(
        "{baseline} has two problems with the id {id} in {level}, so samples cannot be joined; \
         if it has several precisions, pass --precision"
    )]
    DuplicateProblemId {
        baseline: String,
        level: String,
        id: i64,
    },
    #[error(
        "{baseline} has no passed baseline in {level} that is not withdrawn, among the problems that count"
    )]
    NoUsableBaseline { baseline: String, level: String },
    #[error(
        "the results call problem {id} {name:?}, but {baseline} has {problem} under that number; \
         score them against a baseline of the same level and problems"
    )]
    OtherProblem {
        id: i64,
        name: String,
        baseline: String,
        problem: String,
    },
    #[error(
        "{baseline} timed other inputs than the modules have now, in {resized} of {}; \
         time the host again, or pass --allow-other-inputs if the samples ran on the old modules",
        count(.problems, "problem")
    )]
    OtherInputs {
        baseline: String,
        resized: usize,
        problems: usize,
    },
    #[error(
        "the samples ran on {samples} but the baseline on {baseline}; \
         time a baseline on the same GPU, or pass --allow-other-hardware"
    )]
    OtherHardware { samples: String, baseline: String },
    #[error(
        "the samples are {samples} but the baseline is {baseline}; time a baseline in {samples}, \
         pass --precision if the samples ran in another, or pass --allow-other-precision"
    )]
    OtherPrecision { samples: String, baseline: String },
    #[error("the dataset has no experiment; `kernlake run --evals PATH --against HOST` adds them")]
    NoExperiments,
    #[error("no experiment matches {wanted}; there are {}", some_of(.names, 6))]
    NoMatchingExperiment {
        wanted: String,
        names: BTreeSet<String>,
    },
    #[error("no experiment is scored against the mode {mode:?}; there are {}", some_of(.modes, 8))]
    NoExperimentInMode {
        mode: String,
        modes: BTreeSet<String>,
    },
}

impl ScoreError {
    pub fn bad_file(path: &Path, cause: impl Display) -> Self {
        Self::BadFile {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

impl From<ScoreError> for Error {
    fn from(error: ScoreError) -> Self {
        match error {
            ScoreError::SeveralLevels { .. } => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}
