//! Derives each revision of a source that is new or stale, and judges the new ones.

use std::collections::HashMap;
use std::sync::Arc;

use super::error::RunError;
use super::fetch::Fetched;
use super::plan::{Step, plan};
use super::update::SourceUpdate;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::words::{self, count};
use crate::dataset::compact::{self, Effort};
use crate::dataset::packs::{Packs, RevisionFiles};
use crate::dataset::{Revision, SourceState};
use crate::derive::{self, Derivation, Deriver, ModuleCache, Relatives, Replacements};
use crate::model::declarations::Declarations;
use crate::model::finding::{Code, Finding, Severity};
use crate::model::history;
use crate::model::measurement::SharedIds;
use crate::tables::Table;

/// What deriving one revision hands on to the next.
struct Work<'a> {
    /// The source before any of it.
    before: &'a SourceState,
    deriver: Deriver<'a>,
    done: Vec<Revision>,
    /// By their digests.
    declarations: HashMap<Digest, Arc<Declarations>>,
    shared_ids: Arc<SharedIds>,
    replacements: Replacements,
}

impl SourceUpdate<'_> {
    pub(super) async fn derive_all(
        &mut self,
        fetched: &Fetched,
        packs: &Packs,
        modules: &mut ModuleCache,
    ) -> Result<()> {
        let before = self.state.clone();
        let corrected = match self
            .options
            .reapply
            .as_ref()
            .filter(|_| !self.job.is_only_upgraded)
        {
            Some(reapply) => {
                reapply
                    .correct(self.draft.dataset(), self.job, &before)
                    .await?
            }
            None => None,
        };
        let steps = plan(
            &before,
            |id| fetched.revisions.contains_key(id),
            corrected.as_ref(),
        );
        self.tell_of_uncorrected(&steps);
        let changed = Vec::from_iter(steps.iter().filter(|step| !step.is_unchanged()));
        let doing = match changed[..] {
            [] => {
                self.set_revisions(steps.iter().filter_map(Step::unchanged).collect());
                return Ok(());
            }
            [only] => words::short(&only.commit.id).to_owned(),
            _ => count(changed.len(), "revision"),
        };
        self.options.progress.step(
            format!("{}: ranking {doing}", self.report.name),
            changed.len(),
        );

        let mut work = Work {
            before: &before,
            deriver: Deriver::new(self.draft, &before, packs.clone(), modules).await?,
            done: Vec::new(),
            declarations: HashMap::new(),
            shared_ids: Arc::new(before.shared_ids.clone()),
            replacements: Replacements::default(),
        };
        for step in &steps {
            let revision = match step.unchanged() {
                Some(unchanged) => unchanged,
                None => self.derive(step, fetched, &mut work).await?,
            };
            work.done.push(revision);
        }
        self.set_revisions(work.done);
        self.state.set_partition(&work.deriver.finish().await?);
        // Format 2 listed it here.
        self.state.tables.0.remove(&Table::FileVersions);
        if changed
            .iter()
            .any(|step| step.stored.is_some_and(|stored| stored.contents.is_some()))
        {
            compact::compact(self.draft, &mut self.state, Effort::Least).await?;
        }
        derive::follow_measurements(self.draft, &mut self.state, &self.report.revisions_rebuilt)
            .await
    }

    fn tell_of_uncorrected(&mut self, steps: &[Step<'_>]) {
        let is_stuck = |step: &&Step<'_>| {
            step.is_reapplied
                && step.stored.is_some_and(|stored| stored.lacks_files)
                && step.is_unchanged()
        };
        let stuck = words::some_of(
            steps
                .iter()
                .filter(is_stuck)
                .map(|step| words::short(&step.commit.id)),
            4,
        );
        if !stuck.is_empty() {
            self.report.notices.push(format!(
                "--reapply cannot correct {stuck}, whose stored files were lost"
            ));
        }
    }

    fn set_revisions(&mut self, mut revisions: Vec<Revision>) {
        revisions.sort_by_key(|revision| (!revision.on_head, revision.seq));
        self.state.revisions = revisions;
    }

    async fn declarations(
        &self,
        step: &Step<'_>,
        work: &mut Work<'_>,
    ) -> Result<Arc<Declarations>> {
        if let Some(known) = work.declarations.get(&step.declarations) {
            return Ok(known.clone());
        }
        let declarations = Arc::new(match (step.corrected, step.declared_as) {
            (Some(corrected), _) => corrected.clone(),
            (None, Some(revision)) => self.draft.dataset().declarations_of(revision).await?,
            (None, None) => self.state.declarations_today(),
        });
        work.declarations
            .insert(step.declarations, declarations.clone());
        Ok(declarations)
    }

    async fn derive(
        &mut self,
        step: &Step<'_>,
        fetched: &Fetched,
        work: &mut Work<'_>,
    ) -> Result<Revision> {
        let (dataset, id) = (self.draft.dataset(), &step.commit.id);
        let kept = match (fetched.revisions.get(id), step.stored) {
            (Some(files), _) => files.clone(),
            (None, Some(stored)) => RevisionFiles::of_revision(dataset, stored).await?,
            (None, None) => return Err(RunError::NotFetched { id: id.clone() }.into()),
        };
        // Of the files as the source had them, so that it can be told whether they have changed.
        let content = step
            .stored
            .map_or_else(|| kept.content(), |stored| stored.content);
        let derivation = Derivation {
            source: self.report.name.clone(),
            commit: step.commit.clone(),
            declarations: self.declarations(step, work).await?,
            declared: step.declarations,
            keeps_format_1_conditions: step.keeps_format_1_conditions,
            follows_forgotten: work
                .before
                .forgotten_parents
                .iter()
                .any(|parent| step.commit.parents.contains(&parent.id)),
            shared_ids: work.shared_ids.clone(),
        };
        let cites_commit = derivation.repository().is_some();
        let mut relatives = Relatives {
            state: work.before,
            earlier: &work.done,
            stored: step.stored,
            former_head: None,
        };
        relatives.former_head = self.former_head(step).and_then(|id| relatives.find(id));
        let former_head = relatives.former_head.map(|revision| revision.id.clone());
        let outcome = work.deriver.derive(derivation, kept, &relatives).await?;

        let derived = &outcome.derived;
        let is_head = self.state.history.head().is_some_and(|head| head.id == *id);
        if step.stored.is_none() && (is_head || self.options.strict) {
            self.judge(step, is_head, &derived.sorted_findings())?;
        }
        self.report
            .add_revision(derived, step.stored.is_none(), is_head);
        if let Some(stored) = step.stored.filter(|_| self.options.reapply.is_some()) {
            let replaced = work
                .replacements
                .between(dataset, &mut work.deriver, stored, derived)
                .await?;
            self.report.add_replaced(id, replaced);
        }
        self.options.progress.advance();
        Ok(Revision {
            originals: outcome.originals,
            former_head,
            draws_on: outcome.draws_on,
            is_squash: outcome.is_squash,
            contents: Some(outcome.contents),
            cites_commit,
            ..step.revision(content, derived.counts())
        })
    }

    /// The head that a rewrite had just taken off the branch when a revision came in.
    fn former_head<'s>(&'s self, step: &Step<'s>) -> Option<&'s str> {
        let id = match step.stored {
            Some(stored) => stored.former_head.as_ref()?,
            None => &self.last_head.as_ref()?.id,
        };
        let is_on_branch = self
            .state
            .history
            .commits
            .iter()
            .rev()
            .any(|commit| commit.id == *id);
        (!is_on_branch).then_some(id)
    }

    /// Judges a revision that the dataset did not have. What was history before the last run is accepted as it is.
    fn judge(&mut self, step: &Step<'_>, is_head: bool, findings: &[Finding]) -> Result<()> {
        let errors = || {
            findings
                .iter()
                .filter(|finding| finding.code.severity() == Severity::Error)
        };
        let first_error = errors()
            .next()
            .filter(|_| is_head && !self.options.keep_going);
        let revision = words::short(&step.commit.id);
        if let Some(error) = first_error
            && errors().any(|finding| finding.code == Code::NoUsableMean)
        {
            return Err(RunError::NoUsableMean {
                finding: error.line(),
                revision: revision.into(),
            }
            .into());
        }
        let warnings = findings
            .iter()
            .filter(|finding| finding.code.severity() <= Severity::Warning)
            .count();
        if self.options.strict
            && warnings > 0
            && (is_head || self.follows_the_last_run(&step.commit.id))
        {
            self.report.findings = findings.to_vec();
            return Err(RunError::Strict {
                warnings: count(warnings, "warning"),
                revision: revision.into(),
            }
            .into());
        }
        if let Some(error) = first_error {
            self.report.error = Some(
                RunError::HeldBack {
                    finding: error.line(),
                }
                .into(),
            );
        }
        Ok(())
    }

    fn follows_the_last_run(&self, id: &str) -> bool {
        let Some(last_head) = &self.last_head else {
            return false;
        };
        let off_head = self
            .state
            .revisions
            .iter()
            .map(Revision::commit)
            .collect::<Vec<_>>();
        id != last_head.id
            && !history::ancestors(
                last_head,
                self.state.history.commits.iter().chain(&off_head),
            )
            .contains(id)
    }
}
