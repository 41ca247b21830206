//! `kernlake score`

use std::path::PathBuf;

use super::Place;
use super::output::grid::Grid;
use super::output::terminal;
use super::output::terminal::{Page, times};
use super::reading::AtSnapshot;
use crate::analysis::score::{Baseline, Score};
use crate::analysis::{level_name, score};
use crate::base::error::{Context, Result};
use crate::base::words::count;
use crate::engine::Engine;
use crate::model::conditions::Precision;
use crate::publish::report::{FAST_P_RANGE, fast_p_svg};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("against").required(true).args(["host", "baseline"])))]
pub struct Arguments {
    /// KernelBench's eval_results.json
    #[arg(value_name = "EVAL.json")]
    eval: PathBuf,
    /// The level that was evaluated: 3 or level3
    #[arg(long)]
    level: String,
    /// Score against this [SOURCE:]HOST[@REV] of the dataset
    #[arg(long)]
    host: Option<String>,
    /// Score against a timing file, with no dataset
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The host's mode
    #[arg(long, default_value = "torch")]
    mode: String,
    /// The precision that the samples ran in
    #[arg(long)]
    precision: Option<Precision>,
    /// Score even if the samples ran on another GPU than the baseline
    #[arg(long)]
    allow_other_hardware: bool,
    /// Draw the fast_p curve into an SVG file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

impl Arguments {
    pub async fn run(self, place: &Place) -> Result<()> {
        let (engine, baseline) = match &self.baseline {
            Some(file) => (Engine::without_dataset().await?, Baseline::File(file)),
            None => {
                let baseline = Baseline::Host {
                    host: self.host.as_deref().unwrap_or_default(),
                    mode: &self.mode,
                    precision: self.precision.as_ref(),
                };
                (self.at.engine(place, &Default::default()).await?, baseline)
            }
        };
        let score =
            score::score(&engine, &self.eval, &level_name(&self.level), &baseline, self.allow_other_hardware)
                .await?;
        if let Some(path) = &self.plot {
            let [low, high] = FAST_P_RANGE;
            let thresholds: Vec<f64> =
                (0..=300).map(|step| low * (high / low).powf(f64::from(step) / 300.0)).collect();
            let title = format!("fast_p over {} of {}", count(score.totals.problems, "problem"), score.level);
            let svg = fast_p_svg(&title, &score.curve(&engine, &thresholds).await?)?;
            std::fs::write(path, svg).context(format_args!("cannot write {}", path.display()))?;
        }
        score.warnings.iter().for_each(|warning| terminal::remark("warning", warning));
        terminal::present(&score, self.json, write)
    }
}

fn shares(
    page: &mut Page,
    headings: [&str; 2],
    shares: &serde_json::Map<String, serde_json::Value>,
) -> Result<()> {
    let mut grid = Grid::new(&headings);
    shares.iter().for_each(|(key, share)| {
        grid.row([key.clone(), format!("{:.3}", share.as_f64().unwrap_or_default())])
    });
    page.grid(&grid)
}

fn write(page: &mut Page, score: &Score) -> Result<()> {
    let totals = &score.totals;
    page.title(format!("{} against {}", score.level, score.baseline))?;
    page.facts(&[
        ("problems", format!("{} with a passed baseline, the denominator of every share", totals.problems)),
        ("evaluated", format!("{} (a missing result counts as incorrect)", totals.evaluated)),
        ("compiled", totals.compiled.to_string()),
        ("correct", totals.correct.to_string()),
        (
            "speedup",
            format!(
                "{}, the geometric mean of {} correct and timed",
                times(totals.geomean_speedup),
                totals.timed
            ),
        ),
    ])?;
    page.heading("Share whose sample 0 is correct and more than p times as fast")?;
    shares(page, [">p", ">fast_p"], &score.fast_p)?;
    if !score.pass_at_k.is_empty() {
        page.heading(format!(
            "Chance that one of k is correct, from {} each",
            count(score.samples_per_problem, "sample")
        ))?;
        shares(page, [">k", ">pass@k"], &score.pass_at_k)?;
        page.line(format!(
            "Over all samples, the geometric mean is {}.",
            times(totals.geomean_speedup_all_samples)
        ))?;
    }
    if !score.speedups_over_10.is_empty() {
        page.heading("Speedups over 10: check that these kernels do all the work")?;
        let mut grid = Grid::new(&["problem", ">sample", ">speedup"]);
        score.speedups_over_10.iter().for_each(|row| {
            grid.row([row.problem.clone(), row.sample_id.to_string(), times(Some(row.speedup))])
        });
        page.grid(&grid)?;
    }
    Ok(())
}
