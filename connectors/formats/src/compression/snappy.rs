//! The three ways in which snappy blocks are strung into a file. Hadoop strings lz4 blocks in the same way.

use std::io::{self, Read};

use compression_core::util::{PartialBuffer, WriteBuffer};
use snap::raw::{decompress_len, max_compress_len};

use super::decoders::{Decoder, Progress};
use super::raw_snappy::Outline;

const FRAMED_MAGIC: &[u8] = b"\xFF\x06\x00\x00sNaPpY";
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\x00";
const XERIAL_HEADER: usize = 16;
/// The most that one chunk of the official framing unpacks to.
const FRAMED_BLOCK: usize = 64 << 10;
/// Hadoop writes blocks of 256 KiB by default. Below this, the first byte of a file is zero.
const HADOOP_FIRST_BLOCK: usize = 1 << 24;
/// An lz4 block unpacks to less than this many times its size.
const LZ4_RATIO: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    /// The official one: typed chunks with checksums.
    Framed,
    /// snappy-java's: a header, then blocks behind their length.
    Xerial,
    /// Hadoop's and Firehose's: an unpacked size, then blocks behind their length until it is met.
    Hadoop,
}

impl Framing {
    pub(super) fn recognise(head: &[u8]) -> Option<Self> {
        if head.starts_with(FRAMED_MAGIC) {
            return Some(Self::Framed);
        }
        if head.starts_with(XERIAL_MAGIC) {
            return Some(Self::Xerial);
        }
        // Hadoop's has no magic, but starts with three lengths that must agree.
        let (group, packed) = (big_endian(head, 0)?, big_endian(head, 4)?);
        let unpacked = decompress_len(head.get(8..)?).ok()?;
        let agree = (1..=group).contains(&unpacked)
            && (unpacked / 32 + 3..=max_compress_len(unpacked)).contains(&packed);
        (agree && group < HADOOP_FIRST_BLOCK).then_some(Self::Hadoop)
    }
}

/// Whether the lengths and the first token suit lz4 in Hadoop's framing. Records behind their length might too.
pub(super) fn starts_as_hadoop_lz4(head: &[u8]) -> bool {
    let (Some(group @ 1..HADOOP_FIRST_BLOCK), Some(packed)) = (big_endian(head, 0), big_endian(head, 4))
    else {
        return false;
    };
    let starts_with_literals = head.get(8).is_some_and(|token| token >> 4 > 0);
    starts_with_literals && (2..=group + group / LZ4_RATIO + 16).contains(&packed)
}

fn big_endian(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

pub(super) struct Snappy {
    framing: Framing,
    /// The unit being gathered: four bytes that give its length, and the rest.
    unit: Vec<u8>,
    unpacked: PartialBuffer<Vec<u8>>,
    /// What Hadoop's current group has still to yield.
    group_left: usize,
    /// Where it is open, the first block's own bytes tell.
    is_lz4: Option<bool>,
    memory: usize,
}

impl Snappy {
    pub(super) fn new(framing: Framing) -> Self {
        Self {
            framing,
            unit: Vec::new(),
            unpacked: PartialBuffer::new(Vec::new()),
            group_left: 0,
            is_lz4: Some(false),
            memory: 0,
        }
    }

    pub(super) fn or_lz4() -> Self {
        Self { is_lz4: None, ..Self::new(Framing::Hadoop) }
    }

    fn unit_length(&self) -> usize {
        let Some(&prefix @ [_, low, middle, high]) = self.unit.first_chunk() else { return 4 };
        match self.framing {
            Framing::Framed => 4 + u32::from_le_bytes([low, middle, high, 0]) as usize,
            Framing::Xerial if XERIAL_MAGIC.starts_with(&prefix) => XERIAL_HEADER,
            Framing::Hadoop if self.group_left == 0 => 4,
            Framing::Xerial | Framing::Hadoop => 4 + u32::from_be_bytes(prefix) as usize,
        }
    }

    fn holds_raw_block(&self) -> bool {
        match self.framing {
            Framing::Framed => false,
            Framing::Xerial => !self.unit.starts_with(XERIAL_MAGIC),
            Framing::Hadoop => self.group_left > 0,
        }
    }

    /// The most that the unit's block unpacks to.
    fn block_length(&mut self) -> io::Result<usize> {
        let block = &self.unit[4..];
        let is_no_snappy = || !Outline::of(block).is_some_and(|outline| outline.is_whole);
        if *self.is_lz4.get_or_insert_with(is_no_snappy) {
            return Ok(self.group_left.min(block.len().saturating_mul(LZ4_RATIO)));
        }
        Ok(decompress_len(block)?)
    }

    fn unpack_unit(&mut self, block_length: usize) -> io::Result<Vec<u8>> {
        let mut unpacked = Vec::new();
        if self.holds_raw_block() {
            let block = &self.unit[4..];
            unpacked = match self.is_lz4 {
                Some(true) => lz4_flex::block::decompress(block, block_length).map_err(io::Error::other)?,
                _ => snap::raw::Decoder::new().decompress_vec(block)?,
            };
            if self.framing == Framing::Hadoop {
                let left = self.group_left.checked_sub(unpacked.len());
                self.group_left = left.ok_or_else(|| io::Error::other("a block is longer than announced"))?;
            }
        } else if self.framing == Framing::Framed {
            snap::read::FrameDecoder::new(FRAMED_MAGIC.chain(&self.unit[..])).read_to_end(&mut unpacked)?;
        } else if self.framing == Framing::Hadoop {
            self.group_left = big_endian(&self.unit, 0).unwrap_or(0);
        }
        self.unit.clear();
        Ok(unpacked)
    }

    fn grow(&mut self, needed: usize) -> Option<Progress> {
        (needed > self.memory).then(|| {
            self.memory = needed;
            Progress::NeedsMemory(needed)
        })
    }
}

impl Decoder for Snappy {
    fn decode(
        &mut self,
        input: &mut PartialBuffer<&[u8]>,
        output: &mut WriteBuffer<'_>,
    ) -> io::Result<Progress> {
        loop {
            output.copy_unwritten_from(&mut self.unpacked);
            if output.has_no_spare_space() {
                return Ok(Progress::Unfinished);
            }
            let length = self.unit_length();
            let complete = self.unit.len() == length;
            let block = if complete && self.holds_raw_block() { self.block_length()? } else { 0 };
            if let Some(growth) = self.grow(length + block + 4 * FRAMED_BLOCK) {
                return Ok(growth);
            }
            if complete {
                self.unpacked.take();
                self.unpacked = PartialBuffer::new(self.unpack_unit(block)?);
                continue;
            }
            let taken = input.unwritten().len().min(length - self.unit.len());
            if taken == 0 {
                return Ok(Progress::Unfinished);
            }
            self.unit.extend_from_slice(&input.unwritten()[..taken]);
            input.advance(taken);
        }
    }

    fn may_end(&self) -> bool {
        self.unit.is_empty() && self.group_left == 0
    }
}
