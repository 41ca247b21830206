//! A folder on disk or in a bucket, with errors that name the file.

mod cloud;
mod durable;
mod http;
mod location;
mod upload;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
pub use durable::STAGING;
use futures::TryStreamExt;
pub use location::Location;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use tracing::debug;
pub use upload::{Upload, Uploaded};
use url::Url;

use self::durable::DurableFs;
use crate::base::digest::{Digest, Hasher};
use crate::base::error::{Context, Error, Result, root_cause};
use crate::base::parallel;

/// How many files to have in flight, where each waits on a disk or a network.
pub const IN_FLIGHT: usize = 16;

#[derive(Debug, thiserror::Error)]
enum StoreError {
    #[error("cannot use {location}: it is not a folder")]
    NotAFolder { location: Location },
    #[error("{path:?} is not a path inside {location}")]
    PathOutside { path: String, location: Location },
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::failed(error)
    }
}

#[derive(Debug)]
pub struct FileMeta {
    /// Relative to the store's folder.
    pub path: String,
    pub size: u64,
    pub e_tag: Option<String>,
}

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    /// The scheme and the bucket.
    root: Url,
    folder: Path,
    location: Location,
    single_deletes: Option<cloud::SingleDeletes>,
}

impl Store {
    /// Nothing is created until the first write. Local writes are synced to disk.
    pub fn open(location: &Location) -> Result<Self> {
        Self::open_with(location, |folder| Arc::new(DurableFs::new(folder)))
    }

    /// For files that can be made again, which are not worth a sync each.
    pub fn open_unsynced(location: &Location) -> Result<Self> {
        Self::open_with(location, |_| Arc::new(LocalFileSystem::new()))
    }

    fn open_with(
        location: &Location,
        local: impl Fn(&std::path::Path) -> Arc<dyn ObjectStore>,
    ) -> Result<Self> {
        let doing = format!("cannot use {location}");
        let mut single_deletes = None;
        let (objects, mut root, folder) = match location {
            Location::Local(path) => {
                let path = location::resolve(path).context(&doing)?;
                if path.exists() && !path.is_dir() {
                    return Err(StoreError::NotAFolder {
                        location: location.clone(),
                    }
                    .into());
                }

                (
                    local(&path),
                    Url::parse("file:///").context(&doing)?,
                    Path::from_absolute_path(&path),
                )
            }
            Location::Cloud(url) => {
                let bucket = cloud::connect(url)?;
                single_deletes = bucket.single_deletes;
                (bucket.objects, url.clone(), Path::from_url_path(url.path()))
            }
        };
        root.set_path("/");
        Ok(Self {
            objects,
            root,
            folder: folder.context(&doing)?,
            location: location.clone(),
            single_deletes,
        })
    }

