//! The stored tables: their schemas, their rows, and their Parquet files.

pub mod columns;
mod dictionary;
pub mod parquet;
pub mod rows;
mod runs;
mod schema;

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

pub use runs::RunRows;
pub use schema::Column;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    Runs,
    /// The view of that name, worked out as each group of runs is written.
    Speedups,
    Workloads,
    Environments,
    Implementations,
    Protocols,
    Objects,
    Hosts,
    Revisions,
    Findings,
    /// Which files a revision has. Their bytes are in `Packs`.
    Files,
    Packs,
}

impl Table {
    pub const ALL: [Self; 12] = [
        Self::Runs,
        Self::Speedups,
        Self::Workloads,
        Self::Environments,
        Self::Implementations,
        Self::Protocols,
        Self::Objects,
        Self::Hosts,
        Self::Revisions,
        Self::Findings,
        Self::Files,
        Self::Packs,
    ];

    fn definition(self) -> (&'static str, &'static [Column]) {
        match self {
            Self::Runs => ("runs", schema::RUNS),
            Self::Speedups => ("speedups", schema::SPEEDUPS),
            Self::Workloads => ("workloads", schema::WORKLOADS),
            Self::Environments => ("environments", schema::ENVIRONMENTS),
            Self::Implementations => ("implementations", schema::IMPLEMENTATIONS),
            Self::Protocols => ("protocols", schema::PROTOCOLS),
            Self::Objects => ("objects", schema::OBJECTS),
            Self::Hosts => ("hosts", schema::HOSTS),
            Self::Revisions => ("revisions", schema::REVISIONS),
            Self::Findings => ("findings", schema::FINDINGS),
            Self::Files => ("files", schema::FILES),
            Self::Packs => ("packs", schema::PACKS),
        }
    }

    pub fn name(self) -> &'static str {
        self.definition().0
    }

    pub fn columns(self) -> &'static [Column] {
        self.definition().1
    }

    /// Whether the first column is a digest that several revisions may each store a row for.
    pub fn is_keyed_by_digest(self) -> bool {
        matches!(
            self,
            Self::Workloads | Self::Environments | Self::Implementations | Self::Protocols | Self::Objects
        )
    }

    pub fn schema(self) -> SchemaRef {
        static SCHEMAS: LazyLock<[SchemaRef; Table::ALL.len()]> = LazyLock::new(|| {
            let field = |column: &Column| Field::new(column.name, column.kind.data_type(), true);
            Table::ALL
                .map(|table| Arc::new(Schema::new(table.columns().iter().map(field).collect::<Vec<_>>())))
        });
        SCHEMAS[self as usize].clone()
    }
}
