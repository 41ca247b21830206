//! What `-v` prints.

use std::io;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::Uptime;
use tracing_subscriber::prelude::*;

use crate::base::progress::say;
use crate::base::words::printable;

/// Takes one event at a time, and hides secrets and control characters as all messages do.
struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        say(&printable(String::from_utf8_lossy(event).trim_end()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start() {
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(Uptime::default())
        .with_level(false)
        .with_writer(|| Stderr);
    // Libraries would trace their requests' headers.
    let only_ours = Targets::new().with_target("kernlake", Level::DEBUG);
    // A program that calls `kernlake::main` may have a subscriber of its own.
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(only_ours)
        .try_init();
}
