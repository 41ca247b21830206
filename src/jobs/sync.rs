//! Brings one source up to date: fetches what is missing, then derives whatever is new or stale.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{RunOptions, SourceJob, lineage};
use crate::base::digest::Digest;
use crate::base::error::{Error, Result, failed};
use crate::base::words::{count, short};
use crate::base::{time, words};
use crate::dataset::packs::{Packer, RevisionFiles};
use crate::dataset::{Counts, Draft, Revision, SourceState, select};
use crate::derive;
use crate::derive::{Ancestry, Derivation, ModuleCache};
use crate::model::finding::{Code, Finding, Severity};
use crate::model::history::Commit;
use crate::source::{Listing, Source};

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
    #[serde(serialize_with = "message")]
    pub error: Option<Error>,
}

fn message<S: serde::Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(|error| crate::base::secrets::redact(&error.to_string())).serialize(serializer)
}

pub struct SourceUpdate<'a> {
    pub job: &'a SourceJob,
    pub options: &'a RunOptions,
    pub draft: &'a Draft,
    pub state: SourceState,
    pub report: &'a mut SourceReport,
}

/// A revision's place in its source's history.
struct Link {
    commit: Commit,
    seq: u64,
    parent: Option<String>,
    is_root: bool,
    on_head: bool,
}

