//! What `changes` reports: incidents, series that keep failing, and hosts that have gone quiet.
//!
//! Nothing of this is stored. Each source's series are read and searched again, the oldest source first, so that a
//! fork's copy of an incident can be dropped. Only what has been shown is kept in the dataset: `--new` filters by
//! that, and gives back what to add to it, which the caller records after printing.

mod failing;
mod silence;

use std::collections::{BTreeMap, HashSet};

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use serde::Serialize;

pub use self::failing::Failing;
pub use self::silence::{Silent, silent_hosts};
use crate::analysis::series::Measurements;
use crate::analysis::trends::{ChangeRow, IncidentRow};
use crate::analysis::{series, trends};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::time;
use crate::dataset::select::Selected;
use crate::dataset::{Current, LastRun, select};
use crate::derive::RECORDS_NEWS_SINCE;
use crate::engine::Engine;
use crate::model::changes::{FEWEST_POINTS, Series};
use crate::model::news::{Item, ShownUpdate};
use crate::model::note::NoteType;

#[derive(Default)]
pub struct Filter {
    pub source: Option<String>,
    pub hosts: Vec<String>,
    pub since: Option<DateTime<Utc>>,
    pub only_new: bool,
}

#[derive(Serialize)]
pub struct IncidentWithChanges {
    #[serde(flatten)]
    pub incident: IncidentRow,
    pub changes: Vec<ChangeRow>,
    /// Whether an earlier source also has the last measurement of each of its series.
    #[serde(skip)]
    is_inherited: bool,
}

impl IncidentWithChanges {
    /// As a fork has those of the history that it shares. If it has not timed them since, its origin knows better
    /// what became of them.
    fn is_copy_of(&self, other: &IncidentRow) -> bool {
        let own = &self.incident;
        let stands_alike = (own.state, &own.open_hosts, &own.modes, own.open_series)
            == (
                other.state,
                &other.open_hosts,
                &other.modes,
                other.open_series,
            );
        (&own.revision, own.direction) == (&other.revision, other.direction)
            && (stands_alike || self.is_inherited)
    }
}

/// Revisions by their id and their content, since two sources may read other folders of one commit.
type Revisions = HashSet<(String, Digest)>;

#[derive(Default, Serialize)]
pub struct ChangeSummary {
    /// Open slowdowns and failing series.
    pub regressions: usize,
    pub incidents: Vec<IncidentWithChanges>,
    pub failing: Vec<Failing>,
    pub silent: Vec<Silent>,
    pub series: usize,
    /// Those with enough measurements to show a change.
    pub series_judged: usize,
    pub withdrawn: usize,
    /// By source, what to record once this has been shown.
    #[serde(skip)]
    pub to_record: BTreeMap<String, ShownUpdate>,
}

pub async fn summarize(engine: &Engine, filter: &Filter) -> Result<ChangeSummary> {
    let source = filter.source.as_deref();
    if let Some(source) = source {
        engine.snapshot.source(source)?;
    }
    let mut hosts = HashSet::new();
    for argument in &filter.hosts {
        let (at, host) =
            select::host_within(&engine.dataset, &engine.snapshot, argument, source, None).await?;
        hosts.insert((at.source, host));
    }
    let last_runs = if filter.only_new {
        Current::load_or_default(&engine.dataset).await?.last_runs
    } else {
        BTreeMap::new()
    };

    let mut all = ChangeSummary {
        withdrawn: engine
            .dataset
            .noted(&engine.snapshot, NoteType::Withdrawn)
            .await?
            .len(),
        ..ChangeSummary::default()
    };
    let mut heads = Vec::from_iter(
        select::heads(&engine.snapshot)
            .filter(|at| source.is_none_or(|source| source == at.source)),
    );
    heads.sort_by_key(|at| at.state.first_ingested_at());
    let mut of_earlier_sources: Vec<IncidentRow> = Vec::new();
    let mut earlier_revisions = Revisions::new();
    for at in heads {
        let last_run = last_runs.get(at.source);
        // Going by the last run's time, asking twice gives the same answer.
        let mut found = of_source(
            engine,
            at,
            last_run.map_or_else(time::now, |run| run.after.at),
            &earlier_revisions,
        )
        .await?;
        if hosts.is_empty() || hosts.iter().any(|(source, _)| *source == at.source) {
            for sitting in series::in_order(at.state) {
                earlier_revisions.insert((sitting.revision.id.clone(), sitting.revision.content));
            }
        }
        let old = shown_before_the_record(engine, at, last_run, &found);
        found.keep_only(filter.since, |host| {
            hosts.is_empty() || hosts.contains(&(at.source, host.clone()))
        });
        found.incidents.retain(|one| {
            !of_earlier_sources
                .iter()
                .any(|earlier| one.is_copy_of(earlier))
        });
        of_earlier_sources.extend(found.incidents.iter().map(|one| one.incident.clone()));
        if filter.only_new {
            let mut telling = ShownUpdate {
                run: last_run.map(|run| run.after.at),
                news: Vec::new(),
                old,
            };
            let mut shown = engine
                .snapshot
                .shown
                .get(at.source)
                .cloned()
                .unwrap_or_default();
            telling.add_to(&mut shown);
            found.keep_items(|item| shown.is_news(item, telling.run));
            telling.news = found.items().cloned().collect();
            if !telling.news.is_empty() || telling.old.is_some() {
                all.to_record.insert(at.source.into(), telling);
            }
        }
        all.incidents.extend(found.incidents);
        all.failing.extend(found.failing);
        all.silent.extend(found.silent);
        all.series += found.series;
        all.series_judged += found.series_judged;
    }

    all.incidents
        .sort_by(|a, b| a.incident.by_urgency(&b.incident));
    let slowdowns = all
        .incidents
        .iter()
        .filter(|one| one.incident.is_open_slowdown());
    all.regressions = slowdowns.count() + all.failing.len();
    Ok(all)
}