    /// The same folder, reached through another implementation.
    #[cfg(test)]
    pub fn through(&self, wrap: impl FnOnce(Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore>) -> Self {
        Self {
            objects: wrap(self.objects.clone()),

            single_deletes: None,
            ..self.clone()
        }
    }

    pub fn in_memory() -> Self {
        let root = Url::parse("memory://scratch/").expect("the URL is fixed");
        let objects = Arc::new(object_store::memory::InMemory::new());
        Self {
            objects,
            location: Location::Cloud(root.clone()),
            root,
            folder: Path::from("lake"),

            single_deletes: None,
        }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// What the query engine needs to read [`Self::url`]s.
    pub fn for_engine(&self) -> (&Url, Arc<dyn ObjectStore>) {
        (&self.root, self.objects.clone())
    }

    pub fn url(&self, path: &str) -> Result<Url> {
        let mut url = self.root.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.clear().extend(self.key(path)?.as_ref().split('/'));
        }
        Ok(url)
    }

    /// Refuses `..` and a leading `/`, so that no name from a file leads outside the folder.
    fn key(&self, path: &str) -> Result<Path> {
        match Path::parse(path) {
            Ok(inside) if !path.starts_with('/') => {
                Ok(self.folder.parts().chain(inside.parts()).collect())
            }
            _ => Err(StoreError::PathOutside {
                path: path.into(),
                location: self.location.clone(),
            }
            .into()),
        }
    }

    fn failure(
        &self,
        doing: &str,
        path: &str,
        error: impl std::error::Error + Send + Sync + 'static,
    ) -> Error {
        Error::reworded(
            format!(
                "cannot {doing} {}/{path}: {}",
                self.location,
                root_cause(&error)
            ),
            error,
        )
    }

    fn if_present<T>(&self, path: &str, found: object_store::Result<T>) -> Result<Option<T>> {
        match found {
            Ok(found) => Ok(Some(found)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failure("read", path, error)),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Option<Bytes>> {
        debug!("read {path}");
        let key = self.key(path)?;
        self.if_present(
            path,
            async { self.objects.get(&key).await?.bytes().await }.await,
        )
    }

    /// `None` when the file is missing.
    pub async fn digest(&self, path: &str) -> Result<Option<Digest>> {
        debug!("read {path}");
        self.scan(path, |_| Ok(())).await
    }

    /// Shows a file to `each` piece by piece, and gives its digest. `None` when it is missing.
    pub async fn scan(
        &self,
        path: &str,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Option<Digest>> {
        const PIECE: u64 = 8 << 20;
        let Some(size) = self.size(path).await? else {
            return Ok(None);
        };
        let (key, mut hasher) = (self.key(path)?, Hasher::default());
        for start in (0..size).step_by(PIECE as usize) {
            let piece = self
                .objects
                .get_range(&key, start..size.min(start + PIECE))
                .await;
            let Some(piece) = self.if_present(path, piece)? else {
                return Ok(None);
            };
            hasher.update(&piece);
            each(&piece)?;
        }
        Ok(Some(hasher.finish()))
    }

    pub async fn size(&self, path: &str) -> Result<Option<u64>> {
        Ok(self
            .if_present(path, self.objects.head(&self.key(path)?).await)?
            .map(|meta| meta.size))
    }

    /// Replaces a file atomically, and gives its ETag.
    pub async fn put(&self, path: &str, bytes: Bytes) -> Result<Option<String>> {
        debug!("write {path}");
        let put = self.objects.put(&self.key(path)?, bytes.into()).await;
        put.map(|put| put.e_tag)
            .map_err(|error| self.failure("write", path, error))
    }

    /// `false` when the store says that the name is taken, which may be by this call's own first try.
    pub async fn create(&self, path: &str, bytes: Bytes) -> Result<bool> {
        debug!("create {path}");
        let key = self.key(path)?;
        match cloud::despite_resets(|| {
            self.objects
                .put_opts(&key, bytes.clone().into(), PutMode::Create.into())
        })
        .await
        {
            Ok(_) => Ok(true),
            Err(
                object_store::Error::AlreadyExists { .. }
                | object_store::Error::Precondition { .. },
            ) => Ok(false),
            Err(error) => Err(self.failure("write", path, error)),
        }
    }

    /// A file that is already gone is no error.
    pub async fn delete(&self, path: &str) -> Result<()> {
        debug!("delete {path}");
        let key = self.key(path)?;
        match cloud::despite_resets(|| self.objects.delete(&key)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => match &self.single_deletes {
                Some(single) if single.delete(&key).await => Ok(()),
                _ => Err(self.failure("delete", path, error)),
            },
        }
    }

    /// Every file below a folder, in no order.
    pub fn list<'a>(
        &'a self,
        folder: &'a str,
    ) -> Result<impl futures::Stream<Item = Result<FileMeta>> + Send + 'a> {
        let listed = |meta: ObjectMeta| {
            let path = meta
                .location
                .as_ref()
                .strip_prefix(self.folder.as_ref())
                .unwrap_or_default();
            FileMeta {
                path: path.trim_start_matches('/').to_owned(),
                size: meta.size,
                e_tag: meta.e_tag,
            }
        };
        let files = self.objects.list(Some(&self.key(folder)?));
        Ok(files
            .map_ok(listed)
            .map_err(move |error| self.failure("list", folder, error)))
    }

    pub async fn list_all(&self, folder: &str) -> Result<Vec<FileMeta>> {
        self.list(folder)?.try_collect().await
    }

    /// The names of the folders directly in this one.
    pub async fn folders(&self) -> Result<Vec<String>> {
        let listed = self.objects.list_with_delimiter(Some(&self.folder)).await;
        let listed = listed.map_err(|error| self.failure("list", "", error))?;
        Ok(listed
            .common_prefixes
            .iter()
            .filter_map(|folder| Some(folder.filename()?.to_owned()))
            .collect())
    }

    /// Puts files that were written unsynced on the disk, with the folders that name them.
    pub async fn sync<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let Some(root) = self.location.local() else {
            return Ok(());
        };
        let root =
            std::path::absolute(root).context(format_args!("cannot use {}", self.location))?;
        let files: Vec<_> = paths.into_iter().map(|path| root.join(path)).collect();
        let folders: BTreeSet<_> = files
            .iter()
            .chain([&root])
            .filter_map(|file| Some(file.parent()?.to_owned()))
            .collect();
        for paths in [files, Vec::from_iter(folders)] {
            let sync = |path: PathBuf| {
                async move || {
                    durable::sync(&path).context(format_args!("cannot sync {}", path.display()))
                }
            };
            parallel::all(IN_FLIGHT, paths.into_iter().map(sync)).await?;
        }
        Ok(())
    }

    /// Removes the drafts of a file that killed writers left, in a store that was opened unsynced.
    ///
    /// object_store writes `name#1`, or the next free number, and then renames it. It neither lists nor deletes those.
    pub fn remove_drafts(&self, path: &str) -> Result<()> {
        let Some(root) = self.location.local() else {
            return Ok(());
        };
        self.key(path)?;
        for number in 1.. {
            let draft = root.join(format!("{path}#{number}"));
            if !draft.is_file() {
                break;
            }
            std::fs::remove_file(&draft)
                .context(format_args!("cannot delete {}", draft.display()))?;
        }
        Ok(())
    }

    /// Removes what killed writers left half written on a local disk, and gives its size.
    pub fn sweep_staging(&self) -> u64 {
        self.location.local().map_or(0, durable::sweep)
    }
}
