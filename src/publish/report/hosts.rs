//! Each host's page, and the page that compares hosts.

use std::collections::{BTreeSet, HashMap};

use minijinja::context;
use serde::{Deserialize, Serialize};

use super::addresses::{host_id, host_page};
use super::comparing::{Partners, write_data};
use super::coverage::{Coverage, Depth};
use super::host_modes::{self, HostMode};
use super::host_story::Stories;
use super::roofline::{self, LIMITS};
use super::run_lines::RunLine;
use super::site::Site;
use super::speedups::{self, SPEEDUPS};
use crate::base::error::Result;
use crate::engine::{Engine, Query, query};
use crate::model::states::Drift;

const SUMMARIES: Query<Summary> = query!("commands/report/summaries");

#[derive(Serialize, Deserialize)]
struct Summary {
    source: String,
    host: String,
    mode: String,
    level: String,
    geomean_speedup: Option<f64>,
    unstalled_speedup: Option<f64>,
    stalled: i64,
    faster: i64,
    same: i64,
    slower: i64,
    left_out: i64,
    protocol_difference: Option<String>,
}

/// Rows that are in order of source and host.
struct ByHost<'a, T>(HashMap<(&'a str, &'a str), &'a [T]>);

impl<'a, T> ByHost<'a, T> {
    fn new(rows: &'a [T], key: fn(&T) -> (&str, &str)) -> Self {
        Self(
            rows.chunk_by(|a, b| key(a) == key(b))
                .map(|rows| (key(&rows[0]), rows))
                .collect(),
        )
    }

    fn of(&self, key: (&'a str, &'a str)) -> &'a [T] {
        self.0.get(&key).copied().unwrap_or_default()
    }
}

pub async fn write(
    engine: &Engine,
    site: &mut Site,
    coverage: &Coverage<'_>,
    lines: &[RunLine],
    modes: &[HostMode],
    stories: &Stories<'_>,
) -> Result<()> {
    // A large fleet's pages go without single runs.
    let (speedups, limits) = if lines.is_empty() {
        (Vec::new(), Vec::new())
    } else {
        (
            engine.query(&SPEEDUPS).rows().await?,
            engine.query(&LIMITS).rows().await?,
        )
    };
    let summaries = engine.query(&SUMMARIES).rows().await?;
    let speedups = ByHost::new(&speedups, |row| (&row.source, &row.host));
    let limits = ByHost::new(&limits, |row| (&row.source, &row.host));
    let summaries = ByHost::new(&summaries, |row| (&row.source, &row.host));
    let modes = ByHost::new(modes, |row| (&row.source, &row.host));
    let partners = Partners::new(coverage, lines);
    let lines = ByHost::new(lines, |row| (&row.source, &row.host));

    let mut choices = Vec::new();
    for host in coverage.hosts.values() {
        let key @ (source, name) = (host.at.source, &*host.name);
        let (runs, modes) = (lines.of(key), modes.of(key));
        let is_only_a_folder = host_modes::is_only_a_folder(modes);
        if host.depth >= Depth::Compared {
            write_data(site, source, name, runs)?;
            if !is_only_a_folder {
                choices.push(context! { source, host => name, is_current => host.is_current });
            }
        }
        if !host.depth.has_page() {
            continue;
        }
        // Eager comes first, as the shortest name.
        let first_mode = limits
            .of(key)
            .chunk_by(|a, b| a.mode == b.mode)
            .min_by_key(|runs| runs[0].mode.len());
        let content = context! {
            source,
            host => name,
            is_current => host.is_current,
            is_only_a_folder,
            is_summary => host.depth == Depth::Summarised,
            last_seen => host.at.revision.observed_at,
            hardware => host_modes::gpus(modes),
            precisions => BTreeSet::from_iter(runs.iter().map(|run| &run.precision)),
            run_count => modes.iter().map(|mode| mode.runs).sum::<i64>(),
            resized => runs.iter().filter(|run| run.drift == Drift::Inputs).count(),
            unlisted_runs => if host.depth < Depth::RunPages { runs } else { &[] },
            modes,
            glance => stories.glance(source, name),
            story => stories.story(source, name),
            charts => speedups::by_mode(speedups.of(key), &site.pages),
            limits => first_mode.and_then(|runs| roofline::charts(runs, &site.pages)),
            summary => summaries.of(key),
            partner => partners.of(runs).filter(|_| !is_only_a_folder).map(|(source, host)| host_id(source, host)),
        };
        site.page(&host_page(source, name), "host.html", content)?;
    }
    site.page(
        "compare.html",
        "compare.html",
        context! { hosts => choices },
    )
}
