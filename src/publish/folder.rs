//! Replaces what an earlier export or report wrote in a folder, and touches nothing else there.
//!
//! An index lists our files. While they are being replaced a journal lists both the old and the
//! new, so that a run that is killed leaves no file that the next one would not recognise.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::fs::File;
use std::io::{Read, Write};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::base::digest::{Digest, Hasher};
use crate::base::error::{Context, Error, Result};
use crate::dataset::Dataset;
use crate::manifest::canonical;
use crate::store::{IN_FLIGHT, Location, Store};

const GENERATOR: &str = "kernlake";

#[derive(Debug, thiserror::Error)]
enum FolderError {
    #[error("{to} is inside the dataset; choose a folder outside it")]
    InsideDataset { to: String },
    #[error(
        "{file} is damaged, or kernlake did not write it, so nothing there is replaced; \
         move that folder away, or choose another"
    )]
    ForeignIndex { file: String },
    #[error(
        "{file} is there already, and no index of kernlake's lists it; move it away, or choose another folder"
    )]
    ForeignFile { file: String },
}

impl From<FolderError> for Error {
    fn from(error: FolderError) -> Self {
        Self::failed(error)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Index {
    pub generator: String,
    /// A fingerprint of the data and the options that the files were made from.
    pub made_from: Digest,
    pub files: BTreeMap<String, Digest>,
    #[serde(flatten)]
    pub about: serde_json::Map<String, serde_json::Value>,
}

/// The new files, gathered in a temporary folder so that the target is changed only once all exist.
pub struct Staging {
    folder: tempfile::TempDir,
    files: BTreeMap<String, Digest>,
    /// Of the files that are appended to.
    hashers: BTreeMap<String, Hasher>,
}

impl Staging {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        Ok(Self {
            folder,
            files: BTreeMap::new(),
            hashers: BTreeMap::new(),
        })
    }

    pub fn add(&mut self, path: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.on_disk(path), &bytes).context(self.cannot_write())?;
        self.files.insert(path.into(), Digest::of(bytes));
        Ok(())
    }

    /// For a file that is too large to be added at once.
    pub fn append(&mut self, path: &str, bytes: &[u8]) -> Result<()> {
        let on_disk = self.on_disk(path);
        let file = File::options().create(true).append(true).open(on_disk);
        file.and_then(|mut file| file.write_all(bytes))
            .context(self.cannot_write())?;
        let hasher = self.hashers.entry(path.into()).or_default();
        hasher.update(bytes);
        self.files.insert(path.into(), hasher.clone().finish());
        Ok(())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write in {}", self.folder.path().display())
    }

    fn on_disk(&self, path: &str) -> std::path::PathBuf {
        self.folder.path().join(Digest::of(path).hex())
    }

    async fn send(&self, path: &str, store: &Store) -> Result<()> {
        const PIECE: u64 = 8 << 20;
        let (on_disk, mut upload) = (self.on_disk(path), store.upload(path));
        let doing = format!("cannot read {}", on_disk.display());
        let file = File::open(&on_disk).context(&doing)?;
        loop {
            let mut piece = Vec::new();
            let length = (&file).take(PIECE).read_to_end(&mut piece);
            if length.context(&doing)? == 0 {
                break;
            }
            upload.write(piece).await?;
        }
        upload.finish().await?;
        fs::remove_file(&on_disk).context(&doing)
    }
}

pub struct FolderKind {
    pub index_name: &'static str,
    /// Whether the files reach the disk before the index that vouches for them.
    pub is_synced: bool,
}

impl FolderKind {
    pub fn journal_name(&self) -> String {
        let index_name = self.index_name.trim_start_matches('.');
        format!(".kernlake-unfinished-{index_name}")
    }
}

pub struct Folder {
    store: Store,
    kind: &'static FolderKind,
    index: Option<Index>,
    /// The files of an attempt that was cut short.
    unfinished: Option<BTreeSet<String>>,
    /// Keeps other writers on this machine waiting.
    _lock: Option<File>,
}

async fn lock(to: &Location) -> Result<Option<File>> {
    let Some(path) = to.local().map(std::path::Path::to_owned) else {
        return Ok(None);
    };
    fs::create_dir_all(&path).context(format_args!("cannot make {to}"))?;
    // Not every file system has locks, and without one the last writer still leaves a whole index.
    Ok(
        tokio::task::spawn_blocking(|| {
            File::open(path).ok().filter(|folder| folder.lock().is_ok())
        })
        .await?,
    )
}

