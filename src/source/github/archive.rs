//! Takes the wanted files out of a commit's tarball. Nothing is unpacked to disk.

use std::collections::BTreeMap;
use std::io;
use std::io::Read;

use flate2::read::GzDecoder;
use sha1::{Digest as _, Sha1};

use super::client::Failure;
use crate::base::limits;
use crate::model::layout::FileKind;
use crate::source::interface::{FileSink, SourceFile};
use crate::source::tree::Blob;

/// The tar reader holds a long name in memory, so what comes between two files is bounded.
const HEADER_BYTES: u64 = 1 << 20;

type Wanted = BTreeMap<String, (FileKind, Blob)>;

pub fn blob_id(bytes: &[u8]) -> String {
    let hash = Sha1::new()
        .chain_update(format!("blob {}\0", bytes.len()))
        .chain_update(bytes);
    faster_hex::hex_string(&hash.finalize())
}

/// A reader with an allowance that its user tops up.
struct Metered<'a, R> {
    inner: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(read as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other("a header is too large"))?);
        Ok(read)
    }
}

/// Sends each wanted file that passes its blob check, and takes it out of `wanted`.
pub fn unpack(archive: impl Read, wanted: &mut Wanted, sink: &FileSink) -> Result<(), Failure> {
    let damaged = |error: io::Error| {
        Failure::Temporary(format!("the archive is cut off or damaged: {error}"))
    };
    let allowance = std::cell::Cell::new(HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered {
        inner: GzDecoder::new(archive),
        allowance: &allowance,
    });
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        if entry.raw_file_position().saturating_add(entry.size()) > limits::ARCHIVE_BYTES {
            return Err(Failure::Final(format!(
                "unpacked, the archive {}",
                limits::too_large(limits::ARCHIVE_BYTES)
            )));
        }
        allowance.set(entry.size() + HEADER_BYTES);
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let Some((_root, path)) = name.split_once('/') else {
            continue;
        };
        let Some((kind, blob)) = wanted.get(path) else {
            continue;
        };
        let mut bytes = Vec::new();
        entry
            .by_ref()
            .take(2 * blob.size + 1)
            .read_to_end(&mut bytes)
            .map_err(damaged)?;
        if blob_id(&bytes) != blob.id {
            // With `eol=crlf` this gives the blob, and spares a request for each file.
            bytes = String::from_utf8_lossy(&bytes)
                .replace("\r\n", "\n")
                .into_bytes();
            if blob_id(&bytes) != blob.id {
                continue;
            }
        }
        let file = SourceFile::new(path.into(), *kind, bytes);
        if sink.blocking_send(file).is_err() {
            return Err(Failure::Final("the download was given up".into()));
        }
        wanted.remove(path);
    }
    Ok(())
}
