//! `export --new`: numbered folders that between them hold each measurement once.
//!
//! A run first writes the newest folder again if it is damaged. It then plans which revisions to read: the head of
//! a source that was never exported, and otherwise each revision that is new, has changed, or had runs left out.
//! Their measurements, less those that `memory` has as done, make the next folder. That folder is written before
//! the memory, which can be rebuilt from the folders' indexes, so a run that is killed publishes nothing twice.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::error::ExportError;
use super::exporter::{Exported, Exporter};
use super::layout::{EXPORT, folder_name};
use super::memory::{
    Batch, BatchRevision, MEMORY_FILE, Memory, Visit, Visits, all_timings, identities, key,
};
use super::runs::{Choice, Counted, Part};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::words::count;
use crate::dataset::select::{self, Selected};
use crate::dataset::{Dataset, Snapshot};
use crate::derive::RULES_VERSION;
use crate::model::measurement::MeasurementSet;
use crate::publish::folder::Folder;

/// A source's head, and the hosts of it that are wanted. With none named, all are.
struct SourceHead<'a> {
    head: Selected<'a>,
    hosts: BTreeSet<String>,
}

async fn wanted<'a>(
    exporter: &Exporter<'_>,
    snapshot: &'a Snapshot,
) -> Result<Vec<SourceHead<'a>>> {
    let (dataset, job) = (exporter.dataset, exporter.job);
    let mut hosts: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for argument in &job.hosts {
        let (at, host) =
            select::host_within(dataset, snapshot, argument, job.source.as_deref(), None).await?;
        hosts.entry(at.source).or_default().insert(host);
    }
    let mut sources = Vec::new();
    for head in select::heads(snapshot) {
        let is_named = job.source.as_ref().is_none_or(|only| only == head.source);
        if !is_named || !(hosts.is_empty() || hosts.contains_key(head.source)) {
            continue;
        }
        if head.state.rules_version < RULES_VERSION {
            return Err(ExportError::OlderRules {
                source_name: head.source.into(),
            }
            .into());
        }
        sources.push(SourceHead {
            head,
            hosts: hosts.get(head.source).cloned().unwrap_or_default(),
        });
    }
    sources.sort_by_key(|wanted| wanted.head.state.first_ingested_at());
    Ok(sources)
}

/// Of all that decides which of a revision's runs are exported, unless some are left out.
fn fingerprint(part: &Part<'_>) -> String {
    Digest::of_value(&(part.selected.revision.recipe, &part.hosts)).hex()[..8].to_owned()
}

/// The revisions to read, oldest first, and what choosing them adds to the memory.
struct Plan<'a> {
    parts: Vec<Part<'a>>,
    visits: Visits,
    passed_over: MeasurementSet,
    warnings: Vec<String>,
}

impl<'a> Plan<'a> {
    /// A source's first export holds its head, and none of the history before it.
    fn begin_source(&mut self, SourceHead { head, hosts }: &SourceHead<'a>) {
        let earlier = head
            .state
            .history
            .commits
            .iter()
            .take_while(|commit| commit.id != head.revision.id);
        self.visits.insert(
            head.source.into(),
            earlier
                .map(|commit| (key(&commit.id), Visit::Closed))
                .collect(),
        );
        self.parts.push(Part {
            selected: *head,
            hosts: hosts.clone(),
            takes_carried_over: true,
            counted: Counted::All,
        });
    }

    /// A rewrite can bring a begun source's history back under other commits, so it counts as done. What a part
    /// holds does not: a fork's history may have nights that its origin has yet to publish.
    async fn pass_over_history(
        &mut self,
        dataset: &Dataset,
        begun: &[&SourceHead<'_>],
    ) -> Result<()> {
        if begun.is_empty() {
            return Ok(());
        }
        let mut pending = MeasurementSet::default();
        for part in &self.parts {
            for identity in identities(dataset, part.selected.revision, part.wanted_hosts()).await?
            {
                pending.insert(&identity.timing_id);
            }
        }
        for wanted in begun {
            let pass_over = |id: &str| {
                if !pending.contains(id) {
                    self.passed_over.insert(id);
                }
            };
            all_timings(dataset, wanted.head.state, pass_over).await?;
        }
        Ok(())
    }

    async fn continue_source(
        &mut self,
        dataset: &Dataset,
        wanted: &SourceHead<'a>,
        done: &MeasurementSet,
    ) -> Result<()> {
        let SourceHead { head, hosts } = wanted;
        let visits = self.visits.entry(head.source.into()).or_default();
        let on_head = head
            .state
            .revisions
            .iter()
            .filter(|revision| revision.on_head);
        for revision in head.state.squashed().into_iter().chain(on_head) {
            let visit = visits.get(&key(&revision.id));
            let part = Part {
                selected: Selected { revision, ..*head },
                hosts: hosts.clone(),
                // The head also holds what was recorded in a revision that is closed or gone.
                takes_carried_over: revision.id == head.revision.id,
                counted: if visit.is_none() {
                    Counted::RecordedHere
                } else {
                    Counted::None
                },
            };
            match visit {
                Some(Visit::Closed) => continue,
                Some(Visit::Settled(then)) if *then == fingerprint(&part) => continue,
                // A backfill may have given a published measurement the id of an older version of its file.
                Some(Visit::Settled(then) | Visit::Open(then)) if *then != fingerprint(&part) => {
                    for identity in identities(dataset, revision, part.wanted_hosts()).await? {
                        if done.contains(&identity.id_without_past)
                            && !done.contains(&identity.timing_id)
                        {
                            self.passed_over.insert(&identity.timing_id);
                        }
                    }
                }
                _ => {}
            }
            self.parts.push(part);
        }

        let mut missed = 0;
        for commit in &head.state.history.commits {
            let is_gone =
                head.state.has_forgotten(commit) && head.state.revision(&commit.id).is_none();
            if is_gone && visits.insert(key(&commit.id), Visit::Closed).is_none() {
                missed += 1;
            }
        }
        if missed > 0 {
            self.warnings.push(format!(
                "{} of {} were forgotten before they were exported, so what only they held is not published",
                count(missed, "revision"),
                head.source
            ));
        }
        Ok(())
    }
}

struct NumberedFolders<'a> {
    exporter: &'a Exporter<'a>,
    top: &'a Folder,
}

