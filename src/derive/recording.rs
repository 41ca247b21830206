//! The recording rule: which of a group's runs repeat an earlier timing, and what they inherit from it.
//!
//! Timing files have no dates, so a run is lined up by its problem with the runs of its file's [`Origin`], and gets
//! a [`Link`]. A new run is recorded at this revision, with this revision's module. Any other takes its id, date and
//! timed module from the run that it repeats, and its drift is how that module differs from this revision's.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, BooleanArray, StringArray, StringBuilder, TimestampMicrosecondArray};
use strum::VariantNames;

use super::ancestry::Origin;
use super::context::{GroupRows, RevisionContext};
use super::entries::Entries;
use super::modules::ModuleFacts;
use super::stored::{StoredColumns, StoredRun, TimedModule};
use crate::base::digest::Digest;
use crate::model::finding::{Code, FileFindings};
use crate::model::measurement::{self, SharedIds};
use crate::model::names;
use crate::model::states::{Drift, Status};
use crate::parse::timing::Numbers;
use crate::tables::columns::{Interner, NO_KEY, spread};

/// How a run stands to the revisions before it.
#[derive(Clone, Copy)]
pub enum Link<'a> {
    New,
    /// The same entry as this one. If it passed, it is the same measurement.
    Repeats(StoredRun<'a>),
    /// The same measurement as this one, whose revision a rewrite took off the branch. It enters the branch here.
    Rewritten(StoredRun<'a>),
    /// The same timing in a file that moved or under another problem's name, which makes it a new measurement.
    MovedFrom(StoredRun<'a>),
}

pub fn link<'a>(
    group: GroupRows<'_>,
    earlier: &'a [StoredColumns<'a>],
    findings: &mut [FileFindings<'_>],
) -> Vec<Link<'a>> {
    let entries = group.entries;
    let mut links = vec![Link::New; entries.len()];
    for ((file, rows), findings) in group
        .plan
        .files
        .iter()
        .zip(&entries.rows_of_file)
        .zip(findings)
    {
        let mut moved = Vec::new();
        for (place, (ancestor, path)) in file.origin.places(&file.row.file).into_iter().enumerate()
        {
            let (mut pairs, vanished) =
                line_up(entries, rows.clone(), earlier[ancestor].of_file(path));
            moved.extend(renamed(group, rows.clone(), &pairs, &vanished));
            let link: fn(StoredRun<'a>) -> Link<'a> = match &file.origin {
                Origin::Unchanged(_) => Link::Repeats,
                Origin::Moved(..) => Link::MovedFrom,
                Origin::Rewritten { original, .. } if *original == ancestor => Link::Rewritten,
                Origin::Reworked { replaced, .. } if replaced.contains(&ancestor) => {
                    pairs = not_timed_again(entries, pairs);
                    Link::Rewritten
                }
                Origin::Edited(_) | Origin::Rewritten { .. } | Origin::Reworked { .. } => {
                    pairs = not_timed_again(entries, pairs);
                    Link::Repeats
                }
            };
            for (row, before) in pairs {
                if let Link::New = links[row] {
                    links[row] = link(before);
                }
            }
            // A file that is empty or unreadable has its own finding.
            if place == 0 && !rows.is_empty() {
                report_vanished(group.shared, vanished, findings);
            }
        }
        for (row, before) in moved {
            if let Link::New = links[row] {
                links[row] = Link::MovedFrom(before);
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

/// A declaration is not the entry's, so changing one records nothing anew.
fn is_same_timing(entries: &Entries, row: usize, before: StoredRun<'_>) -> bool {
    let hardware = entries.named_hardware(row).map(str::trim);
    let timed_at = entries.facts(row).timed_at;
    entries.numbers[row] == before.numbers()
        && hardware == before.spelled_hardware().map(str::trim)
        && timed_at.is_none_or(|date| Some(date) == before.recorded_at())
}

/// The rows without a pair that have a vanished run's timing, and its problem's number or code.
fn renamed<'a>(
    group: GroupRows<'_>,
    rows: Range<usize>,
    pairs: &Pairs<'a>,
    vanished: &[StoredRun<'a>],
) -> Pairs<'a> {
    let key = |numbers: Numbers| {
        [numbers.mean, numbers.std, numbers.min, numbers.max].map(|ms| ms.map(f64::to_bits))
    };
    let passed = vanished.iter().filter(|before| before.has_passed());
    let by_numbers =
        AHashMap::<_, _>::from_iter(passed.map(|before| (key(before.numbers()), *before)));
    let mut found = Vec::new();
    if by_numbers.is_empty() {
        return found;
    }
    let entries = group.entries;
    let paired = BTreeSet::from_iter(pairs.iter().map(|(row, _)| *row));
    for row in rows.filter(|row| !paired.contains(row)) {
        let Some(&before) = by_numbers.get(&key(entries.numbers[row])) else {
            continue;
        };
        let number = names::problem_id(entries.name(row).1);
        let module = group.modules[entries.problem[row] as usize];
        let code = module.and_then(|module| module.facts.code_digest.as_deref());
        let is_same_problem = (number.is_some() && number == names::problem_id(before.name().1))
            || (code.is_some() && code == before.timed_module().code_digest);
        if is_same_problem && is_same_timing(entries, row, before) {
            found.push((row, before));
        }
    }
    found
}

/// Where at least this share of a level has changed, it was all timed again, and equal numbers are chance.
const RETIMED_PERCENT: usize = 98;

/// The passed runs of an edited file that have their parent's numbers and hardware.
fn not_timed_again<'a>(entries: &Entries, mut pairs: Pairs<'a>) -> Pairs<'a> {
    let is_same = |(row, before): &&(usize, StoredRun<'a>)| is_same_timing(entries, *row, *before);
    pairs.retain(|(row, before)| entries.status[*row] == Status::Passed && before.has_passed());
    let mut unchanged = Vec::new();
    for of_level in pairs.chunk_by(|(_, a), (_, b)| a.name().0 == b.name().0) {
        let changed = of_level.len() - of_level.iter().filter(is_same).count();
        if 100 * changed < RETIMED_PERCENT * of_level.len() {
            unchanged.extend(of_level.iter().filter(is_same));
        }
    }
    unchanged
}

fn report_vanished(
    shared: &RevisionContext,
    vanished: Vec<StoredRun<'_>>,
    findings: &mut FileFindings<'_>,
) {
    for before in vanished {
        let (level, problem) = before.name();
        let went_with_its_module =
            before.has_module() && shared.objects.module(level, problem).is_none();
        if !went_with_its_module {
            findings.about_entry(
                Code::EntriesVanished,
                level,
                problem,
                "no longer in the file",
            );
        }
    }
}

fn as_timed(facts: &ModuleFacts) -> TimedModule<'_> {
    TimedModule {
        digest: facts.digest.as_deref(),
        code_digest: facts.code_digest.as_deref(),
        inputs: facts.inputs.as_deref(),
    }
}

fn drift(timed: TimedModule<'_>, is_assumed: bool, today: TimedModule<'_>) -> Drift {
    if today.digest.is_none() {
        Drift::Unknown
    } else if timed
        .inputs
        .zip(today.inputs)
        .is_some_and(|(then, now)| then != now)
    {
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
pub fn recording_columns(
    group: GroupRows<'_>,
    links: &[Link<'_>],
) -> Vec<(&'static str, ArrayRef)> {
    let (revision, entries) = (&group.shared.revision, group.entries);
    let is_known_here = group.shared.ancestry.is_whole;
    let mut revisions = Interner::default();
    let key_here = if is_known_here {
        revisions.insert_full(&*revision.commit.id).0 as u32
    } else {
        NO_KEY
    };
    let date_here = is_known_here.then(|| revision.commit.observed_at.timestamp_micros());
    let (mut keys, mut dates) = (vec![NO_KEY; links.len()], vec![None; links.len()]);
    let mut carried_over = vec![false; links.len()];
    let (mut ids, mut moved_from) = (StringBuilder::new(), vec![None; links.len()]);
    for (file, rows) in group.plan.files.iter().zip(&entries.rows_of_file) {
        let version = measurement::version(&file.host, &file.row.file, file.row.digest);
        for (place, row) in rows.clone().enumerate() {
            if entries.status[row] != Status::Passed {
                ids.append_null();
                continue;
            }
            let mut known_id = None;
            match links[row] {
                Link::New => (keys[row], dates[row]) = (key_here, date_here),
                Link::MovedFrom(before) => {
                    (keys[row], dates[row]) = (key_here, date_here);
                    moved_from[row] = before.moved_from().or(before.measurement_id());
                }
                link @ (Link::Repeats(before) | Link::Rewritten(before)) => {
                    keys[row] = before
                        .recorded_revision()
                        .map_or(NO_KEY, |id| revisions.insert_full(id).0 as u32);
                    dates[row] = before.recorded_at();
                    carried_over[row] = matches!(link, Link::Repeats(_));
                    moved_from[row] = before.moved_from();
                    known_id = before.measurement_id();
                }
            }
            dates[row] = entries.facts(row).timed_at.or(dates[row]);
            match known_id {
                Some(id) => ids.append_value(id),
                None => {
                    // Writing to memory does not fail.
                    let _ = ids.write_str(&version).and(ids.write_char('-'));
                    ids.append_value(itoa::Buffer::new().format(place));
                }
            }
        }
    }
    let (mut ids, mut moved_from) = (ids.finish(), StringArray::from(moved_from));
    if !revision.shared_ids.is_empty() {
        (ids, moved_from) = with_shared_ids(&revision.shared_ids, &ids, &moved_from);
    }
    vec![
        (
            "recorded_revision",
            spread(revisions.iter().map(Some), &keys),
        ),
        (
            "recorded_at",
            Arc::new(TimestampMicrosecondArray::from(dates).with_timezone("UTC")),
        ),
        ("carried_over", Arc::new(BooleanArray::from(carried_over))),
        ("measurement_id", Arc::new(ids)),
        ("moved_from", Arc::new(moved_from)),
    ]
}

fn with_shared_ids(
    shared: &SharedIds,
    ids: &StringArray,
    moved_from: &StringArray,
) -> (StringArray, StringArray) {
    let ids = StringArray::from_iter(ids.iter().map(|id| Some(shared.resolve(id?))));
    let moved_from = ids.iter().zip(moved_from).map(|(id, own)| match own {
        Some(own) => Some(shared.resolve(own)),
        None => shared.moved_from(id?),
    });
    let moved_from = moved_from.collect();
    (ids, moved_from)
}

/// The columns that say which module each run timed, and how it has drifted since.
pub fn module_columns(
    group: GroupRows<'_>,
    links: &[Link<'_>],
    findings: &mut [FileFindings<'_>],
) -> Vec<(&'static str, ArrayRef)> {
    let entries = group.entries;
    let mut modules = Interner::default();
    let key_of_problem: Vec<usize> = group
        .modules
        .iter()
        .map(|module| {
            modules
                .insert_full(
                    module
                        .map(|module| as_timed(&module.facts))
                        .unwrap_or_default(),
                )
                .0
        })
        .collect();
    let (mut keys, mut drifts, mut assumptions) = (Vec::new(), Vec::new(), Vec::new());
    for (row, link) in links.iter().enumerate() {
        let key_today = key_of_problem[entries.problem[row] as usize];
        let has_passed = entries.status[row] == Status::Passed;
        let before = match link {
            Link::Repeats(before) | Link::Rewritten(before) | Link::MovedFrom(before)
                if has_passed =>
            {
                Some(*before)
            }
            _ => None,
        };
        let named = entries
            .facts(row)
            .module_digest
            .as_deref()
            .filter(|_| has_passed);
        let (key, is_assumed) = match (named, before) {
            (Some(digest), _) => {
                let inherited = before
                    .map(StoredRun::timed_module)
                    .filter(|timed| timed.digest == Some(digest));
                let unseen = TimedModule {
                    digest: Some(digest),
                    ..TimedModule::default()
                };
                let timed = group
                    .shared
                    .objects
                    .facts_of(digest)
                    .map(as_timed)
                    .or(inherited)
                    .unwrap_or(unseen);
                (modules.insert_full(timed).0, false)
            }
            (None, Some(before)) => match before.timed_module() {
                // A run that was recorded without a module takes the first that it meets, but only on trust.
                TimedModule { digest: None, .. } => (key_today, true),
                timed => (modules.insert_full(timed).0, before.is_module_assumed()),
            },
            (None, None) => (
                key_today,
                !has_passed
                    || !group.shared.ancestry.is_whole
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
        (
            "timed_module_digest",
            spread(modules.iter().map(|module| module.digest), &keys),
        ),
        (
            "timed_code_digest",
            spread(modules.iter().map(|module| module.code_digest), &keys),
        ),
        (
            "timed_inputs",
            spread(modules.iter().map(|module| module.inputs), &keys),
        ),
        (
            "timed_module_assumed",
            Arc::new(BooleanArray::from(assumptions)),
        ),
        ("drift", spread(Drift::VARIANTS.iter().map(Some), &drifts)),
    ]
}

/// The modules that new entries say they timed, and that the revision lacks.
pub fn unseen_modules(
    group: GroupRows<'_>,
    links: &[Link<'_>],
    rows: Range<usize>,
) -> BTreeSet<Digest> {
    let new_rows = rows.filter(|row| matches!(links[*row], Link::New));
    let named = new_rows.filter_map(|row| group.entries.facts(row).module_digest.as_deref());
    named
        .filter(|digest| group.shared.objects.facts_of(digest).is_none())
        .filter_map(|digest| digest.parse().ok())
        .collect()
}
