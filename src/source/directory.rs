//! Files as they lie: a checkout, a timing folder, one host's folder or one file.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use chrono::DateTime;
use walkdir::WalkDir;

use super::error::SourceError;
use super::interface::{
    FileSink, Identity, KnownHistory, Listing, Sent, Source, SourceFile, send_all,
};
use crate::base::error::{Context, Result};
use crate::base::limits;
use crate::base::paths::last_component;
use crate::base::time::is_plausible;
use crate::model::layout::{
    COSTS_FILE, FileKind, HOST_FILE, Layout, MODULE_FOLDER, kind_by_name, module_of,
};

#[derive(Clone)]
pub struct Directory {
    identity: Identity,
    /// The timing folder or a part of it.
    timing: PathBuf,
    /// What timing files' paths are given from.
    base: PathBuf,
    /// The folder that holds the modules' levels.
    modules: Option<PathBuf>,
}

impl Directory {
    pub fn open(given: &Path, timing_folder: &str, problems: Option<&Path>) -> Result<Self> {
        let path = resolve(given).context(format_args!("cannot read {}", given.display()))?;
        let timing = Some(path.join(timing_folder))
            .filter(|inner| inner.is_dir())
            .unwrap_or_else(|| path.clone());
        let checkout = timing
            .ancestors()
            .find(|root| timing.starts_with(root.join(timing_folder)));
        let (base, layout) = match checkout {
            Some(root) => (root, Layout::of_checkout(timing_folder)),
            None => {
                let folder = match timing.parent() {
                    Some(parent) if !timing.is_dir() => parent,
                    _ => timing.as_path(),
                };
                let layout = Layout {
                    timing_folder: String::new(),
                    folder_name: last_component(folder),
                };
                (folder, layout)
            }
        };
        let modules = match problems {
            Some(folder) => Some(levels_in(folder)?),
            None => timing
                .ancestors()
                .map(|root| root.join(MODULE_FOLDER))
                .find(|folder| holds_levels(folder)),
        };
        let identity = Identity {
            default_name: last_component(&path),
            origin: path.display().to_string(),
            repository: None,
            layout,
        };
        Ok(Self {
            identity,
            base: base.to_owned(),
            timing,
            modules,
        })
    }
}

/// Resolves links, except a file's own: its name and its folder tell its mode and its host.
fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    match (
        fs::metadata(path)?.is_dir(),
        absolute.parent(),
        absolute.file_name(),
    ) {
        (false, Some(folder), Some(name)) => Ok(folder.canonicalize()?.join(name)),
        _ => path.canonicalize(),
    }
}

fn holds_levels(folder: &Path) -> bool {
    let is_level = |entry: fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with("level") && entry.path().is_dir()
    };
    fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_level))
}

/// `--problems` may name a checkout or its `KernelBench` folder.
fn levels_in(folder: &Path) -> Result<PathBuf> {
    let doing = format!("cannot read the problems in {}", folder.display());
    fs::metadata(folder).context(doing)?;
    for candidate in [folder.join(MODULE_FOLDER), folder.to_owned()] {
        if holds_levels(&candidate) {
            return Ok(candidate);
        }
    }
    let folder = folder.to_owned();
    Err(SourceError::NoProblems { folder }.into())
}

#[async_trait]
impl Source for Directory {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn list(&self, _rev: Option<&str>, _known: KnownHistory<'_>) -> Result<Option<Listing>> {
        Ok(None)
    }

    async fn read(
        &self,
        _commit: Option<&str>,
        _since: Option<&str>,
        sink: FileSink,
    ) -> Result<Sent> {
        let directory = self.clone();
        tokio::task::spawn_blocking(move || {
            send_all(&sink, directory.find_files()?.into_iter().map(read_file))
        })
        .await??;
        Ok(Sent::All)
    }
}

/// A file that is still to be read.
struct FoundFile {
    kind: FileKind,
    /// As the dataset names it.
    path: String,
    on_disk: PathBuf,
}

