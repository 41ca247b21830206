//! `cargo bench`: times the release binary on input that it generates. See `docs/reference/performance.md`.

mod fleet;
mod history;
mod ingest;
mod measure;
mod pushes;
mod report;

use std::fs;
use std::io::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Ingest,
    Backfill,
    Pushes,
    Nights,
    Changes,
    Report,
}

#[derive(Parser)]
struct Options {
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "ingest,backfill,pushes,nights,changes,report"
    )]
    parts: Vec<Part>,
    /// Fleet sizes for the ingest. Each host has 1,000 runs
    #[arg(long, value_delimiter = ',', default_value = "1,1000")]
    hosts: Vec<u64>,
    /// How often to run each command. Quick ones run five times as often
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,
    /// The length of the long history
    #[arg(long, default_value_t = 365)]
    revisions: u64,
    /// The path of a Python that has duckdb, to time DuckDB beside ingests of up to 1,000 hosts and `speedup_summary`
    #[arg(long)]
    python: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// A dataset that the release binary works on.
struct Lake {
    path: PathBuf,
}

impl Lake {
    fn new(path: PathBuf) -> Self {
        Self { path }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernlake"));
        command.args(arguments).arg("--dataset").arg(&self.path);
        // The generated timings state no precision, and would not be exported.
        command.env("KERNLAKE_ASSUME_FP32", "1");
        command
    }

    fn ingest(&self, tree: &Path, flags: &[&str]) -> Command {
        let kind = if tree.join(".git").exists() {
            "git:"
        } else {
            ""
        };
        self.command(
            &[
                &["run", "--source", &format!("{kind}{}", tree.display())],
                flags,
            ]
            .concat(),
        )
    }
}

/// Also waits for the disk, so that one command does not pay for the writes of the last.
fn clear(path: &Path) -> Result<()> {
    if path.is_dir() {
        fs::remove_dir_all(path)?;
    } else if path.exists() {
        fs::remove_file(path)?;
    }
    // SAFETY: sync has no preconditions.
    unsafe { libc::sync() };
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!("| What | Median s | Range s | Peak MiB | Ratio |\n|---|---:|---:|---:|---:|");
    for part in &options.parts {
        let scratch = tempfile::tempdir()?;
        let measure = match part {
            Part::Ingest => ingest::fleets,
            Part::Backfill => history::backfill,
            Part::Pushes => pushes::fleets,
            Part::Nights => history::nights,
            Part::Changes => history::changes,
            Part::Report => report::small_hosts,
        };
        measure(&options, scratch.path())?;
    }
    Ok(())
}
