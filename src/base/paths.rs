//! Paths as users type them.

use std::path::{Path, PathBuf};

pub fn last_component(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into_owned()
}

/// Expands a leading `~/`, which no shell does after `git:` or inside a pipeline file.
pub fn local_path(text: &str, base: &Path) -> PathBuf {
    match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => base.join(text),
    }
}
