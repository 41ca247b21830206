//! Reads a source's measurements as series in time order.

use std::collections::{HashMap, HashSet};

use ahash::AHashMap;
use arrow::array::{AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use futures::TryStreamExt;

use super::{Engine, Query, query};
use crate::base::error::Result;
use crate::dataset::{Revision, SourceState};
use crate::model::changes::{Point, Series, value_of};
use crate::model::conditions::Conditions;
use crate::model::names;
use crate::tables::columns::{Interner, cell, several, typed};
use crate::tables::rows::EnvironmentRow;
use crate::tables::{Table, columns};

const POINTS: Query = query!("commands/series_points");
pub const ENVIRONMENTS: Query<EnvironmentRow> = query!("commands/environments");

/// An entry's place: its timing file, level and problem.
pub type EntryName = [String; 3];

/// What a [`Series`] is of, besides its host and mode.
#[derive(Clone)]
pub struct Subject {
    /// As of its newest measurement.
    pub entry: EntryName,
    pub precision: String,
    newest: usize,
}

pub struct Failures {
    pub host: String,
    pub mode: String,
    /// The sittings at which the entry had not passed, in no order.
    pub sittings: Vec<usize>,
}

#[derive(Default)]
pub struct Measurements<'a> {
    /// The head's revisions by date. A sitting is a place in this list.
    pub sittings: Vec<&'a Revision>,
    pub series: Vec<Series>,
    pub subjects: Vec<Subject>,
    pub conditions: Vec<Conditions>,
    /// The series and sitting of each measurement that has an `expected` note.
    pub expected: HashSet<(usize, usize)>,
    pub failures: HashMap<EntryName, Failures>,
}

#[derive(Default)]
struct Reader<'a> {
    read: Measurements<'a>,
    sitting_of: AHashMap<&'a str, usize>,
    versions: HashMap<String, Conditions>,
    series_keys: Interner<Vec<u8>>,
    conditions: Interner<Conditions>,
    expected: Vec<(usize, usize)>,
}

pub async fn read<'a>(engine: &Engine, state: &'a SourceState) -> Result<Measurements<'a>> {
    let mut sittings: Vec<&Revision> = state.revisions.iter().filter(|revision| revision.on_head).collect();
    sittings.sort_by_key(|revision| (revision.observed_at, revision.seq));
    let environments = engine.table_at(Table::Environments, &sittings).await?;
    let environments = engine.query(&ENVIRONMENTS).with("environments", &environments).rows().await?;
    let runs = engine.paired(&engine.runs_at(&sittings).await?).await?;
    let mut reader = Reader {
        sitting_of: sittings.iter().enumerate().map(|(index, revision)| (&*revision.id, index)).collect(),
        versions: environments
            .into_iter()
            .map(|row| (row.environment_digest, row.environment.versions()))
            .collect(),
        read: Measurements { sittings, ..Measurements::default() },
        ..Reader::default()
    };
    let mut batches = engine.query(&POINTS).with("runs", &runs).stream().await?;
    while let Some(batch) = batches.try_next().await? {
        reader.add(&batch)?;
    }
    Ok(reader.finish())
}

fn text(batch: &RecordBatch, name: &str) -> Result<StringViewArray> {
    Ok(cast(columns::any(batch, name)?, &DataType::Utf8View)?.as_string_view().clone())
}

impl<'a> Reader<'a> {
    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let [revision, host, mode, level, problem, file] =
            several::<StringViewArray, 6>(batch, ["revision", "host", "mode", "level", "problem", "file"])?;
        let [code, precision, gpu] =
            [text(batch, "code_key")?, text(batch, "precision_key")?, text(batch, "gpu_key")?];
        let [environment, l2_cache, timer] =
            several::<StringViewArray, 3>(batch, ["environment_digest", "l2_cache", "timer"])?;
        let [has_passed, is_expected] = several::<BooleanArray, 2>(batch, ["has_passed", "is_expected"])?;
        let times: [&Float64Array; 4] = several(batch, ["mean_ms", "std_ms", "min_ms", "max_ms"])?;
        let (samples, warmups): (&Int64Array, &Int64Array) =
            (typed(batch, "samples")?, typed(batch, "warmups")?);

