//! `kernlake changes`

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::global::GlobalFlags;
use super::output::terminal::Page;
use super::output::{markup, terminal};
use super::reading::{AnalysisFlags, FormatFlags, Layout};
use crate::analysis::changes::{self, ChangeSummary, Failing, Filter, IncidentWithChanges};
use crate::analysis::trends::{ChangeRow, IncidentRow};
use crate::base::error::{Error, Result};
use crate::base::numbers::geometric_mean;
use crate::base::time::parse_time;
use crate::base::words::{count, day, grouped, some_of, three_digits};
use crate::jobs;
use crate::model::changes::Direction;

#[derive(clap::Args)]
pub struct Arguments {
    /// Leave out what --new already showed before the last `kernlake run`. The dataset records what it shows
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
    #[command(flatten)]
    output: FormatFlags,
    #[command(flatten)]
    analysis: AnalysisFlags,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let engine = self.analysis.engine(global).await?;
        let filter = Filter {
            source: self.source,
            hosts: self.host,
            since: self.since,
            only_new: self.new,
        };
        let summary = changes::summarize(&engine, &filter).await?;
        let has_several_sources = engine.snapshot.sources.len() > 1;
        terminal::present(&summary, self.output.json, |page, summary| {
            let lists = lists(summary, has_several_sources);
            let headline = headline(summary, self.new, lists.is_empty());
            match self.output.format {
                Layout::Table => write_plain(page, &headline, &lists),
                Layout::Markdown => write_markdown(page, &headline, &lists),
            }
        })?;
        // Only now, so that a command that is cut short repeats itself.
        if let Err(error) = jobs::record_shown(&engine.dataset, &summary.to_record).await {
            terminal::remark(
                "warning",
                &format!(
                    "what was shown could not be recorded, so --new will show it again: {error}"
                ),
            );
        }
        let is_tripped = (self.fail_on_regression && summary.regressions > 0)
            || (self.fail_on_silence && !summary.silent.is_empty());
        if is_tripped {
            Err(Error::check(totals(&summary)))
        } else {
            Ok(())
        }
    }
}

fn totals(summary: &ChangeSummary) -> String {
    let slowdowns = count(summary.regressions - summary.failing.len(), "open slowdown");
    format!(
        "{slowdowns}, {} failing series, {}",
        summary.failing.len(),
        count(summary.silent.len(), "silent host")
    )
}

fn headline(summary: &ChangeSummary, only_new: bool, is_empty: bool) -> String {
    let series = format!("{} series", grouped(summary.series));
    let mut sentences = Vec::new();
    match (is_empty, only_new) {
        (true, _) if summary.series_judged == 0 => {}
        (true, true) => sentences.push(format!("Nothing new in {series}.")),
        (true, false) => sentences.push(format!("No lasting change in {series}.")),
        (false, true) => sentences.push(format!("New in {series}: {}.", totals(summary))),
        (false, false) => sentences.push(format!("In {series}: {}.", totals(summary))),
    }
    if summary.series_judged == 0 {
        sentences.push(format!(
            "Nothing could be judged: a change needs five measurements to show, and none of the {series} has them."
        ));
    } else if summary.series_judged < summary.series {
        let short = grouped(summary.series - summary.series_judged);
        sentences.push(format!("Too short to judge: {short} series."));
    }
    if summary.withdrawn > 0 {
        let withdrawn = count(summary.withdrawn, "withdrawn measurement");
        sentences.push(format!("Left out: {withdrawn}."));
    }
    sentences.join(" ")
}

