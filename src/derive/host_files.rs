//! The `host.toml` beside a host's timing files, and the other things in the timing folder that hold no timings.

use std::collections::HashMap;

use super::{Derivation, stand_ins};
use crate::base::error::Result;
use crate::base::limits;
use crate::model::conditions::Conditions;
use crate::model::finding::{Code, Finding};
use crate::model::layout::{FileKind, folder_of};
use crate::parse::host_file;

#[derive(Default)]
pub struct HostFiles {
    by_folder: HashMap<String, Conditions>,
    pub findings: Vec<Finding>,
}

impl HostFiles {
    pub async fn read(revision: &Derivation) -> Result<Self> {
        let kept = &revision.kept;
        let files = || {
            [FileKind::Host, FileKind::Unreachable, FileKind::HeldBack]
                .into_iter()
                .flat_map(|kind| kept.of_kind(kind))
        };
        let loaded = kept.load(revision.draft.dataset(), files()).await?;
        let mut read = Self::default();
        for file in files() {
            let bytes = loaded.bytes(file)?;
            if file.kind == FileKind::HeldBack {
                read.findings.extend(stand_ins::finding(file, bytes));
                continue;
            }
            if file.kind == FileKind::Unreachable {
                let cause = format!("it {}", String::from_utf8_lossy(bytes.unwrap_or_default()));
                read.findings.push(Finding::new(
                    Code::UnreachableFolder,
                    Some(&file.file),
                    cause,
                ));
                continue;
            }
            let too_large = || format!("the file {}", limits::too_large(FileKind::Host.limit()));
            match bytes.ok_or_else(too_large).and_then(host_file::parse) {
                Ok(conditions) => drop(
                    read.by_folder
                        .insert(folder_of(&file.file).into(), conditions),
                ),
                Err(cause) => {
                    read.findings
                        .push(Finding::new(Code::UnreadableFile, Some(&file.file), cause))
                }
            }
        }
        Ok(read)
    }

    pub fn of(&self, timing_file: &str) -> Conditions {
        self.by_folder
            .get(folder_of(timing_file))
            .cloned()
            .unwrap_or_default()
    }
}
