//! What happened to a problem: lasting changes, changed conditions and notes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::timing::PastTiming;
use crate::analysis::series::ENVIRONMENTS;
use crate::analysis::trends::ChangeRow;
use crate::base::error::Result;
use crate::base::words::{some_of, three_digits};
use crate::model::conditions::Conditions;
use crate::publish::report::addresses::incident_page;
use crate::publish::report::contents::Contents;
use crate::publish::report::event::{Event, Kind};
use crate::publish::report::notes::Notes;
use crate::publish::report::pages::ProblemKey;

/// What the events of every problem are told from.
pub struct EventSources<'a> {
    changes: HashMap<ProblemKey, Vec<&'a ChangeRow>>,
    notes: &'a Notes,
    pub names_sources: bool,
    /// By the digest of an environment.
    versions: HashMap<String, Conditions>,
}

impl<'a> EventSources<'a> {
    pub async fn load(contents: &'a Contents<'_>) -> Result<Self> {
        let environments = contents.engine.query(&ENVIRONMENTS).rows().await?;
        let (pages, changes) = (&contents.pages, &contents.fleet.trends.changes);
        Ok(Self {
            changes: pages.sort(changes, |change| (&change.level, &change.problem)),
            notes: &contents.notes,
            names_sources: contents.coverage.names_sources,
            versions: environments
                .into_iter()
                .map(|row| (row.environment_digest, row.environment.versions()))
                .collect(),
        })
    }

    fn conditions(&self, timing: &PastTiming) -> Conditions {
        let digest = timing.environment_digest.as_ref();
        let versions = digest.and_then(|digest| self.versions.get(digest));
        let l2_cache = timing.l2_cache.as_ref();
        Conditions {
            hardware: timing.gpu.clone(),
            l2_cache: l2_cache.and_then(|state| state.parse().ok()),
            warmups: timing.warmups,
            timer: timing.timer.clone(),
            ..versions.cloned().unwrap_or_default()
        }
    }

    /// What happened to several hosts or modes at once is one event.
    pub fn of(&self, problem: &ProblemKey, timings: &[PastTiming]) -> Vec<Event> {
        let mut found: BTreeMap<Event, Vec<&PastTiming>> = BTreeMap::new();
        let mut last_conditions = HashMap::new();
        let changes = self.changes.get(problem).map_or(&[][..], Vec::as_slice);
        for timing in timings.iter().filter(|timing| timing.has_passed()) {
            let at = timing.observed_at;
            let mut add = |event: Event| found.entry(event).or_default().push(timing);
            let series = (
                &timing.source,
                &timing.host,
                &timing.mode,
                &timing.precision_key,
            );
            let conditions = self.conditions(timing);
            if let Some(before) = last_conditions.insert(series, conditions.clone())
                && before != conditions
            {
                let text = some_of(before.differences_to(&conditions), 8);
                add(Event::new(at, Kind::Conditions, text));
            }
            for change in changes {
                if change.revision == timing.revision
                    && (
                        &change.source,
                        &change.host,
                        &change.mode,
                        &change.precision,
                    ) == series
                {
                    let verb = if change.gradual { "crept" } else { "moved" };
                    let [before, after] = [change.before_ms, change.after_ms].map(three_digits);
                    let text = format!("{verb} from {before} to {after} ms");
                    let page = incident_page(&change.incident_id);
                    add(Event::new(at, Kind::Change, text).leading_to(page));
                }
            }
            if let Some(id) = &timing.measurement_id
                && let Some(event) = self.notes.event(at, id)
            {
                add(event);
            }
        }
        let place = |(mut event, timings): (Event, Vec<&PastTiming>)| {
            let labels = timings.iter().map(|one| one.label(self.names_sources));
            event.hosts = some_of(BTreeSet::from_iter(labels), 4);
            event.modes = timings.iter().map(|timing| timing.mode.clone()).collect();
            event
        };
        found.into_iter().map(place).collect()
    }
}