impl Folder {
    pub async fn open(to: &Location, kind: &'static FolderKind, dataset: &Dataset) -> Result<Self> {
        if to.is_within(dataset.location()) {
            return Err(FolderError::InsideDataset { to: to.to_string() }.into());
        }
        let (store, _lock) = (Store::open_unsynced(to)?, lock(to).await?);
        let index_bytes = store.get(kind.index_name).await?;
        let journal_bytes = store.get(&kind.journal_name()).await?;
        let index = index_bytes
            .as_ref()
            .and_then(|bytes| serde_json::from_slice::<Index>(bytes).ok());
        let index = index.filter(|index| index.generator == GENERATOR);
        let unfinished: Option<BTreeSet<String>> =
            journal_bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        // A power cut can leave an index blank, and then it lists nothing. A journal vouches for any other.
        let is_blank = index_bytes.is_none_or(|bytes| bytes.iter().all(|byte| *byte == 0));
        if !is_blank && index.is_none() && unfinished.is_none() {
            let file = format!("{to}/{}", kind.index_name);
            return Err(FolderError::ForeignIndex { file }.into());
        }
        Ok(Self {
            store,
            kind,
            index,
            unfinished,
            _lock,
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn location(&self) -> &Location {
        self.store.location()
    }

    /// Whether it has every file that its index lists, with the right bytes.
    pub async fn is_intact(&self) -> Result<bool> {
        let Some(index) = self.index.as_ref().filter(|_| self.unfinished.is_none()) else {
            return Ok(false);
        };
        let checks = index.files.iter().map(async |(path, digest)| {
            Ok(self.store.url(path).is_ok()
                && self.store.scan(path, |_| Ok(())).await? == Some(*digest))
        });
        stream::iter(checks)
            .buffer_unordered(IN_FLIGHT)
            .try_all(async |is_right| is_right)
            .await
    }

    pub async fn holds(&self, made_from: Digest) -> Result<bool> {
        Ok(self
            .index
            .as_ref()
            .is_some_and(|index| index.made_from == made_from)
            && self.is_intact().await?)
    }

    /// A file that no index lists is somebody's own, unless it is just what would be written.
    async fn refuse_if_foreign(&self, path: &str, wanted: Digest) -> Result<()> {
        match self.store.digest(path).await? {
            Some(found) if found != wanted => Err(FolderError::ForeignFile {
                file: format!("{}/{path}", self.location()),
            }
            .into()),
            _ => Ok(()),
        }
    }

    pub async fn put_durably(&self, path: &str, bytes: Vec<u8>) -> Result<()> {
        self.store.remove_drafts(path)?;
        if self
            .store
            .get(path)
            .await?
            .is_none_or(|present| present != bytes)
        {
            self.store.put(path, bytes.into()).await?;
            self.store.sync([path]).await?;
        }
        Ok(())
    }

    /// Gives how many files the folder now has from us, the index included.
    pub async fn replace(
        self,
        staging: Staging,
        made_from: Digest,
        about: serde_json::Value,
    ) -> Result<usize> {
        let (store, journal_name) = (&self.store, self.kind.journal_name());
        let mut ours = self.unfinished.clone().unwrap_or_default();
        ours.extend(
            self.index
                .iter()
                .flat_map(|index| index.files.keys().cloned()),
        );
        for path in &ours {
            store
                .url(path)
                .map_err(|error| error.at(self.kind.index_name))?;
        }
        each(
            staging.files.keys().filter(|path| !ours.contains(*path)),
            async |path| self.refuse_if_foreign(path, staging.files[path]).await,
        )
        .await?;

        for path in self.unfinished.iter().flatten() {
            store.remove_drafts(path)?;
        }
        ours.extend(staging.files.keys().cloned());
        self.put_durably(&journal_name, serde_json::to_vec(&ours)?)
            .await?;
        each(staging.files.keys(), async |path| {
            staging.send(path, store).await
        })
        .await?;
        if self.kind.is_synced {
            store.sync(staging.files.keys().map(String::as_str)).await?;
        }
        each(
            ours.iter()
                .filter(|path| !staging.files.contains_key(*path)),
            async |path| store.delete(path).await,
        )
        .await?;
        if let Some(root) = store.location().local() {
            let folders: BTreeSet<&str> = ours
                .iter()
                .filter_map(|path| Some(path.rsplit_once('/')?.0))
                .collect();
            // Only the folders that are now empty go.
            for folder in folders {
                let _ = fs::remove_dir(root.join(folder));
            }
        }

        let (count, about) = (
            staging.files.len() + 1,
            about.as_object().cloned().unwrap_or_default(),
        );
        let index = Index {
            generator: GENERATOR.into(),
            made_from,
            files: staging.files,
            about,
        };
        self.put_durably(
            self.kind.index_name,
            (canonical(&serde_json::to_value(&index)?) + "\n").into(),
        )
        .await?;
        store.delete(&journal_name).await?;
        Ok(count)
    }
}

async fn each<'a>(
    paths: impl Iterator<Item = &'a String>,
    act: impl AsyncFn(&'a String) -> Result<()>,
) -> Result<()> {
    stream::iter(paths)
        .map(|path| act(path))
        .buffer_unordered(IN_FLIGHT)
        .try_collect()
        .await
}
