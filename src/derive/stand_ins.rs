//! What a revision takes from earlier ones before it is derived: hosts' names, readable files and timed modules.
//!
//! Each goes into the revision's own list of files, so deriving it again needs no search and gives the same rows.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::base::digest::Digest;
use crate::base::{limits, text};
use crate::dataset::packs::RevisionFiles;
use crate::model::finding::{Code, FileFindings, Finding};
use crate::model::layout::{FileKind, HOST_FILE, file_name, folder_of};
use crate::parse::{host_file, timing};
use crate::tables::rows::FileRow;

/// Follows the path of a file that is held back, since its stand-in has the path itself.
const HELD_BACK: &str = ".held-back";

/// A host keeps the name that it had, whatever namesakes come or go.
pub fn keep_host_names(kept: &mut RevisionFiles, parents: &[&RevisionFiles]) {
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
    for file in &mut kept.0 {
        let Some(name) = &file.folder else {
            continue;
        };
        let name = match names.get(folder_of(&file.file)) {
            Some(known) if *known != name => (*known).clone(),
            None if taken.contains(name) => format!("./{name}"),
            _ => continue,
        };
        Arc::make_mut(file).folder = Some(name);
    }
}

fn add(kept: &mut RevisionFiles, file: FileRow) {
    let place = kept.0.partition_point(|other| other.file < file.file);
    kept.0.insert(place, Arc::new(file));
}

/// Puts a parent's version in the place of each unreadable file.
///
/// Timings whose `host.toml` was never readable would be recorded under the wrong conditions, so they wait with it.
pub fn hold_back(
    kept: &mut RevisionFiles,
    unreadable: &BTreeSet<String>,
    parents: &[&RevisionFiles],
) {
    let is_new_host_file = |path: &&String| {
        file_name(path) == HOST_FILE && parents.iter().all(|parent| parent.at(path).is_none())
    };
    let waiting: HashSet<&str> = unreadable
        .iter()
        .filter(is_new_host_file)
        .map(|path| folder_of(path))
        .collect();
    let is_usable = |file: &&FileRow| {
        file.pack.is_some() && (file.kind == FileKind::Host || file.entries.is_some())
    };
    let mut files = Vec::new();
    for mut file in kept.0.iter().cloned() {
        let moved = parents
            .iter()
            .find_map(|parent| moved_stand_in(&file, parent, kept));
        let earlier = parents
            .iter()
            .find_map(|parent| parent.at(&file.file).filter(is_usable))
            .or(moved.as_ref());
        let is_same = earlier.is_some_and(|earlier| earlier.digest == file.digest);
        let is_replaceable = unreadable.contains(&file.file) && earlier.is_some();
        // An older format may have read these same bytes as timings, and those runs must stay.
        let is_replaced = is_replaceable && (!is_same || file.kind == FileKind::Timing);
        let waits = !is_same
            && matches!(file.kind, FileKind::Timing | FileKind::Host)
            && waiting.contains(folder_of(&file.file));
        if is_replaced || waits {
            files.extend(earlier.cloned().map(Arc::new));
            let held_back = Arc::make_mut(&mut file);
            held_back.file += HELD_BACK;
            held_back.kind = FileKind::HeldBack;
            held_back.folder = None;
        }
        files.push(file);
    }
    *kept = RevisionFiles::sorted(files);
}

/// What stood in for a file that a parent held back under another host's name, at the file's new path.
fn moved_stand_in(file: &FileRow, parent: &RevisionFiles, kept: &RevisionFiles) -> Option<FileRow> {
    if parent.at(&file.file).is_some() {
        return None;
    }
    let old_path = parent
        .of_kind(FileKind::HeldBack)
        .filter(|held_back| held_back.digest == file.digest)
        .filter_map(|held_back| held_back.file.strip_suffix(HELD_BACK))
        .find(|path| file_name(path) == file_name(&file.file) && kept.at(path).is_none())?;
    Some(FileRow {
        file: file.file.clone(),
        folder: file.folder.clone(),
        ..parent.at(old_path)?.clone()
    })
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

/// Adds those of the wanted modules that an older revision has, and takes them off the list.
pub fn add_timed_modules(
    kept: &mut RevisionFiles,
    wanted: &mut BTreeSet<Digest>,
    older: &RevisionFiles,
) {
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
            add(
                kept,
                FileRow {
                    file: path,
                    kind: FileKind::TimedModule,
                    ..file.clone()
                },
            );
        }
    }
}
