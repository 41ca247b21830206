//! Each run's conditions: those of its recording, or for a new one, the first that is stated or declared.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, BooleanArray, Int64Array};

use super::context::GroupRows;
use super::grouping::PlannedFile;
use super::recording::Link;
use super::stored::{ConditionsKey, StoredRun};
use crate::base::words;
use crate::model::conditions::{Conditions, Difference, Precision};
use crate::model::finding::{Code, FileFindings};
use crate::model::mode::Mode;
use crate::model::states::Status;
use crate::tables::columns::{Interner, spread};

#[derive(Default)]
pub struct RunConditions {
    pub distinct: Interner<Conditions>,
    pub of_row: Vec<u32>,
}

/// All that decides a row's conditions within one file: what it states, and its link.
#[derive(PartialEq, Eq, Hash)]
struct Case<'a> {
    stated: u32,
    names_hardware: bool,
    earlier: Option<ConditionsKey<'a>>,
}

struct Decision {
    conditions: Conditions,
    remarks: Vec<(Code, String)>,
}

impl RunConditions {
    pub fn new(
        group: GroupRows<'_>,
        links: &[Link<'_>],
        findings: &mut [FileFindings<'_>],
    ) -> Self {
        let (mut all, entries) = (Self::default(), group.entries);
        for (index, file) in group.plan.files.iter().enumerate() {
            let mut decided = AHashMap::new();
            for row in entries.rows_of_file[index].clone() {
                let case = Case {
                    stated: entries.stated[row],
                    names_hardware: entries.named_hardware(row).is_some(),
                    earlier: match links[row] {
                        Link::New => None,
                        Link::Repeats(before)
                        | Link::Rewritten(before)
                        | Link::MovedFrom(before) => Some(before.conditions_key()),
                    },
                };
                let (key, remarks) = &*decided.entry(case).or_insert_with_key(|case| {
                    let own = entries
                        .statements
                        .get_index(case.stated as usize)
                        .cloned()
                        .unwrap_or_default();
                    let stated = own.or(&entries.metadata[index]);
                    let Decision {
                        conditions,
                        remarks,
                    } = decide(group, file, stated, case, links[row]);
                    (all.distinct.insert_full(conditions).0 as u32, remarks)
                });
                all.of_row.push(*key);
                for (code, cause) in remarks
                    .iter()
                    .filter(|_| entries.status[row] == Status::Passed)
                {
                    let (level, problem) = entries.name(row);
                    findings[index].about_entry(*code, level, problem, cause);
                }
            }
        }
        all
    }

    pub fn of(&self, row: usize) -> &Conditions {
        &self.distinct[self.of_row[row] as usize]
    }

    pub fn columns(&self) -> [(&'static str, ArrayRef); 5] {
        let text = |pick: fn(&Conditions) -> Option<String>| {
            spread(self.distinct.iter().map(pick), &self.of_row)
        };
        let warmups = (0..self.of_row.len()).map(|row| self.of(row).warmups.map(i64::from));
        let as_written = (0..self.of_row.len()).map(|row| Some(self.of(row).as_written));
        [
            (
                "precision",
                text(|conditions| conditions.precision.as_ref().map(Precision::to_string)),
            ),
            (
                "l2_cache",
                text(|conditions| conditions.l2_cache.map(|state| state.to_string())),
            ),
            ("timer", text(|conditions| conditions.timer.clone())),
            ("warmups", Arc::new(Int64Array::from_iter(warmups))),
            (
                "timed_as_written",
                Arc::new(BooleanArray::from_iter(as_written)),
            ),
        ]
    }
}

/// `stated` is what the entry and its file say themselves.
fn decide(
    group: GroupRows<'_>,
    file: &PlannedFile,
    stated: Conditions,
    case: &Case<'_>,
    link: Link<'_>,
) -> Decision {
    // Only what can apply to the run is kept, so that equal conditions compare as equal.
    let for_this_run = |conditions: Conditions| Conditions {
        label: None,
        hardware: conditions.hardware.filter(|_| !case.names_hardware),
        ..conditions
    };
    let today = for_this_run(stated.clone().or(&file.declared));
    let revision = &group.shared.revision;
    let kept = match link {
        _ if stated.as_written => None,
        _ if revision.keeps_format_1_conditions => {
            let of_host = revision
                .declarations
                .hosts
                .get(&file.host)
                .cloned()
                .unwrap_or_default();
            Some(for_this_run(of_host.or(&revision.declarations.conditions)))
        }
        Link::Repeats(before) | Link::Rewritten(before) => {
            let mut recorded = inherited(before, file, &today);
            if revision.follows_forgotten {
                let own = stated.clone().or(&file.of_file);
                recorded = for_this_run(
                    revision
                        .declarations
                        .correct_forgotten(&file.host, &recorded, &own),
                );
            }
            Some(recorded)
        }
        Link::New | Link::MovedFrom(_) => None,
    };

    let listed = |differences: Vec<Difference>| words::some_of(differences, 8);
    let mut remarks = Vec::new();
    let conditions = match (kept, link) {
        (Some(kept), _) => {
            remarks.extend(
                (kept != today).then(|| (Code::DeclaredLater, listed(kept.differences_to(&today)))),
            );
            kept
        }
        (None, Link::MovedFrom(before)) => today.or(&before.conditions()),
        (None, Link::Repeats(before) | Link::Rewritten(before)) => {
            for_this_run(stated.or(&before.conditions()))
        }
        (None, Link::New) => {
            remarks.extend(contradictions(&file.declared, &stated));
            today
        }
    };
    if let Some(Precision::Other(name)) = &conditions.precision {
        remarks.push((Code::UnknownPrecision, format!("the precision is {name:?}")));
    }
    Decision {
        conditions,
        remarks,
    }
}

fn inherited(before: StoredRun<'_>, file: &PlannedFile, today: &Conditions) -> Conditions {
    let mut conditions = before.conditions();
    // Format 1 read neither mode nor precision from such a name, so what it stored says nothing of this file.
    if file.has_precision_in_name && before.mode().parse::<Mode>().is_err() {
        conditions.precision.clone_from(&today.precision);
    }
    conditions
}

fn contradictions(
    declared: &Conditions,
    stated: &Conditions,
) -> impl Iterator<Item = (Code, String)> + use<> {
    let mut stated = stated.clone();
    if stated.as_written {
        stated.precision = Some(Precision::Fp32);
    }
    // Declared hardware is only for the entries that name none.
    let differences = declared
        .differences_to(&stated)
        .into_iter()
        .filter(|difference| difference.fact != "hardware");
    differences.filter_map(|Difference { fact, old, new }| {
        Some((
            Code::Contradiction,
            format!("its {fact} is {}, but {} is declared", new?, old?),
        ))
    })
}