impl Directory {
    fn find_files(&self) -> Result<Vec<FoundFile>> {
        let mut files = Vec::new();
        let mut add = |kind: FileKind, path: String, on_disk: PathBuf| {
            files.push(FoundFile {
                kind,
                path,
                on_disk,
            });
        };
        for (kind, on_disk) in self.timing_and_host_files()? {
            add(kind, relative(&on_disk, &self.base)?, on_disk);
        }
        if let Some(modules) = &self.modules {
            let costs = modules.join(COSTS_FILE);
            if costs.exists() {
                let path = format!("{MODULE_FOLDER}/{COSTS_FILE}");
                add(FileKind::Costs, path, costs);
            }
            let python = |name: &str| name.ends_with(".py").then_some(FileKind::Module);
            for (kind, on_disk) in walk(modules, 2, python)? {
                let path = format!("{MODULE_FOLDER}/{}", relative(&on_disk, modules)?);
                if module_of(&path).is_some() {
                    add(kind, path, on_disk);
                }
            }
        }
        Ok(files)
    }

    fn timing_and_host_files(&self) -> Result<Vec<(FileKind, PathBuf)>> {
        if !self.timing.is_dir() {
            let mut files = vec![(FileKind::Timing, self.timing.clone())];
            let host_file = self.timing.with_file_name(HOST_FILE);
            if host_file.exists() {
                files.push((FileKind::Host, host_file));
            }
            return Ok(files);
        }
        let files = walk(&self.timing, usize::MAX, kind_by_name)?;
        if !files.iter().any(|(kind, _)| *kind == FileKind::Timing) {
            let folder = self.timing.clone();
            return Err(SourceError::NoTimingFile { folder }.into());
        }
        Ok(files)
    }
}

/// The files whose names have a kind.
fn walk(
    root: &Path,
    depth: usize,
    kind_of_name: impl Fn(&str) -> Option<FileKind>,
) -> Result<Vec<(FileKind, PathBuf)>> {
    let kind_of = |path: &Path| kind_of_name(&last_component(path));
    let is_irrelevant = |path: &Path| kind_of(path).is_none() && is_passing(path);
    let mut files = Vec::new();
    let entries = WalkDir::new(root)
        .max_depth(depth)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    for entry in entries {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => {
                if let Some(kind) = kind_of(entry.path()) {
                    files.push((kind, entry.into_path()));
                }
            }
            // A link back up leads only to files that are found anyway.
            Err(error) if error.loop_ancestor().is_some() => {}
            // So far as can be told, this was a passing file of another kind, such as an editor's.
            Err(error) if error.path().is_some_and(is_irrelevant) => {}
            Err(error) => return Err(error).context(format!("cannot list {}", root.display())),
        }
    }
    Ok(files)
}

/// A name that is gone or hidden. A broken link with a plain name may be a host that is not mounted.
fn is_passing(path: &Path) -> bool {
    last_component(path).starts_with('.')
        || path
            .symlink_metadata()
            .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

fn relative(path: &Path, base: &Path) -> Result<String> {
    let below = path.strip_prefix(base).unwrap_or(path);
    let parts: Option<Vec<&str>> = below.iter().map(|part| part.to_str()).collect();
    let parts = parts.ok_or_else(|| SourceError::NameNotUtf8 { path: path.into() })?;
    Ok(parts.join("/"))
}

fn read_file(found: FoundFile) -> Result<SourceFile> {
    let on_disk = found.on_disk;
    let doing = format!("cannot read {}", on_disk.display());
    let metadata = fs::metadata(&on_disk).context(&doing)?;
    if !metadata.is_file() {
        return Err(SourceError::NotAFile { path: on_disk }.into());
    }
    let mut file = match limits::read_within(&on_disk, found.kind.limit()).context(&doing)? {
        Some(bytes) => SourceFile::new(found.path, found.kind, bytes),
        None => SourceFile::too_large(found.path, found.kind, metadata.len()),
    };
    let modified = metadata.modified().context(&doing)?;
    let since_epoch = modified.duration_since(UNIX_EPOCH).unwrap_or_default();
    file.modified = i64::try_from(since_epoch.as_millis())
        .ok()
        .and_then(DateTime::from_timestamp_millis)
        .filter(is_plausible);
    Ok(file)
}
