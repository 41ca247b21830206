//! How one host has done: its level over time, its incidents, its conditions and its notes.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::addresses::incident_page;
use super::chart::{Chart, Line};
use super::event::{Event, Kind};
use super::fleet::{Fleet, HostPast};
use super::notes::Notes;
use super::time_chart::Scale;
use crate::analysis::changes::Silent;
use crate::analysis::trends::{ChangeRow, IncidentRow};
use crate::base::numbers::geometric_mean;
use crate::base::words::grouped;

const LEVEL_LABEL: &str = "Time against the start (×, log scale)";

/// An incident, as far as it touches one host.
#[derive(Serialize)]
pub struct HostIncident<'a> {
    /// Its place among all incidents, from the most urgent.
    pub urgency: usize,
    pub incident: &'a IncidentRow,
    /// Of the series that are still at the new level, if any are.
    series: usize,
    ratio: f64,
    is_open: bool,
}

pub struct Stories<'a> {
    fleet: &'a Fleet,
    notes: &'a Notes,
    /// By source and host, the most urgent first.
    incidents: HashMap<(&'a str, &'a str), Vec<HostIncident<'a>>>,
}

#[derive(Serialize)]
pub struct Story<'a> {
    chart: Option<Chart>,
    labels: Vec<&'a str>,
    events: Vec<Event>,
    incidents: Vec<&'a IncidentRow>,
}

/// What the first page says of a host.
#[derive(Serialize)]
pub struct HostStatus<'a> {
    pub slowdown: Option<&'a HostIncident<'a>>,
    pub silent: Option<&'a Silent>,
    sparklines: Vec<Line>,
    /// The first line's mode, and its last reading.
    level: Option<(&'a str, f64)>,
}

impl<'a> Stories<'a> {
    pub fn new(fleet: &'a Fleet, notes: &'a Notes) -> Self {
        let mut onsets: HashMap<&str, BTreeMap<&str, Vec<&ChangeRow>>> = HashMap::new();
        for change in fleet
            .trends
            .changes
            .iter()
            .filter(|change| !change.is_return)
        {
            onsets
                .entry(&change.incident_id)
                .or_default()
                .entry(&change.host)
                .or_default()
                .push(change);
        }
        let mut incidents: HashMap<_, Vec<_>> = HashMap::new();
        for (urgency, incident) in fleet.trends.incidents.iter().enumerate() {
            for (host, mut changes) in onsets.remove(&*incident.incident_id).unwrap_or_default() {
                let is_open = changes.iter().any(|change| change.is_open);
                changes.retain(|change| change.is_open || !is_open);
                let ratio = geometric_mean(changes.iter().map(|change| change.ratio))
                    .unwrap_or(incident.ratio);
                let on_host = HostIncident {
                    urgency,
                    incident,
                    series: changes.len(),
                    ratio,
                    is_open,
                };
                incidents
                    .entry((&*incident.source, host))
                    .or_default()
                    .push(on_host);
            }
        }
        Self {
            fleet,
            notes,
            incidents,
        }
    }

    fn past(&self, source: &str, host: &str) -> Option<&'a HostPast> {
        self.fleet.hosts.get(&(source.into(), host.into()))
    }

    fn incidents_of(&'a self, source: &'a str, host: &'a str) -> &'a [HostIncident<'a>] {
        self.incidents
            .get(&(source, host))
            .map_or(&[], Vec::as_slice)
    }

    pub fn glance(&'a self, source: &'a str, host: &'a str) -> HostStatus<'a> {
        let levels = self.past(source, host).map_or(&[][..], |past| &past.levels);
        HostStatus {
            slowdown: self
                .incidents_of(source, host)
                .iter()
                .find(|one| one.is_open && one.incident.is_open_slowdown()),
            silent: self
                .fleet
                .silent
                .iter()
                .find(|silent| silent.source == source && silent.host == host),
            sparklines: Scale::of(levels, LEVEL_LABEL, "×")
                .map(|scale| scale.sparklines(levels))
                .unwrap_or_default(),
            level: levels
                .first()
                .and_then(|track| Some((&*track.label, track.pieces.last()?.last()?.value))),
        }
    }

    pub fn story(&'a self, source: &'a str, host: &'a str) -> Story<'a> {
        let (past, incidents) = (self.past(source, host), self.incidents_of(source, host));
        let mut events = self.notes.events_of_host(source, host);
        events.extend(
            past.into_iter()
                .flat_map(|past| past.changed_conditions.clone()),
        );
        // One problem's incident cannot be seen in the level of all, and stands only in the table.
        for HostIncident {
            incident,
            series,
            ratio,
            ..
        } in incidents.iter().filter(|one| one.series > 1)
        {
            let page = incident_page(&incident.incident_id);
            let size = if *ratio > 1.0 {
                format!("{:.0}% slower", 100.0 * (ratio - 1.0))
            } else {
                format!("{:.0}% less time", 100.0 * (1.0 - ratio))
            };
            let text = format!("{size} in {} series", grouped(series));
            events.push(
                Event::new(incident.started_at, Kind::Incident, text).leading_to(page.clone()),
            );
            if let Some(at) = incident.recovered_at {
                events.push(
                    Event::new(at, Kind::Incident, format!("back from {size}")).leading_to(page),
                );
            }
        }
        events.sort_by_key(|event| event.at);
        let levels = past.map_or(&[][..], |past| &past.levels);
        let description = format!("The level of {host} in each mode, by date");
        Story {
            chart: Scale::of(levels, LEVEL_LABEL, "×")
                .map(|scale| scale.draw(&description, levels, &events, None)),
            labels: levels.iter().map(|track| &*track.label).collect(),
            incidents: incidents.iter().map(|one| one.incident).collect(),
            events,
        }
    }
}
