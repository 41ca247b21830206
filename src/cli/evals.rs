//! The part of `kernlake run` that is about experiments.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::output::terminal::{self, Page};
use super::score::AllowFlags;
use crate::analysis::level_name;
use crate::analysis::score::results::Stated;
use crate::base::error::Result;
use crate::base::words::{count, some_of};
use crate::jobs::evals::{EvalJob, EvalsReport, Outcome};
use crate::model::conditions::Precision;

/// They describe timings.
const OF_SOURCES_ONLY: [&str; 19] = [
    "source",
    "rev",
    "repository",
    "license",
    "timing_folder",
    "problems",
    "observed_at",
    "as_host",
    "as_mode",
    "hardware",
    "torch",
    "cuda",
    "driver",
    "l2_cache",
    "warmups",
    "timer",
    "reapply",
    "latest_only",
    "pipeline",
];

#[derive(clap::Args)]
#[command(next_help_heading = "Generated kernels (--name and --precision apply too)")]
#[command(group(clap::ArgGroup::new("of_evals").multiple(true).requires("evals").args(["against", "level", "model", "allow_other_hardware", "allow_other_precision", "allow_other_inputs"])))]
pub struct EvalFlags {
    /// Keep and score each folder in or below PATH that has an eval_results.json
    #[arg(long, value_name = "PATH", requires = "against", conflicts_with_all = OF_SOURCES_ONLY)]
    evals: Option<PathBuf>,
    /// The [SOURCE:]HOST[@REV] whose timings are the baseline
    #[arg(long, value_name = "HOST")]
    against: Option<String>,
    /// The level that was evaluated [default: what each folder says]
    #[arg(long)]
    level: Option<String>,
    /// The model that wrote the kernels [default: what each folder says]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    #[command(flatten)]
    allow: AllowFlags,
}

impl EvalFlags {
    pub fn job(self, name: Option<String>, precision: Option<Precision>) -> Option<EvalJob> {
        let stated = Stated {
            level: self.level.as_deref().map(level_name),
            precision,
        };
        Some(EvalJob {
            path: self.evals?,
            name,
            against: self.against?,
            model: self.model,
            stated,
            allowed: self.allow.allowed(),
        })
    }
}

/// Says each warning once, with the experiments that have it.
pub fn remark_on(report: &EvalsReport) {
    let mut warnings: IndexMap<&String, Vec<&String>> = IndexMap::new();
    for one in &report.experiments {
        for warning in &one.warnings {
            warnings.entry(warning).or_default().push(&one.experiment);
        }
    }
    for (warning, experiments) in warnings {
        terminal::remark(
            "warning",
            &format!("{}: {warning}", some_of(experiments, 8)),
        );
    }
    terminal::remarks("notice", &report.notices);
}

pub fn write(page: &mut Page, report: &EvalsReport) -> Result<()> {
    let mut by_outcome: BTreeMap<Outcome, Vec<&String>> = BTreeMap::new();
    for one in &report.experiments {
        let names = by_outcome.entry(one.outcome).or_default();
        names.push(&one.experiment);
    }
    let mut facts = Vec::new();
    for (outcome, names) in by_outcome {
        let (number, names) = (count(names.len(), "experiment"), some_of(&names, 4));
        facts.push((outcome.to_string(), format!("{number}: {names}")));
    }
    page.title(&report.name)?;
    page.facts(&facts)
}
