//! Cutting a stream of bytes into frames, for graphs of one's own.

mod cutter;
mod delimiter;
mod json;
mod length_field;
mod spans;

use std::mem;

use bytes::{Buf, Bytes};
pub(crate) use cutter::{Cutter, Piece, RecordRule};
pub use delimiter::Delimiter;
pub use json::JsonObjects;
pub use length_field::LengthField;
use sluicebox_engine::Flow;
use sluicebox_record::{Cause, Rejection};

use crate::reader::{self, Input, Reader, Step};

/// A way to cut bytes into frames of a limited size, wherever the chunks happen to end.
///
/// Its flows emit each frame as it becomes whole, backpressure while they hold one, and complete
/// when upstream has. Malformed input fails them with a [`Rejection`], after the frames before it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Framing<Rule> {
    rule: Rule,
    max_size: usize,
    allow_truncation: bool,
}

impl<R: Rule> Framing<R> {
    fn new(rule: R, max_size: usize) -> Self {
        Self { rule, max_size, allow_truncation: false }
    }

    /// The flow of frames. One above the limit is a [`Rejection`] under the flow's
    /// [`Supervision`](sluicebox_engine::Supervision), so resuming skips and counts it.
    pub fn flow(self) -> Flow<Bytes, Bytes> {
        self.flow_with_rejections().try_map(|frame| frame)
    }

    /// The flow of frames, with an `Err` in place of each that is above the limit. That comes as soon
    /// as the limit is passed, and the frame is skipped without being held in memory.
    pub fn flow_with_rejections(self) -> Flow<Bytes, Result<Bytes, Rejection>> {
        let frames = Frames { framing: self, offset: 0, start: 0, skipping: false };
        reader::flow(R::NAME, &crate::unlimited_memory(), || frames)
    }
}

/// Finds where frames end. It is shown a frame from its start again and again, each time with more.
pub trait Rule: Clone + Send + Sync + 'static {
    const NAME: &'static str;

    /// An error says what is wrong with the first byte.
    fn scan(&mut self, bytes: &[u8]) -> Result<Scan, &'static str>;

    /// The first `length` bytes of the unfinished frame will not be shown again.
    fn discard(&mut self, length: usize);
}

pub enum Scan {
    /// This many bytes belong to no frame.
    Gap(usize),
    /// A frame ends after `length` bytes, and `trailer` more close it.
    End { length: usize, trailer: usize },
    /// The first `seen` bytes are part of a frame of `at_least` bytes.
    Partial { seen: usize, at_least: usize },
}

#[derive(Clone)]
struct Frames<R> {
    framing: Framing<R>,
    /// Where in the stream the input starts, and the current frame did.
    offset: u64,
    start: u64,
    /// Whether the current frame has been reported as too long.
    skipping: bool,
}

type Frame = Result<Bytes, Rejection>;

impl<R: Rule> Frames<R> {
    /// Takes a whole frame. Gives nothing for the end of one that is being skipped.
    fn cut(&mut self, input: &mut Input, length: usize, trailer: usize) -> Option<Frame> {
        let frame = if length > self.framing.max_size {
            Err(self.too_long())
        } else {
            Ok(input.bytes.slice(..length))
        };
        self.consume(input, length + trailer);
        self.start = self.offset;
        (!mem::take(&mut self.skipping)).then_some(frame)
    }

    fn unfinished(
        &mut self,
        input: &mut Input,
        seen: usize,
        at_least: usize,
    ) -> Result<Step<Frame>, Rejection> {
        if self.skipping {
            self.consume(input, seen);
            self.framing.rule.discard(seen);
            return Ok(Step::NeedInput);
        }
        if at_least > self.framing.max_size {
            self.skipping = true;
            return Ok(Step::Emit(Err(self.too_long())));
        }
        if !input.ended {
            return Ok(Step::NeedInput);
        }
        if !self.framing.allow_truncation {
            return Err(self.malformed("the input ends inside it"));
        }
        Ok(self.cut(input, input.bytes.len(), 0).map_or(Step::NeedInput, Step::Emit))
    }

    fn consume(&mut self, input: &mut Input, length: usize) {
        input.bytes.advance(length);
        self.offset += length as u64;
    }

    fn too_long(&self) -> Rejection {
        let message = format!("the frame at byte {} exceeds {} bytes", self.start, self.framing.max_size);
        Rejection::new(Cause::RecordTooLarge, message)
    }

    fn malformed(&self, why: &str) -> Rejection {
        Rejection::new(Cause::Corrupt, format!("the frame at byte {} is malformed: {why}", self.start))
    }
}

impl<R: Rule> Reader for Frames<R> {
    type Out = Frame;

    fn step(&mut self, input: &mut Input) -> Result<Step<Frame>, Rejection> {
        while !input.bytes.is_empty() {
            match self.framing.rule.scan(&input.bytes).map_err(|why| self.malformed(why))? {
                Scan::Gap(length) => drop(self.cut(input, 0, length)),
                Scan::End { length, trailer } => {
                    if let Some(frame) = self.cut(input, length, trailer) {
                        return Ok(Step::Emit(frame));
                    }
                }
                Scan::Partial { seen, at_least } => return self.unfinished(input, seen, at_least),
            }
        }
        Ok(Step::NeedInput)
    }
}
