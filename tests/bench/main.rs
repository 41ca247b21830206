//! `cargo bench`: times the release binary on input that it generates. See `docs/performance.md`.

mod fleet;
mod measure;

use std::fs;
use std::io::{self, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Parser;

use self::measure::Series;

#[derive(Parser)]
struct Options {
    /// Fleet sizes. Each host has 1,000 runs
    #[arg(long, value_delimiter = ',', default_value = "1,1000")]
    hosts: Vec<u64>,
    /// How often to run each command. Quick ones run five times as often
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,
    /// The length of the long history, or 0 to skip that part
    #[arg(long, default_value_t = 365)]
    revisions: u64,
    /// The path of a Python that has duckdb, to time DuckDB beside ingests of up to 1,000 hosts and `speedup_summary`
    #[arg(long)]
    python: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn kernlake(lake: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernlake"));
    command.args(arguments).arg("--dataset").arg(lake);
    command
}

fn ingest(tree: &Path, lake: &Path, flags: &[&str]) -> Command {
    let mut command = kernlake(lake, &["run"]);
    command.arg("--source").arg(tree).args(flags);
    command
}

fn clear(lake: &Path) -> Result<()> {
    if lake.exists() { fs::remove_dir_all(lake) } else { Ok(()) }
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!("| What | Median s | Range s | Peak MiB | Ratio |\n|---|---:|---:|---:|---:|");
    for hosts in &options.hosts {
        fleet_of(*hosts, &options, tempfile::tempdir()?.path())?;
    }
    if options.revisions > 0 {
        history(&options, tempfile::tempdir()?.path())?;
    }
    Ok(())
}

/// The two sides take turns, so that a busy moment of the machine falls on both.
fn fleet_of(hosts: u64, options: &Options, scratch: &Path) -> Result<()> {
    const PEER: &str = "import duckdb, sys\nduckdb.execute(sys.argv[1], {'files': 'fleet/results/timing/*/baseline_time*.json'})";
    let (tree, lake, runs) = (scratch.join("fleet"), scratch.join("lake"), hosts * 1000);
    fleet::write(&tree, hosts)?;
    let [mut ours, mut peer, mut with_manifests]: [Series; 3] = Default::default();
    let rounds = match hosts {
        ..=100 => options.rounds * 5,
        101..=1000 => options.rounds,
        _ => options.rounds.min(3),
    };
    for _ in 0..rounds {
        clear(&lake)?;
        ours.measure(&mut ingest(&tree, &lake, &["--no-manifests"]))?;
        if let (Some(python), ..=1000) = (&options.python, hosts) {
            peer.measure(
                Command::new(std::path::absolute(python)?)
                    .args(["-c", PEER, include_str!("peer.sql")])
                    .current_dir(scratch),
            )?;
        }
    }
    ours.report(&format!("ingest, {runs} runs"), None);
    peer.report("the DuckDB statement", Some(&ours));
    if hosts == 1000 {
        queries(options, &lake)?;
    }
    clear(&lake)?;
    with_manifests.measure(&mut ingest(&tree, &lake, &[]))?;
    with_manifests.report(&format!("ingest with manifests, {runs} runs"), None);
    Ok(())
}

fn queries(options: &Options, lake: &Path) -> Result<()> {
    const TIMED: &str = "import duckdb, sys, time\nduckdb.sql(sys.argv[1])\nstart = time.perf_counter()\n\
                         duckdb.sql(sys.argv[2]).fetchall()\nprint(time.perf_counter() - start)";
    let [mut ours, mut duckdb, mut show]: [Series; 3] = Default::default();
    for _ in 0..options.rounds * 3 {
        ours.measure(&mut kernlake(lake, &["sql", "--format", "csv", "SELECT * FROM speedup_summary"]))?;
        show.measure(&mut kernlake(lake, &["show", "node00500_fleet/torch/level1/5_Gain_ReLU_level1.py"]))?;
        if let Some(python) = &options.python {
            let view = include_str!("../../queries/views/speedup_summary.sql");
            let printed =
                duckdb.measure(Command::new(python).args(["-c", TIMED, &duckdb_setup(lake), view]))?;
            duckdb.replace_last(printed.trim().parse().map_err(io::Error::other)?);
        }
    }
    duckdb.report("`speedup_summary` in DuckDB, the query alone", None);
    ours.report("`speedup_summary`, the whole command", options.python.as_ref().map(|_| &duckdb));
    show.report("`show` by external id", None);
    Ok(())
}

/// Our SQL functions as DuckDB macros, and `runs` over the same files.
fn duckdb_setup(lake: &Path) -> String {
    let mut functions = include_str!("../../queries/functions.sql").to_owned();
    for kind in ["DOUBLE", "VARCHAR", "BOOLEAN"] {
        functions =
            functions.replace(&format!("RETURNS {kind}\nRETURN"), "AS").replace(&format!(" {kind}"), "");
    }
    let files = lake.join("data/runs/*.parquet").display().to_string().replace('\'', "''");
    let functions = functions.replace('$', "");
    let paired = include_str!("../../queries/staging/paired_runs.sql");
    format!(
        "CREATE MACRO min_effect() AS 0.05::DOUBLE; CREATE MACRO gpu_name(source, hardware) AS trim(hardware); \
 {functions} CREATE VIEW runs AS FROM '{files}'; \
         CREATE VIEW paired_runs AS {paired};"
    )
}

fn history(options: &Options, scratch: &Path) -> Result<()> {
    let [tree, short, long] = ["fleet", "short", "long"].map(|name| scratch.join(name));
    fleet::write(&tree, 1)?;
    let mut nights = 1..;
    let mut next_night = || fleet::time_host(&tree, 0, nights.next().unwrap_or_default());
    let mut unreported = Series::default();
    for _ in 0..options.revisions {
        next_night()?;
        unreported.measure(&mut ingest(&tree, &long, &["--no-manifests"]))?;
    }
    let (mut nights, mut queries): ([Series; 2], [Series; 2]) = Default::default();
    for _ in 0..options.rounds * 5 {
        clear(&short)?;
        unreported.measure(&mut ingest(&tree, &short, &["--no-manifests"]))?;
        next_night()?;
        for (index, lake) in [&short, &long].into_iter().enumerate() {
            nights[index].measure(&mut ingest(&tree, lake, &["--no-manifests"]))?;
            queries[index].measure(&mut kernlake(
                lake,
                &["sql", "SELECT mode, avg(mean_ms) FROM runs GROUP BY mode"],
            ))?;
        }
    }
    for (what, [short, long]) in [("a night", &nights), ("a query on `runs`", &queries)] {
        short.report(&format!("{what}, after 1 revision"), None);
        long.report(&format!("{what}, after {} revisions", options.revisions), Some(short));
    }
    Ok(())
}
