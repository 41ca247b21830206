//! Gives each timing file its host, mode and declared conditions, and cuts the hosts into groups.
//!
//! A group is one core's work at a time. It holds whole hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Derivation;
use super::ancestry::{Ancestry, Origin};
use super::host_files::HostFiles;
use crate::dataset::packs::RevisionFiles;
use crate::model::conditions::{Conditions, Precision};
use crate::model::declarations::{Declarations, stem};
use crate::model::layout::FileKind;
use crate::model::mode::Mode;
use crate::tables::rows::FileRow;

/// About 35,000 entries, as KernelBench writes them.
const GROUP_BYTES: u64 = 6 << 20;

pub struct PlannedFile {
    pub row: FileRow,
    pub host: String,
    /// The host's place in its group.
    pub host_index: usize,
    pub mode: Option<Mode>,
    pub declared: Conditions,
    /// The part of that which is declared for this very file, or is in its name.
    pub of_file: Conditions,
    /// Whether its mode is told from a name such as `baseline_time_torch_bf16.json`.
    pub has_precision_in_name: bool,
    /// Whether a precision of its own sets it apart from the host's other files of its mode.
    is_set_apart: bool,
    pub origin: Origin,
}

impl PlannedFile {
    pub fn mode_name(&self) -> &str {
        self.mode.map_or(stem(&self.row.file), |mode| mode.name())
    }

    /// What stands between the host and the level in an external id.
    pub fn name_in_id(&self) -> &str {
        if self.has_precision_in_name || self.is_set_apart {
            stem(&self.row.file)
        } else {
            self.mode_name()
        }
    }

    fn precision(&self) -> &Precision {
        self.declared.precision.as_ref().unwrap_or(&Precision::Fp32)
    }
}

#[derive(Default)]
pub struct GroupPlan {
    /// By host, then by mode.
    pub files: Vec<PlannedFile>,
    pub hosts: Vec<PlannedHost>,
}

impl GroupPlan {
    /// For each ancestor, the paths of the files whose runs the group's may repeat.
    pub fn earlier_paths(&self, ancestry: &Ancestry) -> Vec<BTreeSet<String>> {
        let mut paths = vec![BTreeSet::new(); ancestry.ancestors.len()];
        for file in &self.files {
            for (ancestor, path) in file.origin.places(&file.row.file) {
                paths[ancestor].insert(path.to_owned());
            }
        }
        paths
    }
}

/// A host for which no parent has a part.
pub struct ChangedHost<'a> {
    pub name: &'a str,
    pub part: i64,
    pub fingerprint: i64,
    pub files: Vec<&'a FileRow>,
}

pub struct PlannedHost {
    pub name: String,
    pub part: i64,
    pub fingerprint: i64,
    /// Places in its group's files.
    pub files: Range<usize>,
}

/// A revision's timing files.
pub fn by_host<'a>(
    declarations: &'a Declarations,
    kept: &'a RevisionFiles,
) -> BTreeMap<&'a str, Vec<&'a FileRow>> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for file in kept.of_kind(FileKind::Timing) {
        let host = declarations.as_host.as_deref().or(file.folder.as_deref());
        hosts
            .entry(host.unwrap_or_default())
            .or_default()
            .push(file);
    }
    hosts
}

fn plan_file(
    revision: &Derivation,
    ancestry: &Ancestry,
    host_files: &HostFiles,
    host: &str,
    row: &FileRow,
    is_only_file: bool,
) -> PlannedFile {
    let declarations = &revision.declarations;
    let ending = Precision::ending(stem(&row.file));
    let declared_mode = declarations.mode(host, &row.file, is_only_file);
    let mode_in_name = ending.as_ref().and_then(|(rest, _)| Mode::of_stem(rest));
    let mode_in_name =
        mode_in_name.filter(|_| declared_mode.is_none() && !revision.keeps_format_1_conditions);
    let by_name = Conditions {
        precision: ending.map(|(_, precision)| precision),
        ..Conditions::default()
    };
    let of_file = declarations.of_file(host, &row.file).or(&by_name);
    let declared = of_file
        .clone()
        .or(&declarations.corrections_of(host))
        .or(&host_files.of(&row.file))
        .or(&declarations.of_host(host))
        .or(&declarations.fillings_of(host));
    PlannedFile {
        row: row.clone(),
        origin: ancestry.origin(&row.file),
        host: host.into(),
        host_index: 0,
        mode: declared_mode.or(mode_in_name),
        declared,
        of_file,
        has_precision_in_name: mode_in_name.is_some(),
        is_set_apart: false,
    }
}

/// Tells apart one host's files that have the same mode.
fn separate_siblings(files: &mut [PlannedFile]) {
    for index in 0..files.len() {
        let file = &files[index];
        let is_sibling =
            |other: &&PlannedFile| other.mode == file.mode && other.row.file != file.row.file;
        let siblings = || files.iter().filter(is_sibling);
        if file.has_precision_in_name {
            // Two runs of one mode and precision could not both be the host's baseline.
            if siblings().any(|other| other.precision() == file.precision()) {
                (files[index].mode, files[index].has_precision_in_name) = (None, false);
            }
        } else if file.mode.is_some() && Mode::of_stem(stem(&file.row.file)).is_none() {
            files[index].is_set_apart =
                siblings().any(|other| other.precision() != file.precision());
        }
    }
}

pub fn groups(
    revision: &Derivation,
    ancestry: &Ancestry,
    host_files: &HostFiles,
    hosts: Vec<ChangedHost<'_>>,
    is_only_file: bool,
) -> Vec<GroupPlan> {
    let (mut groups, mut group, mut bytes) = (Vec::new(), GroupPlan::default(), 0);
    for ChangedHost {
        name,
        part,
        fingerprint,
        files,
    } in hosts
    {
        let plan = |row| PlannedFile {
            host_index: group.hosts.len(),
            ..plan_file(revision, ancestry, host_files, name, row, is_only_file)
        };
        let mut files = Vec::from_iter(files.into_iter().map(plan));
        if !revision.keeps_format_1_conditions {
            separate_siblings(&mut files);
        }
        files.sort_by(|a, b| (a.mode_name(), a.name_in_id()).cmp(&(b.mode_name(), b.name_in_id())));
        bytes += files.iter().map(|file| file.row.size).sum::<u64>();
        let first = group.files.len();
        group.files.extend(files);
        group.hosts.push(PlannedHost {
            name: name.into(),
            part,
            fingerprint,
            files: first..group.files.len(),
        });
        if bytes >= GROUP_BYTES {
            groups.push(std::mem::take(&mut group));
            bytes = 0;
        }
    }
    if !group.hosts.is_empty() {
        groups.push(group);
    }
    groups
}
