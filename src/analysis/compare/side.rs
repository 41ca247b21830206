//! Gathers one side of a comparison: a run of each problem to pair by, and the measurements behind it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::error::CompareError;
use super::selection::{Selection, SideArgument};
use crate::analysis::efficiency::Efficiencies;
use crate::analysis::series::{EntryName, Measurements};
use crate::base::error::{Error, Result};
use crate::base::words::{day, some_of};
use crate::dataset::Revision;
use crate::engine::{Engine, Query, Relation, query};
use crate::model::changes::decision::Sample;
use crate::model::changes::{Point, Series};
use crate::tables::{Table, rows};

pub const HOST_RUNS: Query = query!("commands/host_runs");
const HOST_HARDWARE: Query<ModeOnHardware> = query!("commands/host_hardware");
const CHOSEN_RUNS: Query = query!("commands/chosen_runs");
const LEVEL_RUNS: Query = query!("commands/level_runs");
const SITTING_DATES: Query<SittingDate> = query!("commands/sitting_dates");

#[derive(Deserialize)]
struct ModeOnHardware {
    mode: String,
    hardware: Option<String>,
}

#[derive(Deserialize)]
struct SittingDate {
    revision: String,
    host: String,
    timed_at: DateTime<Utc>,
}

/// When sittings were timed, which may be long before they were committed or read. By revision and host.
struct Dates(HashMap<(String, String), DateTime<Utc>>);

impl Dates {
    async fn read(engine: &Engine, measured: &Measurements<'_>, mode: &str) -> Result<Self> {
        let revisions = Vec::from_iter(measured.sittings.iter().map(|sitting| sitting.revision));
        let runs = engine.recorded_at(&revisions).await?;
        let dates = engine
            .query(&SITTING_DATES)
            .with("runs", &runs)
            .set("mode", mode)
            .rows()
            .await?;
        Ok(Self(HashMap::from_iter(
            dates
                .into_iter()
                .map(|row| ((row.revision, row.host), row.timed_at)),
        )))
    }

    fn of(&self, measured: &Measurements<'_>, point: &Point) -> DateTime<Utc> {
        let revision = measured.sittings[point.sitting].revision;
        let key = (revision.id.clone(), measured.host_of(point).to_owned());
        self.0.get(&key).copied().unwrap_or(revision.observed_at)
    }
}

#[derive(Debug, Serialize)]
pub struct Side {
    /// The host, with what selects its sittings.
    pub name: String,
    pub source: String,
    pub host: String,
    /// The names that its sittings are stored under, the newest first. A renamed host has several.
    #[serde(skip_serializing)]
    pub stored_as: Vec<String>,
    /// The newest, if there are several.
    pub revision: String,
    pub observed_at: DateTime<Utc>,
    pub first_observed_at: DateTime<Utc>,
    /// When the first and the last sitting were timed, if a range or a fact selects them.
    pub timed_between: Option<(DateTime<Utc>, DateTime<Utc>)>,
    pub hardware: Vec<String>,
    /// The median of the paired problems'.
    pub share_of_peak: Option<f64>,
}

impl Side {
    pub fn is_same_host(&self, other: &Self) -> bool {
        self.source == other.source && self.host == other.host
    }
}

pub struct SideData<'a> {
    pub side: Side,
    /// Paired runs, each problem's newest.
    pub runs: Relation,
    /// Those that the runs lie in.
    pub revisions: Vec<&'a Revision>,
    /// `None` for the runs of one revision, each of which is its own sample.
    samples: Option<HashMap<EntryName, Sample>>,
    /// By the external id, for the runs that have one.
    floors_ms: HashMap<String, f64>,
    /// By the samples' numbers for them.
    pub sittings: BTreeMap<usize, &'a Revision>,
}

/// One side of a pair. Where that side lacks the problem, it has no id and no file.
#[derive(Debug, Deserialize)]
pub struct PairedRun {
    id: Option<String>,
    file: Option<String>,
    unstalled_ms: Option<f64>,
    pub lacks_precision: bool,
}

#[derive(Serialize)]
struct RunKey {
    revision: String,
    file: String,
    level: String,
    problem: String,
}

