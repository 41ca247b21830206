//! `kernlake score`

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::global::GlobalFlags;
use super::output::grid::Grid;
use super::output::terminal::{self, Page, digits, times};
use super::reading::AtSnapshot;
use crate::analysis::level_name;
use crate::analysis::score::fit::Allowed;
use crate::analysis::score::results::Stated;
use crate::analysis::score::scoring::{Counting, Scored};
use crate::analysis::score::{self, BaselineFrom, Request, Score};
use crate::base::error::{Context, Error, Result};
use crate::base::words::count;
use crate::engine::Engine;
use crate::model::conditions::Precision;
use crate::publish::report::curves::{self, Curves};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("against").required(true).args(["host", "baseline"])))]
pub struct Arguments {
    /// KernelBench's eval_results.json
    #[arg(value_name = "EVAL.json")]
    eval: PathBuf,
    /// The level that was evaluated: 3 or level3 [default: what the file or its folder says]
    #[arg(long)]
    level: Option<String>,
    /// Score against this [SOURCE:]HOST[@REV] of the dataset
    #[arg(long)]
    host: Option<String>,
    /// Score against a timing file, with no dataset
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// The host's mode
    #[arg(long, default_value = "torch")]
    mode: String,
    /// The precision that the samples ran in [default: what they or their folder say, else fp32]
    #[arg(long)]
    precision: Option<Precision>,
    #[command(flatten)]
    allow: AllowFlags,
    #[command(flatten)]
    counting: CountingFlags,
    /// Draw the fast_p curve into an SVG file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print JSON, with each problem's speedup
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

#[derive(clap::Args)]
pub struct AllowFlags {
    /// Score even if the samples ran on another GPU than the baseline
    #[arg(long)]
    allow_other_hardware: bool,
    /// Score even if the samples ran in another precision than the baseline
    #[arg(long)]
    allow_other_precision: bool,
    /// Score even if most of the baseline timed other inputs than the modules have now
    #[arg(long)]
    allow_other_inputs: bool,
}

impl AllowFlags {
    pub fn allowed(&self) -> Allowed {
        Allowed {
            other_hardware: self.allow_other_hardware,
            other_precision: self.allow_other_precision,
            other_inputs: self.allow_other_inputs,
        }
    }
}

#[derive(clap::Args)]
pub struct CountingFlags {
    /// Count only these problems, as in 1-20,35
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = problem_range)]
    only: Vec<RangeInclusive<i64>>,
    /// Count only the problems that have a result
    #[arg(long)]
    evaluated: bool,
    /// Count flagged samples as incorrect
    #[arg(long)]
    exclude_flagged: bool,
}

impl CountingFlags {
    pub fn counting(self) -> Counting {
        Counting {
            only: self.only,
            evaluated: self.evaluated,
            exclude_flagged: self.exclude_flagged,
            common: false,
        }
    }
}

fn problem_range(text: &str) -> Result<RangeInclusive<i64>, String> {
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give problem ids and rising ranges, as in 1-20,35".into()),
    }
}

pub fn write_plot(path: &Path, curves: &Curves) -> Result<()> {
    if path.is_file()
        && !path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("svg"))
    {
        return Err(Error::failed(format!(
            "{} is no .svg file, so --plot does not replace it",
            path.display()
        )));
    }
    std::fs::write(path, curves.file()?).context(format_args!("cannot write {}", path.display()))
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        let (engine, against) = match &self.baseline {
            Some(file) => (
                Engine::without_dataset(&global.engine_options(&Default::default())).await?,
                BaselineFrom::File(file),
            ),
            None => (
                self.at.engine(global, &Default::default()).await?,
                BaselineFrom::Host(self.host.as_deref().unwrap_or_default()),
            ),
        };
        let request = Request {
            results: &self.eval,
            against,
            mode: &self.mode,
            stated: Stated {
                level: self.level.as_deref().map(level_name),
                precision: self.precision,
            },
            allowed: self.allow.allowed(),
            counting: self.counting.counting(),
        };
        let (score, scoring) = score::score(&engine, &request).await?;
        if let Some(path) = &self.plot {
            let mut shares = scoring.fast_p(&curves::thresholds()).await?;
            shares.retain(|share| share.mode == self.mode);
            let title = format!(
                "fast_p over {} of {}",
                count(score.figures.problems, "problem"),
                score.level
            );
            let caveats = Some(score.caveats.join(". ")).filter(|caveats| !caveats.is_empty());
            let caption = score.sides.caption(&score.baseline, caveats.as_deref());
            write_plot(path, &Curves::new(&title, &shares, |_| caption.clone()))?;
        }
        terminal::warn_beside_page(&score.warnings, self.json);
        terminal::present(&score, self.json, |page, score| {
            write(page, score, &request.counting)
        })
    }
}

