//! Parses users' SQL, and runs it if it only reads.

use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::context::SQLOptions;
use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::ast;

use super::errors::EngineError;
use super::{Engine, catalog, cluster, memory};
use crate::base::error::Result;

pub fn statements(sql: &str) -> Result<Vec<Statement>> {
    Ok(DFParser::parse_sql(sql)?.into())
}

fn is_reading(statement: &Statement) -> bool {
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

impl Engine {
    /// Runs one statement of a user's.
    pub async fn stream(&self, statement: Statement) -> Result<SendableRecordBatchStream> {
        if !is_reading(&statement) {
            return Err(EngineError::ReadOnly.into());
        }
        let state = self.context.state();
        for reference in state.resolve_table_references(&statement)? {
            let name = reference.table();
            if reference.schema() == Some("information_schema") {
                for public in catalog::public_names() {
                    self.relation(public).await?;
                }
            } else if !state.table_functions().contains_key(name) && name != "unnest" {
                self.relation(name).await?;
            }
        }
        let plan = state.statement_to_plan(statement).await?;
        let read_only = SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false);
        read_only
            .verify_plan(&plan)
            .map_err(|_| EngineError::ReadOnly)?;
        match &self.cluster {
            Some(cluster) if cluster::can_run(&state.optimize(&plan)?)? => {
                memory::execute(cluster.state(), plan).await
            }
            _ => memory::execute(state, plan).await,
        }
    }
}
