//! KernelBench's own timing files, which are known by their bytes wherever they lie.
//!
//! `upstream_timings.csv` has every version of them up to `423217d`, with how the timing code at the
//! commit that brought it measured. No script cast anything then, so each module ran as it is written.

use std::sync::LazyLock;

use serde::Deserialize;

use super::conditions::{Conditions, L2Cache};
use crate::base::digest::Digest;

#[derive(Deserialize)]
struct KnownFile {
    sha256: String,
    l2_cache: L2Cache,
    warmups: u32,
    timer: String,
}

static KNOWN_FILES: LazyLock<Vec<KnownFile>> =
    LazyLock::new(|| super::shipped::rows(include_str!("upstream_timings.csv")));

/// `None` for any other file.
pub fn conditions(timing_file: Digest) -> Option<Conditions> {
    let sha256 = timing_file.hex();
    let known = KNOWN_FILES.iter().find(|file| file.sha256 == sha256)?;
    Some(Conditions {
        as_written: true,
        l2_cache: Some(known.l2_cache),
        warmups: Some(known.warmups),
        timer: Some(known.timer.clone()),
        ..Conditions::default()
    })
}
