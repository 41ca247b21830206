//! The recording rule: which of a group's runs repeat an earlier timing, and what they inherit from it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, BooleanArray, StringArray, StringBuilder, TimestampMicrosecondArray};
use strum::VariantNames;

use super::Shared;
use super::ancestry::Origin;
use super::entries::Entries;
use super::grouping::GroupPlan;
use super::objects::Module;
use super::stored::{StoredColumns, StoredRun, StoredRuns, TimedModule};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::model::finding::{Code, FileFindings};
use crate::model::states::{Drift, Status};
use crate::tables::columns::{Interner, NO_KEY, spread};

/// How a run stands to the revisions before it.
#[derive(Clone, Copy)]
pub enum Link<'a> {
    New,
    /// The same entry as this one. If it passed, it is the same measurement.
    Repeats(StoredRun<'a>),
    /// The same timing in a file that moved, which makes it a new measurement.
    MovedFrom(StoredRun<'a>),
}

/// For each ancestor, the runs that a group's files may repeat.
pub async fn earlier_runs(shared: &Shared, plan: &GroupPlan) -> Result<Vec<StoredRuns>> {
    let ancestors = &shared.revision.ancestry.ancestors;
    let mut wanted = vec![BTreeSet::new(); ancestors.len()];
    for (ancestor, path) in plan.files.iter().flat_map(|file| file.origin.places(&file.row.file)) {
        wanted[ancestor].insert(path);
    }
    let mut earlier = Vec::new();
    for (ancestor, files) in ancestors.iter().zip(wanted) {
        earlier.push(StoredRuns::load(shared.revision.draft.dataset(), &ancestor.partition, &files).await?);
    }
    Ok(earlier)
}

/// A group's entries, and the modules of their problems by the problems' keys.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub shared: &'a Shared,
    pub plan: &'a GroupPlan,
    pub entries: &'a Entries,
    pub modules: &'a [Option<&'a Module>],
}

pub fn link<'a>(
    group: Rows<'_>,
    earlier: &'a [StoredColumns<'a>],
    findings: &mut [FileFindings<'_>],
) -> Vec<Link<'a>> {
    let entries = group.entries;
    let mut links = vec![Link::New; entries.len()];
    for ((file, rows), findings) in group.plan.files.iter().zip(&entries.rows_of_file).zip(findings) {
        for (place, (ancestor, path)) in file.origin.places(&file.row.file).into_iter().enumerate() {
            let (mut pairs, vanished) = line_up(entries, rows.clone(), earlier[ancestor].of_file(path));
            if let Origin::Edited(_) = file.origin {
                keep_unchanged(entries, &mut pairs);
            }
            for (row, before) in pairs {
                if let Link::New = links[row] {
                    let has_moved = matches!(file.origin, Origin::Moved(..));
                    links[row] = if has_moved { Link::MovedFrom(before) } else { Link::Repeats(before) };
                }
            }
            // A file that is empty or unreadable has its own finding.
            if place == 0 && !rows.is_empty() {
                report_vanished(group.shared, vanished, findings);
            }
        }
    }
    links
}

type Pairs<'a> = Vec<(usize, StoredRun<'a>)>;

/// Each row beside the earlier run of its problem, and the earlier runs that have no row now.
fn line_up<'a>(
    entries: &Entries,
    rows: Range<usize>,
    earlier: impl Iterator<Item = StoredRun<'a>>,
) -> (Pairs<'a>, Vec<StoredRun<'a>>) {
    let row_of: AHashMap<_, _> = rows.map(|row| (entries.name(row), row)).collect();
    let (mut pairs, mut vanished) = (Vec::new(), Vec::new());
    for before in earlier {
        match row_of.get(&before.name()) {
            Some(row) => pairs.push((*row, before)),
            None => vanished.push(before),
        }
    }
    (pairs, vanished)
}

/// Of an edited file, keeps the passed runs that were not timed again.
fn keep_unchanged(entries: &Entries, pairs: &mut Pairs<'_>) {
    pairs.retain(|(row, before)| entries.status[*row] == Status::Passed && before.has_passed());
    let comparable = pairs.len();
    // A declaration is not the entry's, so changing one records nothing anew.
    pairs.retain(|(row, before)| {
        let hardware = entries.named_hardware(*row).map(str::trim);
        entries.numbers[*row] == before.numbers() && hardware == before.spelled_hardware().map(str::trim)
    });
    // Where more than half changed, the whole file was timed again and equal numbers are chance.
    if 2 * pairs.len() < comparable {
        pairs.clear();
    }
}

fn report_vanished(shared: &Shared, vanished: Vec<StoredRun<'_>>, findings: &mut FileFindings<'_>) {
    for before in vanished {
        let (level, problem) = before.name();
        let went_with_its_module = before.has_module() && shared.objects.module(level, problem).is_none();
        if !went_with_its_module {
            findings.about_entry(Code::EntriesVanished, level, problem, "no longer in the file");
        }
    }
}

fn as_timed_today(module: Option<&Module>) -> TimedModule<'_> {
    module.map_or_else(TimedModule::default, |Module { facts, .. }| TimedModule {
        digest: facts.digest.as_deref(),
        code_digest: facts.code_digest.as_deref(),
        inputs: facts.inputs.as_deref(),
    })
}

