//! What describes a stored table and its columns.

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};

use self::Kind::{
    Bytes, Flag, Float, Inputs, Integer, NamedFloats, NamedIntegers, Text, Texts, Time,
};

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Text,
    Texts,
    Integer,
    Float,
    Flag,
    Time,
    Bytes,
    Inputs,
    NamedIntegers,
    NamedFloats,
}

impl Kind {
    pub fn data_type(self) -> DataType {
        let list = |item| DataType::List(Field::new("element", item, true).into());
        let records = |fields: &[(&str, DataType)]| {
            let fields = fields
                .iter()
                .map(|(name, kind)| Field::new(*name, kind.clone(), true));
            list(DataType::Struct(Fields::from_iter(fields)))
        };
        let name = ("name", DataType::Utf8);
        match self {
            Text => DataType::Utf8View,
            Texts => list(DataType::Utf8),
            Integer => DataType::Int64,
            Float => DataType::Float64,
            Flag => DataType::Boolean,
            Time => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Bytes => DataType::BinaryView,
            Inputs => records(&[
                name,
                ("shape", list(DataType::Int64)),
                ("dtype", DataType::Utf8),
            ]),
            NamedIntegers => records(&[name, ("value", DataType::Int64)]),
            NamedFloats => records(&[name, ("value", DataType::Float64)]),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    pub meaning: &'static str,
}

pub const fn column(name: &'static str, kind: Kind, meaning: &'static str) -> Column {
    Column {
        name,
        kind,
        meaning,
    }
}

pub struct Descriptor {
    /// What a row stands for.
    pub grain: &'static str,
    pub scope: Scope,
    pub key: Key,
    pub audience: Audience,
    /// Set for a small table that cannot be derived again.
    pub is_stored_twice: bool,
    pub columns: &'static [Column],
}

/// What a table's files belong to, and so what lists them.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Listed by a partition. Except in `packs`, each row belongs to a part, which revisions share.
    Revision,
    /// Listed by the source's state in the snapshot, and forgotten with the source.
    Source,
    /// Listed by the experiment in the snapshot, and replaced with it.
    Experiment,
    /// Listed by the snapshot.
    Dataset,
    /// It is worked out when a query names it.
    Computed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// Only kernlake's own queries read it.
    Internal,
    /// It is a table of `kernlake sql`.
    Sql,
    /// It also has a file in `current/`.
    SqlAndCurrent,
}

/// The column that runs and other tables refer to a row by. The data checks hold it unique in a revision.
#[derive(Clone, Copy)]
pub enum Key {
    None,
    InRevision(&'static str),
    /// Several revisions may each store the row, and readers see it once.
    Digest(&'static str),
}
