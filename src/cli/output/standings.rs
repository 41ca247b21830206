//! The leaderboard in each of its formats. Every one keeps a row's baseline and caveats with its figures.

use serde_json::Value;

use super::grid::Grid;
use super::markup;
use super::terminal::Page;
use crate::analysis::score::leaderboard::Leaderboard;
use crate::analysis::score::scoring::Standing;
use crate::base::error::{Context, Result};
use crate::base::words::{printable, short, three_digits};

const HEADINGS: [&str; 15] = [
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
    ">flagged",
    ">fast_1_unflagged",
];
/// The level and the mode head each table in a terminal.
const CONTEST_COLUMNS: usize = 2;
const GEOMEAN_NOTE: &str = "Each geomean is over the experiment's own correct and timed problems, which the next \
    column counts. Those of different sets do not compare.";

fn cells(board: &Leaderboard, row: &Standing) -> Vec<String> {
    let figures = &row.figures;
    vec![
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
        figures
            .geomean_speedup
            .map(three_digits)
            .unwrap_or_default(),
        figures.timed.to_string(),
        figures.flagged.to_string(),
        format!("{:.2}", figures.fast_1_unflagged),
    ]
}

fn headings() -> Vec<String> {
    HEADINGS
        .iter()
        .map(|heading| heading.trim_start_matches('>').to_owned())
        .collect()
}

fn baseline(row: &Standing) -> String {
    format!("{} at {}", row.baseline_host, short(&row.baseline_revision))
}

/// What a row was scored against, and its caveats.
fn setting(row: &Standing) -> String {
    row.sides.caption(&baseline(row), row.caveats.as_deref())
}

pub fn write_plain(page: &mut Page, board: &Leaderboard) -> Result<()> {
    // The other formats keep the heading that was released.
    let headings = HEADINGS.map(|heading| {
        if heading == ">over" {
            ">in geomean"
        } else {
            heading
        }
    });
    for contest in board.contests() {
        page.title(format!("{} against {}", contest[0].level, contest[0].mode))?;
        let mut grid = Grid::new(&headings[CONTEST_COLUMNS..]);
        let mut settings = Vec::new();
        for row in contest {
            grid.row(&cells(board, row)[CONTEST_COLUMNS..]);
            settings.push((board.name(&row.source, &row.experiment), setting(row)));
        }
        page.grid(&grid)?;
        page.line("")?;
        page.facts(&settings)?;
        page.line("")?;
    }
    page.line(GEOMEAN_NOTE)
}

/// With the columns of the `leaderboard` view, and all their digits.
pub fn write_csv(page: &mut Page, board: &Leaderboard) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (index, row) in board.rows.iter().enumerate() {
        let Value::Object(row) = serde_json::to_value(row)? else {
            continue;
        };
        if index == 0 {
            writer
                .write_record(row.keys())
                .context("cannot write CSV")?;
        }
        writer
            .write_record(row.values().map(csv_cell))
            .context("cannot write CSV")?;
    }
    writer.flush()?;
    String::from_utf8_lossy(writer.get_ref())
        .lines()
        .try_for_each(|line| page.unbroken(line))
}

fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => format!("{}{}", markup::formula_guard(text), printable(text)),
        number => number.to_string(),
    }
}

pub fn write_markdown(page: &mut Page, board: &Leaderboard) -> Result<()> {
    let line = |figures: Vec<String>, words: [&str; 3]| {
        let cells: Vec<String> = figures
            .iter()
            .map(String::as_str)
            .chain(words)
            .map(markup::markdown)
            .collect();
        format!("| {} |", cells.join(" | "))
    };
    page.unbroken(&line(headings(), ["samples", "baseline", "caveats"]))?;
    let rules = HEADINGS.map(|heading| {
        if heading.starts_with('>') {
            "---:"
        } else {
            "---"
        }
    });
    page.unbroken(&format!("|{}|---|---|---|", rules.join("|")))?;
    for row in &board.rows {
        let against = format!("{}: {}", baseline(row), row.sides.of_baseline());
        let words = [
            &row.sides.of_samples(),
            &against,
            row.caveats.as_deref().unwrap_or_default(),
        ];
        page.unbroken(&line(cells(board, row), words))?;
    }
    page.unbroken("")?;
    page.unbroken(GEOMEAN_NOTE)
}

/// The notes are rows of the table, so they are printed wherever it is. Rows with one setting share a note.
pub fn write_latex(page: &mut Page, board: &Leaderboard) -> Result<()> {
    let line = |cells: Vec<String>, note: &str| {
        let cells: Vec<String> = cells.iter().map(|cell| markup::latex(cell)).collect();
        format!(r"{} & {note} \\", cells.join(" & "))
    };
    let note_row = |text: &str| {
        format!(
            r"\multicolumn{{{}}}{{p{{0.95\linewidth}}}}{{\footnotesize {}}} \\",
            HEADINGS.len() + 1,
            markup::latex(text)
        )
    };
    let alignment = HEADINGS
        .map(|heading| if heading.starts_with('>') { "r" } else { "l" })
        .concat();
    let mut lines = vec![
        format!(r"\begin{{tabular}}{{{alignment}l}}"),
        r"\toprule".into(),
        line(headings(), "note"),
    ];
    let mut notes = indexmap::IndexSet::new();
    for contest in board.contests() {
        lines.push(r"\midrule".into());
        for row in contest {
            let (index, _) = notes.insert_full(setting(row));
            lines.push(line(cells(board, row), &format!("({})", index + 1)));
        }
    }
    lines.push(r"\bottomrule".into());
    for (index, note) in notes.iter().enumerate() {
        lines.push(note_row(&format!("({}) {note}", index + 1)));
    }
    lines.extend([note_row(GEOMEAN_NOTE), r"\end{tabular}".into()]);
    lines.iter().try_for_each(|line| page.unbroken(line))
}
