//! Writes one file of any size in bounded memory. Readers see the old file until it is finished.
//!
//! object_store's `BufWriter` does much the same, but does not give the ETag that `current.json` keeps.

use bytes::Bytes;
use object_store::{ObjectStoreExt, WriteMultipart};
use tracing::debug;

use super::Store;
use crate::base::digest::{Digest, Hasher};
use crate::base::error::Result;

/// S3 allows 10,000 parts, and some stores want all but the last to be of one size.
const PART_BYTES: usize = 8 << 20;

pub struct Uploaded {
    pub digest: Digest,
    pub bytes: u64,
    pub e_tag: Option<String>,
}

pub struct Upload<'a> {
    store: &'a Store,
    path: String,
    hasher: Hasher,
    bytes: u64,
    /// A file of up to one part is gathered here, and sent in one request.
    unsent: Vec<Bytes>,
    parts: Option<WriteMultipart>,
}

impl Store {
    /// Replaces a file that may be too large to hold in memory.
    pub fn upload(&self, path: &str) -> Upload<'_> {
        Upload {
            store: self,
            path: path.into(),
            hasher: Hasher::default(),
            bytes: 0,
            unsent: Vec::new(),
            parts: None,
        }
    }
}

impl Upload<'_> {
    pub async fn write(&mut self, bytes: impl Into<Bytes>) -> Result<()> {
        let (store, bytes) = (self.store, bytes.into());
        let failure = |error| store.failure("write", &self.path, error);
        self.hasher.update(&bytes);
        self.bytes += bytes.len() as u64;
        self.unsent.push(bytes);
        if self.parts.is_none() && self.bytes > PART_BYTES as u64 {
            let upload = store
                .objects
                .put_multipart(&store.key(&self.path)?)
                .await
                .map_err(failure)?;
            self.parts = Some(WriteMultipart::new_with_chunk_size(upload, PART_BYTES));
        }
        if let Some(parts) = &mut self.parts {
            for bytes in self.unsent.drain(..) {
                // One part travels while the next is made.
                parts.wait_for_capacity(2).await.map_err(failure)?;
                parts.put(bytes);
            }
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Uploaded> {
        debug!("write {}", self.path);
        let put = match self.parts.take() {
            Some(parts) => parts.finish().await,
            None => {
                self.store
                    .objects
                    .put(
                        &self.store.key(&self.path)?,
                        self.unsent.drain(..).collect(),
                    )
                    .await
            }
        };
        let e_tag = put
            .map_err(|error| self.store.failure("write", &self.path, error))?
            .e_tag;
        Ok(Uploaded {
            digest: std::mem::take(&mut self.hasher).finish(),
            bytes: self.bytes,
            e_tag,
        })
    }
}

/// A bucket bills for the parts of an upload until it is told to drop them.
impl Drop for Upload<'_> {
    fn drop(&mut self) {
        if let (Some(parts), Ok(runtime)) =
            (self.parts.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(parts.abort());
        }
    }
}
