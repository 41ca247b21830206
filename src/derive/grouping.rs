//! Gives each timing file its host and mode, and cuts the hosts into groups.
//!
//! A group is the unit of work and becomes one Parquet file. It holds whole hosts, because ranks
//! and speedups never cross hosts.

use crate::base::error::{Result, usage};
use crate::model::declarations;
use crate::model::declarations::{Declarations, HostFacts};
use crate::model::layout::FileKind;
use crate::model::mode::Mode;
use crate::tables::rows::FileRow;

/// About 64,000 entries, as KernelBench writes them.
const GROUP_BYTES: u64 = 10 << 20;

pub struct PlannedFile {
    pub row: FileRow,
    pub host: String,
    /// The host's place in its group.
    pub host_index: u32,
    pub mode_name: String,
    pub mode: Option<Mode>,
    pub facts: HostFacts,
}

#[derive(Default)]
pub struct GroupPlan {
    /// By host, then by mode.
    pub files: Vec<PlannedFile>,
}

/// There is always a group, so that even an empty revision has a file for each table.
pub fn groups(files: &[FileRow], declarations: &Declarations) -> Result<Vec<GroupPlan>> {
    let timing: Vec<&FileRow> = files.iter().filter(|file| file.kind == FileKind::Timing).collect();
    let plan = |row: &&FileRow| {
        let host = declarations.as_host.clone().or_else(|| row.folder.clone()).unwrap_or_default();
        let mode = declarations.mode(&host, &row.file, timing.len() == 1);
        let mode_name = mode.map_or(declarations::stem(&row.file), |mode| mode.name()).to_owned();
        PlannedFile {
            row: (*row).clone(),
            facts: declarations.host(&host),
            host,
            host_index: 0,
            mode_name,
            mode,
        }
    };
    let mut planned: Vec<PlannedFile> = timing.iter().map(plan).collect();
    planned.sort_by(|a, b| (&a.host, &a.mode_name).cmp(&(&b.host, &b.mode_name)));
    if let Some([a, b]) =
        planned.array_windows().find(|[a, b]| (&a.host, &a.mode_name) == (&b.host, &b.mode_name))
    {
        return Err(usage!(
            "{} and {} would both be the mode {} of the host {}; map one to another mode or host",
            a.row.file,
            b.row.file,
            a.mode_name,
            a.host
        ));
    }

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
    Ok(groups)
}
