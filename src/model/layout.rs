//! Which of a source's files matter, and which host each timing file belongs to.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::base::limits;

pub const MODULE_FOLDER: &str = "KernelBench";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    Module,
    Timing,
}

impl FileKind {
    pub fn limit(self) -> u64 {
        match self {
            Self::Module => limits::MODULE_BYTES,
            Self::Timing => limits::TIMING_FILE_BYTES,
        }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_timing_name(name: &str) -> bool {
    name.starts_with("baseline_time") && name.ends_with(".json")
}

pub fn module_path(level: &str, problem: &str) -> String {
    format!("{MODULE_FOLDER}/{level}/{problem}")
}

/// The level and the problem that a path is the module of.
pub fn module_of(path: &str) -> Option<(&str, &str)> {
    let (level, problem) = path.strip_prefix(MODULE_FOLDER)?.strip_prefix('/')?.split_once('/')?;
    (level.starts_with("level") && problem.ends_with(".py") && !problem.contains('/'))
        .then_some((level, problem))
}

#[derive(Debug, Clone)]
pub struct Layout {
    /// What the paths of timing files start with. It is empty outside a checkout.
    pub timing_folder: String,
    /// The name of that folder, which is the host of the files that lie directly in it.
    pub folder_name: String,
}

impl Layout {
    pub fn of_checkout(timing_folder: &str) -> Self {
        Self { timing_folder: timing_folder.into(), folder_name: file_name(timing_folder).into() }
    }

    fn below_timing_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        match self.timing_folder.as_str() {
            "" => Some(path),
            folder => path.strip_prefix(folder)?.strip_prefix('/'),
        }
    }

    pub fn kind_of(&self, path: &str) -> Option<FileKind> {
        if self.below_timing_folder(path).is_some() && is_timing_name(file_name(path)) {
            return Some(FileKind::Timing);
        }
        module_of(path).map(|_| FileKind::Module)
    }

    /// Whether anything below a folder can matter.
    pub fn reaches(&self, folder: &str) -> bool {
        let folder = format!("{folder}/");
        [self.timing_folder.as_str(), MODULE_FOLDER].iter().any(|wanted| {
            let wanted = format!("{wanted}/");
            wanted.starts_with(&folder) || folder.starts_with(&wanted)
        })
    }

    /// The host of each timing file: its folder's name, or the folder's path where names repeat.
    pub fn hosts(&self, paths: &[&str]) -> Vec<String> {
        let folders = paths.iter().map(|path| {
            let below = self.below_timing_folder(path).unwrap_or(path);
            match below.rsplit_once('/') {
                Some((folder, _)) => (file_name(folder), folder),
                None => (self.folder_name.as_str(), "."),
            }
        });
        let mut only_folder = HashMap::new();
        for (name, folder) in folders.clone() {
            only_folder.entry(name).or_insert(Some(folder)).take_if(|first| *first != folder);
        }
        folders
            .map(|(name, folder)| if only_folder[name].is_some() { name } else { folder }.to_owned())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_that_share_a_name_go_by_their_paths() {
        let paths = ["t/a/gpu/x", "t/b/gpu/x", "t/b/gpu/y", "t/c/GPU/x", "t/x"];
        assert_eq!(Layout::of_checkout("t").hosts(&paths), ["a/gpu", "b/gpu", "b/gpu", "GPU", "t"]);
        assert_eq!(Layout::of_checkout("t").hosts(&["t/x", "t/t/x"]), [".", "t"]);
    }
}
