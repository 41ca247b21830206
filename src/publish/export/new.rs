//! `export --new`: numbered folders that between them hold each measurement once.
//!
//! A run first writes the newest folder again if it is damaged. It then plans which revisions to read: the head of
//! a source that was never exported, and otherwise each revision that is new, has changed, or had runs left out.
//! Their measurements, less those that `memory` has as done, make the next folder. That folder is written before
//! the memory, which can be rebuilt from the folders' indexes, so a run that is killed publishes nothing twice.

use std::collections::BTreeMap;

use serde_json::json;

use super::error::ExportError;
use super::exporter::{Exported, Exporter};
use super::job::{ExportJob, Filter};
use super::layout::{EXPORT, folder_name};
use super::memory::{Batch, BatchRevision, Memory, Visit, Visits, all_timings, identities, key};
use super::runs::{Choice, Counted, Part};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::words::count;
use crate::dataset::select::Selected;
use crate::dataset::{Dataset, Snapshot, SourceState};
use crate::derive::RULES_VERSION;
use crate::model::measurement::MeasurementSet;
use crate::publish::folder::Folder;

/// The same hosts at their sources' heads, though a host may last have been seen in an older revision.
fn at_heads<'a>(parts: Vec<Part<'a>>) -> Result<Vec<Part<'a>>> {
    let at_head = |mut part: Part<'a>| {
        part.selected.revision = part.selected.state.head()?;
        Some(part)
    };
    let heads = Vec::from_iter(parts.into_iter().filter_map(at_head));
    let outdated = heads
        .iter()
        .filter(|head| head.selected.state.rules_version < RULES_VERSION);
    if let Some(source) = outdated.map(|head| head.selected.source).min() {
        let source_name = source.into();
        return Err(ExportError::OlderRules { source_name }.into());
    }
    Ok(heads)
}

/// Of all that decides which of a revision's runs are exported, unless some are left out.
fn fingerprint(part: &Part<'_>) -> String {
    Digest::of_value(&(part.selected.revision.recipe, &part.hosts)).hex()[..8].to_owned()
}

/// The revisions to read, oldest first, and what choosing them adds to the memory.
#[derive(Default)]
struct Plan<'a> {
    parts: Vec<Part<'a>>,
    visits: Visits,
    passed_over: MeasurementSet,
    warnings: Vec<String>,
}

impl<'a> Plan<'a> {
    /// A source's first export holds its head, and none of the history before it.
    fn begin_source(&mut self, wanted: &Part<'a>) {
        let head = wanted.selected;
        let commits = head.state.history.commits.iter();
        let earlier = commits.take_while(|commit| commit.id != head.revision.id);
        let closed = earlier.map(|commit| (key(&commit.id), Visit::Closed));
        self.visits.insert(head.source.into(), closed.collect());
        self.parts.push(wanted.clone());
    }

    /// A rewrite can bring a begun source's history back under other commits, so it counts as done. What a part
    /// holds does not: a fork's history may have nights that its origin has yet to publish.
    async fn pass_over_history(&mut self, dataset: &Dataset, begun: &[&SourceState]) -> Result<()> {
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
        for state in begun {
            let pass_over = |id: &str| {
                if !pending.contains(id) {
                    self.passed_over.insert(id);
                }
            };
            all_timings(dataset, state, pass_over).await?;
        }
        Ok(())
    }

