//! What a morning's reader should know: incidents, series that keep failing, and hosts that have gone quiet.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use crate::base::digest::Digest;
use crate::base::error::{Result, failed};
use crate::base::time;
use crate::dataset::select::Selected;
use crate::dataset::{Current, LastRun, Revision, select};
use crate::engine::series::{EntryName, Measurements};
use crate::engine::trends::{ChangeRow, IncidentRow};
use crate::engine::{Engine, series, trends};
use crate::tables::Table;
use crate::tables::rows::{FileRow, HostRow};

const FAILURES_RUNNING: usize = 3;
const SILENT_GAPS: i32 = 3;
/// How many of a host's latest gaps show its habit.
const RECENT_GAPS: usize = 20;
/// Timings that come in minutes apart are one sitting, or a replay, and show no habit.
const SHORTEST_GAP: TimeDelta = TimeDelta::hours(1);

#[derive(Default)]
pub struct Wanted {
    pub source: Option<String>,
    pub hosts: Vec<String>,
    pub since: Option<DateTime<Utc>>,
    pub only_new: bool,
}

#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub incident: IncidentRow,
    pub changes: Vec<ChangeRow>,
}

#[derive(Serialize)]
pub struct Failing {
    pub source: String,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem: String,
    pub failing_since: DateTime<Utc>,
    pub last_passed_at: DateTime<Utc>,
    /// Whether the last run brought the third failure.
    #[serde(skip)]
    is_new: bool,
}

#[derive(Serialize)]
pub struct Silent {
    pub source: String,
    pub host: String,
    pub last_measured_at: DateTime<Utc>,
    pub usual_gap_hours: f64,
}

#[derive(Default, Serialize)]
pub struct Morning {
    /// Open slowdowns and failing series.
    pub regressions: usize,
    pub incidents: Vec<Listed>,
    pub failing: Vec<Failing>,
    pub silent: Vec<Silent>,
    pub series: usize,
    pub withdrawn: usize,
}

/// The last run of each source that the dataset's last run had, or of the one that is named.
pub async fn last_runs(engine: &Engine, source: Option<&str>) -> Result<BTreeMap<String, LastRun>> {
    let current = Current::load(&engine.dataset).await?.unwrap_or_default();
    let mut runs = current.last_runs;
    let newest = runs.values().map(|run| run.after.at).max();
    runs.retain(|name, run| source.map_or(Some(run.after.at) == newest, |source| source == name));
    if runs.is_empty() {
        return Err(failed!(
            "--new needs to know what the last run did, and that is not recorded; it is after the next `kernlake run`"
        ));
    }
    Ok(runs)
}

pub async fn morning(engine: &Engine, wanted: &Wanted) -> Result<Morning> {
    let source = wanted.source.as_deref();
    source.map(|source| engine.snapshot.source(source)).transpose()?;
    let mut hosts = HashSet::new();
    for argument in &wanted.hosts {
        let (at, host) =
            select::host_within(&engine.dataset, &engine.snapshot, argument, source, None).await?;
        hosts.insert((at.source.to_owned(), host));
    }
    let last_runs = if wanted.only_new { last_runs(engine, source).await? } else { BTreeMap::new() };

    let mut morning = Morning { withdrawn: engine.withdrawn.len(), ..Morning::default() };
    for at in select::heads(&engine.snapshot).filter(|at| source.is_none_or(|source| source == at.source)) {
        if !wanted.only_new || last_runs.contains_key(at.source) {
            add_source(engine, at, last_runs.get(at.source), &mut morning).await?;
        }
    }

    let has =
        |source: &String, host: &String| hosts.is_empty() || hosts.contains(&(source.clone(), host.clone()));
    morning.incidents.retain(|Listed { incident, .. }| {
        Some(incident.started_at) >= wanted.since
            && incident.hosts.iter().any(|host| has(&incident.source, host))
    });
    morning
        .failing
        .retain(|series| Some(series.failing_since) >= wanted.since && has(&series.source, &series.host));
    morning.silent.retain(|silent| has(&silent.source, &silent.host));
    morning.incidents.sort_by_key(|Listed { incident, .. }| {
        (!incident.is_open_slowdown(), std::cmp::Reverse(incident.started_at))
    });
    let slowdowns = morning.incidents.iter().filter(|listed| listed.incident.is_open_slowdown());
    morning.regressions = slowdowns.count() + morning.failing.len();
    Ok(morning)
}

