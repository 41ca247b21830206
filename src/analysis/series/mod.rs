//! Reads a source's measurements as series.

mod joining;
mod moves;
mod reading;
mod sittings;
mod stretch;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use itertools::Itertools;

use self::joining::{Past, Pasts};
use self::moves::Moves;
use self::reading::Reader;
pub use self::sittings::{Sitting, in_order};
pub use self::stretch::EntryName;
use self::stretch::{Failures, Key, Rename, Stretch};
use crate::base::error::Result;
use crate::dataset::select::Selected;
use crate::engine::{Engine, Query, query};
use crate::model::changes::{Cause, Point, Series};
use crate::model::conditions::{Conditions, Precision};
use crate::model::names;
use crate::model::note::{NoteType, NotedMeasurement};
use crate::tables::Table;
use crate::tables::rows::EnvironmentRow;

const POINTS: Query = query!("commands/series_points");
pub const ENVIRONMENTS: Query<EnvironmentRow> = query!("commands/environments");

/// What a [`Series`] is of, besides its host and mode.
pub struct Subject {
    /// Where it was last seen.
    pub entry: EntryName,
    pub precision: Arc<str>,
    /// Whether it is the last series that its entry had.
    pub is_latest: bool,
    /// Whether the head also has that entry, passed or not.
    pub is_measured: bool,
    renames: Vec<Rename>,
}

pub struct Measurements<'a> {
    /// A point's sitting is a place in this list.
    pub sittings: Vec<Sitting<'a>>,
    pub head: usize,
    pub series: Vec<Series>,
    pub subjects: Vec<Subject>,
    /// The sittings that have a withdrawn measurement.
    pub withdrawn: BTreeSet<usize>,
    failures: HashMap<EntryName, Failures>,
    stretches: Vec<Stretch>,
    conditions: Vec<Conditions>,
    /// The ratio that notes accept, by the stretch and sitting of the measurement that they lie on.
    accepted: HashMap<(u32, usize), f64>,
}

pub async fn read<'a>(engine: &Engine, at: Selected<'a>) -> Result<Measurements<'a>> {
    let sittings = in_order(at.state);
    let revisions = Vec::from_iter(sittings.iter().map(|sitting| sitting.revision));
    let environments = engine.table_at(Table::Environments, &revisions).await?;
    let environments = engine
        .query(&ENVIRONMENTS)
        .with("environments", &environments)
        .rows()
        .await?;
    let mut reader = Reader {
        sitting_of: revisions
            .iter()
            .enumerate()
            .map(|(index, revision)| (&*revision.id, index))
            .collect(),
        versions: environments
            .into_iter()
            .map(|row| (row.environment_digest, row.environment.versions()))
            .collect(),
        ..Reader::default()
    };
    let runs = engine
        .paired(&engine.recorded_at(&revisions).await?)
        .await?;
    let mut batches = engine
        .query(&POINTS)
        .with("runs", &runs)
        .set("head", &*at.revision.id)
        .stream()
        .await?;
    while let Some(batch) = batches.try_next().await? {
        reader.add(&batch)?;
    }
    drop((batches, reader.stretch_keys));
    let sitting_of = &reader.sitting_of;
    let moves = if reader.has_moves {
        moves::read(engine, &runs, at.state, &sittings, sitting_of).await?
    } else {
        Moves::new()
    };

    let head = sitting_of
        .get(&*at.revision.id)
        .copied()
        .unwrap_or_default();
    let joined = joining::join(&reader.stretches, reader.points, &moves, head);
    let subjects = subjects(&joined, &reader.stretches, head, &reader.failures);
    let series = |(key, past): (Key, Past)| Series {
        family: names::family(&key.level, &key.problem).into(),
        host: key.host.to_string(),
        mode: key.mode.to_string(),
        points: past.points,
    };
    let mut measured = Measurements {
        sittings,
        head,
        series: joined.into_iter().map(series).collect(),
        subjects,
        withdrawn: reader.withdrawn,
        failures: reader.failures,
        stretches: reader.stretches,
        conditions: reader.conditions.into_iter().collect(),
        accepted: accepted(engine, reader.expected).await?,
    };
    measured.follow_problems_that_fail_once_renamed();
    Ok(measured)
}

