//! The report's first page.

use chrono::{DateTime, Utc};
use minijinja::context;
use serde::{Deserialize, Serialize};

use super::coverage::{Coverage, Depth, MOST_RUN_PAGES};
use super::host_modes::{self, HostMode};
use super::host_story::Stories;
use super::site::Site;
use crate::analysis::trends::Trends;
use crate::base::error::Result;
use crate::dataset::select;
use crate::engine::{Engine, Query, query};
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

pub async fn write(
    engine: &Engine,
    site: &mut Site,
    coverage: &Coverage<'_>,
    modes: &[HostMode],
    trends: &Trends,
    stories: &Stories<'_>,
) -> Result<()> {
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
    let mut glances = Vec::new();
    for modes in host_modes::by_host(modes) {
        let (source, host) = (&modes[0].source, &modes[0].host);
        let is_current = coverage
            .hosts
            .get(&(source.clone(), host.clone()))
            .is_none_or(|host| host.is_current);
        if host_modes::is_only_a_folder(modes) {
            folders.push(&modes[0]);
        } else if is_current {
            current.extend(modes);
            glances.push((stories.glance(source, host), modes));
        } else {
            past.extend(modes);
        }
    }
    glances.sort_by_key(|(glance, _)| {
        (
            glance
                .slowdown
                .map_or(usize::MAX, |slowdown| slowdown.urgency),
            glance.silent.is_none(),
        )
    });
    let cards = glances
        .iter()
        .map(|(glance, modes)| context! { glance, modes, gpus => host_modes::gpus(modes) });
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
        open_incidents => Vec::from_iter(trends.incidents.iter().filter(|incident| incident.is_open_slowdown())),
        findings => Vec::from_iter(findings),
        drifted => engine.query(&DRIFTED).rows().await?,
    };
    site.page("index.html", "index.html", content)
}
