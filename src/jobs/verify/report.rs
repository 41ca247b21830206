//! What `verify` found.

use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Verified {
    pub files: u64,
    /// Whose digests were worked out again.
    pub manifests: u64,
    /// Each starts with the file that it is about.
    pub faults: Vec<String>,
    pub notices: Vec<String>,
}

impl Verified {
    pub(super) fn fault(&mut self, file: &str, cause: impl std::fmt::Display) {
        self.faults.push(format!("{file} {cause}"));
    }
}
