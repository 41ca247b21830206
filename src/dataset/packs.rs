//! Keeps a source's files in the dataset, packed into Parquet, and reads them back.
//!
//! The kept bytes are the truth: every other table can be derived from them again.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BinaryViewArray, StringArray, StringViewArray};
use bytes::Bytes;

use super::error::DatasetError;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::parallel::{self, Jobs};
use crate::dataset::{DataFile, Dataset, Draft, Revision};
use crate::model::layout::FileKind;
use crate::tables::rows::FileRow;
use crate::tables::{Table, columns};

/// A pack is decoded whole, so it is kept well below a group's share of the files.
const PACK_BYTES: usize = 4 << 20;

/// A revision's files, sorted by path. Revisions share most of the rows.
#[derive(Clone, Default)]
pub struct RevisionFiles(pub Vec<Arc<FileRow>>);

impl RevisionFiles {
    pub fn sorted(mut files: Vec<Arc<FileRow>>) -> Self {
        files.sort_by(|a, b| (&a.file, a.kind).cmp(&(&b.file, b.kind)));
        Self(files)
    }

    /// A file whose pack a repair has given up has none.
    pub async fn of_revision(dataset: &Dataset, revision: &Revision) -> Result<Self> {
        let packs = Packs::of_revisions(dataset, &[revision]).await?;
        let files: Vec<FileRow> = dataset.rows_at(revision, Table::Files).await?;
        Ok(Self::sorted(
            files.into_iter().map(|file| packs.checked(file)).collect(),
        ))
    }

    pub fn of_kind(&self, kind: FileKind) -> impl Iterator<Item = &FileRow> {
        self.0
            .iter()
            .map(Arc::as_ref)
            .filter(move |file| file.kind == kind)
    }

    pub fn at(&self, path: &str) -> Option<&FileRow> {
        let place = self.0.binary_search_by(|file| file.file.as_str().cmp(path));
        Some(&self.0[place.ok()?])
    }

    /// A fingerprint of all the files.
    pub fn content(&self) -> Digest {
        self.content_of(|_| true)
    }

    pub fn content_of(&self, is_wanted: impl Fn(FileKind) -> bool) -> Digest {
        let files = self.0.iter().filter(|file| is_wanted(file.kind));
        Digest::of_value(&Vec::from_iter(
            files.map(|file| (&file.file, &file.folder, file.digest, file.size)),
        ))
    }
}

/// Packs by their paths.
#[derive(Clone, Default)]
pub struct Packs(HashMap<String, DataFile>);

impl FromIterator<DataFile> for Packs {
    fn from_iter<Files: IntoIterator<Item = DataFile>>(packs: Files) -> Self {
        Self(
            packs
                .into_iter()
                .map(|pack| (pack.path.clone(), pack))
                .collect(),
        )
    }
}

impl Packs {
    pub async fn of_revisions(dataset: &Dataset, revisions: &[&Revision]) -> Result<Self> {
        Ok(Self::from_iter(
            dataset.files(revisions, Table::Packs).await?,
        ))
    }

    /// The file without its pack, if that is none of these.
    pub fn checked(&self, mut file: FileRow) -> Arc<FileRow> {
        file.pack.take_if(|pack| !self.0.contains_key(pack));
        Arc::new(file)
    }

    /// Those that hold the bytes of some files.
    pub fn holding<'a>(&self, files: impl IntoIterator<Item = &'a FileRow>) -> Vec<DataFile> {
        let paths = BTreeSet::from_iter(files.into_iter().filter_map(|file| file.pack.as_ref()));
        paths
            .into_iter()
            .filter_map(|path| self.0.get(path).cloned())
            .collect()
    }

    pub async fn load<'a>(
        &self,
        dataset: &Dataset,
        files: impl IntoIterator<Item = &'a FileRow>,
    ) -> Result<FileContents> {
        let mut loaded = HashMap::new();
        for pack in self.holding(files) {
            let rows = dataset.batch(Table::Packs, &pack).await?;
            let bytes: &BinaryViewArray = columns::typed(&rows, "bytes")?;
            let digests: &StringViewArray = columns::typed(&rows, "digest")?;
            for (row, digest) in digests.iter().enumerate() {
                let digest = digest.unwrap_or_default().parse::<Digest>();
                let digest = digest.map_err(|cause| Error::damaged(&pack.path, cause))?;
                loaded.insert(digest, bytes.slice(row, 1));
            }
        }
        Ok(FileContents(loaded))
    }
}

