//! Frames that say how long they are.

use super::{Framing, Rule, Scan};
use crate::LengthPrefix;

/// The most bytes that a varint of 64 bits has.
const LONGEST_VARINT: usize = 10;

/// The rule of [`Framing::length_field`].
#[derive(Clone, Debug)]
pub struct LengthField {
    offset: usize,
    prefix: LengthPrefix,
    /// The size of the last header that was read.
    header: usize,
    /// What is left of the current frame, once its header has been read.
    length: Option<usize>,
}

impl Framing<LengthField> {
    /// Frames with a header of `offset` bytes and then an unsigned, little-endian field of `width`
    /// bytes, which gives the length of the rest. The header is emitted, and counts towards `max_size`.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use sluicebox_formats::Framing;
    /// let chunks = Source::single(bytes::Bytes::from("\0\x02hi\0\0"));
    /// let frames = chunks.via(Framing::length_field(0, 2, 80).big_endian().flow());
    /// assert_eq!(frames.to_vec().await?, ["\0\x02hi", "\0\0"]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    /// If `width` is not 1 to 4, or the header alone is above `max_size`.
    pub fn length_field(offset: usize, width: usize, max_size: usize) -> Self {
        assert!((1..=4).contains(&width), "a length field has 1 to 4 bytes");
        assert!(
            offset.checked_add(width).is_some_and(|header| header <= max_size),
            "the header exceeds the maximum"
        );
        Self::new(LengthField::new(offset, LengthPrefix::LittleEndian(width)), max_size)
    }

    /// Reads the field with its most significant byte first.
    pub fn big_endian(mut self) -> Self {
        if let LengthPrefix::LittleEndian(width) = self.rule.prefix {
            self.rule.prefix = LengthPrefix::BigEndian(width);
        }
        self
    }
}

impl LengthField {
    pub(crate) fn new(offset: usize, prefix: LengthPrefix) -> Self {
        Self { offset, prefix, header: 0, length: None }
    }

    pub(crate) fn header_size(&self) -> usize {
        self.header
    }

    /// The frame's length with its header, once that has come.
    fn announced(&mut self, bytes: &[u8]) -> Result<Option<usize>, &'static str> {
        let field = bytes.get(self.offset..).unwrap_or_default();
        let (width, base) = match self.prefix {
            LengthPrefix::BigEndian(width) | LengthPrefix::LittleEndian(width) => (width.max(1), 256),
            LengthPrefix::Varint => match field.iter().take(LONGEST_VARINT).position(|&byte| byte < 128) {
                Some(last) => (last + 1, 128),
                None if field.len() < LONGEST_VARINT => return Ok(None),
                None => return Err("its length is no varint"),
            },
        };
        let Some(digits) = field.get(..width) else { return Ok(None) };
        let append = |value: usize, &byte: &u8| value.saturating_mul(base) | usize::from(byte) & (base - 1);
        self.header = self.offset + width;
        Ok(Some(self.header.saturating_add(match self.prefix {
            LengthPrefix::BigEndian(_) => digits.iter().fold(0, append),
            _ => digits.iter().rfold(0, append),
        })))
    }
}

impl Rule for LengthField {
    const NAME: &'static str = "length_field_framing";

    fn scan(&mut self, bytes: &[u8]) -> Result<Scan, &'static str> {
        let length = if self.length.is_some() { self.length.take() } else { self.announced(bytes)? };
        Ok(match length {
            None => Scan::Partial { seen: 0, at_least: 0 },
            Some(length) if length <= bytes.len() => Scan::End { length, trailer: 0 },
            Some(length) => {
                self.length = Some(length);
                Scan::Partial { seen: bytes.len(), at_least: length }
            }
        })
    }

    fn discard(&mut self, discarded: usize) {
        self.length = self.length.map(|length| length - discarded);
    }
}
