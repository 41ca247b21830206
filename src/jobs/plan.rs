//! Works out which of a source's revisions a run must derive, and under which declarations. It reads nothing.

use std::collections::{HashMap, HashSet};

use super::reapply::Corrected;
use crate::base::digest::Digest;
use crate::base::time;
use crate::dataset::{Counts, DataFile, Revision, SourceState};
use crate::derive::RULES_VERSION;
use crate::model::declarations::Declarations;
use crate::model::history::Commit;

pub struct Step<'a> {
    pub commit: Commit,
    pub seq: u64,
    pub on_head: bool,
    /// The revision as the dataset has it.
    pub stored: Option<&'a Revision>,
    /// The revision whose declarations it takes, or `None` for today's.
    pub declared_as: Option<&'a Revision>,
    /// Set where `--reapply`'s flags correct those.
    pub corrected: Option<&'a Declarations>,
    pub is_reapplied: bool,
    pub declarations: Digest,
    pub keeps_format_1_conditions: bool,
    /// A fingerprint of all that its rows depend on. The commit's id stands for the files.
    pub recipe: Digest,
    is_fetched: bool,
}

impl Step<'_> {
    /// Whether it is stored, and need not be derived again.
    pub fn is_unchanged(&self) -> bool {
        self.stored
            .is_some_and(|stored| stored.recipe == self.recipe)
            && !self.is_fetched
    }

    /// The stored revision in its new place, if it is unchanged.
    pub fn unchanged(&self) -> Option<Revision> {
        let stored = self.stored.filter(|_| self.is_unchanged())?;
        Some(Revision {
            seq: self.seq,
            on_head: self.on_head,
            ..stored.clone()
        })
    }

    /// Its place in the dataset is still to be set.
    pub fn revision(&self, content: Digest, counts: Counts) -> Revision {
        Revision {
            id: self.commit.id.clone(),
            is_in_git: self.commit.is_in_git,
            seq: self.seq,
            parents: self.commit.parents.clone(),
            follows_a_gap: self.commit.follows_a_gap,
            reverts: self.commit.reverts.clone(),
            originals: Vec::new(),
            former_head: None,
            draws_on: Vec::new(),
            is_squash: false,
            on_head: self.on_head,
            observed_at: self.commit.observed_at,
            ingested_at: self
                .stored
                .map_or_else(time::now, |stored| stored.ingested_at),
            content,
            declarations: self.declarations,
            keeps_format_1_conditions: self.keeps_format_1_conditions,
            lacks_files: false,
            recipe: self.recipe,
            counts,
            partition: DataFile::default(),
            contents: None,
            cites_commit: false,
        }
    }
}

/// A step for each revision that is stored or was fetched, each after its parents.
pub fn plan<'a>(
    state: &'a SourceState,
    is_fetched: impl Fn(&str) -> bool,
    reapplied: Option<&'a Corrected>,
) -> Vec<Step<'a>> {
    let stored: HashMap<&str, &Revision> = state
        .revisions
        .iter()
        .map(|revision| (&*revision.id, revision))
        .collect();
    let (today, backfilled) = (
        Digest::of_value(&state.declarations_today()),
        nearest_stored(state, &stored),
    );
    let shared_ids = (!state.shared_ids.is_empty()).then(|| Digest::of_value(&state.shared_ids));
    let (mut recipes, mut steps) = (state.absent_recipes.clone(), Vec::new());
    for (commit, seq, on_head) in in_order(state) {
        let own = stored.get(&*commit.id).copied();
        let reapplied = reapplied.filter(|reapplied| match own {
            Some(own) => reapplied.span.contains(own),
            None => reapplied.span.contains_place(Some(seq), commit.observed_at),
        });
        let is_reapplied = reapplied.is_some();
        let nearest = own.or(backfilled.get(&*commit.id).copied());
        let corrected =
            reapplied.and_then(|reapplied| reapplied.declarations.get(&nearest?.declarations));
        let declared_as = nearest.filter(|_| !is_reapplied);
        let declarations = match (corrected, declared_as) {
            (Some(corrected), _) => Digest::of_value(corrected),
            (None, Some(revision)) => revision.declarations,
            (None, None) => today,
        };
        let keeps_format_1_conditions =
            !is_reapplied && own.is_some_and(|own| own.keeps_format_1_conditions);

        // Recipes chain through commits that are not stored, as a file can be restored from any ancestor.
        let is_fetched = is_fetched(&commit.id);
        let is_present = own.is_some() || is_fetched;
        let parents: Vec<_> = commit
            .parents
            .iter()
            .map(|parent| recipes.get(parent))
            .collect();
        let own_part =
            is_present.then_some((RULES_VERSION, declarations, keeps_format_1_conditions));
        let fixed = match own {
            Some(own) => own.lacks_files.then_some(own.recipe),
            None => state.absent_recipes.get(&commit.id).copied(),
        };
        let recipe = fixed
            .filter(|_| !is_fetched)
            .unwrap_or_else(|| match shared_ids {
                Some(shared_ids) => Digest::of_value(&(&commit, parents, own_part, shared_ids)),
                None => Digest::of_value(&(&commit, parents, own_part)),
            });
        recipes.insert(commit.id.clone(), recipe);
        if is_present {
            steps.push(Step {
                commit,
                seq,
                on_head,
                stored: own,
                declared_as,
                corrected,
                is_reapplied,
                declarations,
                keeps_format_1_conditions,
                recipe,
                is_fetched,
            });
        }
    }
    steps
}

