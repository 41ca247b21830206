//! `kernlake show`

use super::global::GlobalFlags;
use super::output::grid::Grid;
use super::output::terminal::{self, Page, digits, times};
use super::reading::AnalysisFlags;
use crate::analysis::record::{Record, Related, time_words};
use crate::analysis::show::{self, ProblemHistory, RunOrProblem};
use crate::base::error::Result;
use crate::base::words::{count, day, percent, short};
use crate::model::trials::Spread;

/// Rows for one module of a problem. JSON has them all.
const MOST_ROWS: usize = 60;

#[derive(clap::Args)]
pub struct Arguments {
    /// [SOURCE:]HOST/MODE/LEVEL/FILE[@REV], the start of a run digest, or a problem such as level1/40
    run: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    analysis: AnalysisFlags,
}

impl Arguments {
    pub async fn run(self, global: &GlobalFlags) -> Result<()> {
        match show::show(&self.analysis.engine(global).await?, &self.run).await? {
            RunOrProblem::Run(record) => terminal::present(&*record, self.json, write_run),
            RunOrProblem::Problem(problem) => terminal::present(&problem, self.json, write_problem),
        }
    }
}

fn against(related: &Related) -> String {
    let Some(verdict) = related.verdict else {
        return "another module".into();
    };
    match &related.protocol_difference {
        Some(difference) => format!("{verdict} ({}, with {difference})", times(related.speedup)),
        None => format!("{verdict} ({})", times(related.speedup)),
    }
}

fn write_run(page: &mut Page, record: &Record) -> Result<()> {
    page.title(&record.title)?;
    page.line(&record.run.external_id)?;
    page.heading(record.headline())?;
    page.caveats(&record.notices)?;
    if let Some(trials) = &record.trials {
        write_trials(page, trials)?;
    }
    if !record.rivals.is_empty() {
        page.heading("Rivals on this host")?;
        let mut grid = Grid::new(&[">rank", "mode", ">mean ms", "against this run"]);
        for rival in &record.rivals {
            grid.row([
                rival.rank.unwrap_or_default().to_string(),
                rival.mode.clone(),
                digits(Some(rival.mean_ms)),
                against(rival),
            ]);
        }
        page.grid(&grid)?;
    }
    if !record.elsewhere.is_empty() {
        page.heading("The same module on other hosts and revisions")?;
        let mut grid = Grid::new(&[
            "host",
            "revision",
            "recorded",
            ">mean ms",
            "against this run",
        ]);
        for other in &record.elsewhere {
            let host = if other.source == record.run.source {
                other.host.clone()
            } else {
                format!("{}:{}", other.source, other.host)
            };
            let recorded = other.recorded_at.map_or("not known".into(), day);
            grid.row([
                host,
                short(&other.revision).into(),
                recorded,
                digits(Some(other.mean_ms)),
                against(other),
            ]);
        }
        page.grid(&grid)?;
        if let Some(note) = record.elsewhere_note() {
            page.line(note)?;
        }
    }
    for section in record.sections() {
        page.heading(section.title)?;
        page.facts(&section.facts)?;
    }
    page.heading("Citation")?;
    page.after("  ", &record.citation)?;
    for (title, manifest) in record.manifests() {
        page.heading(title)?;
        page.unbroken(&crate::manifest::canonical(manifest))?;
    }
    Ok(())
}

fn write_trials(page: &mut Page, trials: &Spread) -> Result<()> {
    const LONGEST_BAR: usize = 30;
    let width = (trials.slowest_ms - trials.fastest_ms) / trials.histogram.len() as f64;
    // Enough digits to tell one bin from the next.
    let decimals = if width > 0.0 {
        (1.0 - width.log10().floor()).clamp(0.0, 9.0) as usize
    } else {
        3
    };
    let [low, median, high] = trials.quartiles_ms;
    page.heading(format!(
        "Trials: quartiles {low:.decimals$}, {median:.decimals$} and {high:.decimals$} ms"
    ))?;
    let most = trials.histogram.iter().copied().max().unwrap_or(1);
    let mut grid = Grid::new(&[">from ms", ">trials", "share"]);
    for (bin, count) in trials.histogram.iter().enumerate() {
        let from = trials.fastest_ms + width * bin as f64;
        grid.row([
            format!("{from:.decimals$}"),
            count.to_string(),
            "█".repeat((count * LONGEST_BAR).div_ceil(most)),
        ]);
    }
    page.grid(&grid)
}

fn write_problem(
    page: &mut Page,
    ProblemHistory {
        measurements,
        kernels,
        known_faults,
    }: &ProblemHistory,
) -> Result<()> {
    page.line("Each measurement is listed once, under the module that was timed. Times under different modules do not compare.")?;
    let has_several_sources = measurements
        .iter()
        .any(|row| row.source != measurements[0].source);
    for rows in show::by_module(measurements) {
        let first = rows[0];
        let module = first
            .timed_module_digest
            .as_ref()
            .map_or("no module".into(), |digest| {
                format!("module {}", short(digest.trim_start_matches("sha256:")))
            });
        page.heading(format!("{}/{}, {module}", first.level, first.problem))?;
        if let Some(inputs) = &first.timed_inputs {
            page.line(inputs)?;
        }
        for fault in known_faults
            .iter()
            .filter(|fault| first.timed_code_digest.as_ref() == Some(&fault.timed_code_digest))
        {
            page.after("  ! ", fault.sentence())?;
        }
        let mut grid = Grid::new(&["first seen", "host", "mode", ">time", ">of peak"]);
        for row in rows.iter().take(MOST_ROWS) {
            let source = if has_several_sources {
                format!("{}:", row.source)
            } else {
                String::new()
            };
            let precision = match (&row.precision, &row.known_precision) {
                (Some(stated), _) => format!(" ({stated})"),
                (None, None) => " (unknown precision)".into(),
                (None, Some(_)) => String::new(),
            };
            let time = time_words(row.status, row.mean_ms, [row.ci95_low_ns, row.ci95_high_ns]);
            grid.row([
                day(row.observed_at),
                format!("{source}{}{precision}", row.host),
                row.mode.clone(),
                time,
                percent(row.share_of_peak),
            ]);
        }
        page.grid(&grid)?;
        if rows.len() > MOST_ROWS {
            page.line(format!(
                "--json has {} too.",
                count(rows.len() - MOST_ROWS, "further row")
            ))?;
        }
    }
    if !kernels.is_empty() {
        page.heading("The fastest correct kernels")?;
        let mut grid = Grid::new(&[
            "experiment",
            ">sample",
            ">ms",
            ">over eager",
            "hardware",
            "flags",
        ]);
        for kernel in kernels {
            let [hardware, flags] =
                [&kernel.hardware, &kernel.flags].map(|text| text.clone().unwrap_or_default());
            grid.row([
                kernel.experiment.clone(),
                kernel.sample_id.to_string(),
                digits(Some(kernel.runtime_ms)),
                times(kernel.speedup),
                hardware,
                flags,
            ]);
        }
        page.grid(&grid)?;
    }
    Ok(())
}
