//! `kernlake leaderboard`

use std::path::PathBuf;

use serde_json::Value;

use super::Place;
use super::output::grid::Grid;
use super::output::markup;
use super::output::terminal::{self, Page};
use super::reading::AtSnapshot;
use super::score::{CountingFlags, write_plot};
use crate::analysis::level_name;
use crate::analysis::score::leaderboard::{self, Choice, Leaderboard};
use crate::analysis::score::scoring::{Counting, Standing};
use crate::base::error::{Context, Result, failed};
use crate::base::words::{printable, three_digits};
use crate::publish::report::curves::{self, Curves};

const HEADINGS: [&str; 13] = [
    "level",
    "mode",
    "experiment",
    "model",
    ">problems",
    ">evaluated",
    ">correct",
    ">fast_0",
    ">fast_1",
    ">95% interval",
    ">fast_2",
    ">geomean",
    ">over",
];
/// The level and the mode head each table in a terminal.
const CONTEST_COLUMNS: usize = 2;
const GEOMEAN_NOTE: &str = "Each geomean is over the experiment's own correct and timed problems, counted under \"over\". Those of different sets do not compare.";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Layout {
    Table,
    Csv,
    Markdown,
    Latex,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the experiments with this name, or a pattern such as 'qwen*'. It may be given several times
    #[arg(long, value_name = "NAME")]
    experiment: Vec<String>,
    /// Only this folder of experiments
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only this level: 3 or level3
    #[arg(long)]
    level: Option<String>,
    /// Only against this mode of the baseline
    #[arg(long)]
    mode: Option<String>,
    /// Count only the problems that every experiment of a level evaluated
    #[arg(long)]
    common: bool,
    #[command(flatten)]
    counting: CountingFlags,
    /// LaTeX needs the booktabs package
    #[arg(long, default_value = "table")]
    format: Layout,
    /// Draw each experiment's fast_p curve into an SVG file, against --mode or else eager
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    at: AtSnapshot,
}

impl Arguments {
    pub async fn run(self, place: &Place) -> Result<()> {
        let engine = self.at.engine(place, &Default::default()).await?;
        let choice = Choice {
            source: self.source,
            experiments: self.experiment,
            level: self.level.as_deref().map(level_name),
            mode: self.mode,
        };
        let counting = Counting { common: self.common, ..self.counting.counting() };
        let (board, scoring) = leaderboard::leaderboard(&engine, &choice, &counting).await?;
        board.warnings.iter().for_each(|warning| terminal::remark("warning", warning));
        let Some(first_mode) = board.rows.iter().map(|row| &row.mode).min_by_key(|mode| mode.len()) else {
            return Err(failed!("no experiment has a problem that counts and has a baseline"));
        };
        if let Some(path) = &self.plot {
            let mut shares = scoring.fast_p(&curves::thresholds()).await?;
            shares.retain(|share| share.mode == *first_mode);
            let has_one_level = shares.iter().all(|share| share.level == shares[0].level);
            let levels = if has_one_level { format!(" of {}", shares[0].level) } else { String::new() };
            let curves = Curves::new(&format!("fast_p{levels} against {first_mode}"), &shares, |share| {
                let name = board.name(&share.source, &share.experiment);
                Some(if has_one_level { name } else { format!("{name} ({})", share.level) })
            });
            write_plot(path, &curves)?;
        }
        terminal::present(
            &board,
            self.json,
            match self.format {
                Layout::Table => write_plain,
                Layout::Csv => write_csv,
                Layout::Markdown => write_markdown,
                Layout::Latex => write_latex,
            },
        )
    }
}

fn cells(board: &Leaderboard, row: &Standing) -> [String; 13] {
    let figures = &row.figures;
    [
        row.level.clone(),
        row.mode.clone(),
        board.name(&row.source, &row.experiment),
        row.model.clone().unwrap_or_default(),
        figures.problems.to_string(),
        figures.evaluated.to_string(),
        figures.correct.to_string(),
        format!("{:.2}", figures.fast_0),
        format!("{:.2}", figures.fast_1),
        format!("{:.2} to {:.2}", figures.fast_1_low, figures.fast_1_high),
        format!("{:.2}", figures.fast_2),
        figures.geomean_speedup.map(three_digits).unwrap_or_default(),
        figures.timed.to_string(),
    ]
}

fn headings() -> [String; 13] {
    HEADINGS.map(|heading| heading.trim_start_matches('>').to_owned())
}

fn write_plain(page: &mut Page, board: &Leaderboard) -> Result<()> {
    for contest in board.contests() {
        page.title(format!("{} against {}", contest[0].level, contest[0].mode))?;
        let mut grid = Grid::new(&HEADINGS[CONTEST_COLUMNS..]);
        contest.iter().for_each(|row| grid.row(&cells(board, row)[CONTEST_COLUMNS..]));
        page.grid(&grid)?;
        page.line("")?;
    }
    page.line(GEOMEAN_NOTE)
}

/// With the columns of the `leaderboard` view, and all their digits.
fn write_csv(page: &mut Page, board: &Leaderboard) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (index, row) in board.rows.iter().enumerate() {
        let Value::Object(row) = serde_json::to_value(row)? else { continue };
        if index == 0 {
            writer.write_record(row.keys()).context("cannot write CSV")?;
        }
        writer.write_record(row.values().map(csv_cell)).context("cannot write CSV")?;
    }
    writer.flush()?;
    String::from_utf8_lossy(writer.get_ref()).lines().try_for_each(|line| page.unbroken(line))
}

fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => format!("{}{}", markup::formula_guard(text), printable(text)),
        number => number.to_string(),
    }
}

fn write_markdown(page: &mut Page, board: &Leaderboard) -> Result<()> {
    let line = |cells: [String; 13]| format!("| {} |", cells.map(|cell| markup::markdown(&cell)).join(" | "));
    page.unbroken(&line(headings()))?;
    page.unbroken(&format!(
        "|{}|",
        HEADINGS.map(|heading| if heading.starts_with('>') { "---:" } else { "---" }).join("|")
    ))?;
    board.rows.iter().try_for_each(|row| page.unbroken(&line(cells(board, row))))?;
    page.unbroken("")?;
    page.unbroken(GEOMEAN_NOTE)
}

fn write_latex(page: &mut Page, board: &Leaderboard) -> Result<()> {
    let line = |cells: [String; 13]| format!(r"{} \\", cells.map(|cell| markup::latex(&cell)).join(" & "));
    let alignment = HEADINGS.map(|heading| if heading.starts_with('>') { "r" } else { "l" }).concat();
    let mut lines = vec![
        format!("% {GEOMEAN_NOTE}"),
        format!(r"\begin{{tabular}}{{{alignment}}}"),
        r"\toprule".into(),
        line(headings()),
    ];
    for contest in board.contests() {
        lines.push(r"\midrule".into());
        lines.extend(contest.iter().map(|row| line(cells(board, row))));
    }
    lines.extend([r"\bottomrule".into(), r"\end{tabular}".into()]);
    lines.iter().try_for_each(|line| page.unbroken(line))
}
