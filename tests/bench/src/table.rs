//! A Markdown table that remembers which of its figures miss their targets.

use std::fmt;

use crate::target::Verdict;

/// A figure as it is shown.
#[derive(Default)]
pub struct Cell {
    text: String,
    is_missed: bool,
}

impl Cell {
    pub fn judged(figure: String, verdict: Verdict) -> Self {
        Self { text: format!("{figure} ({verdict})"), is_missed: verdict.is_missed() }
    }

    /// A target without a figure is not met, or else leaving a contender out would pass a check.
    pub fn unmeasured() -> Self {
        Self { text: "not measured".into(), is_missed: true }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, is_missed: false }
    }
}

/// Rows of cells under a header.
pub struct Table {
    rows: Vec<Vec<String>>,
    misses: Vec<String>,
}

impl Table {
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>) -> Self {
        Self { rows: vec![header.into_iter().map(String::from).collect()], misses: Vec::new() }
    }

    /// Adds a row, whose first columns have the `names`.
    pub fn push(&mut self, names: &[&str], cells: impl IntoIterator<Item = Cell>) {
        let mut row = Vec::from_iter(names.iter().map(|name| name.to_string()));
        for Cell { text, is_missed } in cells {
            if is_missed {
                self.misses.push(format!("{}, {}: {text}", names.join(" "), self.rows[0][row.len()]));
            }
            row.push(text);
        }
        row.resize(self.rows[0].len(), String::new());
        self.rows.push(row);
    }

    /// The row, column and text of each cell that misses its target.
    pub fn misses(&self) -> &[String] {
        &self.misses
    }

    /// The index and width of each column that has something below its header.
    fn columns(&self) -> Vec<(usize, usize)> {
        let width = |index: usize| self.rows.iter().map(|row| row[index].chars().count()).max();
        (0..self.rows[0].len())
            .filter(|index| self.rows[1..].iter().any(|row| !row[*index].is_empty()))
            .map(|index| (index, width(index).unwrap_or_default()))
            .collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.columns();
        for (number, row) in self.rows.iter().enumerate().filter(|_| !columns.is_empty()) {
            for &(index, width) in &columns {
                write!(f, "| {:width$} ", row[index])?;
            }
            writeln!(f, "|")?;
            if number == 0 {
                for &(_, width) in &columns {
                    write!(f, "|-{:-<width$}-", "")?;
                }
                writeln!(f, "|")?;
            }
        }
        Ok(())
    }
}
