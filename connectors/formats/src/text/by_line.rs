//! Formats that look at one line at a time. A line ends in LF, CRLF or a lone CR.

use std::mem;

use bytes::Buf;
use memchr::memchr2;
use sluicebox_record::{BatchBuilder, Decoded, Position, Rejection};

use crate::framing::{Cutter, Piece, RecordRule, Rule, Scan};
use crate::reader::{Input, Limit, Output, Records, Scanner, Step};

/// Each call may add one rejection to the output.
pub(super) trait LineFormat: 'static {
    /// The most bytes that `line` can add to the output.
    fn room(&self, line: &[u8]) -> usize;

    fn read(&mut self, line: &[u8], position: Position, output: &mut Output);

    /// A line was too long to be held.
    fn too_long(&mut self, rejection: Rejection, output: &mut Output) {
        output.reject(rejection);
    }

    /// The object has ended. This may be called again.
    fn finish(&mut self, _: &mut Output) {}

    /// Where a record of several lines starts, while it is unfinished.
    fn unfinished(&self) -> Option<Position> {
        None
    }
}

pub(super) fn reader(format: impl LineFormat, limit: Limit) -> Records {
    ByLine { format, lines: Cutter::text(LineEnds::default(), limit), output: Output::default() }
        .into_reader()
}

struct ByLine<F> {
    format: F,
    lines: Cutter<LineEnds>,
    output: Output,
}

impl<F: LineFormat> Scanner for ByLine<F> {
    fn scan(&mut self, window: &mut Input) -> Result<Step<Decoded>, Rejection> {
        for _ in 0..2 * BatchBuilder::RECORDS {
            if self.output.is_due() {
                break;
            }
            let before = self.lines.clone();
            let Some((piece, taken)) = self.lines.cut(&window.bytes, window.ended)? else {
                if window.ended {
                    self.format.finish(&mut self.output);
                }
                return Ok(Step::NeedInput);
            };
            match piece {
                Piece::Record(range, position) => {
                    let line = &window.bytes[range];
                    if let Err(memory) = self.output.make_room(self.format.room(line)) {
                        self.lines = before;
                        return Ok(Step::NeedMemory(memory, "a long record"));
                    }
                    self.format.read(line, position, &mut self.output);
                }
                Piece::Rejected(rejection) => self.format.too_long(*rejection, &mut self.output),
                Piece::Nothing(_) => {}
            }
            window.bytes.advance(taken);
        }
        Ok(self.output.take().map_or(Step::Yield, Step::Emit))
    }

    fn flush(&mut self) -> Option<Decoded> {
        self.output.take()
    }

    fn position(&self) -> Position {
        self.format.unfinished().unwrap_or(self.lines.position())
    }
}

#[derive(Clone, Default)]
struct LineEnds {
    searched: usize,
}

impl Rule for LineEnds {
    const NAME: &'static str = "line_ends";

    #[inline]
    fn scan(&mut self, bytes: &[u8]) -> Result<Scan, &'static str> {
        let searched = mem::take(&mut self.searched);
        let length = memchr2(b'\n', b'\r', &bytes[searched..]).map_or(bytes.len(), |found| searched + found);
        Ok(match bytes[length..] {
            [] | [b'\r'] => {
                self.searched = length;
                Scan::Partial { seen: length, at_least: length }
            }
            [b'\r', b'\n', ..] => Scan::End { length, trailer: 2 },
            _ => Scan::End { length, trailer: 1 },
        })
    }

    fn discard(&mut self, length: usize) {
        self.searched -= length;
    }
}

impl RecordRule for LineEnds {
    const WHAT: &'static str = "a line";
    const KEEPS_EMPTY: bool = true;

    fn finish(&mut self, rest: &[u8]) -> Result<Scan, &'static str> {
        let length = mem::take(&mut self.searched);
        Ok(Scan::End { length, trailer: rest.len() - length })
    }
}