impl NumberedFolders<'_> {
    async fn open(&self, number: u64) -> Result<Folder> {
        Folder::open(
            &self.top.location().join(&folder_name(number)),
            &EXPORT,
            self.exporter.dataset,
        )
        .await
    }

    fn url(&self, number: u64) -> Option<String> {
        self.exporter
            .job
            .url
            .as_ref()
            .map(|url| format!("{url}/{}", folder_name(number)))
    }

    /// Writes the newest folder again if it is damaged or was cut short.
    async fn mend(&self, last: &Batch, sources: &[SourceHead<'_>]) -> Result<Option<Exported>> {
        let folder = self.open(last.number).await?;
        if folder.is_intact().await? {
            return Ok(None);
        }
        let part = |drawn: &BatchRevision| {
            let SourceHead { head, hosts } = sources
                .iter()
                .find(|wanted| wanted.head.source == drawn.source)?;
            let selected = Selected {
                revision: head.state.revision(&drawn.revision)?,
                ..*head
            };
            Some(Part {
                selected,
                hosts: hosts.clone(),
                takes_carried_over: drawn.takes_carried_over,
                counted: Counted::None,
            })
        };
        let parts: Vec<Part<'_>> = last.drawn.iter().filter_map(part).collect();
        let url = self.url(last.number);
        let mut staged = self
            .exporter
            .stage(&parts, Choice::Only(&last.exported), url.as_deref())
            .await?;
        staged.about["new"] = json!(last);
        let mut mended = staged.write(folder).await?;
        mended.warnings.push(format!(
            "{} was damaged or cut short, and was written again",
            mended.to
        ));
        Ok(Some(mended))
    }

    async fn remember(&self, memory: &Memory) -> Result<()> {
        if memory.number == 0 {
            return Ok(());
        }
        self.top
            .put_durably(MEMORY_FILE, serde_json::to_vec(memory)?)
            .await
    }
}

pub(super) async fn export(
    exporter: &Exporter<'_>,
    snapshot: &Snapshot,
    top: &Folder,
) -> Result<Option<Exported>> {
    let (dataset, numbered) = (exporter.dataset, NumberedFolders { exporter, top });
    let sources = wanted(exporter, snapshot).await?;
    let (mut memory, is_present) = Memory::load(top.store(), dataset, snapshot).await?;
    let mended = match memory.last.as_ref().filter(|_| is_present) {
        Some(last) => numbered.mend(last, &sources).await?,
        None => None,
    };
    numbered.remember(&memory).await?;

    let mut plan = Plan {
        parts: Vec::new(),
        visits: memory.visits.clone(),
        passed_over: MeasurementSet::default(),
        warnings: Vec::new(),
    };
    let mut begun = Vec::new();
    for wanted in &sources {
        let shared_ids = &wanted.head.state.shared_ids;
        plan.passed_over
            .add_all(&shared_ids.successors(&memory.done));
        if memory.visits.contains_key(wanted.head.source) {
            plan.continue_source(dataset, wanted, &memory.done).await?;
        } else {
            plan.begin_source(wanted);
            begun.push(wanted);
        }
    }
    plan.pass_over_history(dataset, &begun).await?;
    memory.done.add_all(&plan.passed_over);
    let number = memory.number + 1;
    let url = numbered.url(number);
    let mut staged = exporter
        .stage(&plan.parts, Choice::Except(&memory.done), url.as_deref())
        .await?;
    let mut drawn = Vec::new();
    for (index, part) in plan.parts.iter().enumerate() {
        let is_open = staged.exported.tally.unsettled_parts.contains(&index);
        let visit = if is_open {
            Visit::Open(fingerprint(part))
        } else {
            Visit::Settled(fingerprint(part))
        };
        let (source, revision) = (
            part.selected.source.to_owned(),
            part.selected.revision.id.clone(),
        );
        plan.visits
            .entry(source.clone())
            .or_default()
            .insert(key(&revision), visit);
        drawn.push(BatchRevision {
            source,
            revision,
            takes_carried_over: part.takes_carried_over,
        });
    }
    staged.exported.warnings.extend(plan.warnings);

    if staged.exported.tally.runs == 0 {
        if memory.number == 0 {
            staged.refuse_if_all_left_out()?;
        }
        memory.visits = plan.visits;
        numbered.remember(&memory).await?;
        let nothing = Exported {
            to: top.location().to_string(),
            revisions: BTreeMap::new(),
            ..staged.exported
        };
        let has_news = !nothing.warnings.is_empty() || !nothing.tally.left_out.is_empty();
        return Ok(mended.or(has_news.then_some(nothing)));
    }
    staged
        .exported
        .warnings
        .extend(mended.into_iter().flat_map(|mended| mended.warnings));
    let exported = staged.exported.tally.exported.clone();
    let batch = Batch {
        number,
        exported,
        passed_over: plan.passed_over,
        drawn,
        visits: plan.visits,
    };
    staged.about["new"] = json!(batch);
    let written = staged.write(numbered.open(number).await?).await?;
    memory.add(batch);
    numbered.remember(&memory).await?;
    Ok(Some(written))
}
