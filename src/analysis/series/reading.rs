//! Sorts rows of runs into stretches. Rows come in no order, and the result must not depend on that.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use arrow::array::{AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::stretch::{EntryName, Failures, Key, Stretch};
use crate::base::error::Result;
use crate::model::changes::Point;
use crate::model::conditions::Conditions;
use crate::tables::columns::{self, Interner, cell, several, typed};

#[derive(Default)]
pub struct Reader<'a> {
    pub sitting_of: AHashMap<&'a str, usize>,
    /// By the digest of an environment.
    pub versions: HashMap<String, Conditions>,
    pub stretches: Vec<Stretch>,
    /// Of each stretch.
    pub points: Vec<Vec<Point>>,
    pub conditions: Interner<Conditions>,
    /// The ids of the measurements that have an `expected` note, by stretch and sitting.
    pub expected: HashMap<(u32, usize), String>,
    pub failures: HashMap<EntryName, Failures>,
    pub withdrawn: BTreeSet<usize>,
    pub has_moves: bool,
    pub stretch_keys: Interner<Vec<u8>>,
    pub texts: AHashSet<Arc<str>>,
}

fn text(batch: &RecordBatch, name: &str) -> Result<StringViewArray> {
    Ok(cast(columns::any(batch, name)?, &DataType::Utf8View)?
        .as_string_view()
        .clone())
}

fn shared(texts: &mut AHashSet<Arc<str>>, text: &str) -> Arc<str> {
    if let Some(known) = texts.get(text) {
        return known.clone();
    }
    let new = Arc::<str>::from(text);
    texts.insert(new.clone());
    new
}

impl Reader<'_> {
    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let names = [
            "revision",
            "host",
            "mode",
            "level",
            "problem",
            "file",
            "timed_inputs",
        ];
        let [revision, host, mode, level, problem, file, inputs] =
            several::<StringViewArray, 7>(batch, names)?;
        let [code, precision, gpu] = [
            text(batch, "code_key")?,
            text(batch, "precision_key")?,
            text(batch, "gpu_key")?,
        ];
        let recorded: &StringViewArray = typed(batch, "recorded_revision")?;
        let expected_id = text(batch, "expected_id")?;
        let [environment, l2_cache, timer] =
            several::<StringViewArray, 3>(batch, ["environment_digest", "l2_cache", "timer"])?;
        let [has_passed, is_point, has_moved] =
            several::<BooleanArray, 3>(batch, ["has_passed", "is_point", "has_moved"])?;
        let is_withdrawn: &BooleanArray = typed(batch, "is_withdrawn")?;
        let warmups: &Int64Array = typed(batch, "warmups")?;
        let unstalled: &Float64Array = typed(batch, "unstalled_ms")?;
        self.has_moves |= has_moved.true_count() > 0;

        let (mut key, mut next_stretch, mut last_conditions) = (Vec::new(), 0, None);
        for row in 0..batch.num_rows() {
            let sitting = self
                .sitting_of
                .get(revision.value(row))
                .copied()
                .unwrap_or_default();
            let mut owned = |column: &StringViewArray| {
                shared(&mut self.texts, cell(column, row).unwrap_or_default())
            };
            if !has_passed.value(row) {
                let entry = EntryName {
                    file: owned(file),
                    level: owned(level),
                    problem: owned(problem),
                };
                let failures = self.failures.entry(entry).or_default();
                failures.sittings.push(sitting);
                if !failures
                    .codes
                    .iter()
                    .any(|known| **known == *code.value(row))
                {
                    failures.codes.push(owned(&code));
                    if cell(inputs, row).is_some() {
                        failures.inputs.push(owned(inputs));
                    }
                }
                continue;
            }

            key.clear();
            for part in [file, host, mode, level, problem, &code, &precision, &gpu] {
                key.extend(cell(part, row).unwrap_or_default().as_bytes());
                // No UTF-8 text holds this byte.
                key.push(0xFF);
            }
            // Most nights list their entries in the same order.
            let is_next = self.stretch_keys.get_index(next_stretch) == Some(&key);
            let known = if is_next {
                Some(next_stretch)
            } else {
                self.stretch_keys.get_index_of(&key)
            };
            let index = known.unwrap_or_else(|| {
                self.stretches.push(Stretch {
                    key: Key {
                        host: owned(host),
                        mode: owned(mode),
                        precision: owned(&precision),
                        gpu: owned(&gpu),
                        level: owned(level),
                        inputs: owned(if cell(inputs, row).is_some() {
                            inputs
                        } else {
                            &code
                        }),
                        problem: owned(problem),
                    },
                    file: owned(file),
                    code: Some(owned(&code)).filter(|code| code.starts_with("sha256:")),
                    last_seen: sitting,
                    arrived: None,
                });
                self.points.push(Vec::new());
                self.stretch_keys.insert_full(key.clone()).0
            });
            next_stretch = index + 1;
            let seen = &mut self.stretches[index];
            seen.last_seen = seen.last_seen.max(sitting);
            if has_moved.value(row) && seen.arrived.is_none_or(|arrived| sitting < arrived) {
                seen.arrived = Some(sitting);
            }
            let stretch = index as u32;
            if let Some(id) = cell(&expected_id, row) {
                self.expected.insert((stretch, sitting), id.into());
            }
            if is_withdrawn.value(row) {
                self.withdrawn.insert(sitting);
            }
            let is_recorded_elsewhere =
                |id: &str| id != revision.value(row) && self.sitting_of.contains_key(id);
            if !is_point.value(row) || cell(recorded, row).is_some_and(is_recorded_elsewhere) {
                continue;
            }

            let stated = (
                [environment, l2_cache, timer].map(|column| cell(column, row)),
                cell(warmups, row),
            );
            let conditions = match last_conditions {
                Some((last_stated, conditions)) if last_stated == stated => conditions,
                _ => self.conditions_key(stated),
            };
            last_conditions = Some((stated, conditions));
            let value = unstalled.value(row).ln();
            let points = &mut self.points[index];
            // A fleet's series all grow at once, so doubling them would take far more memory than they need.
            if points.len() == points.capacity() {
                points.reserve_exact(points.len() / 4 + 8);
            }
            points.push(Point {
                sitting,
                value,
                conditions,
                stretch,
            });
        }
        Ok(())
    }

    fn conditions_key(
        &mut self,
        ([environment, l2_cache, timer], warmups): ([Option<&str>; 3], Option<i64>),
    ) -> u32 {
        let conditions = Conditions {
            l2_cache: l2_cache.and_then(|state| state.parse().ok()),
            warmups: warmups.and_then(|count| count.try_into().ok()),
            timer: timer.map(Into::into),
            ..environment
                .and_then(|digest| self.versions.get(digest).cloned())
                .unwrap_or_default()
        };
        self.conditions.insert_full(conditions).0 as u32
    }
}
