//! Groups changes that have one onset, direction and likely cause.

use std::collections::BTreeSet;

use super::{Change, Direction};
use crate::model::conditions::{Conditions, Difference};

/// An incident is over when this share of its series is back. A few are resized or too noisy to show it.
const RECOVERED_SHARE: f64 = 0.9;

#[derive(Clone, Debug)]
pub struct Incident {
    /// Unique within a source, and the same however many nights are added.
    pub key: String,
    /// Indices into the changes.
    pub changes: Vec<usize>,
    /// The sitting at which it began.
    pub onset: usize,
    /// The sitting that brought it to light.
    pub confirmed: usize,
    pub direction: Direction,
    /// The geometric mean of its changes' ratios.
    pub ratio: f64,
    /// The facts that changed at the onset in all of its series, once for each pair of values.
    pub cause: Vec<Difference>,
    pub recovered: bool,
}

/// An incident while changes are still joining it. Its first change decides which others fit.
struct Group<'a> {
    founder: &'a Change,
    members: Vec<usize>,
    series: BTreeSet<usize>,
    cause: BTreeSet<Difference>,
}

/// The incidents in the order in which they came to light. `times` has each sitting's time in seconds.
pub fn incidents(changes: &[Change], times: &[i64], conditions: &[Conditions]) -> Vec<Incident> {
    let time = |sitting: usize| times.get(sitting).copied().unwrap_or_default();
    // Within a sitting, the changes that know their onset best go first, and so found the incidents.
    let mut ordered: Vec<(usize, &Change)> = changes.iter().enumerate().collect();
    ordered.sort_by_key(|(_, one)| (one.confirmed, !one.pooled, one.onset.by.abs_diff(one.onset.after)));

    let mut groups: Vec<Group> = Vec::new();
    for (index, change) in ordered {
        let cause = changed_facts(conditions, change.conditions);
        let fitting = groups.iter_mut().filter(|group| group.admits(change, &cause));
        match fitting.max_by_key(|group| group.members.len()) {
            Some(group) => group.add(index, change, cause),
            None => {
                let series = BTreeSet::from([change.series]);
                groups.push(Group { founder: change, members: vec![index], series, cause });
            }
        }
    }

    let mut keys = BTreeSet::new();
    let finish = |group: Group| {
        let stem = format!("{} {:?}", time(group.founder.onset.likeliest), group.founder.direction());
        let key = (1..).map(|count| format!("{stem} {count}")).find(|key| keys.insert(key.clone()));
        group.into_incident(key.unwrap_or(stem), changes)
    };
    groups.into_iter().map(finish).collect()
}

impl Group<'_> {
    fn admits(&self, change: &Change, cause: &BTreeSet<Difference>) -> bool {
        let founder = self.founder;
        // Sittings are in time order, so this compares times, whichever hosts the sittings belong to.
        let overlaps = change.onset.after < founder.onset.by && founder.onset.after < change.onset.by;
        let same_kind = change.direction() == founder.direction() && change.gradual == founder.gradual;
        // A whole pool must sound its own alarm, and not slip into the incident of some lone series.
        let would_hide = change.pooled && !founder.pooled;
        overlaps && same_kind && !would_hide && self.shares(cause) && !self.series.contains(&change.series)
    }

    fn shares(&self, cause: &BTreeSet<Difference>) -> bool {
        self.cause.is_empty() && cause.is_empty() || cause.iter().any(|fact| names(&self.cause, fact))
    }

    fn add(&mut self, index: usize, change: &Change, mut cause: BTreeSet<Difference>) {
        self.members.push(index);
        self.series.insert(change.series);
        self.cause.retain(|fact| names(&cause, fact));
        cause.retain(|fact| names(&self.cause, fact));
        self.cause.extend(cause);
    }

    fn into_incident(mut self, key: String, changes: &[Change]) -> Incident {
        self.members.sort_unstable();
        let members = self.members.iter().map(|index| &changes[*index]);
        let count = self.members.len() as f64;
        let back = members.clone().filter(|change| change.recovered).count() as f64;
        Incident {
            key,
            onset: self.founder.onset.likeliest,
            confirmed: self.founder.confirmed,
            direction: self.founder.direction(),
            ratio: (members.map(|change| change.ratio().ln()).sum::<f64>() / count).exp(),
            cause: self.cause.into_iter().collect(),
            recovered: back >= RECOVERED_SHARE * count,
            changes: self.members,
        }
    }
}

fn names(cause: &BTreeSet<Difference>, fact: &Difference) -> bool {
    cause.iter().any(|other| other.fact == fact.fact)
}

fn changed_facts(conditions: &[Conditions], (old, new): (usize, usize)) -> BTreeSet<Difference> {
    let (Some(old), Some(new)) = (conditions.get(old), conditions.get(new)) else { return BTreeSet::new() };
    old.differences_to(new).into_iter().collect()
}
