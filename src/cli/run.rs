//! `kernlake run`

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::declared::DeclaredFlags;
use super::evals::EvalFlags;
use super::global::GlobalFlags;
use super::output::terminal;
use super::run_summary;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::base::time::parse_time;
use crate::jobs::{self, Pipeline, Reapply, RunOptions, SourceJob};
use crate::model::conditions::Conditions;
use crate::model::declarations::Declarations;
use crate::source::Address;

#[derive(clap::Args)]
pub struct Arguments {
    /// A pipeline file, in place of --source and its flags
    #[arg(value_name = "PIPELINE.toml", conflicts_with_all = ["SourceFlags", "DeclaredFlags"])]
    pipeline: Option<PathBuf>,
    /// Ingest only the newest revision, not the history before it
    #[arg(long)]
    latest_only: bool,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Stop a source, and exit 3, at any revision since the last run that has warnings
    #[arg(long)]
    strict: bool,
    /// Exit 0 although a file is unreadable, and commit a newest revision that has no usable mean
    #[arg(long)]
    keep_going: bool,
    /// Do not write current/manifests.jsonl, and remove an old one
    #[arg(long)]
    no_manifests: bool,
    /// Correct stored measurements with the flags given, or else with the pipeline's declarations. It needs --since, --until or --all
    #[arg(long)]
    reapply: bool,
    /// With --reapply, this revision and the later ones
    #[arg(long, value_name = "REV", requires = "reapply")]
    since: Option<String>,
    /// With --reapply, this revision and the earlier ones. The flags then do not apply to future timings
    #[arg(long, value_name = "REV", requires = "reapply")]
    until: Option<String>,
    /// With --reapply, every revision
    #[arg(long, requires = "reapply", conflicts_with_all = ["since", "until"])]
    all: bool,
    /// With --reapply, the host or pattern that the flags apply to [default: every host]
    #[arg(long, requires = "reapply", conflicts_with = "pipeline")]
    host: Option<String>,
    /// With --reapply, set the conditions only where they are missing, and not for future timings
    #[arg(long, requires = "reapply", conflicts_with = "pipeline")]
    fill_in: bool,
    /// Let a folder with fewer results replace a stored experiment
    #[arg(long, conflicts_with = "source")]
    replace: bool,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: SourceFlags,
    #[command(flatten)]
    declared: DeclaredFlags,
    #[command(flatten)]
    evals: EvalFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
struct SourceFlags {
    /// github:OWNER/REPO, git:PATH, or a checkout, timing folder, host's folder or file
    #[arg(long, value_name = "SRC")]
    source: Option<String>,
    /// The source's name in the dataset [default: from SRC]
    #[arg(long)]
    name: Option<String>,
    /// Ingest this commit and its history, not the newest
    #[arg(long)]
    rev: Option<String>,
    /// The https URL that manifests cite [default: GitHub's, or a GitHub origin]
    #[arg(long, value_name = "URL")]
    repository: Option<String>,
    /// The licence of the source's own modules, which bundles state, such as Apache-2.0
    #[arg(long, value_name = "SPDX")]
    license: Option<String>,
    /// Where timing files lie in a checkout [default: results/timing]
    #[arg(long, value_name = "PATH", value_parser = jobs::timing_folder)]
    timing_folder: Option<String>,
    /// The KernelBench checkout whose modules were timed
    #[arg(long, value_name = "DIR")]
    problems: Option<PathBuf>,
    /// The date of a directory's new revision [default: its newest file's]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    observed_at: Option<DateTime<Utc>>,
}

impl SourceFlags {
    fn job(self, declared: DeclaredFlags) -> Result<SourceJob> {
        SourceJob {
            name: self.name,
            address: self
                .source
                .map(|source| Address::parse(&source, Path::new("")))
                .transpose()?,
            rev: self.rev,
            timing_folder: self.timing_folder,
            problems: self.problems,
            observed_at: self.observed_at,
            license: self.license,
            declarations: Declarations {
                repository: self.repository,
                ..declared.declarations()
            },
            adds_to_stored: true,
            ..SourceJob::default()
        }
        .validated()
    }
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        if self.reapply && self.since.is_none() && self.until.is_none() && !self.all {
            return Err(Error::usage(
                "--reapply rewrites what past runs were timed under, so say which: --since, --until or --all",
            ));
        }
        let evals = self
            .evals
            .job(self.flags.name.clone(), self.declared.precision.clone());
        let pipeline = match &self.pipeline {
            Some(path) => Pipeline::load(path)?,
            None if evals.is_some() => Pipeline {
                evals: Vec::from_iter(evals),
                ..Default::default()
            },
            None if self.flags.source.is_some() || self.reapply => Pipeline {
                sources: vec![self.flags.job(self.declared)?],
                ..Default::default()
            },
            None => {
                return Err(Error::usage(
                    "name a pipeline file or a --source, as in `kernlake run --source github:ScalingIntelligence/KernelBench`",
                ));
            }
        };
        if self.host.is_some()
            && pipeline
                .sources
                .iter()
                .any(|job| job.declarations.conditions == Conditions::default())
        {
            return Err(Error::usage(
                "--host needs a flag that says what was true of it, such as --precision",
            ));
        }
        let dataset = global.open_or(pipeline.dataset.as_ref())?;
        let options = RunOptions {
            latest_only: self.latest_only,
            dry_run: self.dry_run,
            strict: self.strict,
            keep_going: self.keep_going,
            no_manifests: self.no_manifests,
            reapply: self.reapply.then_some(Reapply {
                since: self.since,
                until: self.until,
                host: self.host,
                fill_in: self.fill_in,
            }),
            replace: self.replace,
            assume_fp32: global.assume_fp32 || pipeline.assume_fp32,
            progress: Progress::on_stderr(),
        };
        let outcome = jobs::run_pipeline(&dataset, pipeline, &options).await;
        options.progress.finish();
        let mut outcome = outcome?;
        run_summary::remark_on_all(&outcome);
        if outcome.has_result() || self.json {
            terminal::present(&outcome, self.json, run_summary::write)?;
        }

        let failures = &mut outcome.failures;
        failures.sort_by_key(gravity);
        let gravest = failures.pop();
        failures.iter().for_each(terminal::error);
        gravest.map_or(Ok(()), Err)
    }
}

/// The gravest error gives the exit code: wrong usage, then a failure, then a check.
fn gravity(error: &Error) -> u8 {
    match error.exit_code() {
        2 => 3,
        1 => 2,
        3 => 1,
        _ => 0,
    }
}
