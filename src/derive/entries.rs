//! A group's entries as columns, with small integer keys in place of text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array};

use super::grouping::{GroupPlan, PlannedFile};
use crate::base::error::Result;
use crate::base::{limits, text};
use crate::dataset::packs::FileContents;
use crate::model::conditions::Conditions;
use crate::model::finding::{Code, FileFindings};
use crate::model::mode::Mode;
use crate::model::states::Status;
use crate::model::{hardware, trials, upstream};
use crate::parse::timing;
use crate::parse::timing::{Numbers, Timed, TimingFile};
use crate::tables::columns::{Interner, NO_KEY};
use crate::tables::rows::FileRow;

#[derive(PartialEq, Eq, Hash)]
pub struct ProblemName {
    /// A key of [`Entries::texts`].
    pub level: u32,
    pub problem: String,
}

/// What an entry records of its own timing.
#[derive(Default)]
pub struct RowFacts {
    /// In microseconds.
    pub timed_at: Option<i64>,
    pub module_digest: Option<String>,
    pub steady_ms: Option<f64>,
}

/// Rows are in order of file, level and problem number.
#[derive(Default)]
pub struct Entries {
    /// An index into the plan's files.
    pub file: Vec<u32>,
    pub problem: Vec<u32>,
    pub status: Vec<Status>,
    pub numbers: Vec<Numbers>,
    /// As the entry spells it.
    pub hardware: Vec<u32>,
    pub device: Vec<u32>,
    pub extra: Vec<u32>,
    /// The entry's own, as a key of `statements`.
    pub stated: Vec<u32>,
    pub statements: Interner<Conditions>,
    pub medians: Vec<Option<f64>>,
    /// By row, for the entries that have any.
    facts: AHashMap<usize, RowFacts>,
    pub problems: Interner<ProblemName>,
    pub texts: Interner<String>,
    /// The plan's files, with what was found in them.
    pub files: Vec<FileRow>,
    pub rows_of_file: Vec<Range<usize>>,
    /// What each file states about itself, or is known for.
    pub metadata: Vec<Conditions>,
}

