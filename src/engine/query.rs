//! Built-in queries, and the relations that they take. Each query is a file with named inputs and a typed row.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::datasource::MemTable;
use serde::Serialize;

use crate::base::error::Result;
use crate::tables::{Table, rows};

/// Embeds a file of `queries/`.
macro_rules! query {
    ($name:literal) => {
        $crate::engine::Query::new(
            $name,
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/queries/",
                $name,
                ".sql"
            )),
        )
    };
}
pub(crate) use query;

/// `Row` is `()` for a query whose result is only the input of others.
#[derive(Clone)]
pub struct Query<Row = ()> {
    pub(super) name: &'static str,
    pub(super) sql: Cow<'static, str>,
    row: PhantomData<fn() -> Row>,
}

impl<Row> Query<Row> {
    pub const fn new(name: &'static str, sql: &'static str) -> Self {
        Self {
            name,
            sql: Cow::Borrowed(sql),
            row: PhantomData,
        }
    }

    pub(super) fn generated(name: &'static str, sql: String) -> Self {
        Self {
            name,
            sql: sql.into(),
            row: PhantomData,
        }
    }
}

/// A table, a view or a result, which a query can take as an input.
#[derive(Clone)]
pub struct Relation(pub(super) Arc<dyn TableProvider>);

impl Relation {
    pub fn of_batch(rows: RecordBatch) -> Result<Self> {
        let table = MemTable::try_new(rows.schema(), vec![vec![rows]])?;
        Ok(Self(Arc::new(table)))
    }

    pub fn of_rows<T: Serialize>(table: Table, rows: &[T]) -> Result<Self> {
        Self::of_batch(rows::to_batch(table.schema(), rows)?)
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}
