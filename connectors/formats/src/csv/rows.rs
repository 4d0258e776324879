//! The rows below the header.

use std::iter;

use bytes::{Buf, Bytes};
use memchr::memchr_iter;
use sluicebox_record::{BatchBuilder, Cause, Decoded, MIB, Position, Rejection};

use super::columns::Columns;
use super::split::{QuoteFault, Row, Splitter, first_line};
use crate::reader::{Input, Limit, Output, Step};
use crate::text::{count_line_ends, invalid_utf8};

/// Above this, a row's size as JSON is worked out instead of estimated.
const LARGE_ROW: usize = 64 << 10;
/// How many of the lines inside a doubtful pair of quotes are asked whether they are rows.
const WITNESSES: usize = 16;

pub(super) struct Rows {
    splitter: Splitter,
    columns: Columns,
    limit: Limit,
    /// How much of a row is held before it is given up.
    held: usize,
    pub(super) next: Position,
    /// How much of a row that is too long has been let go.
    dropped: u64,
    pub(super) output: Output,
}

impl Rows {
    pub(super) fn new(delimiter: u8, columns: Columns, limit: Limit, next: Position, output: Output) -> Self {
        let splitter = Splitter::new(delimiter, columns.len());
        Self { splitter, columns, limit, held: limit.bytes().max(MIB) + 2, next, dropped: 0, output }
    }

    pub(super) fn scan(&mut self, window: &mut Input) -> Step<Decoded> {
        for _ in 0..2 * BatchBuilder::RECORDS {
            if self.output.is_due() {
                break;
            }
            if window.bytes.is_empty() {
                return Step::NeedInput;
            }
            let is_cut = window.bytes.len() >= self.held;
            let bytes = if is_cut { &window.bytes[..self.held] } else { &window.bytes[..] };
            let taken = match self.splitter.split(bytes, window.ended && !is_cut) {
                Some(row) if self.dropped > 0 => Ok(self.end_long_row(row)),
                Some(row) => self.read(bytes, row),
                None if is_cut => self.overflow(bytes),
                None => return Step::NeedInput,
            };
            match taken {
                Ok(taken) => window.bytes.advance(taken),
                Err(memory) => return Step::NeedMemory(memory, "a row as JSON"),
            }
        }
        self.output.take().map_or(Step::Yield, Step::Emit)
    }

    /// Gives the number of bytes that are done with, or the memory that is needed first.
    #[inline]
    fn read(&mut self, bytes: &[u8], mut row: Row) -> Result<usize, usize> {
        if row.fault.is_some() || row.breaks > 0 {
            row = self.reconsider(bytes, row);
        }
        let text = &bytes[..row.length];
        if row.filled == 0 && !row.has_quotes && row.fault.is_none() {
            self.output.batch.skip();
        } else if row.fault.is_some() || !self.columns.fits(&row) {
            self.misfit(text, &row);
        } else if simdutf8::basic::from_utf8(text).is_err() {
            self.reject(invalid_utf8("the row"), text);
        } else {
            self.write(bytes, &row)?;
        }
        self.pass(&row);
        Ok(row.taken)
    }

    #[inline]
    fn write(&mut self, bytes: &[u8], row: &Row) -> Result<(), usize> {
        let mut size = self.columns.size_bound(row);
        if size > LARGE_ROW.min(self.limit.bytes()) {
            size = self.columns.size(bytes, &self.splitter.cells);
        }
        if size > self.limit.bytes() {
            self.output.reject(self.limit.exceeded("a row's JSON", size as u64).at(self.next));
            return Ok(());
        }
        self.output.make_room(size)?;
        self.columns.write(self.output.batch.output(), bytes, &self.splitter.cells);
        self.output.batch.commit(self.next);
        Ok(())
    }

    /// Ends a row at the line on which a quote opened, if that quote seems to have swallowed other rows.
    #[cold]
    fn reconsider(&mut self, bytes: &[u8], mut row: Row) -> Row {
        let bare_quotes = self.splitter.delimiter == b'\t';
        if let Some(cut) = row.suspect_break.filter(|&cut| self.swallows_rows(bytes, &row, cut)) {
            let (breaks, taken) = (count_line_ends(&bytes[..cut]), cut + first_line(&bytes[cut..]).1);
            row = Row { fault: Some(QuoteFault::Unclosed), breaks, length: cut, taken, ..row };
        }
        if bare_quotes && row.fault.is_some() && row.breaks == 0 {
            return self.splitter.split_literally(&bytes[..row.taken]);
        }
        row
    }

