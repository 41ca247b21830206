//! The names of an export's files and folders.

use super::trials::TRIALS_FOLDER;
use crate::publish::folder::FolderKind;

pub const MANIFESTS_FILE: &str = "manifests.jsonl";
pub const INDEX_FILE: &str = "index.json";

/// Whether a file is one that an export writes, by its name.
pub fn is_export_name(path: &str) -> bool {
    let Some(stem) = path.strip_suffix(".json") else {
        return path == MANIFESTS_FILE;
    };
    let named_by_digest = stem
        .strip_prefix("runs/")
        .or(stem.strip_prefix("objects/"))
        .or(stem.strip_prefix(TRIALS_FOLDER));
    named_by_digest.is_some_and(|hex| hex.len() == 64)
        || stem
            .strip_prefix("bundle-")
            .is_some_and(|n| n.parse::<u64>().is_ok())
}

pub const EXPORT: FolderKind = FolderKind {
    index_name: INDEX_FILE,
    is_synced: true,
};

pub fn folder_name(number: u64) -> String {
    format!("{number:06}")
}

pub fn folder_number(name: &str) -> Option<u64> {
    name.parse()
        .ok()
        .filter(|number| folder_name(*number) == name)
}
