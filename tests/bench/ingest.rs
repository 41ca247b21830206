//! One revision of a fleet beside DuckDB, and questions about it.

use std::io::{self, Result};
use std::path::Path;
use std::process::Command;

use crate::measure::Series;
use crate::{Lake, Options, clear, fleet, report};

const PEER: &str = "import duckdb, sys
duckdb.execute(sys.argv[1], {'files': 'fleet/results/timing/*/baseline_time*.json'})
for statement in sys.argv[2:]: duckdb.execute(statement)";

pub fn fleets(options: &Options, scratch: &Path) -> Result<()> {
    for hosts in &options.hosts {
        let (tree, lake) = (scratch.join("fleet"), Lake::new(scratch.join("lake")));
        clear(&tree)?;
        fleet::write(&tree, *hosts)?;
        for has_manifests in [true, false] {
            beside_the_peer(options, scratch, *hosts, has_manifests)?;
        }
        if *hosts == 1000 {
            queries(options, &lake)?;
            report::one_host(options, scratch, &lake)?;
        }
    }
    Ok(())
}

/// The two sides take turns, so that a busy moment of the machine falls on both.
fn beside_the_peer(
    options: &Options,
    scratch: &Path,
    hosts: u64,
    has_manifests: bool,
) -> Result<()> {
    let (lake, flags) = (
        Lake::new(scratch.join("lake")),
        if has_manifests {
            &[][..]
        } else {
            &["--no-manifests"]
        },
    );
    let [mut ours, mut peer]: [Series; 2] = Default::default();
    let rounds = match hosts {
        ..=100 => options.rounds * 5,
        101..=1000 => options.rounds,
        _ => options.rounds.min(3),
    };
    for _ in 0..rounds {
        clear(&lake.path)?;
        ours.measure(&mut lake.ingest(&scratch.join("fleet"), flags))?;
        if let (Some(python), ..=1000) = (&options.python, hosts) {
            let mut duckdb = Command::new(std::path::absolute(python)?);
            duckdb
                .args(["-c", PEER, include_str!("peer.sql")])
                .args(has_manifests.then_some(include_str!("peer_manifests.sql")));
            peer.measure(duckdb.current_dir(scratch))?;
            clear(&scratch.join("peer.jsonl"))?;
        }
    }
    ours.report(
        &format!(
            "`{}`, {} runs",
            [&["run"], flags].concat().join(" "),
            hosts * 1000
        ),
        None,
    );
    peer.report("DuckDB, writing as much", Some(&ours));
    Ok(())
}

fn queries(options: &Options, lake: &Lake) -> Result<()> {
    // A query of over two seconds would print a progress bar before its time.
    const TIMED: &str = "import duckdb, sys, time
duckdb.sql('SET enable_progress_bar = false')
duckdb.sql(sys.argv[1])
start = time.perf_counter()
duckdb.sql(sys.argv[2]).fetchall()
print(time.perf_counter() - start)";
    let duckdb_setup = Series::default().measure(&mut lake.command(&["tables", "--duckdb"]))?;
    let [mut ours, mut duckdb, mut show]: [Series; 3] = Default::default();
    for _ in 0..options.rounds * 3 {
        ours.measure(&mut lake.command(&[
            "sql",
            "--format",
            "csv",
            "SELECT * FROM speedup_summary",
        ]))?;
        show.measure(
            &mut lake.command(&["show", "node00500_fleet/torch/level1/5_Gain_ReLU_level1.py"]),
        )?;
        if let Some(python) = &options.python {
            let view = include_str!("../../queries/views/speedup_summary.sql");
            let printed =
                duckdb.measure(Command::new(python).args(["-c", TIMED, &duckdb_setup, view]))?;
            duckdb.replace_last(printed.trim().parse().map_err(io::Error::other)?);
        }
    }
    duckdb.report("`speedup_summary` in DuckDB, the query alone", None);
    ours.report(
        "`speedup_summary`, the whole command",
        options.python.as_ref().map(|_| &duckdb),
    );
    show.report("`show` by external id", None);
    Ok(())
}
