//! The place that reading has reached, and the places that it may have to go back to.

use memchr::{memchr, memchr_iter, memrchr};
use sluicebox_record::Position;

use super::window::Window;
use crate::reader::{Input, Step};

/// How far ahead a decision may look.
pub(super) const LOOKAHEAD: usize = 64 << 10;
/// How far back the input is kept, at least.
pub(super) const SHORT_REACH: usize = 2 * LOOKAHEAD;

/// Nothing can be decided before more input is in the window. The same call is then made again.
pub(super) struct Hungry;

/// A place behind. Whether it is still in the window follows from distances alone, not from chunks.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) position: Position,
    pub(super) held: bool,
}

impl Mark {
    fn at(position: Position) -> Self {
        Self { position, held: true }
    }
}

pub(super) struct Source {
    pub(super) window: Window,
    pub(super) at: Position,
    /// The offset at which the current line starts.
    pub(super) line_start: u64,
    /// The indentation of the line on which the top-level value starts.
    pub(super) margin: u64,
    /// Where a rejection would start: all before it is dealt with.
    start: Mark,
    /// The top-level value's first line break.
    first_break: Option<Mark>,
    /// How far back marks are held.
    reach: usize,
}

impl Source {
    pub(super) fn new() -> Self {
        Self {
            window: Window::default(),
            at: Position::START,
            line_start: 0,
            margin: 0,
            start: Mark::at(Position::START),
            first_break: None,
            reach: SHORT_REACH,
        }
    }

    #[inline]
    pub(super) fn rest(&self) -> &[u8] {
        self.window.from(self.at.offset)
    }

    /// The next byte, unless the input has ended.
    #[inline]
    pub(super) fn peek(&self) -> Result<Option<u8>, Hungry> {
        match self.rest().first() {
            None if !self.window.ended => Err(Hungry),
            first => Ok(first.copied()),
        }
    }

    /// Moves over bytes that hold no line break.
    #[inline]
    pub(super) fn advance(&mut self, length: usize) {
        self.at.offset += length as u64;
    }

    /// Moves over any bytes.
    pub(super) fn advance_lines(&mut self, length: usize) {
        let (passed, from) = (&self.window.from(self.at.offset)[..length], self.at);
        if let (Some(first), Some(last)) = (memchr(b'\n', passed), memrchr(b'\n', passed)) {
            self.first_break.get_or_insert(Mark::at(Position { offset: from.offset + first as u64, ..from }));
            self.at.line += memchr_iter(b'\n', passed).count() as u64;
            self.line_start = from.offset + last as u64 + 1;
        }
        self.advance(length);
    }

    /// Moves over the line break that comes next.
    #[inline]
    pub(super) fn next_line(&mut self) {
        self.at = Position { line: self.at.line + 1, offset: self.at.offset + 1 };
        self.line_start = self.at.offset;
    }

    pub(super) fn rewind(&mut self, to: Position) {
        self.settle();
        self.at = to;
    }

    #[inline]
    pub(super) fn is_indented(&self) -> bool {
        self.at.offset - self.line_start > self.margin
    }

    /// All so far is dealt with, and a top-level value may start here.
    #[inline]
    pub(super) fn start_afresh(&mut self, reach: usize) {
        (self.start, self.first_break, self.reach) = (Mark::at(self.at), None, reach);
        self.window.release(self.at.offset);
    }

    /// All so far is dealt with, inside a top-level value.
    #[inline]
    pub(super) fn move_start(&mut self) {
        self.start = Mark::at(self.at);
        if !self.first_break.is_some_and(|mark| mark.held) {
            self.window.release(self.at.offset);
        }
    }

    /// The top-level value's first line can no longer turn out to be a bad line of its own.
    #[inline]
    pub(super) fn release_first_break(&mut self) {
        if let Some(mark) = &mut self.first_break {
            mark.held = false;
        }
    }

    #[inline]
    pub(super) fn set_reach(&mut self, reach: usize) {
        self.settle();
        self.reach = reach;
    }

    pub(super) fn start(&self) -> Mark {
        self.settled(self.start)
    }

    #[inline]
    pub(super) fn first_break(&self) -> Option<Mark> {
        self.first_break.map(|mark| self.settled(mark))
    }

    #[inline]
    pub(super) fn reaches(&self, offset: u64) -> bool {
        self.at.offset.saturating_sub(offset) <= self.reach as u64
    }

    /// Shows more input, and keeps the marks and the `value` being read as long as they are in reach.
    pub(super) fn extend<T>(&mut self, input: &mut Input, value: Option<Position>) -> Result<(), Step<T>> {
        let marks = [Some(self.start), self.first_break, value.map(Mark::at)].into_iter().flatten();
        let held = marks.filter(|&mark| self.settled(mark).held).map(|mark| mark.position.offset);
        self.window.extend(input, held.fold(self.at.offset, u64::min), self.reach + LOOKAHEAD)
    }

    #[inline]
    fn settle(&mut self) {
        (self.start, self.first_break) = (self.settled(self.start), self.first_break());
    }

    #[inline]
    fn settled(&self, mark: Mark) -> Mark {
        Mark { held: mark.held && self.reaches(mark.position.offset), ..mark }
    }
}
