//! Picks the files that matter out of a commit's tree, following its links as a checkout would.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::error::SourceError;
use super::interface::SourceFile;
use crate::base::error::Result;
use crate::model::layout::{
    COSTS_FILE, FileKind, Layout, file_name, folder_of, kind_by_name, module_of,
};

/// As many as Linux follows in one path.
const MOST_HOPS: usize = 40;
/// Links to folders can multiply the paths of a small tree without end.
const MOST_LINKED_FOLDERS: usize = 10_000;

#[derive(Clone)]
pub struct Blob {
    pub id: String,
    pub size: u64,
}

enum Node {
    File(Blob),
    Link(Blob),
    /// Why a checkout has no files there.
    Unreachable(&'static str),
}

static BROKEN_LINK: Node =
    Node::Unreachable("is a link to something that the commit does not hold");

#[derive(Default)]
pub struct Tree {
    nodes: BTreeMap<String, Node>,
    /// Where each link leads, by the id of its blob.
    pub targets: HashMap<String, String>,
}

#[derive(Default)]
pub struct Selection {
    /// By the path at which a checkout has them.
    pub blobs: BTreeMap<String, (FileKind, Blob)>,
    /// The files that have no blob to read.
    pub ready: Vec<SourceFile>,
    /// If there are any, add their targets to the tree and select again.
    pub unread_links: Vec<Blob>,
    /// The paths outside the timing folder that its links lead to or through.
    pub linked_paths: BTreeSet<String>,
}

/// What following links has met.
#[derive(Default)]
struct Trail {
    unread_links: Vec<Blob>,
    paths: BTreeSet<String>,
}

impl Selection {
    fn add(&mut self, path: String, kind: FileKind, blob: &Blob) {
        if blob.size > kind.limit() {
            self.ready
                .push(SourceFile::too_large(path, kind, blob.size));
        } else {
            self.blobs.insert(path, (kind, blob.clone()));
        }
    }
}

impl Tree {
    /// Takes an entry as git lists it. Folders are implied by their files.
    pub fn add(&mut self, path: String, mode: &str, kind: &str, blob: Blob) {
        let node = match (kind, mode) {
            ("blob", "120000") => Node::Link(blob),
            ("blob", _) => Node::File(blob),
            ("commit", _) => Node::Unreachable("is a submodule"),
            _ => return,
        };
        self.nodes.insert(path, node);
    }

    pub fn has_links(&self) -> bool {
        self.nodes
            .values()
            .any(|node| matches!(node, Node::Link(_)))
    }

    pub fn select(&self, layout: &Layout) -> Result<Selection> {
        let (mut selection, mut trail) = (Selection::default(), Trail::default());
        for (path, found) in self.walk(&layout.timing_folder, &mut trail)? {
            match (found, kind_by_name(file_name(&path))) {
                (Node::File(blob), Some(kind)) => selection.add(path, kind, blob),
                (Node::Unreachable(cause), _) if !file_name(&path).starts_with('.') => {
                    let file = SourceFile::new(path, FileKind::Unreachable, Vec::from(*cause));
                    selection.ready.push(file);
                }
                _ => {}
            }
        }
        let is_outside = |path: &&String| {
            **path != layout.timing_folder && layout.below_timing_folder(path).is_none()
        };
        selection.linked_paths = trail.paths.iter().filter(is_outside).cloned().collect();
        for folder in layout.module_folders() {
            let mut modules = self.walk(&folder, &mut trail)?;
            let costs = format!("{folder}/{COSTS_FILE}");
            if let Some(Node::File(blob)) = modules.get(&costs).copied() {
                selection.add(costs, FileKind::Costs, blob);
            }
            modules.retain(|path, _| {
                module_of(path).is_some() && folder_of(folder_of(path)) == folder
            });
            let is_nearest = !modules.is_empty();
            for (path, found) in modules {
                if let Node::File(blob) = found {
                    selection.add(path, FileKind::Module, blob);
                }
            }
            if is_nearest {
                break;
            }
        }
        selection.unread_links = trail.unread_links;
        Ok(selection)
    }

    /// All that lies at a path or below it, with each link replaced by what it leads to.
    fn walk(&self, top: &str, trail: &mut Trail) -> Result<BTreeMap<String, &Node>> {
        let mut found = BTreeMap::new();
        // Each path as it is seen, and the real folders that were entered on the way to it.
        let mut pending = vec![(top.to_owned(), BTreeSet::<String>::new())];
        for _ in 0..MOST_LINKED_FOLDERS {
            let Some((seen, mut entered)) = pending.pop() else {
                return Ok(found);
            };
            let mut nodes = Vec::new();
            if let Some(real) = self.resolve(&seen, trail) {
                let prefix = match real.as_str() {
                    "" => String::new(),
                    folder => format!("{folder}/"),
                };
                if entered.iter().any(|folder| folder.starts_with(&prefix)) {
                    // A link back up leads only to files that are found anyway.
                    continue;
                }
                if let Some(node) = self.nodes.get(&real) {
                    nodes.push((seen.clone(), node));
                }
                for (path, node) in self.nodes.range(prefix.clone()..) {
                    match path.strip_prefix(prefix.as_str()) {
                        Some(below) => nodes.push((format!("{seen}/{below}"), node)),
                        None => break,
                    }
                }
                entered.insert(prefix);
                trail.paths.insert(real);
            }
            if nodes.is_empty() && seen != top {
                found.insert(seen, &BROKEN_LINK);
            }
            for (path, node) in nodes {
                if matches!(node, Node::Link(_)) {
                    pending.push((path, entered.clone()));
                } else {
                    found.insert(path, node);
                }
            }
        }
        Err(SourceError::TooManyLinks {
            folder: top.into(),
            limit: MOST_LINKED_FOLDERS,
        }
        .into())
    }

    /// A path with no link in it. `None` if it leads out of the commit, in a circle, or through an unread link.
    fn resolve(&self, path: &str, trail: &mut Trail) -> Option<String> {
        let (mut resolved, mut rest, mut hops) =
            (Vec::new(), path.rsplit('/').collect::<Vec<_>>(), 0);
        while let Some(part) = rest.pop() {
            match part {
                "" | "." => continue,
                ".." => resolved.truncate(resolved.len().checked_sub(1)?),
                name => resolved.push(name),
            }
            if let Some(Node::Link(link)) = self.nodes.get(&resolved.join("/")) {
                trail.paths.insert(resolved.join("/"));
                let Some(target) = self.targets.get(&link.id) else {
                    trail.unread_links.push(link.clone());
                    return None;
                };
                hops += 1;
                if target.starts_with('/') || hops > MOST_HOPS {
                    return None;
                }
                resolved.pop();
                rest.extend(target.rsplit('/'));
            }
        }
        Some(resolved.join("/"))
    }
}
