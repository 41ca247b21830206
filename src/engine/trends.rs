//! The tables `changes` and `incidents`, worked out from a source's series.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::series::Measurements;
use super::{Engine, Relation, series};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::select;
use crate::dataset::select::Selected;
use crate::model::changes::{Change, Direction, Incident, Series};
use crate::model::{changes, names};
use crate::tables::{Table, rows};

pub const ID_PREFIX: &str = "inc-";

#[derive(Debug, Clone, Serialize)]
pub struct ChangeRow {
    pub source: String,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem_id: Option<i64>,
    pub problem: String,
    pub precision: String,
    pub revision: String,
    pub recorded_at: DateTime<Utc>,
    pub before_ms: f64,
    pub after_ms: f64,
    pub ratio: f64,
    pub gradual: bool,
    pub recovered: bool,
    pub incident_id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Open,
    Expected,
    Recovered,
}

#[derive(Debug, Clone, Serialize)]
pub struct IncidentRow {
    pub incident_id: String,
    pub source: String,
    pub started_at: DateTime<Utc>,
    pub revision: String,
    pub confirmed_at: DateTime<Utc>,
    pub direction: Direction,
    pub series: usize,
    pub ratio: f64,
    pub hosts: Vec<String>,
    pub modes: Vec<String>,
    pub families: Vec<String>,
    pub cause: Option<String>,
    pub state: State,
}

impl IncidentRow {
    pub fn is_open_slowdown(&self) -> bool {
        (self.direction, self.state) == (Direction::Slower, State::Open)
    }
}

#[derive(Default)]
pub struct Trends {
    pub changes: Vec<ChangeRow>,
    pub incidents: Vec<IncidentRow>,
}

pub fn detect(source: &str, measured: &Measurements<'_>, min_effect: f64) -> Trends {
    let found = changes::changes(&measured.series, min_effect);
    let times: Vec<i64> = measured.sittings.iter().map(|revision| revision.observed_at.timestamp()).collect();
    let mut trends = Trends::default();
    for incident in changes::incidents(&found, &times, &measured.conditions) {
        let members: Vec<&Change> = incident.changes.iter().map(|index| &found[*index]).collect();
        let row = incident_row(source, measured, &incident, &members);
        trends.changes.extend(members.iter().map(|change| change_row(&row, measured, change)));
        trends.incidents.push(row);
    }
    trends
}

fn onset_sitting(measured: &Measurements<'_>, change: &Change) -> usize {
    measured.series[change.series].points[change.point].sitting
}

fn incident_row(
    source: &str,
    measured: &Measurements<'_>,
    incident: &Incident,
    members: &[&Change],
) -> IncidentRow {
    let distinct = |pick: fn(&Series) -> &String| {
        let names: BTreeSet<&String> =
            members.iter().map(|change| pick(&measured.series[change.series])).collect();
        names.into_iter().cloned().collect()
    };
    let is_expected = members
        .iter()
        .any(|change| measured.expected.contains(&(change.series, onset_sitting(measured, change))));
    let cause: Vec<String> = incident.cause.iter().map(ToString::to_string).collect();
    IncidentRow {
        incident_id: format!("{ID_PREFIX}{}", &Digest::of_value(&(source, &incident.key)).hex()[..8]),
        source: source.into(),
        started_at: measured.sittings[incident.onset].observed_at,
        revision: measured.sittings[incident.onset].id.clone(),
        confirmed_at: measured.sittings[incident.confirmed].observed_at,
        direction: incident.direction,
        series: members.len(),
        ratio: incident.ratio,
        hosts: distinct(|series| &series.host),
        modes: distinct(|series| &series.mode),
        families: distinct(|series| &series.family),
        cause: (!cause.is_empty()).then(|| cause.join(", ")),
        state: match (incident.recovered, is_expected) {
            (true, _) => State::Recovered,
            (false, true) => State::Expected,
            (false, false) => State::Open,
        },
    }
}

/// Levels are worked out as logarithms, which leaves noise in their last digits.
fn tidy(level_ms: f64) -> f64 {
    format!("{level_ms:.11e}").parse().unwrap_or(level_ms)
}

fn change_row(incident: &IncidentRow, measured: &Measurements<'_>, change: &Change) -> ChangeRow {
    let (series, subject) = (&measured.series[change.series], &measured.subjects[change.series]);
    let ([_, level, problem], onset) =
        (subject.entry.clone(), measured.sittings[onset_sitting(measured, change)]);
    ChangeRow {
        source: incident.source.clone(),
        host: series.host.clone(),
        mode: series.mode.clone(),
        problem_id: names::problem_id(&problem),
        level,
        problem,
        precision: subject.precision.clone(),
        revision: onset.id.clone(),
        recorded_at: onset.observed_at,
        before_ms: tidy(change.before_ms),
        after_ms: tidy(change.after_ms),
        ratio: change.ratio(),
        gradual: change.gradual,
        recovered: change.recovered,
        incident_id: incident.incident_id.clone(),
    }
}

pub async fn of_source(engine: &Engine, at: Selected<'_>) -> Result<Trends> {
    Ok(detect(at.source, &series::read(engine, at.state).await?, engine.min_effect))
}

/// `changes` and `incidents`, for every source.
pub(super) async fn tables(engine: &Engine) -> Result<[Relation; 2]> {
    let mut all = Trends::default();
    for at in select::heads(&engine.snapshot) {
        let found = of_source(engine, at).await?;
        all.changes.extend(found.changes);
        all.incidents.extend(found.incidents);
    }
    Ok([
        Relation::of_batch(rows::to_batch(Table::Changes.schema(), &all.changes)?)?,
        Relation::of_batch(rows::to_batch(Table::Incidents.schema(), &all.incidents)?)?,
    ])
}
