//! Runs git's plumbing commands on a clone.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::base::error::{Context, Result};
use crate::model::history::{REVERT_PHRASE, reverted_by};
use crate::model::layout::{file_name, kind_by_name, module_of};
use crate::source::error::SourceError;
use crate::source::tree::{Blob, Tree};

pub const CANNOT_RUN: &str = "cannot run git, which a git: source needs";

#[derive(Clone)]
pub struct Git(pub PathBuf);

impl Git {
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        // The user named this clone, bare or not. A replacement would give a commit's id to other files.
        command.args([
            "-c",
            "safe.bareRepository=all",
            "--no-replace-objects",
            "--literal-pathspecs",
        ]);
        command.env("GIT_GRAFT_FILE", "");
        command
            .arg("-C")
            .arg(&self.0)
            .args(arguments)
            .stdin(Stdio::null());
        // A hook's variables would point git at another repository, and a partial clone would
        // fetch what it lacks.
        command
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env("GIT_NO_LAZY_FETCH", "1");
        command
    }

    fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(arguments).output().context(CANNOT_RUN)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        // Git's later lines hold its remedy, as for a clone that belongs to another user.
        let said = Vec::from_iter(said.trim_start_matches("fatal: ").split_whitespace()).join(" ");
        Err(SourceError::GitFailed {
            clone: self.0.clone(),
            stderr: said,
        }
        .into())
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(arguments)?)
            .trim_end()
            .to_owned())
    }

    /// A shallow clone shows its oldest commits as having no parent, but their objects still name one.
    pub fn is_cut_off_below(&self, commit: &str) -> Result<bool> {
        let parents = self.text(&["rev-list", "--parents", "-1", commit])?;
        let object = self.text(&["cat-file", "commit", commit])?;
        Ok(parents == commit
            && object
                .lines()
                .nth(1)
                .is_some_and(|line| line.starts_with("parent ")))
    }

    /// By the id of each revert up to a commit, the id of the commit that it undoes.
    pub fn reverts(&self, tip: &str) -> Result<HashMap<String, String>> {
        let records = self.text(&["rev-list", "--header", "--grep", REVERT_PHRASE, tip, "--"])?;
        let mut reverts = HashMap::new();
        for record in records.split('\0') {
            if let Some((id, object)) = record.split_once('\n')
                && let Some(reverted) = reverted_by(object)
            {
                reverts.insert(id.to_owned(), reverted);
            }
        }
        Ok(reverts)
    }

    /// The entries below some folders, or with none, all of them.
    pub fn tree(&self, commit: &str, folders: &[String]) -> Result<Tree> {
        let mut arguments = vec!["ls-tree", "-r", "-l", "-z", commit, "--"];
        arguments.extend(folders.iter().map(String::as_str));
        let mut tree = Tree::default();
        for record in self.output(&arguments)?.split(|byte| *byte == 0) {
            let line = String::from_utf8_lossy(record);
            let Some((facts, path)) = line.split_once('\t') else {
                continue;
            };
            let [mode, kind, id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            let may_matter = kind_by_name(file_name(path)).is_some() || module_of(path).is_some();
            if may_matter && std::str::from_utf8(record).is_err() {
                return Err(SourceError::NameNotUtf8 { path: path.into() }.into());
            }
            // Git gives no size for a blob that the clone lacks, and reading it then says so.
            tree.add(
                path.into(),
                mode,
                kind,
                Blob {
                    id: id.into(),
                    size: size.parse().unwrap_or_default(),
                },
            );
        }
        Ok(tree)
    }
}
