//! Finds the experiments below a path, and reads one's kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::error::EvalsError;
use crate::analysis::score::results::{BySample, CONFIG_FILE, RESULTS_FILE};
use crate::base::digest::Digest;
use crate::base::error::{Context, Error, Result};
use crate::base::words::some_of;
use crate::base::{limits, text};
use crate::parse::eval;

#[derive(Default)]
pub struct Discovered {
    /// The folder of each experiment, by its name.
    pub experiments: BTreeMap<String, PathBuf>,
    /// The folders that could not be searched.
    pub unreadable: Vec<(String, Error)>,
    /// Whether some folder has kernels or a config, and no results yet.
    pub has_begun: bool,
    pub notices: Vec<String>,
}

/// A results file stands for its folder.
pub fn root(path: &Path) -> Result<PathBuf> {
    let absolute =
        std::path::absolute(path).context(format_args!("cannot read {}", path.display()))?;
    let folder = absolute
        .parent()
        .filter(|_| path.ends_with(RESULTS_FILE))
        .unwrap_or(&absolute);
    let root = folder
        .canonicalize()
        .context(format_args!("cannot read {}", path.display()))?;
    if !root.is_dir() {
        return Err(EvalsError::NotAFolder { path: path.into() }.into());
    }
    Ok(root)
}

pub fn own_name(root: &Path) -> String {
    root.file_name()
        .unwrap_or(root.as_os_str())
        .to_string_lossy()
        .into_owned()
}

pub fn find(root: &Path) -> Discovered {
    let name_of = |folder: &Path| match folder.strip_prefix(root) {
        Ok(below) if below != Path::new("") => below
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/"),
        _ => own_name(root),
    };
    let mut found = Discovered::default();
    let (mut begun, mut lookalikes, mut hidden) = (BTreeSet::new(), Vec::new(), Vec::new());
    let is_visible = |entry: &walkdir::DirEntry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with('.');
        if is_hidden && holds_results(entry.path()) {
            hidden.push(name_of(entry.path()));
        }
        !is_hidden
    };
    for entry in WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
    {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let name = name_of(error.path().unwrap_or(root));
                let error = Error::caused("cannot be searched", error);
                found.unreadable.push((name, error));
                continue;
            }
        };
        let file = entry.file_name().to_string_lossy();
        let folder = entry.path().parent().unwrap_or(root);
        if !entry.file_type().is_file() {
            continue;
        }
        if file == RESULTS_FILE {
            let (name, second) = (name_of(folder), folder.to_owned());
            if let Some(first) = found.experiments.insert(name.clone(), second.clone()) {
                let error = EvalsError::SameName { first, second };
                found.unreadable.push((name, error.into()));
            }
        } else if may_be_results(&file, folder) {
            lookalikes.push(name_of(entry.path()));
        } else if file == CONFIG_FILE || eval::kernel_name(&file).is_some() {
            begun.insert(name_of(folder));
        }
    }
    begun.retain(|name| !found.experiments.contains_key(name));
    found.has_begun = !begun.is_empty();
    let mut notice = |what: &str, names: Vec<String>| {
        if !names.is_empty() {
            found.notices.push(format!("{what} {}", some_of(names, 8)));
        }
    };
    notice("names that start with a dot are not read; skipped", hidden);
    notice(&format!("no {RESULTS_FILE} yet in"), Vec::from_iter(begun));
    let skipped = format!("only files named {RESULTS_FILE} are read; skipped");
    notice(&skipped, lookalikes);
    found
}

/// Whether a file that is not read looks like results: by its name, or as data in a folder that is no experiment.
fn may_be_results(file: &str, folder: &Path) -> bool {
    let name = file.to_lowercase();
    let is_data = [".json", ".jsonl", ".csv", ".json.gz", ".pkl"]
        .iter()
        .any(|ending| name.ends_with(ending));
    name.starts_with("eval_results")
        || (is_data && (name.contains("result") || !folder.join(RESULTS_FILE).exists()))
}

/// It looks only a few folders down, since a hidden folder may be a whole `.venv`.
fn holds_results(hidden: &Path) -> bool {
    let mut below = WalkDir::new(hidden).max_depth(3).into_iter().flatten();
    below.any(|entry| entry.file_name().to_string_lossy().contains("_results."))
}

#[derive(Default)]
pub struct Kernels {
    pub digests: BySample<Digest>,
    pub code: BTreeMap<Digest, String>,
    pub warnings: Vec<String>,
}

impl Kernels {
    pub fn read(files: &BySample<PathBuf>) -> Result<Self> {
        let (mut kernels, mut total) = (Self::default(), 0);
        for (sample, path) in files.iter().filter(|(_, path)| path.is_file()) {
            let name = own_name(path);
            let bytes = limits::read_within(path, limits::KERNEL_BYTES)
                .context(format_args!("cannot read {name}"))?;
            let Some(bytes) = bytes else {
                kernels.warnings.push(format!(
                    "{name} {}, so its source is not kept",
                    limits::too_large(limits::KERNEL_BYTES)
                ));
                continue;
            };
            total += bytes.len() as u64;
            if total > limits::KERNELS_BYTES {
                return Err(EvalsError::KernelsTooLarge.into());
            }
            let (digest, (code, is_malformed)) = (Digest::of(&bytes), text::decode_lossy(&bytes));
            if let Err(cause) = text::refuse_unmarked_utf16(&code) {
                kernels.warnings.push(format!("{name} {cause}"));
            } else if is_malformed {
                kernels.warnings.push(format!(
                    "{name} is not UTF-8, so some of its characters are replaced"
                ));
            }
            kernels.digests.insert(sample.clone(), digest);
            kernels.code.insert(digest, code.into_owned());
        }
        Ok(kernels)
    }
}
