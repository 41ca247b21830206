//! Parses users' SQL, and tells whether it only reads.

use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::ast;

use crate::base::error::{Error, Result, failed};

pub fn statements(sql: &str) -> Result<Vec<Statement>> {
    Ok(DFParser::parse_sql(sql)?.into())
}

pub fn only_reads() -> Error {
    failed!(
        "`sql` only reads: it takes SELECT, EXPLAIN, DESCRIBE and SHOW. To keep a result, use --output"
    )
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
