//! The types that a stored column can have.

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
