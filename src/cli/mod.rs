//! Arguments, terminal output and exit codes. Each command has a file of its own.

mod changes;
mod check;
mod compare;
mod declared;
mod diff;
mod evals;
mod export;
mod forget;

mod gc;

mod hosts;
mod leaderboard;
mod log;
mod note;
mod output;
mod reading;
mod repair;
mod report;
mod restore;
mod run;
mod run_summary;
mod score;
mod shell;
mod show;
mod signals;
mod sql;
mod tables;

mod verify;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing::debug;

use self::output::terminal;
use crate::analysis::trends;
use crate::base::error::{Context, Error, Result, causes};
use crate::base::parallel;
use crate::base::progress::say;
use crate::base::secrets::redact;
use crate::base::words::printable;
use crate::dataset::Dataset;
use crate::engine::Options;
use crate::store::IN_FLIGHT;
use crate::store::Location;

/// Planning SQL recurses once for each level of a query.
const STACK_BYTES: usize = 64 << 20;

/// Turns KernelBench's baseline timings into a ranked Parquet dataset and canonical manifests.
#[derive(Parser)]
#[command(version, max_term_width = 110)]
#[command(
    after_help = "Exit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 a check does not hold."
)]
struct Cli {
    /// The dataset [default: $KERNLAKE_DATASET, else the pipeline's, else ./lake]
    #[arg(long, global = true, value_name = "PATH_OR_URL", display_order = 100)]
    dataset: Option<String>,
    /// Take timings that state no precision for fp32. KernelBench's own script times in bf16
    #[arg(long, global = true, env = "KERNLAKE_ASSUME_FP32", value_parser = switch, display_order = 102)]
    assume_fp32: bool,
    /// Trace each request, query and file on standard error, and give an error's causes
    #[arg(long, short, global = true, display_order = 103)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Fetch what is new, rank it, commit it, and write the manifests
    Run(Box<run::Arguments>),
    /// Query the dataset, or open a shell on it
    Sql(sql::Arguments),
    /// Describe the tables and views
    Tables(tables::Arguments),
    /// Show one run's record, or one problem everywhere
    Show(show::Arguments),
    /// Compare two hosts or two sets of sittings, on identical modules only
    Compare(compare::Arguments),
    /// Judge timings that are not in the dataset, such as a pull request's, and commit nothing
    Check(Box<check::Arguments>),
    /// Rank every host on the problems that they share, with its share of peak
    Hosts(hosts::Arguments),
    /// Say what changed between two revisions
    Diff(diff::Arguments),
    /// List what really got slower or faster, since when, and why
    Changes(changes::Arguments),
    /// Put a note on a run, a host's sitting or an incident, or withdraw measurements
    Note(note::Arguments),
    /// Score generated kernels against a baseline: fast_p and friends
    Score(score::Arguments),
    /// Rank the stored experiments, in a table for a paper
    Leaderboard(leaderboard::Arguments),
    /// Write manifests for KernelIndex
    Export(export::Arguments),
    /// Write a static HTML site
    Report(report::Arguments),
    /// Check every file, digest and reference of the dataset, or of an export
    Verify(verify::Arguments),
    /// Bring a damaged dataset back to one that `verify` accepts
    Repair(repair::Arguments),
    /// List the snapshots, and say when the job last ran
    Log(log::Arguments),
    /// Drop old snapshots and the files that only they need
    Gc(gc::Arguments),
    /// Commit a snapshot without a source, or without its older revisions
    Forget(forget::Arguments),
    /// Commit an older snapshot's state as the newest, to undo what came after it
    Restore(restore::Arguments),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

/// The flags that every command has.
struct Place {
    dataset: Option<String>,
    assume_fp32: bool,
}

impl Place {
    fn engine_options(&self, options: &Options) -> Options {
        Options {
            assume_fp32: self.assume_fp32,
            trends: Some(trends::tables),
            ..options.clone()
        }
    }

