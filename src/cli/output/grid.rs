//! Tables for people. One that is too wide wraps its text, and failing that turns into records.

use std::io::{self, Write};

use comfy_table::CellAlignment;
use console::measure_text_width;

use super::wrap::wrap;
use crate::base::words::printable;

const GAP: &str = "  ";
/// Text is not wrapped more narrowly than this.
const NARROWEST: usize = 16;
/// comfy-table counts columns in 16 bits.
const WIDEST: usize = 60_000;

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
            headings
                .iter()
                .map(|heading| (heading.trim_start_matches('>'), heading.starts_with('>'))),
        )
    }

    pub fn with_columns<'a>(columns: impl Iterator<Item = (&'a str, bool)>) -> Self {
        let (headings, is_number) = columns
            .map(|(heading, is_number)| (printable(heading).into_owned(), is_number))
            .unzip();
        Self {
            headings,
            is_number,
            rows: Vec::new(),
        }
    }

    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.rows.push(
            cells
                .into_iter()
                .map(|cell| printable(cell.as_ref()).into_owned())
                .collect(),
        );
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn clear(&mut self) {
        self.rows.clear();
    }

    fn widths_within(&self, room: usize) -> Option<Vec<usize>> {
        let natural = |column: usize| {
            let cells = self
                .rows
                .iter()
                .chain([&self.headings])
                .map(|row| measure_text_width(&row[column]));
            cells.max().unwrap_or_default().min(room)
        };
        let mut widths: Vec<usize> = (0..self.headings.len()).map(natural).collect();
        while widths.iter().sum::<usize>() + GAP.len() * widths.len().saturating_sub(1) > room {
            let wrappable = widths
                .iter_mut()
                .zip(&self.is_number)
                .filter(|(width, is_number)| !**is_number && **width > NARROWEST);
            *wrappable
                .map(|(width, _)| width)
                .max_by_key(|width| **width)? -= 1;
        }
        Some(widths)
    }

    pub fn write(&self, out: &mut impl Write, room: usize) -> io::Result<()> {
        let Some(widths) = self.widths_within(room.min(WIDEST)) else {
            return self.write_records(out, room);
        };
        let rule: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        for row in [&self.headings, &rule].into_iter().chain(&self.rows) {
            let cells = row.iter().zip(&widths).enumerate();
            table.add_row(cells.map(|(column, (cell, width))| wrapped(cell, *width, column == 0)));
        }
        for (column, is_number) in table.column_iter_mut().zip(&self.is_number) {
            column.set_padding((0, GAP.len() as u16));
            column.set_cell_alignment(if *is_number {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        writeln!(out, "{}", table.trim_fmt())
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
                for (index, text) in wrap(cell, room - widest - GAP.len())
                    .into_iter()
                    .enumerate()
                {
                    let line = format!(
                        "{:widest$}{GAP}{text}",
                        if index == 0 { heading } else { "" }
                    );
                    writeln!(out, "{}", line.trim_end())?;
                }
            }
        }
        Ok(())
    }
}

/// In the first column later lines are indented, so that they do not look like rows of their own.
fn wrapped(cell: &str, width: usize, is_first_column: bool) -> String {
    let indent = if is_first_column && measure_text_width(cell) > width {
        GAP
    } else {
        ""
    };
    wrap(cell, width - indent.len()).join(&format!("\n{indent}"))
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
