//! The switches that apply to every source of a run.

use super::reapply::Reapply;
use crate::base::progress::Progress;
use crate::engine;

#[derive(Clone, Default)]
pub struct RunOptions {
    pub latest_only: bool,
    pub dry_run: bool,
    pub strict: bool,
    pub keep_going: bool,
    pub no_manifests: bool,
    pub reapply: Option<Reapply>,
    /// Whether a folder with fewer results may replace a stored experiment.
    pub replace: bool,
    pub assume_fp32: bool,
    pub progress: Progress,
}

impl RunOptions {
    pub fn for_engine(&self) -> engine::Options {
        engine::Options {
            assume_fp32: self.assume_fp32,
            ..engine::Options::default()
        }
    }
}
