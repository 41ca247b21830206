//! The same nights of a fleet, with one commit a night and with a commit for each host.

use std::io::{BufWriter, Error, Result, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use walkdir::WalkDir;

use crate::measure::Series;
use crate::{Lake, Options, clear, fleet};

const NIGHTS: u64 = 40;
const CITED: &[&str] = &["--repository", "https://example.org/fleet"];

struct Fleet {
    hosts: u64,
    hosts_in_a_commit: u64,
}

/// What an ingest and the commands after it took, in CPU time.
struct Costs {
    run: Series,
    changes: Series,
    verify: Series,
    size: String,
}

pub fn fleets(options: &Options, scratch: &Path) -> Result<()> {
    let [nightly, pushed, large] =
        [(10, 10), (10, 1), (100, 1)].map(|(hosts, hosts_in_a_commit)| Fleet {
            hosts,
            hosts_in_a_commit,
        });
    let [nightly_tree, pushed_tree, large_tree] =
        ["nightly", "pushed", "large"].map(|name| scratch.join(name));
    nightly.write(&nightly_tree)?;
    pushed.write(&pushed_tree)?;
    large.write(&large_tree)?;

    let lake = Lake::new(scratch.join("lake"));
    let rounds = options.rounds.min(3);
    let compare = |flags: &[&str]| {
        let (once, each) = (
            costs(rounds, &lake, &nightly_tree, flags)?,
            costs(rounds, &lake, &pushed_tree, flags)?,
        );
        let command = [&["run"], &flags[..flags.len().min(1)]].concat().join(" ");
        once.run.report(
            &format!(
                "CPU of `{command}`, 10 hosts, a commit a night: {}",
                once.size
            ),
            None,
        );
        each.run.report(
            &format!("the same, a commit for each host: {}", each.size),
            Some(&once.run),
        );
        Result::Ok(each)
    };
    compare(CITED)?;
    let few = compare(&[])?;
    // One round of this takes as long as all the others.
    let many = costs(1, &lake, &large_tree, &[])?;
    many.run.report(
        &format!("the same, 100 hosts: {}", many.size),
        Some(&few.run),
    );
    for (command, few, many) in [
        ("changes", few.changes, many.changes),
        ("verify", few.verify, many.verify),
    ] {
        few.report(&format!("CPU of `{command}`, 10 hosts that push"), None);
        many.report("the same, 100 hosts", Some(&few));
    }
    Ok(())
}

fn costs(rounds: u64, lake: &Lake, tree: &Path, flags: &[&str]) -> Result<Costs> {
    let [mut run, mut changes, mut verify]: [Series; 3] = Default::default();
    for _ in 0..rounds {
        clear(&lake.path)?;
        run.measure(&mut lake.ingest(tree, flags))?;
        changes.measure(&mut lake.command(&["changes"]))?;
        verify.measure(&mut lake.command(&["verify"]))?;
    }
    let (mut files, mut bytes) = (0, 0);
    for entry in WalkDir::new(&lake.path) {
        let metadata = entry?.metadata()?;
        if metadata.is_file() {
            files += 1;
            bytes += metadata.len();
        }
    }
    let size = format!("{} MB in {files} files", bytes / 1_000_000);
    Ok(Costs {
        run: run.by_cpu(),
        changes: changes.by_cpu(),
        verify: verify.by_cpu(),
        size,
    })
}

impl Fleet {
    /// Thousands of commits are quick only through `git fast-import`.
    fn write(&self, tree: &Path) -> Result<()> {
        fleet::write(tree, 0)?;
        Command::new("git")
            .args(["init", "-q", "-b", "main"])
            .arg(tree)
            .status()?;
        let mut git = Command::new("git")
            .current_dir(tree)
            .args(["fast-import", "--quiet"])
            .stdin(Stdio::piped())
            .spawn()?;
        let mut stream = BufWriter::new(
            git.stdin
                .take()
                .ok_or_else(|| Error::other("git has no input"))?,
        );
        for night in 0..NIGHTS {
            for host in 0..self.hosts {
                if host.is_multiple_of(self.hosts_in_a_commit) {
                    let date = 1_420_070_400 + night * 86_400 + host * 60;
                    writeln!(
                        stream,
                        "commit refs/heads/main\ncommitter bench <bench@example.invalid> {date} +0000\ndata 0"
                    )?;
                }
                fleet::time_host(tree, host, night)?;
                move_files_into(&mut stream, tree)?;
            }
        }
        stream.flush()?;
        drop(stream);
        if git.wait()?.success() {
            Ok(())
        } else {
            Err(Error::other("git failed"))
        }
    }
}

fn move_files_into(commit: &mut impl Write, tree: &Path) -> Result<()> {
    for folder in ["KernelBench", "results"]
        .map(|name| tree.join(name))
        .iter()
        .filter(|folder| folder.exists())
    {
        for entry in WalkDir::new(folder)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let bytes = std::fs::read(entry.path())?;
            let path = entry.path().strip_prefix(tree).map_err(Error::other)?;
            writeln!(
                commit,
                "M 644 inline {}\ndata {}",
                path.display(),
                bytes.len()
            )?;
            commit.write_all(&bytes)?;
        }
        std::fs::remove_dir_all(folder)?;
    }
    Ok(())
}
