//! The commits of a local clone, read through git's plumbing commands.

mod blobs;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use chrono::DateTime;

use self::blobs::BlobReader;
use super::tree::{Blob, Selection, Tree};
use super::{FileSink, Identity, Known, Listing, Source, SourceFile, github};
use crate::base::error::{Context, Result, failed};
use crate::base::time::is_plausible;
use crate::manifest::UPSTREAM;
use crate::model::history::{Commit, History};
use crate::model::layout::FileKind;
use crate::model::layout::{Layout, file_name, kind_by_name, module_of};

const CANNOT_RUN: &str = "cannot run git, which a git: source needs";

pub struct LocalClone {
    identity: Identity,
    git: Git,
    last_read: Arc<Mutex<LastRead>>,
}

/// What reading one commit leaves for the next.
#[derive(Default)]
struct LastRead {
    reader: Option<BlobReader>,
    /// By id. Most modules are the same from one commit to the next, and need not be asked for again.
    modules: HashMap<String, Vec<u8>>,
}

#[derive(Clone)]
struct Git(PathBuf);

impl Git {
    fn command(&self, arguments: &[&str]) -> Command {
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
        Err(failed!("git cannot read {}: {said}", self.0.display()))
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(arguments)?)
            .trim_end()
            .to_owned())
    }

    /// A shallow clone shows its oldest commits as having no parent, but their objects still name one.
    fn is_cut_off_below(&self, commit: &str) -> Result<bool> {
        let parents = self.text(&["rev-list", "--parents", "-1", commit])?;
        let object = self.text(&["cat-file", "commit", commit])?;
        Ok(parents == commit
            && object
                .lines()
                .nth(1)
                .is_some_and(|line| line.starts_with("parent ")))
    }

    /// The entries below some folders, or with none, all of them.
    fn tree(&self, commit: &str, folders: &[String]) -> Result<Tree> {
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
                return Err(failed!("the name of {path:?} is not UTF-8"));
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

impl LocalClone {
    pub fn open(given: &Path, timing_folder: &str) -> Result<Self> {
        let path = given
            .canonicalize()
            .context(format_args!("cannot read {}", given.display()))?;
        let git = Git(path.clone());
        if !git.text(&["rev-parse", "--show-prefix"])?.is_empty() {
            return Err(failed!(
                "{} is inside a clone but is not its top; name the top, or leave out git: to read the files as they lie",
                path.display()
            ));
        }
        let named = if path.ends_with(".git") {
            path.parent().unwrap_or(&path)
        } else {
            &path
        };
        let remote = git.text(&["config", "--get", "remote.origin.url"]).ok();
        let identity = Identity {
            default_name: named
                .file_name()
                .unwrap_or(named.as_os_str())
                .to_string_lossy()
                .into_owned(),
            origin: format!("git:{}", path.display()),
            repository: remote.as_deref().and_then(github_url),
            layout: Layout::of_checkout(timing_folder),
        };
        Ok(Self {
            identity,
            git,
            last_read: Arc::default(),
        })
    }
}

/// The https URL of a remote on GitHub, without any credentials that it was written with.
fn github_url(remote: &str) -> Option<String> {
    let url = match remote.strip_prefix("git@github.com:") {
        Some(path) => url::Url::parse(&format!("ssh://github.com/{path}")),
        None => url::Url::parse(remote),
    };
    let url = url
        .ok()
        .filter(|url| url.host_str() == Some("github.com"))?;
    let (owner, repo) = github::split_name(url.path().trim_start_matches('/'))?;
    let url = format!("https://github.com/{owner}/{repo}");
    // GitHub takes a name in any case, but the published digests need upstream's own spelling.
    Some(if url.eq_ignore_ascii_case(UPSTREAM) {
        UPSTREAM.into()
    } else {
        url
    })
}

#[async_trait]
impl Source for LocalClone {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn list(&self, rev: Option<&str>, _known: Known<'_>) -> Result<Option<Listing>> {
        let git = &self.git;
        let wanted = rev.unwrap_or("HEAD");
        let tip = git
            .text(&[
                "rev-parse",
                "--verify",
                "--end-of-options",
                &format!("{wanted}^{{commit}}"),
            ])
            .map_err(|_| failed!("{} has no commit {wanted:?}", git.0.display()))?;
        let folder = &self.identity.layout.timing_folder;
        let mut commits = Vec::new();
        for line in git
            .text(&["rev-list", "--timestamp", "--parents", &tip, "--", folder])?
            .lines()
        {
            let mut commit =
                listed_commit(line).ok_or_else(|| failed!("impossible date in {line:?}"))?;
            commit.follows_a_gap = commit.parents.is_empty() && git.is_cut_off_below(&commit.id)?;
            commits.push(commit);
        }
        let history = commits
            .first()
            .map(|head| History::ending_at(&head.id, &commits))
            .unwrap_or_default();
        let is_pinned = rev.is_some() || git.text(&["symbolic-ref", "--quiet", "HEAD"]).is_err();
        Ok(Some(Listing {
            history,
            is_pinned,
            tip,
        }))
    }

    async fn read(&self, commit: Option<&str>, sink: FileSink) -> Result<()> {
        let (git, layout) = (self.git.clone(), self.identity.layout.clone());
        let commit = commit.unwrap_or("HEAD").to_owned();
        let last_read = self.last_read.clone();
        tokio::task::spawn_blocking(move || {
            let mut last_read = last_read.lock().unwrap_or_else(PoisonError::into_inner);
            *last_read = read_commit(
                &git,
                &layout,
                &commit,
                &sink,
                std::mem::take(&mut last_read),
            )?;
            Ok(())
        })
        .await?
    }
}

/// A line of `rev-list`: the date, the id, and the nearest ancestors that it lists too.
fn listed_commit(line: &str) -> Option<Commit> {
    let mut words = line.split(' ');
    let observed_at =
        DateTime::from_timestamp(words.next()?.parse().ok()?, 0).filter(is_plausible)?;
    let (id, parents) = (words.next()?.into(), words.map(Into::into).collect());
    Some(Commit {
        id,
        is_in_git: true,
        observed_at,
        parents,
        ..Commit::default()
    })
}

fn select_files(git: &Git, layout: &Layout, commit: &str) -> Result<Selection> {
    let mut folders = layout.module_folders();
    folders.push(layout.timing_folder.clone());
    let mut tree = git.tree(commit, &folders)?;
    if tree.has_links() {
        tree = git.tree(commit, &[])?;
    }
    loop {
        let selection = tree.select(layout)?;
        if selection.unread_links.is_empty() {
            return Ok(selection);
        }
        for link in selection.unread_links {
            let target = git.text(&["cat-file", "blob", &link.id])?;
            tree.targets.insert(link.id, target);
        }
    }
}

fn read_commit(
    git: &Git,
    layout: &Layout,
    commit: &str,
    sink: &FileSink,
    last: LastRead,
) -> Result<LastRead> {
    let mut reader = match last.reader {
        Some(reader) => reader,
        None => BlobReader::start(git.command(&["cat-file", "--batch"])).context(CANNOT_RUN)?,
    };
    let Selection { blobs, ready, .. } = select_files(git, layout, commit)?;
    let mut modules = HashMap::new();
    let read = blobs.into_iter().map(|(path, (kind, blob))| {
        let bytes = match last.modules.get(&blob.id) {
            Some(bytes) => bytes.clone(),
            None => reader.read(&blob).context(format_args!(
                "git cannot read {path}; is the clone partial or damaged?"
            ))?,
        };
        if kind == FileKind::Module {
            modules.insert(blob.id, bytes.clone());
        }
        Ok(SourceFile::new(path, kind, bytes))
    });
    super::send_all(sink, ready.into_iter().map(Ok).chain(read))?;
    Ok(LastRead {
        reader: Some(reader),
        modules,
    })
}

#[cfg(test)]
mod tests {
    use super::github_url;

    #[test]
    fn a_github_remote_is_cited_without_its_credentials() {
        for remote in [
            "git@github.com:o/r.git",
            "https://me:secret@github.com/o/r/",
            "ssh://git@github.com/o/r",
        ] {
            assert_eq!(
                github_url(remote).as_deref(),
                Some("https://github.com/o/r")
            );
        }
        assert_eq!(github_url("https://github.com.example/o/r"), None);
        assert_eq!(github_url("/srv/clone"), None);
        assert_eq!(
            github_url("git@github.com:scalingintelligence/kernelbench").as_deref(),
            Some(super::UPSTREAM)
        );
    }
}
