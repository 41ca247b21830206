//! The findings about how one host's runs fit together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::conditions::RunConditions;
use super::context::GroupRows;
use super::error::DeriveError;
use super::identities::Identities;
use crate::base::error::Result;
use crate::base::words;
use crate::model::conditions::Difference;
use crate::model::finding::{Code, Finding};
use crate::model::states::Status;

/// Files may share a mode, as when each level has its own, but then no problem.
pub fn refuse_twins(group: GroupRows<'_>) -> Result<()> {
    let files: Vec<_> = group
        .plan
        .files
        .iter()
        .zip(&group.entries.rows_of_file)
        .collect();
    let alike =
        files.chunk_by(|(a, _), (b, _)| (&a.host, a.name_in_id()) == (&b.host, b.name_in_id()));
    for sharing in alike.filter(|sharing| sharing.len() > 1) {
        let mut first_with = HashMap::new();
        for (file, row) in sharing
            .iter()
            .flat_map(|(file, rows)| (*rows).clone().map(move |row| (file, row)))
        {
            if let Some(first) = first_with.insert(group.entries.problem[row], file) {
                let (level, problem) = group.entries.name(row);
                return Err(DeriveError::SameProblemTwice {
                    first: first.row.file.clone(),
                    second: file.row.file.clone(),
                    mode: file.mode_name().into(),
                    host: file.host.clone(),
                    problem: format!("{level}/{problem}"),
                }
                .into());
            }
        }
    }
    Ok(())
}

pub fn findings(
    group: GroupRows<'_>,
    host: &str,
    rows: Range<usize>,
    conditions: &RunConditions,
    identities: &Identities,
) -> Vec<Finding> {
    let is_ranked = |row: &usize| {
        group.entries.status[*row] == Status::Passed && identities.of(*row).contest.is_some()
    };
    let ranked: Vec<usize> = rows.clone().filter(is_ranked).collect();
    let gpus = distinct(rows.map(|row| identities.of(row).gpu));
    let protocols = distinct(ranked.iter().map(|row| conditions.of_row[*row]));
    let findings = [
        mixed_hardware(group, host, gpus, identities),
        mixed_protocol(host, protocols, conditions),
        split_by_trials(group, host, &ranked),
    ];
    findings.into_iter().flatten().collect()
}

/// Quick for the long runs of one value that rows have.
fn distinct<T: Ord + Copy>(values: impl Iterator<Item = T>) -> BTreeSet<T> {
    let mut values: Vec<T> = values.collect();
    values.dedup();
    values.into_iter().collect()
}

fn mixed_hardware(
    group: GroupRows<'_>,
    host: &str,
    gpus: BTreeSet<u32>,
    identities: &Identities,
) -> Option<Finding> {
    let spelled = gpus
        .iter()
        .filter_map(|gpu| identities.gpus.get_index(*gpu as usize)?.name.as_deref());
    let names: BTreeSet<&str> = spelled
        .map(|name| group.shared.revision.declarations.gpu_name(name))
        .collect();
    let message = format!(
        "the host {host} has entries of {}",
        words::some_of(&names, 4)
    );
    (names.len() > 1).then(|| Finding::new(Code::MixedHardware, None, message))
}

fn mixed_protocol(host: &str, keys: BTreeSet<u32>, conditions: &RunConditions) -> Option<Finding> {
    let used: Vec<_> = keys
        .iter()
        .map(|key| &conditions.distinct[*key as usize])
        .take(100)
        .collect();
    let mut differences = used
        .iter()
        .flat_map(|one| used.iter().flat_map(|other| one.differences_to(other)));
    let Difference { fact, old, new } = differences.find(Difference::is_of_protocol)?;
    Some(Finding::new(
        Code::MixedProtocol,
        None,
        format!("the host {host} has runs with {fact} {} and {}", old?, new?),
    ))
}

fn split_by_trials(group: GroupRows<'_>, host: &str, ranked: &[usize]) -> Option<Finding> {
    let entries = group.entries;
    if distinct(ranked.iter().map(|row| entries.numbers[*row].samples)).len() < 2 {
        return None;
    }
    let mut counts: BTreeMap<u32, BTreeSet<i64>> = BTreeMap::new();
    for row in ranked {
        counts
            .entry(entries.problem[*row])
            .or_default()
            .extend(entries.numbers[*row].samples);
    }
    counts.retain(|_, trials| trials.len() > 1);
    let (first, trials) = counts.first_key_value()?;
    let (level, problem) = entries.problem_name(*first);
    let message = format!(
        "the modes of {host} have different counts of trials, such as {}",
        words::some_of(trials, 4)
    );
    let finding = Finding::new(Code::SplitByTrials, None, message);
    Some(Finding {
        entry: Some(format!("{level}/{problem}")),
        entries: Some(counts.len() as i64),
        ..finding
    })
}