/// Which runs of a host are wanted.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub mode: &'a str,
    pub level: Option<&'a str>,
}

fn no_such_mode<'a>(
    named: &SideArgument<'_>,
    mode: &str,
    others: impl Iterator<Item = &'a str>,
) -> Error {
    let others = BTreeSet::from_iter(others);
    let available = if others.is_empty() {
        "none".into()
    } else {
        some_of(others, 8)
    };
    CompareError::NoSuchMode {
        host: named.host.clone(),
        mode: mode.into(),
        revision: named.at.revision.id.clone(),
        available,
    }
    .into()
}

/// The runs of one revision, which count as one sitting.
pub async fn at_revision<'a>(
    engine: &Engine,
    named: &SideArgument<'a>,
    scope: Scope<'_>,
) -> Result<SideData<'a>> {
    let revision = named.at.revision;
    let stored = engine.runs_at(&[revision]).await?;
    let of_host = |mode: Option<&str>| {
        engine
            .query(&HOST_RUNS)
            .with("runs", &stored)
            .set("host", &*named.host)
            .set("mode", mode)
            .view()
    };
    let modes = engine
        .query(&HOST_HARDWARE)
        .with("runs", &of_host(None).await?)
        .rows()
        .await?;
    if !modes.iter().any(|row| row.mode == scope.mode) {
        return Err(no_such_mode(
            named,
            scope.mode,
            modes.iter().map(|row| &*row.mode),
        ));
    }
    let runs = of_host(Some(scope.mode)).await?;
    let sittings = BTreeMap::from([(0, revision)]);
    SideData::new(engine, named, &runs, scope, sittings, vec![revision]).await
}

/// Every sitting that a selection matches.
pub async fn selected<'a>(
    engine: &Engine,
    named: &SideArgument<'a>,
    selection: &Selection<'_>,
    measured: &Measurements<'a>,
    scope: Scope<'_>,
) -> Result<SideData<'a>> {
    let dates = Dates::read(engine, measured, scope.mode).await?;
    let (mut samples, mut chosen) = (HashMap::new(), Vec::new());
    let (mut sittings, mut newest_sittings) = (BTreeMap::new(), BTreeSet::new());
    let (mut timed, mut names) = (BTreeSet::new(), BTreeSet::new());
    for (entry, points) in matching(named, selection, measured, &dates, scope.mode)? {
        for point in &points {
            timed.insert(dates.of(measured, point));
            names.insert((point.sitting, measured.host_of(point)));
            sittings.insert(point.sitting, measured.sittings[point.sitting].revision);
        }
        let newest = points[points.len() - 1].sitting;
        newest_sittings.insert(newest);
        chosen.push(RunKey {
            revision: sittings[&newest].id.clone(),
            file: entry.file.to_string(),
            level: entry.level.to_string(),
            problem: entry.problem.to_string(),
        });
        let values = points.iter().map(|point| (point.sitting, point.value));
        samples.insert(entry, Sample::new(values));
    }
    let revisions = Vec::from_iter(newest_sittings.iter().map(|sitting| sittings[sitting]));
    let schema = Table::Runs.schema_of(&["revision", "file", "level", "problem"])?;
    let chosen = rows::to_batch(schema, &chosen)?;
    let runs = engine
        .query(&CHOSEN_RUNS)
        .with("runs", &engine.recorded_at(&revisions).await?)
        .set("host", &*named.host);
    let runs = runs.with_batch("chosen", &chosen)?.view().await?;

    let mut gathered = SideData::new(engine, named, &runs, scope, sittings, revisions).await?;
    gathered.samples = Some(samples);
    let newest_first = names.into_iter().rev().map(|(_, name)| name);
    gathered.side.stored_as = newest_first.unique().map(String::from).collect();
    gathered.side.timed_between = timed.first().copied().zip(timed.last().copied());
    Ok(gathered)
}

