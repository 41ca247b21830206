//! Progress on standard error: a bar on a terminal, plain lines off one.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::base::{secrets, words};

#[derive(Clone, Default)]
pub enum Progress {
    Bar(ProgressBar),
    Lines,
    #[default]
    Silent,
}

impl Progress {
    pub fn on_stderr() -> Self {
        if !std::io::stderr().is_terminal() {
            return Self::Lines;
        }
        let style = ProgressStyle::with_template("{spinner} [{bar:24}] {percent:>3}% {wide_msg}");
        let bar = ProgressBar::new(1)
            .with_style(style.expect("the template is fixed").progress_chars("=> "));
        bar.enable_steady_tick(Duration::from_millis(120));
        Self::Bar(bar)
    }

    /// Starts a step of so many units of work.
    pub fn step(&self, doing: impl AsRef<str>, units: usize) {
        match self {
            Self::Bar(bar) => {
                bar.set_message(words::printable(&secrets::redact(doing.as_ref())).into_owned());
                bar.set_length(units.max(1) as u64);
                bar.set_position(0);
            }
            Self::Lines => say(doing.as_ref()),
            Self::Silent => {}
        }
    }

    pub fn advance(&self) {
        if let Self::Bar(bar) = self {
            bar.inc(1);
        }
    }

    /// A line that stays on the screen.
    pub fn note(&self, text: impl AsRef<str>) {
        match self {
            Self::Bar(bar) => bar.suspend(|| say(text.as_ref())),
            Self::Lines => say(text.as_ref()),
            Self::Silent => {}
        }
    }

    pub fn finish(&self) {
        if let Self::Bar(bar) = self {
            bar.finish_and_clear();
        }
    }
}

/// Writes one line to standard error. A closed one must not stop the job, as `eprintln!` would.
pub fn say(text: &str) {
    let _ = writeln!(
        std::io::stderr().lock(),
        "{}",
        words::printable(&secrets::redact(text))
    );
}
