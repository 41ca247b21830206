//! What a host of the dataset usually takes in one mode, and which of its series a new timing belongs to.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::timing::Timing;
use crate::analysis::series::{EntryName, Measurements};
use crate::base::error::Result;
use crate::dataset::Revision;
use crate::engine::{Engine, Query, query};
use crate::model::changes::decision::Sample;
use crate::model::changes::{self, Change, Point, Series};
use crate::model::conditions::{Conditions, Difference, Precision};

const LAST_TRIES: Query<LastTry> = query!("commands/check/last_tries");
/// So many measurements under the new timings' conditions stand for a series by themselves.
const ENOUGH_ALIKE: usize = 3;
/// Leaving out one of a series' last measurements deserves a word.
const RECENT: usize = 20;

/// A run at the host's newest revision.
#[derive(Deserialize)]
struct LastTry {
    level: String,
    problem: String,
    timed_code_digest: Option<String>,
    has_passed: bool,
    has_precision: bool,
}

pub struct HostHistory<'a> {
    pub measured: &'a Measurements<'a>,
    series: Vec<Series>,
    /// Where each of the series was last seen.
    entries: Vec<&'a EntryName>,
    changes: Vec<Change>,
    last_tries: Vec<LastTry>,
    /// Whether the new timings are those of another host.
    is_other_host: bool,
    /// The conditions, such as `torch 2.9.0`, for want of which recent measurements were left out.
    pub required: BTreeSet<String>,
}

pub struct Match<'a> {
    pub sample: Sample,
    pub last_point: &'a Point,
    /// Those that give the usual time.
    pub usual_points: &'a [Point],
}

/// Keeps only the points that were timed under `wanted`, if others contradict it and enough would remain.
/// Gives what the recent points that it dropped did not have.
fn keep_alike(
    series: &mut Series,
    wanted: &Conditions,
    measured: &Measurements<'_>,
) -> Vec<String> {
    let (mut alike, mut lacked, mut is_contradicted) = (Vec::new(), Vec::new(), false);
    for (index, point) in series.points.iter().enumerate() {
        let mut differences = measured.conditions_of(point).differences_to(wanted);
        differences.retain(|difference| difference.new.is_some());
        if differences.is_empty() {
            alike.push(point.clone());
        }
        is_contradicted |= differences.iter().any(Difference::is_known_on_both_sides);
        if index + RECENT >= series.points.len() {
            for Difference { fact, new, .. } in differences {
                lacked.push(format!("{fact} {}", new.unwrap_or_default()));
            }
        }
    }
    if !is_contradicted || alike.len() < ENOUGH_ALIKE {
        return Vec::new();
    }
    series.points = alike;
    lacked
}

impl<'a> HostHistory<'a> {
    /// `newest` is the host's newest revision, and `new` is any of the timings that are to be judged.
    pub async fn read(
        engine: &Engine,
        measured: &'a Measurements<'a>,
        host: &str,
        newest: &Revision,
        new: &Timing,
    ) -> Result<Self> {
        let runs = engine.paired(&engine.runs_at(&[newest]).await?).await?;
        let query = engine.query(&LAST_TRIES).with("runs", &runs);
        let last_tries = query
            .set("host", host)
            .set("mode", &*new.mode)
            .rows()
            .await?;
        let (mut series, mut entries) = (Vec::new(), Vec::new());
        for (one, subject) in measured.series.iter().zip(&measured.subjects) {
            if one.host == host && one.mode == new.mode {
                series.push(one.clone());
                entries.push(&subject.entry);
            }
        }
        let mut required = BTreeSet::new();
        for one in &mut series {
            required.extend(keep_alike(one, &new.conditions, measured));
        }
        Ok(Self {
            measured,
            changes: changes::changes(&series, engine.min_effect),
            series,
            entries,
            last_tries,
            is_other_host: new.host != host,
            required,
        })
    }

