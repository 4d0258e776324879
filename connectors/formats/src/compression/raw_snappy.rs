//! A file that is one snappy block: its unpacked length, then literals and copies.

use std::{io, mem};

use compression_core::util::{PartialBuffer, WriteBuffer};
use snap::raw::{decompress_len, max_compress_len};

use super::decoders::{Decoder, Progress};

/// Bytes that follow the grammar of a block as far as they go.
pub(super) struct Outline {
    /// The unpacked length that it states.
    pub(super) length: usize,
    /// Almost any bytes make a literal, but a copy must point at what came before it.
    pub(super) copies: usize,
    pub(super) literals: usize,
    /// Whether they end just where the block does.
    pub(super) is_whole: bool,
}

impl Outline {
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        let length = decompress_len(bytes).ok().filter(|length| *length > 0)?;
        let (mut at, mut unpacked, mut copies) = (1 + bytes.iter().position(u8::is_ascii)?, 0usize, 0);
        let mut literals = 0;
        while let Some(&tag) = bytes.get(at) {
            let (kind, size) = (tag & 3, usize::from(tag >> 2));
            let width = [size.saturating_sub(59), 1, 2, 4][usize::from(kind)];
            let Some(number) = bytes.get(at + 1..at + 1 + width) else { break };
            let number = number.iter().rfold(0, |number, byte| number << 8 | usize::from(*byte));
            let (added, offset) = match kind {
                0 => (if width == 0 { size } else { number }.checked_add(1)?, None),
                1 => (4 + size % 8, Some((size / 8) << 8 | number)),
                _ => (size + 1, Some(number)),
            };
            if added > length - unpacked || offset.is_some_and(|offset| offset == 0 || offset > unpacked) {
                return None;
            }
            at = (at + 1 + width).checked_add(if offset.is_none() { added } else { 0 })?;
            (unpacked, copies) = (unpacked + added, copies + usize::from(offset.is_some()));
            literals += usize::from(offset.is_none());
        }
        Some(Self { length, copies, literals, is_whole: at == bytes.len() && unpacked == length })
    }
}

/// What is held for a block that unpacks to `length` bytes.
pub(super) fn memory(length: usize) -> usize {
    length.saturating_add(max_compress_len(length))
}

/// A copy may point anywhere before it, so the block is held whole, packed and unpacked.
pub(super) struct RawSnappy {
    longest: usize,
    packed: Vec<u8>,
    input_is_last: bool,
    unpacked: Option<PartialBuffer<Vec<u8>>>,
}

impl RawSnappy {
    pub(super) fn new(length: usize) -> Self {
        let longest = max_compress_len(length);
        Self { longest, packed: Vec::with_capacity(longest), input_is_last: false, unpacked: None }
    }
}

impl Decoder for RawSnappy {
    fn decode(
        &mut self,
        input: &mut PartialBuffer<&[u8]>,
        output: &mut WriteBuffer<'_>,
    ) -> io::Result<Progress> {
        let more = input.unwritten().len();
        if self.packed.len() + more > self.longest {
            return Err(io::Error::other("it is longer than announced"));
        }
        self.packed.extend_from_slice(input.unwritten());
        input.advance(more);
        if self.input_is_last && self.unpacked.is_none() {
            let unpacked = snap::raw::Decoder::new().decompress_vec(&mem::take(&mut self.packed))?;
            self.unpacked = Some(PartialBuffer::new(unpacked));
        }
        let Some(unpacked) = &mut self.unpacked else { return Ok(Progress::Unfinished) };
        output.copy_unwritten_from(unpacked);
        Ok(Progress::ended_if(unpacked.unwritten().is_empty()))
    }

    fn expect_no_more(&mut self) {
        self.input_is_last = true;
    }
}
