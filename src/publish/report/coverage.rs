//! Which hosts a report shows, and how much of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};

use super::host_modes::{HOST_MODES, HostMode};
use super::run_lines::{self, RunLine};
use crate::base::error::Result;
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

/// A source, and a host's name.
pub type HostKey = (String, String);

pub struct Host<'a> {
    /// The newest revision that has it.
    pub at: Selected<'a>,
    pub name: String,
    pub is_current: bool,
    pub depth: Depth,
    pub modes: Vec<HostMode>,
    /// Its newest runs by problem, unless it is only summarised.
    pub runs: Vec<RunLine>,
}

impl<'a> Host<'a> {
    fn new(at: Selected<'a>, name: String, depth: Depth) -> Self {
        let head = at.state.head();
        Self {
            at,
            name,
            is_current: head.is_some_and(|head| head.id == at.revision.id),
            depth,
            modes: Vec::new(),
            runs: Vec::new(),
        }
    }
}

pub struct Coverage<'a> {
    pub hosts: BTreeMap<HostKey, Host<'a>>,
    /// Whether a host's name needs its source's beside it.
    pub names_sources: bool,
    /// How many more the dataset has.
    pub hosts_left_out: usize,
    pub head_runs: u64,
}

/// Those at the heads first, and then from the most recently seen.
async fn every_host(engine: &Engine) -> Result<Vec<Host<'_>>> {
    let mut hosts = BTreeMap::new();
    for head in select::heads(&engine.snapshot) {
        for revision in head.state.newest_first() {
            let at = Selected { revision, ..head };
            let rows: Vec<HostRow> = engine.dataset.rows_at(revision, Table::Hosts).await?;
            for row in rows {
                hosts
                    .entry((head.source, row.host.clone()))
                    .or_insert_with(|| Host::new(at, row.host, Depth::Summarised));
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
        let heads = engine.snapshot.heads();
        let head_runs = heads.iter().map(|head| head.counts.runs).sum();
        let mut hosts = every_host(engine).await?;
        let known = hosts.len();
        let current = hosts.iter().filter(|host| host.is_current).count();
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
        let keyed = |host: Host<'a>| ((host.at.source.to_owned(), host.name.clone()), host);
        let hosts = BTreeMap::from_iter(hosts.into_iter().map(keyed));
        let mut coverage = Self {
            hosts_left_out: known - hosts.len(),
            hosts,
            names_sources: engine.snapshot.sources.len() > 1,
            head_runs,
        };
        if coverage.down_to(Depth::Compared).next().is_some() {
            engine.bind("runs", &coverage.runs(engine, Depth::Summarised).await?)?;
            for run in run_lines::read(engine).await? {
                if let Some(host) = coverage.host(&run.source, &run.host) {
                    host.runs.push(run);
                }
            }
        }
        for mode in engine.query(&HOST_MODES).rows().await? {
            if let Some(host) = coverage.host(&mode.source, &mode.host) {
                host.modes.push(mode);
            }
        }
        Ok(coverage)
    }

    fn host(&mut self, source: &str, name: &str) -> Option<&mut Host<'a>> {
        self.hosts.get_mut(&(source.into(), name.into()))
    }

    pub fn down_to(&self, depth: Depth) -> impl Iterator<Item = &Host<'a>> {
        self.hosts.values().filter(move |host| host.depth >= depth)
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
        let revisions = Vec::from_iter(self.revisions(depth).iter().map(|at| at.revision));
        let runs = engine.runs_at(&revisions).await?;
        engine
            .query(&OF_HOSTS)
            .with("asked", &self.relation(depth)?)
            .with("runs", &engine.of_hosts(&runs, self.names(depth))?)
            .set("any_revision", None)
            .result()
            .await
    }

    /// The recorded runs of the hosts that are shown so deeply.
    pub async fn history(&self, engine: &Engine, depth: Depth) -> Result<Relation> {
        if self.down_to(depth).next().is_none() {
            return engine.runs_at(&[]).await;
        }
        let runs = engine.relation("recorded_runs").await?;
        engine
            .query(&OF_HOSTS)
            .with("asked", &self.relation(depth)?)
            .with("runs", &engine.of_hosts(&runs, self.names(depth))?)
            .set("any_revision", "yes")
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
        hosts.push(Host::new(at, name, Depth::RunPages));
    }
    hosts.extend(others.into_iter().take(MOST_OTHER_HOSTS).map(|other| Host {
        depth: Depth::Compared,
        ..other
    }));
    Ok(hosts)
}
