//! The pages for hosts, problems and runs.

use std::collections::{BTreeMap, HashMap};

use minijinja::context;
use serde::Deserialize;
use serde_json::Value;

use super::chart::{self, Speedup};
use super::templates::{Site, host_page, problem_page, run_json, run_page};
use crate::analysis::record::{Record, time_words};
use crate::analysis::show::Measurement;
use crate::analysis::{compare, select};
use crate::engine::{Engine, query};
use crate::error::Result;
use crate::manifest::{Mode, names};

/// Rows of history on one problem's page.
const MOST_MEASUREMENTS: usize = 500;

#[derive(Deserialize)]
struct Partner {
    source: String,
    host: String,
    partner_source: String,
    partner: String,
}

pub async fn write_hosts(engine: &Engine, site: &mut Site, records: &[Record]) -> Result<()> {
    let of_subjects = |view: &str, order: &str| {
        format!(
            "SELECT {view}.* FROM (SELECT DISTINCT source, host FROM subjects) JOIN {view} USING (source, host) ORDER BY {order}"
        )
    };
    let speedups: Vec<Speedup> =
        engine.rows(&of_subjects("speedups", "1, 2, 3, speedup, level, problem"), &[]).await?;
    let summaries: Vec<Value> = engine.rows(&of_subjects("speedup_summary", "1, 2, 3, 4"), &[]).await?;
    let partners: Vec<Partner> = engine.rows(query!("analysis/scatter_partners"), &[]).await?;
    let heads: HashMap<&str, _> = select::heads(&engine.snapshot).map(|head| (head.source, head)).collect();

    for runs in records.chunk_by(|a, b| (&a.run.source, &a.run.host) == (&b.run.source, &b.run.host)) {
        let (source, host) = (&*runs[0].run.source, &*runs[0].run.host);
        let modes = speedups.chunk_by(|a, b| (&a.source, &a.host, &a.mode) == (&b.source, &b.host, &b.mode));
        let modes =
            modes.filter(|sorted| sorted[0].source == source && sorted[0].host == host).map(|sorted| {
                let losses: Vec<&Speedup> =
                    sorted.iter().filter(|row| row.verdict == "slower").take(10).collect();
                context! { mode => sorted[0].mode, chart => chart::speedups(sorted), losses }
            });
        let comparison =
            match partners.iter().find(|partner| partner.source == source && partner.host == host) {
                Some(partner) => {
                    let other = (heads[&*partner.partner_source], &*partner.partner);
                    Some(compare::compare(engine, (heads[source], host), other, Mode::EAGER.name()).await?)
                }
                None => None,
            };
        let mut hardware: Vec<&String> =
            runs.iter().filter_map(|record| record.run.hardware.as_ref()).collect();
        hardware.sort();
        hardware.dedup();
        let content = context! {
            source, host, hardware,
            runs => runs.len(),
            modes => modes.collect::<Vec<_>>(),
            summary => summaries.iter().filter(|row| row["source"] == source && row["host"] == host).collect::<Vec<_>>(),
            scatter => comparison.as_ref().and_then(chart::scatter),
            comparison,
        };
        site.page(&host_page(source, host), "host.html", content)?;
    }
    Ok(())
}

pub async fn write_problems(engine: &Engine, site: &mut Site, records: &[Record]) -> Result<()> {
    let candidates = "SELECT run_history.* FROM (SELECT DISTINCT level, problem FROM subjects) JOIN run_history USING (level, problem)";
    engine.bind_query("candidates", candidates, &[]).await?;
    let mut history: HashMap<(String, String), Vec<Measurement>> = HashMap::new();
    for row in engine.rows::<Measurement>(query!("analysis/problem_history"), &[]).await? {
        history.entry((row.level.clone(), row.problem.clone())).or_default().push(row);
    }
    let mut problems: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
    for record in records {
        problems
            .entry((&record.run.level, record.run.problem_id, &record.run.problem))
            .or_default()
            .push(record);
    }

    let mut listed = Vec::new();
    for ((level, problem_id, problem), records) in problems {
        let history = history.remove(&(level.clone(), problem.clone())).unwrap_or_default();
        let shown = &history[..history.len().min(MOST_MEASUREMENTS)];
        let versions = crate::analysis::show::by_module(shown).into_iter().map(|rows| {
            let timed = rows.iter().map(|row| context! { row, time => time_words(&row.status, row.mean_ms, row.half_interval_ms) });
            context! { module => rows[0].timed_module_digest, inputs => rows[0].timed_inputs, rows => timed.collect::<Vec<_>>() }
        });
        let (title, workload) =
            (names::problem_title(problem), records.iter().find_map(|record| record.workload.as_ref()));
        let content = context! {
            level, problem, title, workload,
            runs => records.iter().map(|record| listed_run(record)).collect::<Vec<_>>(),
            versions => versions.collect::<Vec<_>>(),
            left_out => history.len() - shown.len(),
        };
        site.page(&problem_page(level, problem), "problem.html", content)?;
        listed.push(context! { level, problem_id, problem, title, family => names::family(level, problem), runs => records.len() });
    }
    site.page("problems.html", "problems.html", context! { problems => listed })
}

fn listed_run(record: &Record) -> minijinja::Value {
    let run = &record.run;
    context! {
        source => run.source, external_id => run.external_id, host => run.host, mode => run.mode, level => run.level,
        problem => run.problem, status => run.status, mean_ms => run.mean_ms, half_interval_ms => run.half_interval_ms,
        rank => run.rank, drift => run.drift, recorded_at => run.recorded_at,
    }
}

pub fn write_runs(site: &mut Site, records: &[Record]) -> Result<()> {
    site.page(
        "runs.html",
        "runs.html",
        context! { runs => records.iter().map(listed_run).collect::<Vec<_>>() },
    )?;
    for record in records {
        let (source, id) = (&record.run.source, &record.run.external_id);
        let content = context! {
            record,
            headline => record.headline(),
            sections => record.sections(),
            elsewhere_note => record.elsewhere_note(),
            manifest => record.manifest.as_ref().map(serde_json::to_string_pretty).transpose()?,
        };
        site.page(&run_page(source, id), "run.html", content)?;
        site.staging.add(&run_json(source, id), serde_json::to_string_pretty(record)? + "\n")?;
    }
    Ok(())
}
