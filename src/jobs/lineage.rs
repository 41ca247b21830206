//! Decides where a source's head stands after a new listing of its history.

use chrono::{DateTime, NaiveDate, Utc};

use super::error::RunError;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::time;
use crate::model::history::{Commit, DateFault, History};
use crate::source::Listing;

/// The history that the source now has, and the commits of it that were asked for, oldest first.
pub fn follow(known: &History, listing: &Listing) -> (History, Vec<Commit>) {
    let (listed, known_ids) = (&listing.history, known.ids());
    let Some(newest) = listed.head() else {
        return (known.clone(), Vec::new());
    };
    if listing.is_pinned && known_ids.contains(&*newest.id) {
        // An ancestor of the head never moves it.
        let asked = listed
            .commits
            .iter()
            .filter(|commit| known_ids.contains(&*commit.id));
        return (known.clone(), asked.cloned().collect());
    }
    let oldest_known = known.commits.first().filter(|oldest| oldest.follows_a_gap);
    if listing.is_pinned
        && oldest_known.is_some_and(|oldest| newest.observed_at < oldest.observed_at)
    {
        // It lies beyond what a shallow clone showed, and a plain run will find how the two join.
        return (known.clone(), Vec::new());
    }
    if !listed.commits.iter().any(|commit| commit.follows_a_gap) {
        return (listed.clone(), listed.commits.clone());
    }
    // A shallow clone shows only a part, so what is already known of a commit counts.
    let history = History {
        has_guessed_parents: known.has_guessed_parents,
        ..History::ending_at(&newest.id, listed.commits.iter().chain(&known.commits))
    };
    let listed_ids = listed.ids();
    let asked = history
        .commits
        .iter()
        .filter(|commit| listed_ids.contains(&*commit.id))
        .cloned()
        .collect();
    (history, asked)
}

/// The listing that `--rev DATE` asks for.
pub fn by_the_end_of(day: NaiveDate, listing: Listing) -> Result<Listing> {
    let listed = &listing.history;
    let by_then = listed
        .commits
        .iter()
        .filter(|commit| commit.observed_at.date_naive() <= day);
    let newest = by_then
        .max_by_key(|commit| commit.observed_at)
        .ok_or(RunError::NoRevisionUntil { day })?;
    Ok(Listing {
        history: History::ending_at(&newest.id, &listed.commits),
        is_pinned: true,
        tip: newest.id.clone(),
        ..listing
    })
}

/// The oldest commit of a shallow clone, if nothing joins it to the known head although it is newer.
pub fn unjoined_boundary<'a>(known: &History, listing: &'a Listing) -> Option<&'a Commit> {
    let (head, known_ids) = (known.head()?, known.ids());
    let commits = &listing.history.commits;
    let is_joined = commits.iter().any(|commit| known_ids.contains(&*commit.id));
    commits.iter().rfind(|commit| {
        !is_joined && commit.follows_a_gap && commit.observed_at >= head.observed_at
    })
}

/// Takes the boundary for a descendant of the known head. With the head's timing files it is no revision.
pub fn join(known: &History, listed: &History, boundary: &str, is_revision: bool) -> History {
    let (Some(head), Some(newest)) = (known.head(), listed.head()) else {
        return listed.clone();
    };
    let mut commits = listed.commits.clone();
    for commit in &mut commits {
        if commit.id == boundary {
            commit.parents = vec![head.id.clone()];
        }
        for parent in commit
            .parents
            .iter_mut()
            .filter(|parent| *parent == boundary && !is_revision)
        {
            parent.clone_from(&head.id);
        }
    }
    let newest = if newest.id == boundary && !is_revision {
        &head.id
    } else {
        &newest.id
    };
    History::ending_at(newest, commits.iter().chain(&known.commits))
}

/// A directory's next revision. Its id covers its parent's, so going back is a new revision too.
pub fn next_in_directory(
    known: &History,
    content: Digest,
    asked: Option<DateTime<Utc>>,
    newest_file: Option<DateTime<Utc>>,
) -> Commit {
    let now = time::now();
    // A file server's clock is often a little ahead.
    let is_future = |date: &DateTime<Utc>| *date > now + chrono::TimeDelta::minutes(5);
    let parent = known.head();
    let wanted = asked.unwrap_or(newest_file.unwrap_or(now).min(now));
    let earliest = parent
        .map(|parent| parent.observed_at)
        .filter(|date| asked.is_some() || !is_future(date));
    let observed_at = wanted.max(earliest.unwrap_or(wanted));
    Commit {
        id: Digest::of_value(&(content, parent.map(|parent| &parent.id))).hex(),
        is_in_git: false,
        observed_at,
        parents: Vec::from_iter(parent.map(|parent| parent.id.clone())),
        follows_a_gap: parent.is_none(),
        reverts: None,
        date_fault: match asked {
            Some(asked) => (asked < observed_at).then_some(DateFault::BeforeParent(asked)),
            None => newest_file.filter(is_future).map(DateFault::InTheFuture),
        },
    }
}