/// With a last run, adds only what was not yet so before it.
async fn add_source(
    engine: &Engine,
    at: Selected<'_>,
    last_run: Option<&LastRun>,
    morning: &mut Morning,
) -> Result<()> {
    let mut measured = series::read(engine, at.state).await?;
    let mut found = trends::detect(at.source, &measured, engine.min_effect);
    let mut failing = failing(engine, at, &measured, last_run).await?;
    let hosts: Vec<HostRow> = engine.dataset.rows_at(at.revision, Table::Hosts).await?;
    let mut silent = silent_hosts(
        at.source,
        &measured,
        clock(at.revision, last_run.map_or_else(time::now, |run| run.after.at)),
    );
    silent.retain(|silent| hosts.iter().any(|row| row.host == silent.host));
    morning.series += measured.series.len();

    if let Some(LastRun { before, .. }) = last_run {
        let was_had: Vec<bool> = measured.sittings.iter().map(|revision| before.had(revision)).collect();
        for series in &mut measured.series {
            series.points.retain(|point| was_had[point.sitting]);
        }
        let (had, new): (Vec<&Revision>, Vec<&Revision>) =
            measured.sittings.iter().partition(|revision| before.had(revision));
        let had_until = had.last().map(|revision| revision.observed_at);
        if new.iter().all(|revision| Some(revision.observed_at) > had_until) {
            // Added nights never change what the earlier ones showed.
            found.incidents.retain(|incident| Some(incident.confirmed_at) > had_until);
        } else {
            let known = trends::detect(at.source, &measured, engine.min_effect).incidents;
            found
                .incidents
                .retain(|incident| !known.iter().any(|old| old.incident_id == incident.incident_id));
        }
        failing.retain(|series| series.is_new);
        if let Some(head) = before.head.as_ref().and_then(|id| at.state.revision(id)) {
            let known = silent_hosts(at.source, &measured, clock(head, before.at));
            silent.retain(|silent| !known.iter().any(|old| old.host == silent.host));
        }
    }

    let mut changes: HashMap<String, Vec<ChangeRow>> = HashMap::new();
    for change in found.changes {
        changes.entry(change.incident_id.clone()).or_default().push(change);
    }
    let listed = |incident: IncidentRow| Listed {
        changes: changes.remove(&incident.incident_id).unwrap_or_default(),
        incident,
    };
    morning.incidents.extend(found.incidents.into_iter().map(listed));
    morning.failing.extend(failing);
    morning.silent.extend(silent);
    Ok(())
}

/// The source's own time: its head's date, and the time since that was ingested. So old history can be replayed.
fn clock(head: &Revision, now: DateTime<Utc>) -> DateTime<Utc> {
    head.observed_at + (now - head.ingested_at).max(TimeDelta::zero())
}

fn silent_hosts(source: &str, measured: &Measurements<'_>, now: DateTime<Utc>) -> Vec<Silent> {
    let mut sittings: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    for series in &measured.series {
        let recent = series.points.iter().rev().take(RECENT_GAPS + 1);
        sittings.entry(&series.host).or_default().extend(recent.map(|point| point.sitting));
    }
    let silent = |(host, sittings): (&str, BTreeSet<usize>)| {
        let dates: Vec<_> =
            sittings.iter().rev().map(|sitting| measured.sittings[*sitting].observed_at).collect();
        let gaps = dates.windows(2).map(|pair| pair[0] - pair[1]).filter(|gap| *gap >= SHORTEST_GAP);
        let mut gaps: Vec<TimeDelta> = gaps.take(RECENT_GAPS).collect();
        gaps.sort();
        let usual = *gaps.get(gaps.len() / 2).filter(|_| gaps.len() >= 2)?;
        let usual_gap_hours = usual.as_seconds_f64() / 3600.0;
        let is_silent = now - dates[0] >= usual * SILENT_GAPS;
        is_silent.then(|| Silent {
            source: source.into(),
            host: host.into(),
            last_measured_at: dates[0],
            usual_gap_hours,
        })
    };
    sittings.into_iter().filter_map(silent).collect()
}

/// The entries that once passed, fail at the head, and have failed in enough versions of their file since.
async fn failing(
    engine: &Engine,
    at: Selected<'_>,
    measured: &Measurements<'_>,
    last_run: Option<&LastRun>,
) -> Result<Vec<Failing>> {
    let mut last_passes: BTreeMap<&EntryName, usize> = BTreeMap::new();
    for (series, subject) in measured.series.iter().zip(&measured.subjects) {
        if let Some(point) = series.points.last().filter(|_| measured.failures.contains_key(&subject.entry)) {
            let last = last_passes.entry(&subject.entry).or_default();
            *last = point.sitting.max(*last);
        }
    }
    let (mut failing, mut digests) = (Vec::new(), HashMap::<usize, HashMap<String, Option<Digest>>>::new());
    for (entry @ [file, level, problem], last_pass) in last_passes {
        let failures = &measured.failures[entry];
        let since: BTreeSet<usize> =
            failures.sittings.iter().copied().filter(|sitting| *sitting > last_pass).collect();
        if since.len() < FAILURES_RUNNING
            || !since.iter().any(|sitting| measured.sittings[*sitting].id == at.revision.id)
        {
            continue;
        }
        let mut versions = HashSet::new();
        for sitting in &since {
            let revision = measured.sittings[*sitting];
            if !digests.contains_key(sitting) {
                let files: Vec<FileRow> = engine.dataset.rows_at(revision, Table::Files).await?;
                digests.insert(*sitting, files.into_iter().map(|row| (row.file, row.digest)).collect());
            }
            versions.insert(digests[sitting].get(file).copied());
            if versions.len() == FAILURES_RUNNING {
                failing.push(Failing {
                    source: at.source.into(),
                    host: failures.host.clone(),
                    mode: failures.mode.clone(),
                    level: level.clone(),
                    problem: problem.clone(),
                    failing_since: measured.sittings[*since.first().unwrap_or(sitting)].observed_at,
                    last_passed_at: measured.sittings[last_pass].observed_at,
                    is_new: last_run.is_some_and(|run| !run.before.had(revision)),
                });
                break;
            }
        }
    }
    Ok(failing)
}
