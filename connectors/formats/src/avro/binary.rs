//! The primitives of Avro's binary encoding. Reading advances the slice.

use super::BadDatum;
use crate::varint::zigzag;

pub(crate) const CUT_SHORT: BadDatum = BadDatum::Malformed("it ends early");

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn long(input: &mut &[u8]) -> Result<i64, BadDatum> {
    // Most are lengths and indexes, of one byte.
    let [byte @ ..0x80, ref rest @ ..] = **input else { return any_long(input) };
    *input = rest;
    Ok(zigzag(byte.into()))
}

/// Unlike other formats' readers, it refuses bits beyond 64.
#[inline]
fn any_long(input: &mut &[u8]) -> Result<i64, BadDatum> {
    let mut value = 0u64;
    for index in 0..10 {
        let &byte = input.get(index).ok_or(CUT_SHORT)?;
        value |= u64::from(byte & 0x7F) << (7 * index);
        if byte < 0x80 && (index < 9 || byte < 2) {
            *input = &input[index + 1..];
            return Ok(zigzag(value));
        }
    }
    Err(BadDatum::Malformed("a number has more than 64 bits"))
}

#[inline]
pub(crate) fn int(input: &mut &[u8]) -> Result<i32, BadDatum> {
    i32::try_from(long(input)?).map_err(|_| BadDatum::Malformed("an int has more than 32 bits"))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn length(input: &mut &[u8]) -> Result<usize, BadDatum> {
    usize::try_from(long(input)?).map_err(|_| BadDatum::Malformed("a length is negative"))
}

#[inline]
pub(crate) fn array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], BadDatum> {
    let (bytes, rest) = input.split_first_chunk().ok_or(CUT_SHORT)?;
    *input = rest;
    Ok(*bytes)
}

/// A `fixed` of this size, or else bytes behind their length.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn bytes<'a>(input: &mut &'a [u8], fixed: Option<usize>) -> Result<&'a [u8], BadDatum> {
    let length = match fixed {
        Some(size) => size,
        None => length(input)?,
    };
    input.split_off(..length).ok_or(CUT_SHORT)
}

/// How many items of an array or map follow. None means that it has ended.
#[inline]
pub(crate) fn count(input: &mut &[u8]) -> Result<u64, BadDatum> {
    let count = long(input)?;
    if count < 0 {
        length(input)?;
    }
    Ok(count.unsigned_abs())
}

/// The one of `choices` that the next number picks.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn choice<'a, T>(input: &mut &[u8], choices: &'a [T]) -> Result<&'a T, BadDatum> {
    let chosen = usize::try_from(long(input)?).ok().and_then(|index| choices.get(index));
    chosen.ok_or(BadDatum::Malformed("a union or enum has an index that its schema lacks"))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn put_long(output: &mut Vec<u8>, value: i64) {
    let mut rest = (value << 1 ^ value >> 63) as u64;
    while rest >= 0x80 {
        output.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    output.push(rest as u8);
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn put_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
    put_long(output, bytes.len() as i64);
    output.extend_from_slice(bytes);
}

/// Writes a `fixed` or `bytes`, unless the size is wrong.
pub(crate) fn put_sized(output: &mut Vec<u8>, bytes: &[u8], fixed: Option<usize>) -> Option<()> {
    match fixed {
        Some(size) => (size == bytes.len()).then(|| output.extend_from_slice(bytes)),
        None => {
            put_bytes(output, bytes);
            Some(())
        }
    }
}

/// Replaces the one byte that was left at `at` for a number that was not known yet.
pub(crate) fn patch_long(output: &mut Vec<u8>, at: usize, value: i64) {
    let end = output.len();
    put_long(output, value);
    let (width, first) = (output.len() - end, output[end]);
    output[at] = first;
    output.remove(end);
    output[at + 1..].rotate_right(width - 1);
}
