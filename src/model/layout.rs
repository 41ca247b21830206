//! Which of a source's files matter, and which host each timing file belongs to.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::base::limits;

pub const MODULE_FOLDER: &str = "KernelBench";
pub const HOST_FILE: &str = "host.toml";
/// It lies beside the modules' levels.
pub const COSTS_FILE: &str = "costs.csv";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Module,
    Timing,
    /// A host's `host.toml`.
    Host,
    /// A submodule or a broken link in the timing folder, which may hide a host.
    Unreachable,
    /// A file that could not be read, or whose `host.toml` could not. Its last readable version stands for it.
    HeldBack,
    /// An older version of a module, which an entry says that it timed.
    TimedModule,
    /// What `python -m kernlake.costs` wrote.
    Costs,
}

impl FileKind {
    pub fn limit(self) -> u64 {
        match self {
            Self::Module | Self::TimedModule => limits::MODULE_BYTES,
            Self::Timing | Self::HeldBack => limits::TIMING_FILE_BYTES,
            Self::Host | Self::Unreachable | Self::Costs => limits::PIPELINE_BYTES,
        }
    }
}

pub fn file_name(path: &str) -> &str {
    let slash = path.bytes().rposition(|byte| byte == b'/');
    slash.map_or(path, |slash| &path[slash + 1..])
}

/// A path without its last component.
pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// What a file below the timing folder is, by its name.
pub fn kind_by_name(name: &str) -> Option<FileKind> {
    match name {
        HOST_FILE => Some(FileKind::Host),
        _ if name.starts_with("baseline_time") && name.ends_with(".json") => Some(FileKind::Timing),
        _ => None,
    }
}

pub fn module_path(level: &str, problem: &str) -> String {
    format!("{MODULE_FOLDER}/{level}/{problem}")
}

/// The level and the problem that a path is the module of.
pub fn module_of(path: &str) -> Option<(&str, &str)> {
    let (level, problem) = (file_name(folder_of(path)), file_name(path));
    let is_in_place = file_name(folder_of(folder_of(path))) == MODULE_FOLDER;
    (is_in_place && level.starts_with("level") && problem.ends_with(".py"))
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
        Self {
            timing_folder: timing_folder.into(),
            folder_name: file_name(timing_folder).into(),
        }
    }

    pub fn below_timing_folder<'a>(&self, path: &'a str) -> Option<&'a str> {
        match self.timing_folder.as_str() {
            "" => Some(path),
            folder => path.strip_prefix(folder)?.strip_prefix('/'),
        }
    }

    /// Where a checkout's modules may lie, the nearest to the timing folder first.
    pub fn module_folders(&self) -> Vec<String> {
        let nested = self
            .timing_folder
            .rmatch_indices('/')
            .map(|(end, _)| &self.timing_folder[..=end]);
        nested
            .chain([""])
            .map(|root| format!("{root}{MODULE_FOLDER}"))
            .collect()
    }

    /// Whether anything below a folder can matter.
    pub fn reaches(&self, folder: &str) -> bool {
        let folder = format!("{folder}/");
        self.module_folders()
            .iter()
            .chain([&self.timing_folder])
            .any(|wanted| {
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
        let folders_by_name = folders.clone().unique().counts_by(|(name, _)| name);
        let host = |(name, folder): (&str, &str)| match folders_by_name[name] {
            1 => String::from(name),
            _ => String::from(folder),
        };
        folders.map(host).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_that_share_a_name_go_by_their_paths() {
        let paths = ["t/a/gpu/x", "t/b/gpu/x", "t/b/gpu/y", "t/c/GPU/x", "t/x"];
        assert_eq!(
            Layout::of_checkout("t").hosts(&paths),
            ["a/gpu", "b/gpu", "b/gpu", "GPU", "t"]
        );
        assert_eq!(
            Layout::of_checkout("t").hosts(&["t/x", "t/t/x"]),
            [".", "t"]
        );
    }
}
