//! Users' files to values: timing files, modules and evaluation results.

pub mod eval;
pub mod module;
pub mod timing;
