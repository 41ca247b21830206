//! A group's entries as columns, with small integer keys in place of text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array};

use super::grouping::{GroupPlan, PlannedFile};
use crate::base::error::Result;
use crate::base::{limits, text};
use crate::dataset::packs::FileContents;
use crate::model::conditions::Conditions;
use crate::model::finding::{Code, FileFindings};
use crate::model::states::Status;
use crate::model::{hardware, upstream};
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
    pub problems: Interner<ProblemName>,
    pub texts: Interner<String>,
    /// The plan's files, with what was found in them.
    pub files: Vec<FileRow>,
    pub rows_of_file: Vec<Range<usize>>,
    /// What each file states about itself, or is known for.
    pub metadata: Vec<Conditions>,
}

impl Entries {
    pub fn read(plan: &GroupPlan, loaded: &FileContents, findings: &mut [FileFindings<'_>]) -> Result<Self> {
        // KernelBench's entries take at least this many bytes, so the columns seldom have to grow.
        let rows = plan
            .files
            .iter()
            .filter(|file| file.row.digest.is_some())
            .map(|file| file.row.size as usize / 150)
            .sum();
        let [file, problem, hardware, device, extra] = [(); 5].map(|()| Vec::with_capacity(rows));
        let mut entries = Self {
            file,
            problem,
            hardware,
            device,
            extra,
            numbers: Vec::with_capacity(rows),
            ..Self::default()
        };
        for (index, (file, findings)) in plan.files.iter().zip(findings).enumerate() {
            let (first_row, mut metadata) = (entries.len(), Conditions::default());
            let text = loaded
                .bytes(&file.row)?
                .ok_or_else(|| limits::too_large(limits::TIMING_FILE_BYTES))
                .and_then(text::decode);
            let parsed = text.as_ref().map_err(String::clone).and_then(|text| timing::parse(text, findings));
            let (host, mode) = (Some(file.host.clone()), Some(file.mode_name().to_owned()));
            let mut row = FileRow { host, mode, entries: None, usable: None, ..file.row.clone() };
            match parsed {
                Ok(parsed) => {
                    metadata =
                        file.row.digest.and_then(upstream::conditions).unwrap_or(parsed.conditions.clone());
                    let (all, usable) = (parsed.entries, entries.add_file(index as u32, parsed));
                    review_file(file, all, usable, findings);
                    (row.entries, row.usable) = (Some(all), Some(usable));
                }
                Err(cause) => findings.about_file(Code::UnreadableFile, format!("the file {cause}")),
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
                self.file.push(file);
                self.problem.push(self.problems.insert_full(ProblemName { level, problem }).0 as u32);
                self.status.push(entry.status);
                self.numbers.push(entry.numbers);
                self.medians.push(entry.median);
                self.stated.push(
                    entry.stated.map_or(NO_KEY, |stated| self.statements.insert_full(*stated).0 as u32),
                );
                push_text(&mut self.hardware, &mut self.texts, entry.hardware);
                push_text(&mut self.device, &mut self.texts, entry.device);
                push_text(&mut self.extra, &mut self.texts, entry.extra.map(Cow::Owned));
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

    /// The GPU that an entry itself names.
    pub fn named_hardware(&self, row: usize) -> Option<&str> {
        self.text(self.hardware[row]).filter(|name| !hardware::is_generic(name))
    }

    /// The level and the problem's file name.
    pub fn problem_name(&self, key: u32) -> (&str, &str) {
        let name = &self.problems[key as usize];
        (&self.texts[name.level as usize], &name.problem)
    }

    pub fn name(&self, row: usize) -> (&str, &str) {
        self.problem_name(self.problem[row])
    }

    pub fn number_columns(&self) -> [(&'static str, ArrayRef); 5] {
        let floats = |pick: fn(&Numbers) -> Option<f64>| {
            Arc::new(Float64Array::from_iter(self.numbers.iter().map(pick))) as ArrayRef
        };
        [
            ("mean_ms", floats(|numbers| numbers.mean)),
            ("std_ms", floats(|numbers| numbers.std)),
            ("min_ms", floats(|numbers| numbers.min)),
            ("max_ms", floats(|numbers| numbers.max)),
            ("samples", Arc::new(Int64Array::from_iter(self.numbers.iter().map(|numbers| numbers.samples)))),
        ]
    }

    pub fn with_status(&self, is_wanted: impl Fn(Status) -> bool) -> BooleanArray {
        BooleanArray::from(self.status.iter().map(|status| is_wanted(*status)).collect::<Vec<_>>())
    }
}

fn push_text(column: &mut Vec<u32>, texts: &mut Interner<String>, text: Option<Cow<'_, str>>) {
    let key = text.map_or(NO_KEY, |text| {
        // Nearly always it is the same as in the row before.
        let same =
            column.last().filter(|last| texts.get_index(**last as usize).is_some_and(|last| *last == text));
        same.copied().unwrap_or_else(|| texts.insert_full(text.into_owned()).0 as u32)
    });
    column.push(key);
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
