//! Line framing.

use std::mem;

use bytes::{Buf, Bytes};
use memchr::{memchr, memchr_iter};
use sluicebox_engine::Flow;
use sluicebox_record::{Account, BatchBuilder, Decoded, Position, RecordBatch, Rejection, Span};

use super::UTF8_BOM as BOM;
use crate::reader::{self, Input, Limit, Reader, Step};

/// Keeps the offsets within a batch far from overflow.
const MAX_BATCH_BYTES: usize = 1 << 20;
/// An unfinished line up to this size needs no reservation of its own.
const FREE_CARRY: usize = 16 << 10;

/// Splits bytes into lines, which pass byte for byte, less `\n` or `\r\n` and a leading BOM.
///
/// Empty lines are skipped and counted. A line above `max_size`, or above half of `memory`'s pool,
/// becomes a rejection and reading goes on. If upstream fails with a [`Rejection`], that becomes
/// the last element, positioned at the first line that was not emitted; no part of that line is.
pub fn lines(max_size: usize, memory: &Account) -> Flow<Bytes, Decoded> {
    let limit = Limit::new(max_size, memory);
    reader::flow("lines", memory, move || Lines::new(limit))
}

pub(crate) struct Lines {
    limit: Limit,
    /// Where the first line that is not emitted yet starts.
    next: Position,
    past_bom: bool,
    /// The start of a line that spans chunks; emptied once that is known to be too long.
    carry: Vec<u8>,
    carry_allowed: usize,
    /// The length of that line so far.
    carried: u64,
    ends_in_cr: bool,
}

impl Reader for Lines {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        if !self.past_bom {
            if input.lacks(BOM.len()) && BOM.starts_with(&input.bytes) {
                return Ok(Step::NeedInput);
            }
            if input.bytes.starts_with(BOM) {
                input.bytes.advance(BOM.len());
                self.next.offset = BOM.len() as u64;
            }
            self.past_bom = true;
        }
        if self.carried == 0
            && let Some(batch) = self.whole_lines(&mut input.bytes)
        {
            return Ok(Step::Emit(Ok(batch)));
        }
        Ok(self.one_line(input))
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        Ok(Err(rejection.at(self.next)))
    }
}

impl Lines {
    pub(crate) fn new(limit: Limit) -> Self {
        Self {
            limit,
            next: Position::START,
            past_bom: false,
            carry: Vec::new(),
            carry_allowed: FREE_CARRY,
            carried: 0,
            ends_in_cr: false,
        }
    }

    /// The hot path: the lines that lie wholly in `bytes`, up to the first that is too long.
    fn whole_lines(&mut self, bytes: &mut Bytes) -> Option<RecordBatch> {
        let window = &bytes[..bytes.len().min(MAX_BATCH_BYTES)];
        let mut spans = Vec::with_capacity((window.len() / 256).min(BatchBuilder::RECORDS));
        let (mut start, mut line) = (0, 0);
        for newline in memchr_iter(b'\n', window) {
            let end = newline - usize::from(window[start..newline].ends_with(b"\r"));
            if end - start > self.limit.bytes() || spans.len() == BatchBuilder::RECORDS {
                break;
            }
            if end > start {
                spans.push(Span { start: start as u32, end: end as u32, line, offset: start as u32 });
            }
            (start, line) = (newline + 1, line + 1);
        }
        (line > 0).then(|| {
            let origin = self.pass(line.into(), start as u64);
            let skipped = u64::from(line) - spans.len() as u64;
            RecordBatch::new(bytes.split_to(start), spans, origin, skipped)
        })
    }

    /// A line that spans chunks, is too long, or ends the input.
    fn one_line(&mut self, input: &mut Input) -> Step<Decoded> {
        let newline = memchr(b'\n', &input.bytes);
        let piece = &input.bytes[..newline.unwrap_or(input.bytes.len())];
        let length = self.carried + piece.len() as u64;
        // One more byte may be the `\r` of the line's end.
        if length > self.limit.bytes() as u64 + 1 {
            self.carry = Vec::new();
        } else if length > self.carry_allowed as u64 {
            self.carry_allowed = (length as usize).next_power_of_two().min(self.limit.bytes() + 1);
            return Step::NeedMemory(self.carry_allowed, "a long line");
        } else {
            self.carry.extend_from_slice(piece);
        }
        self.carried = length;
        self.ends_in_cr = piece.last().map_or(self.ends_in_cr, |&last| last == b'\r');
        let terminator = usize::from(newline.is_some());
        input.bytes.advance(piece.len() + terminator);
        if newline.is_some() || (input.ended && length > 0) {
            Step::Emit(self.finish_line(terminator as u64))
        } else {
            Step::NeedInput
        }
    }

    fn finish_line(&mut self, terminator: u64) -> Decoded {
        let (carry, carried) = (mem::take(&mut self.carry), mem::take(&mut self.carried));
        let size = carried - u64::from(mem::take(&mut self.ends_in_cr));
        let origin = self.pass(1, carried + terminator);
        if size > self.limit.bytes() as u64 {
            return Err(self.limit.exceeded("a line", size).at(origin));
        }
        let spans =
            Vec::from_iter((size > 0).then_some(Span { start: 0, end: size as u32, line: 0, offset: 0 }));
        Ok(RecordBatch::new(carry.into_boxed_slice().into(), spans, origin, u64::from(size == 0)))
    }

    /// Moves past lines that are done with, and returns where they started.
    fn pass(&mut self, lines: u64, bytes: u64) -> Position {
        let after = Position { line: self.next.line + lines, offset: self.next.offset + bytes };
        mem::replace(&mut self.next, after)
    }
}
