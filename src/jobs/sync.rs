//! Brings one source up to date: fetches what is missing, then derives whatever is new or stale.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::fetch::Fetched;
use super::plan::{Step, plan};
use super::{RunOptions, SourceJob};
use crate::base::error::{Error, Result, failed};
use crate::base::words;
use crate::base::words::count;
use crate::dataset::packs::RevisionFiles;
use crate::dataset::{Counts, Draft, Revision, SeenTip, SourceState};
use crate::derive;
use crate::derive::{Ancestry, Derivation, FileVersions, ModuleCache, stand_ins};
use crate::model::conditions::Difference;
use crate::model::finding::{Code, Finding, Severity};
use crate::model::history::{self, Commit};
use crate::model::layout::FileKind;
use crate::source::Source;
use crate::tables::Table;
use crate::tables::rows::FileRow;

/// What a run did to one source, or would do.
#[derive(Debug, Clone, Default, Serialize)]
pub struct SourceReport {
    pub name: String,
    pub head: Option<String>,
    pub observed_at: Option<DateTime<Utc>>,
    /// Of the head.
    pub counts: Counts,
    pub changed: bool,
    pub revisions_added: Vec<String>,
    pub revisions_rebuilt: Vec<String>,
    pub revisions_held: usize,
    /// Of the head, if this run derived it.
    pub findings: Vec<Finding>,
    /// How many errors and warnings of each code the other revisions that it derived have.
    pub older_findings: BTreeMap<Code, usize>,
    pub notices: Vec<String>,
    pub replaced: Vec<Replaced>,
    #[serde(skip)]
    pub seen_tip: Option<SeenTip>,
    /// Whether this was one step of a long backfill, and more are to come.
    #[serde(skip)]
    pub has_more: bool,
    #[serde(serialize_with = "error_message")]
    pub error: Option<Error>,
}

impl SourceReport {
    /// Takes in the next step of a backfill.
    pub fn add_step(&mut self, step: Self) {
        if step.head.is_some() {
            (self.head, self.observed_at, self.counts) = (step.head, step.observed_at, step.counts);
            self.revisions_held = step.revisions_held;
        }
        for (code, number) in step.older_findings {
            *self.older_findings.entry(code).or_default() += number;
        }
        let is_first_time = |id: &String| {
            !self.revisions_added.contains(id) && !self.revisions_rebuilt.contains(id)
        };
        let rebuilt: Vec<String> = step
            .revisions_rebuilt
            .into_iter()
            .filter(is_first_time)
            .collect();
        self.revisions_rebuilt.extend(rebuilt);
        self.revisions_added.extend(step.revisions_added);
        self.notices.extend(step.notices);
        self.notices.dedup();
        self.replaced.extend(step.replaced);
        self.changed |= step.changed;
        (self.findings, self.seen_tip, self.has_more, self.error) =
            (step.findings, step.seen_tip, step.has_more, step.error);
    }
}

pub(super) fn error_message<S: serde::Serializer>(
    error: &Option<Error>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    error
        .as_ref()
        .map(|error| crate::base::secrets::redact(&error.to_string()))
        .serialize(serializer)
}

/// A value that `--reapply` took from some of a host's runs.
#[derive(Debug, Clone, Serialize)]
pub struct Replaced {
    pub host: String,
    #[serde(flatten)]
    pub difference: Difference,
    pub runs: u64,
    pub first_revision: String,
    pub last_revision: String,
}

pub struct SourceUpdate<'a> {
    pub job: &'a SourceJob,
    pub options: &'a RunOptions,
    pub draft: &'a Draft,
    pub state: SourceState,
    pub seen_tip: Option<&'a SeenTip>,
    /// The source's head before this run.
    pub last_head: Option<Commit>,
    pub report: &'a mut SourceReport,
}

/// What deriving one revision hands on to the next.
struct Derivations<'a> {
    steps: &'a [Step<'a>],
    done: Vec<Revision>,
    versions: FileVersions,
}

