//! The findings that are about a revision as a whole.

use std::collections::{BTreeMap, BTreeSet};

use super::group::Group;
use super::{Ancestry, Shared};
use crate::base::error::Result;
use crate::base::words;
use crate::base::words::count;
use crate::engine::query;
use crate::engine::transform::Transform;
use crate::model::declarations::Declarations;
use crate::model::finding::{Code, Finding};
use crate::model::layout::{FileKind, file_name, module_path};
use crate::tables::rows::FileRow;
use crate::tables::{Table, rows};

static VANISHED: Transform = Transform::new(query!("checks/vanished"));

/// Takes the groups' own findings too, and gives them all with the gravest first.
pub async fn findings(
    shared: &Shared,
    timing_files: &[FileRow],
    groups: &mut [Group],
) -> Result<Vec<Finding>> {
    let mut findings: Vec<Finding> =
        groups.iter_mut().flat_map(|group| std::mem::take(&mut group.findings)).collect();
    findings.extend(no_usable_mean(timing_files));
    findings.extend(of_modules(shared, groups));
    findings.extend(of_declarations(&shared.revision.declarations, timing_files));
    if let Ancestry::Held(parent) = &shared.revision.ancestry {
        let mut before: Vec<FileRow> =
            shared.revision.draft.dataset().rows(&parent.tables, Table::Files).await?;
        before.retain(|file| file.kind == FileKind::Timing);
        let (before, now) = (shared.table(Table::Files, before)?, shared.table(Table::Files, timing_files)?);
        findings
            .extend(rows::from_batch(&VANISHED.run(&[("parent_files", &before), ("files", &now)]).await?)?);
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
        entries => format!("every entry of {names} is null, failed or invalid ({})", count(entries, "entry")),
    };
    Some(Finding::new(Code::NoUsableMean, None, format!("there is no usable mean: {cause}")))
}

fn of_modules(shared: &Shared, groups: &[Group]) -> Vec<Finding> {
    let mut entries: BTreeMap<&(String, String), i64> = BTreeMap::new();
    for (problem, count) in groups.iter().flat_map(|group| &group.without_module) {
        *entries.entry(problem).or_default() += count;
    }
    if !shared.objects.has_modules() && !entries.is_empty() {
        let finding =
            Finding::new(Code::MissingModule, None, "the source has no KernelBench/level* folder of modules");
        return vec![Finding { entries: Some(entries.values().sum()), ..finding }];
    }
    let finding = |((level, problem), entries): (&(String, String), i64)| {
        let (code, message) =
            match shared.objects.module(level, problem).map(|module| &module.reading.workload) {
                Some(Err(unreadable)) => (Code::UnreadableModule, unreadable.to_string()),
                _ => (Code::MissingModule, "there is no such module".into()),
            };
        let finding = Finding::new(code, Some(&module_path(level, problem)), message);
        Finding { entry: Some(format!("{level}/{problem}")), entries: Some(entries), ..finding }
    };
    entries.into_iter().map(finding).collect()
}

fn of_declarations(declarations: &Declarations, files: &[FileRow]) -> Vec<Finding> {
    let hosts: BTreeSet<&str> = files.iter().filter_map(|file| file.host.as_deref()).collect();
    let mut findings = Vec::new();
    for host in declarations.hosts.keys().filter(|host| !hosts.contains(host.as_str())) {
        let message = format!("there is no host {host:?}{}", words::suggestion(host, &hosts));
        findings.push(Finding::new(Code::UnusedDeclaration, None, message));
    }
    let matches = |key: &str, file: &FileRow| {
        let name = file_name(&file.file);
        key == name
            || key
                .rsplit_once('/')
                .is_some_and(|(host, rest)| rest == name && file.host.as_deref() == Some(host))
    };
    for key in declarations.modes.keys().filter(|key| !files.iter().any(|file| matches(key, file))) {
        findings.push(Finding::new(
            Code::UnusedDeclaration,
            None,
            format!("there is no timing file {key:?}"),
        ));
    }
    let undeclared: Vec<&str> =
        hosts.into_iter().filter(|host| declarations.host(host).precision.is_none()).collect();
    if !undeclared.is_empty() {
        let message = format!("fp32 is assumed for {}", words::some_of(undeclared, 5));
        findings.push(Finding::new(Code::AssumedPrecision, None, message));
    }
    findings
}
