//! Keeps a source's files in the dataset, packed into Parquet, and reads them back.
//!
//! The kept bytes are the truth: every other table can be derived from them again.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, BinaryArray, BinaryViewArray, StringArray, StringViewArray};
use chrono::{DateTime, Utc};

use crate::base::digest::Digest;
use crate::base::error::{Error, Result, failed};
use crate::base::parallel;
use crate::base::parallel::Jobs;
use crate::dataset::{DataFile, Dataset, Draft, Partition, Revision};
use crate::model::layout::FileKind;
use crate::source::{Source, SourceFile};
use crate::tables::rows::FileRow;
use crate::tables::{Table, columns};

/// A pack is decoded whole, so it is kept well below a group's share of the files.
const PACK_BYTES: u64 = 4 << 20;

/// A revision's files, sorted by path, and the packs that hold their bytes.
#[derive(Clone, Default)]
pub struct RevisionFiles {
    pub files: Vec<FileRow>,
    pub packs: Vec<DataFile>,
}

impl RevisionFiles {
    pub async fn of_partition(dataset: &Dataset, partition: &Partition) -> Result<Self> {
        Ok(Self {
            files: dataset.rows(&partition.tables, Table::Files).await?,
            packs: partition.tables.of(Table::Packs).to_vec(),
        })
    }

    pub async fn of_revision(dataset: &Dataset, revision: &Revision) -> Result<Self> {
        Self::of_partition(dataset, &*dataset.partition(&revision.partition).await?).await
    }

    pub fn of_kind(&self, kind: FileKind) -> impl Iterator<Item = &FileRow> {
        self.files.iter().filter(move |file| file.kind == kind)
    }

    /// A fingerprint of all the files.
    pub fn content(&self) -> Digest {
        self.content_of(|_| true)
    }

    pub fn content_of(&self, is_wanted: impl Fn(FileKind) -> bool) -> Digest {
        let files = self.files.iter().filter(|file| is_wanted(file.kind));
        Digest::of_value(&Vec::from_iter(
            files.map(|file| (&file.file, &file.folder, file.digest, file.size)),
        ))
    }