fn subjects(
    joined: &Pasts,
    stretches: &[Stretch],
    head: usize,
    failures: &HashMap<EntryName, Failures>,
) -> Vec<Subject> {
    let last_of_key = stretches
        .iter()
        .into_grouping_map_by(|stretch| &stretch.key)
        .max_by_key(|_, stretch| (stretch.last_seen, &stretch.file));
    // Where a series stands, and when it last passed. One that fails has no stretch in the file that it moved to.
    let last_place = |key: &Key, past: &Past| {
        let last_pass = past.points.last().map_or(0, |point| point.sitting);
        let last_seen = last_of_key.get(key).map(|last| last.last_seen);
        match past.renames.last() {
            Some(rename) if last_seen.is_none_or(|seen| seen < rename.sitting) => {
                (rename.new.clone(), last_pass.max(last_seen.unwrap_or(0)))
            }
            _ => (last_of_key[key].entry(), last_of_key[key].last_seen),
        }
    };
    let places = Vec::from_iter(joined.iter().map(|(key, past)| last_place(key, past)));
    // A timing that arrived under another precision or GPU has no point, but ends the series that came with it.
    let arrived = stretches.iter().filter(|stretch| stretch.arrived.is_some());
    let newest_of_entry = arrived
        .map(|stretch| (stretch.entry(), stretch.last_seen))
        .chain(places.iter().cloned())
        .into_grouping_map()
        .max();
    let mut subjects = Vec::with_capacity(places.len());
    for ((key, past), (entry, last_seen)) in joined.iter().zip(places) {
        let is_latest = newest_of_entry[&entry] == last_seen;
        let fails_at_head = failures
            .get(&entry)
            .is_some_and(|failed| failed.sittings.contains(&head));
        subjects.push(Subject {
            entry,
            precision: key.precision.clone(),
            is_latest,
            is_measured: is_latest && (last_seen >= head || fails_at_head),
            renames: past.renames.clone(),
        });
    }
    subjects
}

/// A note that names no ratio accepts any.
async fn accepted(
    engine: &Engine,
    ids: HashMap<(u32, usize), String>,
) -> Result<HashMap<(u32, usize), f64>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let noted: Vec<NotedMeasurement> = engine
        .dataset
        .rows_of_sources(&engine.snapshot, Table::NotedMeasurements)
        .await?;
    let mut ratios: HashMap<String, f64> = HashMap::new();
    for row in noted
        .into_iter()
        .filter(|row| row.kind == NoteType::Expected)
    {
        let ratio = ratios.entry(row.anchor.measurement_id).or_default();
        *ratio = ratio.max(row.anchor.ratio.unwrap_or(f64::INFINITY));
    }
    Ok(ids
        .into_iter()
        .filter_map(|(place, id)| Some((place, *ratios.get(&id)?)))
        .collect())
}

