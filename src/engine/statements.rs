//! Parses users' SQL, and tells whether it only reads.

use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::ast;

use super::errors::EngineError;
use crate::base::error::{Error, Result};

pub fn statements(sql: &str) -> Result<Vec<Statement>> {
    Ok(DFParser::parse_sql(sql)?.into())
}

pub fn only_reads() -> Error {
    EngineError::ReadOnly.into()
}

pub fn is_reading(statement: &Statement) -> bool {
    use ast::Statement as Sql;
    match statement {
        Statement::Explain(explain) => is_reading(&explain.statement),
        Statement::Statement(statement) => matches!(
            **statement,
            Sql::Query(_)
                | Sql::ExplainTable { .. }
                | Sql::ShowTables { .. }
                | Sql::ShowColumns { .. }
                | Sql::ShowCreate { .. }
                | Sql::ShowFunctions { .. }
        ),
        _ => false,
    }
}
