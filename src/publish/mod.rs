//! What leaves the dataset: exports of manifests, and the HTML report.

mod export;
mod folder;
mod formats;
mod records;
pub mod report;

pub use export::{ExportJob, Exported, Format, INDEX_FILE, Index, MANIFESTS_FILE, export, write_manifests};
pub use folder::JOURNAL_FILE;
pub use formats::BUNDLE_BYTES;
pub use records::Filter;
pub use report::ReportJob;