        let steady: &Float64Array = typed(batch, "steady_ms")?;

        let (mut key, mut next_series, mut last_conditions) = (Vec::new(), 0, None);
        for row in 0..batch.num_rows() {
            let sitting = self.sitting_of.get(revision.value(row)).copied().unwrap_or_default();
            let entry = || [file, level, problem].map(|column| column.value(row).to_owned());
            let (host_name, mode_name) = (host.value(row), mode.value(row));
            if !has_passed.value(row) {
                let none_yet =
                    || Failures { host: host_name.into(), mode: mode_name.into(), sittings: Vec::new() };
                self.read.failures.entry(entry()).or_insert_with(none_yet).sittings.push(sitting);
                continue;
            }

            key.clear();
            for part in [host, mode, level, problem, &code, &precision, &gpu] {
                key.extend(cell(part, row).unwrap_or_default().as_bytes());
                // No UTF-8 text holds this byte.
                key.push(0xFF);
            }
            // Most nights list their entries in the same order.
            let is_next = self.series_keys.get_index(next_series) == Some(&key);
            let known = if is_next { Some(next_series) } else { self.series_keys.get_index_of(&key) };
            let index = known.unwrap_or_else(|| {
                let family = names::family(level.value(row), problem.value(row)).into();
                self.read.series.push(Series {
                    host: host_name.into(),
                    mode: mode_name.into(),
                    family,
                    points: Vec::new(),
                });
                self.read.subjects.push(Subject {
                    entry: entry(),
                    precision: precision.value(row).into(),
                    newest: sitting,
                });
                self.series_keys.insert_full(key.clone()).0
            });
            next_series = index + 1;
            let subject = &mut self.read.subjects[index];
            if sitting > subject.newest {
                subject.newest = sitting;
                file.value(row).clone_into(&mut subject.entry[0]);
            }

            let stated = ([environment, l2_cache, timer].map(|column| cell(column, row)), cell(warmups, row));
            let conditions = match last_conditions {
                Some((last_stated, conditions)) if last_stated == stated => conditions,
                _ => self.conditions_key(stated),
            };
            last_conditions = Some((stated, conditions));
            let value = match cell(steady, row) {
                Some(steady_ms) => steady_ms.ln(),
                None => value_of(times.map(|column| column.value(row)), samples.value(row)),
            };
            self.read.series[index].points.push(Point { sitting, value, conditions });
            self.expected.extend(is_expected.value(row).then_some((index, sitting)));
        }
        Ok(())
    }

    fn conditions_key(
        &mut self,
        ([environment, l2_cache, timer], warmups): ([Option<&str>; 3], Option<i64>),
    ) -> usize {
        let conditions = Conditions {
            l2_cache: l2_cache.and_then(|state| state.parse().ok()),
            warmups: warmups.and_then(|count| count.try_into().ok()),
            timer: timer.map(Into::into),
            ..environment.and_then(|digest| self.versions.get(digest).cloned()).unwrap_or_default()
        };
        self.conditions.insert_full(conditions).0
    }

    /// Rows come in no order, and the result must not depend on that.
    fn finish(mut self) -> Measurements<'a> {
        let unordered = self.read.series.drain(..).zip(self.read.subjects.drain(..));
        let mut all: Vec<_> = unordered.enumerate().collect();
        all.sort_by_key(|(index, _)| &self.series_keys[*index]);
        let place_of: HashMap<usize, usize> =
            all.iter().enumerate().map(|(place, (index, _))| (*index, place)).collect();
        let (mut series, subjects): (Vec<Series>, _) = all.into_iter().map(|(_, both)| both).unzip();
        series.iter_mut().for_each(|one| one.points.sort_by_key(|point| point.sitting));
        Measurements {
            series,
            subjects,
            conditions: self.conditions.into_iter().collect(),
            expected: self.expected.iter().map(|(index, sitting)| (place_of[index], *sitting)).collect(),
            ..self.read
        }
    }
}
