//! The list of incidents, and each incident's page.

use minijinja::context;

use super::addresses::incident_page;
use super::event::{Event, Kind};
use super::fleet::{Fleet, by_incident};
use super::notes::Notes;
use super::site::Site;
use super::time_chart::Scale;
use crate::base::error::Result;

pub fn write(site: &mut Site, fleet: &Fleet, notes: &Notes) -> Result<()> {
    let incidents = &fleet.trends.incidents;
    let mut changes = by_incident(&fleet.trends.changes);
    for incident in incidents {
        let id = &incident.incident_id;
        let mut series = changes.remove(&**id).unwrap_or_default();
        series.retain(|change| !change.is_return);
        series.sort_by(|a, b| b.ratio.ln().abs().total_cmp(&a.ratio.ln().abs()));

        let mut events = vec![Event::new(incident.started_at, Kind::Incident, "It began.")];
        if let Some(at) = incident.recovered_at {
            events.push(Event::new(
                at,
                Kind::Incident,
                "The last of its series was back.",
            ));
        }
        let tracks = &fleet.incident_tracks[id];
        let description = "The times of the incident's series, by date";
        let chart = Scale::of(tracks, "Time against before (×, log scale)", "×")
            .map(|scale| scale.draw(description, tracks, &events, None));
        let content = context! {
            incident,
            series,
            chart,
            events,
            labels => Vec::from_iter(tracks.iter().map(|track| &track.label)),
            last_measured_at => tracks.iter().flat_map(|track| track.pieces.concat()).map(|reading| reading.at).max(),
            notes => notes.on_incident(id),
        };
        site.page(&incident_page(id), "incident.html", content)?;
    }
    site.page("incidents.html", "incidents.html", context! { incidents })
}