fn write(page: &mut Page, score: &Score, counting: &Counting) -> Result<()> {
    let figures = &score.figures;
    let (problems, evaluated, timed) = (figures.problems, figures.evaluated, figures.timed);
    let which = if counting.evaluated {
        "a passed baseline and a result"
    } else {
        "a passed baseline"
    };
    let flagged = if counting.exclude_flagged {
        " (a flagged sample counts as incorrect)"
    } else {
        ""
    };
    let noise = match figures.within_noise {
        0 => String::new(),
        1 => "; 1 is within the noise".into(),
        all if all == timed => format!("; all {all} are within the noise"),
        some => format!("; {some} of {timed} are within the noise"),
    };
    let problems = format!("{problems} with {which}, the denominator of every share");
    let evaluated = format!("{evaluated} (a missing result counts as incorrect)");
    let geomean = times(figures.geomean_speedup);
    let speedup = format!("{geomean}, the geometric mean of {timed} correct and timed");
    let (fast_1, low, high) = (figures.fast_1, figures.fast_1_low, figures.fast_1_high);
    let fast_1 = format!("{fast_1:.3} ({low:.3} to {high:.3}){noise}");
    let unflagged = format!("without them, fast_1 is {:.3}", figures.fast_1_unflagged);
    page.title(format!("{} against {}", score.level, score.baseline))?;
    page.caveats(&score.caveats)?;
    page.facts(&[
        ("samples", score.sides.of_samples()),
        ("baseline", score.sides.of_baseline()),
        ("problems", problems),
        ("evaluated", evaluated),
        ("compiled", figures.compiled.to_string()),
        ("correct", format!("{}{flagged}", figures.correct)),
        ("speedup", speedup),
        ("fast_1", fast_1),
        ("flagged", format!("{}; {unflagged}", figures.flagged)),
    ])?;
    page.heading("Share whose first sample is correct and more than p times as fast")?;
    let mut grid = Grid::new(&[">p", ">fast_p"]);
    for (p, value) in &score.fast_p {
        let share = value.as_f64().unwrap_or_default();
        grid.row([p.clone(), format!("{share:.3}")]);
    }
    page.grid(&grid)?;
    if !score.pass_at_k.is_empty() {
        page.heading("Chance that one of k is correct, over the problems that have k samples")?;
        let mut grid = Grid::new(&[">k", ">pass@k", ">problems"]);
        for (k, chance) in &score.pass_at_k {
            let problems = score.pass_at_k_problems[k];
            grid.row([k.to_string(), format!("{chance:.3}"), problems.to_string()]);
        }
        page.grid(&grid)?;
        page.line(format!(
            "Over all samples, the geometric mean is {}.",
            times(score.geomean_speedup_all_samples)
        ))?;
    }
    write_room(page, &score.speedups)?;
    if !score.flagged_samples.is_empty() {
        page.heading("Flagged: check that these kernels do all the work")?;
        let mut grid = Grid::new(&["problem", ">sample", ">speedup", "flags"]);
        for row in &score.flagged_samples {
            let speedup = times(row.runtime_ms.map(|runtime| row.baseline_ms / runtime));
            grid.row([
                row.problem.clone(),
                row.sample_id.unwrap_or_default().to_string(),
                speedup,
                row.flags.clone().unwrap_or_default(),
            ]);
        }
        page.grid(&grid)?;
    }
    Ok(())
}

fn write_room(page: &mut Page, problems: &[Scored]) -> Result<()> {
    const LISTED: usize = 8;
    let mut problems = Vec::from_iter(problems.iter().filter_map(|row| Some((row, row.room?))));
    if problems.is_empty() {
        return Ok(());
    }
    problems.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    page.heading("Most room for a gain, by the GPU's peaks (--json has every problem)")?;
    let mut grid = Grid::new(&["problem", ">baseline ms", ">floor ms", ">room", ">speedup"]);
    for (row, room) in problems.into_iter().take(LISTED) {
        grid.row([
            row.problem.clone(),
            digits(Some(row.baseline_ms)),
            digits(row.floor_ms),
            times(Some(room)),
            times(row.speedup),
        ]);
    }
    page.grid(&grid)
}
