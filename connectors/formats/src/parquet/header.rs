//! The header before each page.

use super::Damage;
use super::thrift::{Thrift, Wire};

/// The numbers by which headers name encodings.
pub(super) mod encoding {
    pub(crate) const PLAIN: i64 = 0;
    pub(crate) const PLAIN_DICTIONARY: i64 = 2;
    pub(crate) const RLE: i64 = 3;
    pub(crate) const BIT_PACKED: i64 = 4;
    pub(crate) const DELTA_BINARY_PACKED: i64 = 5;
    pub(crate) const DELTA_LENGTH_BYTE_ARRAY: i64 = 6;
    pub(crate) const DELTA_BYTE_ARRAY: i64 = 7;
    pub(crate) const RLE_DICTIONARY: i64 = 8;
    pub(crate) const BYTE_STREAM_SPLIT: i64 = 9;
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Content {
    /// An index page, or a kind from the future. Neither holds values.
    #[default]
    Other,
    Dictionary,
    /// With the encodings of its repetition and definition levels.
    DataV1([i64; 2]),
    /// With the sizes of its repetition and definition levels, which are never compressed.
    DataV2([u32; 2]),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Header {
    /// Its own size.
    pub(super) length: usize,
    pub(super) content: Content,
    pub(super) packed_size: u32,
    pub(super) size: u32,
    pub(super) checksum: Option<u32>,
    /// Nulls included.
    pub(super) values: u32,
    pub(super) encoding: i64,
    pub(super) uncompressed: bool,
}

impl Header {
    /// Fails with [`Damage::SHORT`] if `bytes` are only its start.
    pub(super) fn read(bytes: &[u8]) -> Result<Self, Damage> {
        let (mut thrift, mut header) = (Thrift::new(bytes, 0), Self::default());
        thrift.fields(|thrift, id, wire| {
            match id {
                2 => header.size = thrift.count(wire)?,
                3 => header.packed_size = thrift.count(wire)?,
                4 => header.checksum = Some(thrift.integer(wire)? as u32),
                5 => {
                    let [_, encoding, definitions, repetitions, ..] = header.details(thrift, wire)?;
                    (header.content, header.encoding) =
                        (Content::DataV1([repetitions, definitions]), encoding);
                }
                7 => {
                    (header.content, header.encoding) =
                        (Content::Dictionary, header.details(thrift, wire)?[1])
                }
                8 => {
                    let [.., encoding, definitions, repetitions] = header.details(thrift, wire)?;
                    header.content = Content::DataV2([repetitions as u32, definitions as u32]);
                    header.encoding = encoding;
                }
                _ => thrift.skip(wire)?,
            }
            Ok(())
        })?;
        Ok(Self { length: thrift.at, ..header })
    }

    /// The size of the header and its page, as stored.
    pub(super) fn stored_size(&self) -> usize {
        self.length + self.packed_size as usize
    }

    pub(super) fn uses_dictionary(&self) -> bool {
        matches!(self.encoding, encoding::PLAIN_DICTIONARY | encoding::RLE_DICTIONARY)
    }

    /// The numbers that the header of each kind of page starts with. The first counts its values.
    fn details(&mut self, thrift: &mut Thrift, wire: Wire) -> Result<[i64; 6], Damage> {
        let mut numbers = [0; 6];
        thrift.nested(wire, |thrift, id, wire| {
            match id {
                1 => self.values = thrift.count(wire)?,
                2..=6 if wire.is_integer() => numbers[id as usize - 1] = thrift.integer(wire)?,
                7 if wire == Wire::FALSE => self.uncompressed = true,
                _ => thrift.skip(wire)?,
            }
            Ok(())
        })?;
        Ok(numbers)
    }
}