/// A heading and its items. Each has a few words that say what happened, and then the rest.
type List = (&'static str, Vec<(String, String)>);

fn lists(summary: &ChangeSummary, names_sources: bool) -> Vec<List> {
    let of_source = |source: &str| {
        if names_sources {
            format!("{source}:")
        } else {
            String::new()
        }
    };
    let (mut slowdowns, mut others) = (Vec::new(), Vec::new());
    for one in &summary.incidents {
        let item = incident_item(one, &of_source(&one.incident.source));
        if one.incident.is_open_slowdown() {
            slowdowns.push(item);
        } else {
            others.push(item);
        }
    }
    let failing = summary
        .failing
        .chunk_by(|a, b| (&a.source, &a.host, &a.mode) == (&b.source, &b.host, &b.mode))
        .map(|series| failing_item(series, &of_source(&series[0].source)));
    let silent = summary.silent.iter().map(|silent| {
        let rest = format!(
            "last measured on {} in {}, and usually every {} hours",
            day(silent.last_measured_at),
            some_of(&silent.modes, 3),
            three_digits(silent.usual_gap_hours)
        );
        (of_source(&silent.source) + &silent.host, rest)
    });
    let mut lists: Vec<List> = vec![
        ("Open slowdowns", slowdowns),
        ("Failing series", failing.collect()),
        ("Silent hosts", silent.collect()),
        ("Other incidents", others),
    ];
    lists.retain(|(_, items)| !items.is_empty());
    lists
}

/// Of the series that are still at the new level, if any are.
fn incident_item(
    IncidentWithChanges {
        incident, changes, ..
    }: &IncidentWithChanges,
    source: &str,
) -> (String, String) {
    let is_open = incident.open_series > 0;
    let moved: Vec<&ChangeRow> = changes
        .iter()
        .filter(|one| if is_open { one.is_open } else { !one.is_return })
        .collect();
    let what = match moved[..] {
        [only] if incident.series == 1 => format!(
            "{}/{} ({} to {} ms)",
            only.level,
            only.problem,
            three_digits(only.before_ms),
            three_digits(only.after_ms)
        ),
        _ if moved.len() < incident.series => {
            let problems = BTreeSet::from_iter(
                moved
                    .iter()
                    .map(|one| format!("{}/{}", one.level, one.problem)),
            );
            format!(
                "still {} of {} series ({})",
                moved.len(),
                incident.series,
                some_of(problems, 3)
            )
        }
        _ => format!(
            "{} series ({})",
            incident.series,
            some_of(&incident.families, 4)
        ),
    };
    let hosts = some_of(BTreeSet::from_iter(moved.iter().map(|one| &one.host)), 4);
    let modes = some_of(BTreeSet::from_iter(moved.iter().map(|one| &one.mode)), 3);
    let cause = incident
        .cause
        .as_ref()
        .map(|cause| format!(", with {cause}"))
        .unwrap_or_default();
    let when = match incident.recovered_at {
        Some(end) => format!("from {} until {}", day(incident.started_at), day(end)),
        None => format!("since {}", day(incident.started_at)),
    };
    let rest = format!(
        "{what} on {source}{hosts} in {modes}{cause} [{}, {}]",
        incident.incident_id, incident.state
    );
    (format!("{} {when}", size(incident, &moved)), rest)
}

/// One figure, unless the largest move is several times the smallest.
fn size(incident: &IncidentRow, moved: &[&ChangeRow]) -> String {
    const SEVERAL: f64 = 3.0;
    let percent = |ratio: f64| 100.0 * (ratio - 1.0).abs();
    let (least, greatest) = (
        percent(incident.least_ratio),
        percent(incident.greatest_ratio),
    );
    let typical =
        percent(geometric_mean(moved.iter().map(|one| one.ratio)).unwrap_or(incident.ratio));
    let figure = if greatest > SEVERAL * least {
        format!("{least:.0}% to {greatest:.0}%")
    } else {
        format!("{typical:.0}%")
    };
    match incident.direction {
        Direction::Slower => format!("{figure} slower"),
        Direction::Faster => format!("{figure} less time"),
    }
}

fn failing_item(series: &[Failing], source: &str) -> (String, String) {
    let problems = series.iter().map(|one| {
        format!(
            "{}/{} since {}",
            one.level,
            one.problem,
            day(one.failing_since)
        )
    });
    (
        format!("{source}{} in {}", series[0].host, series[0].mode),
        some_of(problems, 5),
    )
}

fn write_plain(page: &mut Page, headline: &str, lists: &[List]) -> Result<()> {
    page.line(headline)?;
    for (heading, items) in lists {
        page.heading(heading)?;
        page.facts(items)?;
    }
    Ok(())
}

/// Lists and not tables, since chat programs draw no tables.
fn write_markdown(page: &mut Page, headline: &str, lists: &[List]) -> Result<()> {
    page.unbroken(headline)?;
    for (heading, items) in lists {
        for line in ["", &format!("### {heading}"), ""] {
            page.unbroken(line)?;
        }
        for (lead, rest) in items {
            page.unbroken(&format!(
                "- **{}**: {}",
                markup::markdown(lead),
                markup::markdown(rest)
            ))?;
        }
    }
    Ok(())
}
