//! Groups changes that have one onset, direction and likely cause.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use super::types::{Change, Direction};
use crate::base::numbers::geometric_mean;
use crate::model::conditions::Difference;

/// Something that changed at an onset.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Condition(Difference),
    Edit,
    Rename,
}

impl Cause {
    /// Two hosts that go from different drivers to one share a cause.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Condition(own), Self::Condition(other)) => own.fact == other.fact,
            _ => self == other,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition(difference) => difference.fmt(f),
            Self::Edit => f.write_str("an edit to the module"),
            Self::Rename => f.write_str("a rename"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Incident {
    /// Unique within a source, and the same however many nights are added.
    pub key: String,
    /// Indices into the changes.
    pub changes: Vec<usize>,
    /// The same for the steps back from it.
    pub returns: Vec<usize>,
    /// The sitting at which it began.
    pub onset: usize,
    /// The sitting that brought it to light.
    pub confirmed: usize,
    pub direction: Direction,
    /// The geometric mean of its changes' ratios.
    pub ratio: f64,
    /// What changed at the onset in all of its series.
    pub cause: Vec<Cause>,
}

impl Incident {
    /// The key that it would have with an onset at another time.
    pub fn key_at(&self, time: i64) -> String {
        let (_, rest) = self.key.split_once(' ').unwrap_or_default();
        format!("{time} {rest}")
    }
}

/// An incident while changes are still joining it. Its first change decides which others fit.
struct Group<'a> {
    founder: &'a Change,
    members: Vec<usize>,
    series: BTreeSet<usize>,
    cause: BTreeSet<Cause>,
}

/// The incidents in the order in which they came to light.
///
/// `changes` are by series and then by time, and `times` has each sitting's time in seconds.
pub fn incidents(
    changes: &[Change],
    times: &[i64],
    cause_of: impl Fn(&Change) -> BTreeSet<Cause>,
) -> Vec<Incident> {
    let time = |sitting: usize| times.get(sitting).copied().unwrap_or_default();
    // Within a sitting, the changes that know their onset best go first, and so found the incidents.
    let mut ordered: Vec<(usize, &Change)> = changes
        .iter()
        .enumerate()
        .filter(|(_, one)| one.undoes.is_none())
        .collect();
    ordered.sort_by_key(|(_, one)| {
        (
            one.confirmed,
            !one.pooled,
            one.onset.by.abs_diff(one.onset.after),
        )
    });

    let mut groups: Vec<Group> = Vec::new();
    for (index, change) in ordered {
        let cause = cause_of(change);
        let fitting = groups
            .iter_mut()
            .filter(|group| group.admits(change, &cause));
        match fitting.max_by_key(|group| group.members.len()) {
            Some(group) => group.add(index, change, cause),
            None => {
                let series = BTreeSet::from([change.series]);
                groups.push(Group {
                    founder: change,
                    members: vec![index],
                    series,
                    cause,
                });
            }
        }
    }

    let mut begun: HashMap<String, usize> = HashMap::new();
    let mut incidents = Vec::new();
    for group in groups {
        let founder = group.founder;
        let stem = format!(
            "{} {:?}",
            time(founder.onset.likeliest),
            founder.direction()
        );
        let count = begun.entry(stem.clone()).or_default();
        *count += 1;
        incidents.push(group.into_incident(format!("{stem} {count}"), changes));
    }
    incidents
}

impl Group<'_> {
    fn admits(&self, change: &Change, cause: &BTreeSet<Cause>) -> bool {
        let founder = self.founder;
        // Sittings are in time order, so this compares times, whichever hosts the sittings belong to.
        let overlaps =
            change.onset.after < founder.onset.by && founder.onset.after < change.onset.by;
        let same_kind =
            change.direction() == founder.direction() && change.gradual == founder.gradual;
        // A whole pool must sound its own alarm, and not slip into the incident of some lone series.
        let would_hide = change.pooled && !founder.pooled;
        overlaps
            && same_kind
            && !would_hide
            && self.shares(cause)
            && !self.series.contains(&change.series)
    }

    fn shares(&self, cause: &BTreeSet<Cause>) -> bool {
        self.cause.is_empty() && cause.is_empty()
            || cause.iter().any(|fact| names(&self.cause, fact))
    }

    fn add(&mut self, index: usize, change: &Change, mut cause: BTreeSet<Cause>) {
        self.members.push(index);
        self.series.insert(change.series);
        self.cause.retain(|fact| names(&cause, fact));
        cause.retain(|fact| names(&self.cause, fact));
        self.cause.extend(cause);
    }

    fn into_incident(mut self, key: String, changes: &[Change]) -> Incident {
        self.members.sort_unstable();
        let mut returns = Vec::new();
        for member in &self.members {
            let Change { series, point, .. } = changes[*member];
            let later = (*member..changes.len()).take_while(|at| changes[*at].series == series);
            returns.extend(later.filter(|at| changes[*at].undoes == Some(point)));
        }
        let members = self.members.iter().map(|index| &changes[*index]);
        Incident {
            key,
            onset: self.founder.onset.likeliest,
            confirmed: self.founder.confirmed,
            direction: self.founder.direction(),
            ratio: geometric_mean(members.map(Change::ratio)).unwrap_or(1.0),
            cause: self.cause.into_iter().collect(),
            returns,
            changes: self.members,
        }
    }
}

fn names(causes: &BTreeSet<Cause>, cause: &Cause) -> bool {
    causes.iter().any(|other| other.is_like(cause))
}
