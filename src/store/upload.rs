//! Writes one file of any size in bounded memory. Readers see the old file until it is finished.

use bytes::Bytes;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};
use tokio::task::JoinHandle;

use super::Store;
use crate::digest::{Digest, Hasher};
use crate::error::Result;

/// S3 allows 10,000 parts, and some stores want all but the last to be of one size.
const PART_BYTES: usize = 16 << 20;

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
    waiting: Vec<Bytes>,
    waiting_bytes: usize,
    parts: Option<Box<dyn MultipartUpload>>,
    /// One part travels while the next is made.
    in_flight: Option<JoinHandle<object_store::Result<()>>>,
}

impl<'a> Upload<'a> {
    pub(super) fn new(store: &'a Store, path: &str) -> Self {
        let (hasher, waiting) = Default::default();
        Self {
            store,
            path: path.into(),
            hasher,
            bytes: 0,
            waiting,
            waiting_bytes: 0,
            parts: None,
            in_flight: None,
        }
    }

    pub async fn write(&mut self, bytes: impl Into<Bytes>) -> Result<()> {
        let mut bytes = bytes.into();
        self.hasher.update(&bytes);
        self.bytes += bytes.len() as u64;
        while !bytes.is_empty() {
            if self.waiting_bytes == PART_BYTES {
                self.send_part().await?;
            }
            let piece = bytes.split_to(bytes.len().min(PART_BYTES - self.waiting_bytes));
            self.waiting_bytes += piece.len();
            self.waiting.push(piece);
        }
        Ok(())
    }

    fn checked<T>(&self, outcome: object_store::Result<T>) -> Result<T> {
        outcome.map_err(|error| self.store.failure("write", &self.path, &error))
    }

    fn take_waiting(&mut self) -> PutPayload {
        self.waiting_bytes = 0;
        self.waiting.drain(..).collect()
    }

    async fn land(&mut self) -> Result<()> {
        match self.in_flight.take() {
            Some(part) => {
                let landed = part.await?;
                self.checked(landed)
            }
            None => Ok(()),
        }
    }

    async fn send_part(&mut self) -> Result<()> {
        self.land().await?;
        if self.parts.is_none() {
            let started = self.store.objects.put_multipart(&self.store.key(&self.path)?).await;
            self.parts = Some(self.checked(started)?);
        }
        let payload = self.take_waiting();
        self.in_flight = self.parts.as_mut().map(|parts| tokio::spawn(parts.put_part(payload)));
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Uploaded> {
        if self.parts.is_some() {
            self.send_part().await?;
            self.land().await?;
        }
        let payload = self.take_waiting();
        let put = match &mut self.parts {
            Some(parts) => parts.complete().await,
            None => self.store.objects.put(&self.store.key(&self.path)?, payload).await,
        };
        let e_tag = self.checked(put)?.e_tag;
        self.parts = None;
        Ok(Uploaded { digest: std::mem::take(&mut self.hasher).finish(), bytes: self.bytes, e_tag })
    }
}

/// A bucket bills for the parts of an upload until it is told to drop them.
impl Drop for Upload<'_> {
    fn drop(&mut self) {
        if let (Some(mut parts), Ok(runtime)) = (self.parts.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { parts.abort().await });
        }
    }
}
