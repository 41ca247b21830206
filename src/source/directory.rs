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
use crate::base::error::{Context, Error, Result};
use crate::base::limits;
use crate::base::time::is_plausible;
use crate::model::layout::{
    COSTS_FILE, FileKind, HOST_FILE, Layout, MODULE_FOLDER, kind_by_name, module_of,
};

pub struct Directory {
    identity: Identity,
    roots: Roots,
}

#[derive(Clone)]
struct Roots {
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
                let folder = timing
                    .parent()
                    .filter(|_| !timing.is_dir())
                    .unwrap_or(&timing);
                (
                    folder,
                    Layout {
                        timing_folder: String::new(),
                        folder_name: last_component(folder),
                    },
                )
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
            roots: Roots {
                base: base.to_owned(),
                timing,
                modules,
            },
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

fn last_component(path: &Path) -> String {
    path.file_name()
        .unwrap_or(path.as_os_str())
        .to_string_lossy()
        .into_owned()
}

fn holds_levels(folder: &Path) -> bool {
    let is_level = |entry: fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with("level") && entry.path().is_dir()
    };
    fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_level))
}

/// `--problems` may name a checkout or its `KernelBench` folder.
fn levels_in(folder: &Path) -> Result<PathBuf> {
    fs::metadata(folder).context(format_args!(
        "cannot read the problems in {}",
        folder.display()
    ))?;
    [folder.join(MODULE_FOLDER), folder.to_owned()]
        .into_iter()
        .find(|folder| holds_levels(folder))
        .ok_or_else(|| {
            SourceError::NoProblems {
                folder: folder.into(),
            }
            .into()
        })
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
        let roots = self.roots.clone();
        tokio::task::spawn_blocking(move || {
            send_all(&sink, roots.find_files()?.into_iter().map(read_file))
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

impl Roots {
    fn find_files(&self) -> Result<Vec<FoundFile>> {
        let mut files: Vec<FoundFile> = Vec::new();
        let mut add = |kind: FileKind, on_disk: PathBuf| -> Result<()> {
            let path = relative(&on_disk, &self.base)?;
            files.push(FoundFile {
                kind,
                path,
                on_disk,
            });
            Ok(())
        };
        if self.timing.is_dir() {
            for path in walk(&self.timing, usize::MAX, |name| {
                kind_by_name(name).is_some()
            })? {
                let kind = kind_by_name(&last_component(&path));
                if let Some(kind) = kind {
                    add(kind, path)?;
                }
            }
        } else {
            add(FileKind::Timing, self.timing.clone())?;
            let host_file = self.timing.with_file_name(HOST_FILE);
            if host_file.exists() {
                add(FileKind::Host, host_file)?;
            }
        }
        if !files.iter().any(|file| file.kind == FileKind::Timing) {
            let folder = self.timing.clone();
            return Err(SourceError::NoTimingFile { folder }.into());
        }
        if let Some(modules) = &self.modules {
            let costs = modules.join(COSTS_FILE);
            if costs.exists() {
                files.push(FoundFile {
                    kind: FileKind::Costs,
                    path: format!("{MODULE_FOLDER}/{COSTS_FILE}"),
                    on_disk: costs,
                });
            }
            for path in walk(modules, 2, |name| name.ends_with(".py"))? {
                let name = format!("{MODULE_FOLDER}/{}", relative(&path, modules)?);
                if module_of(&name).is_some() {
                    files.push(FoundFile {
                        kind: FileKind::Module,
                        path: name,
                        on_disk: path,
                    });
                }
            }
        }
        Ok(files)
    }
}

fn walk(root: &Path, depth: usize, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let is_wanted = |path: &Path| is_wanted(&last_component(path));
    let mut paths = Vec::new();
    let entries = WalkDir::new(root)
        .max_depth(depth)
        .follow_links(true)
        .sort_by_file_name();
    for entry in entries
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
    {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && is_wanted(entry.path()) => {
                paths.push(entry.into_path())
            }
            Ok(_) => {}
            // A link back up leads only to files that are found anyway.
            Err(error) if error.loop_ancestor().is_some() => {}
            // So far as can be told, this was a passing file of another kind, such as an editor's.
            Err(error)
                if error
                    .path()
                    .is_some_and(|path| !is_wanted(path) && is_passing(path)) => {}
            Err(error) => {
                return Err(Error::caused(
                    format!("cannot list {}", root.display()),
                    error,
                ));
            }
        }
    }
    Ok(paths)
}

/// A name that is gone or hidden. A broken link with a plain name may be a host that is not mounted.
fn is_passing(path: &Path) -> bool {
    last_component(path).starts_with('.')
        || path
            .symlink_metadata()
            .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

fn relative(path: &Path, base: &Path) -> Result<String> {
    let parts = path
        .strip_prefix(base)
        .unwrap_or(path)
        .iter()
        .map(|part| part.to_str());
    let parts: Option<Vec<&str>> = parts.collect();
    parts
        .map(|parts| parts.join("/"))
        .ok_or_else(|| SourceError::NameNotUtf8 { path: path.into() }.into())
}

fn read_file(file: FoundFile) -> Result<SourceFile> {
    let on_disk = file.on_disk.as_path();
    let doing = format!("cannot read {}", on_disk.display());
    let metadata = fs::metadata(on_disk).context(&doing)?;
    if !metadata.is_file() {
        return Err(SourceError::NotAFile {
            path: on_disk.into(),
        }
        .into());
    }
    let bytes = limits::read_within(on_disk, file.kind.limit()).context(&doing)?;
    let since_epoch = metadata
        .modified()
        .context(&doing)?
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let modified = i64::try_from(since_epoch.as_millis())
        .ok()
        .and_then(DateTime::from_timestamp_millis);
    Ok(SourceFile {
        path: file.path,
        kind: file.kind,
        size: bytes
            .as_ref()
            .map_or(metadata.len(), |bytes| bytes.len() as u64),
        bytes: bytes.map(Into::into),
        modified: modified.filter(is_plausible),
    })
}
