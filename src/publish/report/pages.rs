//! Which page each problem belongs on.
//!
//! A number says nothing, since KernelBench has given numbers to other programs. Two names are one problem if the
//! same code was timed under both, or if they differ only in their number and spelling, and no host has both.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::addresses::problem_page;
use super::coverage::{Coverage, Depth};
use crate::base::error::Result;
use crate::engine::{Engine, Query, Relation, query};
use crate::model::names;
use crate::tables::{Table, rows};

const NAMES: Query<NameRow> = query!("commands/report/names");

/// A level, and a file name.
pub type ProblemKey = (String, String);

#[derive(Deserialize)]
struct NameRow {
    level: String,
    problem: String,
    code: Option<String>,
    last_seen: DateTime<Utc>,
}

#[derive(Default)]
struct Name<'a> {
    codes: BTreeSet<String>,
    /// The sources and hosts whose newest runs have it.
    hosts: BTreeSet<(&'a str, &'a str)>,
    is_listed: bool,
    last_seen: DateTime<Utc>,
}

/// By each name that has a page, the problem's newest name.
#[derive(Clone)]
pub struct Pages(BTreeMap<ProblemKey, ProblemKey>);

impl Pages {
    pub async fn new(engine: &Engine, coverage: &Coverage<'_>) -> Result<Self> {
        let mut known: BTreeMap<ProblemKey, Name<'_>> = BTreeMap::new();
        let history = coverage.history(engine, Depth::HostPage).await?;
        let query = engine.query(&NAMES).with("history", &history);
        for row in query.rows().await? {
            let name = known.entry((row.level, row.problem)).or_default();
            name.codes.extend(row.code);
            name.last_seen = name.last_seen.max(row.last_seen);
        }
        for host in coverage.down_to(Depth::HostPage) {
            for run in &host.runs {
                let problem = (run.level.clone(), run.problem.clone());
                let name = known.entry(problem).or_default();
                name.hosts.insert((&run.source, &run.host));
                name.is_listed |= host.depth == Depth::RunPages;
            }
        }
        let mut newest_first = Vec::from_iter(known);
        newest_first.sort_by_key(|(_, name)| std::cmp::Reverse((name.is_listed, name.last_seen)));

        let mut pages = BTreeMap::new();
        let mut hosts_of_page: HashMap<ProblemKey, BTreeSet<(&str, &str)>> = HashMap::new();
        let mut pages_by_likeness: HashMap<(String, String), Vec<ProblemKey>> = HashMap::new();
        for (problem, name) in newest_first {
            let title = names::slug(&names::problem_title(&problem.1)).replace('-', "");
            let likenesses: Vec<(String, String)> = name
                .codes
                .into_iter()
                .chain([title])
                .filter(|likeness| !likeness.is_empty())
                .map(|likeness| (problem.0.clone(), likeness))
                .collect();
            let page = likenesses
                .iter()
                .filter_map(|likeness| pages_by_likeness.get(likeness))
                .flatten()
                // A few are enough to look at, also where thousands of problems are alike.
                .take(20)
                .find(|page| hosts_of_page[*page].is_disjoint(&name.hosts))
                .unwrap_or(&problem)
                .clone();
            let hosts = hosts_of_page.entry(page.clone()).or_default();
            hosts.extend(name.hosts);
            for likeness in likenesses {
                let alike = pages_by_likeness.entry(likeness).or_default();
                alike.push(page.clone());
            }
            pages.insert(problem, page);
        }
        Ok(Self(pages))
    }

    pub fn all(&self) -> BTreeSet<ProblemKey> {
        self.0.values().cloned().collect()
    }

    fn page_of(&self, level: &str, problem: &str) -> Option<&ProblemKey> {
        self.0.get(&(level.into(), problem.into()))
    }

    pub fn address(&self, level: &str, problem: &str) -> Option<String> {
        let (level, newest) = self.page_of(level, problem)?;
        Some(problem_page(level, newest))
    }

    /// With the columns `level`, `problem`, and for the newest name, `file`.
    pub fn relation(&self) -> Result<Relation> {
        #[derive(Serialize)]
        struct Row<'a> {
            level: &'a str,
            problem: &'a str,
            file: &'a str,
        }
        let names = self.0.iter().map(|((level, problem), (_, file))| Row {
            level,
            problem,
            file,
        });
        let schema = Table::Runs.schema_of(&["level", "problem", "file"])?;
        Relation::of_batch(rows::to_batch(schema, &Vec::from_iter(names))?)
    }

    /// Rows by the page that they belong on. Their order is kept.
    pub fn sort<T>(
        &self,
        rows: impl IntoIterator<Item = T>,
        problem: fn(&T) -> (&str, &str),
    ) -> HashMap<ProblemKey, Vec<T>> {
        let mut sorted: HashMap<ProblemKey, Vec<T>> = HashMap::new();
        for row in rows {
            let (level, problem) = problem(&row);
            if let Some(page) = self.page_of(level, problem) {
                sorted.entry(page.clone()).or_default().push(row);
            }
        }
        sorted
    }
}
