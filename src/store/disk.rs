//! Reads a local folder directly.
//!
//! object_store changes threads twice for each file, and asks for the size of each that it lists. Over a
//! year of small files, that costs more than reading them.

use std::io::ErrorKind::{IsADirectory, NotFound};
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;

use crate::base::digest::{Digest, Hasher};

/// `None` in place of the error for a missing file. A folder is no file.
pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), NotFound | IsADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// `None` for a path that could lead outside the folder.
pub fn inside(folder: &Path, path: &str) -> Option<PathBuf> {
    let is_plain = Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    is_plain.then(|| folder.join(path))
}

pub fn read(file: &Path) -> io::Result<Bytes> {
    fs::read(file).map(Into::into)
}

pub fn size(file: &Path) -> io::Result<u64> {
    let metadata = fs::metadata(file)?;
    if metadata.is_dir() {
        Err(IsADirectory.into())
    } else {
        Ok(metadata.len())
    }
}

pub fn digest(file: &Path) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    copy(file, &mut hasher)?;
    Ok(hasher.finish())
}

pub fn crc32(file: &Path) -> io::Result<u32> {
    let mut hasher = flate2::CrcWriter::new(io::sink());
    copy(file, &mut hasher)?;
    Ok(hasher.crc().sum())
}

fn copy(file: &Path, to: &mut impl Write) -> io::Result<u64> {
    io::copy(
        &mut io::BufReader::with_capacity(128 << 10, fs::File::open(file)?),
        to,
    )
}

pub fn file_names(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leads_outside_the_folder() {
        let folder = Path::new("lake");
        assert_eq!(inside(folder, "data/a..b"), Some("lake/data/a..b".into()));
        for path in ["..", "../other", "data/../../other", "/other"] {
            assert_eq!(inside(folder, path), None, "{path}");
        }
    }
}
