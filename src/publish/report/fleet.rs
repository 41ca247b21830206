//! What the series say of each host and each incident: the lines to draw, and what happened along them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::coverage::{Coverage, HostKey};
use super::event::{Event, Kind};
use super::time_chart::{Reading, Track};
use crate::analysis::changes::{Silent, own_time, silent_hosts};
use crate::analysis::series::{self, Measurements};
use crate::analysis::trends::{self, ChangeRow, IncidentRow, Trends};
use crate::base::error::Result;
use crate::base::numbers::geometric_mean;
use crate::base::time;
use crate::base::words::some_of;
use crate::dataset::select;
use crate::engine::Engine;
use crate::model::changes::Cause;

/// How many measurements an incident's chart has before its onset, and after it is over.
const CONTEXT_POINTS: usize = 20;

/// An incident, as far as it touches one host.
pub struct HostIncident {
    /// Its place among all incidents.
    pub urgency: usize,
    /// Of the series that are still at the new level, if any are.
    pub series: usize,
    pub ratio: f64,
    is_open_slowdown: bool,
}

#[derive(Default)]
pub struct HostPast {
    /// Of each mode that has been timed twice.
    pub levels: Vec<Track>,
    pub changed_conditions: Vec<Event>,
    pub silent: Option<Silent>,
    /// The most urgent comes first.
    pub incidents: Vec<HostIncident>,
}

impl HostPast {
    pub fn slowdown(&self) -> Option<&HostIncident> {
        self.incidents.iter().find(|one| one.is_open_slowdown)
    }
}

#[derive(Default)]
pub struct Fleet {
    /// The most urgent incident comes first.
    pub trends: Trends,
    /// It has every host that is shown.
    pub hosts: HashMap<HostKey, HostPast>,
    /// By the incident's id.
    pub incident_tracks: HashMap<String, Vec<Track>>,
}

impl Fleet {
    pub async fn read(engine: &Engine, coverage: &Coverage<'_>) -> Result<Self> {
        let mut fleet = Self::default();
        for key in coverage.hosts.keys() {
            fleet.hosts.insert(key.clone(), HostPast::default());
        }
        for head in select::heads(&engine.snapshot).filter(|head| head.state.revisions.len() > 1) {
            let measured = series::read(engine, head).await?;
            let places = 0..measured.series.len();
            for (host, places) in places.into_group_map_by(|place| &measured.series[*place].host) {
                let key = (head.source.to_owned(), host.clone());
                let shown = coverage.hosts.get(&key);
                if shown.is_some_and(|host| host.depth.has_page()) {
                    let past = fleet.hosts.entry(key).or_default();
                    past.levels = levels(&measured, &places);
                    past.changed_conditions = changed_conditions(&measured, &places);
                }
            }
            for silent in silent_hosts(head.source, &measured, own_time(&measured, time::now())) {
                let key = (silent.source.clone(), silent.host.clone());
                fleet.hosts.entry(key).or_default().silent = Some(silent);
            }
            let found = trends::detect(head.source, &measured, engine.min_effect);
            for (id, changes) in by_incident(&found.changes) {
                let tracks = incident_tracks(&measured, &changes);
                fleet.incident_tracks.insert(id.into(), tracks);
            }
            fleet.trends.changes.extend(found.changes);
            fleet.trends.incidents.extend(found.incidents);
        }
        fleet.trends.incidents.sort_by(IncidentRow::by_urgency);
        fleet.add_incidents_to_hosts();
        Ok(fleet)
    }

    fn add_incidents_to_hosts(&mut self) {
        let mut changes = by_incident(&self.trends.changes);
        for (urgency, incident) in self.trends.incidents.iter().enumerate() {
            let changes = changes.remove(&*incident.incident_id).unwrap_or_default();
            let onsets = changes.into_iter().filter(|change| !change.is_return);
            for (host, mut onsets) in onsets.into_group_map_by(|onset| &onset.host) {
                let is_open = onsets.iter().any(|onset| onset.is_open);
                onsets.retain(|onset| onset.is_open || !is_open);
                let ratio = geometric_mean(onsets.iter().map(|onset| onset.ratio));
                let key = (incident.source.clone(), host.clone());
                let past = self.hosts.entry(key).or_default();
                past.incidents.push(HostIncident {
                    urgency,
                    series: onsets.len(),
                    ratio: ratio.unwrap_or(incident.ratio),
                    is_open_slowdown: is_open && incident.is_open_slowdown(),
                });
            }
        }
    }
}

pub fn by_incident(changes: &[ChangeRow]) -> HashMap<&str, Vec<&ChangeRow>> {
    changes
        .iter()
        .into_group_map_by(|change| change.incident_id.as_str())
}

