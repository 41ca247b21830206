//! Decides where a source's head stands after a new listing of its history.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};

use crate::base::digest::Digest;
use crate::model::history::{Commit, History};
use crate::source::Listing;

/// The history that the source now has, and the commits of it that were asked for, oldest first.
pub fn follow(known: &History, listing: Listing) -> (History, Vec<Commit>) {
    let Listing { history: listed, is_pinned } = listing;
    let positions: HashMap<&str, usize> =
        known.commits.iter().enumerate().map(|(at, commit)| (&*commit.id, at)).collect();

    if is_pinned && listed.commits.last().is_some_and(|newest| positions.contains_key(&*newest.id)) {
        // An ancestor of the head never moves it.
        let asked = listed.commits.into_iter().filter(|commit| positions.contains_key(&*commit.id));
        return (known.clone(), asked.collect());
    }
    if let (true, Some(oldest_known), Some(newest)) =
        (is_pinned && known.is_shallow, known.commits.first(), listed.commits.last())
        && newest.observed_at < oldest_known.observed_at
    {
        // It lies beyond what a shallow clone showed, and a plain run will find how the two join.
        return (known.clone(), Vec::new());
    }
    // A shallow clone's first commit only seems to add every file, so what is known before it counts.
    let joint =
        listed.commits.iter().enumerate().find_map(|(at, commit)| Some((at, *positions.get(&*commit.id)?)));
    match joint.filter(|_| listed.is_shallow) {
        Some((at, known_at)) => {
            let commits = [&known.commits[..known_at], &listed.commits[at..]].concat();
            (History { commits, is_shallow: known.is_shallow }, listed.commits[at..].to_vec())
        }
        None => (listed.clone(), listed.commits),
    }
}

/// A directory's next revision. Its id covers its parent's, so going back is a new revision too.
pub fn next_in_directory(known: &History, content: Digest, observed_at: DateTime<Utc>) -> Commit {
    let parent = known.commits.last();
    Commit {
        id: Digest::of_value(&(content, parent.map(|parent| &parent.id))).hex(),
        is_in_git: false,
        observed_at: parent.map_or(observed_at, |parent| observed_at.max(parent.observed_at)),
    }
}

/// The commits of `before` that `after` no longer has.
pub fn left_behind<'a>(before: &'a History, after: &History) -> impl Iterator<Item = &'a Commit> {
    let kept: HashSet<String> = after.commits.iter().map(|commit| commit.id.clone()).collect();
    before.commits.iter().filter(move |commit| !kept.contains(&commit.id))
}
