//! Gives each timing file its host, mode and declared conditions, and cuts the hosts into groups.
//!
//! A group is the unit of work and becomes one Parquet file. It holds whole hosts, because ranks
//! and speedups never cross hosts.

use super::Derivation;
use super::ancestry::Origin;
use super::host_files::HostFiles;
use crate::model::conditions::{Conditions, Precision};
use crate::model::declarations::stem;
use crate::model::layout::FileKind;
use crate::model::mode::Mode;
use crate::tables::rows::FileRow;

/// About 50,000 entries, as KernelBench writes them.
const GROUP_BYTES: u64 = 8 << 20;

pub struct PlannedFile {
    pub row: FileRow,
    pub host: String,
    /// The host's place in its group.
    pub host_index: u32,
    pub mode: Option<Mode>,
    pub declared: Conditions,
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
}

fn plan_file(
    revision: &Derivation,
    host_files: &HostFiles,
    row: &FileRow,
    is_only_file: bool,
) -> PlannedFile {
    let declarations = &revision.declarations;
    let host = declarations
        .as_host
        .clone()
        .or_else(|| row.folder.clone())
        .unwrap_or_default();
    let ending = Precision::ending(stem(&row.file));
    let declared_mode = declarations.mode(&host, &row.file, is_only_file);
    let mode_in_name = ending.as_ref().and_then(|(rest, _)| Mode::of_stem(rest));
    let mode_in_name =
        mode_in_name.filter(|_| declared_mode.is_none() && !revision.keeps_format_1_conditions);
    let by_name = Conditions {
        precision: ending.map(|(_, precision)| precision),
        ..Conditions::default()
    };
    let declared = declarations
        .of_file(&host, &row.file)
        .or(&by_name)
        .or(&declarations.corrections_of(&host))
        .or(&host_files.of(&row.file))
        .or(&declarations.of_host(&host))
        .or(&declarations.fillings_of(&host));
    PlannedFile {
        row: row.clone(),
        origin: revision.ancestry.origin(&row.file),
        host,
        host_index: 0,
        mode: declared_mode.or(mode_in_name),
        declared,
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

/// There is always a group, so that even an empty revision has a file for each table.
pub fn groups(revision: &Derivation, host_files: &HostFiles) -> Vec<GroupPlan> {
    let timing: Vec<&FileRow> = revision.kept.of_kind(FileKind::Timing).collect();
    let mut planned: Vec<PlannedFile> = timing
        .iter()
        .map(|row| plan_file(revision, host_files, row, timing.len() == 1))
        .collect();
    planned.sort_by(|a, b| a.host.cmp(&b.host));
    if !revision.keeps_format_1_conditions {
        planned
            .chunk_by_mut(|a, b| a.host == b.host)
            .for_each(separate_siblings);
    }
    planned.sort_by(|a, b| {
        (&a.host, a.mode_name(), a.name_in_id()).cmp(&(&b.host, b.mode_name(), b.name_in_id()))
    });

    let (mut groups, mut group, mut bytes) = (Vec::new(), GroupPlan::default(), 0);
    for mut file in planned {
        match group.files.last() {
            Some(last) if last.host == file.host => file.host_index = last.host_index,
            Some(_) if bytes >= GROUP_BYTES => {
                groups.push(std::mem::take(&mut group));
                bytes = 0;
            }
            last => file.host_index = last.map_or(0, |last| last.host_index + 1),
        }
        bytes += file.row.size;
        group.files.push(file);
    }
    groups.push(group);
    groups
}
