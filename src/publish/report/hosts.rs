//! Each host's page, and the data from which a browser compares any two hosts.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use minijinja::context;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::chart::{self, Speedup};
use super::coverage::{Coverage, Depth};
use super::overview::HostMode;
use super::runs::RunLine;
use super::templates::{Site, host_data, host_id, host_page};
use crate::base::error::Result;
use crate::base::secrets::redact_json;
use crate::engine::{Engine, Query, query};
use crate::model::states::{Drift, Status, Verdict};

const LISTED_EXTREMES: usize = 10;
const SPEEDUPS: Query<Speedup> = query!("commands/report/speedups");
const SUMMARIES: Query<Summary> = query!("commands/report/summaries");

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
    protocol_difference: Option<String>,
}

/// `rows` are in order of source and host.
fn by_host<T>(rows: &[T], key: fn(&T) -> (&str, &str)) -> HashMap<(&str, &str), &[T]> {
    rows.chunk_by(|a, b| key(a) == key(b))
        .map(|rows| (key(&rows[0]), rows))
        .collect()
}

pub async fn write(
    engine: &Engine,
    site: &mut Site,
    coverage: &Coverage<'_>,
    lines: &[RunLine],
    modes: &[HostMode],
) -> Result<()> {
    let choices = coverage
        .down_to(Depth::Compared)
        .map(|host| context! { source => host.at.source, host => host.name, is_current => host.is_current });
    site.page(
        "compare.html",
        "compare.html",
        context! { hosts => Vec::from_iter(choices) },
    )?;
    if coverage.down_to(Depth::Compared).next().is_none() {
        return Ok(());
    }
    let (speedups, summaries) = (
        engine.query(&SPEEDUPS).rows().await?,
        engine.query(&SUMMARIES).rows().await?,
    );
    let speedups = by_host(&speedups, |row| (&row.source, &row.host));
    let summaries = by_host(&summaries, |row| (&row.source, &row.host));
    let modes = by_host(modes, |row| (&row.source, &row.host));
    let (partners, lines) = (
        Partners::new(coverage, lines),
        by_host(lines, |row| (&row.source, &row.host)),
    );
    for host in coverage.down_to(Depth::Compared) {
        let key @ (source, name) = (host.at.source, &*host.name);
        let runs = lines.get(&key).copied().unwrap_or_default();
        write_data(site, key, runs)?;
        if host.depth < Depth::HostPage {
            continue;
        }
        let speedups = speedups.get(&key).copied().unwrap_or_default();
        let charts = speedups.chunk_by(|a, b| a.mode == b.mode).map(|sorted| {
            let those = |verdict| sorted.iter().filter(move |row| row.verdict == verdict);
            context! {
                mode => sorted[0].mode,
                chart => chart::speedups(sorted, speedups, |row| site.pages.address(&row.level, &row.problem)),
                wins => Vec::from_iter(those(Verdict::Faster).rev().take(LISTED_EXTREMES)),
                losses => Vec::from_iter(those(Verdict::Slower).take(LISTED_EXTREMES)),
            }
        });
        let content = context! {
            source,
            host => name,
            is_current => host.is_current,
            last_seen => host.at.revision.observed_at,
            hardware => BTreeSet::from_iter(runs.iter().filter_map(|run| run.hardware.as_ref())),
            precisions => BTreeSet::from_iter(runs.iter().map(|run| &run.precision)),
            run_count => runs.len(),
            resized => runs.iter().filter(|run| run.drift == Drift::Inputs).count(),
            unlisted_runs => if host.depth < Depth::RunPages { runs } else { &[] },
            modes => modes.get(&key).copied().unwrap_or_default(),
            charts => Vec::from_iter(charts),
            summary => summaries.get(&key).copied().unwrap_or_default(),
            partner => partners.of(runs).map(|(source, host)| host_id(source, host)),
        };
        site.page(&host_page(source, name), "host.html", content)?;
    }
    Ok(())
}

/// A script and not JSON, since a page that is opened from a folder may load nothing else.
fn write_data(site: &mut Site, (source, host): (&str, &str), runs: &[RunLine]) -> Result<()> {
    let runs = runs.iter().map(|run| json!({
        "mode": run.mode, "level": run.level, "problem": run.problem, "page": site.pages.address(&run.level, &run.problem),
        "status": run.status, "mean": run.mean_ms, "margin": run.margin_ms, "precision": run.precision, "code": run.code_key, "hasModule": run.has_module,
        "protocol": { "L2 cache": run.l2_cache, "warm-ups": run.warmups, "timer": run.timer },
    }));
    let data = json!({ "id": host_id(source, host), "source": source, "name": host, "runs": Vec::from_iter(runs) });
    site.staging.add(
        &host_data(source, host),
        format!(
            "kernlakeHostLoaded({});\n",
            redact_json(data).to_string().replace('<', "\\u003c")
        ),
    )
}

type HostName<'a> = (&'a str, &'a str);

/// Finds for each host one that is worth comparing it with, without trying every pair.
struct Partners<'a>(HashMap<[&'a str; 5], Vec<HostName<'a>>>);

impl<'a> Partners<'a> {
    /// From what pairs to what only shares a name, which at least lets the page say why nothing pairs.
    fn likenesses(run: &'a RunLine) -> [[&'a str; 5]; 3] {
        let [mode, level, problem] = [&*run.mode, &run.level, &run.problem];
        [
            [mode, level, problem, &run.code_key, &run.precision],
            [mode, level, problem, &run.code_key, ""],
            [mode, level, problem, "", ""],
        ]
    }

    fn new(coverage: &Coverage<'_>, lines: &'a [RunLine]) -> Self {
        let mut passed: Vec<&RunLine> = lines
            .iter()
            .filter(|run| run.status == Status::Passed)
            .collect();
        passed.sort_by_cached_key(|run| {
            !coverage
                .hosts
                .get(&(run.source.clone(), run.host.clone()))
                .is_some_and(|host| host.is_current)
        });
        let mut holders: HashMap<_, Vec<HostName<'a>>> = HashMap::new();
        for run in passed {
            for likeness in Self::likenesses(run) {
                // Of two, at least one is another host.
                let (hosts, own) = (
                    holders.entry(likeness).or_default(),
                    (&*run.source, &*run.host),
                );
                if hosts.len() < 2 && !hosts.contains(&own) {
                    hosts.push(own);
                }
            }
        }
        Self(holders)
    }

    fn of(&self, runs: &'a [RunLine]) -> Option<HostName<'a>> {
        (0..3).find_map(|closeness| {
            let mut shared: BTreeMap<HostName<'a>, usize> = BTreeMap::new();
            for run in runs {
                let holders = self
                    .0
                    .get(&Self::likenesses(run)[closeness])
                    .into_iter()
                    .flatten();
                if let Some(other) = holders
                    .copied()
                    .find(|other| *other != (&*run.source, &*run.host))
                {
                    *shared.entry(other).or_default() += 1;
                }
            }
            shared
                .into_iter()
                .max_by_key(|(_, runs)| *runs)
                .map(|(other, _)| other)
        })
    }
}
