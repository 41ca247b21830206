//! kernlake turns KernelBench's baseline timings into a ranked Parquet dataset and canonical
//! manifests.
//!
//! Its interface is the `kernlake` command and the files that it writes, which the README describes.
//! The library offers only that command's entry point, [`main`].

// A module uses only those of the groups above its own.
mod digest;
mod error;
mod finding;
mod limits;
mod manifest;
mod parallel;
mod progress;
mod secrets;
mod text;
mod words;

mod declarations;
mod problem;
mod source;
mod store;
mod tables;
mod timing;

mod dataset;

mod engine;

mod analysis;
mod pipeline;
mod publish;
mod verify;

mod cli;

pub use cli::main;
