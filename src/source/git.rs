//! The commits of a local clone, read through git's plumbing commands.

use std::io;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use async_trait::async_trait;
use chrono::DateTime;

use super::{FileSink, Identity, Listing, Source, SourceFile, github};
use crate::base::error::{Context, Result, failed};
use crate::base::time::is_plausible;
use crate::model::history::{Commit, History};
use crate::model::layout::{Layout, MODULE_FOLDER};

const CANNOT_RUN: &str = "cannot run git, which a git: source needs";

pub struct LocalClone {
    identity: Identity,
    git: Git,
}

#[derive(Clone)]
struct Git(PathBuf);

impl Git {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.0).arg("--literal-pathspecs").args(arguments).stdin(Stdio::null());
        // A hook's variables would point git at another repository, and a partial clone would
        // fetch what it lacks.
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env("GIT_NO_LAZY_FETCH", "1");
        command
    }

    fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(arguments).output().context(CANNOT_RUN)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.lines().next().unwrap_or_default().trim_start_matches("fatal: ");
        Err(failed!("git cannot read {}: {said}", self.0.display()))
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(arguments)?).trim_end().to_owned())
    }
}

impl LocalClone {
    pub fn open(given: &Path, timing_folder: &str) -> Result<Self> {
        let path = given.canonicalize().context(format_args!("cannot read {}", given.display()))?;
        let git = Git(path.clone());
        if !git.text(&["rev-parse", "--show-prefix"])?.is_empty() {
            return Err(failed!(
                "{} is inside a clone but is not its top; name the top, or leave out git: to read the files as they lie",
                path.display()
            ));
        }
        let named = if path.ends_with(".git") { path.parent().unwrap_or(&path) } else { &path };
        let remote = git.text(&["config", "--get", "remote.origin.url"]).ok();
        let identity = Identity {
            default_name: named.file_name().unwrap_or(named.as_os_str()).to_string_lossy().into_owned(),
            origin: format!("git:{}", path.display()),
            repository: remote.as_deref().and_then(github_url),
            layout: Layout::of_checkout(timing_folder),
        };
        Ok(Self { identity, git })
    }
}

/// The https URL of a remote on GitHub, without any credentials that it was written with.
fn github_url(remote: &str) -> Option<String> {
    let url = match remote.strip_prefix("git@github.com:") {
        Some(path) => url::Url::parse(&format!("ssh://github.com/{path}")),
        None => url::Url::parse(remote),
    };
    let url = url.ok().filter(|url| url.host_str() == Some("github.com"))?;
    let (owner, repo) = github::split_name(url.path().trim_start_matches('/'))?;
    Some(format!("https://github.com/{owner}/{repo}"))
}

#[async_trait]
impl Source for LocalClone {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn list(&self, rev: Option<&str>, _known: &History) -> Result<Option<Listing>> {
        let git = &self.git;
        let wanted = rev.unwrap_or("HEAD");
        let tip = git
            .text(&["rev-parse", "--verify", "--end-of-options", &format!("{wanted}^{{commit}}")])
            .map_err(|_| failed!("{} has no commit {wanted:?}", git.0.display()))?;
        let lines =
            git.text(&["rev-list", "--timestamp", &tip, "--", &self.identity.layout.timing_folder])?;
        let commit = |line: &str| {
            let (seconds, id) = line.split_once(' ')?;
            let observed_at = DateTime::from_timestamp(seconds.parse().ok()?, 0).filter(is_plausible)?;
            Some(Commit { id: id.into(), is_in_git: true, observed_at })
        };
        let commits = lines
            .lines()
            .rev()
            .map(|line| commit(line).ok_or_else(|| failed!("impossible date in {line:?}")));
        let history = History {
            commits: commits.collect::<Result<_>>()?,
            is_shallow: git.text(&["rev-parse", "--is-shallow-repository"])? == "true",
        };
        let is_pinned = rev.is_some() || git.text(&["symbolic-ref", "--quiet", "HEAD"]).is_err();
        Ok(Some(Listing { history, is_pinned }))
    }

    async fn read(&self, commit: Option<&str>, sink: FileSink) -> Result<()> {
        let (git, layout) = (self.git.clone(), self.identity.layout.clone());
        let commit = commit.unwrap_or("HEAD").to_owned();
        tokio::task::spawn_blocking(move || read_commit(&git, &layout, &commit, &sink)).await?
    }
}

fn read_commit(git: &Git, layout: &Layout, commit: &str, sink: &FileSink) -> Result<()> {
    let tree =
        git.output(&["ls-tree", "-r", "-l", "-z", commit, "--", &layout.timing_folder, MODULE_FOLDER])?;
    let mut command = git.command(&["cat-file", "--batch"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut batch = command.spawn().context(CANNOT_RUN)?;
    let (Some(mut requests), Some(replies)) = (batch.stdin.take(), batch.stdout.take()) else {
        return Err(failed!("{CANNOT_RUN}"));
    };
    let mut replies = BufReader::new(replies);

    let mut send_all = || {
        for record in tree.split(|byte| *byte == 0) {
            let line = String::from_utf8_lossy(record);
            let Some((facts, path)) = line.split_once('\t') else { continue };
            let Some(kind) = layout.kind_of(path) else { continue };
            let [_mode, "blob", id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            if std::str::from_utf8(record).is_err() {
                return Err(failed!("the name of {path:?} is not UTF-8"));
            }
            let doing = format!("git cannot read {path}; is the clone partial or damaged?");
            let size: u64 = size.parse().map_err(|_| failed!("{doing}"))?;
            let bytes = (size <= kind.limit()).then(|| read_blob(&mut requests, &mut replies, id, size));
            let bytes = bytes.transpose().context(&doing)?.map(Into::into);
            if !super::send(sink, SourceFile { path: path.into(), kind, size, bytes, modified: None }) {
                break;
            }
        }
        Ok(())
    };
    let sent = send_all();
    drop((requests, replies));
    batch.wait().context(CANNOT_RUN)?;
    sent
}

fn read_blob(
    requests: &mut impl Write,
    replies: &mut BufReader<impl Read>,
    id: &str,
    size: u64,
) -> io::Result<Vec<u8>> {
    requests.write_all(format!("{id}\n").as_bytes())?;
    let mut header = String::new();
    replies.read_line(&mut header)?;
    if header != format!("{id} blob {size}\n") {
        return Err(io::Error::other(format!("it answered {:?}", header.trim_end())));
    }
    // A newline follows the content.
    let mut bytes = vec![0; size as usize + 1];
    replies.read_exact(&mut bytes)?;
    bytes.pop();
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::github_url;

    #[test]
    fn a_github_remote_is_cited_without_its_credentials() {
        for remote in
            ["git@github.com:o/r.git", "https://me:secret@github.com/o/r/", "ssh://git@github.com/o/r"]
        {
            assert_eq!(github_url(remote).as_deref(), Some("https://github.com/o/r"));
        }
        assert_eq!(github_url("https://github.com.example/o/r"), None);
        assert_eq!(github_url("/srv/clone"), None);
    }
}
