//! The local file system, with writes that survive a power cut.
//!
//! object_store does not sync, and it leaves `name#1` beside the data when it is killed. Here a
//! file is written in `_staging/`, synced, and only then given its name, and then its folder is
//! synced. So a name never stands for half a file, and a snapshot never outlives a file that it lists.
//!
//! A rename replaces a file. A hard link creates one only if the name is free, which is the
//! conditional put that a commit needs. A writer keeps its staged file locked, so [`sweep`] can tell
//! what a dead writer left from what a slow one is still writing.

use std::fs::File;
use std::io::{Seek, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result, UploadPart,
};
use tempfile::NamedTempFile;

pub const STAGING: &str = "_staging";
const STAGED_PREFIX: &str = "kernlake-";

#[derive(Debug, Clone)]
pub struct DurableFs {
    inner: LocalFileSystem,
    staging: PathBuf,
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await?
        .map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Error::AlreadyExists {
                path: String::new(),
                source: error.into(),
            },
            _ => Error::Generic {
                store: "disk",
                source: error.into(),
            },
        })
}

/// Syncs a file or a folder.
pub fn sync(path: &std::path::Path) -> io::Result<()> {
    // Windows cannot open a folder, and does not need to.
    if cfg!(unix) {
        File::open(path)?.sync_all()
    } else {
        Ok(())
    }
}

/// A new folder is durable only once its parent is synced.
fn create_folder(folder: &std::path::Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else {
        return Ok(());
    };
    create_folder(parent)?;
    match fs::create_dir(folder) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => sync(parent),
    }
}

/// Runs `act` in a folder, again if a failing first writer tidied the empty folder away meanwhile.
fn in_folder<T>(folder: &std::path::Path, mut act: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut attempt = || create_folder(folder).and_then(|()| act());
    match attempt() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => attempt(),
        outcome => outcome,
    }
}

impl DurableFs {
    pub fn new(folder: &std::path::Path) -> Self {
        Self {
            inner: LocalFileSystem::new(),
            staging: folder.join(STAGING),
        }
    }

    fn stage(&self) -> io::Result<NamedTempFile> {
        // Unlike tempfile's own, these permissions follow the umask, so that analysts can read.
        let create = |path: &std::path::Path| File::create_new(path);
        let mut builder = tempfile::Builder::new();
        builder.prefix(STAGED_PREFIX).rand_bytes(16);
        let staged = in_folder(&self.staging, || builder.make_in(&self.staging, create))?;
        // The lock tells `sweep` that the writer is alive. Where there are no locks it never sweeps.
        let _ = staged.as_file().lock();
        Ok(staged)
    }

    async fn publish(
        &self,
        staged: NamedTempFile,
        location: &Path,
        replaces: bool,
    ) -> Result<PutResult> {
        let target = self.inner.path_to_filesystem(location)?;
        // Taken before the rename, which keeps it: afterwards it could be another writer's.
        let e_tag = self
            .inner
            .head(&Path::from_absolute_path(staged.path())?)
            .await?
            .e_tag;
        blocking(move || {
            let folder = target.parent().unwrap_or(&target);
            staged.as_file().sync_all()?;
            let place = if replaces { fs::rename } else { fs::hard_link };
            in_folder(folder, || place(staged.path(), &target))?;
            sync(folder)
        })
        .await?;
        Ok(PutResult {
            e_tag,
            version: None,
        })
    }
}

/// Removes staged files whose writers are dead, and gives their size.
pub fn sweep(folder: &std::path::Path) -> u64 {
    let remove = |entry: fs::DirEntry| -> Option<u64> {
        entry.file_name().to_str()?.strip_prefix(STAGED_PREFIX)?;
        let metadata = entry.metadata().ok()?;
        // A writer locks its file before the first byte, so a new empty one may be about to be locked.
        let is_old = metadata
            .modified()
            .ok()?
            .elapsed()
            .is_ok_and(|age| age > Duration::from_secs(60));
        if metadata.len() == 0 && !is_old {
            return None;
        }
        File::open(entry.path()).ok()?.try_lock().ok()?;
        fs::remove_file(entry.path()).ok().map(|()| metadata.len())
    };
    fs::read_dir(folder.join(STAGING))
        .map_or(0, |entries| entries.flatten().filter_map(remove).sum())
}

fn append(staged: &NamedTempFile, payload: &PutPayload) -> io::Result<()> {
    payload
        .iter()
        .try_for_each(|bytes| staged.as_file().write_all(bytes))
}

/// Has Linux drop a file from its cache, so that one of gigabytes does not push out what queries read.
#[cfg(target_os = "linux")]
fn release_cache(file: &File) {
    // It is only advice.
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
fn release_cache(_file: &File) {}

impl std::fmt::Display for DurableFs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("DurableFs")
    }
}

#[async_trait]
impl ObjectStore for DurableFs {
    async fn put_opts(
        &self,
        location: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let this = self.clone();
        let staged = blocking(move || {
            this.stage()
                .and_then(|staged| append(&staged, &payload).map(|()| staged))
        });
        self.publish(staged.await?, location, options.mode == PutMode::Overwrite)
            .await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let this = self.clone();
        let staged = Arc::new(Mutex::new(Some(blocking(move || this.stage()).await?)));
        Ok(Box::new(StagedUpload {
            store: self.clone(),
            location: location.clone(),
            staged,
            length: 0,
        }))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.inner.get_opts(location, options).await
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.inner.get_ranges(location, ranges).await
    }

    fn delete_stream(
        &self,
        locations: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.inner.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

#[derive(Debug)]
struct StagedUpload {
    store: DurableFs,
    location: Path,
    staged: Arc<Mutex<Option<NamedTempFile>>>,
    /// Where the next part starts. Parts may be written in any order.
    length: u64,
}

fn ended() -> io::Error {
    io::Error::other("the upload has ended")
}

#[async_trait]
impl MultipartUpload for StagedUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (staged, start) = (self.staged.clone(), self.length);
        self.length += data.content_length() as u64;
        Box::pin(blocking(move || {
            let file = {
                let staged = staged.lock().map_err(|_| ended())?;
                let staged = staged.as_ref().ok_or_else(ended)?;
                staged.as_file().seek(io::SeekFrom::Start(start))?;
                append(staged, &data)?;
                staged.as_file().try_clone()?
            };
            // The disk takes this part while the next is made, so the last sync has little left to do.
            file.sync_data()?;
            release_cache(&file);
            Ok(())
        }))
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let staged = self.staged.clone();
        let staged =
            blocking(move || staged.lock().map_err(|_| ended())?.take().ok_or_else(ended)).await?;
        self.store.publish(staged, &self.location, true).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.staged = Arc::default();
        Ok(())
    }
}
