//! Paths as users type them.

use std::path::{Path, PathBuf};

/// Expands a leading `~/`, which no shell does after `git:` or inside a pipeline file.
pub fn local_path(text: &str, base: &Path) -> PathBuf {
    match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => base.join(text),
    }
}
