//! `kernlake changes`

use chrono::{DateTime, Utc};

use super::Place;
use super::output::terminal::Page;
use super::output::{markup, terminal};
use super::reading::Judging;
use crate::analysis::changes::{self, Failing, Listed, Morning, Wanted};
use crate::base::error::{Error, Result};
use crate::base::time::parse_time;
use crate::base::words::{count, day, some_of, three_digits};
use crate::model::changes::Direction;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Layout {
    Table,
    Markdown,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Only what the last run brought to light
    #[arg(long, conflicts_with = "snapshot")]
    new: bool,
    /// Only this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only what touches this [SOURCE:]HOST. It may be given several times
    #[arg(long)]
    host: Vec<String>,
    /// Only what began on or after this date
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    since: Option<DateTime<Utc>>,
    /// Exit 3 if an open slowdown or a failing series is listed
    #[arg(long)]
    fail_on_regression: bool,
    /// Exit 3 if a silent host is listed
    #[arg(long)]
    fail_on_silence: bool,
    /// Markdown suits a job's summary or a chat message
    #[arg(long, default_value = "table")]
    format: Layout,
    /// Print JSON, with every change of each incident
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    judging: Judging,
}

impl Arguments {
    pub async fn run(self, place: &Place) -> Result<()> {
        let engine = self.judging.engine(place).await?;
        let wanted = Wanted { source: self.source, hosts: self.host, since: self.since, only_new: self.new };
        let morning = changes::morning(&engine, &wanted).await?;
        let has_several_sources = engine.snapshot.sources.len() > 1;
        terminal::present(&morning, self.json, |page, morning| {
            let lists = lists(morning, has_several_sources);
            let headline = headline(morning, self.new, lists.is_empty());
            match self.format {
                Layout::Table => write_plain(page, &headline, &lists),
                Layout::Markdown => write_markdown(page, &headline, &lists),
            }
        })?;
        let is_tripped = (self.fail_on_regression && morning.regressions > 0)
            || (self.fail_on_silence && !morning.silent.is_empty());
        if is_tripped { Err(Error::Check(troubles(&morning))) } else { Ok(()) }
    }
}

fn troubles(morning: &Morning) -> String {
    let slowdowns = count(morning.regressions - morning.failing.len(), "open slowdown");
    format!(
        "{slowdowns}, {} failing series, {}",
        morning.failing.len(),
        count(morning.silent.len(), "silent host")
    )
}

fn headline(morning: &Morning, only_new: bool, is_empty: bool) -> String {
    let series = format!("{} series", crate::base::words::grouped(morning.series));
    let found = match (is_empty, only_new) {
        (true, true) => format!("Nothing new in {series}."),
        (true, false) => format!("No lasting change in {series}. A change needs five measurements to show."),
        (false, true) => format!("New in {series}: {}.", troubles(morning)),
        (false, false) => format!("In {series}: {}.", troubles(morning)),
    };
    match morning.withdrawn {
        0 => found,
        withdrawn => format!("{found} Left out: {}.", count(withdrawn, "withdrawn measurement")),
    }
}

/// Items under a heading. Each has a few words that say what happened, and then the rest.
struct List {
    heading: &'static str,
    items: Vec<(String, String)>,
}

fn lists(morning: &Morning, names_sources: bool) -> Vec<List> {
    let of_source = |source: &str| if names_sources { format!("{source}:") } else { String::new() };
    let incidents = |are_open_slowdowns: bool| {
        let chosen = morning
            .incidents
            .iter()
            .filter(|listed| listed.incident.is_open_slowdown() == are_open_slowdowns);
        chosen.map(|listed| incident_item(listed, &of_source(&listed.incident.source))).collect()
    };
    let alike =
        morning.failing.chunk_by(|a, b| (&a.source, &a.host, &a.mode) == (&b.source, &b.host, &b.mode));
    let silent = morning.silent.iter().map(|silent| {
        let (last, gap) = (day(silent.last_measured_at), three_digits(silent.usual_gap_hours));
        (
            of_source(&silent.source) + &silent.host,
            format!("last measured on {last}, and usually every {gap} hours"),
        )
    });
    let mut lists = vec![
        List { heading: "Open slowdowns", items: incidents(true) },
        List {
            heading: "Failing series",
            items: alike.map(|series| failing_item(series, &of_source(&series[0].source))).collect(),
        },
        List { heading: "Silent hosts", items: silent.collect() },
        List { heading: "Other incidents", items: incidents(false) },
    ];
    lists.retain(|list| !list.items.is_empty());
    lists
}

fn incident_item(Listed { incident, changes }: &Listed, source: &str) -> (String, String) {
    let size = match incident.direction {
        Direction::Slower => format!("{:.0}% slower", 100.0 * (incident.ratio - 1.0)),
        Direction::Faster => format!("{:.0}% less time", 100.0 * (1.0 - incident.ratio)),
    };
    let what = match &changes[..] {
        [only] => format!(
            "{}/{} ({} to {} ms)",
            only.level,
            only.problem,
            three_digits(only.before_ms),
            three_digits(only.after_ms)
        ),
        _ => format!("{} series ({})", incident.series, some_of(&incident.families, 4)),
    };
    let (hosts, modes) = (some_of(&incident.hosts, 4), some_of(&incident.modes, 3));
    let cause = incident.cause.as_ref().map(|cause| format!(", with {cause}")).unwrap_or_default();
    let rest =
        format!("{what} on {source}{hosts} in {modes}{cause} [{}, {}]", incident.incident_id, incident.state);
    (format!("{size} since {}", day(incident.started_at)), rest)
}

fn failing_item(series: &[Failing], source: &str) -> (String, String) {
    let problems =
        series.iter().map(|one| format!("{}/{} since {}", one.level, one.problem, day(one.failing_since)));
    (format!("{source}{} in {}", series[0].host, series[0].mode), some_of(problems, 5))
}

fn write_plain(page: &mut Page, headline: &str, lists: &[List]) -> Result<()> {
    page.line(headline)?;
    for list in lists {
        page.heading(list.heading)?;
        page.facts(&list.items)?;
    }
    Ok(())
}

/// Lists and not tables, since chat programs draw no tables.
fn write_markdown(page: &mut Page, headline: &str, lists: &[List]) -> Result<()> {
    page.unbroken(headline)?;
    for list in lists {
        for line in ["", &format!("### {}", list.heading), ""] {
            page.unbroken(line)?;
        }
        for (lead, rest) in &list.items {
            page.unbroken(&format!("- **{}**: {}", markup::markdown(lead), markup::markdown(rest)))?;
        }
    }
    Ok(())
}
