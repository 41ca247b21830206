//! The revisions that a source's series run through, and their order.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, TimeDelta, Utc};

use crate::dataset::{Revision, SourceState};

/// A date that is further than this ahead of its ingest is wrong.
const CLOCK_SLACK: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Copy)]
pub struct Sitting<'a> {
    pub revision: &'a Revision,
    /// Its date as far as that is credible, and never before an ancestor's: a host's clock may be wrong.
    pub at: DateTime<Utc>,
}

/// Each comes after its ancestors, and otherwise by date.
pub fn in_order(state: &SourceState) -> Vec<Sitting<'_>> {
    let held: HashMap<&str, &Revision> = state
        .revisions
        .iter()
        .map(|revision| (&*revision.id, revision))
        .collect();
    let mut dates_of_children: HashMap<&str, Vec<DateTime<Utc>>> = HashMap::new();
    for child in state.revisions.iter().filter(|revision| revision.on_head) {
        for parent in &child.parents {
            dates_of_children
                .entry(parent.as_str())
                .or_default()
                .push(child.observed_at);
        }
    }
    let on_head = state.revisions.iter().filter(|revision| revision.on_head);
    let mut pending: Vec<(&Revision, bool)> = state
        .squashed()
        .into_iter()
        .chain(on_head)
        .map(|one| (one, false))
        .collect();

    // A revision's originals count as its ancestors, so a series goes on through a rewrite.
    let (mut entered, mut places) = (
        HashSet::new(),
        HashMap::<&str, (DateTime<Utc>, usize)>::new(),
    );
    while let Some((revision, are_ancestors_placed)) = pending.pop() {
        let ancestors = revision
            .parents
            .iter()
            .chain(&revision.originals)
            .filter_map(|id| held.get(&**id));
        if are_ancestors_placed {
            let (mut latest, mut depth): (Option<Sitting<'_>>, usize) = (None, 0);
            for earlier in ancestors {
                let Some(&(at, earlier_depth)) = places.get(&*earlier.id) else {
                    continue;
                };
                depth = depth.max(earlier_depth + 1);
                if latest.is_none_or(|latest| latest.at < at) {
                    latest = Some(Sitting {
                        revision: earlier,
                        at,
                    });
                }
            }
            let next = dates_of_children.get(&*revision.id);
            let at = credible_date(revision, latest, next.map_or(&[][..], Vec::as_slice));
            places.insert(&revision.id, (at, depth));
        } else if entered.insert(&revision.id) {
            pending.push((revision, true));
            pending.extend(ancestors.map(|earlier| (*earlier, false)));
        }
    }
    let mut ordered: Vec<_> = places
        .into_iter()
        .map(|(id, place)| (place, held[id]))
        .collect();
    ordered.sort_by_key(|(place, revision)| (*place, revision.on_head, revision.seq, &revision.id));
    ordered
        .into_iter()
        .map(|((at, _), revision)| Sitting { revision, at })
        .collect()
}

/// `before` is its latest ancestor, and `next` has its children's dates. All its descendants would inherit a date
/// that is too late, and time would stand still for them.
fn credible_date(
    revision: &Revision,
    before: Option<Sitting<'_>>,
    next: &[DateTime<Utc>],
) -> DateTime<Utc> {
    let Some(before) = before else {
        return revision.observed_at.min(revision.ingested_at + CLOCK_SLACK);
    };
    let mut at = revision.observed_at;
    if at > revision.ingested_at + CLOCK_SLACK {
        at = before.at + (revision.ingested_at - before.revision.ingested_at);
    }
    for date in next {
        // Where a child is also earlier than the ancestor, it is the child's clock that is wrong.
        if *date >= before.at {
            at = at.min(*date);
        }
    }
    at.max(before.at)
}
