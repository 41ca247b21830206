//! Reads the files of one commit after another, and where it can, only those that changed in between.

use std::collections::HashSet;

use super::command::{CANNOT_RUN, Git};
use super::servers::{Blobs, Change, Diffs};
use crate::base::error::{Context, Result};
use crate::model::layout::{COSTS_FILE, FileKind, Layout, file_name, kind_by_name, module_of};
use crate::source::interface::{FileSink, Sent, send_all};
use crate::source::tree::Selection;

pub struct Reader {
    git: Git,
    layout: Layout,
    blobs: Blobs,
    diffs: Option<Diffs>,
    /// The paths of the last commit's modules. `None` if that commit had links, which a diff does not follow.
    modules: Option<HashSet<String>>,
}

struct Wanted {
    path: String,
    kind: FileKind,
    blob: String,
}

fn folders(layout: &Layout) -> Vec<String> {
    let mut folders = layout.module_folders();
    folders.push(layout.timing_folder.clone());
    folders
}

/// Also gives whether there are links among the files.
pub fn select_files(git: &Git, layout: &Layout, commit: &str) -> Result<(Selection, bool)> {
    let mut tree = git.tree(commit, &folders(layout))?;
    let has_links = tree.has_links();
    if has_links {
        tree = git.tree(commit, &[])?;
    }
    loop {
        let selection = tree.select(layout)?;
        if selection.unread_links.is_empty() {
            return Ok((selection, has_links));
        }
        for link in selection.unread_links {
            let target = git.text(&["cat-file", "blob", &link.id])?;
            tree.targets.insert(link.id, target);
        }
    }
}

impl Reader {
    pub fn start(git: Git, layout: Layout) -> Result<Self> {
        let blobs = Blobs::start(git.command(&["cat-file", "--batch"])).context(CANNOT_RUN)?;
        Ok(Self {
            git,
            layout,
            blobs,
            diffs: None,
            modules: None,
        })
    }

    /// `since` must be the commit that it read last.
    pub fn read(&mut self, commit: &str, since: Option<&str>, sink: &FileSink) -> Result<Sent> {
        let changes = since.and_then(|since| self.changes(since, commit));
        if let Some((wanted, removed)) = changes.and_then(|changes| self.sort_out(changes)) {
            self.send(wanted, sink)?;
            return Ok(Sent::Changes { removed });
        }
        let (Selection { blobs, ready, .. }, has_links) =
            select_files(&self.git, &self.layout, commit)?;
        let modules = blobs
            .iter()
            .filter(|(_, (kind, _))| *kind == FileKind::Module);
        self.modules = (!has_links).then(|| modules.map(|(path, _)| path.clone()).collect());
        send_all(sink, ready.into_iter().map(Ok))?;
        let wanted = blobs.into_iter().map(|(path, (kind, blob))| Wanted {
            path,
            kind,
            blob: blob.id,
        });
        self.send(wanted.collect(), sink)?;
        Ok(Sent::All)
    }

    /// `None` after a failure, which reading the whole commit then explains.
    fn changes(&mut self, from: &str, to: &str) -> Option<Vec<Change>> {
        let mut diffs = self.diffs.take().or_else(|| {
            let mut diff_tree = self.git.command(&[
                "diff-tree",
                "--stdin",
                "-r",
                "-z",
                "--no-commit-id",
                "--ignore-submodules=none",
                "--",
            ]);
            diff_tree.args(folders(&self.layout));
            Diffs::start(diff_tree).ok()
        })?;
        let changes = diffs.between(from, to).ok()?;
        self.diffs = Some(diffs);
        Some(changes)
    }

    /// The files to read, and the paths that are gone. `None` if only the whole tree tells what a change means.
    fn sort_out(&self, changes: Vec<Change>) -> Option<(Vec<Wanted>, Vec<String>)> {
        let modules = self.modules.as_ref()?;
        let (mut wanted, mut removed) = (Vec::new(), Vec::new());
        for change in changes {
            let path = String::from_utf8(change.path).ok()?;
            let is_edited_module = modules.contains(&path) && change.blob.is_some();
            if !change.is_plain
                || path == self.layout.timing_folder
                || file_name(&path) == COSTS_FILE
                || (module_of(&path).is_some() && !is_edited_module)
            {
                return None;
            }
            let kind = match self.layout.below_timing_folder(&path) {
                _ if is_edited_module => Some(FileKind::Module),
                Some(below) => kind_by_name(file_name(below)),
                None => None,
            };
            match (kind, change.blob) {
                (Some(kind), Some(blob)) => wanted.push(Wanted { path, kind, blob }),
                (Some(_), None) => removed.push(path),
                (None, _) => {}
            }
        }
        Some((wanted, removed))
    }

    fn send(&mut self, wanted: Vec<Wanted>, sink: &FileSink) -> Result<()> {
        let read = |Wanted { path, kind, blob }| {
            let file = self.blobs.read(&blob, &path, kind);
            file.context(format_args!(
                "git cannot read {path}; is the clone partial or damaged?"
            ))
        };
        send_all(sink, wanted.into_iter().map(read))
    }
}
