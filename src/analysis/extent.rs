//! Which runs a user's queries see as `runs`, where that is not the heads.

use serde::Deserialize;

use crate::base::error::Result;
use crate::base::words::{count, some_of};
use crate::dataset::select;
use crate::engine::{Engine, Query, query};
use crate::tables::Table;

const OTHER_MODULES: Query<Problems> = query!("commands/other_modules");
const PAST_HOSTS: Query<Host> = query!("commands/past_hosts");

#[derive(Deserialize)]
struct Problems {
    problems: u64,
}

#[derive(Deserialize)]
struct Host {
    host: String,
}

pub enum Extent<'a> {
    Latest,
    Revision(&'a str),
}

impl Extent<'_> {
    /// Gives a notice if the hosts timed different modules under one name.
    pub async fn apply(&self, engine: &Engine) -> Result<Option<String>> {
        let (runs, revisions) = match self {
            Self::Latest => (
                engine.relation("newest_runs").await?,
                engine.snapshot.all_revisions(),
            ),
            Self::Revision(named) => {
                let revisions: Vec<_> = select::revisions(&engine.snapshot, named)?
                    .iter()
                    .map(|at| at.revision)
                    .collect();
                (engine.runs_at(&revisions).await?, revisions)
            }
        };
        engine.bind("runs", &runs)?;
        engine.bind(
            "head_workloads",
            &engine.distinct_at(Table::Workloads, &revisions).await?,
        )?;
        let Problems { problems } = engine
            .query(&OTHER_MODULES)
            .with("runs", &engine.paired(&runs).await?)
            .row()
            .await?;
        Ok((problems > 0).then(|| {
            let problems = count(problems, "problem");
            format!("hosts timed different modules for {problems}, so compare hosts only where `timed_code_digest` is equal")
        }))
    }
}

pub async fn hint_for_empty_result(engine: &Engine, sql: &str) -> Result<Option<String>> {
    if !sql.contains('\'')
        || sql.contains("run_history")
        || sql.contains("measurements")
        || sql.contains("latest_runs")
    {
        return Ok(None);
    }
    let mut hosts = engine.query(&PAST_HOSTS).rows().await?;
    hosts.retain(|Host { host }| sql.contains(&format!("'{host}'")));
    let named = some_of(hosts.iter().map(|row| &row.host), 4);
    Ok((!hosts.is_empty()).then(|| {
        format!("only older revisions have {named}; pass --latest to read each host at its newest")
    }))
}
