//! Checks a dataset or an export, and reports all that is wrong, not just the first thing.

mod dataset;
mod export;
mod report;

pub use dataset::dataset;
pub use export::export;
