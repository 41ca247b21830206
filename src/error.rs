//! The one error type, sorted by what the caller should do about it.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The input or the world is at fault, or the request was refused.
    #[error("{0}")]
    Failed(String),
    /// The command line or the pipeline file is wrong.
    #[error("{0}")]
    Usage(String),
    /// A check that the user asked for does not hold.
    #[error("{0}")]
    Check(String),
    /// A file of the dataset is missing or is not what was committed.
    #[error("{file} {cause}")]
    Damaged { file: String, cause: String },
    /// Whoever read our output has seen enough, as `head` does.
    #[error("the output was closed")]
    ClosedPipe,
}

impl Error {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::ClosedPipe => 0,
            Self::Failed(_) | Self::Damaged { .. } => 1,
            Self::Usage(_) => 2,
            Self::Check(_) => 3,
        }
    }

    pub fn damaged(file: impl Display, cause: impl Display) -> Self {
        Self::Damaged { file: file.to_string(), cause: cause.to_string() }
    }

    /// Says where the error happened, and keeps its exit code.
    pub fn at(self, place: impl Display) -> Self {
        match self {
            Self::Usage(message) => Self::Usage(format!("{place}: {message}")),
            Self::Check(message) => Self::Check(format!("{place}: {message}")),
            Self::ClosedPipe => self,
            other => Self::Failed(format!("{place}: {other}")),
        }
    }
}

/// Builds an [`Error::Failed`] as `format!` builds a string.
macro_rules! failed {
    ($($format:tt)*) => { $crate::error::Error::Failed(format!($($format)*)) };
}

/// Builds an [`Error::Usage`] as `format!` builds a string.
macro_rules! usage {
    ($($format:tt)*) => { $crate::error::Error::Usage(format!($($format)*)) };
}

pub(crate) use {failed, usage};

pub trait Context<T> {
    /// Puts what was being done in front of a library's error.
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| failed!("{doing}: {cause}"))
    }
}

/// A bare I/O error comes from writing results. Everything else names its file with [`Context`].
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => failed!("cannot write the output: {error}"),
        }
    }
}

macro_rules! from_library {
    ($($library:ty => $what:literal),* $(,)?) => {$(
        impl From<$library> for Error {
            fn from(error: $library) -> Self {
                failed!("{}: {error}", $what)
            }
        }
    )*};
}

from_library! {
    arrow::error::ArrowError => "cannot build a table",
    parquet::errors::ParquetError => "cannot encode Parquet",
    serde_json::Error => "cannot convert JSON",
    tokio::task::JoinError => "a worker stopped",
}
