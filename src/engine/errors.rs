//! DataFusion's errors, cut down to their cause.

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;

use super::catalog::RELATIONS;
use crate::error::{Error, failed};
use crate::words;

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::SchemaError(cause, _) => match &**cause {
                SchemaError::FieldNotFound { field, valid_fields } => {
                    let hint = words::suggestion(field.name(), valid_fields.iter().map(|valid| valid.name()));
                    let hint = if hint.is_empty() {
                        "; `kernlake tables NAME` lists the columns".into()
                    } else {
                        hint
                    };
                    failed!("there is no column {}{hint}", field.flat_name())
                }
                other => failed!("{other}"),
            },
            DataFusionError::ResourcesExhausted(cause) if cause.contains("disk") => failed!("{cause}"),
            DataFusionError::ResourcesExhausted(_) => {
                failed!(
                    "the query needs more memory than it may use, even after spilling; raise --memory-limit"
                )
            }
            DataFusionError::SQL(cause, _) => {
                failed!(
                    "the SQL is not valid: {}",
                    cause.to_string().trim_start_matches("sql parser error: ")
                )
            }
            DataFusionError::Plan(cause) => match missing_table(cause) {
                Some(name) => {
                    let hint = words::suggestion(name, RELATIONS.iter().map(|relation| relation.name));
                    let hint = if hint.is_empty() { "; `kernlake tables` lists them".into() } else { hint };
                    failed!("there is no table {name}{hint}")
                }
                // Some of these quote a whole plan.
                None => failed!("{}", cause.chars().take(600).collect::<String>()),
            },
            other => failed!("{}", other.strip_backtrace()),
        }
    }
}

fn missing_table(cause: &str) -> Option<&str> {
    let name = cause.strip_prefix("table '")?.strip_suffix("' not found")?;
    Some(name.strip_prefix("datafusion.public.").unwrap_or(name))
}