    fn open_or(&self, pipeline: Option<&Location>) -> Result<Dataset> {
        let variable = std::env::var_os("KERNLAKE_DATASET").filter(|value| !value.is_empty());
        let variable = variable.map(|value| {
            value
                .into_string()
                .map_err(|_| Error::usage("KERNLAKE_DATASET is not UTF-8"))
        });
        let named = self.dataset.clone().map(Ok).or(variable).transpose()?;
        let named = named.as_deref().map(location).transpose()?;
        Dataset::open(
            &named
                .or(pipeline.cloned())
                .unwrap_or(Location::Local("lake".into())),
        )
    }

    fn open(&self) -> Result<Dataset> {
        self.open_or(None)
    }
}

fn location(text: &str) -> Result<Location> {
    Location::parse(text, Path::new(""))
}

async fn dispatch(cli: Cli) -> Result<()> {
    let place = Place {
        dataset: cli.dataset,
        assume_fp32: cli.assume_fp32,
    };
    match cli.command {
        Command::Run(arguments) => arguments.run(&place).await,
        Command::Sql(arguments) => arguments.run(&place).await,
        Command::Tables(arguments) => arguments.run(&place).await,
        Command::Show(arguments) => arguments.run(&place).await,
        Command::Compare(arguments) => arguments.run(&place).await,
        Command::Check(arguments) => arguments.run(&place).await,
        Command::Hosts(arguments) => arguments.run(&place).await,
        Command::Diff(arguments) => arguments.run(&place).await,
        Command::Score(arguments) => arguments.run(&place).await,
        Command::Leaderboard(arguments) => arguments.run(&place).await,
        Command::Export(arguments) => arguments.run(&place).await,
        Command::Report(arguments) => arguments.run(&place).await,
        Command::Verify(arguments) => arguments.run(&place).await,
        Command::Log(arguments) => arguments.run(&place).await,
        Command::Gc(arguments) => arguments.run(&place).await,
        Command::Forget(arguments) => arguments.run(&place).await,
        Command::Changes(arguments) => arguments.run(&place).await,
        Command::Repair(arguments) => arguments.run(&place).await,
        Command::Note(arguments) => arguments.run(&place).await,
        Command::Restore(arguments) => arguments.run(&place).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kernlake", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}

fn run_on_own_thread(cli: Cli) -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // Each thread gets a heap of its own, and a query over a year of files would start a hundred. Jobs run on these
    // threads too, and wait there for files, so there must be more than the jobs can take.
    runtime.max_blocking_threads(2 * (parallel::workers() + IN_FLIGHT));
    let runtime = runtime
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()
        .context("cannot start")?;
    let work = move || {
        let is_shell = matches!(&cli.command, Command::Sql(arguments) if arguments.opens_shell());
        let outcome = runtime.block_on(signals::until_stopped(dispatch(cli), is_shell));
        match outcome {
            // Dropping the tasks removes their temporary files.
            Err(Error::Stopped { .. }) => runtime.shutdown_timeout(signals::GRACE),
            // A query that was cut short must not hold up the exit. `shutdown_background` would detach
            // threads just as they end, which can crash glibc's `pthread_detach` when stacks are this large.
            _ => std::mem::forget(runtime),
        }
        outcome
    };
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .context("cannot start")?;
    thread.join().unwrap_or_else(|_| {
        Err(Error::failed(
            "that is a fault in kernlake or in a library of it",
        ))
    })
}

/// Runs the command that the process's arguments name, and gives its exit code.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            // It quotes what was typed, which may hold a password or control characters.
            let typed = std::env::args_os()
                .map(|argument| printable(&argument.to_string_lossy()).into_owned());
            let message = Cli::try_parse_from(typed)
                .err()
                .unwrap_or(error)
                .to_string();
            redact(&message).lines().for_each(say);
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    if cli.verbose {
        output::trace::start();
    }
    match run_on_own_thread(cli) {
        Ok(()) | Err(Error::ClosedPipe) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&error);
            for cause in causes(&error).skip(1) {
                debug!("caused by: {cause}");
            }
            ExitCode::from(error.exit_code())
        }
    }
}

/// An empty variable counts as unset.
fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "" | "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("KERNLAKE_ASSUME_FP32 must be 1 or 0"),
    }
}
