//! Aligned columns for a terminal. Every cell is made printable here.

use std::fmt::{self, Display};
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

pub struct Table {
    aligns: Vec<Align>,
    /// The headings, then the rows.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(columns: &[(&str, Align)]) -> Table {
        let (headings, aligns) =
            columns.iter().map(|&(heading, align)| (heading.to_string(), align)).unzip();
        Table { aligns, rows: vec![headings] }
    }

    pub fn add(&mut self, cells: &[&dyn Display]) {
        self.rows.push(cells.iter().map(jitd_proto::printable).collect());
    }

    /// Shortens each cell that is wider than `width` to its end, which is where a path has its file.
    pub fn clip_cells(mut self, width: usize) -> Table {
        for cell in self.rows.iter_mut().flatten().filter(|cell| cell.width() > width) {
            let mut tails = cell.char_indices().map(|(start, _)| &cell[start..]);
            *cell = format!("…{}", tails.find(|tail| tail.width() < width).unwrap_or_default());
        }
        self
    }

    /// The line of headings, then one for each row. A column whose cells are all empty is left out.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![String::new(); self.rows.len()];
        for (column, align) in self.aligns.iter().enumerate() {
            let cells = || self.rows.iter().map(|row| &row[column]);
            if self.rows.len() > 1 && cells().skip(1).all(String::is_empty) {
                continue;
            }
            let width = cells().map(|cell| cell.width()).max().unwrap_or(0);
            for (line, cell) in lines.iter_mut().zip(cells()) {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                line.push_str(&match align {
                    Align::Left => format!("{cell}{padding}  "),
                    Align::Right => format!("{padding}{cell}  "),
                });
            }
        }
        lines.iter().map(|line| line.trim_end().into()).collect()
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.lines().iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