/// The source's own time: its head's date, and the time since that was ingested. So old history can be replayed.
pub fn own_time(measured: &Measurements<'_>, now: DateTime<Utc>) -> DateTime<Utc> {
    let head = measured.sittings[measured.head];
    head.at + (now - head.revision.ingested_at).max(TimeDelta::zero())
}

async fn of_source(
    engine: &Engine,
    at: Selected<'_>,
    now: DateTime<Utc>,
    earlier: &Revisions,
) -> Result<ChangeSummary> {
    let measured = series::read(engine, at).await?;
    let now = own_time(&measured, now);
    let found = trends::detect(at.source, &measured, engine.min_effect);
    let mut changes = found
        .changes
        .into_iter()
        .into_group_map_by(|change| change.incident_id.clone());
    let is_shared =
        Vec::from_iter(measured.sittings.iter().map(|sitting| {
            earlier.contains(&(sitting.revision.id.clone(), sitting.revision.content))
        }));
    let is_inherited = |series: &Series| {
        series
            .points
            .last()
            .is_some_and(|last| is_shared[last.sitting])
    };
    let with_changes = |incident: IncidentRow| {
        let changes = changes.remove(&incident.incident_id).unwrap_or_default();
        IncidentWithChanges {
            is_inherited: changes
                .iter()
                .all(|change| is_inherited(&measured.series[change.series])),
            changes,
            incident,
        }
    };
    // A host that only the origin has timed is the origin's to report.
    let mut silent = silent_hosts(at.source, &measured, now);
    silent.retain(|one| {
        measured
            .series
            .iter()
            .any(|series| series.host == one.host && !is_inherited(series))
    });
    Ok(ChangeSummary {
        incidents: found.incidents.into_iter().map(with_changes).collect(),
        failing: failing::failing(&engine.dataset, at.source, &measured, &is_shared, now).await?,
        silent,
        series: measured.series.len(),
        series_judged: measured
            .series
            .iter()
            .filter(|series| series.points.len() >= FEWEST_POINTS)
            .count(),
        ..ChangeSummary::default()
    })
}

/// Released versions kept no record, and showed what each run brought. An upgrade must not sound all that again.
fn shown_before_the_record(
    engine: &Engine,
    at: Selected<'_>,
    last_run: Option<&LastRun>,
    found: &ChangeSummary,
) -> Option<Vec<Item>> {
    if engine.snapshot.shown.contains_key(at.source) {
        return None;
    }
    let is_upgraded = at.state.rules_version >= RECORDS_NEWS_SINCE;
    let until = if is_upgraded {
        at.state.shown_until?
    } else {
        last_run?.before.ingested_until?
    };
    Some(
        found
            .items()
            .filter(|item| item.known_since.is_some_and(|since| since <= until))
            .cloned()
            .collect(),
    )
}

impl ChangeSummary {
    fn items(&self) -> impl Iterator<Item = &Item> {
        let incidents = self.incidents.iter().map(|one| &one.incident.item);
        incidents
            .chain(self.failing.iter().map(|one| &one.item))
            .chain(self.silent.iter().map(|one| &one.item))
    }

    fn keep_items(&mut self, is_kept: impl Fn(&Item) -> bool) {
        self.incidents.retain(|one| is_kept(&one.incident.item));
        self.failing.retain(|one| is_kept(&one.item));
        self.silent.retain(|one| is_kept(&one.item));
    }

    fn keep_only(&mut self, since: Option<DateTime<Utc>>, is_wanted: impl Fn(&String) -> bool) {
        let is_recent = |at: DateTime<Utc>| since.is_none_or(|since| at >= since);
        self.incidents.retain(|one| {
            is_recent(one.incident.started_at) && one.incident.hosts.iter().any(&is_wanted)
        });
        self.failing
            .retain(|series| is_recent(series.failing_since) && is_wanted(&series.host));
        self.silent.retain(|silent| is_wanted(&silent.host));
    }
}
