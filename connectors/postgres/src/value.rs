//! From a JSON value to the text that PostgreSQL reads for a column's type.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use sluicebox_formats::JsonPart;
use tokio_postgres::types::Type;

/// What is wrong with a value, as the end of a sentence about its field.
pub(crate) type Misfit = &'static str;

const MOST_DIMENSIONS: usize = 6;

#[derive(Clone, Copy, Default)]
pub(crate) struct Kind {
    pub(crate) item: Item,
    pub(crate) is_array: bool,
}

/// The types that need more than a value's text.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Item {
    #[default]
    Text,
    Json,
    Integer,
    Time,
    Bytes,
}

impl Kind {
    /// Appends `value`, which is not null.
    #[inline]
    pub(crate) fn write(
        self,
        value: JsonPart<'_>,
        scratch: &mut Vec<u8>,
        output: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        match value.written()[0] {
            b'[' if self.is_array => self.item.write_array(value, MOST_DIMENSIONS, scratch, output),
            _ if self.is_array => Item::Text.write(value, scratch, output),
            _ => self.item.write(value, scratch, output),
        }
    }

    /// Appends a record's key, which may be JSON or bare text.
    pub(crate) fn write_key(
        self,
        key: &[u8],
        scratch: &mut Vec<u8>,
        output: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        let is_bare = |value: &JsonPart<'_>| self.item == Item::Text && value.written()[0] != b'"';
        match JsonPart::parse(key).filter(|value| !is_bare(value)) {
            Some(value) => self.write(value, scratch, output),
            None if self.item == Item::Bytes => write_bytes(key, output),
            None => {
                output.extend_from_slice(key);
                Ok(())
            }
        }
    }
}

impl Item {
    pub(crate) fn of(oid: u32) -> Self {
        match Type::from_oid(oid) {
            Some(Type::JSON | Type::JSONB) => Self::Json,
            Some(Type::INT2 | Type::INT4 | Type::INT8) => Self::Integer,
            Some(Type::TIMESTAMP | Type::TIMESTAMPTZ | Type::DATE) => Self::Time,
            Some(Type::BYTEA) => Self::Bytes,
            _ => Self::Text,
        }
    }

    #[inline]
    fn write(self, value: JsonPart<'_>, scratch: &mut Vec<u8>, output: &mut Vec<u8>) -> Result<(), Misfit> {
        let text = if self == Self::Json { value.written() } else { value.text(scratch) };
        match self {
            Self::Integer => output.extend_from_slice(without_zero_fraction(text)),
            Self::Bytes => write_bytes(text, output)?,
            Self::Time if is_count(text) => write_time(text, output)?,
            Self::Text | Self::Json | Self::Time => output.extend_from_slice(text),
        }
        Ok(())
    }

    fn write_array(
        self,
        array: JsonPart<'_>,
        dimensions: usize,
        scratch: &mut Vec<u8>,
        output: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        let inner = dimensions.checked_sub(1).ok_or("has more dimensions than an array can")?;
        output.push(b'{');
        for (index, item) in array.items().into_iter().flatten().enumerate() {
            output.extend((index > 0).then_some(b','));
            match item.written()[0] {
                b'n' => output.extend_from_slice(b"NULL"),
                b'[' if self != Self::Json => self.write_array(item, inner, scratch, output)?,
                _ => {
                    let start = output.len();
                    self.write(item, scratch, output)?;
                    quote_from(start, scratch, output);
                }
            }
        }
        output.push(b'}');
        Ok(())
    }
}

/// Makes the end of `output` an item of an array.
fn quote_from(start: usize, scratch: &mut Vec<u8>, output: &mut Vec<u8>) {
    scratch.clear();
    scratch.extend(output.drain(start..));
    output.push(b'"');
    for &byte in scratch.iter() {
        output.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        output.push(byte);
    }
    output.push(b'"');
}

fn split_at_point(text: &[u8]) -> (&[u8], &[u8]) {
    text.iter()
        .position(|&byte| byte == b'.')
        .map_or((text, &[]), |point| (&text[..point], &text[point + 1..]))
}

/// Many writers of JSON spell seven as `7.0`.
fn without_zero_fraction(text: &[u8]) -> &[u8] {
    let (whole, fraction) = split_at_point(text);
    if fraction.iter().all(|&digit| digit == b'0') { whole } else { text }
}

/// Eight digits are a date without hyphens. PostgreSQL would take many other numbers for dates too.
fn is_count(text: &[u8]) -> bool {
    let (whole, fraction) = split_at_point(text);
    text.len() != 8 && whole.iter().chain(fraction).all(u8::is_ascii_digit)
}

/// Seconds, milliseconds, microseconds or nanoseconds, which the length tells apart from 2001 to 2286.
fn write_time(count: &[u8], output: &mut Vec<u8>) -> Result<(), Misfit> {
    const NO_TIME: Misfit = "is neither a time nor a count since 1970 of 10, 13, 16 or 19 digits";
    let (whole, fraction) = split_at_point(count);
    if !matches!(whole.len(), 10 | 13 | 16 | 19) {
        return Err(NO_TIME);
    }
    let digits = whole.iter().chain(fraction).chain(std::iter::repeat(&b'0')).take(19);
    let nanoseconds = digits.fold(0, |number, digit| number * 10 + i128::from(digit - b'0'));
    let time = Timestamp::from_nanosecond(nanoseconds).map_err(|_| NO_TIME)?;
    write!(output, "{time}").map_err(|_| NO_TIME)
}

fn write_bytes(text: &[u8], output: &mut Vec<u8>) -> Result<(), Misfit> {
    if text.starts_with(b"\\x") {
        output.extend_from_slice(text);
        return Ok(());
    }
    let start = output.len() + 2;
    output.extend_from_slice(b"\\x");
    BASE64_STANDARD.decode_vec(text, output).map_err(|_| "is neither base64 nor `\\x` and hex digits")?;
    let length = output.len() - start;
    output.resize(start + 2 * length, 0);
    for index in (0..length).rev() {
        let byte = output[start + index];
        let digits = [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
        output[start + 2 * index..][..2].copy_from_slice(&digits);
    }
    Ok(())
}
