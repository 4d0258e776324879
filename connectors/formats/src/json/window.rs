//! The input from some offset on, in one piece. Only what spans two chunks is copied.

use std::mem;
use std::ops::Range;

use bytes::Bytes;
use sluicebox_record::BatchBuilder;

use crate::reader::{Input, Step};

/// How much more is shown at a time, which bounds a step's work.
const STRIDE: usize = BatchBuilder::BYTES;
/// The least that is copied to complete a value. Most need no more.
const SMALLEST_PIECE: usize = 1 << 10;
/// A copy up to this size needs no reservation.
const FREE: usize = 16 << 10;

/// Offsets count from the start of the object.
#[derive(Default)]
pub(super) struct Window {
    chunk: Bytes,
    chunk_start: u64,
    /// The window ends after this much of the chunk.
    shown: usize,
    /// Empty, or all from `joined_start` to the window's end.
    joined: Vec<u8>,
    joined_start: u64,
    allowed: usize,
    /// Whether the window reaches the end of the input.
    pub(super) ended: bool,
}

impl Window {
    #[inline]
    pub(super) fn from(&self, offset: u64) -> &[u8] {
        match offset.checked_sub(self.chunk_start) {
            Some(within) => &self.chunk[within as usize..self.shown],
            None => &self.joined[(offset - self.joined_start) as usize..],
        }
    }

    #[inline]
    pub(super) fn get(&self, range: &Range<u64>) -> &[u8] {
        &self.from(range.start)[..(range.end - range.start) as usize]
    }

    /// Whether it can be extended without more input.
    pub(super) fn has_more(&self) -> bool {
        self.shown < self.chunk.len()
    }

    /// The rest of the chunk, if `offset` is in it.
    pub(super) fn share(&self, offset: u64) -> Option<Bytes> {
        Some(self.chunk.slice(offset.checked_sub(self.chunk_start)? as usize..))
    }

    /// Gives `range` away. Nothing before its end may be asked for again.
    pub(super) fn take(&mut self, range: &Range<u64>) -> Vec<u8> {
        let length = (range.end - range.start) as usize;
        if range.start >= self.chunk_start || length <= FREE.max(self.from(range.end).len()) {
            return self.get(range).to_vec();
        }
        let rest = self.joined.split_off((range.end - self.joined_start) as usize);
        let mut taken = mem::replace(&mut self.joined, rest);
        taken.drain(..taken.len() - length);
        self.joined_start = range.end;
        taken
    }

    /// Nothing before `offset` will be asked for again.
    #[inline]
    pub(super) fn release(&mut self, offset: u64) {
        if !self.joined.is_empty() && offset >= self.chunk_start {
            self.joined.clear();
            self.shown = self.chunk.len().min(self.shown + STRIDE);
        }
    }

    /// Shows more and keeps all from `keep` on, or gives the step that must come first. `most` is the
    /// most that is likely to be kept.
    pub(super) fn extend<T>(&mut self, input: &mut Input, keep: u64, most: usize) -> Result<(), Step<T>> {
        self.forget_before(keep);
        if !self.has_more() {
            if input.ended && input.bytes.is_empty() {
                self.ended = true;
                return Ok(());
            }
            self.leave_chunk(keep, most)?;
            if input.bytes.is_empty() {
                return Err(Step::NeedInput);
            }
            self.chunk = mem::take(&mut input.bytes);
        }
        let wanted = if self.joined.is_empty() { STRIDE } else { self.joined.len() / 2 };
        let piece = wanted.clamp(SMALLEST_PIECE, STRIDE).min(self.chunk.len() - self.shown);
        if !self.joined.is_empty() {
            self.join(self.shown..self.shown + piece, most)?;
        }
        self.shown += piece;
        Ok(())
    }

    fn forget_before(&mut self, keep: u64) {
        let stale = keep.saturating_sub(self.joined_start) as usize;
        if keep >= self.chunk_start {
            self.joined.clear();
        } else if stale > self.joined.len() / 8 {
            // Waiting for a fair share keeps the time spent on moving bytes linear.
            self.joined.drain(..stale);
            self.joined_start = keep;
        }
    }

    fn leave_chunk<T>(&mut self, keep: u64, most: usize) -> Result<(), Step<T>> {
        if let Some(within) = keep.checked_sub(self.chunk_start) {
            self.join(within as usize..self.shown, most)?;
            self.joined_start = keep;
        }
        self.chunk_start += mem::take(&mut self.shown) as u64;
        self.chunk = Bytes::new();
        Ok(())
    }

    fn join<T>(&mut self, piece: Range<usize>, most: usize) -> Result<(), Step<T>> {
        let needed = self.joined.len() + piece.len();
        if needed > self.allowed.max(FREE) {
            self.allowed = (2 * needed).min(most).max(needed + needed / 8);
            return Err(Step::NeedMemory(self.allowed, "a long JSON value"));
        }
        if needed > self.joined.capacity() {
            self.joined.reserve_exact((2 * needed).min(self.allowed.max(FREE)) - self.joined.len());
        }
        self.joined.extend_from_slice(&self.chunk[piece]);
        Ok(())
    }
}
