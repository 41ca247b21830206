//! `kernlake check`

use std::path::{Path, PathBuf};

use super::declared::DeclaredFlags;
use super::global::GlobalFlags;
use super::output::grid::Grid;
use super::output::markup::markdown;
use super::output::terminal::{self, Page};
use super::reading::{AnalysisFlags, FormatFlags, Layout};
use crate::analysis::answer::{time_change, verdict_word};
use crate::analysis::check::{Against, Checked, CheckedHost};
use crate::base::error::{Error, Result};
use crate::base::words::{count, some_of, three_digits};
use crate::jobs::{self, SourceJob};
use crate::model::states::Verdict;
use crate::source::Address;

/// A comment on a pull request has room for so many rows of each host and mode.
const MOST_ROWS: usize = 20;
const HEADINGS: [&str; 6] = [
    "problem",
    ">new ms",
    ">usual ms",
    ">last ms",
    ">time",
    "verdict",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// git:PATH, or a checkout, timing folder, host's folder or file. Give several if you timed several times
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<String>,
    /// The commit of a git: source [default: HEAD]
    #[arg(long)]
    rev: Option<String>,
    /// The [SOURCE:]HOST of the dataset to judge by [default: the host of the same name]
    #[arg(long, value_name = "HOST")]
    against: Option<String>,
    /// The dataset's source to look for hosts in [default: all]
    #[arg(long)]
    name: Option<String>,
    /// Where timing files lie in a checkout [default: as in the dataset's source]
    #[arg(long, value_name = "PATH", value_parser = jobs::timing_folder)]
    timing_folder: Option<String>,
    /// The KernelBench checkout whose modules were timed
    #[arg(long, value_name = "DIR")]
    problems: Option<PathBuf>,
    #[command(flatten)]
    output: FormatFlags,
    #[command(flatten)]
    analysis: AnalysisFlags,
    #[command(flatten)]
    declared: DeclaredFlags,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let common = SourceJob {
            rev: self.rev,
            timing_folder: self.timing_folder,
            problems: self.problems,
            declarations: self.declared.declarations(),
            ..SourceJob::default()
        };
        let mut sittings = Vec::new();
        for source in &self.sources {
            let address = Some(Address::parse(source, Path::new(""))?);
            sittings.push(
                SourceJob {
                    address,
                    ..common.clone()
                }
                .validated()?,
            );
        }
        let engine = self.analysis.engine(global).await?;
        let against = Against {
            host: self.against.as_deref(),
            source: self.name.as_deref(),
        };
        let checked = jobs::check(&engine, sittings, against).await?;
        terminal::present(
            &checked,
            self.output.json,
            match self.output.format {
                Layout::Table => write_plain,
                Layout::Markdown => write_markdown,
            },
        )?;
        gate(&checked)
    }
}

fn gate(checked: &Checked) -> Result<()> {
    let failing: usize = checked
        .hosts
        .iter()
        .map(|host| host.newly_failing.len())
        .sum();
    let mut answers = checked.hosts.iter().filter_map(|host| host.answer.as_ref());
    if checked.regressions > 0 {
        let slower = count(checked.regressions - failing, "problem");
        Err(Error::check(format!(
            "{slower} slower, {failing} newly failing"
        )))
    } else if checked.judged == 0 {
        let mut reasons = checked.hosts.iter().flat_map(|host| host.not_judged.keys());
        Err(Error::failed(format!(
            "nothing could be judged: {}",
            reasons.next().map_or("", String::as_str)
        )))
    } else if answers.any(|answer| answer.is_slow_all_over) {
        Err(Error::failed(
            "one sitting that was slow all over decides nothing; time it again into another folder, and name both",
        ))
    } else {
        Ok(())
    }
}

fn opening(host: &CheckedHost) -> String {
    let failing = match host.newly_failing.len() {
        0 => String::new(),
        _ => format!(" Newly failing: {}.", some_of(&host.newly_failing, 6)),
    };
    match &host.answer {
        Some(answer) => format!("{}{failing}", answer.answer),
        None => format!(
            "No time of {} in {} could be judged.{failing}",
            host.host, host.mode
        ),
    }
}