impl Entries {
    pub fn read(
        plan: &GroupPlan,
        loaded: &FileContents,
        findings: &mut [FileFindings<'_>],
    ) -> Result<Self> {
        let mut entries = Self::default();
        for (index, (file, findings)) in plan.files.iter().zip(findings).enumerate() {
            let (first_row, mut metadata) = (entries.len(), Conditions::default());
            let was_readable = file.row.entries.is_some();
            let decode = if was_readable {
                text::decode_stored
            } else {
                text::decode
            };
            let text = loaded
                .bytes(&file.row)?
                .ok_or_else(|| limits::too_large(limits::TIMING_FILE_BYTES))
                .and_then(decode);
            let parsed = text
                .as_ref()
                .map_err(String::clone)
                .and_then(|text| timing::parse(text, findings));
            let (host, mode) = (Some(file.host.clone()), Some(file.mode_name().to_owned()));
            let mut row = FileRow {
                host,
                mode,
                entries: None,
                usable: None,
                ..file.row.clone()
            };
            match parsed {
                Ok(parsed) => {
                    metadata = file
                        .row
                        .digest
                        .and_then(upstream::conditions)
                        .unwrap_or(parsed.conditions.clone());
                    review_compilation(file, &parsed, findings);
                    let (all, usable) = (parsed.entries, entries.add_file(index as u32, parsed));
                    review_file(file, all, usable, findings);
                    (row.entries, row.usable) = (Some(all), Some(usable));
                }
                Err(cause) => {
                    findings.about_file(Code::UnreadableFile, format!("the file {cause}"))
                }
            }
            entries.files.push(row);
            entries.rows_of_file.push(first_row..entries.len());
            entries.metadata.push(metadata);
        }
        Ok(entries)
    }

    /// Gives how many of its entries have a usable mean.
    fn add_file(&mut self, file: u32, parsed: TimingFile<'_>) -> i64 {
        let mut usable = 0;
        for (level, problems) in parsed.levels {
            let level = self.texts.insert_full(level).0 as u32;
            for Timed { problem, entry, .. } in problems {
                usable += i64::from(entry.status.has_usable_mean());
                if let Some(facts) = entry.facts {
                    let facts = RowFacts {
                        timed_at: facts.timed_at.map(|time| time.timestamp_micros()),
                        module_digest: facts.module.map(|digest| digest.to_string()),
                        steady_ms: trials::steady_mean(&facts.trials_ms),
                    };
                    self.facts.insert(self.len(), facts);
                }
                self.file.push(file);
                self.problem
                    .push(self.problems.insert_full(ProblemName { level, problem }).0 as u32);
                self.status.push(entry.status);
                self.numbers.push(entry.numbers);
                self.medians.push(entry.median);
                self.stated.push(entry.stated.map_or(NO_KEY, |stated| {
                    self.statements.insert_full(*stated).0 as u32
                }));
                push_text(&mut self.hardware, &mut self.texts, entry.hardware);
                push_text(&mut self.device, &mut self.texts, entry.device);
                push_text(
                    &mut self.extra,
                    &mut self.texts,
                    entry.extra.map(Cow::Owned),
                );
            }
        }
        usable
    }

    pub fn len(&self) -> usize {
        self.file.len()
    }

    pub fn text(&self, key: u32) -> Option<&str> {
        self.texts.get_index(key as usize).map(String::as_str)
    }

    pub fn facts(&self, row: usize) -> &RowFacts {
        const NONE: &RowFacts = &RowFacts {
            timed_at: None,
            module_digest: None,
            steady_ms: None,
        };
        self.facts.get(&row).unwrap_or(NONE)
    }

    pub fn ran_on_cpu(&self, row: usize) -> bool {
        self.text(self.device[row])
            .is_some_and(|device| device.starts_with("cpu"))
    }

    /// The GPU that an entry itself names.
    pub fn named_hardware(&self, row: usize) -> Option<&str> {
        self.text(self.hardware[row])
            .filter(|name| !hardware::is_generic(name))
    }

    /// The level and the problem's file name.
    pub fn problem_name(&self, key: u32) -> (&str, &str) {
        let name = &self.problems[key as usize];
        (&self.texts[name.level as usize], &name.problem)
    }

    pub fn name(&self, row: usize) -> (&str, &str) {
        self.problem_name(self.problem[row])
    }

    pub fn rows_of_files(&self, files: &Range<usize>) -> Range<usize> {
        self.rows_of_file[files.start].start..self.rows_of_file[files.end - 1].end
    }

    /// The numbers, and which rows SQL is to work out more from.
    pub fn columns(&self) -> [(&'static str, ArrayRef); 9] {
        let steady = (0..self.len()).map(|row| self.facts(row).steady_ms);
        let floats = |pick: fn(&Numbers) -> Option<f64>| {
            Arc::new(Float64Array::from_iter(self.numbers.iter().map(pick))) as ArrayRef
        };
        [
            ("is_usable", self.with_status(Status::has_usable_mean)),
            (
                "is_passed",
                self.with_status(|status| status == Status::Passed),
            ),
            ("steady_ms", Arc::new(Float64Array::from_iter(steady))),
            (
                "median_ms",
                Arc::new(Float64Array::from_iter(&self.medians)),
            ),
            ("mean_ms", floats(|numbers| numbers.mean)),
            ("std_ms", floats(|numbers| numbers.std)),
            ("min_ms", floats(|numbers| numbers.min)),
            ("max_ms", floats(|numbers| numbers.max)),
            (
                "samples",
                Arc::new(Int64Array::from_iter(
                    self.numbers.iter().map(|numbers| numbers.samples),
                )),
            ),
        ]
    }

    fn with_status(&self, is_wanted: impl Fn(Status) -> bool) -> ArrayRef {
        let flags = self.status.iter().map(|status| is_wanted(*status));
        Arc::new(BooleanArray::from(Vec::from_iter(flags)))
    }
}

fn push_text(column: &mut Vec<u32>, texts: &mut Interner<String>, text: Option<Cow<'_, str>>) {
    let key = text.map_or(NO_KEY, |text| {
        // Nearly always it is the same as in the row before.
        let same = column.last().filter(|last| {
            texts
                .get_index(**last as usize)
                .is_some_and(|last| *last == text)
        });
        same.copied()
            .unwrap_or_else(|| texts.insert_full(text.into_owned()).0 as u32)
    });
    column.push(key);
}

fn review_compilation(
    file: &PlannedFile,
    parsed: &TimingFile<'_>,
    findings: &mut FileFindings<'_>,
) {
    if file.mode.is_none_or(|mode| mode == Mode::EAGER) {
        return;
    }
    for (level, problems) in &parsed.levels {
        for Timed { problem, entry, .. } in problems {
            if entry
                .facts
                .as_ref()
                .is_some_and(|facts| facts.compiled_graphs == Some(0))
            {
                findings.about_entry(Code::NotCompiled, level, problem, "no graph was compiled");
            }
        }
    }
}

fn review_file(file: &PlannedFile, entries: i64, usable: i64, findings: &mut FileFindings<'_>) {
    if 2 * usable < entries {
        let unusable = entries - usable;
        findings.about_file(
            Code::MostlyFailed,
            format!("{unusable} of its {entries} entries are null, failed or invalid"),
        );
    }
    if file.mode.is_none() {
        findings.about_file(Code::UnknownMode, "its name states no known mode");
    }
}
