//! What a run is asked to do with one folder of experiments.

use std::path::PathBuf;

use super::error::EvalsError;
use crate::analysis::score::fit::Allowed;
use crate::analysis::score::results::Stated;
use crate::base::error::Result;
use crate::dataset::{EvalSource, Snapshot};

#[derive(Debug, Clone, Default)]
pub struct EvalJob {
    pub path: PathBuf,
    pub name: Option<String>,
    /// `[SOURCE:]HOST[@REV]`.
    pub against: String,
    pub model: Option<String>,
    pub stated: Stated,
    pub allowed: Allowed,
}

impl EvalJob {
    /// The folder as the dataset has it, if the name is free for it.
    pub(super) fn stored(&self, head: &Snapshot, name: &str, origin: String) -> Result<EvalSource> {
        if name.trim().is_empty() {
            return Err(EvalsError::EmptyName.into());
        }
        if head.sources.contains_key(name) {
            return Err(EvalsError::NameOfTimings { name: name.into() }.into());
        }
        match head.evals.get(name) {
            Some(stored) if self.name.is_none() && stored.origin != origin => {
                Err(EvalsError::NameTaken {
                    name: name.into(),
                    stored: stored.origin.clone(),
                    origin,
                }
                .into())
            }
            stored => Ok(EvalSource {
                origin,
                ..stored.cloned().unwrap_or_default()
            }),
        }
    }
}
