//! gzip on sirocco, which inflates logs about twice as fast as zlib-rs.

use std::io;

use compression_core::util::{PartialBuffer, WriteBuffer};
use sirocco::{Format, inflate};

use super::decoders::{Decoder, Progress};

/// The window starts small, because many members are.
const FIRST_WINDOW: usize = 16 << 10;
pub(super) const WINDOW: usize = 256 << 10;

pub(super) struct Gzip {
    decoder: inflate::Decoder,
    /// Recent output, which later data refers to.
    window: Vec<u8>,
    /// How much of the window is inflated, and how much of that has been passed on.
    filled: usize,
    passed: usize,
    end: Option<Result<(), inflate::Error>>,
}

impl Gzip {
    pub(super) fn new(format: Format) -> Self {
        Self {
            decoder: inflate::Decoder::new(format),
            window: vec![0; FIRST_WINDOW],
            filled: 0,
            passed: 0,
            end: None,
        }
    }

    fn inflate(&mut self, input: &mut PartialBuffer<&[u8]>) {
        if self.filled == WINDOW {
            self.filled -= self.decoder.make_room(&mut self.window);
            self.passed = self.filled;
        } else if self.filled == self.window.len() {
            self.window.resize((4 * self.filled).min(WINDOW), 0);
        }
        let (read, written) = (self.decoder.total_in(), self.decoder.total_out());
        let step = self.decoder.decompress(input.unwritten(), &mut self.window, false);
        self.end = step.map(|progress| progress.done.then_some(())).transpose();
        // The totals also cover a step that failed half-way.
        input.advance((self.decoder.total_in().saturating_sub(read) as usize).min(input.unwritten().len()));
        self.filled += (self.decoder.total_out() - written) as usize;
    }
}

impl Decoder for Gzip {
    fn decode(
        &mut self,
        input: &mut PartialBuffer<&[u8]>,
        output: &mut WriteBuffer<'_>,
    ) -> io::Result<Progress> {
        if self.passed == self.filled && self.end.is_none() {
            self.inflate(input);
        }
        self.passed +=
            output.copy_unwritten_from(&mut PartialBuffer::new(&self.window[self.passed..self.filled]));
        match self.end.filter(|_| self.passed == self.filled) {
            Some(end) => end.map(|()| Progress::MemberEnded).map_err(io::Error::other),
            None => Ok(Progress::Unfinished),
        }
    }
}
