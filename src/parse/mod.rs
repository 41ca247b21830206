//! Users' files to values: timing files, modules and evaluation results.

pub mod eval;
pub mod module;
pub mod timing;
pub mod toml_file;
