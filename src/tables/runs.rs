//! Reads runs back as what their manifests are made of.

use arrow::array::{
    BooleanArray, Float64Array, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray,
};
use chrono::{DateTime, Utc};

use super::columns::{cell, several, typed};
use super::error::TableError;
use crate::base::error::Result;
use crate::manifest::{RunFacts, observed_text};
use crate::model::layout::file_name;
use crate::model::mode::Mode;
use crate::model::states::Drift;

/// The columns that a run's digest covers.
pub struct FactRows<'a> {
    external_id: &'a StringViewArray,
    host: &'a StringViewArray,
    file: &'a StringViewArray,
    environment: &'a StringViewArray,
    implementation: &'a StringViewArray,
    protocol: &'a StringViewArray,
    workload: &'a StringViewArray,
    milliseconds: [&'a Float64Array; 4],
    nanoseconds: [&'a Int64Array; 4],
    interval: [&'a Int64Array; 2],
    samples: &'a Int64Array,
    observed_at: &'a TimestampMicrosecondArray,
    observed_texts: ahash::AHashMap<i64, String>,
}

impl<'a> FactRows<'a> {
    pub const COLUMNS: [&'static str; 19] = [
        "external_id",
        "host",
        "file",
        "environment_digest",
        "implementation_digest",
        "protocol_digest",
        "workload_digest",
        "mean_ms",
        "std_ms",
        "min_ms",
        "max_ms",
        "mean_ns",
        "std_ns",
        "min_ns",
        "max_ns",
        "ci95_low_ns",
        "ci95_high_ns",
        "samples",
        "observed_at",
    ];

    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        let observed_at: &TimestampMicrosecondArray = typed(batch, "observed_at")?;
        let mut observed_texts = ahash::AHashMap::new();
        for &time in observed_at.values() {
            let text = || observed_text(DateTime::from_timestamp_micros(time).unwrap_or_default());
            observed_texts.entry(time).or_insert_with(text);
        }
        Ok(Self {
            external_id: typed(batch, "external_id")?,
            host: typed(batch, "host")?,
            file: typed(batch, "file")?,
            environment: typed(batch, "environment_digest")?,
            implementation: typed(batch, "implementation_digest")?,
            protocol: typed(batch, "protocol_digest")?,
            workload: typed(batch, "workload_digest")?,
            milliseconds: several(batch, ["mean_ms", "std_ms", "min_ms", "max_ms"])?,
            nanoseconds: several(batch, ["mean_ns", "std_ns", "min_ns", "max_ns"])?,
            interval: several(batch, ["ci95_low_ns", "ci95_high_ns"])?,
            samples: typed(batch, "samples")?,
            observed_at,
            observed_texts,
        })
    }

    /// Meaningful only for a row that has a manifest.
    pub fn of(&self, row: usize) -> RunFacts<'_> {
        RunFacts {
            external_id: self.external_id.value(row),
            host: self.host.value(row),
            file_name: file_name(self.file.value(row)),
            observed_at: &self.observed_texts[&self.observed_at.value(row)],
            environment: self.environment.value(row),
            implementation: self.implementation.value(row),
            protocol: self.protocol.value(row),
            workload: self.workload.value(row),
            samples: self.samples.value(row),
            milliseconds: self.milliseconds.map(|column| column.value(row)),
            nanoseconds: self.nanoseconds.map(|column| column.value(row)),
            interval_ns: self.interval.map(|column| column.value(row)),
        }
    }
}

pub struct RunRows<'a> {
    pub facts: FactRows<'a>,
    pub external_id: &'a StringViewArray,
    pub host: &'a StringViewArray,
    pub status: &'a StringViewArray,
    pub hardware: &'a StringViewArray,
    pub run_digest: &'a StringViewArray,
    pub comparison_key: &'a StringViewArray,
    pub timer: &'a StringViewArray,
    pub measurement_id: &'a StringViewArray,
    pub moved_from: &'a StringViewArray,
    pub carried_over: &'a BooleanArray,
    pub steady_ms: &'a Float64Array,
    pub device: &'a StringViewArray,
    pub recorded_revision: &'a StringViewArray,
    pub timed_module_digest: &'a StringViewArray,
    pub timed_as_written: &'a BooleanArray,
    drift: &'a StringViewArray,
    recorded_at: &'a TimestampMicrosecondArray,
    mode: &'a StringViewArray,
    level: &'a StringViewArray,
    problem: &'a StringViewArray,
    precision: &'a StringViewArray,
}

impl<'a> RunRows<'a> {
    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        Ok(Self {
            facts: FactRows::new(batch)?,
            external_id: typed(batch, "external_id")?,
            host: typed(batch, "host")?,
            status: typed(batch, "status")?,
            hardware: typed(batch, "hardware")?,
            run_digest: typed(batch, "run_digest")?,
            comparison_key: typed(batch, "comparison_key")?,
            timer: typed(batch, "timer")?,
            measurement_id: typed(batch, "measurement_id")?,
            moved_from: typed(batch, "moved_from")?,
            carried_over: typed(batch, "carried_over")?,
            steady_ms: typed(batch, "steady_ms")?,
            device: typed(batch, "device")?,
            recorded_revision: typed(batch, "recorded_revision")?,
            timed_module_digest: typed(batch, "timed_module_digest")?,
            timed_as_written: typed(batch, "timed_as_written")?,
            drift: typed(batch, "drift")?,
            recorded_at: typed(batch, "recorded_at")?,
            mode: typed(batch, "mode")?,
            level: typed(batch, "level")?,
            problem: typed(batch, "problem")?,
            precision: typed(batch, "precision")?,
        })
    }

    pub fn file(&self, row: usize) -> &str {
        self.facts.file.value(row)
    }

    /// The id of the timing, which a renamed host's measurement shares with the one that it repeats.
    pub fn timing_id(&self, row: usize) -> Option<&'a str> {
        cell(self.moved_from, row).or(cell(self.measurement_id, row))
    }

    pub fn recorded_at(&self, row: usize) -> Option<DateTime<Utc>> {
        cell(self.recorded_at, row).and_then(DateTime::from_timestamp_micros)
    }

    pub fn drift(&self, row: usize) -> Drift {
        self.drift.value(row).parse().unwrap_or(Drift::Unknown)
    }

    /// The level, the problem and the precision.
    pub fn problem(&self, row: usize) -> (&str, &str, Option<&str>) {
        (
            self.level.value(row),
            self.problem.value(row),
            cell(self.precision, row),
        )
    }

    pub fn mode(&self, row: usize) -> Result<Mode> {
        let impossible = |cause| TableError::ImpossibleRun {
            external_id: self.external_id.value(row).into(),
            cause,
        };
        Ok(self.mode.value(row).parse().map_err(impossible)?)
    }
}
