//! The pages for hosts, problems and runs.

use std::collections::{BTreeMap, HashMap};

use minijinja::context;
use serde::{Deserialize, Serialize};

use super::chart;
use super::chart::Speedup;
use super::templates::{Site, host_page, problem_page, run_json, run_page};
use crate::analysis::compare;
use crate::analysis::record::{Record, interval_words, time_words};
use crate::analysis::show::{Measurement, PROBLEM_HISTORY};
use crate::base::error::Result;
use crate::dataset::select;
use crate::engine::{Engine, Query, Relation, query};
use crate::model::mode::Mode;
use crate::model::names;
use crate::model::states::Verdict;

/// Rows of history on one problem's page.
const MOST_MEASUREMENTS: usize = 500;

const SPEEDUPS: Query<Speedup> = query!("commands/report/speedups");
const SUMMARIES: Query<Summary> = query!("commands/report/summaries");
const PARTNERS: Query<Partner> = query!("commands/report/scatter_partners");
const PROBLEM_RUNS: Query = query!("commands/report/problem_runs");

#[derive(Serialize, Deserialize)]
struct Summary {
    source: String,
    host: String,
    mode: String,
    level: String,
    geomean_speedup: Option<f64>,
    faster: i64,
    same: i64,
    slower: i64,
    left_out: i64,
}

#[derive(Deserialize)]
struct Partner {
    source: String,
    host: String,
    partner_source: String,
    partner: String,
}

pub async fn write_hosts(
    engine: &Engine,
    site: &mut Site,
    subjects: &Relation,
    records: &[Record],
) -> Result<()> {
    let speedups = engine.query(&SPEEDUPS).with("subjects", subjects).rows().await?;
    let summaries = engine.query(&SUMMARIES).with("subjects", subjects).rows().await?;
    let partners = engine.query(&PARTNERS).with("subjects", &engine.paired(subjects).await?).rows().await?;
    let heads: HashMap<&str, _> = select::heads(&engine.snapshot).map(|head| (head.source, head)).collect();

    for runs in records.chunk_by(|a, b| (&a.run.source, &a.run.host) == (&b.run.source, &b.run.host)) {
        let (source, host) = (&*runs[0].run.source, &*runs[0].run.host);
        let modes = speedups.chunk_by(|a, b| (&a.source, &a.host, &a.mode) == (&b.source, &b.host, &b.mode));
        let modes =
            modes.filter(|sorted| sorted[0].source == source && sorted[0].host == host).map(|sorted| {
                let losses: Vec<&Speedup> =
                    sorted.iter().filter(|row| row.verdict == Verdict::Slower).take(10).collect();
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
            summary => summaries.iter().filter(|row| row.source == source && row.host == host).collect::<Vec<_>>(),
            scatter => comparison.as_ref().and_then(chart::scatter),
            comparison,
        };
        site.page(&host_page(source, host), "host.html", content)?;
    }
    Ok(())
}

pub async fn write_problems(
    engine: &Engine,
    site: &mut Site,
    subjects: &Relation,
    records: &[Record],
) -> Result<()> {
    let candidates = engine.query(&PROBLEM_RUNS).with("subjects", subjects).view().await?;
    let mut history: HashMap<(String, String), Vec<Measurement>> = HashMap::new();
    for row in
        engine.query(&PROBLEM_HISTORY).with("candidates", &engine.paired(&candidates).await?).rows().await?
    {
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
            let timed = rows.iter().map(|row| context! { row, time => time_words(row.status, row.mean_ms, [row.ci95_low_ns, row.ci95_high_ns]) });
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
        problem => run.problem, status => run.status, mean_ms => run.mean_ms, interval => interval_words([run.ci95_low_ns, run.ci95_high_ns]),
        rank => run.rank, drift => if run.tip_drift.has_changed() { run.tip_drift } else { run.drift }, recorded_at => run.recorded_at,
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
            manifests => Vec::from_iter(record.manifests().into_iter().map(|(title, manifest)| (title, format!("{manifest:#}")))),
        };
        site.page(&run_page(source, id), "run.html", content)?;
        site.staging.add(&run_json(source, id), serde_json::to_string_pretty(record)? + "\n")?;
    }
    Ok(())
}
