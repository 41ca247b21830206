//! The findings that are about a revision as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::context::RevisionContext;
use super::derived::{Host, Part};
use crate::base::words;
use crate::base::words::count;
use crate::model::declarations::{Declarations, file_keys, host_matches};
use crate::model::finding::{Code, Finding};
use crate::model::history::{Commit, DateFault};
use crate::model::layout::{FileKind, module_path};
use crate::tables::rows::FileRow;

const NO_PRECISION_FOR: &str = "no precision is stated for ";

/// `parts` are those of its hosts.
pub fn findings(shared: &RevisionContext, parts: &[Arc<Part>]) -> Vec<Finding> {
    let hosts = Vec::from_iter(parts.iter().filter_map(|part| part.host.as_ref()));
    let files = Vec::from_iter(parts.iter().flat_map(|part| &part.files).map(Arc::as_ref));
    let mut findings = Vec::from_iter(of_date(&shared.revision.commit));
    findings.extend(assumed_precision(&hosts));
    findings.extend(no_usable_mean(&files));
    findings.extend(of_modules(shared, &hosts));
    findings.extend(of_declarations(
        &shared.revision.declarations,
        &hosts,
        &files,
    ));
    findings.extend(vanished(shared, &files));
    findings
}

/// Folders are compared, not hosts, so that declaring another name for a host loses nothing.
fn vanished(shared: &RevisionContext, files: &[&FileRow]) -> Vec<Finding> {
    let paths = ahash::AHashSet::from_iter(files.iter().map(|file| &file.file));
    let before = shared
        .ancestry
        .parents()
        .iter()
        .flat_map(|parent| parent.files.of_kind(FileKind::Timing));
    let mut findings = Vec::new();
    for gone in before.filter(|file| !paths.contains(&file.file)) {
        let finding = if files.iter().any(|file| file.folder == gone.folder) {
            Finding::new(
                Code::FileVanished,
                Some(&gone.file),
                "the file has vanished",
            )
        } else {
            let host = gone.folder.as_deref().unwrap_or_default();
            Finding::new(
                Code::HostVanished,
                None,
                format!("the host {host} has vanished"),
            )
        };
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    findings
}

fn no_usable_mean(files: &[&FileRow]) -> Option<Finding> {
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

fn of_modules(shared: &RevisionContext, hosts: &[&Host]) -> Vec<Finding> {
    let runs: u64 = hosts.iter().map(|host| host.summary.counts.runs).sum();
    if !shared.objects.has_modules() && runs > 0 {
        let finding = Finding::new(
            Code::MissingModule,
            None,
            "the source has no KernelBench/level* folder of modules",
        );
        return vec![Finding {
            entries: Some(runs as i64),
            ..finding
        }];
    }
    let mut entries: BTreeMap<(&str, &str), i64> = BTreeMap::new();
    for (level, problems) in hosts.iter().flat_map(|host| &host.summary.without_module) {
        for (problem, count) in problems {
            *entries.entry((level, problem)).or_default() += count;
        }
    }
    let finding = |((level, problem), entries): ((&str, &str), i64)| {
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

fn of_declarations(
    declarations: &Declarations,
    hosts: &[&Host],
    files: &[&FileRow],
) -> Vec<Finding> {
    let hosts = Vec::from_iter(hosts.iter().map(|host| host.name.as_str()));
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
    let is_used = |key: &String| {
        let mut keys = files
            .iter()
            .flat_map(|file| file_keys(file.host.as_deref().unwrap_or_default(), &file.file));
        keys.any(|own| own == *key)
    };
    let declared: BTreeSet<&String> = declarations
        .modes
        .keys()
        .chain(declarations.files.keys())
        .collect();
    for key in declared.into_iter().filter(|key| !is_used(key)) {
        findings.push(Finding::new(
            Code::UnusedDeclaration,
            None,
            format!("there is no timing file {key:?}"),
        ));
    }
    findings
}

fn assumed_precision(hosts: &[&Host]) -> Option<Finding> {
    let lacking = hosts.iter().filter(|host| host.summary.lacks_precision);
    let hosts = words::some_of(lacking.map(|host| &host.name), 5);
    (!hosts.is_empty()).then(|| {
        Finding::new(
            Code::AssumedPrecision,
            None,
            format!("{NO_PRECISION_FOR}{hosts}"),
        )
    })
}

/// The host that a finding says has no precision, if it names only one.
pub fn only_host_without_precision(finding: &Finding) -> Option<&str> {
    let hosts = finding.message.strip_prefix(NO_PRECISION_FOR)?;
    (!hosts.contains(", ")).then_some(hosts)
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
