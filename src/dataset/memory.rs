//! What one command keeps of a dataset's files, so as not to read or parse them again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ahash::HashMap;
use arrow::array::RecordBatch;
use indexmap::IndexMap;

use super::snapshot::Partition;

const MOST_DECODED_BYTES: usize = 32 << 20;

/// Each is by the file's path.
#[derive(Default)]
pub struct Memory {
    partitions: Mutex<HashMap<String, Arc<Partition>>>,
    decoded: Mutex<Decoded>,
}

#[derive(Default)]
struct Decoded {
    /// The one that was used last comes last.
    files: IndexMap<String, (RecordBatch, usize)>,
    bytes: usize,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    pub fn partitions(&self) -> MutexGuard<'_, HashMap<String, Arc<Partition>>> {
        locked(&self.partitions)
    }

    pub fn decoded(&self, path: &str) -> Option<RecordBatch> {
        let files = &mut locked(&self.decoded).files;
        files.move_index(files.get_index_of(path)?, files.len() - 1);
        files.last().map(|(_, (rows, _))| rows.clone())
    }

    pub fn forget_decoded(&self) {
        *locked(&self.decoded) = Decoded::default();
    }

    pub fn keep_decoded(&self, path: &str, rows: &RecordBatch) {
        let (mut decoded, bytes) = (locked(&self.decoded), rows.get_array_memory_size());
        while decoded.bytes + bytes > MOST_DECODED_BYTES
            && let Some((_, (_, freed))) = decoded.files.shift_remove_index(0)
        {
            decoded.bytes -= freed;
        }
        if decoded
            .files
            .insert(path.into(), (rows.clone(), bytes))
            .is_none()
        {
            decoded.bytes += bytes;
        }
    }
}
