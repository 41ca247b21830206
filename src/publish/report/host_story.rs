//! How one host has done: its level over time, its incidents, its conditions and its notes.

use minijinja::{Value, context};

use super::addresses::incident_page;
use super::coverage::HostKey;
use super::event::{Event, Kind};
use super::fleet::Fleet;
use super::notes::Notes;
use super::time_chart::{Scale, Track};
use crate::base::words::grouped;

fn scale(levels: &[Track]) -> Option<Scale> {
    Scale::of(levels, "Time against the start (×, log scale)", "×")
}

/// What the first page says of a host.
pub fn glance(fleet: &Fleet, host: &HostKey) -> Value {
    let past = &fleet.hosts[host];
    let slowdown = past.slowdown().map(|one| {
        let incident = &fleet.trends.incidents[one.urgency];
        context! { incident, series => one.series, ratio => one.ratio }
    });
    let sparklines = scale(&past.levels).map(|scale| scale.sparklines(&past.levels));
    // The first line's mode, and its last reading.
    let first = past.levels.first();
    let level = first.and_then(|track| Some((&track.label, track.pieces.last()?.last()?.value)));
    context! { slowdown, silent => past.silent, sparklines, level }
}

pub fn story(fleet: &Fleet, notes: &Notes, host: &HostKey) -> Value {
    let past = &fleet.hosts[host];
    let mut events = notes.events_of_host(host);
    events.extend_from_slice(&past.changed_conditions);
    let mut incidents = Vec::new();
    for one in &past.incidents {
        let incident = &fleet.trends.incidents[one.urgency];
        incidents.push(incident);
        // One problem's incident cannot be seen in the level of all, and stands only in the table.
        if one.series <= 1 {
            continue;
        }
        let size = if one.ratio > 1.0 {
            format!("{:.0}% slower", 100.0 * (one.ratio - 1.0))
        } else {
            format!("{:.0}% less time", 100.0 * (1.0 - one.ratio))
        };
        let page = incident_page(&incident.incident_id);
        let event =
            |at, text: String| Event::new(at, Kind::Incident, text).leading_to(page.clone());
        let text = format!("{size} in {} series", grouped(one.series));
        events.push(event(incident.started_at, text));
        if let Some(at) = incident.recovered_at {
            events.push(event(at, format!("back from {size}")));
        }
    }
    events.sort_by_key(|event| event.at);
    let description = format!("The level of {} in each mode, by date", host.1);
    context! {
        chart => scale(&past.levels).map(|scale| scale.draw(&description, &past.levels, &events, None)),
        labels => Vec::from_iter(past.levels.iter().map(|track| &track.label)),
        events,
        incidents,
    }
}
