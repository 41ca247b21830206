//! Turns a file's bytes into text, however an editor or a script saved them.
//!
//! Errors are phrases that follow the file's name: "is empty".

use std::borrow::Cow;
use std::path::Path;

use crate::base::limits;

/// Decodes UTF-8, or UTF-16 after a byte order mark, and says whether any bytes were malformed.
/// Those become U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text, is_malformed)
}

pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (text, is_malformed) = decode_lossy(bytes);
    if is_malformed {
        refuse_unmarked_utf16(&text)?;
        let place = place(
            text.as_bytes(),
            text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default(),
        );
        return Err(format!(
            "is not UTF-8 at {place}: it is in another encoding, compressed or cut off"
        ));
    }
    refuse_stand_ins(text)
}

/// For a file that was readable when it was stored. Formats 1 and 2 also took UTF-16 without a byte order mark.
pub fn decode_stored(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    match bytes {
        [_, 0, ..] => Ok(encoding_rs::UTF_16LE.decode(bytes).0),
        [0, ..] => Ok(encoding_rs::UTF_16BE.decode(bytes).0),
        _ => decode(bytes),
    }
}

/// UTF-16 without a byte order mark is often valid UTF-8, with a NUL beside each letter.
pub fn refuse_unmarked_utf16(text: &str) -> Result<(), String> {
    if text.bytes().take(2).any(|byte| byte == 0) {
        let cause =
            "is not UTF-8: it is UTF-16 without a byte order mark, or binary; save it as UTF-8";
        return Err(cause.into());
    }
    Ok(())
}

/// Refuses what only looks like text, such as what a failed download leaves in a file's place.
pub fn refuse_stand_ins(text: Cow<'_, str>) -> Result<Cow<'_, str>, String> {
    refuse_unmarked_utf16(&text)?;
    match text.trim_start() {
        "" => Err("is empty".into()),
        start if start.starts_with("version https://git-lfs") => {
            Err("is a Git LFS pointer, not the file itself; run `git lfs pull` in a checkout, and name that checkout as a plain path".into())
        }
        start if start.starts_with('<') => {
            Err("is an HTML page, perhaps an error page saved by a download".into())
        }
        _ => Ok(text),
    }
}

/// Reads a file that the user named.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    limits::read_within(path, limit)
        .map_err(|error| format!("cannot be read: {error}"))?
        .ok_or_else(|| limits::too_large(limit))
}

/// The same, and decodes it.
pub fn read(path: &Path, limit: u64) -> Result<String, String> {
    decode(&read_bytes(path, limit)?).map(Cow::into_owned)
}

/// The line and column of a byte, or of the last one. Columns count characters, as editors do.
pub fn place(bytes: &[u8], index: usize) -> String {
    let mut lines = bytes[..index.min(bytes.len().saturating_sub(1))].rsplit(|byte| *byte == b'\n');
    let column = String::from_utf8_lossy(lines.next().unwrap_or_default())
        .chars()
        .count()
        + 1;
    format!("line {}, column {column}", lines.count() + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_read_with_its_mark_and_refused_without() {
        let text = "{\"层\": 1}";
        let marked = format!("\u{feff}{text}");
        assert_eq!(decode(marked.as_bytes()).unwrap(), text);
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let encode = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(order));
            assert_eq!(decode(&encode(&marked)).unwrap(), text);
            for unmarked in [text, "café"] {
                let cause = decode(&encode(unmarked)).unwrap_err();
                assert!(cause.contains("without a byte order mark"), "{cause}");
            }
        }
    }

    #[test]
    fn a_place_counts_characters_and_a_line_holds_its_own_end() {
        let places = [0, 3, 4, 6, 99].map(|index| place("key\né?".as_bytes(), index));
        assert_eq!(
            places,
            [
                "1, column 1",
                "1, column 4",
                "2, column 1",
                "2, column 2",
                "2, column 2"
            ]
            .map(|at| format!("line {at}"))
        );
    }

    #[test]
    fn impostors_are_named() {
        for (bytes, cause) in [
            (&b" \r\n"[..], "is empty"),
            (b"<!DOCTYPE html>", "HTML page"),
            (
                b"version https://git-lfs.github.com/spec/v1\n",
                "Git LFS pointer",
            ),
            (b"{\n\"caf\xe9\": 1}", "not UTF-8 at line 2, column 5"),
            (b"\xff\xfe{", "cut off"),
        ] {
            assert!(decode(bytes).unwrap_err().contains(cause), "{cause}");
        }
    }
}
