//! The one error type, sorted by what the caller should do about it.

use std::fmt::Display;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Arc<dyn std::error::Error + Send + Sync>;
type BoxedCause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The input or the world is at fault, or the request was refused.
    #[error("{0}")]
    Failed(Cause),
    /// The command line or the pipeline file is wrong.
    #[error("{0}")]
    Usage(Cause),
    /// A check that the user asked for does not hold.
    #[error("{0}")]
    Check(Cause),
    /// A library or the system failed at something.
    #[error("{doing}: {cause}")]
    Caused {
        doing: String,
        #[source]
        cause: Cause,
    },
    /// Another error, in our own words. `-v` shows the original.
    #[error("{message}")]
    Reworded {
        message: String,
        #[source]
        cause: Cause,
    },
    /// Another error, and where it happened.
    #[error("{place}: {error}")]
    At {
        place: String,
        #[source]
        error: Box<Error>,
    },
    /// A file of the dataset is missing or is not what was committed.
    #[error("{file} {cause}; `kernlake repair` mends what can be mended")]
    Damaged { file: String, cause: String },
    #[error("stopped by a signal; nothing is half committed, and the next run finishes the work")]
    Stopped { exit_code: u8 },
    /// Whoever read our output has seen enough, as `head` does.
    #[error("the output was closed")]
    ClosedPipe,
}

impl Error {
    pub fn failed(cause: impl Into<BoxedCause>) -> Self {
        Self::Failed(cause.into().into())
    }

    pub fn usage(cause: impl Into<BoxedCause>) -> Self {
        Self::Usage(cause.into().into())
    }

    pub fn check(cause: impl Into<BoxedCause>) -> Self {
        Self::Check(cause.into().into())
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::ClosedPipe => 0,
            Self::Stopped { exit_code } => *exit_code,
            Self::At { error, .. } => error.exit_code(),
            Self::Failed(_)
            | Self::Caused { .. }
            | Self::Reworded { .. }
            | Self::Damaged { .. } => 1,
            Self::Usage(_) => 2,
            Self::Check(_) => 3,
        }
    }

    pub fn is_disk_full(&self) -> bool {
        let mut failures = causes(self).filter_map(|cause| cause.downcast_ref::<std::io::Error>());
        failures.any(|error| {
            matches!(
                error.kind(),
                std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded
            )
        })
    }

    pub fn damaged(file: impl Display, cause: impl Display) -> Self {
        Self::Damaged {
            file: file.to_string(),
            cause: cause.to_string(),
        }
    }

    pub fn reworded(
        message: impl Display,
        cause: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::Reworded {
            message: message.to_string(),
            cause: Arc::new(cause),
        }
    }

    pub fn caused(
        doing: impl Display,
        cause: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::Caused {
            doing: doing.to_string(),
            cause: Arc::new(cause),
        }
    }

    /// Says where the error happened, and keeps its exit code.
    pub fn at(self, place: impl Display) -> Self {
        match self {
            Self::ClosedPipe => self,
            error => Self::At {
                place: place.to_string(),
                error: Box::new(error),
            },
        }
    }
}

pub trait Context<T> {
    /// Puts what was being done in front of a library's error.
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::caused(doing, cause))
    }
}

/// A bare I/O error comes from writing results. Everything else names its file with [`Context`].
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::caused("cannot write the output", error),
        }
    }
}

macro_rules! from_library {
    ($($library:ty => $what:literal),* $(,)?) => {$(
        impl From<$library> for Error {
            fn from(error: $library) -> Self {
                Self::caused($what, error)
            }
        }
    )*};
}

from_library! {
    arrow::error::ArrowError => "cannot build a table",
    parquet::errors::ParquetError => "cannot encode Parquet",
    serde_arrow::Error => "cannot convert a table",
    serde_json::Error => "cannot convert JSON",
    tokio::task::JoinError => "a worker stopped",
}

/// An error and each cause below it.
pub fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

/// Libraries wrap a cause in many layers, and the innermost says what happened.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
