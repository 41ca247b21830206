//! The manifests of the modules that drifted runs were timed on.
//!
//! A revision's own manifests describe its own modules. An older module is read again from the kept bytes.

use std::collections::HashMap;

use super::lookups::Cited;
use crate::base::digest::Digest;
use crate::base::error::{Context, Result};
use crate::dataset::packs::{Packs, RevisionFiles};
use crate::dataset::{Dataset, SourceState};
use crate::manifest::Problem;
use crate::model::conditions::Precision;
use crate::model::layout::{FileKind, module_of};
use crate::model::workload::Workload;
use crate::parse::module;
use crate::tables::RunRows;
use crate::tables::columns::cell;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    level: String,
    problem: String,
    module_digest: String,
    recorded_revision: Option<String>,
}

impl Key {
    fn of(rows: &RunRows<'_>, row: usize) -> Self {
        let (level, problem, _) = rows.problem(row);
        Self {
            level: level.into(),
            problem: problem.into(),
            module_digest: cell(rows.timed_module_digest, row)
                .unwrap_or_default()
                .into(),
            recorded_revision: cell(rows.recorded_revision, row).map(Into::into),
        }
    }
}

struct TimedModule {
    path: String,
    digest: Digest,
    size: u64,
    revision: String,
    /// `None` unless the revision is a commit of a repository that manifests cite.
    repository: Option<String>,
    workload: Workload,
}

/// Those of one source.
#[derive(Default)]
pub struct TimedModules {
    /// `None` for one that the dataset no longer has, or that cannot be read.
    modules: HashMap<Key, Option<TimedModule>>,
    /// By revision.
    files: HashMap<String, RevisionFiles>,
}

impl TimedModules {
    /// `None` if the run's module is unknown or unreadable.
    pub async fn cite(
        &mut self,
        dataset: &Dataset,
        state: &SourceState,
        rows: &RunRows<'_>,
        row: usize,
    ) -> Result<Option<Cited>> {
        let key = Key::of(rows, row);
        if !self.modules.contains_key(&key) {
            let found = self.search(dataset, state, &key).await?;
            self.modules.insert(key.clone(), found);
        }
        let module = self.modules[&key].as_ref();
        module.map(|module| module.cite(rows, row)).transpose()
    }

    /// Looks in the revision that recorded the run, and then from the oldest.
    async fn search(
        &mut self,
        dataset: &Dataset,
        state: &SourceState,
        key: &Key,
    ) -> Result<Option<TimedModule>> {
        let Ok(digest) = key.module_digest.parse::<Digest>() else {
            return Ok(None);
        };
        let stored = || state.stored_revisions();
        let recording =
            stored().find(|revision| Some(&revision.id) == key.recorded_revision.as_ref());
        for revision in recording.into_iter().chain(stored()) {
            if !self.files.contains_key(&revision.id) {
                self.files.insert(
                    revision.id.clone(),
                    RevisionFiles::of_revision(dataset, revision).await?,
                );
            }
            let kept = &self.files[&revision.id];
            let found = kept.of_kind(FileKind::Module).find(|file| {
                file.digest == Some(digest)
                    && file.pack.is_some()
                    && module_of(&file.file) == Some((&key.level, &key.problem))
            });
            let Some(file) = found else { continue };
            let packs = Packs::of_revisions(dataset, &[revision]).await?;
            let contents = packs.load(dataset, [file]).await?;
            let mut readings = module::read_all(&[contents.bytes(file)?.unwrap_or_default()])
                .context("cannot read a module")?;
            let Some(Ok(workload)) = readings.pop().map(|reading| reading.workload) else {
                return Ok(None);
            };
            let repository = dataset.declarations_of(revision).await?.repository;
            return Ok(Some(TimedModule {
                path: file.file.clone(),
                digest,
                size: file.size,
                revision: revision.id.clone(),
                repository: repository.filter(|_| revision.is_in_git),
                workload,
            }));
        }
        Ok(None)
    }
}

impl TimedModule {
    fn cite(&self, rows: &RunRows<'_>, row: usize) -> Result<Cited> {
        let (level, file_name, precision) = rows.problem(row);
        let precision = precision.and_then(|name| Precision::as_written(name).dtype());
        let workload = self.workload.in_precision(precision);
        let problem = Problem {
            level,
            file_name,
            path: &self.path,
            module_digest: self.digest,
            module_bytes: self.size as i64,
            commit: self.repository.as_deref().zip(Some(&*self.revision)),
            precision,
            workload: &workload,
        };
        let operation = problem.operation();
        Ok(Cited {
            workload: problem.case(operation.digest).into(),
            implementation: problem
                .implementation(operation.digest, rows.mode(row)?)
                .into(),
            operation: operation.into(),
            cast_to: precision
                .filter(|_| workload != self.workload)
                .map(|dtype| dtype.name().into()),
        })
    }
}
