//! How results look: prose, tables and the formats of `sql`.

pub mod formats;
pub mod grid;
pub mod markup;
pub mod standings;
pub mod terminal;
pub mod trace;
mod wrap;
