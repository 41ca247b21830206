//! The report's first page.

use chrono::{DateTime, Utc};
use minijinja::context;
use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::coverage::{Depth, MOST_RUN_PAGES};
use super::site::Site;
use super::{host_modes, host_story};
use crate::base::error::Result;
use crate::dataset::select;
use crate::engine::{Query, query};
use crate::model::finding::{self, Finding};
use crate::model::states::Drift;

const LISTED_EXAMPLES: usize = 5;
const FINDINGS: Query<Finding> = query!("commands/report/findings");
const DRIFTED: Query<Drifted> = query!("commands/report/drifted");

#[derive(Serialize, Deserialize)]
struct Drifted {
    source: String,
    host: String,
    mode: String,
    level: String,
    problem: String,
    external_id: String,
    drift: Drift,
    recorded_at: Option<DateTime<Utc>>,
    total: i64,
}

pub async fn write(site: &mut Site, contents: &Contents<'_>) -> Result<()> {
    let (engine, coverage, fleet) = (contents.engine, &contents.coverage, &contents.fleet);
    let sources = select::heads(&engine.snapshot).map(|head| {
        let address = head.state.declarations_today().repository.filter(|address| address.starts_with("https://"));
        context! { name => head.source, address, head => head.revision, revisions => head.state.revisions.len() }
    });
    let findings = engine.query(&FINDINGS).rows().await?;
    let findings = finding::by_code(&findings).map(|(code, all)| {
        let examples = Vec::from_iter(all.iter().take(LISTED_EXAMPLES).map(|finding| finding.line()));
        context! { severity => code.severity(), meaning => code.meaning(), examples, places => all.len() }
    });
    let mut current = Vec::new();
    let mut past = Vec::new();
    let mut folders = Vec::new();
    let mut cards = Vec::new();
    for (key, host) in &coverage.hosts {
        if host_modes::is_only_a_folder(&host.modes) {
            folders.push(&host.modes[0]);
        } else if !host.is_current {
            past.extend(&host.modes);
        } else if !host.modes.is_empty() {
            current.extend(&host.modes);
            cards.push((key, &host.modes));
        }
    }
    cards.sort_by_key(|(key, _)| {
        let host = &fleet.hosts[*key];
        let urgency = host.slowdown().map_or(usize::MAX, |one| one.urgency);
        (urgency, host.silent.is_none())
    });
    let cards = cards.into_iter().map(|(key, modes)| {
        context! { glance => host_story::glance(fleet, key), modes, gpus => host_modes::gpus(modes) }
    });
    let content = context! {
        runs => coverage.head_runs,
        has_all_pages => coverage.hosts.values().all(|host| host.depth >= Depth::HostPage),
        most_run_pages => MOST_RUN_PAGES,
        hosts_left_out => coverage.hosts_left_out,
        sources => Vec::from_iter(sources),
        cards => Vec::from_iter(cards),
        folders,
        current,
        past,
        open_incidents => Vec::from_iter(fleet.trends.incidents.iter().filter(|incident| incident.is_open_slowdown())),
        findings => Vec::from_iter(findings),
        drifted => engine.query(&DRIFTED).rows().await?,
    };
    site.page("index.html", "index.html", content)
}
