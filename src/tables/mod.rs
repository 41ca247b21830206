//! The stored tables: their descriptors, their rows, and their Parquet files.

pub mod columns;
mod descriptors;
mod dictionary;
mod error;
mod kinds;
pub mod parquet;
pub mod rows;
mod runs;

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
pub use descriptors::Table;
pub use kinds::{Audience, Column, Key, Kind, Scope};
pub use runs::{FactRows, RunRows};

impl Table {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn columns(self) -> &'static [Column] {
        self.descriptor().columns
    }

    pub fn key(self) -> Option<&'static str> {
        match self.descriptor().key {
            Key::None => None,
            Key::InRevision(column) | Key::Digest(column) => Some(column),
        }
    }

    /// The columns that users see.
    pub fn schema(self) -> SchemaRef {
        schema_with(self.columns())
    }

    pub fn is_in_parts(self) -> bool {
        self.descriptor().scope == Scope::Revision && self != Self::Packs
    }

    /// The columns that its files may have.
    pub fn stored_schema(self) -> SchemaRef {
        schema_with(self.columns().iter().chain(self.hidden_columns()))
    }

    /// The same with only the named columns, in their order.
    pub fn schema_of(self, names: &[&str]) -> Result<SchemaRef, ArrowError> {
        let schema = self.stored_schema();
        let indices = names
            .iter()
            .map(|name| schema.index_of(name))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Arc::new(schema.project(&indices)?))
    }
}

fn schema_with<'a>(columns: impl IntoIterator<Item = &'a Column>) -> SchemaRef {
    let fields = columns
        .into_iter()
        .map(|column| Field::new(column.name, column.kind.data_type(), true));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}