impl SourceUpdate<'_> {
    /// An error in the report beside a state means that the state is whole but lacks older revisions.
    pub async fn run(mut self, source: Option<&dyn Source>) -> Result<SourceState> {
        if self.state.rules_version > derive::RULES_VERSION {
            return Err(failed!(
                "a newer kernlake derived it, by rules that this one lacks; upgrade kernlake"
            ));
        }
        if self.state.rules_version < derive::RECORDS_NEWS_SINCE {
            self.state.shown_until = self
                .state
                .revisions
                .iter()
                .map(|revision| revision.ingested_at)
                .max();
        }
        let mut fetched = match source {
            Some(source) => self.fetch(source).await?,
            None => Fetched::default(),
        };
        let mut modules = ModuleCache::default();
        self.derive_all(&fetched, &mut modules).await?;
        if fetched.tip.is_none()
            && self.state.tip_modules.is_none()
            && self.state.head().is_some_and(|head| !head.lacks_files)
        {
            fetched.tip = self.head_files().await?.map(Arc::new);
        }
        if let Some(tip) = &fetched.tip {
            derive::set_tip(
                self.draft,
                &mut modules,
                (&self.report.name, &mut self.state),
                tip,
            )
            .await?;
        }
        self.state.rules_version = derive::RULES_VERSION;

        self.report.seen_tip = fetched
            .tip_commit
            .map(|commit| SeenTip::new(commit, &self.state));
        if let Some(head) = self.state.head() {
            self.report.head = Some(head.id.clone());
            self.report.observed_at = Some(head.observed_at);
            self.report.counts = head.counts;
        }
        self.report.revisions_held = self.state.revisions.len();
        self.tell_of_files_still_held_back().await;
        Ok(self.state)
    }

    /// A retry finds nothing new, and must not look as if all were well.
    async fn tell_of_files_still_held_back(&mut self) {
        let is_untouched =
            self.report.revisions_added.is_empty() && self.report.revisions_rebuilt.is_empty();
        let Some(head) = self.state.head().filter(|_| is_untouched) else {
            return;
        };
        // Damage to the dataset is for `verify` to tell of.
        let findings: Vec<Finding> = self
            .draft
            .dataset()
            .rows_at(head, Table::Findings)
            .await
            .unwrap_or_default();
        let unreadable = findings
            .iter()
            .filter(|finding| finding.code == Code::UnreadableFile);
        self.report
            .notices
            .extend(unreadable.map(|finding| format!("still held back: {}", finding.line())));
    }

    async fn derive_all(&mut self, fetched: &Fetched, modules: &mut ModuleCache) -> Result<()> {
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
        self.report
            .notices
            .extend((!stuck.is_empty()).then(|| {
                format!("--reapply cannot correct {stuck}, whose stored files were lost")
            }));
        if steps.iter().all(Step::is_unchanged) {
            self.set_revisions(steps.iter().filter_map(Step::unchanged).collect());
            return Ok(());
        }
        let versions = FileVersions::load(self.draft.dataset(), &before).await?;
        let mut derivations = Derivations {
            steps: &steps,
            done: Vec::new(),
            versions,
        };
        for step in &steps {
            let revision = match step.unchanged() {
                Some(unchanged) => unchanged,
                None => {
                    self.derive(step, fetched, &mut derivations, modules)
                        .await?
                }
            };
            derivations.done.push(revision);
        }
        self.state.tables.set(
            Table::FileVersions,
            derivations.versions.save(self.draft).await?,
        );
        self.set_revisions(derivations.done);
        derive::follow_measurements(self.draft, &mut self.state, &self.report.revisions_rebuilt)
            .await
    }

    fn set_revisions(&mut self, mut revisions: Vec<Revision>) {
        revisions.sort_by_key(|revision| (!revision.on_head, revision.seq));
        self.state.revisions = revisions;
    }

    async fn derive(
        &mut self,
        step: &Step<'_>,
        fetched: &Fetched,
        derivations: &mut Derivations<'_>,
        modules: &mut ModuleCache,
    ) -> Result<Revision> {
        let (dataset, id) = (self.draft.dataset(), &step.commit.id);
        let kept = match (fetched.revisions.get(id), step.stored) {
            (Some(files), _) => files.clone(),
            (None, Some(stored)) => Arc::new(RevisionFiles::of_revision(dataset, stored).await?),
            (None, None) => return Err(failed!("the files of {id} were not fetched")),
        };
        let declarations = match (step.corrected, step.declared_as) {
            (Some(corrected), _) => corrected.clone(),
            (None, Some(revision)) => dataset
                .partition(&revision.partition)
                .await?
                .declarations
                .clone(),
            (None, None) => self.state.declarations_today(),
        };
        // Of the files as the source had them, so that it can be told whether they have changed.
        let content = step
            .stored
            .map_or_else(|| kept.content(), |stored| stored.content);
        let mut kept = Arc::unwrap_or_clone(kept);
        let former_head = self.former_head(step, &derivations.done);
        let former_id = former_head.map(|revision| revision.id.clone());
        let mut parents = Vec::new();
        if step.stored.is_none() {
            for parent in self
                .stored_parents(step, &derivations.done)
                .into_iter()
                .chain(former_head)
            {
                parents.push(RevisionFiles::of_revision(dataset, parent).await?);
            }
            stand_ins::keep_host_names(&mut kept, &parents);
        }
        // Only deriving shows which files are unreadable and which modules are named, so seldom it takes a second go.
        let mut may_stand_in = true;
        let (derived, originals) = loop {
            let ancestry = self.ancestry(step, &kept, derivations).await?;
            derivations
                .versions
                .add(id, kept.of_kind(FileKind::Timing), ancestry.parents());
            let originals = ancestry.originals();
            let derivation = Derivation {
                source: self.report.name.clone(),
                commit: step.commit.clone(),
                declarations: declarations.clone(),
                keeps_format_1_conditions: step.keeps_format_1_conditions,
                kept: Arc::new(kept.clone()),
                ancestry,
                draft: self.draft.clone(),
            };
            let derived = derivation.run(modules, &self.options.progress).await?;
            if std::mem::take(&mut may_stand_in) {
                let is_held = step.stored.is_none()
                    && stand_ins::hold_back(&mut kept, &derived.findings, &parents);
                let earlier = derivations
                    .done
                    .iter()
                    .rev()
                    .chain(&self.state.forgotten_parents);
                let wanted = derived.unseen_modules.clone();
                if stand_ins::add_timed_modules(dataset, &mut kept, wanted, earlier).await?
                    || is_held
                {
                    continue;
                }
            }
            break (derived, originals);
        };
        let revision = Revision {
            originals,
            former_head: former_id,
            ..step.revision(content, derived.counts, derived.partition)
        };

        let is_head = self.state.history.head().is_some_and(|head| head.id == *id);
        if step.stored.is_none() {
            self.judge(step, is_head, &derived.findings)?;
        }
        self.report_revision(id, step.stored.is_none(), is_head, derived.findings);
        if let Some(stored) = step.stored.filter(|_| self.options.reapply.is_some()) {
            self.report_replaced(id, derive::replaced(dataset, stored, &revision).await?);
        }
        Ok(revision)
    }

    fn stored_parents<'r>(&'r self, step: &Step<'_>, done: &'r [Revision]) -> Vec<&'r Revision> {
        let find = |id: &String| {
            self.state
                .forgotten_parents
                .iter()
                .chain(done)
                .rfind(|revision| revision.id == *id)
        };
        step.commit.parents.iter().filter_map(find).collect()
    }

    /// What a rewrite replaced may have had some of a revision's timings, files and names first.
    fn former_head<'r>(&'r self, step: &Step<'_>, done: &'r [Revision]) -> Option<&'r Revision> {
        let id = match step.stored {
            Some(stored) => stored.former_head.as_ref()?,
            None => &self.last_head.as_ref()?.id,
        };
        if self
            .state
            .history
            .commits
            .iter()
            .rev()
            .any(|commit| commit.id == *id)
        {
            return None;
        }
        self.state
            .forgotten_parents
            .iter()
            .chain(done)
            .rfind(|revision| revision.id == *id)
    }

    async fn ancestry(
        &self,
        step: &Step<'_>,
        kept: &RevisionFiles,
        derivations: &Derivations<'_>,
    ) -> Result<Ancestry> {
        let Derivations {
            steps,
            done,
            versions,
        } = derivations;
        let find = |id: &str| {
            self.state
                .forgotten_parents
                .iter()
                .chain(done)
                .rfind(|revision| revision.id == id)
        };
        let parents = self.stored_parents(step, done);
        let off_head = steps
            .iter()
            .filter(|step| !step.on_head)
            .map(|step| &step.commit);
        // Few files go back to an older version, and this walks the whole history.
        let ancestors = LazyLock::new(|| {
            history::ancestors(
                &step.commit,
                self.state.history.commits.iter().chain(off_head),
            )
        });
        let older_with = |file: &FileRow| {
            let candidates = versions
                .revisions_with(file)
                .filter(|id| ancestors.contains(id));
            candidates
                .filter_map(find)
                .max_by_key(|revision| revision.seq)
        };
        let on_head = LazyLock::new(|| self.state.history.ids());
        let original_of = |file: &FileRow| {
            let left_behind = versions
                .revisions_with(file)
                .filter(|id| *id != step.commit.id && !on_head.contains(id));
            let was_first = |other: &&Revision| {
                step.stored
                    .is_none_or(|own| other.ingested_at < own.ingested_at)
            };
            left_behind
                .filter_map(find)
                .filter(was_first)
                .max_by_key(|revision| revision.ingested_at)
        };
        let former_head = self.former_head(step, done);
        Ancestry::load(
            self.draft.dataset(),
            (&step.commit, kept),
            &parents,
            former_head,
            older_with,
            original_of,
        )
        .await
    }

    fn report_replaced(&mut self, revision: &str, found: BTreeMap<(String, Difference), u64>) {
        let listed = &mut self.report.replaced;
        for ((host, difference), runs) in found {
            match listed
                .iter_mut()
                .find(|known| known.host == host && known.difference == difference)
            {
                Some(known) => {
                    (known.runs, known.last_revision) = (known.runs + runs, revision.into())
                }
                None => {
                    let (first_revision, last_revision) = (revision.into(), revision.into());
                    listed.push(Replaced {
                        host,
                        difference,
                        runs,
                        first_revision,
                        last_revision,
                    });
                }
            }
        }
    }

    fn report_revision(&mut self, id: &str, is_new: bool, is_head: bool, findings: Vec<Finding>) {
        let report = &mut *self.report;
        let listed = if is_new {
            &mut report.revisions_added
        } else {
            &mut report.revisions_rebuilt
        };
        listed.push(id.to_owned());
        if is_head {
            report.findings = findings;
            return;
        }
        for finding in findings
            .iter()
            .filter(|finding| finding.code.severity() != Severity::Notice)
        {
            *report.older_findings.entry(finding.code).or_default() += 1;
        }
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
            return Err(failed!(
                "{}. The revision {revision} is not committed; --keep-going commits it",
                error.line()
            ));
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
            return Err(Error::Check(format!(
                "--strict stops at {} in the revision {revision}, which is not committed; a run without it takes that revision",
                count(warnings, "warning")
            )));
        }
        if let Some(error) = first_error {
            self.report.error = Some(failed!(
                "{}. It is held back, and the rest is committed; --keep-going makes that no error",
                error.line()
            ));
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
