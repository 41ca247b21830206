//! Arguments, terminal output and exit codes. Each command has a file of its own.

mod changes;
mod check;
mod commands;
mod compare;
mod declared;
mod diff;
mod evals;
mod export;
mod forget;
mod gc;
mod global;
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
use std::time::Duration;

use clap::{CommandFactory, Parser};
use tracing::debug;

use self::commands::Command;
use self::global::GlobalFlags;
use self::output::terminal;
use crate::base::error::{Context, Error, Result, causes};
use crate::base::parallel;
use crate::base::progress::say;
use crate::base::secrets::redact;
use crate::base::words::printable;
use crate::store::IN_FLIGHT;

/// Planning SQL recurses once for each level of a query.
const STACK_BYTES: usize = 64 << 20;

/// Turns KernelBench's baseline timings into a ranked Parquet dataset and canonical manifests.
///
/// Timings come from sources: repositories or folders. Each version of a source is a revision, and the current one is
/// its head. A host is a machine that was timed, and a run is one problem's time on one host in one mode.
///
/// Wherever a command asks for a revision, give the start of its id, or a date such as `2026-03-05`. A date means the
/// newest revision by the end of that day, in UTC.
///
/// A host is written `[SOURCE:]HOST[@REV]`. Without `@REV` it is taken from the newest revision that has it, so hosts
/// that exist only in history work too. `HOST@DATE` is the newest such revision by that date. If a name is ambiguous,
/// the error lists the matches.
#[derive(Parser)]
#[command(version, max_term_width = 110)]
#[command(after_help = "Exit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 a check failed.")]
struct Cli {
    /// The dataset [default: $KERNLAKE_DATASET, else the pipeline's, else ./lake]
    #[arg(long, global = true, value_name = "PATH_OR_URL", display_order = 100)]
    dataset: Option<String>,
    /// Treat timings that state no precision as fp32. KernelBench's own script times in bf16
    #[arg(long, global = true, value_parser = switch, display_order = 102)]
    #[arg(env = "KERNLAKE_ASSUME_FP32", hide_env_values = true)]
    assume_fp32: bool,
    /// Trace each request, query and file on standard error, and give an error's causes
    #[arg(long, short, global = true, display_order = 103)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

async fn dispatch(cli: Cli) -> Result<()> {
    let global = GlobalFlags {
        dataset: cli.dataset,
        assume_fp32: cli.assume_fp32,
    };
    match cli.command {
        Command::Run(arguments) => arguments.run(&global).await,
        Command::Sql(arguments) => arguments.run(&global).await,
        Command::Tables(arguments) => arguments.run(&global).await,
        Command::Show(arguments) => arguments.run(&global).await,
        Command::Compare(arguments) => arguments.run(&global).await,
        Command::Check(arguments) => arguments.run(&global).await,
        Command::Hosts(arguments) => arguments.run(&global).await,
        Command::Diff(arguments) => arguments.run(&global).await,
        Command::Score(arguments) => arguments.run(&global).await,
        Command::Leaderboard(arguments) => arguments.run(&global).await,
        Command::Export(arguments) => arguments.run(&global).await,
        Command::Report(arguments) => arguments.run(&global).await,
        Command::Verify(arguments) => arguments.run(&global).await,
        Command::Log(arguments) => arguments.run(&global).await,
        Command::Gc(arguments) => arguments.run(&global).await,
        Command::Forget(arguments) => arguments.run(&global).await,
        Command::Changes(arguments) => arguments.run(&global).await,
        Command::Repair(arguments) => arguments.run(&global).await,
        Command::Note(arguments) => arguments.run(&global).await,
        Command::Restore(arguments) => arguments.run(&global).await,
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
    // What others free of an idle thread's heap is not used again until that thread ends.
    runtime.thread_keep_alive(Duration::from_millis(10));
    let runtime = runtime
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()
        .context("cannot start")?;
    let work = move || {
        let is_shell = matches!(&cli.command, Command::Sql(arguments) if arguments.opens_shell());
        let outcome = runtime.block_on(signals::until_stopped(dispatch(cli), is_shell));
        if let Err(Error::Stopped { .. }) = outcome {
            // Dropping the tasks removes their temporary files.
            runtime.shutdown_timeout(signals::GRACE);
        }
        // Without waiting for the runtime, or a query that was cut short would hold up the exit.
        exit(outcome)
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    // The thread ends only if it panics.
    thread
        .spawn(work)
        .context("cannot start")?
        .join()
        .map_err(|_| Error::failed("that is a fault in kernlake or in a library of it"))
}

fn exit(outcome: Result<()>) -> ! {
    let exit_code = match outcome {
        Ok(()) | Err(Error::ClosedPipe) => 0,
        Err(error) => {
            terminal::error(&error);
            for cause in causes(&error).skip(1) {
                debug!("caused by: {cause}");
            }
            error.exit_code()
        }
    };
    std::process::exit(exit_code.into())
}

/// Runs the command that the process's arguments name, and exits with its code.
pub fn main() -> ! {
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
            std::process::exit(2)
        }
        Err(help) => help.exit(),
    };
    if cli.verbose {
        output::trace::start();
    }
    exit(run_on_own_thread(cli))
}

/// An empty variable counts as unset.
fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "" | "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("KERNLAKE_ASSUME_FP32 must be 1 or 0"),
    }
}