fn levels(measured: &Measurements<'_>, places: &[usize]) -> Vec<Track> {
    let places = places.iter().copied();
    let by_mode = places.into_group_map_by(|place| &measured.series[*place].mode);
    let mut levels = Vec::new();
    for (mode, places) in by_mode.into_iter().sorted() {
        let readings = level(measured, &places);
        if readings.len() > 1 {
            levels.push(Track {
                label: mode.clone(),
                style: levels.len(),
                pieces: vec![readings],
            });
        }
    }
    levels
}

/// The geometric mean of some series' times, against their first sitting.
///
/// It adds up each series' own moves. So a failure, a new problem or a resized one moves nothing.
fn level(measured: &Measurements<'_>, places: &[usize]) -> Vec<Reading> {
    let (mut moves, mut firsts, mut lasts) =
        (BTreeMap::<usize, f64>::new(), Vec::new(), Vec::new());
    for place in places {
        let points = &measured.series[*place].points;
        for pair in points.windows(2) {
            *moves.entry(pair[1].sitting).or_default() += pair[1].value - pair[0].value;
        }
        firsts.push(points[0].sitting);
        if !measured.subjects[*place].is_measured {
            lasts.push(points[points.len() - 1].sitting);
        }
    }
    firsts.sort_unstable();
    lasts.sort_unstable();
    let reading = |sitting: usize, level: f64| Reading {
        at: measured.sittings[sitting].at,
        value: level.exp(),
    };
    let (mut level, mut readings) = (0.0, vec![reading(firsts[0], 0.0)]);
    for (sitting, moved) in moves {
        let before = |sittings: &[usize]| sittings.partition_point(|other| *other < sitting);
        level += moved / (before(&firsts) - before(&lasts)).max(1) as f64;
        readings.push(reading(sitting, level));
    }
    readings
}

fn changed_conditions(measured: &Measurements<'_>, places: &[usize]) -> Vec<Event> {
    let mut found: BTreeMap<usize, (BTreeSet<Cause>, BTreeSet<String>)> = BTreeMap::new();
    for series in places.iter().map(|place| &measured.series[*place]) {
        for (before, after) in series.points.iter().zip(&series.points[1..]) {
            if before.conditions != after.conditions {
                let (causes, modes) = found.entry(after.sitting).or_default();
                let all = measured.causes(before, after).into_iter();
                causes.extend(all.filter(|cause| matches!(cause, Cause::Condition(_))));
                modes.insert(series.mode.clone());
            }
        }
    }
    // A problem that failed on the night of a change meets it a night later.
    let (mut events, mut last) = (Vec::new(), BTreeSet::new());
    for (sitting, (causes, modes)) in found {
        if !causes.is_subset(&last) {
            let at = measured.sittings[sitting].at;
            let mut event = Event::new(at, Kind::Conditions, some_of(&causes, 8));
            event.modes = modes;
            events.push(event);
            last = causes;
        }
    }
    events
}

/// For each host and mode, the geometric mean of the incident's series against their levels before it.
fn incident_tracks(measured: &Measurements<'_>, changes: &[&ChangeRow]) -> Vec<Track> {
    let (returns, onsets): (Vec<&ChangeRow>, Vec<&ChangeRow>) =
        changes.iter().partition(|change| change.is_return);
    let is_over = onsets.iter().all(|onset| onset.recovered);
    let sitting_of = |change: &ChangeRow, point: usize| {
        let points = &measured.series[change.series].points;
        points[point.min(points.len() - 1)].sitting
    };
    let first = onsets
        .iter()
        .map(|onset| sitting_of(onset, onset.point.saturating_sub(CONTEXT_POINTS)))
        .min();
    let last = returns
        .iter()
        .map(|back| sitting_of(back, back.point + CONTEXT_POINTS))
        .max()
        .filter(|_| is_over);
    let shown = first.unwrap_or(0)..=last.unwrap_or(usize::MAX);

    let mut logs: BTreeMap<String, BTreeMap<usize, Vec<f64>>> = BTreeMap::new();
    for onset in onsets {
        let label = format!("{}, {}", onset.host, onset.mode);
        let by_sitting = logs.entry(label).or_default();
        for point in &measured.series[onset.series].points {
            if shown.contains(&point.sitting) {
                let log = point.value - onset.before_ms.ln();
                by_sitting.entry(point.sitting).or_default().push(log);
            }
        }
    }
    let reading = |(sitting, logs): (usize, Vec<f64>)| Reading {
        at: measured.sittings[sitting].at,
        value: (logs.iter().sum::<f64>() / logs.len() as f64).exp(),
    };
    let tracks = logs.into_iter().enumerate();
    tracks
        .map(|(style, (label, by_sitting))| Track {
            label,
            style,
            pieces: vec![by_sitting.into_iter().map(reading).collect()],
        })
        .collect()
}
