//! Records that are written anew, and the rejection that follows them.

use sluicebox_record::{BatchBuilder, Decoded, Rejection};

/// So much output needs no reservation.
const FREE: usize = 32 << 10;
/// A full batch, and the record that fills it.
const USUAL: usize = BatchBuilder::BYTES * 9 / 8;

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) batch: BatchBuilder,
    rejection: Option<Rejection>,
    granted: usize,
}

impl Output {
    /// Makes room for `size` more bytes, or gives the memory to ask for first.
    #[inline]
    pub(crate) fn make_room(&mut self, size: usize) -> Result<(), usize> {
        let buffer = self.batch.output();
        let needed = buffer.len() + size;
        if needed > self.granted.max(FREE) {
            self.granted = USUAL.max(needed * 5 / 4);
            // The builder keeps its buffer while a copy waits downstream.
            return Err(self.granted + USUAL);
        }
        if needed > buffer.capacity() && self.granted > 0 {
            buffer.reserve(USUAL.max(needed) - buffer.len());
        }
        Ok(())
    }

    /// Puts `rejection` after the records so far. Nothing may be added until it has been taken.
    pub(crate) fn reject(&mut self, rejection: Rejection) {
        debug_assert!(self.rejection.is_none());
        self.rejection = Some(rejection);
    }

    #[inline]
    pub(crate) fn is_due(&self) -> bool {
        self.rejection.is_some() || self.batch.is_full()
    }

    pub(crate) fn take(&mut self) -> Option<Decoded> {
        self.batch.take().map(Ok).or_else(|| self.rejection.take().map(Err))
    }
}
