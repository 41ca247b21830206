//! The tables `changes` and `incidents`, worked out from a source's series.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use futures::future::LocalBoxFuture;
use serde::Serialize;

use super::series;
use super::series::{EntryName, Measurements};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::select::Selected;
use crate::dataset::{Revision, select};
use crate::engine::{Engine, Relation, TrendTables};
use crate::model::changes::{Change, Direction, Incident, Series};
use crate::model::news::{self, Extent, Item, Slowdown};
use crate::model::{changes, names};
use crate::tables::Table;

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
    pub is_return: bool,
    pub is_open: bool,
    /// The entry of the first measurement at the new level, which may have been renamed since.
    #[serde(skip)]
    pub recorded_as: EntryName,
    /// The place of its series among the source's, and of that measurement in the series.
    #[serde(skip)]
    pub series: usize,
    #[serde(skip)]
    pub point: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Open,
    Expected,
    Recovered,
    Ended,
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
    pub recovered_at: Option<DateTime<Utc>>,
    pub open_series: usize,
    pub open_hosts: Vec<String>,
    pub least_ratio: f64,
    pub greatest_ratio: f64,
    #[serde(skip)]
    pub item: Item,
}

impl IncidentRow {
    pub fn is_open_slowdown(&self) -> bool {
        (self.direction, self.state) == (Direction::Slower, State::Open)
    }

    /// As a fork has those of the history that it shares.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        (&self.revision, self.direction, self.state)
            == (&other.revision, other.direction, other.state)
            && (&self.open_hosts, &self.modes, self.open_series)
                == (&other.open_hosts, &other.modes, other.open_series)
    }

    /// Open slowdowns come first, the largest at the top. Then the others follow, from the newest.
    pub fn by_urgency(&self, other: &Self) -> Ordering {
        let size = |one: &Self| {
            if one.is_open_slowdown() {
                one.greatest_ratio
            } else {
                0.0
            }
        };
        size(other)
            .total_cmp(&size(self))
            .then(other.started_at.cmp(&self.started_at))
    }
}

#[derive(Default)]
pub struct Trends {
    pub changes: Vec<ChangeRow>,
    pub incidents: Vec<IncidentRow>,
}

pub fn detect(source: &str, measured: &Measurements<'_>, min_effect: f64) -> Trends {
    let found = changes::changes(&measured.series, min_effect);
    let times: Vec<i64> = measured
        .sittings
        .iter()
        .map(|sitting| sitting.revision.observed_at.timestamp())
        .collect();
    let cause_of = |change: &Change| {
        let points = &measured.series[change.series].points;
        measured.causes(&points[change.point - 1], &points[change.point])
    };
    let mut trends = Trends::default();
    for incident in changes::incidents(&found, &times, cause_of) {
        let member = |index: &usize| Member {
            measured,
            change: &found[*index],
        };
        let row = incident_row(
            source,
            measured,
            &incident,
            &Vec::from_iter(incident.changes.iter().map(member)),
        );
        let steps = incident.changes.iter().chain(&incident.returns).map(member);
        trends
            .changes
            .extend(steps.map(|step| change_row(&row, step)));
        trends.incidents.push(row);
    }
    trends
}

/// A change, with what its series says of it.
#[derive(Clone, Copy)]
struct Member<'a> {
    measured: &'a Measurements<'a>,
    change: &'a Change,
}

impl<'a> Member<'a> {
    fn series(self) -> &'a Series {
        &self.measured.series[self.change.series]
    }

    fn revision_of(self, point: usize) -> &'a Revision {
        self.measured.sittings[self.series().points[point].sitting].revision
    }

    fn is_open(self) -> bool {
        let is_measured = self.measured.subjects[self.change.series].is_measured;
        is_measured && self.change.back_at.is_none() && self.change.undoes.is_none()
    }

    fn host_key(self) -> &'a str {
        self.measured.first_host(self.series())
    }

    /// A note lies on the onset as it was then known, which a late push can move a little.
    fn accepted_ratio(self) -> Option<f64> {
        let points = self.series().points.iter().enumerate();
        let onsets = points.filter(|(index, point)| {
            *index == self.change.point || self.change.may_begin_at(point)
        });
        onsets
            .filter_map(|(_, point)| self.measured.accepted_ratio(point))
            .reduce(f64::max)
    }
}

fn extent<'a>(ratios: impl Iterator<Item = (&'a str, f64)>) -> Extent {
    let mut by_host: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for (host, ratio) in ratios {
        by_host.entry(host).or_default().push(ratio);
    }
    by_host
        .into_iter()
        .map(|(host, ratios)| (host.into(), Slowdown::of(&ratios)))
        .collect()
}

