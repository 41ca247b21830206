//! Brings one source up to date: fetches what is missing, then derives whatever is new or stale.

use super::error::RunError;
use super::fetch::Fetched;
use super::update::SourceUpdate;
use crate::base::error::Result;
use crate::dataset::packs::Packs;
use crate::dataset::{SeenTip, SourceState};
use crate::derive::{self, ModuleCache};
use crate::model::finding::{Code, Finding};
use crate::source::Source;
use crate::tables::Table;

impl SourceUpdate<'_> {
    /// An error in the report beside a state means that the state is whole but lacks older revisions.
    pub async fn run(mut self, source: Option<&dyn Source>) -> Result<SourceState> {
        if self.state.rules_version > derive::RULES_VERSION {
            return Err(RunError::NewerRules.into());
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
        let stored = Vec::from_iter(self.state.stored_revisions());
        let stored_packs = self.draft.dataset().files(&stored, Table::Packs).await?;
        let packs = Packs::from_iter(stored_packs.into_iter().chain(fetched.packs.clone()));
        self.derive_all(&fetched, &packs, &mut modules).await?;
        if fetched.tip.is_none()
            && self.state.tip_modules.is_none()
            && self.state.head().is_some_and(|head| !head.lacks_files)
        {
            fetched.tip = self.head_files().await?;
        }
        if let Some(tip) = &fetched.tip {
            let finding = derive::set_tip(
                self.draft,
                &mut modules,
                &self.report.name,
                &mut self.state,
                &packs,
                tip,
            )
            .await?;
            if let Some(finding) = finding.filter(|finding| !self.report.findings.contains(finding))
            {
                self.report.findings.push(finding);
            }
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
            .extend(unreadable.map(|finding| format!("still unreadable: {}", finding.line())));
    }
}
