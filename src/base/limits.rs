//! Bounds on input, each well above real use. `docs/reference/timing-files.md` states them.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::Path;

const MIB: u64 = 1 << 20;

pub const TIMING_FILE_BYTES: u64 = 64 * MIB;
pub const EVAL_FILE_BYTES: u64 = 256 * MIB;
pub const GENERATION_CONFIG_BYTES: u64 = 64 << 10;
pub const KERNEL_BYTES: u64 = MIB;
/// Of all the kernels of one experiment.
pub const KERNELS_BYTES: u64 = 512 * MIB;
pub const MODULE_BYTES: u64 = MIB;
pub const PIPELINE_BYTES: u64 = 4 * MIB;
pub const QUERY_BYTES: u64 = 4 * MIB;
pub const USER_TABLE_BYTES: u64 = 1024 * MIB;
pub const ARTIFACT_BYTES: u64 = 64 * MIB;
pub const API_REPLY_BYTES: u64 = 64 * MIB;
/// Applies to an archive both as downloaded and as unpacked.
pub const ARCHIVE_BYTES: u64 = 4096 * MIB;

/// In one timing file. A full one as KernelBench writes it has fewer.
pub const TIMING_ENTRIES: i64 = 500_000;
/// Values that reading one module may make or look through.
pub const MODULE_WORK: usize = 1_000_000;

/// Of brackets, and of indented blocks, in a module.
pub const MODULE_NESTING: usize = 100;
/// Operators and brackets in one statement. Each can deepen the syntax tree by a level.
pub const STATEMENT_OPERATORS: usize = 2000;

/// The largest integer that JSON numbers, and so manifests, hold exactly.
pub const EXACT_INTEGER: i64 = (1 << 53) - 1;

pub fn too_large(limit: u64) -> String {
    let size = if limit < MIB {
        format!("{} KiB", limit >> 10)
    } else {
        format!("{} MiB", limit / MIB)
    };
    format!("is larger than the limit of {size}")
}

/// Reads a file, or gives `None` as soon as it is known to be over the limit.
pub fn read_within(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > limit {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}
