//! Prose that fits the terminal. Off a terminal nothing is wrapped, so that lines can be searched.

use std::io::{BufWriter, IsTerminal, Stdout, Write};

use console::{Term, measure_text_width, style};
use serde::Serialize;

use super::grid::Grid;
use super::markup;
use super::wrap::wrap;
use crate::base::error::{Error, Result};
use crate::base::progress::say;
use crate::base::words::printable;

fn width_of(terminal: &Term) -> usize {
    terminal
        .size_checked()
        .map_or(80, |(_, columns)| usize::from(columns).max(20))
}

pub fn stdout_width() -> usize {
    if std::io::stdout().is_terminal() {
        width_of(&Term::stdout())
    } else {
        usize::MAX
    }
}

/// Lines after the first are indented as far as `lead` is long.
fn hanging(lead: &str, text: &str, width: usize) -> String {
    let indent = measure_text_width(lead);
    let text = printable(text);
    let lines = wrap(&text, width.saturating_sub(indent).max(10));
    format!("{lead}{}", lines.join(&format!("\n{:indent$}", "")))
}

/// A line on standard error, after `lead`.
pub fn aside(lead: &str, text: &str) {
    let width = if std::io::stderr().is_terminal() {
        width_of(&Term::stderr())
    } else {
        usize::MAX
    };
    hanging(lead, &crate::base::secrets::redact(text), width)
        .lines()
        .for_each(say);
}

pub fn remark(severity: &str, text: &str) {
    aside(&format!("{severity}: "), text);
}

pub fn remarks(severity: &str, texts: &[String]) {
    for text in texts {
        remark(severity, text);
    }
}

/// Warnings that the page has too. One screen need not show them twice.
pub fn warn_beside_page(warnings: &[String], as_json: bool) {
    let is_one_screen = std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
    if as_json || !is_one_screen {
        remarks("warning", warnings);
    }
}

pub fn error(error: &Error) {
    // Only a library's own message has lines of its own. Elsewhere a line break is part of some name.
    let Error::Reworded { message, .. } = error else {
        // A check that does not hold is an answer, and should not look like a crash.
        let lead = if error.exit_code() == 3 {
            "failed"
        } else {
            "error"
        };
        return remark(lead, &error.to_string());
    };
    for (index, line) in crate::base::secrets::redact(message).lines().enumerate() {
        aside(
            if index == 0 { "error: " } else { "  | " },
            line.trim_start(),
        );
    }
}

/// Results, on standard output.
pub struct Page {
    out: BufWriter<Stdout>,
    width: usize,
}

impl Page {
    pub fn new() -> Self {
        Self {
            out: BufWriter::new(std::io::stdout()),
            width: stdout_width(),
        }
    }

    pub fn line(&mut self, text: impl AsRef<str>) -> Result<()> {
        self.after("", text)
    }

    pub fn after(&mut self, lead: &str, text: impl AsRef<str>) -> Result<()> {
        Ok(writeln!(
            self.out,
            "{}",
            hanging(lead, text.as_ref(), self.width)
        )?)
    }

    /// Lines that qualify a result.
    pub fn caveats(&mut self, caveats: &[String]) -> Result<()> {
        caveats
            .iter()
            .try_for_each(|caveat| self.after("  ! ", caveat))
    }

    /// For text that must survive being copied.
    pub fn unbroken(&mut self, text: &str) -> Result<()> {
        Ok(writeln!(self.out, "{}", printable(text))?)
    }

    pub fn title(&mut self, text: impl AsRef<str>) -> Result<()> {
        Ok(writeln!(
            self.out,
            "{}",
            style(hanging("", text.as_ref(), self.width)).bold()
        )?)
    }

    pub fn heading(&mut self, text: impl AsRef<str>) -> Result<()> {
        self.line("")?;
        self.title(text)
    }

    /// Labels in one column and their values in the next. A digest is never cut in two if it fits a line.
    pub fn facts<L: AsRef<str>, V: AsRef<str>>(&mut self, facts: &[(L, V)]) -> Result<()> {
        let widest = facts
            .iter()
            .map(|(label, _)| measure_text_width(label.as_ref()))
            .max()
            .unwrap_or_default();
        for (label, value) in facts {
            let (lead, value) = (
                format!("  {:widest$}  ", printable(label.as_ref())),
                value.as_ref(),
            );
            if !value.contains(' ')
                && lead.len() + value.len() > self.width
                && value.len() + 4 <= self.width
            {
                self.line(lead.trim_end())?;
                self.after("    ", value)?;
            } else {
                self.after(&lead, value)?;
            }
        }
        Ok(())
    }

    pub fn grid(&mut self, grid: &Grid) -> Result<()> {
        Ok(grid.write(&mut self.out, self.width)?)
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }
}

fn json(value: &impl Serialize) -> Result<()> {
    let text = markup::json(&serde_json::to_string_pretty(value)?) + "\n";
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

/// Prints a result as JSON or as a page. A closed pipe is no error, so that a check's exit code stands.
pub fn present<T: Serialize>(
    result: &T,
    as_json: bool,
    write: impl FnOnce(&mut Page, &T) -> Result<()>,
) -> Result<()> {
    let mut page = Page::new();
    let printed = if as_json {
        json(result)
    } else {
        write(&mut page, result).and_then(|()| page.finish())
    };
    match printed {
        Err(Error::ClosedPipe) => Ok(()),
        outcome => outcome,
    }
}

/// The same after a commit, which a failure to print must not seem to have undone.
pub fn present_commit<T: Serialize>(
    snapshot: u64,
    result: &T,
    as_json: bool,
    write: impl FnOnce(&mut Page, &T) -> Result<()>,
) {
    if let Err(error) = present(result, as_json, write) {
        remark(
            "warning",
            &format!("snapshot {snapshot} is committed, but {error}"),
        );
    }
}

/// `1.26×`, or a dash.
pub fn times(ratio: Option<f64>) -> String {
    ratio.map_or("–".into(), |ratio| {
        format!("{}×", crate::base::words::three_digits(ratio))
    })
}

/// Three digits, or a dash.
pub fn digits(value: Option<f64>) -> String {
    value.map_or("–".into(), crate::base::words::three_digits)
}
