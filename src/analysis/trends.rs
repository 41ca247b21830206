//! The tables `changes` and `incidents`, worked out from a source's series.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashSet};

use chrono::{DateTime, Utc};
use futures::future::LocalBoxFuture;
use itertools::Itertools;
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
    let incidents = changes::incidents(&found, &times, cause_of);
    let keys: HashSet<&String> = incidents.iter().map(|incident| &incident.key).collect();
    for incident in &incidents {
        let member = |index: &usize| Member {
            measured,
            change: &found[*index],
        };
        let members = Vec::from_iter(incident.changes.iter().map(member));
        let mut row = incident_row(source, measured, incident, &members);
        // Withdrawing its first night gives an incident another id, but does not make it news.
        let former_onsets: BTreeSet<usize> =
            members.iter().flat_map(|one| one.former_onsets()).collect();
        for sitting in former_onsets {
            let key = incident.key_at(times[sitting]);
            if !keys.contains(&key) {
                let former = row.item.key.replace(&row.incident_id, &id_of(source, &key));
                row.item.former_keys.push(former);
            }
        }
        let steps = incident.changes.iter().chain(&incident.returns).map(member);
        trends
            .changes
            .extend(steps.map(|step| change_row(&row, step)));
        trends.incidents.push(row);
    }
    trends
}

fn id_of(source: &str, key: &str) -> String {
    format!(
        "{ID_PREFIX}{}",
        &Digest::of_value(&(source, key)).hex()[..8]
    )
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

    /// No later rename changes this name, nor does forgetting what came before.
    fn host_at_onset(self) -> &'a str {
        self.measured
            .host_of(&self.series().points[self.change.point])
    }

    /// The sittings just before its onset at which something was withdrawn. It may once have begun at any of them.
    fn former_onsets(self) -> impl Iterator<Item = usize> {
        let points = &self.series().points;
        let (before, onset) = (
            points[self.change.point - 1].sitting,
            points[self.change.point].sitting,
        );
        let later = self.measured.withdrawn.range(before + 1..).copied();
        later.take_while(move |sitting| *sitting < onset)
    }

    fn is_open(self) -> bool {
        let is_measured = self.measured.subjects[self.change.series].is_measured;
        is_measured && self.change.back_at.is_none() && self.change.undoes.is_none()
    }

    /// Of the first measurement that was back at the old level.
    fn revision_back(self) -> Option<&'a Revision> {
        Some(self.revision_of(self.change.back_at?))
    }

    /// A note lies on the onset as it was then known, which a late push or a withdrawal can move a little.
    fn accepted_ratio(self) -> Option<f64> {
        let points = &self.series().points;
        let mut places = Vec::new();
        for (index, point) in points.iter().enumerate() {
            if index == self.change.point || self.change.may_begin_at(point) {
                places.push((point.stretch, point.sitting));
            }
        }
        for sitting in self.former_onsets() {
            places.push((points[self.change.point - 1].stretch, sitting));
            places.push((points[self.change.point].stretch, sitting));
        }
        places
            .into_iter()
            .filter_map(|(stretch, sitting)| self.measured.accepted_ratio(stretch, sitting))
            .reduce(f64::max)
    }
}

/// An incident's state, and what of it would be news.
fn standing(id: &str, measured: &Measurements<'_>, members: &[Member<'_>]) -> (State, Item) {
    let returns = Vec::from_iter(members.iter().filter_map(|one| one.revision_back()));
    let mut known_since = Vec::from_iter(returns.iter().map(|revision| revision.ingested_at));
    let (mut now, mut accepted) = (Extent::new(), Extent::new());
    let by_host = members.iter().into_group_map_by(|one| one.host_at_onset());
    for (host, on_host) in by_host {
        if on_host.iter().any(|one| one.is_open()) {
            let ratios = Vec::from_iter(on_host.iter().map(|one| one.change.ratio()));
            now.insert(host.into(), Slowdown::of(&ratios));
        }
        let noted = Vec::from_iter(on_host.iter().filter_map(|one| one.accepted_ratio()));
        if !noted.is_empty() {
            accepted.insert(host.into(), Slowdown::of(&noted));
        }
        if let Some(first) = on_host.iter().map(|one| one.change.confirmed).min() {
            known_since.push(measured.sittings[first].revision.ingested_at);
        }
    }

    let (state, key, extent) = if now.is_empty() && returns.is_empty() {
        (State::Ended, format!("{id} is over"), now)
    } else if now.is_empty() {
        (State::Recovered, format!("{id} is over"), now)
    } else if accepted.is_empty() {
        (State::Open, id.into(), now)
    } else if news::has_grown(&now, &accepted) {
        // Outgrowing each acceptance is news, however lately the incident was shown.
        let key = format!("{id} is beyond {}", &Digest::of_value(&accepted).hex()[..8]);
        (State::Open, key, now)
    } else {
        (State::Expected, id.into(), Extent::new())
    };
    let item = Item {
        key,
        former_keys: Vec::new(),
        extent,
        known_since: known_since.into_iter().max(),
    };
    (state, item)
}

fn incident_row(
    source: &str,
    measured: &Measurements<'_>,
    incident: &Incident,
    members: &[Member<'_>],
) -> IncidentRow {
    let distinct = |members: &[Member<'_>], pick: fn(&Series) -> &String| {
        let names = members.iter().map(|one| pick(one.series()));
        names.sorted().dedup().cloned().collect_vec()
    };
    let incident_id = id_of(source, &incident.key);
    let (state, item) = standing(&incident_id, measured, members);
    let open = Vec::from_iter(members.iter().copied().filter(|one| one.is_open()));
    let sized = if open.is_empty() { members } else { &open };
    let mut ratios = Vec::from_iter(sized.iter().map(|one| one.change.ratio()));
    ratios.sort_by(|a, b| a.ln().abs().total_cmp(&b.ln().abs()));
    let returns = members.iter().filter_map(|one| one.revision_back());
    let last_back_at = returns.map(|revision| revision.observed_at).max();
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
        cause: (!incident.cause.is_empty()).then(|| incident.cause.iter().join(", ")),
        state,
        recovered_at: last_back_at.filter(|_| state == State::Recovered),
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
    let measured = series::read(engine, at).await?;
    Ok(detect(at.source, &measured, engine.min_effect))
}

/// `changes` and `incidents`, for every source.
pub fn tables(engine: &Engine) -> LocalBoxFuture<'_, Result<TrendTables>> {
    Box::pin(async move {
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
    })
}
