//! A container file's blocks: finding each, unpacking it, and finding the next after damage.

use std::fmt::Display;
use std::ops::ControlFlow::{self, Break, Continue};

use bytes::{Buf, Bytes};
use memchr::memmem;
use sluicebox_record::{Budget, Cause, Decoded, Rejection};

use super::memory::{Memory, Part};
use crate::avro::binary::{self, CUT_SHORT};
use crate::compression::{Unfinished, Unpacker};
use crate::reader::{Input, Limit, Step};

const SYNC: usize = 16;
/// A larger count is taken for damage, and does not move the numbers of later rows.
const MOST_ROWS: usize = u32::MAX as usize;

pub(super) struct Blocks {
    sync: [u8; SYNC],
    unpacker: Option<Unpacker>,
    /// All that one object may hold.
    capacity: usize,
    /// Where the current block starts, and how much of the file is behind us.
    start: u64,
    consumed: u64,
    /// The block as it is stored.
    packed: Bytes,
    unpacked: Vec<u8>,
    length: usize,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Between,
    Unpacking {
        rows: u64,
    },
    /// Looking for a sync marker. `oversized` is where a block too large to hold says that it ends.
    Lost {
        rows: u64,
        oversized: Option<u64>,
    },
}

pub(super) enum Next {
    Wait(Step<Decoded>),
    /// [`Blocks::data`] should hold this many rows.
    Rows(u64),
    /// In place of this many rows, as far as is known.
    Bad(u64, Rejection),
}

impl Blocks {
    pub(super) fn new(sync: [u8; SYNC], unpacker: Option<Unpacker>, start: u64, limit: Limit) -> Self {
        let (packed, unpacked, capacity) = (Bytes::new(), Vec::new(), limit.memory());
        Self {
            sync,
            unpacker,
            capacity,
            start,
            consumed: start,
            packed,
            unpacked,
            length: 0,
            state: State::Between,
        }
    }

    /// Where the current block starts in the file.
    pub(super) fn offset(&self) -> u64 {
        self.start
    }

    pub(super) fn data(&self) -> &[u8] {
        if self.unpacker.is_some() { &self.unpacked[..self.length] } else { &self.packed }
    }

    pub(super) fn next(&mut self, input: &mut Input, memory: &mut Memory) -> Next {
        loop {
            match self.state {
                State::Between => match self.find(input, memory) {
                    Continue(state) => self.state = state,
                    Break(step) => return Next::Wait(step),
                },
                State::Lost { rows, oversized } => return self.search(input, rows, oversized),
                State::Unpacking { rows } => {
                    let next = self.unpack(rows, memory);
                    if !matches!(next, Next::Wait(_)) {
                        self.state = State::Between;
                    }
                    return next;
                }
            }
        }
    }

    fn find(&mut self, input: &mut Input, memory: &mut Memory) -> ControlFlow<Step<Decoded>, State> {
        // The input grows in place only while nothing else refers to it.
        (self.packed, self.start) = (Bytes::new(), self.consumed);
        let mut rest = &input.bytes[..];
        let (rows, size) =
            match binary::length(&mut rest).and_then(|rows| Ok((rows, binary::length(&mut rest)?))) {
                Ok((rows @ ..=MOST_ROWS, size)) => (rows as u64, size),
                Err(CUT_SHORT) if !input.ended || input.bytes.is_empty() => return Break(Step::NeedInput),
                _ => return Continue(State::Lost { rows: 0, oversized: None }),
            };
        let head = input.bytes.len() - rest.len();
        let length = head + size + SYNC;
        if size > self.capacity / 3 {
            return Continue(State::Lost { rows, oversized: Some(self.start.saturating_add(length as u64)) });
        }
        if let Some(step) = memory.grow(Part::Input, 2 * length) {
            return Break(step);
        }
        if input.lacks(length) {
            return Break(Step::NeedInput);
        }
        if input.bytes.get(head + size..length) != Some(&self.sync) {
            return Continue(State::Lost { rows, oversized: None });
        }
        self.packed = input.bytes.slice(head..head + size);
        self.consume(input, length);
        Continue(State::Unpacking { rows })
    }

