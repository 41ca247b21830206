//! JSON files that carry their format version and their own checksum, as nothing else lists them.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::FORMAT_VERSION;
use crate::digest::{Digest, Hasher};
use crate::error::{Error, Result, failed};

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
    let checksum = "0".repeat(BLANK.len());
    let mut bytes =
        serde_json::to_vec(&Sealed { format_version: FORMAT_VERSION, checksum: &checksum, body })?;
    bytes.push(b'\n');
    let (digest, start) = (Digest::of(&bytes), find(&bytes, &BLANK).unwrap_or_default());
    bytes[start..start + BLANK.len()].copy_from_slice(&digest.text());
    Ok(bytes.into())
}

pub fn open<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    let unreadable = |error| Error::damaged(path, format!("is damaged: {error}"));
    let seal: Seal = serde_json::from_slice(bytes).map_err(unreadable)?;
    if seal.format_version > FORMAT_VERSION {
        return Err(failed!(
            "{path} has format version {}, which is newer than the {FORMAT_VERSION} that this kernlake reads; \
             upgrade kernlake",
            seal.format_version
        ));
    }
    let holds = || {
        let stated: Digest = seal.checksum.as_ref()?.as_str()?.parse().ok()?;
        let start = find(bytes, &stated.text())?;
        let mut hasher = Hasher::default();
        [&bytes[..start], &BLANK, &bytes[start + BLANK.len()..]].iter().for_each(|part| hasher.update(part));
        (hasher.finish() == stated).then_some(())
    };
    holds().ok_or_else(|| Error::damaged(path, "does not match its checksum"))?;
    serde_json::from_slice(bytes).map_err(unreadable)
}
