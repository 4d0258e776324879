//! Applying a [`Rule`] to an object: positions, the size limit, and the object's end.

use std::mem;
use std::ops::Range;

use bytes::Bytes;
use sluicebox_record::{Cause, Position, Rejection};

use super::{Rule, Scan};
use crate::reader::Limit;
use crate::text::UTF8_BOM;

/// A rule whose frames are an object's records.
pub(crate) trait RecordRule: Rule {
    /// What a message calls a record.
    const WHAT: &'static str;
    /// Whether an empty frame is a record, rather than skipped.
    const KEEPS_EMPTY: bool = false;

    /// What `rest`, at the object's end, is: a gap or a frame. An error says what is missing.
    fn finish(&mut self, rest: &[u8]) -> Result<Scan, &'static str>;

    /// How many of the current frame's first bytes are no part of its record.
    fn header(&self) -> usize {
        0
    }

    /// How far `bytes` move the line of the position. Without lines, each frame moves it by one.
    fn lines(&self, _bytes: &[u8], end_a_frame: bool) -> u64 {
        end_a_frame.into()
    }

    /// How many things count as skipped in a gap.
    fn skipped(&mut self, _gap: &[u8]) -> u64 {
        0
    }
}

pub(crate) enum Piece {
    Record(Range<usize>, Position),
    /// Bytes that give nothing, and how many things in them count as skipped.
    Nothing(u64),
    Rejected(Box<Rejection>),
}

#[derive(Clone)]
pub(crate) struct Cutter<R> {
    rule: R,
    limit: Limit,
    may_have_bom: bool,
    /// Where the bytes that are shown next start, and where their frame did.
    next: Position,
    start: Position,
    /// How much of a frame that is too long has been let go.
    dropped: u64,
}

impl<R: RecordRule> Cutter<R> {
    pub(crate) fn binary(rule: R, limit: Limit) -> Self {
        Self { rule, limit, may_have_bom: false, next: Position::START, start: Position::START, dropped: 0 }
    }

    pub(crate) fn text(rule: R, limit: Limit) -> Self {
        Self { may_have_bom: true, ..Self::binary(rule, limit) }
    }

    /// Where the first frame that is not whole yet starts.
    pub(crate) fn position(&self) -> Position {
        self.start
    }

    /// The first piece of `bytes` and how many of them it takes, unless more have to come first.
    #[inline]
    pub(crate) fn cut(&mut self, bytes: &[u8], ended: bool) -> Result<Option<(Piece, usize)>, Rejection> {
        if bytes.is_empty() && self.dropped == 0 {
            return Ok(None);
        }
        if self.may_have_bom {
            if bytes.len() < UTF8_BOM.len() && UTF8_BOM.starts_with(bytes) && !ended {
                return Ok(None);
            }
            if mem::take(&mut self.may_have_bom) && bytes.starts_with(UTF8_BOM) {
                self.pass(UTF8_BOM, false);
                return Ok(Some((Piece::Nothing(0), UTF8_BOM.len())));
            }
        }
        let mut scan = self.rule.scan(bytes).map_err(|why| self.corrupt(why))?;
        if let Scan::Partial { seen, at_least } = scan {
            let is_too_long = self.dropped > 0 || at_least > self.limit.bytes() + self.rule.header();
            if is_too_long && seen > 0 {
                self.rule.discard(seen);
                self.dropped += seen as u64;
                self.pass(&bytes[..seen], false);
                return Ok(Some((Piece::Nothing(0), seen)));
            }
            if !ended {
                return Ok(None);
            }
            match self.rule.finish(bytes) {
                Ok(last) => scan = last,
                Err(missing) => return Ok(Some((self.unfinished(bytes, missing), bytes.len()))),
            }
        }
        Ok(match scan {
            Scan::End { length, trailer } => {
                Some((self.frame(&bytes[..length + trailer], length), length + trailer))
            }
            Scan::Gap(length) => {
                self.pass(&bytes[..length], false);
                Some((Piece::Nothing(self.rule.skipped(&bytes[..length])), length))
            }
            Scan::Partial { .. } => None,
        })
    }

    #[inline]
    fn frame(&mut self, bytes: &[u8], length: usize) -> Piece {
        let (start, header) = (self.start, self.rule.header());
        let size = mem::take(&mut self.dropped) + length as u64 - header as u64;
        self.pass(bytes, true);
        match size {
            0 if !R::KEEPS_EMPTY => Piece::Nothing(1),
            _ if size <= self.limit.bytes() as u64 => Piece::Record(header..length, start),
            _ => Piece::Rejected(self.limit.exceeded(R::WHAT, size).at(start).into()),
        }
    }

    fn unfinished(&mut self, bytes: &[u8], missing: &str) -> Piece {
        let mut rejection = Rejection::new(Cause::Malformed, missing).at(self.start);
        let (dropped, length) = (mem::take(&mut self.dropped), bytes.len() as u64);
        rejection.size = Some(dropped + length);
        rejection.data = (dropped == 0).then(|| Bytes::copy_from_slice(bytes));
        self.pass(bytes, true);
        Piece::Rejected(rejection.into())
    }

    #[inline]
    fn pass(&mut self, bytes: &[u8], end_a_frame: bool) {
        self.next.line += self.rule.lines(bytes, end_a_frame);
        self.next.offset += bytes.len() as u64;
        if self.dropped == 0 {
            self.start = self.next;
        }
    }

    fn corrupt(&self, why: &str) -> Rejection {
        Rejection::new(Cause::Corrupt, format!("{} is malformed: {why}; check `format`", R::WHAT))
    }
}
