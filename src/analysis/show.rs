//! Finds the run or the problem that `show` is asked for.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::record::{self, Record};
use super::{level_name, select};
use crate::dataset::Revision;
use crate::engine::{Engine, query};
use crate::error::{Result, failed};
use crate::tables::Table;
use crate::words::short;

pub enum Shown {
    Run(Box<Record>),
    Problem(Vec<Measurement>),
}

/// One timing of a problem, at the revision where it first stood.
#[derive(Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub source: String,
    pub revision: String,
    pub observed_at: DateTime<Utc>,
    pub recorded_at: Option<DateTime<Utc>>,
    pub host: String,
    pub mode: String,
    pub level: String,
    pub problem: String,
    pub status: String,
    pub hardware: Option<String>,
    pub precision: Option<String>,
    pub mean_ms: Option<f64>,
    pub half_interval_ms: Option<f64>,
    pub timed_module_digest: Option<String>,
    pub timed_inputs: Option<String>,
}

#[derive(Deserialize)]
struct Found {
    source: String,
    revision: String,
    external_id: String,
}

pub async fn show(engine: &Engine, argument: &str) -> Result<Shown> {
    let hex = argument.strip_prefix("sha256:").unwrap_or(argument).to_ascii_lowercase();
    let found = if !hex.is_empty() && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        by_digest(engine, &hex).await?
    } else {
        by_external_id(engine, argument).await?
    };
    let spell = |found: &Found| format!("{}:{}@{}", found.source, found.external_id, short(&found.revision));
    if let Some(found) = select::only(argument, found, spell)? {
        return record_of(engine, &found).await.map(|record| Shown::Run(Box::new(record)));
    }
    let measurements = match argument.split_once('/') {
        Some((level, problem)) if !problem.contains('/') => {
            of_problem(engine, &level_name(level), problem).await?
        }
        _ => Vec::new(),
    };
    if measurements.is_empty() {
        return Err(failed!(
            "there is no run or problem {argument:?}; name a run as HOST/MODE/LEVEL/FILE or by the start of its digest, \
             or a problem as level1/40"
        ));
    }
    Ok(Shown::Problem(measurements))
}

async fn by_digest(engine: &Engine, hex: &str) -> Result<Vec<Found>> {
    // One digest in several sources or revisions is one run, and the newest row stands for it.
    let sql = "SELECT DISTINCT ON (run_digest) source, revision, external_id FROM run_history \
               WHERE starts_with(run_digest, $prefix) ORDER BY run_digest, observed_at DESC, source LIMIT 9";
    engine.rows(sql, &[("prefix", Some(&format!("sha256:{hex}")))]).await
}

/// `[SOURCE:]ID[@REV]`. The heads are tried first, and history only if none has the run.
async fn by_external_id(engine: &Engine, argument: &str) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for is_at_head in [true, false] {
        for (_, state, rest) in select::readings(&engine.snapshot, None, argument)? {
            let (id, at) = select::at_revision(state, rest)?;
            let revisions: Vec<&Revision> = match (at, is_at_head) {
                _ if id.matches('/').count() < 3 => continue,
                (Some(at), _) => vec![at],
                (None, true) => Vec::from_iter(state.head()),
                (None, false) => state.newest_first(),
            };
            engine.bind("chosen", Table::Runs, &revisions).await?;
            let sql = "SELECT source, revision, external_id FROM chosen WHERE external_id = $id";
            let rows: Vec<Found> = engine.rows(sql, &[("id", Some(id))]).await?;
            found.extend(
                rows.into_iter()
                    .min_by_key(|row| revisions.iter().position(|revision| revision.id == row.revision)),
            );
        }
        if !found.is_empty() {
            break;
        }
    }
    Ok(found)
}

async fn record_of(engine: &Engine, found: &Found) -> Result<Record> {
    #[derive(Deserialize)]
    struct Keys {
        host: String,
        mode: String,
        timed_module_digest: Option<String>,
    }
    let at = select::revision(&engine.snapshot, Some(&found.source), &found.revision)?;
    engine.bind("chosen", Table::Runs, &[at.revision]).await?;
    engine
        .bind_result(
            "subjects",
            "SELECT * FROM chosen WHERE external_id = $id",
            &[("id", Some(&found.external_id))],
        )
        .await?;
    // These go in as literals, so that row groups and rows that cannot match are skipped.
    let keys: Keys = engine.row("SELECT host, mode, timed_module_digest FROM subjects", &[]).await?;
    let keys = [
        ("host", Some(&*keys.host)),
        ("mode", Some(&*keys.mode)),
        ("module", keys.timed_module_digest.as_deref()),
    ];
    engine.bind_query("peers", "SELECT * FROM chosen WHERE host = $host", &keys).await?;
    let candidates = "SELECT * FROM run_history WHERE timed_module_digest = $module AND mode = $mode AND status = 'passed' AND NOT carried_over";
    engine.bind_query("candidates", candidates, &keys).await?;
    record::of_subjects(engine, &[at])
        .await?
        .pop()
        .ok_or_else(|| failed!("the run {} cannot be read", found.external_id))
}

async fn of_problem(engine: &Engine, level: &str, problem: &str) -> Result<Vec<Measurement>> {
    let id = problem.parse::<i64>().ok().map(|id| id.to_string());
    let sql = "SELECT * FROM run_history WHERE level = $level \
               AND (problem_id = CAST($id AS BIGINT) OR problem = $problem OR problem = concat($problem, '.py'))";
    engine
        .bind_query(
            "candidates",
            sql,
            &[("level", Some(level)), ("id", id.as_deref()), ("problem", Some(problem))],
        )
        .await?;
    engine.rows(query!("analysis/problem_history"), &[]).await
}

/// Measurements by the module that was timed, as only those of one module compare. Order is kept.
pub fn by_module(measurements: &[Measurement]) -> Vec<Vec<&Measurement>> {
    let mut groups: indexmap::IndexMap<_, Vec<&Measurement>> = indexmap::IndexMap::new();
    for row in measurements {
        groups.entry((&row.problem, &row.timed_module_digest)).or_default().push(row);
    }
    groups.into_values().collect()
}
