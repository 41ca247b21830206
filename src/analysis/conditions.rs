//! How the conditions differ between the two sides of a comparison.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::words;
use crate::dataset::Revision;
use crate::engine::{Engine, Query, Relation, query};
use crate::model::conditions::{Conditions, Difference};
use crate::tables::Table;

const PAIR_CONDITIONS: Query<Sides> = query!("commands/pair_conditions");

#[derive(Deserialize)]
struct Sides {
    host: String,
    old_side: Conditions,
    new_side: Conditions,
    runs: u64,
}

#[derive(Debug, Serialize)]
pub struct ChangedCondition {
    #[serde(flatten)]
    pub difference: Difference,
    pub hosts: BTreeSet<String>,
    pub runs: u64,
}

impl ChangedCondition {
    pub fn warning(&self) -> Option<String> {
        let Difference { fact, old, new } = &self.difference;
        let (old, new, pairs) = (
            old.as_ref()?,
            new.as_ref()?,
            words::count(self.runs, "pair"),
        );
        let warning = format!(
            "the two sides were timed in different ways: {fact} is {old} against {new}, in {pairs}"
        );
        self.difference.is_of_protocol().then_some(warning)
    }
}

/// The two sides' runs lie in `revisions`. `pairs` has `old_id`, `new_id` and `verdict`.
pub async fn between(
    engine: &Engine,
    pairs: &Relation,
    revisions: &[&Revision],
    old_runs: &Relation,
    new_runs: &Relation,
) -> Result<Vec<ChangedCondition>> {
    let environments = engine.distinct_at(Table::Environments, revisions).await?;
    let query = engine
        .query(&PAIR_CONDITIONS)
        .with("pairs", pairs)
        .with("old_runs", old_runs)
        .with("new_runs", new_runs)
        .with("environments", &environments);
    let mut changed: BTreeMap<Difference, ChangedCondition> = BTreeMap::new();
    for sides in query.rows().await? {
        for difference in sides.old_side.differences_to(&sides.new_side) {
            let condition = changed
                .entry(difference.clone())
                .or_insert_with(|| ChangedCondition {
                    difference,
                    hosts: BTreeSet::new(),
                    runs: 0,
                });
            condition.hosts.insert(sides.host.clone());
            condition.runs += sides.runs;
        }
    }
    Ok(changed.into_values().collect())
}
