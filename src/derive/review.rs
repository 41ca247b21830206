//! The findings that are about a revision as a whole.

use std::collections::{BTreeMap, BTreeSet};

use super::Shared;
use super::group::Learned;
use crate::base::error::Result;
use crate::base::words;
use crate::base::words::count;
use crate::engine::query;
use crate::engine::transform::Transform;
use crate::model::declarations::{Declarations, file_keys, host_matches};
use crate::model::finding::{Code, Finding};
use crate::model::history::{Commit, DateFault};
use crate::model::layout::module_path;
use crate::tables::rows::FileRow;
use crate::tables::{Table, rows};

static VANISHED: Transform = Transform::new(query!("checks/vanished"));

/// Takes the groups' own findings too, and gives them all with the gravest first.
pub async fn findings(
    shared: &Shared,
    timing_files: &[FileRow],
    groups: &[Learned],
) -> Result<Vec<Finding>> {
    let mut findings: Vec<Finding> = groups
        .iter()
        .flat_map(|group| &group.findings)
        .chain(&shared.host_files.findings)
        .cloned()
        .collect();
    findings.extend(of_date(&shared.revision.commit));
    findings.extend(assumed_precision(groups));
    findings.extend(no_usable_mean(timing_files));
    findings.extend(of_modules(shared, groups));
    findings.extend(of_declarations(&shared.revision.declarations, timing_files));
    let parents = shared.revision.ancestry.parents();
    if !parents.is_empty() {
        let before = parents.iter().flat_map(|parent| parent.files.values());
        let (before, now) = (
            shared.table(Table::Files, before)?,
            shared.table(Table::Files, timing_files)?,
        );
        findings.extend(rows::from_batch(
            &VANISHED
                .run(&[("parent_files", &before), ("files", &now)])
                .await?,
        )?);
    }
    findings.sort_by(|a, b| (a.code, &a.file).cmp(&(b.code, &b.file)));
    Ok(findings)
}

fn no_usable_mean(files: &[FileRow]) -> Option<Finding> {
    if files.iter().any(|file| file.usable > Some(0)) {
        return None;
    }
    let names = words::some_of(files.iter().map(|file| &file.file), 3);
    let cause = match files.iter().filter_map(|file| file.entries).sum::<i64>() {
        _ if files.is_empty() => "the revision has no timing file".into(),
        0 => format!("no entry was found in {names}"),
        entries => format!(
            "every entry of {names} is null, failed or invalid ({})",
            count(entries, "entry")
        ),
    };
    Some(Finding::new(
        Code::NoUsableMean,
        None,
        format!("there is no usable mean: {cause}"),
    ))
}

fn of_modules(shared: &Shared, groups: &[Learned]) -> Vec<Finding> {
    let mut entries: BTreeMap<&(String, String), i64> = BTreeMap::new();
    for (problem, count) in groups.iter().flat_map(|group| &group.without_module) {
        *entries.entry(problem).or_default() += count;
    }
    if !shared.objects.has_modules() && !entries.is_empty() {
        let finding = Finding::new(
            Code::MissingModule,
            None,
            "the source has no KernelBench/level* folder of modules",
        );
        return vec![Finding {
            entries: Some(entries.values().sum()),
            ..finding
        }];
    }
    let finding = |((level, problem), entries): (&(String, String), i64)| {
        let (code, message) = match shared
            .objects
            .module(level, problem)
            .map(|module| &module.facts.workload)
        {
            Some(Err(unreadable)) => (Code::UnreadableModule, unreadable.to_string()),
            _ => (Code::MissingModule, "there is no such module".into()),
        };
        let finding = Finding::new(code, Some(&module_path(level, problem)), message);
        Finding {
            entry: Some(format!("{level}/{problem}")),
            entries: Some(entries),
            ..finding
        }
    };
    entries.into_iter().map(finding).collect()
}

fn of_declarations(declarations: &Declarations, files: &[FileRow]) -> Vec<Finding> {
    let hosts: BTreeSet<&str> = files
        .iter()
        .filter_map(|file| file.host.as_deref())
        .collect();
    let mut findings = Vec::new();
    for host in declarations
        .hosts
        .keys()
        .filter(|key| !hosts.iter().any(|host| host_matches(key, host)))
    {
        let message = format!(
            "there is no host {host:?}{}",
            words::suggestion(host, &hosts)
        );
        findings.push(Finding::new(Code::UnusedDeclaration, None, message));
    }
    let used: BTreeSet<String> = files
        .iter()
        .flat_map(|file| file_keys(file.host.as_deref().unwrap_or_default(), &file.file))
        .collect();
    let declared: BTreeSet<&String> = declarations
        .modes
        .keys()
        .chain(declarations.files.keys())
        .collect();
    for key in declared.into_iter().filter(|key| !used.contains(*key)) {
        findings.push(Finding::new(
            Code::UnusedDeclaration,
            None,
            format!("there is no timing file {key:?}"),
        ));
    }
    findings
}

fn assumed_precision(groups: &[Learned]) -> Option<Finding> {
    let hosts = words::some_of(
        groups
            .iter()
            .flat_map(|group| &group.hosts_without_precision),
        5,
    );
    (!hosts.is_empty()).then(|| {
        Finding::new(
            Code::AssumedPrecision,
            None,
            format!("no precision is stated for {hosts}"),
        )
    })
}

fn of_date(commit: &Commit) -> Option<Finding> {
    let (code, what, asked) = match commit.date_fault? {
        DateFault::BeforeParent(asked) => (Code::BeforeParent, "--observed-at is", asked),
        DateFault::InTheFuture(asked) => (Code::FutureDate, "the newest file is dated", asked),
    };
    let (asked, given) = (words::moment(asked), words::moment(commit.observed_at));
    Some(Finding::new(
        code,
        None,
        format!("{what} {asked}, but the revision is dated {given}"),
    ))
}
