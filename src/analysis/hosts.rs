//! Ranks every host, each at its newest revision, on the problems that it shares with the others.
//!
//! Only times of the same module in the same precision compare. So hosts are put into groups, the host with the
//! most problems first, and each group is ranked on the problems that all its hosts have. A host starts a new group
//! if joining would cost a group too many of those.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::compare::Scope;
use super::efficiency::median_share;
use super::{renames, unknown_precision};
use crate::base::error::{Error, Result};
use crate::base::numbers::geometric_mean;
use crate::dataset::select;
use crate::engine::catalog::{EFFICIENCY, NEWEST_HOSTS};
use crate::engine::{Engine, Query, query};

const HOST_TIMINGS: Query<HostTiming> = query!("commands/host_timings");
/// A host that would leave the others under a fifth of their problems is ranked apart.
const MOST_SHRINKING: usize = 5;

#[derive(Debug, thiserror::Error)]
enum RankError {
    #[error(
        "no host has a passed run{} in the mode {mode:?}; the `coverage` view shows what they have",
        .level.as_ref().map(|level| format!(" of {level}")).unwrap_or_default()
    )]
    NoRuns { level: Option<String>, mode: String },
    #[error(
        "hosts cannot be ranked without their modules; run their source again with --problems DIR"
    )]
    NoModules,
}

impl From<RankError> for Error {
    fn from(error: RankError) -> Self {
        Self::failed(error)
    }
}

#[derive(Deserialize)]
struct HostTiming {
    source: String,
    host: String,
    precision_key: String,
    gpu_key: Option<String>,
    has_precision: bool,
    has_module: bool,
    problem_key: String,
    mean_ms: f64,
    recorded_at: Option<DateTime<Utc>>,
    share_of_peak: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    NoRuns,
    UnknownPrecision,
    NoModule,
}

#[derive(Serialize)]
pub struct RankedHost {
    /// From 1. Only the hosts of one group compare.
    pub group: usize,
    pub rank: usize,
    pub source: String,
    pub host: String,
    pub hardware: BTreeSet<String>,
    pub precision: String,
    pub observed_at: DateTime<Utc>,
    /// Of its newest timing that counts, where that is known.
    pub recorded_at: Option<DateTime<Utc>>,
    /// How many its group shares.
    pub problems: usize,
    pub geomean_ms: f64,
    /// Its `geomean_ms` over that of the group's fastest.
    pub time_ratio: f64,
    /// The median.
    pub share_of_peak: Option<f64>,
}

#[derive(Serialize)]
pub struct Ranking {
    pub mode: String,
    pub level: Option<String>,
    pub hosts: Vec<RankedHost>,
    pub left_out: BTreeMap<LeftOut, Vec<String>>,
}

/// One host in one precision.
struct Entrant<'a> {
    first: &'a HostTiming,
    observed_at: DateTime<Utc>,
    by_problem: HashMap<&'a str, &'a HostTiming>,
}

struct Group<'a> {
    entrants: Vec<Entrant<'a>>,
    shared: BTreeSet<&'a str>,
}

pub async fn rank(engine: &Engine, scope: Scope<'_>) -> Result<Ranking> {
    let runs = engine
        .paired(&engine.relation("newest_runs").await?)
        .await?;
    let efficiency = engine
        .query(&EFFICIENCY)
        .with("paired_runs", &runs)
        .view()
        .await?;
    let query = engine
        .query(&HOST_TIMINGS)
        .with("runs", &runs)
        .with("efficiency", &efficiency);
    let timings = query
        .set("mode", scope.mode)
        .set("level", scope.level)
        .rows()
        .await?;
    if timings.is_empty() {
        return Err(RankError::NoRuns {
            level: scope.level.map(Into::into),
            mode: scope.mode.into(),
        }
        .into());
    }

    let hosts = distinct_hosts(engine).await?;
    let mut without_runs = BTreeSet::from_iter(hosts.keys());
    let (mut entrants, mut without_precision) = (Vec::new(), Vec::new());
    let mut left_out: BTreeMap<LeftOut, Vec<String>> = BTreeMap::new();
    let mut leave_out =
        |reason: LeftOut, host: &str| left_out.entry(reason).or_default().push(host.into());
    for rows in timings.chunk_by(|a, b| {
        (&a.source, &a.host, &a.precision_key) == (&b.source, &b.host, &b.precision_key)
    }) {
        let first = &rows[0];
        let name = (first.source.clone(), first.host.clone());
        let Some(&observed_at) = hosts.get(&name) else {
            continue;
        };
        without_runs.remove(&name);
        let comparable = rows
            .iter()
            .filter(|row| row.has_precision && row.has_module);
        let by_problem = HashMap::from_iter(comparable.map(|row| (&*row.problem_key, row)));
        if !by_problem.is_empty() {
            entrants.push(Entrant {
                first,
                observed_at,
                by_problem,
            });
        } else if first.has_precision {
            leave_out(LeftOut::NoModule, &first.host);
        } else {
            leave_out(LeftOut::UnknownPrecision, &first.host);
            without_precision.push((&*first.source, &*first.host));
        }
    }
    if entrants.is_empty() {
        return Err(if without_precision.is_empty() {
            RankError::NoModules.into()
        } else {
            unknown_precision::error(&engine.dataset, &without_precision, "no host can be ranked")
        });
    }
    for (_, host) in without_runs {
        leave_out(LeftOut::NoRuns, host);
    }
    Ok(Ranking {
        mode: scope.mode.into(),
        level: scope.level.map(Into::into),
        hosts: groups(entrants)
            .iter()
            .zip(1..)
            .flat_map(|(group, number)| group.ranked(number))
            .collect(),
        left_out,
    })
}

