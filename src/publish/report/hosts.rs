//! Each host's page, and the page that compares hosts.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use minijinja::context;
use serde::{Deserialize, Serialize};

use super::addresses::{host_id, host_page};
use super::comparing::{Partners, write_data};
use super::contents::Contents;
use super::coverage::Depth;
use super::roofline::{self, LIMITS};
use super::site::Site;
use super::speedups::{self, SPEEDUPS};
use super::{host_modes, host_story};
use crate::base::error::Result;
use crate::engine::{Query, query};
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

pub async fn write(site: &mut Site, contents: &Contents<'_>) -> Result<()> {
    let (engine, coverage, pages) = (contents.engine, &contents.coverage, &contents.pages);
    let (mut speedups, mut limits) = (HashMap::new(), HashMap::new());
    // A large fleet's pages go without single runs.
    if coverage.hosts.values().any(|host| !host.runs.is_empty()) {
        let rows = engine.query(&SPEEDUPS).rows().await?.into_iter();
        speedups = rows.into_group_map_by(|row| (row.source.clone(), row.host.clone()));
        let rows = engine.query(&LIMITS).rows().await?.into_iter();
        limits = rows.into_group_map_by(|row| (row.source.clone(), row.host.clone()));
    }
    let rows = engine.query(&SUMMARIES).rows().await?.into_iter();
    let mut summaries = rows.into_group_map_by(|row| (row.source.clone(), row.host.clone()));
    let partners = Partners::new(coverage);

    let mut hosts = Vec::new();
    for (key @ (source, name), host) in &coverage.hosts {
        let (runs, modes) = (host.runs.as_slice(), &host.modes);
        let is_only_a_folder = host_modes::is_only_a_folder(modes);
        if host.depth >= Depth::Compared {
            write_data(site, host, pages)?;
            if !is_only_a_folder {
                hosts.push(context! { source, host => name, is_current => host.is_current });
            }
        }
        if !host.depth.has_page() {
            continue;
        }
        let limits = limits.remove(key).unwrap_or_default();
        // Eager comes first, as the shortest name.
        let first_mode = limits
            .chunk_by(|a, b| a.mode == b.mode)
            .min_by_key(|runs| runs[0].mode.len());
        let partner = partners.of(key, runs).filter(|_| !is_only_a_folder);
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
            glance => host_story::glance(&contents.fleet, key),
            story => host_story::story(&contents.fleet, &contents.notes, key),
            charts => speedups::by_mode(&speedups.remove(key).unwrap_or_default(), pages),
            limits => first_mode.and_then(|runs| roofline::charts(runs, pages)),
            summary => summaries.remove(key).unwrap_or_default(),
            partner => partner.map(|(source, host)| host_id(source, host)),
        };
        site.page(&host_page(source, name), "host.html", content)?;
    }
    site.page("compare.html", "compare.html", context! { hosts })
}
