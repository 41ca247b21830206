//! What the readers of the formats share. Each error is a phrase that follows the file's name.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use arrow::array::RecordBatch;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::base::text;
use crate::tables::{Audience, Kind, Scope, Table};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch, String>> + Send>;

/// Whether a column's name says that `570.10` in it is no number.
pub fn holds_text(name: &str) -> bool {
    let name = name.to_lowercase();
    let stored = Table::ALL.iter().filter(|table| {
        let descriptor = table.descriptor();
        descriptor.scope != Scope::Computed && descriptor.audience != Audience::Internal
    });
    let mut ours = stored.flat_map(|table| table.columns());
    ours.any(|column| matches!(column.kind, Kind::Text) && column.name == name)
        || ["version", "commit", "pytorch"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

pub fn unreadable(error: std::io::Error) -> String {
    format!("cannot be read: {error}")
}

/// A file's text as UTF-8, also where a byte order mark says UTF-16.
pub fn open_text(path: &Path) -> Result<impl BufRead + Send + use<>, String> {
    let file = File::open(path).map_err(unreadable)?;
    let mut reader = BufReader::new(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file),
    );
    text::refuse_stand_ins(String::from_utf8_lossy(
        reader.fill_buf().map_err(unreadable)?,
    ))?;
    Ok(reader)
}
