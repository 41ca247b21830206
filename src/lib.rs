//! kernlake turns KernelBench's baseline timings into a ranked Parquet dataset and canonical
//! manifests.
//!
//! Its interface is the `kernlake` command and the files that it writes, which the README describes.
//! The library offers only that command's entry point, [`main`].

// Each stage imports only those before it, which `tests/it/layers.rs` checks.
mod base;

mod model;

mod manifest;

mod source;

mod parse;

mod store;

mod tables;

mod dataset;

mod engine;

mod derive;

mod analysis;

mod publish;

mod jobs;

mod cli;

pub use cli::main;
