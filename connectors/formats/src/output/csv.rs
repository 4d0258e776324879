//! CSV files, as RFC 4180 has them.

use std::sync::Arc;

use super::codec::Packer;
use super::stream::Stream;
use super::table::{Table, TooNarrow, lines};
use crate::avro::binary::{bytes, long};
use crate::fields::number::Decimal;

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();
/// Rows that lack most columns grow, so their text is compressed in pieces.
const PIECE: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct CsvFile {
    /// Each column is null or a string.
    table: Arc<Table>,
    stream: Stream,
    dialect: Dialect,
    has_begun: bool,
}

#[derive(Debug)]
pub(super) struct Dialect {
    pub(super) header: bool,
    pub(super) excel: bool,
    pub(super) quote_all: bool,
}

impl CsvFile {
    pub(super) fn new(table: Arc<Table>, packer: Packer, dialect: Dialect) -> Self {
        Self { table, stream: Stream::new(packer), dialect, has_begun: false }
    }

    pub(super) fn json(&mut self, rows: &[u8], output: &mut Vec<u8>) -> Result<(), TooNarrow> {
        let (mut text, mut datum) = (Vec::with_capacity(rows.len()), Vec::new());
        let (mut fitter, mut stream, start) = (self.table.fitter(), self.stream.clone(), output.len());
        if !self.has_begun && self.dialect.excel {
            text.extend(BYTE_ORDER_MARK);
        }
        if !self.has_begun && self.dialect.header {
            self.row(self.table.columns().iter().map(|column| Some(column.key.as_bytes())), &mut text);
        }
        for row in lines(rows) {
            datum.clear();
            fitter.append(row, &mut datum).inspect_err(|_| output.truncate(start))?;
            self.row(cells(&datum), &mut text);
            if text.len() >= PIECE {
                stream.write(&text, output);
                text.clear();
            }
        }
        stream.write(&text, output);
        (self.stream, self.has_begun) = (stream, true);
        Ok(())
    }

    pub(super) fn finish(self, output: &mut Vec<u8>) {
        self.stream.finish(output);
    }

    fn row<'a>(&self, cells: impl Iterator<Item = Option<&'a [u8]>>, text: &mut Vec<u8>) {
        let (start, Dialect { excel, quote_all, .. }) = (text.len(), &self.dialect);
        for (index, cell) in cells.enumerate() {
            text.extend((index > 0).then_some(b','));
            if let Some(cell) = cell {
                write_cell(cell, *excel && is_formula(cell), *quote_all, text);
            }
        }
        // Parsers pass over an empty line.
        if text.len() == start {
            text.extend(b"\"\"");
        }
        text.extend_from_slice(if *excel { b"\r\n" } else { b"\n" });
    }
}

fn cells(mut datum: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || match long(&mut datum).ok()? {
        0 => Some(None),
        _ => Some(bytes(&mut datum, None).ok()),
    })
}

fn is_formula(cell: &[u8]) -> bool {
    match cell.trim_ascii_start() {
        [b'-', ..] if Decimal::parse(cell).is_some() => false,
        [b'=' | b'+' | b'-' | b'@', ..] => true,
        _ => matches!(cell, [b'\t' | b'\r', ..]),
    }
}

/// An empty string is quoted, which tells it from null. So is what a parser might trim, take for a
/// comment, or take for another delimiter.
fn write_cell(cell: &[u8], as_text: bool, always_quoted: bool, text: &mut Vec<u8>) {
    let is_special = |byte: u8| (byte < b' ') | (byte == b',') | (byte == b'"') | (byte == b';');
    let needs_quotes = as_text
        || always_quoted
        || matches!(cell, [] | [b' ' | b'#' | b'\'', ..] | [.., b' '])
        || cell.starts_with(BYTE_ORDER_MARK)
        || cell.iter().fold(false, |any, &byte| any | is_special(byte));
    if !needs_quotes {
        return text.extend_from_slice(cell);
    }
    text.push(b'"');
    text.extend(as_text.then_some(b'\''));
    for piece in cell.split_inclusive(|&byte| byte == b'"') {
        text.extend_from_slice(piece);
        text.extend(piece.ends_with(b"\"").then_some(b'"'));
    }
    text.push(b'"');
}