fn drift(timed: TimedModule<'_>, is_assumed: bool, today: TimedModule<'_>) -> Drift {
    if today.digest.is_none() {
        Drift::Unknown
    } else if timed.inputs.zip(today.inputs).is_some_and(|(then, now)| then != now) {
        Drift::Inputs
    } else if timed.code_digest != today.code_digest {
        Drift::Code
    } else if is_assumed {
        Drift::Unknown
    } else {
        Drift::None
    }
}

/// The columns that say when each run was recorded.
pub fn recording_columns(group: Rows<'_>, links: &[Link<'_>]) -> Vec<(&'static str, ArrayRef)> {
    let (revision, entries) = (&group.shared.revision, group.entries);
    let here = (&*revision.commit.id, revision.commit.observed_at.timestamp_micros());
    let mut recordings = Interner::default();
    let key_here = if revision.ancestry.is_whole { recordings.insert_full(here).0 as u32 } else { NO_KEY };
    let (mut keys, mut carried_over) = (vec![NO_KEY; links.len()], vec![false; links.len()]);
    let (mut ids, mut moved_from) = (StringBuilder::new(), vec![None; links.len()]);
    for (file, rows) in group.plan.files.iter().zip(&entries.rows_of_file) {
        let prefix = &Digest::of_value(&(&revision.source, here.0, &file.row.file)).hex()[..16];
        for (position, row) in rows.clone().enumerate() {
            match links[row] {
                _ if entries.status[row] != Status::Passed => ids.append_null(),
                Link::Repeats(before) => {
                    keys[row] =
                        before.recording().map_or(NO_KEY, |found| recordings.insert_full(found).0 as u32);
                    (carried_over[row], moved_from[row]) = (true, before.moved_from());
                    // Only a revision of format 1 that could not be upgraded has none.
                    ids.append_value(
                        before
                            .measurement_id()
                            .map_or_else(|| format!("{prefix}-{position}").into(), Cow::Borrowed),
                    );
                }
                link => {
                    keys[row] = key_here;
                    if let Link::MovedFrom(before) = link {
                        moved_from[row] = before.moved_from().or(before.measurement_id());
                    }
                    // Writing to memory does not fail.
                    let _ = ids.write_str(prefix).and(ids.write_char('-'));
                    ids.append_value(itoa::Buffer::new().format(position));
                }
            }
        }
    }
    let dates = keys.iter().map(|key| recordings.get_index(*key as usize).map(|(_, date)| *date));
    vec![
        ("recorded_revision", spread(recordings.iter().map(|(id, _)| Some(id)), &keys)),
        ("recorded_at", Arc::new(TimestampMicrosecondArray::from_iter(dates).with_timezone("UTC"))),
        ("carried_over", Arc::new(BooleanArray::from(carried_over))),
        ("measurement_id", Arc::new(ids.finish())),
        ("moved_from", Arc::new(StringArray::from(moved_from))),
    ]
}

/// The columns that say which module each run timed, and how it has drifted since.
pub fn module_columns(
    group: Rows<'_>,
    links: &[Link<'_>],
    findings: &mut [FileFindings<'_>],
) -> Vec<(&'static str, ArrayRef)> {
    let entries = group.entries;
    let mut modules = Interner::default();
    let key_of_problem: Vec<usize> =
        group.modules.iter().map(|module| modules.insert_full(as_timed_today(*module)).0).collect();
    let (mut keys, mut drifts, mut assumptions) = (Vec::new(), Vec::new(), Vec::new());
    for (row, link) in links.iter().enumerate() {
        let key_today = key_of_problem[entries.problem[row] as usize];
        let has_passed = entries.status[row] == Status::Passed;
        let (key, is_assumed) = match link {
            Link::Repeats(before) | Link::MovedFrom(before) if has_passed => match before.timed_module() {
                // A run that was recorded without a module takes the first that it meets, but only on trust.
                TimedModule { digest: None, .. } => (key_today, true),
                timed => (modules.insert_full(timed).0, before.is_module_assumed()),
            },
            _ => (
                key_today,
                !has_passed
                    || !group.shared.revision.ancestry.is_whole
                    || modules[key_today].digest.is_none(),
            ),
        };
        let drift = drift(modules[key], is_assumed, modules[key_today]);
        if drift.has_changed() {
            let cause = if drift == Drift::Code {
                "the module's code has changed"
            } else {
                "the module's inputs have changed"
            };
            let (level, problem) = entries.name(row);
            findings[entries.file[row] as usize].about_entry(Code::Drift, level, problem, cause);
        }
        keys.push(key as u32);
        drifts.push(drift as u32);
        assumptions.push(has_passed.then_some(is_assumed));
    }
    vec![
        ("timed_module_digest", spread(modules.iter().map(|module| module.digest), &keys)),
        ("timed_code_digest", spread(modules.iter().map(|module| module.code_digest), &keys)),
        ("timed_inputs", spread(modules.iter().map(|module| module.inputs), &keys)),
        ("timed_module_assumed", Arc::new(BooleanArray::from(assumptions))),
        ("drift", spread(Drift::VARIANTS.iter().map(Some), &drifts)),
    ]
}
