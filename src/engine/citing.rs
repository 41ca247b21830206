//! The [columns that cite a revision](crate::dataset::citing), as SQL functions. A query that leaves one out does no work for it.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarUDF, Signature, SimpleScalarUDF, Volatility, ident,
};
use datafusion::prelude::DataFrame;

use crate::base::error::Result;
use crate::dataset::citing::{self, Computed, Templates};
use crate::dataset::{Dataset, Revision};
use crate::tables::{Table, columns, parquet};

/// A call of the function that works out a column from its inputs.
fn computing(column: Computed, templates: Arc<Templates>) -> Expr {
    let compute = move |arguments: &[ColumnarValue]| -> Result<ColumnarValue, DataFusionError> {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        columns::batch(column.inputs().into_iter().zip(arrays))
            .and_then(|rows| column.of(&rows, &templates))
            .map(ColumnarValue::Array)
            .map_err(|error| DataFusionError::Plan(error.to_string()))
    };
    let inputs = column.inputs();
    let function = SimpleScalarUDF::new_with_signature(
        column.name,
        Signature::any(inputs.len(), Volatility::Immutable),
        DataType::Utf8View,
        Arc::new(compute),
    );
    ScalarUDF::from(function).call(inputs.into_iter().map(ident).collect())
}

/// Such a function is a closure, as none of DataFusion's own is, so it exists only in this process.
pub fn is_citing(expression: &Expr) -> bool {
    matches!(expression, Expr::ScalarFunction(call) if call.func.inner().is::<SimpleScalarUDF>())
}

/// Takes a table's stored rows with their `cited_commit`, and gives the columns that users see.
pub async fn cite(
    dataset: &Dataset,
    table: Table,
    revisions: &[&Revision],
    mut rows: DataFrame,
) -> Result<DataFrame> {
    let mut citing = revisions.to_vec();
    citing.retain(|revision| revision.cites_commit && !citing::cited_columns(table).is_empty());
    let mut files = Vec::new();
    for file in dataset.files(&citing, Table::Objects).await? {
        files.push(dataset.read(&file).await?);
    }
    let templates = Arc::new(Templates::new(move || {
        let wanted = Table::Objects.schema();
        files
            .into_iter()
            .map(|file| Ok(parquet::decode(file, &wanted, None)?))
            .collect()
    }));
    for column in citing::computed_columns(table, !citing.is_empty()) {
        rows = rows.with_column(column.name, computing(column, templates.clone()))?;
    }
    Ok(rows.select(table.columns().iter().map(|column| ident(column.name)))?)
}