impl SourceUpdate<'_> {
    /// An error in the report beside a state means that the state is whole but lacks older revisions.
    pub async fn run(mut self, source: Option<&dyn Source>) -> Result<SourceState> {
        let fetched = match source {
            None => HashMap::new(),
            Some(source) => match source.list(self.job.rev.as_deref(), &self.state.history).await? {
                Some(listing) => self.fetch_commits(source, listing).await?,
                None => self.fetch_directory(source).await?,
            },
        };
        self.derive_all(fetched).await?;
        if let Some(head) = self.state.head() {
            self.report.head = Some(head.id.clone());
            self.report.observed_at = Some(head.observed_at);
            self.report.counts = head.counts;
        }
        self.report.revisions_held = self.state.revisions.len();
        Ok(self.state)
    }

    async fn packer(&self) -> Result<Packer> {
        let dataset = self.draft.dataset();
        let head = match self.state.head() {
            Some(head) => {
                Some(RevisionFiles::of_partition(dataset, &*dataset.partition(&head.partition).await?).await?)
            }
            None => None,
        };
        Ok(Packer::new(self.draft, head))
    }

    async fn fetch_commits(
        &mut self,
        source: &dyn Source,
        listing: Listing,
    ) -> Result<HashMap<String, RevisionFiles>> {
        let identity = source.identity();
        if listing.history.commits.is_empty() {
            return Err(failed!(
                "no commit of {} touches {}",
                identity.origin,
                identity.layout.timing_folder
            ));
        }
        let (history, asked) = lineage::follow(&self.state.history, listing);
        if asked.is_empty() {
            return Err(failed!(
                "that revision is older than the shallow history held; run once without --rev first"
            ));
        }
        let held: HashSet<&str> = self.state.revisions.iter().map(|revision| &*revision.id).collect();
        let newest_first = asked.iter().rev().take(if self.options.latest_only { 1 } else { usize::MAX });
        let missing: Vec<&Commit> = newest_first.filter(|commit| !held.contains(&*commit.id)).collect();

        let mut fetched = HashMap::new();
        if !missing.is_empty() {
            let mut packer = self.packer().await?;
            let progress = &self.options.progress;
            progress.step(
                format!("{}: fetching {}", self.report.name, count(missing.len(), "revision")),
                missing.len(),
            );
            for commit in &missing {
                match packer.keep(source, Some(&commit.id)).await {
                    Ok((kept, _)) => drop(fetched.insert(commit.id.clone(), kept)),
                    Err(error) if fetched.is_empty() => return Err(error.at(short(&commit.id))),
                    Err(error) => {
                        let left = count(missing.len() - fetched.len(), "revision");
                        self.report.error =
                            Some(error.at(format!(
                                "{left} from {} back are left for the next run",
                                short(&commit.id)
                            )));
                        break;
                    }
                }
                progress.advance();
            }
        }

        let behind = lineage::left_behind(&self.state.history, &history)
            .filter(|commit| held.contains(&*commit.id))
            .count();
        if behind > 0 {
            let cause = if history.is_shallow {
                "the shallow clone does not reach"
            } else {
                "history was rewritten without"
            };
            self.report
                .notices
                .push(format!("{cause} {}, kept with on_head false", count(behind, "held revision")));
        } else if history.is_shallow && !fetched.is_empty() {
            self.report.notices.push("the clone is shallow, so when its runs were recorded is not known; `git fetch --unshallow` mends that".into());
        }
        self.state.history = history;
        Ok(fetched)
    }

    async fn fetch_directory(&mut self, source: &dyn Source) -> Result<HashMap<String, RevisionFiles>> {
        self.options.progress.step(format!("{}: reading {}", self.report.name, source.identity().origin), 1);
        let (kept, modified) = self.packer().await?.keep(source, None).await?;
        let content = kept.content();
        let (commit, fetched) = match self.state.head().filter(|head| head.content == content) {
            Some(head) => (head.commit(), HashMap::new()),
            None => {
                let observed_at = self.job.observed_at.or(modified).unwrap_or_else(time::now);
                let commit = lineage::next_in_directory(&self.state.history, content, observed_at);
                self.state.history.is_shallow |= self.state.history.commits.is_empty();
                self.state.history.commits.push(commit.clone());
                (commit.clone(), HashMap::from([(commit.id, kept)]))
            }
        };
        if self.job.observed_at.is_some_and(|asked| asked != commit.observed_at) {
            let cause = if fetched.is_empty() {
                "the files have not changed"
            } else {
                "it cannot be before its parent"
            };
            self.report
                .notices
                .push(format!("the revision is dated {}, since {cause}", words::moment(commit.observed_at)));
        }
        Ok(fetched)
    }

    /// Every revision that is held or was fetched, each after its parent.
    fn links(&self, is_present: impl Fn(&str) -> bool) -> Vec<Link> {
        let history = &self.state.history;
        let on_head = history.commits.iter().enumerate().map(|(index, commit)| Link {
            commit: commit.clone(),
            seq: index as u64 + 1,
            parent: index.checked_sub(1).map(|parent| history.commits[parent].id.clone()),
            is_root: index == 0 && !history.is_shallow,
            on_head: true,
        });
        let listed: HashSet<&str> = history.commits.iter().map(|commit| &*commit.id).collect();
        let mut behind: Vec<&Revision> =
            self.state.revisions.iter().filter(|revision| !listed.contains(&*revision.id)).collect();
        behind.sort_by_key(|revision| revision.seq);
        let behind = behind.into_iter().map(|revision| Link {
            commit: revision.commit(),
            seq: revision.seq,
            parent: revision.parent.clone(),
            is_root: revision.is_root,
            on_head: false,
        });
        on_head.filter(|link| is_present(&link.commit.id)).chain(behind).collect()
    }

    /// The first `seq` that `--reapply` corrects.
    fn reapplied_from(&self) -> u64 {
        match (&self.options.since, self.options.reapply) {
            (_, false) => u64::MAX,
            (None, true) => 0,
            // The revision belongs to one source of the run, and the others stay as they are.
            (Some(since), true) => {
                select::revision_of(&self.state, since).map_or(u64::MAX, |since| since.seq)
            }
        }
    }

    async fn derive_all(&mut self, mut fetched: HashMap<String, RevisionFiles>) -> Result<()> {
        let (dataset, reapplied_from) = (self.draft.dataset(), self.reapplied_from());
        let declared = Digest::of_value(&self.state.declarations);
        let head = self.state.history.commits.last().map(|commit| commit.id.clone());
        let mut stored: HashMap<String, Revision> =
            self.state.revisions.iter().map(|revision| (revision.id.clone(), revision.clone())).collect();
        let links = self.links(|id| stored.contains_key(id) || fetched.contains_key(id));
        let mut modules = ModuleCache::default();
        self.state.revisions.clear();

        for Link { commit, seq, parent, is_root, on_head } in links {
            let held = stored.get(&commit.id);
            let parent_held = parent.as_ref().and_then(|parent| stored.get(parent));
            let keeps_declarations = held.filter(|_| seq < reapplied_from);
            let declarations = keeps_declarations.map_or(declared, |held| held.declarations);
            let recipe = derive::recipe(&commit, declarations, is_root, parent_held);
            let revision = match held.filter(|held| held.recipe == recipe) {
                Some(fresh) => Revision { seq, parent, on_head, ..fresh.clone() },
                None => {
                    let mut declared_as = self.state.declarations.clone();
                    let kept = match (fetched.remove(&commit.id), held) {
                        (Some(kept), _) => kept,
                        (None, Some(held)) => {
                            let partition = dataset.partition(&held.partition).await?;
                            if keeps_declarations.is_some() {
                                declared_as = partition.declarations.clone();
                            }
                            RevisionFiles::of_partition(dataset, &partition).await?
                        }
                        (None, None) => continue,
                    };
                    let ancestry = match parent_held {
                        Some(parent) => Ancestry::Held(dataset.partition(&parent.partition).await?),
                        None if is_root => Ancestry::Root,
                        None => Ancestry::Unknown,
                    };
                    let content = kept.content();
                    let derivation = Derivation {
                        source: self.report.name.clone(),
                        commit: commit.clone(),
                        declarations: declared_as,
                        kept: Arc::new(kept),
                        ancestry,
                        draft: self.draft.clone(),
                    };
                    let derived = derivation.run(&mut modules, &self.options.progress).await?;
                    let is_new_head = held.is_none() && head.as_ref() == Some(&commit.id);
                    self.report_revision(
                        &commit.id,
                        held.is_none(),
                        head.as_ref() == Some(&commit.id),
                        derived.findings,
                    );
                    if is_new_head {
                        self.judge_head()?;
                    }
                    Revision {
                        id: commit.id,
                        is_in_git: commit.is_in_git,
                        seq,
                        parent,
                        is_root,
                        on_head,
                        observed_at: commit.observed_at,
                        ingested_at: held.map_or_else(time::now, |held| held.ingested_at),
                        content,
                        declarations,
                        recipe,
                        counts: derived.counts,
                        partition: derived.partition,
                    }
                }
            };
            stored.insert(revision.id.clone(), revision.clone());
            self.state.revisions.push(revision);
        }
        Ok(())
    }

    fn report_revision(&mut self, id: &str, is_new: bool, is_head: bool, findings: Vec<Finding>) {
        let report = &mut *self.report;
        let listed = if is_new { &mut report.revisions_added } else { &mut report.revisions_rebuilt };
        listed.push(id.to_owned());
        if is_head {
            report.findings = findings;
            return;
        }
        for finding in findings.iter().filter(|finding| finding.code.severity() != Severity::Notice) {
            *report.older_findings.entry(finding.code).or_default() += 1;
        }
    }

    /// Only a new head can fail a source: what is already history is accepted as it is.
    fn judge_head(&self) -> Result<()> {
        let of =
            |severity| self.report.findings.iter().filter(move |finding| finding.code.severity() <= severity);
        if let Some(error) = of(Severity::Error).next().filter(|_| !self.options.keep_going) {
            return Err(failed!(
                "{}. Nothing was committed; --keep-going commits what can be read",
                error.line()
            ));
        }
        match of(Severity::Warning).count() {
            warnings @ 1.. if self.options.strict => Err(Error::Check(format!(
                "--strict stops at the newest revision's {}. Nothing was committed",
                count(warnings, "warning")
            ))),
            _ => Ok(()),
        }
    }
}
