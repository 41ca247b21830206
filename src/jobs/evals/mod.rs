//! Brings a folder of experiments into the dataset. One bad experiment does not stop the others.

mod error;
mod experiment;
mod folders;
mod job;
mod report;

use std::collections::HashMap;

use self::error::EvalsError;
use self::experiment::Ingest;
pub use self::job::EvalJob;
use self::report::ExperimentReport;
pub use self::report::{EvalsReport, Outcome};
use super::commit::commit_and_refresh;
use super::options::RunOptions;
use crate::base::error::Result;
use crate::base::words::count;
use crate::dataset::transaction::Staged;
use crate::dataset::{Dataset, Draft, select};
use crate::engine::Engine;

pub async fn ingest(dataset: &Dataset, job: &EvalJob, options: &RunOptions) -> Result<EvalsReport> {
    let root = folders::root(&job.path)?;
    let name = job.name.clone().unwrap_or_else(|| folders::own_name(&root));
    let found = folders::find(&root);
    if found.experiments.is_empty() && !found.has_begun && found.unreadable.is_empty() {
        let notices = found.notices.iter().map(|notice| format!("; {notice}"));
        let (path, skipped) = (job.path.clone(), notices.collect());
        return Err(EvalsError::NoResults { path, skipped }.into());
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
        let total = found.experiments.len();
        let doing = format!("{name}: scoring {}", count(total, "experiment"));
        options.progress.step(doing, total);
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
