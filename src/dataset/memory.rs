//! What one command keeps of a dataset's files, so as not to read or parse them again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ahash::HashMap;
use bytes::Bytes;

use super::{Current, Partition, Snapshot};
use crate::base::error::Result;

#[derive(Default)]
pub struct Memory {
    partitions: Mutex<HashMap<String, Arc<Partition>>>,
    unwritten: Mutex<HashMap<String, Bytes>>,
    pub snapshot: LastParsed<Snapshot>,
    pub current: LastParsed<Current>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    /// By path.
    pub fn partitions(&self) -> MutexGuard<'_, HashMap<String, Arc<Partition>>> {
        locked(&self.partitions)
    }

    /// By path, the files that a draft is still writing in the background.
    pub fn unwritten(&self) -> MutexGuard<'_, HashMap<String, Bytes>> {
        locked(&self.unwritten)
    }
}

/// For a file that another writer may change. It is read each time, but parsed only if its bytes are new.
#[derive(Default)]
pub struct LastParsed<T>(Mutex<Option<(Bytes, T)>>);

impl<T: Clone> LastParsed<T> {
    pub fn parse(&self, bytes: Bytes, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        if let Some((_, parsed)) = locked(&self.0)
            .as_ref()
            .filter(|(known, _)| *known == bytes)
        {
            return Ok(parsed.clone());
        }
        let parsed = parse(&bytes)?;
        self.remember(bytes, parsed.clone());
        Ok(parsed)
    }

    pub fn remember(&self, bytes: Bytes, parsed: T) {
        *locked(&self.0) = Some((bytes, parsed));
    }
}
