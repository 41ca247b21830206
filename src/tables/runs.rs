//! Reads stored runs back as what their manifests are made of.

use arrow::array::{
    BooleanArray, Float64Array, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray,
};
use chrono::{DateTime, Utc};

use super::columns::{cell, several, typed};
use crate::base::error::{Result, failed};
use crate::manifest::{RunFacts, observed_text};
use crate::model::layout::file_name;
use crate::model::mode::Mode;
use crate::model::states::Drift;

/// The runs of one revision.
pub struct RunRows<'a> {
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
    /// File, mode, level, problem and precision.
    names: [&'a StringViewArray; 5],
    /// Environment, implementation, protocol and workload.
    digests: [&'a StringViewArray; 4],
    milliseconds: [&'a Float64Array; 4],
    nanoseconds: [&'a Int64Array; 4],
    interval: [&'a Int64Array; 2],
    samples: &'a Int64Array,
    observed_at: String,
}

impl<'a> RunRows<'a> {
    /// Those that it reads.
    pub const COLUMNS: [&'static str; 38] = [
        "observed_at",
        "external_id",
        "host",
        "status",
        "hardware",
        "run_digest",
        "comparison_key",
        "timer",
        "measurement_id",
        "moved_from",
        "carried_over",
        "device",
        "steady_ms",
        "recorded_revision",
        "timed_module_digest",
        "timed_as_written",
        "drift",
        "recorded_at",
        "file",
        "mode",
        "level",
        "problem",
        "precision",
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
    ];

    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        let observed: &TimestampMicrosecondArray = typed(batch, "observed_at")?;
        let observed_at = observed
            .iter()
            .next()
            .flatten()
            .and_then(DateTime::from_timestamp_micros);
        Ok(Self {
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
            names: several(batch, ["file", "mode", "level", "problem", "precision"])?,
            digests: several(
                batch,
                [
                    "environment_digest",
                    "implementation_digest",
                    "protocol_digest",
                    "workload_digest",
                ],
            )?,
            milliseconds: several(batch, ["mean_ms", "std_ms", "min_ms", "max_ms"])?,
            nanoseconds: several(batch, ["mean_ns", "std_ns", "min_ns", "max_ns"])?,
            interval: several(batch, ["ci95_low_ns", "ci95_high_ns"])?,
            samples: typed(batch, "samples")?,
            observed_at: observed_at.map(observed_text).unwrap_or_default(),
        })
    }

    pub fn file(&self, row: usize) -> &str {
        self.names[0].value(row)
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

    /// Meaningful only for a row that has a run digest.
    pub fn facts(&self, row: usize) -> RunFacts<'_> {
        let [environment, implementation, protocol, workload] =
            self.digests.map(|column| column.value(row));
        RunFacts {
            external_id: self.external_id.value(row),
            host: self.host.value(row),
            file_name: file_name(self.file(row)),
            observed_at: &self.observed_at,
            environment,
            implementation,
            protocol,
            workload,
            samples: self.samples.value(row),
            milliseconds: self.milliseconds.map(|column| column.value(row)),
            nanoseconds: self.nanoseconds.map(|column| column.value(row)),
            interval_ns: self.interval.map(|column| column.value(row)),
        }
    }

    /// The level, the problem and the precision.
    pub fn problem(&self, row: usize) -> (&str, &str, Option<&str>) {
        let [_, _, level, problem, precision] = self.names;
        (level.value(row), problem.value(row), cell(precision, row))
    }

    pub fn mode(&self, row: usize) -> Result<Mode> {
        let impossible = |cause| {
            failed!(
                "the run {} is impossible: {cause}",
                self.external_id.value(row)
            )
        };
        self.names[1].value(row).parse().map_err(impossible)
    }
}
