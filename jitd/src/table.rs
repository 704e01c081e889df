//! Aligned columns for a terminal. Every cell is made printable here.

use std::fmt::{self, Display};
use unicode_width::UnicodeWidthStr;

/// The columns of the narrowest terminal that reports are made for.
pub const WIDTH: usize = 80;
const GAP: usize = 2;
const NARROWEST_CUT: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    /// Like `Left`, but a cell that is too wide keeps its end, which is where a path has its file.
    Path,
    /// For numbers, which are never cut.
    Right,
}

fn cut(cell: &str, align: Align, width: usize) -> String {
    if align == Align::Path {
        let mut tails = cell.char_indices().map(|(start, _)| &cell[start..]);
        return format!("…{}", tails.find(|tail| tail.width() < width).unwrap_or_default());
    }
    let mut heads = cell.char_indices().rev().map(|(end, _)| &cell[..end]);
    format!("{}…", heads.find(|head| head.width() < width).unwrap_or_default())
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

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// None for a column whose cells are all empty, which is left out.
    fn width_of(&self, column: usize) -> Option<usize> {
        let widths = || self.rows.iter().map(|row| row[column].width());
        widths().max().filter(|_| self.is_empty() || widths().skip(1).any(|width| width > 0))
    }

    /// Cuts the widest columns of text until a line is no wider than `width`, as far as that leaves them legible.
    pub fn fit(mut self, width: usize) -> Table {
        let mut widths = Vec::from_iter((0..self.aligns.len()).map(|column| self.width_of(column)));
        let total: usize = widths.iter().flatten().map(|width| width + GAP).sum();
        for _ in width + GAP..total {
            let texts =
                widths.iter_mut().zip(&self.aligns).filter(|(_, align)| **align != Align::Right);
            match texts.filter_map(|(width, _)| width.as_mut()).max() {
                Some(widest) if *widest > NARROWEST_CUT => *widest -= 1,
                _ => break,
            }
        }
        for row in &mut self.rows {
            for ((cell, &align), width) in row.iter_mut().zip(&self.aligns).zip(&widths) {
                if let Some(width) = width.filter(|&width| cell.width() > width) {
                    *cell = cut(cell, align, width);
                }
            }
        }
        self
    }

    /// The line of headings, then one for each row.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![String::new(); self.rows.len()];
        for (column, align) in self.aligns.iter().enumerate() {
            let Some(width) = self.width_of(column) else { continue };
            for (line, cell) in lines.iter_mut().zip(self.rows.iter().map(|row| &row[column])) {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                line.push_str(&match align {
                    Align::Left | Align::Path => format!("{cell}{padding}{:GAP$}", ""),
                    Align::Right => format!("{padding}{cell}{:GAP$}", ""),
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
