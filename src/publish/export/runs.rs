//! Streams the runs that have manifests, each with the manifests that it refers to.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::RecordBatch;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::lookups::{Lookups, find};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::select::Selected;
use crate::dataset::{DataFile, Dataset};
use crate::manifest::bundled::Object;
use crate::manifest::{ProblemNames, RunFacts, RunMetadata};
use crate::model::conditions::CUDA_EVENTS;
use crate::model::states::Drift;
use crate::tables::columns::{cell, pieces};
use crate::tables::{RunRows, Table};

/// Rows between two pauses, at which a caller sends on what it has gathered.
const STEP_ROWS: usize = 4096;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Filter {
    pub recorded_since: Option<DateTime<Utc>>,
    pub exclude_drifted: bool,
}

/// A revision, and which of its hosts are wanted. With none named, all are.
pub struct Part<'a> {
    pub selected: Selected<'a>,
    pub hosts: BTreeSet<String>,
    /// Set if only the measurements that were recorded at this revision are wanted, except these.
    pub only_recorded_except: Option<Arc<Published>>,
}

/// Measurements that an earlier export had under another revision.
#[derive(Default)]
pub struct Published {
    pub measurements: HashSet<String>,
    /// Revisions and paths of timing files.
    pub files: HashSet<(String, String)>,
}

impl Part<'_> {
    fn wants(&self, rows: &RunRows<'_>, row: usize) -> bool {
        let is_news = |published: &Published| {
            let in_published_file =
                || published.files.contains(&(self.selected.revision.id.clone(), rows.file(row).into()));
            !rows.carried_over.value(row)
                && cell(rows.measurement_id, row).is_none_or(|id| !published.measurements.contains(id))
                && (published.files.is_empty() || !in_published_file())
        };
        (self.hosts.is_empty() || self.hosts.contains(rows.host.value(row)))
            && self.only_recorded_except.as_deref().is_none_or(is_news)
    }
}

/// What decides a run's fate and form, besides its part.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub filter: &'a Filter,
    pub withdrawn: &'a BTreeSet<String>,
    pub is_for_bundles: bool,
}

pub struct RunManifests<'a> {
    /// In the dataset.
    pub digest: &'a str,
    /// Set where a bundle gives the run another.
    pub digest_in_bundle: Option<Digest>,
    pub run: &'a [u8],
    pub operation: &'a Object,
    pub workload: &'a Object,
    pub implementation: &'a Object,
    pub protocol: &'a Object,
    /// Named after this run's host.
    pub environment: &'a Object,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NotExported {
    NotPassed,
    UnknownMode,
    OtherTimer,
    NoManifest,
    Withdrawn,
    Drifted,
    RecordedEarlier,
    Repeated,
}

impl NotExported {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotPassed => "did not pass (failed, incomplete or invalid)",
            Self::UnknownMode => "in a file that states no known mode",
            Self::OtherTimer => "timed by another timer than cuda_events",
            Self::NoManifest => "without a readable module or a known precision, or with a name too long",
            Self::Withdrawn => "withdrawn by a note",
            Self::Drifted => "timed on a module that has changed since",
            Self::RecordedEarlier => "recorded before the date given",
            Self::Repeated => "the same as in another source",
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub runs: u64,
    pub left_out: BTreeMap<NotExported, u64>,
    pub drifted: u64,
    /// Runs whose module is only assumed to be the one that was timed.
    pub drift_unknown: u64,
    /// Runs that `recorded_since` let through because their date is not known.
    pub date_unknown: u64,
    #[serde(skip)]
    pub hosts_by_environment: BTreeMap<Digest, BTreeSet<String>>,
}

pub struct RunStream<'a> {
    dataset: &'a Dataset,
    parts: &'a [Part<'a>],
    rules: Rules<'a>,
    /// How many parts have been started.
    started: usize,
    lookups: Lookups,
    files: VecDeque<DataFile>,
    steps: VecDeque<RecordBatch>,
    seen: HashSet<Digest>,
    pub tally: Tally,
}

