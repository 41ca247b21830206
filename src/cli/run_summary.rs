//! What `kernlake run` prints: findings on standard error, and a summary on standard output.

use super::output::terminal::{self, Page};
use super::restore::undo_words;
use super::{evals, export, report};
use crate::base::error::Result;
use crate::base::words::{self, count, grouped, shell_word, short};
use crate::derive::only_host_without_precision;
use crate::jobs::{Outcome, SourceReport};
use crate::model::finding::{self, Finding};

const EXAMPLES: usize = 3;

pub fn remark_on_all(outcome: &Outcome) {
    let sources = &outcome.summary.sources;
    terminal::remarks("warning", &outcome.summary.repairs);
    for source in sources {
        remark_on(source, sources.len() > 1);
    }
    terminal::remarks("notice", &outcome.notices);
    outcome.evals.iter().for_each(evals::remark_on);
    outcome.exports.iter().for_each(export::warn);
}

/// Says each cause once, with a few of its places and what to do about it.
fn remark_on(source: &SourceReport, is_one_of_several: bool) {
    let name = if is_one_of_several {
        format!("{}: ", source.name)
    } else {
        String::new()
    };
    for (code, findings) in finding::by_code(&source.findings) {
        let severity = code.severity().name();
        let tally = tally(code.name(), &findings);
        terminal::remark(severity, &format!("{name}{} [{tally}]", code.meaning()));
        // A line that says "and 1 more" may as well be that one.
        let shown = if findings.len() > EXAMPLES + 1 {
            EXAMPLES
        } else {
            findings.len()
        };
        for finding in &findings[..shown] {
            terminal::aside("  - ", &finding.line());
        }
        if findings.len() > shown {
            let more = grouped(findings.len() - shown);
            terminal::aside("  - ", &format!("and {more} more in the `findings` table"));
        }
        let mut remedy = code.remedy().replace(
            "--name SOURCE",
            &format!("--name {}", shell_word(&source.name)),
        );
        if let Some(host) = only_host_without_precision(findings[0]) {
            remedy = remedy.replace("--host HOST", &format!("--host {}", shell_word(host)));
        }
        terminal::aside("  ", &remedy);
    }
    if !source.older_findings.is_empty() {
        let codes = source
            .older_findings
            .iter()
            .map(|(code, number)| format!("{} {}", grouped(number), code.name()));
        let codes = codes.collect::<Vec<_>>().join(", ");
        terminal::remark(
            "notice",
            &format!(
                "{name}older revisions have findings: {codes}. `kernlake sql 'SELECT * FROM findings'` \
                 describes each, and the manual's reference/findings.md explains the codes"
            ),
        );
    }
    for notice in &source.notices {
        terminal::remark("notice", &format!("{name}{notice}"));
    }
}

fn tally(code: &str, findings: &[&Finding]) -> String {
    match findings
        .iter()
        .filter_map(|finding| finding.entries)
        .sum::<i64>()
    {
        0 => code.to_owned(),
        entries => format!("{code}, {}", count(entries, "entry")),
    }
}

pub fn write(page: &mut Page, outcome: &Outcome) -> Result<()> {
    let Outcome {
        summary,
        dataset,
        seconds,
        ..
    } = outcome;
    for source in &summary.sources {
        let (Some(head), Some(observed_at)) = (&source.head, source.observed_at) else {
            continue;
        };
        let counts = source.counts;
        let mut runs = format!(
            "{} on {}",
            grouped(counts.runs),
            count(counts.hosts, "host")
        );
        for (number, status) in [
            (counts.passed, "passed"),
            (counts.failed, "failed"),
            (counts.incomplete, "incomplete"),
            (counts.invalid, "invalid"),
        ] {
            if number > 0 {
                runs += &format!(", {} {status}", grouped(number));
            }
        }
        let mut revisions = format!("{} held", grouped(source.revisions_held));
        for (ids, what) in [
            (&source.revisions_added, "new"),
            (&source.revisions_rebuilt, "rebuilt"),
        ] {
            if !ids.is_empty() {
                revisions += &format!(", {} {what}", grouped(ids.len()));
            }
        }
        page.title(&source.name)?;
        let head = format!("{}, observed {}", short(head), words::moment(observed_at));
        page.facts(&[("head", head), ("revisions", revisions), ("runs", runs)])?;
        for replaced in &source.replaced {
            let first = short(&replaced.first_revision);
            let last = short(&replaced.last_revision);
            let revisions = if first == last {
                format!("at {first}")
            } else {
                format!("from {first} to {last}")
            };
            let (host, difference) = (&replaced.host, &replaced.difference);
            let runs = count(replaced.runs, "run");
            let text = format!("{host}: {difference}, in {runs} {revisions}");
            page.facts(&[("replaced ", text)])?;
        }
    }
    for report in &outcome.evals {
        evals::write(page, report)?;
    }
    let snapshot = summary.snapshot;
    page.line(match (summary.changed, summary.dry_run) {
        (true, true) => format!(
            "Dry run: this would be snapshot {} of {dataset}. Nothing was written.",
            snapshot + 1
        ),
        (true, false) => format!("Committed snapshot {snapshot} to {dataset} in {seconds:.1} s."),
        (false, _) => format!("Nothing new: {dataset} is up to date at snapshot {snapshot}."),
    })?;
    if let Some(previous) = outcome.previous_snapshot
        && summary.changed
        && !summary.dry_run
    {
        page.line(undo_words(previous))?;
    }
    for exported in &outcome.exports {
        export::write(page, exported)?;
    }
    if let Some(reported) = &outcome.report {
        report::write(page, reported)?;
    }
    Ok(())
}
