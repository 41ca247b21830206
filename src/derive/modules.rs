//! Reads a revision's modules, each distinct one only once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::base::digest::Digest;
use crate::base::error::{Context, Result};
use crate::base::limits;
use crate::dataset::Dataset;
use crate::dataset::packs::{Packs, RevisionFiles};
use crate::model::layout::FileKind;
use crate::model::workload::Workload;
use crate::parse::module;
use crate::parse::module::Unreadable;
use crate::tables::rows::FileRow;

/// What a module's bytes say, with the texts that tables have for it.
pub struct ModuleFacts {
    pub workload: Result<Workload, Unreadable>,
    /// `None`, like the next, for a module that was too large to keep.
    pub digest: Option<String>,
    pub code_digest: Option<String>,
    pub inputs: Option<String>,
}

impl ModuleFacts {
    fn too_large() -> Self {
        let cause = format!("the module {}", limits::too_large(limits::MODULE_BYTES));
        Self {
            workload: Err(Unreadable { line: None, cause }),
            digest: None,
            code_digest: None,
            inputs: None,
        }
    }
}

/// Most modules are the same from one revision to the next.
#[derive(Default)]
pub struct ModuleCache {
    facts: HashMap<Digest, Arc<ModuleFacts>>,
}

impl ModuleCache {
    pub async fn read<'a>(
        &mut self,
        dataset: &Dataset,
        packs: &Packs,
        kept: &'a RevisionFiles,
    ) -> Result<Vec<(&'a FileRow, Arc<ModuleFacts>)>> {
        let mut seen = HashSet::new();
        let files = || {
            kept.of_kind(FileKind::Module)
                .chain(kept.of_kind(FileKind::TimedModule))
        };
        let modules = files().filter_map(|file| Some((file, file.digest?)));
        let unread: Vec<_> = modules
            .filter(|(_, digest)| !self.facts.contains_key(digest) && seen.insert(*digest))
            .collect();
        let loaded = packs
            .load(dataset, unread.iter().map(|(file, _)| *file))
            .await?;
        let sources = unread
            .iter()
            .map(|(file, _)| Ok(loaded.bytes(file)?.unwrap_or_default()));
        let readings = module::read_all(&sources.collect::<Result<Vec<_>>>()?)
            .context("cannot read the modules")?;
        for ((_, digest), reading) in unread.into_iter().zip(readings) {
            let facts = ModuleFacts {
                digest: Some(digest.to_string()),
                code_digest: Some(reading.code_digest.to_string()),
                inputs: reading.workload.as_ref().ok().map(Workload::signature),
                workload: reading.workload,
            };
            self.facts.insert(digest, Arc::new(facts));
        }

        let facts = |file: &FileRow| match file.digest.and_then(|digest| self.facts.get(&digest)) {
            Some(facts) => facts.clone(),
            None => Arc::new(ModuleFacts::too_large()),
        };
        Ok(files().map(|file| (file, facts(file))).collect())
    }
}
