//! Which hosts a report shows, and how much of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};

use crate::base::error::Result;
use crate::dataset::Revision;
use crate::dataset::select::{self, Selected};
use crate::engine::{Engine, Query, Relation, query};
use crate::tables::rows::HostRow;
use crate::tables::{Table, columns};

/// Past this many runs, only the hosts that are asked for get pages for their problems and runs.
pub const MOST_RUN_PAGES: u64 = 20_000;
/// Of those that are no longer at their source's head.
const MOST_PAST_HOSTS: usize = 200;
/// With `--host`, so that one host's pages cost the same in any fleet.
const MOST_OTHER_HOSTS: usize = 12;

const OF_HOSTS: Query = query!("commands/report/of_hosts");

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Depth {
    /// A page without its single runs, as each host of a large fleet has.
    Summarised,
    /// No page, but a place beside other hosts in charts and comparisons.
    Compared,
    HostPage,
    RunPages,
}

impl Depth {
    pub fn has_page(self) -> bool {
        self != Self::Compared
    }
}

pub struct Host<'a> {
    /// The newest revision that has it.
    pub at: Selected<'a>,
    pub name: String,
    pub is_current: bool,
    pub depth: Depth,
}

pub struct Coverage<'a> {
    /// By source and name.
    pub hosts: BTreeMap<(String, String), Host<'a>>,
    /// How many more the dataset has.
    pub hosts_left_out: usize,
    pub head_runs: u64,
}

/// Those at the heads first, and then from the most recently seen.
async fn every_host(engine: &Engine) -> Result<Vec<Host<'_>>> {
    let mut hosts = BTreeMap::new();
    for head in select::heads(&engine.snapshot) {
        for revision in head.state.newest_first() {
            for row in engine
                .dataset
                .rows_at::<HostRow>(revision, Table::Hosts)
                .await?
            {
                let (at, is_current) = (
                    Selected { revision, ..head },
                    revision.id == head.revision.id,
                );
                hosts
                    .entry((head.source, row.host.clone()))
                    .or_insert(Host {
                        at,
                        name: row.host,
                        is_current,
                        depth: Depth::Summarised,
                    });
            }
        }
    }
    let mut hosts: Vec<Host<'_>> = hosts.into_values().collect();
    hosts.sort_by_key(|host| std::cmp::Reverse((host.is_current, host.at.revision.observed_at)));
    Ok(hosts)
}

impl<'a> Coverage<'a> {
    /// From here on, the engine's `runs` are the newest runs of these hosts.
    pub async fn new(engine: &'a Engine, asked: &[String]) -> Result<Self> {
        let head_runs = engine
            .snapshot
            .heads()
            .iter()
            .map(|head| head.counts.runs)
            .sum();
        let mut hosts = every_host(engine).await?;
        let (known, current) = (
            hosts.len(),
            hosts.iter().filter(|host| host.is_current).count(),
        );
        if !asked.is_empty() {
            hosts = asked_and_a_few_others(engine, asked, hosts).await?;
        } else if head_runs > MOST_RUN_PAGES {
            hosts.truncate(current);
        } else {
            hosts.truncate(current + MOST_PAST_HOSTS);
            for host in &mut hosts {
                host.depth = if host.is_current {
                    Depth::RunPages
                } else {
                    Depth::HostPage
                };
            }
        }
        let hosts = BTreeMap::from_iter(
            hosts
                .into_iter()
                .map(|host| ((host.at.source.to_owned(), host.name.clone()), host)),
        );
        let coverage = Self {
            hosts_left_out: known - hosts.len(),
            hosts,
            head_runs,
        };
        if coverage.down_to(Depth::Compared).next().is_some() {
            engine.bind("runs", &coverage.runs(engine, Depth::Summarised).await?)?;
        }
        Ok(coverage)
    }

    pub fn down_to(&self, depth: Depth) -> impl Iterator<Item = &Host<'a>> {
        self.hosts.values().filter(move |host| host.depth >= depth)
    }

    pub fn reaches(&self, source: &str, host: &str, depth: Depth) -> bool {
        self.hosts
            .get(&(source.into(), host.into()))
            .is_some_and(|host| host.depth >= depth)
    }

    pub fn revisions(&self, depth: Depth) -> Vec<Selected<'a>> {
        let distinct = BTreeMap::from_iter(
            self.down_to(depth)
                .map(|host| ((host.at.source, &host.at.revision.id), host.at)),
        );
        distinct.into_values().collect()
    }

    /// The newest runs of the hosts that are shown so deeply.
    pub async fn runs(&self, engine: &Engine, depth: Depth) -> Result<Relation> {
        let revisions: Vec<&Revision> =
            self.revisions(depth).iter().map(|at| at.revision).collect();
        let query = engine
            .query(&OF_HOSTS)
            .with("asked", &self.relation(depth)?)
            .set("any_revision", None);
        let runs = engine.runs_at(&revisions).await?;
        query
            .with("runs", &engine.of_hosts(&runs, self.names(depth))?)
            .result()
            .await
    }

    /// The recorded runs of the hosts that are shown so deeply.
    pub async fn history(&self, engine: &Engine, depth: Depth) -> Result<Relation> {
        if self.down_to(depth).next().is_none() {
            return engine.runs_at(&[]).await;
        }
        let query = engine
            .query(&OF_HOSTS)
            .with("asked", &self.relation(depth)?)
            .set("any_revision", "yes");
        let runs = engine.relation("recorded_runs").await?;
        query
            .with("runs", &engine.of_hosts(&runs, self.names(depth))?)
            .view()
            .await
    }

    fn names(&self, depth: Depth) -> impl Iterator<Item = &str> {
        self.down_to(depth).map(|host| host.name.as_str())
    }

    fn relation(&self, depth: Depth) -> Result<Relation> {
        let column = |pick: for<'h> fn(&'h Host<'a>) -> &'h str| {
            Arc::new(StringViewArray::from_iter_values(
                self.down_to(depth).map(pick),
            )) as ArrayRef
        };
        Relation::of_batch(columns::batch([
            ("source", column(|host| host.at.source)),
            ("host", column(|host| &host.name)),
            ("revision", column(|host| &host.at.revision.id)),
        ])?)
    }
}

async fn asked_and_a_few_others<'a>(
    engine: &'a Engine,
    asked: &[String],
    mut others: Vec<Host<'a>>,
) -> Result<Vec<Host<'a>>> {
    let mut hosts = Vec::new();
    for argument in asked {
        let (at, name) = select::host(&engine.dataset, &engine.snapshot, argument).await?;
        others.retain(|other| (other.at.source, &other.name) != (at.source, &name));
        hosts.push(Host {
            at,
            name,
            is_current: at.state.head() == Some(at.revision),
            depth: Depth::RunPages,
        });
    }
    hosts.extend(others.into_iter().take(MOST_OTHER_HOSTS).map(|other| Host {
        depth: Depth::Compared,
        ..other
    }));
    Ok(hosts)
}
