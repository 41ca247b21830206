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
use crate::base::error::{Context, Result, failed};
use crate::dataset::Dataset;
use crate::manifest::canonical;
use crate::store::{IN_FLIGHT, Location, Store};

pub const JOURNAL_FILE: &str = ".kernlake-unfinished";
const GENERATOR: &str = "kernlake";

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
    open: Option<(String, File, Hasher)>,
}

impl Staging {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        Ok(Self { folder, files: BTreeMap::new(), open: None })
    }

    /// Starts a file, or goes on with it if it is the one that was last added to.
    pub fn add(&mut self, path: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let doing = format!("cannot write in {}", self.folder.path().display());
        if self.open.as_ref().is_none_or(|(open, ..)| open != path) {
            self.close();
            self.open =
                Some((path.to_owned(), File::create(self.on_disk(path)).context(&doing)?, Hasher::default()));
        }
        if let Some((_, file, hasher)) = &mut self.open {
            hasher.update(&bytes);
            file.write_all(bytes.as_ref()).context(&doing)?;
        }
        Ok(())
    }

    fn close(&mut self) {
        self.files.extend(self.open.take().map(|(path, _, hasher)| (path, hasher.finish())));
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
            if (&file).take(PIECE).read_to_end(&mut piece).context(&doing)? == 0 {
                break;
            }
            upload.write(piece).await?;
        }
        upload.finish().await?;
        fs::remove_file(&on_disk).context(&doing)
    }
}

pub struct Folder {
    store: Store,
    index_name: &'static str,
    journal_name: String,
    index: Option<Index>,
    journal: Option<BTreeSet<String>>,
}

impl Folder {
    pub async fn open(to: &Location, index_name: &'static str, dataset: &Dataset) -> Result<Self> {
        if to.is_within(dataset.location()) {
            return Err(failed!("{to} is inside the dataset; choose a folder outside it"));
        }
        let store = Store::open_unsynced(to)?;
        let journal_name = format!("{JOURNAL_FILE}-{}", index_name.trim_start_matches('.'));
        let foreign = |name: &str| {
            failed!("{to} holds a file {name} that kernlake did not write; choose another folder")
        };
        let index = store.get(index_name).await?.map(|bytes| serde_json::from_slice::<Index>(&bytes).ok());
        let index = index.map(|index| {
            index.filter(|index| index.generator == GENERATOR).ok_or_else(|| foreign(index_name))
        });
        let journal = store
            .get(&journal_name)
            .await?
            .map(|bytes| serde_json::from_slice(&bytes).map_err(|_| foreign(&journal_name)));
        Ok(Self { index: index.transpose()?, journal: journal.transpose()?, store, index_name, journal_name })
    }

    pub fn is_made_from(&self, made_from: Digest) -> bool {
        self.journal.is_none() && self.index.as_ref().is_some_and(|index| index.made_from == made_from)
    }

    /// Gives how many files the folder now has from us, the index included.
    pub async fn replace(
        self,
        mut staging: Staging,
        made_from: Digest,
        about: serde_json::Value,
    ) -> Result<usize> {
        staging.close();
        let store = &self.store;
        let mut ours = self.journal.unwrap_or_default();
        ours.extend(self.index.into_iter().flat_map(|index| index.files.into_keys()));
        for path in &ours {
            store.url(path).map_err(|error| error.at(self.index_name))?;
        }
        let is_free = async |path: &String| match store.size(path).await? {
            Some(_) => {
                Err(failed!("{}/{path} is there already, and kernlake did not write it", store.location()))
            }
            None => Ok(()),
        };
        each(staging.files.keys().filter(|path| !ours.contains(*path)), is_free).await?;

        ours.extend(staging.files.keys().cloned());
        store.put(&self.journal_name, serde_json::to_vec(&ours)?.into()).await?;
        each(staging.files.keys(), async |path| staging.send(path, store).await).await?;
        each(ours.iter().filter(|path| !staging.files.contains_key(*path)), async |path| {
            store.delete(path).await
        })
        .await?;
        if let Some(root) = store.location().local() {
            let folders: BTreeSet<&str> =
                ours.iter().filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
            // Only the folders that are now empty go.
            folders.into_iter().for_each(|folder| drop(fs::remove_dir(root.join(folder))));
        }

        let (count, about) = (staging.files.len() + 1, about.as_object().cloned().unwrap_or_default());
        let index = Index { generator: GENERATOR.into(), made_from, files: staging.files, about };
        store.put(self.index_name, (canonical(&serde_json::to_value(&index)?) + "\n").into()).await?;
        store.delete(&self.journal_name).await?;
        Ok(count)
    }
}

async fn each<'a>(
    paths: impl Iterator<Item = &'a String>,
    act: impl AsyncFn(&'a String) -> Result<()>,
) -> Result<()> {
    stream::iter(paths).map(|path| act(path)).buffer_unordered(IN_FLIGHT).try_collect().await
}
