//! Integers stored as bit-packed differences, in blocks of miniblocks.

use std::ops::Range;

use super::Damage;
use super::bits::{span, unpack, varint};
use crate::varint::zigzag;

const INVALID: Damage = Damage("a delta-encoded page is not valid");

#[derive(Clone)]
pub(super) struct Deltas {
    /// Where the next miniblock or block starts.
    at: usize,
    miniblocks: usize,
    miniblock_length: usize,
    left: u64,
    value: i64,
    started: bool,
    least: i64,
    /// The bit widths of the block's remaining miniblocks.
    widths: Range<usize>,
    width: usize,
    bit: usize,
    left_in_miniblock: usize,
}

impl Deltas {
    pub(super) fn new(page: &[u8], mut at: usize) -> Result<Self, Damage> {
        let (block, miniblocks) = (varint(page, &mut at)?, varint(page, &mut at)?);
        let (left, value) = (varint(page, &mut at)?, zigzag(varint(page, &mut at)?));
        let length = block.checked_div(miniblocks).filter(|length| length.is_multiple_of(8));
        let length = length.filter(|length| (8..1 << 32).contains(length)).ok_or(INVALID)?;
        Ok(Self {
            at,
            miniblocks: miniblocks as usize,
            miniblock_length: length as usize,
            left,
            value,
            started: false,
            least: 0,
            widths: 0..0,
            width: 0,
            bit: 0,
            left_in_miniblock: 0,
        })
    }

    /// Where the bytes after the last integer start. None has been read yet.
    pub(super) fn end(&self, page: &[u8]) -> Result<usize, Damage> {
        let mut ahead = self.clone();
        for _ in 0..self.left.saturating_sub(1).div_ceil(self.miniblock_length as u64) {
            ahead.start_miniblock(page)?;
        }
        Ok(ahead.at)
    }

    #[inline]
    pub(super) fn next(&mut self, page: &[u8]) -> Result<i64, Damage> {
        self.left = self.left.checked_sub(1).ok_or(Damage::SHORT)?;
        if std::mem::replace(&mut self.started, true) {
            if self.left_in_miniblock == 0 {
                self.start_miniblock(page)?;
            }
            let above_least = unpack(page, self.bit, self.width)?;
            self.value = self.value.wrapping_add(self.least).wrapping_add_unsigned(above_least);
            self.bit += self.width;
            self.left_in_miniblock -= 1;
        }
        Ok(self.value)
    }

    #[inline]
    pub(super) fn next_length(&mut self, page: &[u8]) -> Result<usize, Damage> {
        usize::try_from(self.next(page)? as i32).map_err(|_| INVALID)
    }

    fn start_miniblock(&mut self, page: &[u8]) -> Result<(), Damage> {
        if self.widths.is_empty() {
            self.least = zigzag(varint(page, &mut self.at)?);
            self.widths = span(page, &mut self.at, self.miniblocks)?;
        }
        let width = self.widths.next().and_then(|at| page.get(at)).filter(|&&width| width <= 64);
        self.width = usize::from(*width.ok_or(INVALID)?);
        (self.bit, self.left_in_miniblock) = (self.at * 8, self.miniblock_length);
        self.at = page.len().min(self.at + self.miniblock_length / 8 * self.width);
        Ok(())
    }
}
