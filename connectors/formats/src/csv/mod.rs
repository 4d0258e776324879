//! Tables, as spreadsheets and people save them.

use crate::reader::{Limit, Records};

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

pub(crate) fn reader(_: &CsvOptions, _: Limit) -> Records {
    todo!()
}