    async fn continue_source(
        &mut self,
        dataset: &Dataset,
        wanted: &Part<'a>,
        done: &MeasurementSet,
    ) -> Result<()> {
        let head = wanted.selected;
        let visits = self.visits.entry(head.source.into()).or_default();
        let on_head = head
            .state
            .revisions
            .iter()
            .filter(|revision| revision.on_head);
        for revision in head.state.squashed().into_iter().chain(on_head) {
            let visit = visits.get(&key(&revision.id));
            let part = Part {
                selected: Selected { revision, ..head },
                hosts: wanted.hosts.clone(),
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

async fn open_numbered(exporter: &Exporter<'_>, number: u64) -> Result<Folder> {
    let location = exporter.job.to.join(&folder_name(number));
    Folder::open(&location, &EXPORT, exporter.dataset).await
}

/// Writes the newest folder again if it is damaged or was cut short, whichever sources and hosts are wanted now.
async fn mend(
    exporter: &Exporter<'_>,
    last: &Batch,
    snapshot: &Snapshot,
) -> Result<Option<Exported>> {
    let folder = open_numbered(exporter, last.number).await?;
    if folder.is_intact().await? {
        return Ok(None);
    }
    let mut parts = Vec::new();
    for drawn in &last.drawn {
        if let Some(state) = snapshot.sources.get(&drawn.source)
            && let Some(revision) = state.revision(&drawn.revision)
        {
            parts.push(Part {
                selected: Selected {
                    source: &drawn.source,
                    state,
                    revision,
                },
                hosts: drawn.hosts.clone(),
                takes_carried_over: drawn.takes_carried_over,
                counted: Counted::None,
            });
        }
    }
    // The batch says which runs belong in it, so today's flags must leave none out.
    let job = &ExportJob {
        filter: Filter::default(),
        assume_fp32: true,
        ..exporter.job.clone()
    };
    let exporter = Exporter { job, ..*exporter };
    let choice = Choice::Only(&last.exported);
    let mut staged = exporter.stage(&parts, choice, Some(last.number)).await?;
    staged.about["new"] = json!(last);
    let mut mended = staged.write(folder).await?;
    mended.warnings.push(format!(
        "{} was damaged or cut short, and was written again",
        mended.to
    ));
    Ok(Some(mended))
}

pub(super) async fn export(
    exporter: &Exporter<'_>,
    snapshot: &Snapshot,
    parts: Vec<Part<'_>>,
    top: &Folder,
) -> Result<Option<Exported>> {
    let (dataset, heads) = (exporter.dataset, at_heads(parts)?);
    let (mut memory, is_present) = Memory::load(top.store(), dataset, snapshot).await?;
    let mended = match memory.last.as_ref().filter(|_| is_present) {
        Some(last) => mend(exporter, last, snapshot).await?,
        None => None,
    };
    memory.save(top).await?;

    let mut plan = Plan {
        visits: memory.visits.clone(),
        ..Plan::default()
    };
    let mut begun = Vec::new();
    for head in &heads {
        let Selected { source, state, .. } = head.selected;
        let successors = state.shared_ids.successors(&memory.done);
        plan.passed_over.add_all(&successors);
        if memory.visits.contains_key(source) {
            plan.continue_source(dataset, head, &memory.done).await?;
        } else {
            plan.begin_source(head);
            // A fork's history may have nights that its origin will pull, and must then publish.
            if !memory.has_visited_some_of(state) {
                begun.push(state);
            }
        }
    }
    plan.pass_over_history(dataset, &begun).await?;
    memory.done.add_all(&plan.passed_over);
    let number = memory.number + 1;
    let choice = Choice::Except(&memory.done);
    let mut staged = exporter.stage(&plan.parts, choice, Some(number)).await?;
    let mut drawn = Vec::new();
    for (index, part) in plan.parts.iter().enumerate() {
        let is_open = staged.exported.tally.unsettled_parts.contains(&index);
        let visit = if is_open {
            Visit::Open(fingerprint(part))
        } else {
            Visit::Settled(fingerprint(part))
        };
        let (source, revision) = (part.selected.source, &part.selected.revision.id);
        let visits = plan.visits.entry(source.into()).or_default();
        visits.insert(key(revision), visit);
        drawn.push(BatchRevision {
            source: source.into(),
            revision: revision.clone(),
            hosts: part.hosts.clone(),
            takes_carried_over: part.takes_carried_over,
        });
    }
    staged.exported.warnings.extend(plan.warnings);

    if staged.exported.tally.runs == 0 {
        if memory.number == 0 {
            staged.refuse_if_all_left_out()?;
        }
        memory.visits = plan.visits;
        memory.save(top).await?;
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
    let written = staged.write(open_numbered(exporter, number).await?).await?;
    memory.add(batch);
    memory.save(top).await?;
    Ok(Some(written))
}
