//! Brings a source's history up to date, and stores the files of the revisions that the dataset lacks.

use std::collections::{HashMap, HashSet};

use super::error::RunError;
use super::lineage;
use super::update::SourceUpdate;
use crate::base::error::Result;
use crate::base::words::{count, short};
use crate::base::{time, words};
use crate::dataset::DataFile;
use crate::dataset::packer::Packer;
use crate::dataset::packs::RevisionFiles;
use crate::model::history::{Commit, History};
use crate::model::layout::FileKind;
use crate::source::{KnownHistory, Listing, Source};

/// A long backfill is committed in steps, so that a kill does not lose it all. The first has this many revisions, and
/// each later one as many as the source has by then, since a commit costs more the longer the history is.
const FIRST_STEP_REVISIONS: usize = 50;

#[derive(Default)]
pub struct Fetched {
    pub revisions: HashMap<String, RevisionFiles>,
    /// The files at the branch's newest commit, if that may have changed.
    pub tip: Option<RevisionFiles>,
    /// The id of that commit, if the source's state will stand for it.
    pub tip_commit: Option<String>,
    /// The new packs.
    pub packs: Vec<DataFile>,
}

impl SourceUpdate<'_> {
    pub(super) async fn fetch(&mut self, source: &dyn Source) -> Result<Fetched> {
        let known_tip = self
            .seen_tip
            .filter(|seen| seen.led_to(&self.state))
            .map(|seen| &*seen.commit);
        let known = KnownHistory {
            history: &self.state.history,
            tip: known_tip,
            linked_paths: &self.state.linked_paths,
        };
        let day = self.job.rev.as_deref().and_then(time::parse_day);
        let listing = source
            .list(self.job.rev.as_deref().filter(|_| day.is_none()), known)
            .await?;
        let head_files = self.head_files().await?;
        let mut packer = Packer::new(self.draft, head_files.as_ref());
        let fetched = match listing {
            Some(mut listing) => {
                if let Some(day) = day {
                    listing = lineage::by_the_end_of(day, listing)?;
                }
                self.state.linked_paths.clone_from(&listing.linked_paths);
                self.fetch_commits(source, &mut packer, listing, known_tip)
                    .await?
            }
            None => self.fetch_directory(source, &mut packer).await?,
        };
        Ok(Fetched {
            packs: packer.finish().await?,
            ..fetched
        })
    }

    pub(super) async fn head_files(&self) -> Result<Option<RevisionFiles>> {
        match self.state.head() {
            Some(head) => RevisionFiles::of_revision(self.draft.dataset(), head)
                .await
                .map(Some),
            None => Ok(None),
        }
    }

    async fn fetch_commits(
        &mut self,
        source: &dyn Source,
        packer: &mut Packer,
        mut listing: Listing,
        known_tip: Option<&str>,
    ) -> Result<Fetched> {
        let identity = source.identity();
        if listing.history.commits.is_empty() {
            return Err(RunError::NoTimingCommit {
                origin: identity.origin.clone(),
                folder: identity.layout.timing_folder.clone(),
            }
            .into());
        }
        if let Some(boundary) = lineage::unjoined_boundary(&self.state.history, &listing) {
            let timings = |files: RevisionFiles| {
                files.content_of(|kind| !matches!(kind, FileKind::Module | FileKind::Costs))
            };
            let files = packer.keep(source, Some(&boundary.id)).await?;
            let is_revision = Some(timings(files)) != self.head_files().await?.map(timings);
            listing.history = lineage::join(
                &self.state.history,
                &listing.history,
                &boundary.id,
                is_revision,
            );
        }
        let (history, asked) = lineage::follow(&self.state.history, &listing);
        if asked.is_empty() {
            return Err(RunError::BeforeShallowHistory.into());
        }

        let stored: HashSet<String> = self
            .state
            .revisions
            .iter()
            .map(|revision| revision.id.clone())
            .collect();
        let most = if self.options.latest_only {
            1
        } else {
            usize::MAX
        };
        let newest_first = asked.iter().rev().take(most);
        let is_wanted =
            |commit: &&Commit| !self.state.has_forgotten(commit) || history.head() == Some(commit);
        let mut missing: Vec<&Commit> = newest_first
            .filter(|commit| !stored.contains(&commit.id))
            .filter(is_wanted)
            .collect();
        let step = FIRST_STEP_REVISIONS.max(stored.len());
        if missing.len() > step && !self.options.dry_run {
            missing.drain(..missing.len() - step);
            self.report.has_more = true;
        }
        if !missing.is_empty() && self.state.declarations.repository.is_none() {
            self.state.own_url = source.own_url().await?;
        }
        let mut fetched = Fetched {
            revisions: self.fetch_each(source, packer, &missing).await?,
            ..Fetched::default()
        };

        let on_branch = history.ids();
        let known = self.state.history.commits.iter();
        let behind = known
            .filter(|commit| stored.contains(&commit.id) && !on_branch.contains(&*commit.id))
            .count();
        let is_shallow = asked.iter().any(|commit| commit.follows_a_gap);
        let notice = match self.off_branch_notice(source, &history).await {
            Some(notice) => Some(notice),
            None => history_notice(behind, is_shallow, !fetched.revisions.is_empty()),
        };
        self.report.notices.extend(notice);
        let has_moved = history.head().is_some_and(|head| {
            Some(head) != self.state.history.head() || !stored.contains(&head.id)
        });
        self.state.history = history;
        if self.report.has_more {
            return Ok(fetched);
        }
        self.refill(source, packer, &mut fetched).await?;

        // A pinned ancestor says nothing about the branch's tip.
        if known_tip == Some(&listing.tip) {
            fetched.tip_commit = Some(listing.tip);
        } else if has_moved || !listing.is_pinned {
            let is_stored = self
                .state
                .head()
                .is_some_and(|head| head.id == listing.tip && !head.lacks_files);
            fetched.tip = match fetched.revisions.get(&listing.tip) {
                Some(files) => Some(files.clone()),
                None if is_stored => self.head_files().await?,
                // The rate limit that stopped the older revisions would stop this too, and lose the newer.
                None if self.report.error.is_some() => return Ok(fetched),
                None => Some(packer.keep(source, Some(&listing.tip)).await?),
            };
            fetched.tip_commit = Some(listing.tip);
        }
        Ok(fetched)
    }

    /// For a `--rev` that makes a commit the head which the source's branch lacks, such as a pull request's.
    async fn off_branch_notice(&self, source: &dyn Source, history: &History) -> Option<String> {
        let rev = self
            .job
            .rev
            .as_deref()
            .filter(|rev| time::parse_day(rev).is_none())?;
        let new_head = history
            .head()
            .filter(|head| Some(*head) != self.state.history.head())?;
        let known = KnownHistory {
            history,
            tip: None,
            linked_paths: &self.state.linked_paths,
        };
        // A clone need not have a branch checked out, and then nothing can be said.
        let branch = source.list(None, known).await.ok()??;
        if branch.history.ids().contains(&*new_head.id) {
            return None;
        }
        let replaced = self
            .state
            .head()
            .map(|old| format!(" in place of {}", short(&old.id)));
        Some(format!(
            "{} is not on the source's branch. It becomes the head{}, so `runs`, `changes` and `export --new` take its \
             timings. `kernlake check {} --rev {}` judges them and commits nothing",
            short(&new_head.id),
            replaced.unwrap_or_default(),
            words::shell_word(&source.identity().origin),
            words::shell_word(rev),
        ))
    }

    /// A failure after the first leaves the rest for the next run.
    async fn fetch_each(
        &mut self,
        source: &dyn Source,
        packer: &mut Packer,
        newest_first: &[&Commit],
    ) -> Result<HashMap<String, RevisionFiles>> {
        let (mut fetched, progress) = (HashMap::new(), &self.options.progress);
        if !newest_first.is_empty() {
            let revisions = count(newest_first.len(), "revision");
            let doing = format!("{}: fetching {revisions}", self.report.name);
            progress.step(doing, newest_first.len());
        }
        for commit in newest_first {
            match packer.keep(source, Some(&commit.id)).await {
                Ok(files) => {
                    fetched.insert(commit.id.clone(), files);
                }
                Err(error) if fetched.is_empty() => return Err(error.at(short(&commit.id))),
                Err(error) => {
                    let left = count(newest_first.len() - fetched.len(), "revision");
                    let place = format!(
                        "{left} from {} back are left for the next run",
                        short(&commit.id)
                    );
                    self.report.error = Some(error.at(place));
                    break;
                }
            }
            progress.advance();
        }
        Ok(fetched)
    }

    /// Stores again the files that a repair found lost, as far as the source still has them.
    async fn refill(
        &mut self,
        source: &dyn Source,
        packer: &mut Packer,
        fetched: &mut Fetched,
    ) -> Result<()> {
        let newest_first = self.state.revisions.iter().rev();
        for revision in newest_first.filter(|revision| revision.lacks_files) {
            let lacking = RevisionFiles::of_revision(self.draft.dataset(), revision).await?;
            if packer.fill(&lacking).is_none()
                && revision.is_in_git
                && revision.on_head
                && let Err(error) = packer.keep(source, Some(&revision.id)).await
            {
                self.report.notices.push(format!(
                    "the lost files of {} could not be fetched: {error}",
                    short(&revision.id)
                ));
                break;
            }
            if let Some(files) = packer.fill(&lacking) {
                fetched.revisions.insert(revision.id.clone(), files);
            }
        }
        Ok(())
    }

    async fn fetch_directory(
        &mut self,
        source: &dyn Source,
        packer: &mut Packer,
    ) -> Result<Fetched> {
        self.options.progress.step(
            format!("{}: reading {}", self.report.name, source.identity().origin),
            1,
        );
        let files = packer.keep(source, None).await?;
        let content = files.content();
        let mut fetched = Fetched {
            tip: Some(files.clone()),
            ..Fetched::default()
        };
        self.refill(source, packer, &mut fetched).await?;
        let (history, asked) = (&self.state.history, self.job.observed_at);
        let newest = history
            .head()
            .and_then(|newest| self.state.revision(&newest.id));
        match newest.filter(|head| head.content == content) {
            Some(head) if asked.is_some_and(|asked| asked != head.observed_at) => {
                let date = words::moment(head.observed_at);
                self.report.notices.push(format!(
                    "the revision is dated {date}, since the files have not changed"
                ));
            }
            Some(_) => {}
            None => {
                let commit =
                    lineage::next_in_directory(history, content, asked, packer.newest_file);
                fetched.revisions.insert(commit.id.clone(), files);
                self.state.history.commits.push(commit);
            }
        }
        Ok(fetched)
    }
}

fn history_notice(left_behind: usize, is_shallow: bool, has_fetched: bool) -> Option<String> {
    if left_behind > 0 {
        let cause = if is_shallow {
            "the shallow clone does not reach"
        } else {
            "history was rewritten without"
        };
        return Some(format!(
            "{cause} {}; the dataset keeps what is off the branch, with `on_head` false",
            count(left_behind, "held revision")
        ));
    }
    let notice = "the clone is shallow, so when its runs were recorded is not known; `git fetch --unshallow` mends that";
    (is_shallow && has_fetched).then(|| notice.into())
}
