//! Streams the runs that have manifests, each with the manifests that it refers to.
//!
//! Exports and `current/` share it. The caller goes through the parts, and hands in each one's rows a step at a
//! time, so memory does not grow with the dataset. A step has two passes: `choose` decides on each row and loads
//! what the chosen ones need, and `visit` then builds their manifests without I/O.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use ahash::AHashMap;
use arrow::array::RecordBatch;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::job::{ExportFormat, ExportJob};
use super::left_out::{NotExported, lacks_cuda_events};
use super::lookups::{Cited, Lookups, find};
use super::timed::TimedModules;
use super::trials::TrialsFile;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::Dataset;
use crate::dataset::runs::{Hosts, Piece};
use crate::dataset::select::Selected;
use crate::dataset::trials::FileTrials;
use crate::manifest::bundled::Object;
use crate::manifest::{ProblemNames, RunMetadata};
use crate::model::conditions::Precision;
use crate::model::measurement::MeasurementSet;
use crate::model::states::Drift;
use crate::tables::RunRows;
use crate::tables::columns::cell;

/// Rows between two pauses, at which a caller sends on what it has gathered.
pub const STEP_ROWS: usize = 2048;

/// A revision, and which of its hosts are wanted. With none named, all are.
#[derive(Clone)]
pub struct Part<'a> {
    pub selected: Selected<'a>,
    pub hosts: BTreeSet<String>,
    /// Whether the runs that it carries over from earlier revisions are wanted too.
    pub takes_carried_over: bool,
    pub counted: Counted,
}

/// Which of the runs that are left out are counted for the user. `--new` counts each only once.
#[derive(Clone, Copy, PartialEq)]
pub enum Counted {
    All,
    RecordedHere,
    None,
}

impl<'a> Part<'a> {
    pub fn whole(selected: Selected<'a>) -> Self {
        Self {
            selected,
            hosts: BTreeSet::new(),
            takes_carried_over: true,
            counted: Counted::All,
        }
    }

    pub fn wanted_hosts(&self) -> Hosts {
        if self.takes_carried_over {
            Hosts::All
        } else {
            Hosts::Changed
        }
    }

    fn wants(&self, rows: &RunRows<'_>, row: usize) -> bool {
        (self.hosts.is_empty() || self.hosts.contains(rows.host.value(row)))
            && (self.takes_carried_over || !rows.carried_over.value(row))
    }

    fn counts(&self, rows: &RunRows<'_>, row: usize) -> bool {
        self.counted == Counted::All
            || (self.counted == Counted::RecordedHere && !rows.carried_over.value(row))
    }
}

/// Which measurements may be exported, whatever part has them.
#[derive(Clone, Copy)]
pub enum Choice<'a> {
    Any,
    Except(&'a MeasurementSet),
    Only(&'a MeasurementSet),
}

impl Choice<'_> {
    fn allows(self, id: Option<&str>) -> bool {
        match self {
            Self::Any => true,
            Self::Except(known) => id.is_none_or(|id| !known.contains(id)),
            Self::Only(wanted) => id.is_some_and(|id| wanted.contains(id)),
        }
    }
}

/// What decides whether and how a run is exported, besides its part.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// An export describes each run as it was timed, or leaves it out. `current/`, which has no job, has every run's
    /// own manifest.
    pub job: Option<&'a ExportJob>,
    pub withdrawn: &'a BTreeSet<String>,
    pub choice: Choice<'a>,
    /// Where the export's folder will be served. With it, runs cite their trials.
    pub url: Option<&'a str>,
}

impl Rules<'_> {
    fn is_for_bundles(&self) -> bool {
        self.job
            .is_some_and(|job| job.format == ExportFormat::Bundle)
    }
}

pub struct RunManifests<'a> {
    /// In the dataset.
    pub digest: &'a str,
    /// Set where the export gives the run another.
    pub digest_in_export: Option<Digest>,
    pub run: &'a [u8],
    pub operation: &'a Object,
    pub workload: &'a Object,
    pub implementation: &'a Object,
    pub protocol: &'a Object,
    /// Named after this run's host.
    pub environment: &'a Object,
    /// The file of its trials, if it cites one.
    pub trials: Option<TrialsFile>,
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
    /// The sources and hosts of the runs that were left out for want of a precision.
    #[serde(skip)]
    pub without_precision: BTreeSet<(String, String)>,
    #[serde(skip)]
    pub exported: MeasurementSet,
    /// The indices of the parts with a measurement that was left out, and may yet be wanted.
    #[serde(skip)]
    pub unsettled_parts: BTreeSet<usize>,
}

struct Chosen {
    row: usize,
    /// The module that it was timed on, if that is not its revision's.
    older_module: Option<Cited>,
}