/// The head's history and the stored revisions that are off it. Each has its `seq`, and whether it is on the head.
///
/// Those that are off it come as early as they can, and so before the commits that rewrote them.
fn in_order(state: &SourceState) -> Vec<(Commit, u64, bool)> {
    let mut on_head = state.history.ids();
    let mut off_head = Vec::from_iter(&state.revisions);
    off_head.retain(|revision| !on_head.contains(&*revision.id));
    off_head.sort_by_key(|revision| (revision.seq, revision.ingested_at));
    let mut waiting = HashSet::<_>::from_iter(off_head.iter().map(|revision| &revision.id));
    let mut order = Vec::new();
    let mut commits = state.history.commits.iter().zip(1..);
    loop {
        while let Some(ready) = off_head.iter().position(|revision| {
            // It is derived from what it rewrote, too.
            let rewritten = revision.originals.iter().chain(&revision.former_head);
            let mut earlier = revision.parents.iter().chain(rewritten);
            !earlier.any(|id| waiting.contains(id))
                && !revision.parents.iter().any(|id| on_head.contains(&**id))
        }) {
            let revision = off_head.remove(ready);
            waiting.remove(&revision.id);
            order.push((revision.commit(), revision.seq, false));
        }
        let Some((commit, seq)) = commits.next() else {
            break;
        };
        on_head.remove(&*commit.id);
        order.push((commit.clone(), seq, true));
    }
    order.extend(
        off_head
            .into_iter()
            .map(|revision| (revision.commit(), revision.seq, false)),
    );
    order
}

/// For each commit that has one, its nearest descendant in the dataset. What was declared for that
/// is nearer the truth than what is declared today.
fn nearest_stored<'a>(
    state: &'a SourceState,
    stored: &HashMap<&str, &'a Revision>,
) -> HashMap<&'a str, &'a Revision> {
    let mut nearest = HashMap::new();
    for commit in state.history.commits.iter().rev() {
        if let Some(revision) = stored
            .get(&*commit.id)
            .or(nearest.get(&*commit.id))
            .copied()
        {
            nearest.extend(commit.parents.iter().map(|parent| (&**parent, revision)));
        }
    }
    nearest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::reapply::Reapply;

    /// A line of commits `a`, `b`, `c` and `d`, of which some were ingested under no declarations.
    fn after_ingesting(ids: &str) -> SourceState {
        let mut state = SourceState::default();
        for id in "abcd".chars() {
            let parents = Vec::from_iter(state.history.head().map(|parent| parent.id.clone()));
            state.history.commits.push(Commit {
                id: id.into(),
                parents,
                ..Commit::default()
            });
        }
        let digest = Digest::of("");
        let revision = |step: Step<'_>| step.revision(digest, Counts::default());
        state.revisions = plan(&state, |id| ids.contains(id), None)
            .into_iter()
            .map(revision)
            .collect();
        state
    }

    /// The commits to derive, with a star for those under today's declarations.
    fn work(state: &SourceState, fetched: &str, reapplied: Option<&str>) -> String {
        let only = |id: &str| Reapply {
            since: Some(id.into()),
            until: Some(id.into()),
            host: None,
            fill_in: false,
        };
        let reapplied = reapplied.map(|id| Corrected {
            span: only(id).span(state).unwrap(),
            declarations: HashMap::new(),
        });
        let steps = plan(state, |id| fetched.contains(id), reapplied.as_ref())
            .into_iter()
            .filter(|step| !step.is_unchanged());
        steps
            .map(|step| step.commit.id + if step.declared_as.is_none() { "*" } else { "" })
            .collect()
    }

    #[test]
    fn only_what_is_new_or_comes_after_a_change_is_derived() {
        let mut state = after_ingesting("abc");
        state.declarations.conditions.driver = Some("570".into());
        assert_eq!(work(&state, "", None), "");
        assert_eq!(work(&state, "d", None), "d*");
        assert_eq!(work(&state, "", Some("b")), "b*c");
        assert_eq!(work(&after_ingesting("c"), "ad", None), "acd*");
    }
}