fn doubts(host: &CheckedHost) -> Vec<String> {
    let mut doubts = host
        .answer
        .as_ref()
        .map(|answer| answer.doubts.clone())
        .unwrap_or_default();
    let already = host
        .slower()
        .filter(|one| one.last_ms * one.last_ms > one.new_ms * one.usual_ms)
        .count();
    if already > 0 {
        doubts.push(format!(
            "The dataset's last measurement was slow too, in {already} of the slower problems."
        ));
    }
    if !host.required_conditions.is_empty() {
        doubts.push(format!(
            "Only the dataset's measurements with {} count.",
            some_of(&host.required_conditions, 6)
        ));
    }
    if !host.conditions.is_empty() {
        doubts.push(format!(
            "Conditions differ, from some or all of the dataset's measurements to the new ones: {}.",
            some_of(&host.conditions, 6)
        ));
    }
    for (reason, problems) in &host.not_judged {
        doubts.push(format!("Not judged, {}: {reason}.", some_of(problems, 4)));
    }
    doubts
}

/// The problems that moved, the surest and largest first.
struct Moved {
    rows: Vec<[String; HEADINGS.len()]>,
    /// Says how many did not fit.
    footnote: Option<String>,
}

fn moved(host: &CheckedHost) -> Moved {
    let mut moved = Vec::from_iter(
        host.problems
            .iter()
            .filter(|one| one.verdict != Verdict::Same || one.is_edited),
    );
    moved.sort_by(|a, b| {
        let by_size = b.speedup.ln().abs().total_cmp(&a.speedup.ln().abs());
        (b.verdict == Verdict::Slower)
            .cmp(&(a.verdict == Verdict::Slower))
            .then(by_size)
    });
    let rest = moved.len().saturating_sub(MOST_ROWS);
    let rows = moved.iter().take(MOST_ROWS).map(|one| {
        let edited = if one.is_edited { ", module edited" } else { "" };
        [
            format!("{}/{}", one.level, one.problem),
            three_digits(one.new_ms),
            three_digits(one.usual_ms),
            three_digits(one.last_ms),
            time_change(one.speedup),
            format!("{}{edited}", verdict_word(one.verdict, one.is_unsure)),
        ]
    });
    Moved {
        rows: rows.collect(),
        footnote: (rest > 0).then(|| format!("--json has {} too.", count(rest, "further row"))),
    }
}

fn write_plain(page: &mut Page, checked: &Checked) -> Result<()> {
    for (index, host) in checked.hosts.iter().enumerate() {
        if index > 0 {
            page.line("")?;
        }
        page.title(opening(host))?;
        for line in host.answer.iter().flat_map(|answer| &answer.details) {
            page.line(line)?;
        }
        page.caveats(&doubts(host))?;
        let Moved { rows, footnote } = moved(host);
        if !rows.is_empty() {
            let mut grid = Grid::new(&HEADINGS);
            rows.into_iter().for_each(|row| grid.row(row));
            page.line("")?;
            page.grid(&grid)?;
        }
        if let Some(footnote) = footnote {
            page.line(footnote)?;
        }
    }
    page.caveats(&checked.notes)
}

fn write_markdown(page: &mut Page, checked: &Checked) -> Result<()> {
    let table_row = |cells: [String; 6]| format!("| {} |", cells.join(" | "));
    let mut paragraphs: Vec<Vec<String>> = Vec::new();
    for host in &checked.hosts {
        paragraphs.push(vec![format!("**{}**", markdown(&opening(host)))]);
        let details = host.answer.iter().flat_map(|answer| &answer.details);
        paragraphs.push(details.map(|line| markdown(line)).collect());
        paragraphs.push(
            doubts(host)
                .iter()
                .map(|doubt| format!("- {}", markdown(doubt)))
                .collect(),
        );
        let Moved { rows, footnote } = moved(host);
        if !rows.is_empty() {
            let mut table = vec![
                table_row(HEADINGS.map(|heading| heading.trim_start_matches('>').into())),
                table_row(HEADINGS.map(|heading| {
                    if heading.starts_with('>') {
                        "---:"
                    } else {
                        "---"
                    }
                    .into()
                })),
            ];
            table.extend(
                rows.into_iter()
                    .map(|row| table_row(row.map(|cell| markdown(&cell)))),
            );
            paragraphs.push(table);
        }
        paragraphs.push(Vec::from_iter(footnote));
    }
    paragraphs.push(checked.notes.iter().map(|note| markdown(note)).collect());
    paragraphs.retain(|lines| !lines.is_empty());
    paragraphs
        .join(&String::new())
        .iter()
        .try_for_each(|line| page.unbroken(line))
}
