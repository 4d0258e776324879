//! Small integers as Parquet packs them. Decoders hold places in a page and not the page, so that it
//! can be dropped and loaded again.

use std::ops::Range;

use super::Damage;
use crate::varint;

pub(super) fn varint(bytes: &[u8], at: &mut usize) -> Result<u64, Damage> {
    let mut rest = bytes.get(*at..).unwrap_or_default();
    let value = varint::read(&mut rest, Damage::SHORT, Damage("a number is too long"))?;
    *at = bytes.len() - rest.len();
    Ok(value)
}

/// The `width` bits, up to 64, that start at `bit`, least significant first.
#[inline]
pub(super) fn unpack(bytes: &[u8], bit: usize, width: usize) -> Result<u64, Damage> {
    match bytes.get(bit / 8..).and_then(<[u8]>::first_chunk) {
        Some(word) if width <= 56 => Ok(u64::from_le_bytes(*word) >> (bit % 8) & ((1 << width) - 1)),
        _ => unpack_bytewise(bytes, bit, width),
    }
}

fn unpack_bytewise(bytes: &[u8], bit: usize, width: usize) -> Result<u64, Damage> {
    let bytes = bytes.get(bit / 8..(bit + width).div_ceil(8)).ok_or(Damage::SHORT)?;
    let word = bytes.iter().rev().fold(0u128, |word, &byte| word << 8 | u128::from(byte));
    Ok((word >> (bit % 8) & ((1 << width) - 1)) as u64)
}

/// The `length` bytes at `at`, which it moves past them.
#[inline]
pub(super) fn span(bytes: &[u8], at: &mut usize, length: usize) -> Result<Range<usize>, Damage> {
    let end = at.checked_add(length).filter(|&end| end <= bytes.len()).ok_or(Damage::SHORT)?;
    Ok(std::mem::replace(at, end)..end)
}

/// The bytes at `at` that follow their length.
#[inline]
pub(super) fn prefixed(bytes: &[u8], at: &mut usize) -> Result<Range<usize>, Damage> {
    let length = bytes.get(*at..).and_then(<[u8]>::first_chunk).ok_or(Damage::SHORT)?;
    *at += 4;
    span(bytes, at, u32::from_le_bytes(*length) as usize)
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// With the place of its next bit.
    Packed(usize),
    /// The levels of the oldest writers, most significant bit first.
    Reversed(usize),
}

/// Levels, dictionary indexes and booleans: runs that are either one value repeated or bit-packed.
pub(super) struct Runs {
    /// From the next run's header on.
    rest: Range<usize>,
    width: usize,
    run: Run,
    left: u64,
}

impl Runs {
    /// The levels that a page leaves out because they can only be zero.
    pub(super) const ZEROS: Self = Self { rest: 0..0, width: 0, run: Run::Repeated(0), left: u64::MAX };

    pub(super) fn new(place: Range<usize>, width: usize) -> Self {
        if width == 0 { Self::ZEROS } else { Self { rest: place, width, left: 0, ..Self::ZEROS } }
    }

    pub(super) fn reversed(place: Range<usize>, width: usize) -> Self {
        Self { run: Run::Reversed(place.start * 8), rest: place, width, ..Self::ZEROS }
    }

    #[inline(always)]
    pub(super) fn next(&mut self, page: &[u8]) -> Result<u32, Damage> {
        if self.left == 0 {
            self.start_run(page)?;
        }
        self.left -= 1;
        match &mut self.run {
            Run::Repeated(value) => Ok(*value),
            Run::Packed(bit) => {
                *bit += self.width;
                Ok(unpack(page, *bit - self.width, self.width)? as u32)
            }
            Run::Reversed(bit) => unpack_reversed(page, bit, self.width),
        }
    }

    fn start_run(&mut self, page: &[u8]) -> Result<(), Damage> {
        let (bytes, at) = (page.get(..self.rest.end).ok_or(Damage::SHORT)?, &mut self.rest.start);
        while self.left == 0 {
            let header = varint(bytes, at)?;
            if header & 1 == 0 {
                let value = span(bytes, at, self.width.div_ceil(8))?;
                self.run = Run::Repeated(unpack(bytes, value.start * 8, value.len() * 8)? as u32);
                self.left = header >> 1;
            } else {
                // Some writers leave out the padding of the last run.
                let length = ((header >> 1) as usize).saturating_mul(self.width).min(bytes.len() - *at);
                self.run = Run::Packed(span(bytes, at, length)?.start * 8);
                self.left = (length * 8 / self.width) as u64;
            }
        }
        Ok(())
    }
}

#[cold]
fn unpack_reversed(page: &[u8], bit: &mut usize, width: usize) -> Result<u32, Damage> {
    *bit += width;
    (*bit - width..*bit).try_fold(0, |value, bit| Ok(value << 1 | unpack(page, bit ^ 7, 1)? as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_bit_orders_count_to_seven() {
        let read = |mut runs: Runs, page: &[u8]| Vec::from_iter((0..8).map(|_| runs.next(page).unwrap()));
        assert_eq!(read(Runs::new(0..4, 3), &[3, 0x88, 0xC6, 0xFA]), Vec::from_iter(0..8));
        assert_eq!(read(Runs::reversed(0..3, 3), &[0x05, 0x39, 0x77]), Vec::from_iter(0..8));
    }
}
