//! Whether an object is compressed, going by its start.

use super::Layers;
use super::codec::{Codec, HEADER};
use super::raw_snappy::Outline;
use super::snappy;
use crate::reader::Input;

/// How much of an object is held against snappy's grammar.
const SAMPLE: usize = 4 << 10;
/// Other bytes do not make this many valid copies by chance, with no invalid one among them.
const CONVINCING_COPIES: usize = 8;

pub(crate) enum Packing {
    Packed(Box<Layers>),
    /// More input has to tell.
    Undecided,
    Plain,
}

impl Packing {
    pub(crate) fn by_magic(head: &[u8]) -> Self {
        Codec::recognise(&head[..head.len().min(HEADER)])
            .map_or(Self::Plain, |_| Self::Packed(Box::default()))
    }

    /// Also finds what has no magic, and so could be mistaken where any bytes may come. Less proof is needed
    /// if the object `is_named` for such a codec.
    pub(crate) fn of_text(input: &Input, is_named: bool) -> Self {
        let sample = &input.bytes[..input.bytes.len().min(SAMPLE)];
        let packed = |codec| Self::Packed(Box::new(Layers::inside(codec)));
        if snappy::starts_as_hadoop_lz4(sample) {
            return packed(Codec::Hadoop);
        }
        if let marked @ Self::Packed(_) = Self::by_magic(sample) {
            return marked;
        }
        let Some(Outline { length, copies, literals, is_whole }) = Outline::of(sample) else {
            return Self::Plain;
        };
        if input.lacks(SAMPLE) {
            return Self::Undecided;
        }
        // A short text may add up to a block by chance, but only a copy makes a compressor end a literal.
        let is_likely = (is_whole && literals <= copies + 1) || copies >= CONVINCING_COPIES;
        let is_raw =
            if is_named { is_likely || sample.len() == SAMPLE } else { is_likely && !may_be_text(sample) };
        if is_raw { packed(Codec::RawSnappy(length)) } else { Self::Plain }
    }
}

/// In any encoding. UTF-16 follows snappy's grammar more often than not.
fn may_be_text(sample: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(sample).is_some() || !is_binary(sample)
}

/// Whether `head` has a control character that text does not.
pub(crate) fn is_binary(head: &[u8]) -> bool {
    head.iter().any(|byte| *byte < b' ' && !byte.is_ascii_whitespace())
}