/// When each host's newest revision was observed, by source and name. It leaves out the copies that forks have,
/// and the names that hosts have given up.
async fn distinct_hosts(engine: &Engine) -> Result<BTreeMap<(String, String), DateTime<Utc>>> {
    let mut by_name: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for row in engine.query(&NEWEST_HOSTS).rows().await? {
        let at = select::revision(&engine.snapshot, Some(&row.source), &row.revision)?;
        by_name
            .entry(row.host.clone())
            .or_default()
            .push((at, row.host));
    }
    let (mut distinct, mut renames_of) = (BTreeMap::new(), BTreeMap::new());
    for namesakes in by_name.into_values() {
        for (at, host) in select::without_copies(&engine.dataset, namesakes).await? {
            let is_at_head = at
                .state
                .head()
                .is_some_and(|head| head.id == at.revision.id);
            if !is_at_head {
                if let Entry::Vacant(slot) = renames_of.entry(at.source) {
                    slot.insert(renames::of_source(engine, at.source, at.state).await?);
                }
                let mut renames = renames_of[at.source].iter();
                if renames.any(|one| one.old_host == host && one.is_after(at.revision)) {
                    continue;
                }
            }
            distinct.insert((at.source.to_owned(), host), at.revision.observed_at);
        }
    }
    Ok(distinct)
}

/// Hosts that timed other modules, or in another precision, have nothing in common, so there can be several groups.
fn groups(mut entrants: Vec<Entrant<'_>>) -> Vec<Group<'_>> {
    entrants.sort_by_key(|entrant| Reverse((entrant.by_problem.len(), entrant.observed_at)));
    let mut groups: Vec<Group<'_>> = Vec::new();
    for entrant in entrants {
        match groups.iter_mut().find(|group| group.has_room_for(&entrant)) {
            Some(group) => {
                group
                    .shared
                    .retain(|problem| entrant.by_problem.contains_key(problem));
                group.entrants.push(entrant);
            }
            None => groups.push(Group {
                shared: entrant.by_problem.keys().copied().collect(),
                entrants: vec![entrant],
            }),
        }
    }
    groups.sort_by_key(|group| Reverse(group.entrants.iter().map(|one| one.observed_at).max()));
    groups
}

impl Group<'_> {
    fn has_room_for(&self, entrant: &Entrant<'_>) -> bool {
        let common = self
            .shared
            .iter()
            .filter(|problem| entrant.by_problem.contains_key(*problem))
            .count();
        2 * common >= self.shared.len().min(entrant.by_problem.len())
            && MOST_SHRINKING * common >= self.entrants[0].by_problem.len()
    }

    fn ranked(&self, number: usize) -> Vec<RankedHost> {
        let mut hosts = Vec::new();
        for entrant in &self.entrants {
            let (first, by_problem) = (entrant.first, &entrant.by_problem);
            let shared = || self.shared.iter().map(|problem| by_problem[problem]);
            hosts.push(RankedHost {
                group: number,
                rank: 0,
                source: first.source.clone(),
                host: first.host.clone(),
                hardware: shared().filter_map(|row| row.gpu_key.clone()).collect(),
                precision: first.precision_key.clone(),
                observed_at: entrant.observed_at,
                recorded_at: shared().filter_map(|row| row.recorded_at).max(),
                problems: self.shared.len(),
                geomean_ms: geometric_mean(shared().map(|row| row.mean_ms)).unwrap_or_default(),
                time_ratio: 1.0,
                share_of_peak: median_share(shared().map(|row| row.share_of_peak)),
            });
        }
        hosts.sort_by(|a, b| a.geomean_ms.total_cmp(&b.geomean_ms));
        let times = Vec::from_iter(hosts.iter().map(|host| host.geomean_ms));
        for host in &mut hosts {
            host.rank = 1 + times.partition_point(|ms| *ms < host.geomean_ms);
            host.time_ratio = host.geomean_ms / times[0];
        }
        hosts
    }
}
