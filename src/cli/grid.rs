//! Tables for people. One that is too wide wraps its text, and failing that turns into records.

use std::io::{self, Write};

use console::measure_text_width;

use super::terminal::wrap;
use crate::words::printable;

const GAP: &str = "  ";
/// Text is not wrapped more narrowly than this.
const NARROWEST: usize = 16;

#[derive(Clone, Default)]
pub struct Grid {
    headings: Vec<String>,
    is_number: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Grid {
    /// A heading that starts with `>` marks a column of numbers.
    pub fn new(headings: &[&str]) -> Self {
        Self::with_columns(
            headings.iter().map(|heading| (heading.trim_start_matches('>'), heading.starts_with('>'))),
        )
    }

    pub fn with_columns<'a>(columns: impl Iterator<Item = (&'a str, bool)>) -> Self {
        let (headings, is_number) =
            columns.map(|(heading, is_number)| (printable(heading).into_owned(), is_number)).unzip();
        Self { headings, is_number, rows: Vec::new() }
    }

    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref()).into_owned()).collect());
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn clear(&mut self) {
        self.rows.clear();
    }

    fn widths_within(&self, room: usize) -> Option<Vec<usize>> {
        let natural = |column: usize| {
            let cells = self.rows.iter().chain([&self.headings]).map(|row| measure_text_width(&row[column]));
            cells.max().unwrap_or_default().min(room)
        };
        let mut widths: Vec<usize> = (0..self.headings.len()).map(natural).collect();
        while widths.iter().sum::<usize>() + GAP.len() * widths.len().saturating_sub(1) > room {
            let wrappable = widths
                .iter_mut()
                .zip(&self.is_number)
                .filter(|(width, is_number)| !**is_number && **width > NARROWEST);
            *wrappable.map(|(width, _)| width).max_by_key(|width| **width)? -= 1;
        }
        Some(widths)
    }

    pub fn write(&self, out: &mut impl Write, room: usize) -> io::Result<()> {
        let Some(widths) = self.widths_within(room) else { return self.write_records(out, room) };
        let rule: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
        for row in [&self.headings, &rule].into_iter().chain(&self.rows) {
            let cells = row.iter().zip(&widths).enumerate();
            let cells: Vec<Vec<String>> =
                cells.map(|(column, (cell, width))| lines_of(cell, *width, column == 0)).collect();
            for index in 0..cells.iter().map(Vec::len).max().unwrap_or_default() {
                let mut line = String::new();
                for ((lines, width), is_number) in cells.iter().zip(&widths).zip(&self.is_number) {
                    let text = lines.get(index).map_or("", String::as_str);
                    let padding = " ".repeat(width.saturating_sub(measure_text_width(text)));
                    line.extend(if *is_number { [&padding, text, GAP] } else { [text, &padding, GAP] });
                }
                writeln!(out, "{}", line.trim_end())?;
            }
        }
        Ok(())
    }

    fn write_records(&self, out: &mut impl Write, room: usize) -> io::Result<()> {
        let widest = self
            .headings
            .iter()
            .map(|heading| measure_text_width(heading))
            .max()
            .unwrap_or_default()
            .min(room / 2);
        for row in &self.rows {
            writeln!(out, "{}", "─".repeat(room.min(40)))?;
            for (heading, cell) in self.headings.iter().zip(row) {
                for (index, text) in wrap(cell, room - widest - GAP.len()).into_iter().enumerate() {
                    let line = format!("{:widest$}{GAP}{text}", if index == 0 { heading } else { "" });
                    writeln!(out, "{}", line.trim_end())?;
                }
            }
        }
        Ok(())
    }
}

/// In the first column later lines are indented, so that they do not look like rows of their own.
fn lines_of(cell: &str, width: usize, is_first_column: bool) -> Vec<String> {
    let indent = if is_first_column && measure_text_width(cell) > width { GAP } else { "" };
    let lines = wrap(cell, width - indent.len()).into_iter().enumerate();
    lines.map(|(index, line)| [if index == 0 { "" } else { indent }, line].concat()).collect()
}

#[cfg(test)]
mod tests {
    use super::Grid;

    fn drawn(room: usize) -> String {
        let mut grid = Grid::new(&["problem", ">ms"]);
        grid.row(["level2/52_Conv2d_Activation.py", "3.73"]);
        let mut out = Vec::new();
        grid.write(&mut out, room).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_table_fits_its_room_and_keeps_every_character() {
        assert!(drawn(80).ends_with("level2/52_Conv2d_Activation.py  3.73\n"));
        assert!(drawn(26).ends_with("level2/52_Conv2d_     3.73\n  Activation.py\n"));
        assert!(drawn(20).ends_with(
            "problem  level2/52_\n         Conv2d_\n         Activation.\n         py\nms       3.73\n"
        ));
    }
}
