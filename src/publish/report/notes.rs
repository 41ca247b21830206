//! The page of notes. A note stands there once, and other pages have its start and a link.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use minijinja::context;
use serde::{Deserialize, Serialize};

use super::addresses::note_address;
use super::coverage::HostKey;
use super::event::{Event, Kind};
use super::site::Site;
use crate::base::error::Result;
use crate::base::secrets::redact_for_publishing;
use crate::base::words::count;
use crate::engine::{Engine, Query, query};
use crate::model::note::{Note, NotedMeasurement};
use crate::tables::Table;

const NOTED_HOSTS: Query<NotedHost> = query!("commands/report/noted_hosts");
const EXCERPT_CHARACTERS: usize = 100;

#[derive(Deserialize)]
struct NotedHost {
    note_id: String,
    source: String,
    host: String,
    observed_at: DateTime<Utc>,
}

#[derive(Serialize)]
pub struct Excerpt {
    pub note_id: String,
    text: String,
}

#[derive(Default)]
pub struct Notes {
    /// The oldest first. The other members have indices in this list.
    all: Vec<Note>,
    excerpts: Vec<Excerpt>,
    by_measurement: HashMap<String, BTreeSet<usize>>,
    /// By host, and then by the date of the timings.
    by_host: HashMap<HostKey, BTreeMap<DateTime<Utc>, BTreeSet<usize>>>,
}

fn excerpt(note: &Note) -> Excerpt {
    // A secret that is cut in two would no longer be recognised.
    let body = redact_for_publishing(&note.statement.body);
    let start: String = body.chars().take(EXCERPT_CHARACTERS).collect();
    let cut = if start.len() < body.len() { "…" } else { "" };
    let kind = note.statement.kind.to_string().replace('_', " ");
    Excerpt {
        note_id: note.note_id.clone(),
        text: format!("{kind}: {start}{cut}"),
    }
}

impl Notes {
    pub async fn load(engine: &Engine) -> Result<Self> {
        let (dataset, snapshot) = (&engine.dataset, &engine.snapshot);
        let mut all: Vec<Note> = dataset.rows_of_sources(snapshot, Table::Notes).await?;
        let mut notes = Self::default();
        if all.is_empty() {
            return Ok(notes);
        }
        all.sort_by_key(|note| note.created_at);
        let indices = HashMap::<_, _>::from_iter(all.iter().map(|note| &note.note_id).zip(0..));
        let table = Table::NotedMeasurements;
        let noted: Vec<NotedMeasurement> = dataset.rows_of_sources(snapshot, table).await?;
        for row in noted {
            let on_it = notes.by_measurement.entry(row.anchor.timing_id().clone());
            on_it.or_default().extend(indices.get(&row.note_id));
        }
        for row in engine.query(&NOTED_HOSTS).rows().await? {
            let by_date = notes.by_host.entry((row.source, row.host)).or_default();
            let on_date = by_date.entry(row.observed_at).or_default();
            on_date.extend(indices.get(&row.note_id));
        }
        notes.excerpts = all.iter().map(excerpt).collect();
        notes.all = all;
        Ok(notes)
    }

    pub fn write(&self, site: &mut Site) -> Result<()> {
        if self.all.is_empty() {
            return Ok(());
        }
        let notes = Vec::from_iter(self.all.iter().rev());
        site.page("notes.html", "notes.html", context! { notes })
    }

    pub fn on<'a>(&self, measurements: impl Iterator<Item = &'a String>) -> Vec<&Excerpt> {
        let noted = measurements.filter_map(|id| self.by_measurement.get(id));
        let indices: BTreeSet<usize> = noted.flatten().copied().collect();
        indices.iter().map(|index| &self.excerpts[*index]).collect()
    }

    pub fn on_incident(&self, id: &str) -> Vec<&Excerpt> {
        let notes = self.all.iter().zip(&self.excerpts);
        notes
            .filter(|(note, _)| note.target == id)
            .map(|(_, excerpt)| excerpt)
            .collect()
    }

    /// All the notes on some timings of one date are one event.
    fn event_of(&self, at: DateTime<Utc>, indices: &BTreeSet<usize>) -> Option<Event> {
        let newest = &self.excerpts[*indices.last()?];
        let text = match indices.len() - 1 {
            0 => newest.text.clone(),
            more => format!("{} (and {})", newest.text, count(more, "earlier note")),
        };
        Some(Event::new(at, Kind::Note, text).leading_to(note_address(&newest.note_id)))
    }

    pub fn event(&self, at: DateTime<Utc>, measurement: &String) -> Option<Event> {
        self.event_of(at, self.by_measurement.get(measurement)?)
    }

    pub fn events_of_host(&self, host: &HostKey) -> Vec<Event> {
        let by_date = self.by_host.get(host).into_iter().flatten();
        by_date
            .filter_map(|(at, indices)| self.event_of(*at, indices))
            .collect()
    }
}