pub struct RunStream<'a> {
    dataset: &'a Dataset,
    parts: &'a [Part<'a>],
    rules: Rules<'a>,
    /// How many parts have been started.
    started: usize,
    lookups: Lookups,
    timed_modules: TimedModules,
    /// Of the rows in hand, by file.
    trials: AHashMap<String, FileTrials>,
    /// Of the part in hand, by implementation. That digest covers the operation, and so the workload too.
    citations: AHashMap<String, Cited>,
    seen: HashSet<Digest>,
    pub tally: Tally,
}

impl<'a> RunStream<'a> {
    pub fn new(dataset: &'a Dataset, parts: &'a [Part<'a>], rules: Rules<'a>) -> Self {
        Self {
            dataset,
            parts,
            rules,
            started: 0,
            lookups: Lookups::default(),
            timed_modules: TimedModules::default(),
            trials: AHashMap::new(),
            citations: AHashMap::new(),
            seen: HashSet::new(),
            tally: Tally::default(),
        }
    }

    /// Goes on to the next part, and gives the pieces of its runs. `None` after the last.
    pub async fn next_part(&mut self) -> Result<Option<Vec<Piece>>> {
        let Some(part) = self.parts.get(self.started) else {
            return Ok(None);
        };
        if self.started > 0 && self.parts[self.started - 1].selected.source != part.selected.source
        {
            self.timed_modules = TimedModules::default();
        }
        self.started += 1;
        self.lookups = Lookups::load(self.dataset, part.selected.revision).await?;
        self.citations.clear();

        self.dataset
            .pieces(part.selected.revision, part.wanted_hosts())
            .await
            .map(Some)
    }

    /// Takes some of that part's runs, and shows those that are exported to `each`.
    pub async fn take(
        &mut self,
        runs: &RecordBatch,
        each: impl FnMut(&RunManifests<'_>) -> Result<()>,
    ) -> Result<()> {
        let chosen = self.choose(runs).await?;
        self.visit(runs, &chosen, each)
    }

    /// The rows that are exported. The others are counted.
    async fn choose(&mut self, batch: &RecordBatch) -> Result<Vec<Chosen>> {
        let parts = self.parts;
        let (part, rows) = (&parts[self.started - 1], RunRows::new(batch)?);
        let undated_at_latest = part.selected.start_of_record();
        // A digest covers the date, so only revisions of the same instant can repeat a run.
        let instant = part.selected.revision.observed_at;
        let may_repeat = parts
            .iter()
            .filter(|other| other.selected.revision.observed_at == instant)
            .count()
            > 1;
        let is_export = self.rules.job.is_some();
        let mut chosen = Vec::new();
        self.trials.clear();
        for row in 0..batch.num_rows() {
            let id = rows.timing_id(row);
            if !part.wants(&rows, row) || !self.rules.choice.allows(id) {
                continue;
            }
            let mut obstacle = self.obstacle(&rows, row, undated_at_latest);
            let mut older_module = None;
            if obstacle.is_none() && is_export && rows.drift(row).has_changed() {
                let modules = &mut self.timed_modules;
                match modules
                    .cite(self.dataset, part.selected.state, &rows, row)
                    .await?
                {
                    Some(cited) => older_module = Some(self.in_format(cited)?),
                    None => obstacle = Some(NotExported::UnknownModule),
                }
            }
            let is_exported = is_export && id.is_some_and(|id| self.tally.exported.contains(id));
            if is_exported
                || (obstacle.is_none()
                    && may_repeat
                    && !self.seen.insert(Digest::of(rows.run_digest.value(row))))
            {
                obstacle = Some(NotExported::Repeated);
            }
            if let Some(reason) = obstacle {
                self.leave_out(&rows, row, reason);
                continue;
            }
            if let Some(id) = id.filter(|_| is_export) {
                self.tally.exported.insert(id);
            }
            if self.rules.url.is_some()
                && cell(rows.steady_ms, row).is_some()
                && !self.trials.contains_key(rows.file(row))
            {
                let trials =
                    FileTrials::read(self.dataset, part.selected.revision, rows.file(row)).await?;
                self.trials.insert(rows.file(row).into(), trials);
            }
            chosen.push(Chosen { row, older_module });
        }
        Ok(chosen)
    }

    fn leave_out(&mut self, rows: &RunRows<'_>, row: usize, reason: NotExported) {
        let part = &self.parts[self.started - 1];
        if !matches!(reason, NotExported::NotPassed | NotExported::Repeated) {
            self.tally.unsettled_parts.insert(self.started - 1);
        }
        if !part.counts(rows, row) {
            return;
        }
        *self.tally.left_out.entry(reason).or_default() += 1;
        if reason == NotExported::UnknownPrecision {
            self.tally
                .without_precision
                .insert((part.selected.source.into(), rows.host.value(row).into()));
        }
    }

    fn obstacle(
        &self,
        rows: &RunRows<'_>,
        row: usize,
        undated_at_latest: DateTime<Utc>,
    ) -> Option<NotExported> {
        if cell(rows.run_digest, row).is_none() {
            return Some(NotExported::without_manifest(rows, row));
        }
        let ids = [rows.measurement_id, rows.moved_from].map(|ids| cell(ids, row));
        if ids
            .iter()
            .flatten()
            .any(|id| self.rules.withdrawn.contains(*id))
        {
            return Some(NotExported::Withdrawn);
        }
        let job = self.rules.job?;
        let filter = &job.filter;
        let (_, _, precision) = rows.problem(row);
        let is_as_written = || {
            cell(rows.timed_as_written, row)
                .unwrap_or_else(|| self.lookups.upstream_files.contains(rows.file(row)))
        };
        if filter.exclude_drifted && rows.drift(row).has_changed() {
            Some(NotExported::Drifted)
        } else if filter
            .recorded_since
            .is_some_and(|since| rows.recorded_at(row).unwrap_or(undated_at_latest) < since)
        {
            Some(NotExported::RecordedEarlier)
        } else if lacks_cuda_events(rows, row) {
            Some(NotExported::NotOnGpu)
        } else if precision == Some(Precision::Tf32.name()) {
            Some(NotExported::Tf32)
        } else if precision.is_none() && !job.assume_fp32 && !is_as_written() {
            Some(NotExported::UnknownPrecision)
        } else {
            None
        }
    }

    fn in_format(&self, cited: Cited) -> Result<Cited> {
        if !self.rules.is_for_bundles() {
            return Ok(cited);
        }
        let state = self.parts[self.started - 1].selected.state;
        cited.as_bundles_do(state.license.as_deref())
    }

    fn visit(
        &mut self,
        batch: &RecordBatch,
        chosen: &[Chosen],
        mut each: impl FnMut(&RunManifests<'_>) -> Result<()>,
    ) -> Result<()> {
        let rows = RunRows::new(batch)?;
        let mut environments: AHashMap<(&str, &str), (Object, String)> = AHashMap::new();
        let (mut problems, mut run) = (AHashMap::new(), Vec::new());
        let since = self.rules.job.and_then(|job| job.filter.recorded_since);
        for Chosen { row, older_module } in chosen {
            let row = *row;
            let (facts, host, drift) = (rows.facts.of(row), rows.host.value(row), rows.drift(row));
            self.tally.runs += 1;
            self.tally.drifted += u64::from(drift.has_changed());
            self.tally.drift_unknown += u64::from(drift == Drift::Unknown);
            self.tally.date_unknown +=
                u64::from(since.is_some() && rows.recorded_at(row).is_none());

            let (environment, host_label) = match environments.entry((host, facts.environment)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let label = find(&self.lookups.labels, host)?;
                    let environment = find(&self.lookups.environments, facts.environment)?;
                    let manifest = environment.manifest(host, label, cell(rows.hardware, row));
                    self.tally
                        .hosts_by_environment
                        .entry(manifest.digest)
                        .or_default()
                        .insert(host.to_owned());
                    unknown.insert((manifest.into(), label.clone()))
                }
            };
            let problem = problems.entry(rows.problem(row)).or_insert_with_key(
                |&(level, problem, precision)| ProblemNames::new(level, problem, precision),
            );
            let cited = match older_module
                .as_ref()
                .or(self.citations.get(facts.implementation))
            {
                Some(known) => known,
                None => {
                    let cited = self.in_format(self.lookups.cite(&facts)?)?;
                    self.citations
                        .entry(facts.implementation.into())
                        .or_insert(cited)
                }
            };
            let (workload, implementation);
            let mut exported = facts;
            if older_module.is_some() || self.rules.is_for_bundles() {
                workload = cited.workload.digest.to_string();
                implementation = cited.implementation.digest.to_string();
                exported.workload = &workload;
                exported.implementation = &implementation;
            }
            let is_changed = (exported.workload, exported.implementation)
                != (facts.workload, facts.implementation);
            run.clear();
            exported.write(
                &RunMetadata {
                    problem,
                    mode: rows.mode(row)?,
                    host_label,
                    drift,
                },
                &mut run,
            );
            let mut digest_in_export = is_changed.then(|| exported.digest());
            let (level, problem, _) = rows.problem(row);
            let trials = self
                .trials
                .get(rows.file(row))
                .and_then(|trials| TrialsFile::new(trials.of(level, problem)));
            if let Some((trials, url)) = trials.as_ref().zip(self.rules.url) {
                digest_in_export = Some(trials.cite_in(&mut run, url)?);
            }
            each(&RunManifests {
                trials,
                digest: rows.run_digest.value(row),
                digest_in_export,
                run: &run,
                operation: &cited.operation,
                workload: &cited.workload,
                implementation: &cited.implementation,
                protocol: find(&self.lookups.objects, facts.protocol)?,
                environment,
            })?;
        }
        Ok(())
    }
}
