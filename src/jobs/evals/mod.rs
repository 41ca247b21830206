//! Brings a folder of experiments into the dataset. One bad experiment does not stop the others.

mod error;
mod experiment;
mod folders;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Serialize;

use self::error::EvalsError;
use self::experiment::Ingest;
use super::source_report::error_message;
use super::{RunOptions, commit_and_refresh};
use crate::analysis::score::fit::Allowed;
use crate::analysis::score::results::{RESULTS_FILE, Stated};
use crate::base::error::{Error, Result};
use crate::base::words::count;
use crate::dataset::transaction::Staged;
use crate::dataset::{Dataset, Draft, EvalSource, Snapshot, select};
use crate::engine::Engine;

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

#[derive(Clone, Copy, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Added,
    Replaced,
    #[default]
    Unchanged,
    /// Its results file holds no sample yet.
    Waiting,
    Failed,
}

#[derive(Default, Serialize)]
pub struct ExperimentReport {
    pub experiment: String,
    pub outcome: Outcome,
    pub levels: Vec<String>,
    pub samples: usize,
    pub warnings: Vec<String>,
    #[serde(serialize_with = "error_message")]
    pub error: Option<Error>,
}

#[derive(Serialize)]
pub struct EvalsReport {
    pub name: String,
    pub changed: bool,
    pub snapshot: u64,
    pub experiments: Vec<ExperimentReport>,
    pub notices: Vec<String>,
}

impl EvalJob {
    /// The folder as the dataset has it, if the name is free for it.
    fn stored(&self, head: &Snapshot, name: &str, origin: String) -> Result<EvalSource> {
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

pub async fn ingest(dataset: &Dataset, job: &EvalJob, options: &RunOptions) -> Result<EvalsReport> {
    let root = folders::root(&job.path)?;
    let (name, found) = (
        job.name.clone().unwrap_or_else(|| folders::own_name(&root)),
        folders::find(&root),
    );
    if found.experiments.is_empty() && !found.has_begun && found.unreadable.is_empty() {
        let skipped: String = found
            .notices
            .iter()
            .map(|notice| format!("; {notice}"))
            .collect();
        return Err(EvalsError::NoResults {
            path: job.path.clone(),
            skipped,
        }
        .into());
    }
    let target = if options.dry_run {
        dataset.rehearsal()?
    } else {
        dataset.clone()
    };
    let mut last_draft: Option<Draft> = None;
    let outcome = commit_and_refresh(&target, async |transaction| {
        let draft = transaction.draft();
        if let Some(overtaken) = last_draft.replace(draft.clone()) {
            overtaken.discard().await;
        }
        let head = transaction.existing_head()?;
        let mut state = job.stored(head, &name, root.display().to_string())?;
        let engine = Engine::new(dataset.clone(), head.clone(), &options.for_engine()).await?;
        let against = select::host(dataset, &engine.snapshot, &job.against).await?;
        let mut ingest = Ingest {
            engine: &engine,
            draft: &draft,
            job,
            source: &name,
            against,
            is_strict: options.strict,
            may_shrink: options.replace,
            baselines: HashMap::new(),
        };
        let (mut reports, mut written) = (Vec::new(), 0);
        options.progress.step(
            format!(
                "{name}: scoring {}",
                count(found.experiments.len(), "experiment")
            ),
            found.experiments.len(),
        );
        for (experiment, folder) in &found.experiments {
            let mut report = ExperimentReport {
                experiment: experiment.clone(),
                ..Default::default()
            };
            match ingest
                .experiment(folder, state.experiments.get(experiment), &mut report)
                .await
            {
                Ok(None) => {}
                Ok(Some(stored)) => {
                    state.experiments.insert(experiment.clone(), stored);
                    written += 1;
                }
                Err(error) => (report.outcome, report.error) = (Outcome::Failed, Some(error)),
            }
            reports.push(report);
            options.progress.advance();
        }
        let is_changed = !state.experiments.is_empty() && head.evals.get(&name) != Some(&state);
        if !is_changed || options.dry_run {
            draft.discard().await;
            return Ok((Staged::Nothing, (reports, is_changed)));
        }
        let mut change =
            transaction.change(format!("{name}: scored {}", count(written, "experiment")));
        change.next.evals.insert(name.clone(), state);
        change.drafts.push(draft);
        Ok((Staged::Commit(change), (reports, true)))
    })
    .await?;
    let (mut experiments, changed) = outcome.result;
    let unreadable = |(experiment, error)| ExperimentReport {
        experiment,
        outcome: Outcome::Failed,
        error: Some(error),
        ..Default::default()
    };
    experiments.extend(found.unreadable.into_iter().map(unreadable));
    Ok(EvalsReport {
        name,
        changed,
        snapshot: outcome.snapshot,
        experiments,
        notices: found.notices,
    })
}