    fn swallows_rows(&self, bytes: &[u8], row: &Row, cut: usize) -> bool {
        let delimiter = self.splitter.delimiter;
        let opens_a_cell = |quote: usize| [delimiter, b'\n', b'\r'].contains(&bytes[quote - 1]);
        // Tab-separated files often know no quoting, so there even a sound pair of quotes is in doubt.
        let starts_as_a_row = || delimiter == b'\t' && self.columns.named() > 1 && self.is_row(&bytes[..cut]);
        match row.fault {
            Some(QuoteFault::Stray(quote)) if opens_a_cell(quote) => true,
            None if self.columns.fits(row) => starts_as_a_row() && self.are_rows(&bytes[cut..row.length]),
            _ => starts_as_a_row() || self.are_rows(&bytes[cut..row.length]),
        }
    }

    fn is_row(&self, line: &[u8]) -> bool {
        self.columns.has_room_for(memchr_iter(self.splitter.delimiter, line).count() + 1)
    }

    /// Whether most of the first lines have a row's number of cells.
    fn are_rows(&self, mut bytes: &[u8]) -> bool {
        let lines = iter::from_fn(|| {
            let (length, taken) = first_line(bytes);
            bytes.split_off(..taken).filter(|_| taken > 0).map(|line| &line[..length])
        });
        let witnesses = lines.filter(|line| !line.is_empty()).take(WITNESSES);
        witnesses.map(|line| if self.is_row(line) { 1 } else { -1 }).sum::<i32>() > 0
    }

    /// A row has reached the most that is held: either a quote was never closed, or it is skipped.
    #[cold]
    fn overflow(&mut self, bytes: &[u8]) -> Result<usize, usize> {
        if let Some(row) = self.splitter.open_row().filter(|_| self.dropped == 0 && self.columns.named() > 1)
            && row.suspect_break.is_some_and(|cut| self.are_rows(&bytes[cut..]))
        {
            self.splitter.reset();
            return self.read(bytes, Row { fault: Some(QuoteFault::Unclosed), length: bytes.len(), ..row });
        }
        let forgotten = self.splitter.forget();
        self.dropped += forgotten as u64;
        Ok(forgotten)
    }

    fn end_long_row(&mut self, row: Row) -> usize {
        let size = self.dropped + row.length as u64;
        let rejection = match row.fault {
            Some(fault) if row.breaks > 0 => Rejection { size: Some(size), ..fault.rejection("the row") },
            _ => self.limit.exceeded("a row", size),
        };
        self.output.reject(rejection.at(self.next));
        self.next.offset += std::mem::take(&mut self.dropped);
        self.pass(&row);
        row.taken
    }

    #[cold]
    fn misfit(&mut self, text: &[u8], row: &Row) {
        if let Some(fault) = row.fault {
            return self.reject(fault.rejection("the row"), text);
        }
        if text.trim_ascii().is_empty() {
            return self.output.batch.skip();
        }
        let (cells, columns) = (row.cells, self.columns.named());
        let fix = match cells > columns {
            true => "put quotes around a cell that holds the delimiter",
            false => "give it a cell for each, even if empty",
        };
        let count = |number: usize, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        let (cells, columns) = (count(cells, "cell"), count(columns, "column"));
        let message = format!("the row has {cells} and the table has {columns}; {fix}");
        self.reject(Rejection::new(Cause::Malformed, message), text);
    }

    fn reject(&mut self, rejection: Rejection, text: &[u8]) {
        self.output.reject(rejection.at(self.next).with_data(Bytes::copy_from_slice(text)));
    }

    #[inline]
    fn pass(&mut self, row: &Row) {
        self.next.line += row.breaks + 1;
        self.next.offset += row.taken as u64;
    }
}

impl QuoteFault {
    pub(super) fn rejection(self, what: &str) -> Rejection {
        let problem = match self {
            Self::Unclosed => "a quote that is not closed",
            Self::Stray(_) => "text after a closing quote",
        };
        let fix = "put quotes around the whole cell, and double those inside it";
        Rejection::new(Cause::Malformed, format!("{what} has {problem}; {fix}"))
    }
}
