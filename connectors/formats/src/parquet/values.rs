//! The encodings of a page's values. Each gives a value as the plain encoding stores it.

use std::ops::Range;

use super::Damage;
use super::bits::{Runs, prefixed, span, unpack};
use super::delta::Deltas;
use super::header::encoding;

/// How a column's values are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    Bit,
    /// An integer of this many bytes.
    Integer(usize),
    Fixed(usize),
    Variable,
}

/// Where a value's bytes are.
#[derive(Clone)]
pub(super) enum Place {
    Page(Range<usize>),
    Dictionary(Range<usize>),
    /// The first bytes of a word.
    Word([u8; 8], usize),
    /// In the buffer where values are put together.
    Joined,
}

#[derive(Default)]
pub(super) struct Dictionary {
    pub(super) bytes: Vec<u8>,
    count: usize,
    /// The size of each value, unless `ends` has to tell.
    width: Option<usize>,
    ends: Vec<u32>,
}

impl Dictionary {
    pub(super) fn memory(size: usize, count: usize, storage: Storage) -> usize {
        size + if storage == Storage::Variable { size.min(4 * count) } else { 0 }
    }

    pub(super) fn new(bytes: Vec<u8>, count: usize, storage: Storage) -> Result<Self, Damage> {
        match storage {
            Storage::Integer(width) | Storage::Fixed(width) => {
                span(&bytes, &mut 0, count.saturating_mul(width))?;
                Ok(Self { bytes, count, width: Some(width), ends: Vec::new() })
            }
            Storage::Variable => {
                let (mut ends, mut at) = (Vec::with_capacity(count.min(bytes.len() / 4)), 0);
                for _ in 0..count {
                    ends.push(prefixed(&bytes, &mut at)?.end as u32);
                }
                Ok(Self { bytes, count, width: None, ends })
            }
            Storage::Bit => {
                let bits = (0..count.min(8)).map(|bit| unpack(&bytes, bit, 1).map(|bit| bit as u8));
                Self::new(bits.collect::<Result<_, _>>()?, count, Storage::Fixed(1))
            }
        }
    }

    #[inline]
    fn get(&self, index: usize) -> Result<Range<usize>, Damage> {
        if index >= self.count {
            return Err(Damage("a value is not in its dictionary"));
        }
        Ok(match self.width {
            Some(width) => index * width..(index + 1) * width,
            None => {
                let previous_end = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
                previous_end as usize + 4..self.ends[index] as usize
            }
        })
    }
}

pub(super) enum Values {
    /// A page of nulls may have no bytes for values at all.
    Absent,
    Bits {
        bit: usize,
    },
    BitRuns(Runs),
    Fixed {
        at: usize,
        width: usize,
    },
    Prefixed {
        at: usize,
    },
    Indexes(Runs),
    Deltas(Deltas, usize),
    /// All lengths, then all bytes.
    Lengths {
        lengths: Deltas,
        at: usize,
    },
    /// The same, for what each value does not share with the one before.
    Suffixes {
        shared: Box<Deltas>,
        lengths: Deltas,
        at: usize,
    },
    /// All first bytes, then all second bytes, and so on.
    Split {
        left: Range<usize>,
        stride: usize,
        width: usize,
    },
}

impl Values {
    /// The values that start `at` this byte of `page`, unless the encoding is unknown for their type.
    pub(super) fn new(
        encoding: i64,
        storage: Storage,
        page: &[u8],
        mut at: usize,
    ) -> Result<Option<Self>, Damage> {
        use Storage::{Bit, Fixed, Integer, Variable};
        Ok(Some(match (encoding, storage) {
            (encoding::PLAIN, Bit) => Self::Bits { bit: at * 8 },
            (encoding::PLAIN, Integer(width) | Fixed(width)) => Self::Fixed { at, width },
            (encoding::PLAIN, Variable) => Self::Prefixed { at },
            _ if at == page.len() => Self::Absent,
            (encoding::RLE, Bit) => Self::BitRuns(Runs::new(prefixed(page, &mut at)?, 1)),
            (encoding::PLAIN_DICTIONARY | encoding::RLE_DICTIONARY, _) => match page.get(at) {
                Some(&width @ ..=32) => Self::Indexes(Runs::new(at + 1..page.len(), width.into())),
                _ => return Err(Damage("dictionary indexes are too wide")),
            },
            (encoding::DELTA_BINARY_PACKED, Integer(width)) => Self::Deltas(Deltas::new(page, at)?, width),
            (encoding::DELTA_LENGTH_BYTE_ARRAY, Variable | Fixed(_)) => {
                let lengths = Deltas::new(page, at)?;
                Self::Lengths { at: lengths.end(page)?, lengths }
            }
            (encoding::DELTA_BYTE_ARRAY, Variable | Fixed(_)) => {
                let shared = Box::new(Deltas::new(page, at)?);
                let lengths = Deltas::new(page, shared.end(page)?)?;
                Self::Suffixes { shared, at: lengths.end(page)?, lengths }
            }
            (encoding::BYTE_STREAM_SPLIT, Integer(width) | Fixed(width)) => {
                if !(page.len() - at).is_multiple_of(width) {
                    return Err(Damage::SHORT);
                }
                let stride = (page.len() - at) / width;
                Self::Split { left: at..at + stride, stride, width }
            }
            _ => return Ok(None),
        }))
    }

    #[inline(always)]
    pub(super) fn next(
        &mut self,
        page: &[u8],
        dictionary: &Dictionary,
        joined: &mut Vec<u8>,
    ) -> Result<Place, Damage> {
        Ok(match self {
            Self::Absent => return Err(Damage::SHORT),
            Self::Bits { bit } => {
                *bit += 1;
                Place::Word(unpack(page, *bit - 1, 1)?.to_le_bytes(), 1)
            }
            Self::BitRuns(runs) => Place::Word(u64::from(runs.next(page)?).to_le_bytes(), 1),
            Self::Fixed { at, width } => Place::Page(span(page, at, *width)?),
            Self::Prefixed { at } => Place::Page(prefixed(page, at)?),
            Self::Indexes(runs) => Place::Dictionary(dictionary.get(runs.next(page)? as usize)?),
            Self::Deltas(deltas, width) => Place::Word(deltas.next(page)?.to_le_bytes(), *width),
            Self::Lengths { lengths, at } => Place::Page(span(page, at, lengths.next_length(page)?)?),
            Self::Suffixes { shared, lengths, at } => {
                let shared = shared.next_length(page)?;
                if shared > joined.len() {
                    return Err(Damage("a value shares more bytes than the one before it has"));
                }
                joined.truncate(shared);
                joined.extend_from_slice(&page[span(page, at, lengths.next_length(page)?)?]);
                Place::Joined
            }
            Self::Split { left, stride, width } => {
                let first = left.next().ok_or(Damage::SHORT)?;
                joined.clear();
                joined.extend(page.iter().skip(first).step_by(*stride).take(*width));
                Place::Joined
            }
        })
    }
}