    /// Those with the problem's name, or else those with its code, since it may have been renamed.
    fn last_tries_of(&self, new: &Timing) -> impl Iterator<Item = &LastTry> {
        let is_named = |old: &LastTry| old.level == new.level && old.problem == new.problem;
        let is_name_known = self.last_tries.iter().any(is_named);
        self.last_tries.iter().filter(move |old| {
            if is_name_known {
                is_named(old)
            } else {
                new.timed_code_digest.is_some() && old.timed_code_digest == new.timed_code_digest
            }
        })
    }

    /// Whether the problem passed when the host last tried it.
    pub fn passes(&self, new: &Timing) -> bool {
        self.last_tries_of(new).any(|old| old.has_passed)
    }

    /// The series that a new timing would continue, or else why there is none.
    pub fn find(&self, new: &Timing) -> Result<Match<'_>, String> {
        let measured = self.measured;
        let last_points = self
            .series
            .iter()
            .enumerate()
            .filter_map(|(index, series)| Some((index, series.points.last()?)));
        let is_named =
            |entry: &EntryName| *entry.level == new.level && *entry.problem == new.problem;
        let has_its_code = |point: &Point| {
            new.timed_code_digest.is_some()
                && measured.code_of(point) == new.timed_code_digest.as_deref()
        };
        // A series that was renamed since it was last timed answers to both names.
        let mut candidates = Vec::from_iter(last_points.clone().filter(|(index, point)| {
            is_named(self.entries[*index]) || is_named(&measured.entry_of(point))
        }));
        if candidates.is_empty() {
            // It may have been renamed.
            candidates.extend(last_points.filter(|(_, point)| has_its_code(point)));
        }
        candidates.sort_by_key(|(_, point)| std::cmp::Reverse(point.sitting));

        let mut first_refusal = None;
        for (index, last_point) in candidates {
            if let Some(refusal) = self.refusal(new, last_point) {
                first_refusal.get_or_insert(refusal);
                continue;
            }
            let changes =
                Vec::from_iter(self.changes.iter().filter(|change| change.series == index));
            let series = &self.series[index];
            let sample = Sample::at_present(series, &changes);
            let first_usual = series.points.len() - sample.at_level().len();
            return Ok(Match {
                sample,
                usual_points: &series.points[first_usual..],
                last_point,
            });
        }
        Err(first_refusal
            .unwrap_or_else(|| "the dataset has no measurement of it in this mode".into()))
    }

    fn refusal(&self, new: &Timing, old: &Point) -> Option<String> {
        let Conditions {
            hardware,
            precision,
            ..
        } = self.measured.conditions_of(old);
        let precision = precision.unwrap_or(Precision::Fp32);
        if hardware != new.gpu_key {
            let [new, old] =
                [&new.gpu_key, &hardware].map(|gpu| gpu.as_deref().unwrap_or("an unnamed GPU"));
            return Some(format!("it ran on {new}, and the dataset's on {old}"));
        }
        if self.is_other_host && new.known_precision.is_none() {
            return Some("it states no precision; pass --precision".into());
        }
        if precision.name() != new.precision_key {
            let own = new
                .known_precision
                .as_deref()
                .unwrap_or("no stated precision");
            return Some(format!(
                "it has {own}, and the dataset's has {precision}; --precision declares it"
            ));
        }
        if self.is_other_host && self.last_tries_of(new).any(|old| !old.has_precision) {
            return Some(
                "the dataset's states no precision; --assume-fp32 takes it for fp32".into(),
            );
        }
        if self.is_other_host && new.timed_code_digest.is_none() {
            return Some(
                "there is no module to tell whether it is the same problem; pass --problems".into(),
            );
        }
        let inputs = self
            .measured
            .inputs_of(old)
            .zip(new.timed_inputs.as_deref());
        inputs
            .is_some_and(|(old, new)| old != new)
            .then(|| "its inputs have changed, so its times do not compare".into())
    }
}
