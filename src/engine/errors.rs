//! The engine's own errors, and DataFusion's cut down to their cause.

use std::path::PathBuf;

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;

use crate::base::error::Error;
use crate::base::words;
use crate::model::names;

const LISTED_COLUMNS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub(super) enum EngineError {
    #[error("there is no table {name}{hint}")]
    NoSuchTable { name: String, hint: String },
    #[error(
        "`sql` only reads: it takes SELECT, EXPLAIN, DESCRIBE and SHOW. To keep a result, use \
         --output"
    )]
    ReadOnly,
    #[error("the query {name} is empty")]
    EmptyQuery { name: &'static str },
    #[error("the query {name} gave no row")]
    NoRow { name: &'static str },
    #[error("a data check failed, so this step was not committed: {failures}")]
    CheckFailed { failures: String },
    #[error("a table's name is a letter, then letters, digits or underscores; {name:?} is not")]
    InvalidTableName { name: String },
    #[error("there is a table {name} already; choose another name")]
    TableExists { name: String },
    #[error("{path} {cause}")]
    UnreadableTable { path: PathBuf, cause: String },
}

impl From<EngineError> for Error {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::InvalidTableName { .. } | EngineError::TableExists { .. } => {
                Self::usage(error)
            }
            _ => Self::failed(error),
        }
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::reworded(message(error.find_root()), error)
    }
}

fn message(root: &DataFusionError) -> String {
    match root {
        DataFusionError::SchemaError(cause, _) => match &**cause {
            SchemaError::FieldNotFound { field, valid_fields } => {
                // SQL folds a name to lower case unless it is in quotes.
                let spelled = |name: &str| {
                    if names::is_plain_name(name) { name.to_owned() } else { format!("{name:?}") }
                };
                let columns = Vec::from_iter(valid_fields.iter().map(|valid| spelled(valid.name())));
                let hint = match words::suggestion(field.name(), &columns) {
                    hint if !hint.is_empty() => hint,
                    _ if (1..=LISTED_COLUMNS).contains(&columns.len()) => {
                        format!("; there are {}", columns.join(", "))
                    }
                    _ => "; `kernlake tables NAME` lists the columns".into(),
                };
                format!("there is no column {}{hint}", field.flat_name())
            }
            other => other.to_string(),
        },
        DataFusionError::ResourcesExhausted(_) => {
            "the query needs more memory than it may use, even after spilling; raise --memory-limit, \
             or make room for spills in TMPDIR"
                .into()
        }
        DataFusionError::SQL(cause, _) => match &**cause {
            ParserError::ParserError(cause) | ParserError::TokenizerError(cause) => {
                format!("the SQL is not valid: {cause}")
            }
            ParserError::RecursionLimitExceeded => "the SQL is not valid: recursion limit exceeded".into(),
        },
        // Some of these quote a whole plan.
        DataFusionError::Plan(cause) => cause.chars().take(600).collect(),
        other => other.strip_backtrace(),
    }
}