/// For each entry, the matching points of the series and the code that it had last among them.
fn matching<'m>(
    named: &SideArgument<'_>,
    selection: &Selection<'_>,
    measured: &'m Measurements<'_>,
    dates: &Dates,
    mode: &str,
) -> Result<HashMap<EntryName, Vec<&'m Point>>> {
    let of_host = || {
        measured
            .series
            .iter()
            .filter(|series| series.host == named.host)
    };
    let in_mode: Vec<&Series> = of_host().filter(|series| series.mode == mode).collect();
    if in_mode.is_empty() {
        return Err(no_such_mode(
            named,
            mode,
            of_host().map(|series| &*series.mode),
        ));
    }
    let sittings = selection.sittings(named.at, measured)?;
    let inside = |series: &'m Series| {
        series
            .points
            .iter()
            .filter(|point| sittings.contains(&point.sitting))
            .filter(|point| selection.has_day(dates.of(measured, point).date_naive()))
    };

    let mut found: HashMap<EntryName, Vec<&Point>> = HashMap::new();
    for series in &in_mode {
        let mut points = Vec::from_iter(
            inside(series).filter(|point| selection.matches(&measured.conditions_of(point))),
        );
        let Some(&newest) = points.last() else {
            continue;
        };
        points.retain(|point| measured.code_of(point) == measured.code_of(newest));
        let known = found.entry(measured.entry_of(newest)).or_default();
        if known
            .last()
            .is_none_or(|other| other.sitting < newest.sitting)
        {
            *known = points;
        }
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let in_range = in_mode.iter().flat_map(|series| inside(series));
    let mut available = selection.values_in(in_range.map(|point| measured.conditions_of(point)));
    if available.is_empty() {
        let points = in_mode.iter().flat_map(|series| &series.points);
        let timed = BTreeSet::from_iter(points.map(|point| dates.of(measured, point)));
        available = match timed.first().zip(timed.last()) {
            Some((first, last)) => format!("sittings timed from {} to {}", day(*first), day(*last)),
            None => "none".into(),
        };
    }
    Err(CompareError::NoSitting {
        argument: named.argument.into(),
        host: named.host.clone(),
        available,
    }
    .into())
}

impl<'a> SideData<'a> {
    async fn new(
        engine: &Engine,
        named: &SideArgument<'a>,
        runs: &Relation,
        scope: Scope<'_>,
        sittings: BTreeMap<usize, &'a Revision>,
        revisions: Vec<&'a Revision>,
    ) -> Result<Self> {
        let in_level = engine
            .query(&LEVEL_RUNS)
            .with("runs", runs)
            .set("level", scope.level)
            .view()
            .await?;
        let hardware = engine
            .query(&HOST_HARDWARE)
            .with("runs", &in_level)
            .rows()
            .await?;
        if let Some(level) = scope.level.filter(|_| hardware.is_empty()) {
            return Err(CompareError::NoSuchLevel {
                argument: named.argument.into(),
                level: level.into(),
                mode: scope.mode.into(),
            }
            .into());
        }
        let first = sittings.values().next().unwrap_or(&named.at.revision);
        let last = sittings.values().last().unwrap_or(first);
        let side = Side {
            name: if named.selection.is_some() {
                named.argument.into()
            } else {
                named.host.clone()
            },
            source: named.at.source.into(),
            host: named.host.clone(),
            stored_as: vec![named.host.clone()],
            revision: last.id.clone(),
            observed_at: last.observed_at,
            first_observed_at: first.observed_at,
            timed_between: None,
            hardware: hardware
                .into_iter()
                .filter_map(|row| row.hardware)
                .collect(),
            share_of_peak: None,
        };
        let runs = engine.paired(&in_level).await?;
        let floors_ms = Efficiencies::of(engine, &runs)
            .await?
            .into_floors()
            .collect();
        Ok(Self {
            side,
            runs,
            floors_ms,
            revisions,
            samples: None,
            sittings,
        })
    }

    /// The measurements behind a run that passed.
    pub fn sample(&self, run: &PairedRun, level: &str, problem: &str) -> Option<Sample> {
        let entry = EntryName::new(run.file.as_ref()?, level, problem);
        match &self.samples {
            Some(samples) => samples.get(&entry).cloned(),
            None => Some(Sample::new([(0, run.unstalled_ms?.ln())])),
        }
    }

    pub fn share_of_peak(&self, run: &PairedRun, ms: Option<f64>) -> Option<f64> {
        Some(self.floors_ms.get(run.id.as_ref()?)? / ms?)
    }
}
