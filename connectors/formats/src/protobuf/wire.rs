//! The binary encoding: a message is a row of numbered values.

use crate::{BadDatum, MAX_NESTING, varint};

const CUT_SHORT: BadDatum = BadDatum::Malformed("it ends in the middle of a field");
pub(super) const WRONG_TYPE: BadDatum = BadDatum::Malformed("a field is not encoded as its type would be");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Raw<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32(u32),
    /// With a length before them, or a group's tags around them.
    Bytes(&'a [u8]),
}

#[inline]
pub(super) fn varint(input: &mut &[u8]) -> Result<u64, BadDatum> {
    varint::read(input, CUT_SHORT, BadDatum::Malformed("a number is longer than ten bytes"))
}

#[inline]
pub(super) fn fixed<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], BadDatum> {
    let (bytes, rest) = input.split_first_chunk().ok_or(CUT_SHORT)?;
    *input = rest;
    Ok(*bytes)
}

/// The next field's number and value.
#[inline]
pub(super) fn field<'a>(input: &mut &'a [u8]) -> Result<(u64, Raw<'a>), BadDatum> {
    let tag = varint(input)?;
    Ok((tag >> 3, if tag & 7 == 3 { group(input)? } else { value(tag, input)? }))
}

#[inline]
fn value<'a>(tag: u64, input: &mut &'a [u8]) -> Result<Raw<'a>, BadDatum> {
    Ok(match tag & 7 {
        _ if tag >> 3 == 0 => return Err(BadDatum::Malformed("a field has the number 0")),
        0 => Raw::Varint(varint(input)?),
        1 => Raw::Fixed64(u64::from_le_bytes(fixed(input)?)),
        2 => {
            let length = usize::try_from(varint(input)?).map_err(|_| CUT_SHORT)?;
            Raw::Bytes(input.split_off(..length).ok_or(CUT_SHORT)?)
        }
        5 => Raw::Fixed32(u32::from_le_bytes(fixed(input)?)),
        _ => return Err(BadDatum::Malformed("a field has no known encoding")),
    })
}

fn group<'a>(input: &mut &'a [u8]) -> Result<Raw<'a>, BadDatum> {
    let (start, mut depth) = (*input, 1);
    loop {
        let length = start.len() - input.len();
        match varint(input)? {
            tag if tag & 7 == 3 && depth == MAX_NESTING => return Err(BadDatum::TooDeep),
            tag if tag & 7 == 3 => depth += 1,
            tag if tag & 7 == 4 && depth == 1 => return Ok(Raw::Bytes(&start[..length])),
            tag if tag & 7 == 4 => depth -= 1,
            tag => drop(value(tag, input)?),
        }
    }
}
