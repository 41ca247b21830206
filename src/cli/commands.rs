//! The commands and their help.
//!
//! `-h` shows the first paragraph of a command's comment. `--help` shows all of it, and so does
//! `docs/reference/commands.md`, which a test generates. Each paragraph is wrapped again, so a list would run together.

use super::{
    changes, check, compare, diff, export, forget, gc, hosts, leaderboard, log, note, repair,
    report, restore, run, score, show, sql, tables, verify,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read new timings into the dataset, rank them, and write their manifests.
    ///
    /// It reads every revision that the dataset lacks. If there is none, it commits nothing and says so. A long
    /// history is committed in steps, oldest first, so a job that is killed resumes where it stopped. The first
    /// step has 50 revisions, and each later one doubles the number stored. After `--latest-only`, a plain `run`
    /// adds the older revisions, with the same result as if it had read them all at once.
    ///
    /// `--rev` with an ancestor of the head never moves the head back, and nor does a detached checkout. Any other
    /// commit becomes the head, even if it is not on the source's branch, and `run` says so. To judge a branch
    /// without storing it, use `kernlake check`.
    ///
    /// Unreadable files: if a timing file or a `host.toml` cannot be read, its last readable version is used, and
    /// the rest of the revision is committed. If a `host.toml` never had a readable version, that host's new
    /// timings wait too. `run` exits 1 each time it commits a new head with such a file. When nothing is new, it
    /// names the file again and exits 0. A new head with no usable mean at all is not committed.
    ///
    /// Corrections: `--reapply` changes the conditions of stored timings, and lists each value that it replaces.
    /// Try it with `--dry-run` first; `kernlake restore` undoes it. Without a source or a pipeline file, it fetches
    /// nothing. `--since DATE` starts with that day's first revision.
    ///
    /// Its flags change only the facts that they name. They are also stored for future timings, unless you pass
    /// `--until` or `--fill-in`. They override a stored `host.toml`, so fix that file too, or the next timing takes
    /// its value. They never override an entry, a file's metadata or name, or `[sources.files]`. With a pipeline
    /// file, or with no flag that declares anything, the revisions get all of today's declarations in place of
    /// their own, and each keeps its `host.toml`.
    ///
    /// Generated kernels: `--evals PATH` stores each folder that has an `eval_results.json` as an experiment, named
    /// by its path below PATH. Together they are one source, named after PATH. Kernels are stored and never run.
    /// Names that start with a dot are skipped, and a notice names files that look like results but were not read.
    /// The level and the model come from `generation_config.yaml`, or the level from file names such as
    /// `level_1_problem_2_sample_0_kernel.py`. `--model` overrides the folder, but `--level` must agree with it.
    ///
    /// An experiment keeps a copy of its baseline, in every mode that fits, so later timings do not move its
    /// scores. Reading an unchanged folder again does nothing. One that has changed replaces its stored experiment,
    /// and is scored against that day's baseline. If it has fewer samples, problems or kernel files, that needs
    /// `--replace`. A deleted folder stays in the dataset until `kernlake forget SOURCE --experiment NAME`.
    ///
    /// A folder that cannot be read, or that does not fit the baseline, is named and keeps its stored state. The
    /// others are committed, and the exit code is 1. With `--strict`, a warning also keeps an experiment out, with
    /// exit code 3. A level that the baseline lacks is stored with a warning, but has no speedups and no row in the
    /// leaderboard.
    #[command(after_long_help = "Examples:
  kernlake run pipelines/nightly.toml
  kernlake run --source ~/KernelBench/results/timing/my_gpu --precision bf16
  kernlake run --source times.json --as-host desk --as-mode torch --problems ~/KernelBench
  kernlake run --reapply --name lab --host node7 --driver 570.86 --since 2026-02-01 --dry-run
  kernlake run --evals runs --against my_gpu@2026-03-01")]
    Run(Box<run::Arguments>),

    /// Query the dataset, or open a shell on it.
    ///
    /// The dialect is DataFusion's (<https://datafusion.apache.org/user-guide/sql/>), and queries only read.
    /// `kernlake tables` describes the tables and views. Results are streamed.
    ///
    /// `runs`, and every view built on it, has each source's head. `--latest` brings in the hosts that a source no
    /// longer has; the view `latest_runs` always has those rows. Hosts from different revisions may have timed
    /// different code under one name, and kernlake says so when they did. Compare them only where
    /// `timed_code_digest` and the precision are equal, and add `precision IS NOT NULL OR timed_as_written` to
    /// leave out unknown precisions.
    ///
    /// In CSV output, a null is an empty cell, and text that a spreadsheet would run as a formula gets an
    /// apostrophe in front. On a terminal, control characters are shown as escapes. For the exact text, use JSON or
    /// Parquet. `--output FILE.arrow` writes an Arrow IPC file, as `polars.read_ipc` expects; a pipe gets a stream.
    /// `--output` never replaces a file that the query reads.
    ///
    /// `--table` tells a file's format by its extension, and streams the file. A CSV file must start with its
    /// heading row, with no title above it, and close every quote. It may have CRLF, and commas, semicolons or tabs
    /// between cells. Empty columns at the end are dropped. Text is UTF-8, or UTF-16 with a byte order mark.
    ///
    /// A CSV column holds numbers, booleans, dates or times if all its filled cells do. Numbers need a decimal
    /// point, not a comma. A column stays text if a cell has a leading zero or is in quotes; `CAST` it to sort or
    /// add it. In CSV and JSON Lines, a column also stays text if it is named like one of kernlake's text columns,
    /// such as `driver`, or if its name ends in `version`, `commit` or `pytorch`. So `570.10` stays `570.10`.
    ///
    /// In the shell, a query may take several lines and ends with `;`. Tab completes tables and columns, Ctrl-C
    /// stops only the query, and `.help` lists the other commands. History is kept in `$XDG_STATE_HOME/kernlake`,
    /// by default `~/.local/state/kernlake`.
    #[command(after_long_help = r#"Examples:
  kernlake sql "SELECT * FROM speedup_summary"
  kernlake sql --file question.sql --output answer.parquet
  kernlake sql --table prices=prices.csv "SELECT * FROM runs JOIN prices USING (host)"
  kernlake sql --fail-if-rows "SELECT external_id FROM runs WHERE status <> 'passed'""#)]
    Sql(sql::Arguments),

    /// Describe the tables and views.
    ///
    /// `--duckdb` defines the stored tables, `measurements` and `speedups`, with no row repeated. They work until
    /// `gc` drops that snapshot. `speedups` leaves out withdrawn measurements, as it does in kernlake. The other
    /// views, and computed tables such as `changes`, `trials` and `costs`, need `kernlake sql`.
    ///
    /// kernlake computes some digests as it reads, which DuckDB cannot do. So in DuckDB, `run_history` and
    /// `measurements` lack `run_digest`. If a source's manifests cite its commits, they also lack
    /// `workload_digest`, `implementation_digest` and `comparison_key`, and the tables of manifests have only that
    /// source's head. `runs` takes those columns from `current/`, so they turn null when the head moves; print the
    /// SQL again then. To get every column, write the table out with `kernlake sql --output`.
    #[command(after_long_help = "Examples:
  kernlake tables speedups
  kernlake tables --duckdb > lake.sql && duckdb -init lake.sql")]
    Tables(tables::Arguments),

    /// Show one run's record, or one problem everywhere.
    ///
    /// For a run, it prints the status, the time with its interval, the rank and the runs that it is ranked
    /// against, and the quartiles and a histogram of its trials if the entry has them. It also gives its share of
    /// peak, any known fault of the problem, when it was recorded and its age since, its drift, and its notes with
    /// their files.
    ///
    /// The record also has its implementation, inputs, environment and protocol, its digests and manifests, the
    /// source's licence, a citation, and other timings of the same module. If the inputs have drifted, those that
    /// were timed come first.
    ///
    /// For a problem, it prints the timings on every host, grouped by module, and then the fastest correct
    /// generated kernels.
    #[command(after_long_help = "Examples:
  kernlake show H100_Modal/torch/level1/19_ReLU.py
  kernlake show level1/40")]
    Show(show::Arguments),

    /// Compare two hosts, or two sets of timings of one host, on identical code only.
    ///
    /// It gives the first side's speedup over the second on each problem, their geometric mean, and each side's
    /// share of peak. Only runs of the same code in the same known precision are paired, and it says what it left
    /// out and why. Hosts may differ in software as well as hardware. Any known difference in how they were timed
    /// is printed under the ratio.
    ///
    /// A side such as `node` or `node@REV` is the runs of one revision. If both sides are like that, the noise of
    /// the two runs decides each verdict.
    ///
    /// A side can also cover several sittings. A sitting is the timings that a host added in one revision.
    /// `node@2026-03-01..2026-03-07` is those timed from the first day to the last, even if they were committed
    /// later. An end may also be a revision, or be
    /// left out. `node,torch=2.9*,driver=570.86` is those with both facts, where `*` stands for any text. The facts
    /// are `torch`, `cuda`, `driver`, `precision`, `hardware`, `l2_cache`, `warmups` and `timer`. The noise between
    /// sittings then decides. If a module changed within a side, only its newest code counts. Withdrawn
    /// measurements are left out.
    ///
    /// It exits 1 if unknown precisions leave nothing to pair. With `--fail-on-regression`, it exits 1 whenever
    /// nothing is paired, or if a side is a single sitting in which nearly everything was slow.
    #[command(after_long_help = "Examples:
  kernlake compare my_gpu H100_Modal --mode torch-compile-inductor
  kernlake compare node,torch=2.9.0 node,torch=2.8.0 --fail-on-regression")]
    Compare(compare::Arguments),

    /// Judge timings that are not in the dataset, such as a pull request's, and commit nothing.
    ///
    /// It compares each new timing with that problem's usual time and noise on the same host. Timings that the
    /// dataset already has are skipped, so a branch is judged on what it timed itself, even if that is only a few
    /// problems. If the answer asks for more sittings, time again and give each folder as another source.
    ///
    /// If the host was timed under several conditions, only the measurements that match the new ones count, provided
    /// that there are at least three.
    ///
    /// An edited or renamed module is judged against its earlier timings, as long as its inputs are the same. The
    /// answer names each problem that could not be judged and why, and each edited module that was not timed.
    ///
    /// A host is judged against the dataset's host of the same name, and takes that host's declarations.
    /// `--against` names another host with the same GPU; the precision and the modules must then be known.
    ///
    /// A slowdown on the main branch becomes the usual time after three measurements. Until then, the answer says
    /// that the dataset's last measurement was slow too.
    ///
    /// It exits 3 if a problem is slower, or if it fails and passed when the host last tried it. It exits 1 if
    /// nothing could be judged, if a file is unreadable, or if there is one sitting and nearly everything in it was
    /// slow.
    #[command(after_long_help = "Examples:
  kernlake check git:. --rev my-branch --format markdown
  kernlake check try1 try2 --problems . --against node")]
    Check(Box<check::Arguments>),

    /// Rank every host on the problems that they share, with its share of peak.
    ///
    /// It takes each host at its newest revision, and ranks them by the geometric mean of their times. Only
    /// problems that all of them passed, with the same code and the same known precision, count. The share of peak
    /// is the median over a host's problems. `timed` is the date of a host's newest timing, or `by DATE` if only its
    /// revision's date is known.
    ///
    /// Hosts that timed other modules, or in another precision, get a separate table. A host joins a table if it
    /// shares at least half of its own or the table's problems, and if the table keeps a fifth of those that it
    /// began with.
    Hosts(hosts::Arguments),

    /// Say what changed between two revisions.
    ///
    /// It lists the runs that differ, and the conditions that changed, such as the driver. A run that failed or was
    /// missing on the old side is compared with its last good time.
    ///
    /// Only slower and newly failing runs are regressions. Added, removed, withdrawn, faster and newly passing runs
    /// are not. Nor is a run whose code, precision or hardware changed, whatever its time.
    ///
    /// On a noisy machine, some runs are slower every night by chance. For a nightly alarm use `kernlake changes`,
    /// and for a pull request use `kernlake check`.
    #[command(after_long_help = "Examples:
  kernlake diff --new
  kernlake diff 2026-01-10 2026-01-20")]
    Diff(diff::Arguments),

    /// List what really got slower or faster, since when, and why.
    ///
    /// It follows each series, which is one problem on one host in one mode, and passes over single bad nights.
    /// Series that changed together are listed as one incident. Open slowdowns come first, largest at the top, and
    /// then the other incidents, newest first.
    ///
    /// "Still 3 of 4 series" means that the rest are back or no longer timed; the size, problems and hosts shown
    /// are those of the three. A range such as "10% to 200% slower" appears when the largest move is over three
    /// times the smallest. A series needs at least five measurements to show a change, and the answer says if some
    /// are too short.
    ///
    /// A series is listed as failing if the problem once passed, and has failed in the last three versions of its
    /// timing file. A dead GPU writes the same file every night, so a file in which nothing passes counts as
    /// failing after 36 hours.
    ///
    /// A host is listed as silent if one of its modes has had no new timing for three times its usual gap. That is
    /// the median of its last 20 gaps of an hour or more, and there must be eight, or two or more that are mostly
    /// regular. To allow for weekends, a
    /// pause of under a week counts only if the same hours of the week before had two timings or more, or in the
    /// host's first week. The current time is taken to be the head's date plus the time since it was ingested, so
    /// reading old history does not make every host silent. To retire a mode or a host, remove its timing file or
    /// its folder.
    ///
    /// `--new` is for a nightly job. It lists each incident, failing series and silent host until it has been shown
    /// and a `run` of its source has followed. So asking twice gives the same answer, and a retry, an overlapping
    /// job or a job that dies loses no alarm. An incident is listed again when another host joins it, or when a
    /// host's slowdown doubles. A recovery is listed too, but does not fail the job. After a source's first `run`,
    /// its whole history is new. Whatever `--source`, `--host` or `--since` leaves out stays new.
    ///
    /// `--new` commits a snapshot to record what it showed. Without write access it warns, and repeats itself the
    /// next day. Everyone shares that record, so what you see with `--new` is hidden from the next night's job. To
    /// look around, leave the flag out.
    #[command(after_long_help = "Examples:
  kernlake changes --host node7 --since 2026-01-01
  kernlake changes --new --fail-on-regression --fail-on-silence")]
    Changes(changes::Arguments),

    /// Add a note to a run, a host's timings or an incident, or withdraw measurements.
    ///
    /// A note on a passed run is about its measurement. A note on a host is about its newest sitting, which is the
    /// timings that it added in one revision; `HOST@REV` or `HOST@DATE` picks an earlier one. A note on an incident
    /// is about its first measurements.
    ///
    /// A note stays with its measurements through later revisions, a rewritten history, `run --reapply` and `gc`.
    /// `show` and the report print it as plain text. The table `notes` lists the notes, and `artifacts` has the
    /// attached files. You can add a note while a job is running. Notes exist only in the dataset, so back it up.
    ///
    /// `--type withdrawn` takes the measurements out of every comparison, score, change and export, each of which
    /// says so, and out of the speedups and manifests in `current/`. They keep their rows, ranks and digests, and
    /// the column `withdrawn` marks them. A folder that `export --new` has already written does not change. An
    /// incident cannot be withdrawn.
    ///
    /// `--type expected` accepts an incident, so that it no longer fails `changes --fail-on-regression`. It opens
    /// again if another host joins it or a host's slowdown doubles, and another note accepts that too.
    ///
    /// The other types change no number. They are those of KernelIndex's attestations, but a bundle cannot carry
    /// them.
    ///
    /// `--remove` undoes a note's effect, so the next `export --new` publishes what a withdrawal had kept out. The
    /// text may not be blank, and spaces around it are dropped. `--author` may have 200 characters, `--observed-ms`
    /// must be positive, and `--url` may not contain a password.
    #[command(after_long_help = r#"Examples:
  kernlake note my_gpu/torch/level1/19_ReLU.py "The same on a second card." --type reproduced
  kernlake note my_gpu "Another job shared the GPU." --type withdrawn --attach nvidia-smi.txt
  kernlake note inc-afdaf0a8 "We need this driver." --type expected"#)]
    Note(note::Arguments),

    /// Score generated kernels against a baseline, with fast_p and pass@k.
    ///
    /// It reads one file and stores nothing; `kernlake run --evals` stores experiments. It also looks at the file's
    /// folder, but only if the file is named `eval_results.json`. The conditions of a `--baseline` file come from
    /// its contents, its name and the `host.toml` beside it.
    ///
    /// It refuses to score if `--level` differs from what the file, its folder or its name says, if the baseline
    /// lacks the level, or if a result names another problem than the baseline has under that number. A level's
    /// suffix counts, also in the name of a results or kernel file: `level3-small` is not `level3`.
    ///
    /// It also refuses a baseline of unknown precision, until you declare that or pass `--assume-fp32`. And unless
    /// you pass the matching `--allow-other` flag, it refuses samples in another precision, a correct and timed
    /// sample from another GPU, and a baseline that timed other inputs than today's for over half of the level. Two
    /// names that a pipeline file declares `same_as` are one GPU. `run --evals` makes the same checks.
    ///
    /// It lists the problems with the most room, which is the speedup that a kernel at the GPU's peaks would have;
    /// `--json` has all of them. Room is not known with `--baseline`, or where a module's inputs have changed since
    /// the baseline was timed. `--plot` replaces an existing file only if its name ends in `.svg`.
    #[command(after_long_help = "Examples:
  kernlake score eval_results.json --level 1 --host my_gpu --plot fast_p.svg
  kernlake score runs/my_model/eval_results.json --baseline my_gpu/baseline_time_torch.json")]
    Score(score::Arguments),

    /// Rank the stored experiments, in a table for a paper.
    ///
    /// `kernlake run --evals` stores them. They are ordered by `fast_1_unflagged`, which counts suspiciously fast
    /// kernels as incorrect, then by fast_1, then by fast_0. Every format gives the baseline's host, both GPUs,
    /// both precisions and the caveats. In LaTeX, these are notes inside the table. `--plot` replaces an existing
    /// file only if its name ends in `.svg`.
    #[command(after_long_help = "Examples:
  kernlake leaderboard --mode torch --format latex --plot fast_p.svg
  kernlake leaderboard --experiment 'qwen*' --common")]
    Leaderboard(leaderboard::Arguments),

    /// Write manifests for KernelIndex.
    ///
    /// It exports each source's head, unless you pass `--revision`, and says how many runs it left out and why. If
    /// that leaves nothing, it writes nothing and exits 1. One snapshot always gives the same bytes. kernlake sends
    /// nothing anywhere: check the folder with `kernlake verify`, and submit it yourself.
    ///
    /// Exporting again replaces or deletes only the files that the folder's `index.json` lists. If another file is
    /// in the way, or the index is damaged, it changes nothing: move the folder away, or choose another. On a local
    /// disk, overlapping exports to one folder wait for each other. In a bucket they do not, so let only one job
    /// write there.
    ///
    /// `--recorded-since` keeps a run whose date is unknown, with a warning, unless a revision before that date
    /// already had it.
    ///
    /// Every revision changes every run's digest, so a plain export would publish old timings again each night.
    /// `--new` publishes each measurement once, in numbered folders such as `000001`, each a whole export. The
    /// first has the heads. Each later one has the measurements taken since, as they stood in the revision that
    /// first had them. If there are none, it writes nothing, and exits 1 only if an unknown precision kept some
    /// out. Killing it neither loses nor repeats a measurement.
    ///
    /// `.kernlake-new.json` remembers what was published, so you may move a numbered folder away once it is
    /// submitted. Nothing is repeated after a correction, a rewritten history, a renamed host, a fork, a repair or
    /// a restored backup. A measurement that was left out is published once its withdrawal is removed or its
    /// precision is declared. So are nights that were ingested and then squashed. If `forget --before` has dropped
    /// revisions that were never exported, it warns.
    ///
    /// With `--new`, give each choice of hosts its own folder. Adding a `--host` also publishes that host's earlier
    /// measurements, back to the folder's first export.
    ///
    /// With `--url`, a run whose entry has `trials_ms` gets a file `trials/HEX.json`. Its manifest cites that
    /// file's address and digest as `rawSamples`, which changes the run's digest. The address may have no password
    /// or query. With `--new` it includes the numbered folder, so keep serving any folder that has trials.
    #[command(after_long_help = "Examples:
  kernlake export --to published --format bundle
  kernlake export --to nightly --format bundle --new --url https://example.org/timings")]
    Export(export::Arguments),

    /// Write a static HTML site.
    ///
    /// Open its `index.html`, or put the folder on any web server. It needs no network and no build step. Writing
    /// it again replaces only the files that `.kernlake-report.json` lists. If another file is in the way, nothing
    /// changes.
    ///
    /// The overview has a small chart for each host, with the largest open slowdown first. A host's page has its
    /// level over time with incidents, conditions and notes, its roofline, and what compiling gains. A problem's
    /// page has its times by date, its versions and its known faults. A run's page has its whole record, its
    /// trials, a citation and its manifests. Each incident and experiment has a page too. There are also lists to
    /// search, a comparison of any two hosts, the leaderboard, and every note in full.
    ///
    /// The address of a page keeps a table's search, filters and order, and the lines that you pick in a chart.
    /// "Download CSV" saves every matching row, with plain numbers and dates. To read a chart, point at it, tap it,
    /// or use the arrow keys. Ages are computed when the page is read. Without JavaScript, everything shows but the
    /// comparison of hosts, and the rows of a problem's table past its newest 100.
    ///
    /// A host's level is the geometric mean of a mode's times, relative to its first timings. A problem that fails,
    /// is added or is resized does not move it. Two problem names share a page if the same code was timed under
    /// both, or if they differ only in number and spelling; a number alone is not enough, since KernelBench has
    /// reused numbers. An experiment's lead is "within the noise" unless a sign test, on the problems that only one
    /// of the two wins, tells them apart at 95%. Stalled trials are mentioned beside a mean speedup if they move it
    /// by 1% or more.
    ///
    /// An error text or a note may quote a credential. The report shows `[hidden]` for passwords and queries in
    /// URLs, authorization headers, values named like `HF_TOKEN` or `api_key`, well-known kinds of token, and
    /// private keys. It goes by patterns, so it can miss an unusual one. The dataset keeps the original text.
    ///
    /// The 200 most recent hosts that their source no longer has get a page with their last timings. Their runs get
    /// pages only with `--host`. With over 20,000 runs at the heads, a host's page has only its totals, level and
    /// incidents, and pages for problems and runs need `--host`. That flag shows the named hosts beside at most 12
    /// others; incidents still cover every host.
    Report(report::Arguments),

    /// Check every file, digest and reference of the dataset, or of an export.
    ///
    /// For the dataset, it checks each file's digest and row count, runs the SQL checks, and computes every
    /// manifest's digest again. It names each damaged or missing file, and exits 3. `kernlake repair` mends them.
    ///
    /// For an export, it checks the digests, the references and the index, and needs no dataset. It also checks
    /// that each bundle is small enough for KernelIndex, and that no operation's name clashes with one that
    /// KernelIndex has published for KernelBench. It cannot know what others have submitted since.
    Verify(verify::Arguments),

    /// Bring a damaged dataset back to one that `verify` accepts.
    ///
    /// It needs no source, and changes no measurement's conditions. It names whatever it cannot restore, says what
    /// to do about it, and exits 3.
    ///
    /// A table's file, or anything in `current/`, is rebuilt. A file that has a `.copy` is restored from that. The
    /// newest snapshot is restored from `current.json`, or else the dataset goes back to the newest readable one;
    /// until then, every command that writes refuses, `gc` too. Older snapshots that need a damaged file are
    /// dropped, which loses no revision.
    ///
    /// A pack holds copies of a source's files. If one is lost, its rows are kept, and the next `run` stores the
    /// files again if the source still has them. If a table built from it is lost too, the revision is dropped.
    /// `run` fetches it again from git or GitHub, but a plain folder has no history to fetch.
    ///
    /// A lost attachment of a note cannot be restored. An experiment with a damaged table is dropped, and `repair`
    /// says what it was scored against, so that `run --evals` can read it again.
    ///
    /// `run` also looks for missing files before it commits. It repairs them itself if nothing would be lost, and
    /// otherwise stops. So a pack that is away for a moment, as on a slow mount, stays in the dataset.
    Repair(repair::Arguments),

    /// List the snapshots, and say when the job last ran.
    ///
    /// It also names the sources that failed in that run. For monitoring, `--json` has `last_run_at`.
    Log(log::Arguments),

    /// Drop old snapshots and the files that only they need.
    ///
    /// It never drops a revision, because the newest snapshot lists the whole history. A dropped snapshot's number
    /// is never used again. It deletes only files that are named as kernlake names them.
    ///
    /// Each `run` adds a small file to each table. Once a table has five, `gc` merges them and commits a snapshot.
    /// That changes no query's result.
    ///
    /// It also deletes the uncommitted files of writers that started more than `--grace` ago. Any such writer that
    /// is still running is made to start over. So even `--grace 0s` loses no data, although a query that is reading
    /// an old snapshot can fail.
    ///
    /// On a full disk, it first frees what it can without writing. If there is still no room, it removes the files
    /// in `current/`, which are written again once they fit.
    Gc(gc::Arguments),

    /// Remove a source from the dataset, or its older revisions.
    ///
    /// Forgetting a source also removes the record of what `changes --new` has shown of it, and its notes. A note
    /// stays only if a fork in the dataset has the very commit that it is on.
    ///
    /// After `--before`, `run` does not fetch those revisions again. The remaining runs keep their dates, their
    /// notes and their rows in `measurements`, even if they were timed earlier. `run --reapply` corrects those
    /// only without `--since`, and only by its flags.
    ///
    /// The space is freed when `gc` drops the older snapshots. Until then, `kernlake restore` undoes it.
    Forget(forget::Arguments),

    /// Go back to an older snapshot, by committing its state as the newest.
    ///
    /// This undoes a `forget`, a `run --reapply` or a wrong ingest, each of which prints the command to use. It
    /// takes back everything since that snapshot, in all sources, notes and experiments, and can itself be undone.
    /// It works until `gc` drops the snapshot.
    ///
    /// Exports and reports that were already written stay as they are, and so does the record of what
    /// `changes --new` has shown. The next `run` reads whatever the source still has, so fix a wrong source first.
    Restore(restore::Arguments),

    /// Print a script that completes commands and flags in a shell.
    #[command(after_long_help = "Example:
  source <(kernlake completions bash)")]
    Completions { shell: clap_complete::Shell },
}
