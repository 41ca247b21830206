//! The versions of the stored format, and the JSON files that carry a version and their own checksum.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::DatasetError;
use super::snapshot::{DataFile, Snapshot};
use crate::base::digest::{Digest, Hasher};
use crate::base::error::{Error, Result};
use crate::tables::Table;

const FORMAT_VERSION: u64 = 3;

/// What stands in the checksum's place while it is worked out.
const BLANK: [u8; Digest::TEXT_LEN] = [b'0'; Digest::TEXT_LEN];

#[derive(Serialize)]
struct Sealed<'a, T> {
    format_version: u64,
    checksum: &'a str,
    #[serde(flatten)]
    body: &'a T,
}

#[derive(Deserialize)]
struct Seal {
    format_version: u64,
    checksum: Option<serde_json::Value>,
}

fn find(bytes: &[u8], text: &[u8]) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text)
}

pub fn seal(body: &impl Serialize) -> Result<Bytes> {
    let mut bytes = serde_json::to_vec(&Sealed {
        format_version: FORMAT_VERSION,
        checksum: &"0".repeat(BLANK.len()),
        body,
    })?;
    bytes.push(b'\n');
    let (digest, start) = (Digest::of(&bytes), find(&bytes, &BLANK).unwrap_or_default());
    bytes[start..start + BLANK.len()].copy_from_slice(&digest.text());
    Ok(bytes.into())
}

fn parse<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes)
        .map_err(|error| Error::damaged(path, format!("is damaged: {error}")))
}

/// The digest of a file with its checksum, which begins at `start`, left blank.
fn checksum(bytes: &[u8], start: usize) -> Digest {
    let mut hasher = Hasher::default();
    hasher.update(&bytes[..start]);
    hasher.update(BLANK);
    hasher.update(&bytes[start + BLANK.len()..]);
    hasher.finish()
}

/// Gives the file's format version.
fn check_seal(path: &str, bytes: &[u8]) -> Result<u64> {
    let seal: Seal = parse(path, bytes)?;
    if seal.format_version > FORMAT_VERSION {
        return Err(DatasetError::NewerFormat {
            path: path.into(),
            found: seal.format_version,
            supported: FORMAT_VERSION,
        }
        .into());
    }
    let stated = seal.checksum.as_ref().and_then(serde_json::Value::as_str);
    let stated = stated.and_then(|text| text.parse::<Digest>().ok());
    let holds = stated.is_some_and(|stated| {
        find(bytes, &stated.text()).is_some_and(|start| checksum(bytes, start) == stated)
    });
    if !holds {
        return Err(Error::damaged(path, "does not match its checksum"));
    }
    Ok(seal.format_version)
}

pub fn open<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    check_seal(path, bytes)?;
    parse(path, bytes)
}

/// A snapshot of any released format, as today's format would have it.
pub fn open_snapshot(path: &str, bytes: &[u8]) -> Result<Snapshot> {
    match check_seal(path, bytes)? {
        1 => Ok(upgraded(parse(path, bytes)?, parse(path, bytes)?)),
        _ => parse(path, bytes),
    }
}

/// What a snapshot of format 1 had that today's do not.
#[derive(Deserialize)]
struct Format1 {
    revisions: Option<DataFile>,
    sources: BTreeMap<String, Format1Source>,
}

#[derive(Deserialize)]
struct Format1Source {
    history: Format1History,
    revisions: Vec<Format1Revision>,
}

#[derive(Deserialize)]
struct Format1History {
    is_shallow: bool,
}

#[derive(Deserialize)]
struct Format1Revision {
    parent: Option<String>,
    is_root: bool,
}

fn upgraded(mut snapshot: Snapshot, old: Format1) -> Snapshot {
    snapshot
        .tables
        .set(Table::Revisions, Vec::from_iter(old.revisions));
    for (source, old) in snapshot.sources.values_mut().zip(old.sources.into_values()) {
        let mut previous = None;
        for commit in &mut source.history.commits {
            commit.follows_a_gap = previous.is_none() && old.history.is_shallow;
            commit.parents.extend(previous.replace(commit.id.clone()));
        }
        source.history.has_guessed_parents =
            source.history.commits.iter().any(|commit| commit.is_in_git);
        for (revision, old) in source.revisions.iter_mut().zip(old.revisions) {
            revision.follows_a_gap = old.parent.is_none() && !old.is_root;
            revision.parents.extend(old.parent);
            revision.keeps_format_1_conditions = true;
        }
        // Format 1 stored a GitHub source's address, as typed, as if it had been declared.
        let typed = source
            .origin
            .strip_prefix("github:")
            .map(|name| format!("https://github.com/{name}"));
        source.own_url = source
            .declarations
            .repository
            .take_if(|declared| Some(&*declared) == typed.as_ref());
    }
    snapshot
}

fn tombstone_of(version: u64, number: u64) -> String {
    format!(
        "{}\n",
        json!({ "format_version": version, "number": number, "dropped": true })
    )
}

/// What `gc` leaves in place of a snapshot.
pub fn tombstone(number: u64) -> Bytes {
    tombstone_of(FORMAT_VERSION, number).into()
}

pub fn is_tombstone(bytes: &[u8], number: u64) -> bool {
    (1..=FORMAT_VERSION).any(|version| bytes == tombstone_of(version, number).as_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn no_flipped_bit_and_no_cut_gets_past_the_seal() {
        let sealed = seal(&json!({"a": "text"})).unwrap();
        assert_eq!(open::<Value>("file", &sealed).unwrap()["a"], "text");
        for index in 0..sealed.len() {
            assert!(
                check_seal("file", &sealed[..index]).is_err(),
                "cut at {index}"
            );
            for bit in 0..8 {
                let mut flipped = sealed.to_vec();
                flipped[index] ^= 1 << bit;
                assert!(
                    check_seal("file", &flipped).is_err(),
                    "bit {bit} of byte {index}"
                );
            }
        }
    }
}