impl Measurements<'_> {
    /// Such an entry has no point to show whose it is. It has the code of a series that left its file before it came,
    /// or else that series' number and inputs.
    fn follow_problems_that_fail_once_renamed(&mut self) {
        let taken: HashSet<&EntryName> = self.subjects.iter().map(|one| &one.entry).collect();
        let mut newcomers = Vec::new();
        for (entry, failed) in &self.failures {
            if !taken.contains(entry) && failed.sittings.contains(&self.head) {
                let first = failed.sittings.iter().copied().min().unwrap_or(self.head);
                newcomers.push((first, entry, failed));
            }
        }
        newcomers.sort_by_key(|&(first, entry, _)| (first, &entry.problem));
        let ended = (0..self.subjects.len())
            .filter(|place| self.subjects[*place].is_latest && !self.subjects[*place].is_measured)
            .into_group_map_by(|place| self.subjects[*place].entry.file.clone());
        for (first, entry, failed) in newcomers {
            let number = names::problem_id(&entry.problem);
            let is_forerunner = |place: &usize| {
                let subject = &self.subjects[*place];
                let Some(last) = self.series[*place].points.last() else {
                    return false;
                };
                let stretch = self.stretch(last);
                let code = stretch.code.as_ref();
                let has_its_code = code.is_some_and(|code| failed.codes.contains(code));
                let was_edited = number.is_some()
                    && number == names::problem_id(&subject.entry.problem)
                    && failed.inputs.contains(&stretch.key.inputs);
                !subject.is_measured
                    && subject.entry.level == entry.level
                    && last.sitting < first
                    && (has_its_code || was_edited)
            };
            let in_file = ended.get(&entry.file).into_iter().flatten().copied();
            let forerunners = Vec::from_iter(in_file.filter(is_forerunner));
            if let [place] = forerunners[..] {
                let subject = &mut self.subjects[place];
                subject.renames.push(Rename {
                    sitting: first,
                    old: std::mem::replace(&mut subject.entry, entry.clone()),
                    new: entry.clone(),
                });
                subject.is_measured = true;
            }
        }
    }

    /// The sittings from `start` on at which a series had not passed, each with the file that it was in then.
    pub fn failures_from<'s>(
        &self,
        subject: &'s Subject,
        mut start: usize,
    ) -> BTreeMap<usize, &'s str> {
        let mut found = BTreeMap::new();
        let former = subject.renames.iter().map(|one| (&one.old, one.sitting));
        for (entry, end) in former.chain([(&subject.entry, usize::MAX)]) {
            if let Some(failed) = self.failures.get(entry) {
                for sitting in &failed.sittings {
                    if (start..end).contains(sitting) {
                        found.insert(*sitting, &*entry.file);
                    }
                }
            }
            start = start.max(end);
        }
        found
    }

    fn stretch(&self, point: &Point) -> &Stretch {
        &self.stretches[point.stretch as usize]
    }

    /// Where a point was recorded.
    pub fn entry_of(&self, point: &Point) -> EntryName {
        self.stretch(point).entry()
    }

    /// What a point's host was called then.
    pub fn host_of(&self, point: &Point) -> &str {
        &self.stretch(point).key.host
    }

    /// What a point was timed under.
    pub fn conditions_of(&self, point: &Point) -> Conditions {
        let key = &self.stretch(point).key;
        Conditions {
            hardware: Some(key.gpu.to_string()).filter(|gpu| !gpu.is_empty()),
            precision: Some(Precision::as_written(&key.precision)),
            ..self.conditions[point.conditions as usize].clone()
        }
    }

    /// The digest of the code that a point timed.
    pub fn code_of(&self, point: &Point) -> Option<&str> {
        self.stretch(point).code.as_deref()
    }

    /// `None` if they cannot be read.
    pub fn inputs_of(&self, point: &Point) -> Option<&str> {
        let stretch = self.stretch(point);
        let inputs = &*stretch.key.inputs;
        stretch
            .code
            .as_deref()
            .filter(|code| *code != inputs)
            .map(|_| inputs)
    }

    pub fn accepted_ratio(&self, stretch: u32, sitting: usize) -> Option<f64> {
        self.accepted.get(&(stretch, sitting)).copied()
    }

    /// What changed from one point to the next.
    pub fn causes(&self, old: &Point, new: &Point) -> BTreeSet<Cause> {
        let [old_conditions, new_conditions] =
            [old, new].map(|point| &self.conditions[point.conditions as usize]);
        let mut causes = BTreeSet::from_iter(
            old_conditions
                .differences_to(new_conditions)
                .into_iter()
                .map(Cause::Condition),
        );
        let (old, new) = (self.stretch(old), self.stretch(new));
        if old.code != new.code {
            causes.insert(Cause::Edit);
        }
        if old.key.host != new.key.host || old.key.problem != new.key.problem {
            causes.insert(Cause::Rename);
        }
        causes
    }
}