    pub async fn load<'a>(
        &self,
        dataset: &Dataset,
        files: impl IntoIterator<Item = &'a FileRow>,
    ) -> Result<FileContents> {
        let wanted: BTreeSet<&String> = files
            .into_iter()
            .filter_map(|file| file.pack.as_ref())
            .collect();
        let mut loaded = HashMap::new();
        for pack in self.packs.iter().filter(|pack| wanted.contains(&pack.path)) {
            for batch in dataset
                .batches(Table::Packs, pack, Some(&["digest", "bytes"]))
                .await?
            {
                let bytes: &BinaryViewArray = columns::typed(&batch, "bytes")?;
                for (row, digest) in columns::typed::<StringViewArray>(&batch, "digest")?
                    .iter()
                    .enumerate()
                {
                    let digest = digest
                        .unwrap_or_default()
                        .parse()
                        .map_err(|cause| Error::damaged(&pack.path, cause))?;
                    loaded.insert(digest, bytes.slice(row, 1));
                }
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
            .ok_or_else(|| failed!("the kept bytes of {} are missing", file.file))?;
        Ok(Some(bytes.value(0)))
    }
}

/// Which pack has the bytes of each digest.
type PackOfDigest = Arc<Mutex<HashMap<Digest, String>>>;

pub struct Packer {
    draft: Draft,
    pack_of_digest: PackOfDigest,
    packs: HashMap<String, DataFile>,
}

impl Packer {
    /// Bytes that `neighbour` has, or that this packer has kept, are not stored again.
    pub fn new(draft: &Draft, neighbour: Option<RevisionFiles>) -> Self {
        let (files, packs) = neighbour
            .map(|kept| (kept.files, kept.packs))
            .unwrap_or_default();
        let pack_of_digest = files
            .into_iter()
            .filter_map(|file| file.digest.zip(file.pack))
            .collect();
        let packs = packs
            .into_iter()
            .map(|pack| (pack.path.clone(), pack))
            .collect();
        Self {
            draft: draft.clone(),
            pack_of_digest: Arc::new(Mutex::new(pack_of_digest)),
            packs,
        }
    }

    /// Points files whose bytes were lost at the packs that have them now. `None` unless all are there.
    pub fn fill(&self, lacking: &RevisionFiles) -> Option<RevisionFiles> {
        let pack_of_digest = self
            .pack_of_digest
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let (mut files, mut packs) = (lacking.files.clone(), lacking.packs.clone());
        for file in files.iter_mut().filter(|file| file.pack.is_none()) {
            let Some(digest) = file.digest else { continue };
            let pack = self.packs.get(pack_of_digest.get(&digest)?)?;
            file.pack = Some(pack.path.clone());
            packs.extend((!packs.contains(pack)).then(|| pack.clone()));
        }
        Some(RevisionFiles { files, packs })
    }

    /// Also gives the newest of the files' modification times.
    pub async fn keep(
        &mut self,
        source: &dyn Source,
        commit: Option<&str>,
    ) -> Result<(RevisionFiles, Option<DateTime<Utc>>)> {
        let (sink, mut incoming) = tokio::sync::mpsc::channel::<SourceFile>(32);
        let (stem, mut newest) = (self.draft.stem(), None);
        let packing = async {
            let mut jobs = Jobs::new(parallel::workers() + 2);
            let (mut waiting, mut waiting_bytes, mut index) = (Vec::<SourceFile>::new(), 0, 0);
            loop {
                let next = incoming.recv().await;
                // Modules change far less often than timings, so they get packs of their own.
                let is_module = |file: &SourceFile| file.kind == FileKind::Module;
                let is_other_kind = waiting.last().map(is_module) != next.as_ref().map(is_module);
                if !waiting.is_empty() && (is_other_kind || waiting_bytes >= PACK_BYTES) {
                    let job = pack(
                        self.draft.clone(),
                        self.pack_of_digest.clone(),
                        stem.clone(),
                        index,
                        std::mem::take(&mut waiting),
                    );
                    (waiting_bytes, index) = (0, index + 1);
                    if !jobs.start(job).await {
                        break;
                    }
                }
                let Some(file) = next else { break };
                newest = newest.max(file.modified);
                waiting_bytes += file.size;
                waiting.push(file);
            }
            drop(incoming);
            jobs.finish().await
        };
        let (read, packed) = tokio::join!(source.read(commit, sink), packing);
        let mut files = Vec::new();
        for (rows, pack) in packed? {
            files.extend(rows);
            self.packs
                .extend(pack.map(|pack| (pack.path.clone(), pack)));
        }
        read?;

        files.sort_by(|a, b| (&a.file, a.kind).cmp(&(&b.file, b.kind)));
        let is_timing = |file: &FileRow| file.kind == FileKind::Timing;
        let paths: Vec<&str> = files
            .iter()
            .filter(|file| is_timing(file))
            .map(|file| file.file.as_str())
            .collect();
        let hosts = source.identity().layout.hosts(&paths);
        for (file, host) in files.iter_mut().filter(|file| is_timing(file)).zip(hosts) {
            file.folder = Some(host);
        }
        let used: BTreeSet<&String> = files.iter().filter_map(|file| file.pack.as_ref()).collect();
        let packs = used
            .into_iter()
            .filter_map(|path| self.packs.get(path).cloned())
            .collect();
        Ok((RevisionFiles { files, packs }, newest))
    }
}

/// Writes one pack of the files whose bytes are new, if there are any.
async fn pack(
    draft: Draft,
    pack_of_digest: PackOfDigest,
    stem: String,
    index: usize,
    files: Vec<SourceFile>,
) -> Result<(Vec<FileRow>, Option<DataFile>)> {
    let path = Draft::path(Table::Packs, &stem, index);
    let (mut rows, mut digests, mut contents) = (Vec::new(), Vec::new(), Vec::new());
    for SourceFile {
        path: file,
        kind,
        size,
        bytes,
        ..
    } in files
    {
        let digest = bytes.as_ref().map(Digest::of);
        let pack = digest.zip(bytes).map(|(digest, bytes)| {
            let mut pack_of_digest = pack_of_digest
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            let pack = pack_of_digest.entry(digest).or_insert_with(|| {
                digests.push(digest.to_string());
                contents.push(bytes);
                path.clone()
            });
            pack.clone()
        });
        rows.push(FileRow {
            file,
            kind,
            digest,
            size,
            pack,
            folder: None,
            host: None,
            mode: None,
            entries: None,
            usable: None,
        });
    }
    if digests.is_empty() {
        return Ok((rows, None));
    }
    let batch = columns::batch([
        (
            "pack",
            columns::spread([Some(&path)], &vec![0; digests.len()]),
        ),
        ("digest", Arc::new(StringArray::from(digests)) as ArrayRef),
        ("bytes", Arc::new(BinaryArray::from_iter_values(contents))),
    ])?;
    Ok((
        rows,
        Some(draft.write(Table::Packs, &stem, index, &batch).await?),
    ))
}