pub struct FileContents(HashMap<Digest, BinaryViewArray>);

impl FileContents {
    /// `None` for a file that was too large to keep.
    pub fn bytes(&self, file: &FileRow) -> Result<Option<&[u8]>> {
        let Some(digest) = &file.digest else {
            return Ok(None);
        };
        let bytes = self
            .0
            .get(digest)
            .ok_or_else(|| DatasetError::MissingBytes {
                file: file.file.clone(),
            })?;
        Ok(Some(bytes.value(0)))
    }
}

/// A pack that is being filled.
struct OpenPack {
    path: String,
    digests: Vec<String>,
    contents: Vec<Bytes>,
    bytes: usize,
}

impl OpenPack {
    async fn write(self, draft: Draft) -> Result<DataFile> {
        let pack = columns::constant(Some(&self.path), self.digests.len());
        let digests: ArrayRef = Arc::new(StringArray::from(self.digests));
        let bytes: ArrayRef = Arc::new(BinaryArray::from_iter_values(self.contents));
        let batch = columns::batch([("pack", pack), ("digest", digests), ("bytes", bytes)])?;
        let file = draft.write_at(self.path, Table::Packs, &batch).await?;
        Ok(DataFile {
            is_full: self.bytes >= PACK_BYTES,
            ..file
        })
    }
}

pub struct PackWriter {
    draft: Draft,
    /// By whether it is for modules. They change far less often than timings, so they get packs of their own.
    open: HashMap<bool, OpenPack>,
    pub pack_of_digest: HashMap<Digest, String>,
    writes: Jobs<DataFile>,
    written: Vec<DataFile>,
}

impl PackWriter {
    pub fn new(draft: &Draft) -> Self {
        Self {
            draft: draft.clone(),
            open: HashMap::new(),
            pack_of_digest: HashMap::new(),
            writes: Jobs::new(parallel::workers() + 1),
            written: Vec::new(),
        }
    }

    /// Gives the path of the pack that has the bytes, or will have after [`Self::finish`].
    pub async fn add(&mut self, kind: FileKind, digest: Digest, bytes: Bytes) -> Result<String> {
        if let Some(path) = self.pack_of_digest.get(&digest) {
            return Ok(path.clone());
        }
        let is_module = matches!(
            kind,
            FileKind::Module | FileKind::TimedModule | FileKind::Costs
        );
        let pack = self.open.entry(is_module).or_insert_with(|| OpenPack {
            path: self.draft.new_path(Table::Packs),
            digests: Vec::new(),
            contents: Vec::new(),
            bytes: 0,
        });
        pack.bytes += bytes.len();
        pack.digests.push(digest.to_string());
        pack.contents.push(bytes);
        let path = pack.path.clone();
        self.pack_of_digest.insert(digest, path.clone());
        if pack.bytes >= PACK_BYTES {
            self.close(is_module).await?;
        }
        Ok(path)
    }

    async fn close(&mut self, is_module: bool) -> Result<()> {
        if let Some(pack) = self.open.remove(&is_module) {
            let draft = self.draft.clone();
            self.written.extend(
                self.writes
                    .start(async move || pack.write(draft).await)
                    .await?,
            );
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Vec<DataFile>> {
        self.close(false).await?;
        self.close(true).await?;
        self.written.extend(self.writes.settle().await?);
        Ok(self.written)
    }
}