    fn search(&mut self, input: &mut Input, rows: u64, oversized: Option<u64>) -> Next {
        let found = memmem::find(&input.bytes, &self.sync);
        let kept = if input.ended { 0 } else { SYNC - 1 };
        self.consume(input, found.map_or(input.bytes.len().saturating_sub(kept), |at| at + SYNC));
        let length = self.consumed - self.start;
        let rejection = match found {
            None if !input.ended => return Next::Wait(Step::NeedInput),
            None => {
                let message = format!(
                    "the Avro file is cut short or damaged: its last {length} bytes are no whole block"
                );
                Rejection::new(Cause::Corrupt, message)
            }
            Some(_) if oversized == Some(self.consumed) => {
                too_large(rows, (length as usize).saturating_mul(3))
            }
            Some(_) => {
                let message =
                    format!("an Avro block is damaged: {length} bytes are lost, up to the next sync marker");
                Rejection::new(Cause::Corrupt, message)
            }
        };
        self.state = State::Between;
        Next::Bad(rows, rejection)
    }

    fn unpack(&mut self, rows: u64, memory: &mut Memory) -> Next {
        self.length = 0;
        let Some(unpacker) = self.unpacker.as_mut().filter(|_| !self.packed.is_empty()) else {
            return Next::Rows(rows);
        };
        let (block, checksum) = match (&unpacker, self.packed.split_last_chunk()) {
            (Unpacker::Snappy, Some((block, checksum))) => (block, Some(u32::from_be_bytes(*checksum))),
            _ => (&self.packed[..], None),
        };
        let most = self.capacity / 2;
        let mut room = (4 * block.len()).clamp(2 << 10, most.clamp(2 << 10, 8 << 20));
        loop {
            if let Some(step) = memory.grow(Part::Unpacked, room) {
                return Next::Wait(step);
            }
            let allowed = memory.of(Part::Unpacked);
            if self.unpacked.len() < allowed {
                // One after the other, so that both are never held.
                self.unpacked = Vec::new();
                self.unpacked = vec![0; allowed];
            }
            match unpacker.unpack(block, &mut self.unpacked, memory.of(Part::Decoder)) {
                Ok(length)
                    if checksum.is_some_and(|sum| sum != crc32fast::hash(&self.unpacked[..length])) =>
                {
                    return Next::Bad(rows, damaged(rows, "its checksum is wrong"));
                }
                Ok(length) => {
                    self.length = length;
                    return Next::Rows(rows);
                }
                Err(Unfinished::Damaged(why)) => return Next::Bad(rows, damaged(rows, why)),
                Err(Unfinished::OutputFull) if allowed >= most => {
                    return Next::Bad(rows, too_large(rows, allowed.saturating_mul(3)));
                }
                Err(Unfinished::OutputFull) => room = allowed.saturating_mul(3).min(most),
                Err(Unfinished::NeedsMemory(bytes)) => {
                    if let Some(step) = memory.grow(Part::Decoder, bytes) {
                        return Next::Wait(step);
                    }
                }
            }
        }
    }

    fn consume(&mut self, input: &mut Input, length: usize) {
        input.bytes.advance(length);
        self.consumed += length as u64;
    }
}

pub(super) fn damaged(rows: u64, why: impl Display) -> Rejection {
    Rejection::new(Cause::Corrupt, format!("an Avro block of {rows} rows is damaged: {why}"))
}

fn too_large(rows: u64, memory: usize) -> Rejection {
    let advice = Budget::advice(memory);
    let message =
        format!("an Avro block of {rows} rows does not fit in memory; write smaller blocks, or {advice}");
    Rejection::new(Cause::NeedsMemory, message)
}
