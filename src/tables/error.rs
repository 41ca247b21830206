//! The ways in which rows can differ from what their table describes.

use crate::base::error::Error;

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("a table lacks the column {name}")]
    MissingColumn { name: String },
    #[error("the column {name} has the wrong type")]
    WrongType { name: String },
    #[error("the run {external_id} is impossible: {cause}")]
    ImpossibleRun { external_id: String, cause: String },
}

impl From<TableError> for Error {
    fn from(error: TableError) -> Self {
        Self::failed(error)
    }
}