/// An incident's state, and what of it would be news.
fn standing(id: &str, members: &[Member<'_>]) -> (State, Item) {
    let open_hosts = BTreeSet::from_iter(
        members
            .iter()
            .filter(|one| one.is_open())
            .map(|one| one.host_key()),
    );
    let on_open_hosts = members
        .iter()
        .filter(|one| open_hosts.contains(one.host_key()));
    let now = extent(on_open_hosts.map(|one| (one.host_key(), one.change.ratio())));
    let accepted = extent(
        members
            .iter()
            .filter_map(|one| Some((one.host_key(), one.accepted_ratio()?))),
    );

    let mut confirmed_on: BTreeMap<&str, usize> = BTreeMap::new();
    for one in members {
        let first = confirmed_on
            .entry(one.host_key())
            .or_insert(one.change.confirmed);
        *first = one.change.confirmed.min(*first);
    }
    let confirmations = confirmed_on
        .into_values()
        .map(|sitting| members[0].measured.sittings[sitting].revision);
    let returns = members
        .iter()
        .filter_map(|one| Some(one.revision_of(one.change.back_at?)));
    let known_since = confirmations
        .chain(returns.clone())
        .map(|revision| revision.ingested_at)
        .max();

    let (state, key, extent) = if now.is_empty() {
        let state = if returns.count() > 0 {
            State::Recovered
        } else {
            State::Ended
        };
        (state, format!("{id} is over"), Extent::new())
    } else if accepted.is_empty() {
        (State::Open, id.into(), now)
    } else if news::has_grown(&now, &accepted) {
        // Outgrowing each acceptance is news, however lately the incident was shown.
        (
            State::Open,
            format!("{id} is beyond {}", &Digest::of_value(&accepted).hex()[..8]),
            now,
        )
    } else {
        (State::Expected, id.into(), Extent::new())
    };
    (
        state,
        Item {
            key,
            extent,
            known_since,
        },
    )
}

fn incident_row(
    source: &str,
    measured: &Measurements<'_>,
    incident: &Incident,
    members: &[Member<'_>],
) -> IncidentRow {
    let distinct = |members: &[Member<'_>], pick: fn(&Series) -> &String| {
        Vec::from_iter(BTreeSet::from_iter(
            members.iter().map(|one| pick(one.series()).clone()),
        ))
    };
    let incident_id = format!(
        "{ID_PREFIX}{}",
        &Digest::of_value(&(source, &incident.key)).hex()[..8]
    );
    let (state, item) = standing(&incident_id, members);
    let open: Vec<Member<'_>> = members
        .iter()
        .copied()
        .filter(|one| one.is_open())
        .collect();
    let mut ratios = Vec::from_iter(
        if open.is_empty() { members } else { &open }
            .iter()
            .map(|one| one.change.ratio()),
    );
    ratios.sort_by(|a, b| a.ln().abs().total_cmp(&b.ln().abs()));
    let returns = members
        .iter()
        .filter_map(|one| Some(one.revision_of(one.change.back_at?).observed_at));
    let cause: Vec<String> = incident.cause.iter().map(ToString::to_string).collect();
    let onset = measured.sittings[incident.onset].revision;
    IncidentRow {
        incident_id,
        source: source.into(),
        started_at: onset.observed_at,
        revision: onset.id.clone(),
        confirmed_at: measured.sittings[incident.confirmed].revision.observed_at,
        direction: incident.direction,
        series: members.len(),
        ratio: incident.ratio,
        hosts: distinct(members, |series| &series.host),
        modes: distinct(members, |series| &series.mode),
        families: distinct(members, |series| &series.family),
        cause: (!cause.is_empty()).then(|| cause.join(", ")),
        state,
        recovered_at: returns.max().filter(|_| state == State::Recovered),
        open_series: open.len(),
        open_hosts: distinct(&open, |series| &series.host),
        least_ratio: ratios.first().copied().unwrap_or(incident.ratio),
        greatest_ratio: ratios.last().copied().unwrap_or(incident.ratio),
        item,
    }
}

/// Levels are worked out as logarithms, which leaves noise in their last digits.
fn tidy(level_ms: f64) -> f64 {
    format!("{level_ms:.11e}").parse().unwrap_or(level_ms)
}

fn change_row(incident: &IncidentRow, member: Member<'_>) -> ChangeRow {
    let (Member { measured, change }, series) = (member, member.series());
    let subject = &measured.subjects[change.series];
    let EntryName { level, problem, .. } = &subject.entry;
    let onset = member.revision_of(change.point);
    ChangeRow {
        source: incident.source.clone(),
        host: series.host.clone(),
        mode: series.mode.clone(),
        problem_id: names::problem_id(problem),
        level: level.to_string(),
        problem: problem.to_string(),
        precision: subject.precision.to_string(),
        revision: onset.id.clone(),
        recorded_at: onset.observed_at,
        before_ms: tidy(change.before_ms),
        after_ms: tidy(change.after_ms),
        ratio: change.ratio(),
        gradual: change.gradual,
        recovered: change.back_at.is_some(),
        incident_id: incident.incident_id.clone(),
        is_return: change.undoes.is_some(),
        is_open: member.is_open(),
        series: change.series,
        point: change.point,
        recorded_as: measured.entry_of(&series.points[change.point]),
    }
}

pub async fn of_source(engine: &Engine, at: Selected<'_>) -> Result<Trends> {
    Ok(detect(
        at.source,
        &series::read(engine, at).await?,
        engine.min_effect,
    ))
}

/// `changes` and `incidents`, for every source.
pub fn tables(engine: &Engine) -> LocalBoxFuture<'_, Result<TrendTables>> {
    Box::pin(of_every_source(engine))
}

async fn of_every_source(engine: &Engine) -> Result<TrendTables> {
    let mut all = Trends::default();
    for at in select::heads(&engine.snapshot) {
        let found = of_source(engine, at).await?;
        all.changes.extend(found.changes);
        all.incidents.extend(found.incidents);
    }
    Ok(TrendTables {
        changes: Relation::of_rows(Table::Changes, &all.changes)?,
        incidents: Relation::of_rows(Table::Incidents, &all.incidents)?,
    })
}
