//! Tables, as spreadsheets and people save them.

mod columns;
mod kind;
mod layout;
mod rows;
mod shape;
mod split;
mod start;
mod title;

use std::mem;

use rows::Rows;
use sluicebox_record::{Decoded, Position, Rejection};
use start::Start;

use crate::reader::{Input, Limit, Records, Scanner, Step};

/// Four times what Excel allows.
const MAX_COLUMNS: usize = 1 << 16;
/// What a column's name, key and cell take in memory, at most, apart from the name's text.
const COLUMN_MEMORY: usize = 256;

/// What is known about a table. All else is found from its first rows.
#[derive(Clone, Debug, Default)]
pub struct CsvOptions {
    /// The byte between cells.
    pub delimiter: Option<u8>,
    /// The line that holds the column names, from 1.
    pub header_line: Option<u64>,
    /// The column names of a table that has no header.
    pub columns: Option<Vec<String>>,
}

impl CsvOptions {
    /// A table with tabs between its cells.
    pub fn tsv() -> Self {
        Self { delimiter: Some(b'\t'), ..Self::default() }
    }
}

pub(crate) fn reader(options: &CsvOptions, limit: Limit) -> Records {
    Table { start: Start::new(options.clone()), rows: None, limit, header_memory: 0 }.into_reader()
}

struct Table {
    start: Start,
    rows: Option<Rows>,
    limit: Limit,
    header_memory: usize,
}

impl Scanner for Table {
    fn scan(&mut self, window: &mut Input) -> Result<Step<Decoded>, Rejection> {
        if let Some(rows) = &mut self.rows {
            return Ok(match rows.scan(window) {
                Step::NeedMemory(bytes, purpose) => Step::NeedMemory(bytes + self.header_memory, purpose),
                step => step,
            });
        }
        let Some(layout) = self.start.scan(window)? else { return Ok(Step::NeedInput) };
        self.header_memory = layout.columns.len() * COLUMN_MEMORY + 2 * (layout.body - layout.header);
        let output = mem::take(&mut self.start.output);
        self.rows = Some(Rows::new(layout.delimiter, layout.columns, self.limit, self.start.next, output));
        self.scan(window)
    }

    fn flush(&mut self) -> Option<Decoded> {
        self.rows.as_mut()?.output.take()
    }

    fn position(&self) -> Position {
        self.rows.as_ref().map_or(Position::START, |rows| rows.next)
    }
}
