//! What a revision takes from earlier ones before it is derived: hosts' names, readable files and timed modules.
//!
//! Each goes into the revision's own list of files, so deriving it again needs no search and gives the same rows.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::{limits, text};
use crate::dataset::packs::RevisionFiles;
use crate::dataset::{Dataset, Revision};
use crate::model::finding::{Code, FileFindings, Finding};
use crate::model::layout::{FileKind, HOST_FILE, file_name, folder_of};
use crate::parse::{host_file, timing};
use crate::tables::rows::FileRow;

/// Follows the path of a file that is held back, since its stand-in has the path itself.
const HELD_BACK: &str = ".held-back";

/// A host keeps the name that it had, whatever namesakes come or go.
pub fn keep_host_names(kept: &mut RevisionFiles, parents: &[RevisionFiles]) {
    let earlier = parents
        .iter()
        .rev()
        .flat_map(|parent| parent.of_kind(FileKind::Timing));
    let mut names: HashMap<&str, &String> = earlier
        .filter_map(|file| Some((folder_of(&file.file), file.folder.as_ref()?)))
        .collect();
    let present: HashSet<&str> = kept
        .of_kind(FileKind::Timing)
        .map(|file| folder_of(&file.file))
        .collect();
    names.retain(|folder, _| present.contains(folder));
    // Two branches may each have given one name to another folder.
    let taken: HashSet<&String> = names.values().copied().collect();
    if taken.len() < names.len() {
        return;
    }
    for file in &mut kept.files {
        let Some(name) = &mut file.folder else {
            continue;
        };
        match names.get(folder_of(&file.file)) {
            Some(known) => name.clone_from(known),
            None if taken.contains(name) => *name = format!("./{name}"),
            None => {}
        }
    }
}

fn borrow(kept: &mut RevisionFiles, file: FileRow, from: &RevisionFiles) {
    let pack = from
        .packs
        .iter()
        .find(|pack| Some(&pack.path) == file.pack.as_ref());
    if let Some(pack) = pack.filter(|pack| !kept.packs.contains(pack)) {
        kept.packs.push(pack.clone());
    }
    let place = kept.files.partition_point(|other| other.file < file.file);
    kept.files.insert(place, file);
}

/// Puts a parent's version in the place of each unreadable file. Gives whether there was anything to do.
///
/// Timings whose `host.toml` was never readable would be recorded under the wrong conditions, so they wait with it.
pub fn hold_back(
    kept: &mut RevisionFiles,
    findings: &[Finding],
    parents: &[RevisionFiles],
) -> bool {
    let unreadable: HashSet<&str> = findings
        .iter()
        .filter(|finding| finding.code == Code::UnreadableFile)
        .filter_map(|finding| finding.file.as_deref())
        .collect();
    let is_new = |path: &str| {
        !parents
            .iter()
            .flat_map(|parent| parent.of_kind(FileKind::Host))
            .any(|file| file.file == path)
    };
    let new_host_files = unreadable
        .iter()
        .filter(|path| file_name(path) == HOST_FILE && is_new(path));
    let waiting: HashSet<&str> = new_host_files.map(|path| folder_of(path)).collect();
    let mut stand_ins = Vec::new();
    let mut has_changed = false;
    for file in kept
        .files
        .iter_mut()
        .filter(|file| matches!(file.kind, FileKind::Timing | FileKind::Host))
    {
        let earlier = parents.iter().find_map(|parent| {
            let is_usable = |other: &&FileRow| {
                other.file == file.file
                    && other.pack.is_some()
                    && (other.kind == FileKind::Host || other.entries.is_some())
            };
            Some((parent.files.iter().find(is_usable)?, parent))
        });
        let is_same = earlier.is_some_and(|(earlier, _)| earlier.digest == file.digest);
        let is_replaceable = unreadable.contains(&*file.file) && earlier.is_some();
        if !is_same && (is_replaceable || waiting.contains(folder_of(&file.file))) {
            stand_ins.extend(earlier);
            file.file += HELD_BACK;
            file.kind = FileKind::HeldBack;
            file.folder = None;
            has_changed = true;
        }
    }
    kept.files.sort_by(|a, b| a.file.cmp(&b.file));
    for (file, parent) in stand_ins {
        borrow(kept, file.clone(), parent);
    }
    has_changed
}

/// Why a file is held back. `None` for one that only waits for its `host.toml`.
pub fn finding(held_back: &FileRow, bytes: Option<&[u8]>) -> Option<Finding> {
    let path = held_back.file.strip_suffix(HELD_BACK)?;
    let is_host_file = file_name(path) == HOST_FILE;
    let cause = match bytes {
        None => {
            let kind = if is_host_file {
                FileKind::Host
            } else {
                FileKind::Timing
            };
            format!("the file {}", limits::too_large(kind.limit()))
        }
        Some(bytes) if is_host_file => host_file::parse(bytes).err()?,
        Some(bytes) => {
            let parsed = text::decode(bytes)
                .and_then(|text| timing::parse(&text, &mut FileFindings::new(path)).map(drop));
            format!("the file {}", parsed.err()?)
        }
    };
    Some(Finding::new(Code::UnreadableFile, Some(path), cause))
}

/// Adds the older modules that entries name, from the first of `earlier` to have each. Gives whether any was found.
pub async fn add_timed_modules(
    dataset: &Dataset,
    kept: &mut RevisionFiles,
    mut wanted: BTreeSet<Digest>,
    earlier: impl Iterator<Item = &Revision>,
) -> Result<bool> {
    let sought = wanted.len();
    for revision in earlier {
        if wanted.is_empty() {
            break;
        }
        let older = RevisionFiles::of_revision(dataset, revision).await?;
        for file in older
            .of_kind(FileKind::Module)
            .chain(older.of_kind(FileKind::TimedModule))
        {
            if let Some(digest) = file.digest
                && file.pack.is_some()
                && wanted.remove(&digest)
            {
                let path = match file.kind {
                    FileKind::Module => format!("{}@{}", file.file, &digest.hex()[..16]),
                    _ => file.file.clone(),
                };
                borrow(
                    kept,
                    FileRow {
                        file: path,
                        kind: FileKind::TimedModule,
                        ..file.clone()
                    },
                    &older,
                );
            }
        }
    }
    Ok(wanted.len() < sought)
}