impl<'a> RunStream<'a> {
    pub fn new(dataset: &'a Dataset, parts: &'a [Part<'a>], rules: Rules<'a>) -> Self {
        let (lookups, files, steps, seen, tally) = Default::default();
        Self { dataset, parts, rules, started: 0, lookups, files, steps, seen, tally }
    }

    /// Shows the next few thousand runs to `each`. `false` when there are no more.
    pub async fn advance(&mut self, each: impl FnMut(&RunManifests<'_>) -> Result<()>) -> Result<bool> {
        loop {
            if let Some(batch) = self.steps.pop_front() {
                return self.visit(&batch, each).map(|()| true);
            }
            if let Some(file) = self.files.pop_front() {
                for batch in self.dataset.batches(Table::Runs, &file, Some(&RunRows::COLUMNS)).await? {
                    self.steps.extend(pieces(&batch, STEP_ROWS));
                }
                continue;
            }
            let Some(part) = self.parts.get(self.started) else { return Ok(false) };
            self.started += 1;
            self.lookups =
                Lookups::load(self.dataset, part.selected.revision, self.rules.is_for_bundles).await?;
            self.files = self
                .dataset
                .partition(&part.selected.revision.partition)
                .await?
                .tables
                .of(Table::Runs)
                .to_vec()
                .into();
        }
    }

    fn visit(
        &mut self,
        batch: &RecordBatch,
        mut each: impl FnMut(&RunManifests<'_>) -> Result<()>,
    ) -> Result<()> {
        let (part, rows) = (&self.parts[self.started - 1], RunRows::new(batch)?);
        let Rules { filter, withdrawn, is_for_bundles } = self.rules;
        let is_withdrawn = |row| {
            [rows.measurement_id, rows.moved_from]
                .iter()
                .any(|ids| cell(*ids, row).is_some_and(|id| withdrawn.contains(id)))
        };
        let undated_at_latest = part.selected.start_of_record();
        // A digest covers the date, so only revisions of the same instant can repeat a run.
        let instant = part.selected.revision.observed_at;
        let may_repeat =
            self.parts.iter().filter(|other| other.selected.revision.observed_at == instant).count() > 1;
        let mut environments: AHashMap<(&str, &str), (Object, &str)> = AHashMap::new();
        let mut problems = AHashMap::new();
        let (lookups, tally, mut run) = (&self.lookups, &mut self.tally, Vec::new());
        for row in (0..batch.num_rows()).filter(|row| part.wants(&rows, *row)) {
            let recorded_at = rows.recorded_at(row);
            let verdict = match cell(rows.run_digest, row) {
                None if rows.status.value(row) != "passed" => Err(NotExported::NotPassed),
                None if cell(rows.comparison_key, row).is_none() => Err(NotExported::UnknownMode),
                None if cell(rows.timer, row).is_some_and(|timer| timer != CUDA_EVENTS) => {
                    Err(NotExported::OtherTimer)
                }
                None => Err(NotExported::NoManifest),
                Some(_) if is_withdrawn(row) => Err(NotExported::Withdrawn),
                Some(_) if filter.exclude_drifted && rows.drift(row).has_changed() => {
                    Err(NotExported::Drifted)
                }
                Some(_) if filter.recorded_since > Some(recorded_at.unwrap_or(undated_at_latest)) => {
                    Err(NotExported::RecordedEarlier)
                }
                Some(digest) if may_repeat && !self.seen.insert(Digest::of(digest)) => {
                    Err(NotExported::Repeated)
                }
                Some(digest) => Ok(digest),
            };
            let Ok(digest) = verdict.map_err(|reason| *tally.left_out.entry(reason).or_default() += 1) else {
                continue;
            };
            tally.runs += 1;
            let drift = rows.drift(row);
            tally.drifted += u64::from(drift.has_changed());
            tally.drift_unknown += u64::from(drift == Drift::Unknown);
            tally.date_unknown += u64::from(filter.recorded_since.is_some() && recorded_at.is_none());

            let (facts, host) = (rows.facts(row), rows.host.value(row));
            let (environment, host_label) = match environments.entry((host, facts.environment)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let label = find(&lookups.labels, host)?;
                    let environment = find(&lookups.environments, facts.environment)?;
                    let manifest = environment.manifest(host, label, cell(rows.hardware, row));
                    tally.hosts_by_environment.entry(manifest.digest).or_default().insert(host.to_owned());
                    unknown.insert((Object { digest: manifest.digest, text: manifest.text }, label))
                }
            };
            let problem =
                problems.entry(rows.problem(row)).or_insert_with_key(|&(level, problem, precision)| {
                    ProblemNames::new(level, problem, precision)
                });
            let [workload, implementation] =
                [find(&lookups.objects, facts.workload)?, find(&lookups.objects, facts.implementation)?];
            let cited =
                is_for_bundles.then(|| [workload, implementation].map(|object| object.digest.to_string()));
            let as_written = match &cited {
                Some([workload, implementation]) => RunFacts { workload, implementation, ..facts },
                None => facts,
            };
            run.clear();
            as_written.write(&RunMetadata { problem, mode: rows.mode(row)?, host_label, drift }, &mut run);
            each(&RunManifests {
                digest,
                digest_in_bundle: is_for_bundles
                    .then(|| as_written.digest())
                    .filter(|own| own.text() != digest.as_bytes()),
                run: &run,
                operation: find(&lookups.objects, find(&lookups.operations, facts.workload)?)?,
                protocol: find(&lookups.objects, facts.protocol)?,
                workload,
                implementation,
                environment,
            })?;
        }
        Ok(())
    }
}
