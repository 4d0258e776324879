//! All that comes before a table's first row.

use bytes::Buf;
use sluicebox_record::{MIB, Position, Rejection};

use super::CsvOptions;
use super::layout::{self, Layout, Sample, unclear};
use super::split::first_line;
use crate::reader::{Input, Output};
use crate::text::{UTF8_BOM, count_line_ends, unmarked_utf16};

/// The first of these that holds enough rows decides the layout, however the bytes arrive.
const SAMPLES: [usize; 3] = [8 << 10, 64 << 10, MIB];
/// Enough for a byte order mark and Excel's `sep=` line.
const PREFIX: usize = 256;

pub(super) struct Start {
    options: CsvOptions,
    pub(super) next: Position,
    pub(super) output: Output,
    past_prefix: bool,
    /// How many of the samples have proved too small.
    attempts: usize,
}

impl Start {
    pub(super) fn new(options: CsvOptions) -> Self {
        Self { options, next: Position::START, output: Output::default(), past_prefix: false, attempts: 0 }
    }

    /// Takes all up to the first row out of `window`, and gives the layout, once that is known.
    pub(super) fn scan(&mut self, window: &mut Input) -> Result<Option<Layout>, Rejection> {
        if !self.past_prefix {
            if window.lacks(PREFIX) {
                return Ok(None);
            }
            self.skip_prefix(window)?;
        }
        if !self.reach_header_line(window)? {
            return Ok(None);
        }
        while let Some(&size) = SAMPLES.get(self.attempts).filter(|&&size| !window.lacks(size + 1)) {
            let ended = window.bytes.len() <= size;
            let bytes = &window.bytes[..size.min(window.bytes.len())];
            match layout::find(&Sample { bytes, ended, is_last: ended || size == MIB }, &self.options)? {
                None => self.attempts += 1,
                Some(layout) => {
                    self.skip(window, layout.header);
                    self.pass(window, layout.body - layout.header);
                    return Ok(Some(layout));
                }
            }
        }
        Ok(None)
    }

    fn skip_prefix(&mut self, window: &mut Input) -> Result<(), Rejection> {
        self.past_prefix = true;
        let head = window.bytes.slice(..window.bytes.len().min(PREFIX));
        let text = head.strip_prefix(UTF8_BOM).unwrap_or(&head);
        self.pass(window, head.len() - text.len());
        let visible = text.trim_ascii_start();
        if visible[..first_line(visible).0].contains(&0) && self.options.columns.is_none() {
            return Err(unmarked_utf16());
        }
        let (length, taken) = first_line(text);
        if let Some(delimiter) =
            announced_delimiter(&text[..length]).filter(|_| head.len() < PREFIX || taken < text.len())
        {
            self.options.delimiter.get_or_insert(delimiter);
            self.skip(window, taken);
        }
        Ok(())
    }

    /// Skips the lines above `header_line`, and says whether all of them have come.
    fn reach_header_line(&mut self, window: &mut Input) -> Result<bool, Rejection> {
        while self.options.header_line.is_some_and(|line| self.next.line < line) {
            let (length, taken) = first_line(&window.bytes);
            if taken == window.bytes.len() {
                if window.ended {
                    let lacking = unclear("the object ends before `header_line`; correct that");
                    return Err(lacking.at(Position::START));
                }
                // The line's end may be half of a CRLF.
                self.pass(window, length);
                return Ok(false);
            }
            self.skip(window, taken);
        }
        Ok(true)
    }

    fn skip(&mut self, window: &mut Input, length: usize) {
        for _ in 0..self.pass(window, length) {
            self.output.batch.skip();
        }
    }

    /// Moves past `length` bytes, and gives the number of lines that end in them.
    fn pass(&mut self, window: &mut Input, length: usize) -> u64 {
        let lines = count_line_ends(&window.bytes[..length]);
        self.next = Position { line: self.next.line + lines, offset: self.next.offset + length as u64 };
        window.bytes.advance(length);
        lines
    }
}

/// The delimiter in Excel's line `sep=;`, which may have been saved again in quotes or padded.
fn announced_delimiter(line: &[u8]) -> Option<u8> {
    let (word, rest) = line.strip_prefix(b"\"").unwrap_or(line).split_at_checked(4)?;
    let (&delimiter, padding) = rest.split_first()?;
    let is_padding = padding.iter().all(|byte| [delimiter, b'"', b' '].contains(byte));
    (word.eq_ignore_ascii_case(b"sep=") && is_padding && delimiter.is_ascii() && delimiter != b'"')
        .then_some(delimiter)
}
