//! The commits of a local clone, read through git's plumbing commands.

mod command;
mod reader;
mod servers;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::DateTime;
use tokio::sync::Mutex;

use self::command::Git;
use self::reader::{Reader, select_files};
use super::error::SourceError;
use super::github;
use super::interface::{FileSink, Identity, KnownHistory, Listing, Sent, Source};
use crate::base::error::{Context, Result};
use crate::base::paths::last_component;
use crate::base::time::is_plausible;
use crate::manifest::UPSTREAM;
use crate::model::history::{Commit, History};
use crate::model::layout::Layout;

pub struct LocalClone {
    identity: Identity,
    git: Git,
    /// Kept for as long as it has met no error.
    reader: Arc<Mutex<Option<Reader>>>,
}

impl LocalClone {
    pub fn open(given: &Path, timing_folder: &str) -> Result<Self> {
        let path = given
            .canonicalize()
            .context(format_args!("cannot read {}", given.display()))?;
        let git = Git(path.clone());
        if !git.text(&["rev-parse", "--show-prefix"])?.is_empty() {
            return Err(SourceError::NotTopOfClone { path }.into());
        }
        let named = if path.ends_with(".git") {
            path.parent().unwrap_or(&path)
        } else {
            &path
        };
        let remote = git.text(&["config", "--get", "remote.origin.url"]).ok();
        let identity = Identity {
            default_name: last_component(named),
            origin: format!("git:{}", path.display()),
            repository: remote.as_deref().and_then(github_url),
            layout: Layout::of_checkout(timing_folder),
        };
        Ok(Self {
            identity,
            git,
            reader: Arc::default(),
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
    let name = github::repository_name(url.path().trim_start_matches('/'))?;
    let url = format!("https://github.com/{name}");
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

    async fn list(&self, rev: Option<&str>, known: KnownHistory<'_>) -> Result<Option<Listing>> {
        let git = &self.git;
        let wanted = rev.unwrap_or("HEAD");
        let tip = git
            .text(&[
                "rev-parse",
                "--verify",
                "--end-of-options",
                &format!("{wanted}^{{commit}}"),
            ])
            .map_err(|_| SourceError::NoSuchCommit {
                clone: git.0.clone(),
                wanted: wanted.into(),
            })?;
        let layout = &self.identity.layout;
        let mut linked_paths = known.linked_paths.clone();
        linked_paths.extend(select_files(git, layout, &tip)?.0.linked_paths);
        // By default git would hide the side of a merge whose files lost, though its timings were taken.
        let mut rev_list = vec![
            "rev-list",
            "--simplify-merges",
            "--timestamp",
            "--parents",
            &tip,
            "--",
            &layout.timing_folder,
        ];
        rev_list.extend(linked_paths.iter().map(String::as_str));
        let mut reverts = git.reverts(&tip)?;
        let mut commits = Vec::new();
        for line in git.text(&rev_list)?.lines() {
            let mut commit = listed_commit(line)
                .ok_or_else(|| SourceError::ImpossibleDate { line: line.into() })?;
            commit.follows_a_gap = commit.parents.is_empty() && git.is_cut_off_below(&commit.id)?;
            commit.reverts = reverts.remove(&commit.id);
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
            linked_paths,
        }))
    }

    async fn read(
        &self,
        commit: Option<&str>,
        since: Option<&str>,
        sink: FileSink,
    ) -> Result<Sent> {
        let (git, layout) = (self.git.clone(), self.identity.layout.clone());
        let commit = commit.unwrap_or("HEAD").to_owned();
        let since = since.map(str::to_owned);
        let mut kept = self.reader.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || {
            let mut reader = kept.take().map_or_else(|| Reader::start(git, layout), Ok)?;
            let sent = reader.read(&commit, since.as_deref(), &sink)?;
            *kept = Some(reader);
            Ok(sent)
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
