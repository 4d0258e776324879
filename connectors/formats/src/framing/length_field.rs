//! Frames that say how long they are.

use super::{Framing, Rule, Scan};

/// The rule of [`Framing::length_field`].
#[derive(Clone, Debug)]
pub struct LengthField {
    offset: usize,
    width: usize,
    big_endian: bool,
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
        Self::new(LengthField { offset, width, big_endian: false, length: None }, max_size)
    }

    /// Reads the field with its most significant byte first.
    pub fn big_endian(mut self) -> Self {
        self.rule.big_endian = true;
        self
    }
}

impl LengthField {
    fn announced(&self, bytes: &[u8]) -> Option<usize> {
        let header = self.offset + self.width;
        let field = bytes.get(self.offset..header)?.iter();
        let append = |value: usize, &byte: &u8| value << 8 | usize::from(byte);
        Some(header.saturating_add(if self.big_endian {
            field.fold(0, append)
        } else {
            field.rfold(0, append)
        }))
    }
}

impl Rule for LengthField {
    const NAME: &'static str = "length_field_framing";

    fn scan(&mut self, bytes: &[u8]) -> Result<Scan, &'static str> {
        Ok(match self.length.take().or_else(|| self.announced(bytes)) {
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
