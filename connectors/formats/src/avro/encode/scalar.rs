//! Values with nothing inside them. Nothing is written unless the value fits.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{number, time};
use crate::avro::binary::{put_bytes, put_long, put_sized};
use crate::avro::plan::{Node, Plan};

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Null,
    Boolean(bool),
    Number(&'a [u8]),
    Text(&'a [u8]),
}

/// How freely a value is read. A union's branches are all tried exactly before any is tried otherwise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    /// As its type is spelled in JSON.
    Exact,
    /// In any spelling that loses nothing.
    Converted,
    /// A number that no numeric type holds, as a string of its digits.
    Digits,
    /// Any number or boolean, as a string of its JSON.
    Spelled,
}

impl Scalar<'_> {
    /// What an exact [`write`](Self::write) does with most strings and integers, without a search.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write_usual(self, node: &Node, output: &mut Vec<u8>) -> Option<()> {
        match (self, node) {
            (Self::Text(text), Node::String) => put_bytes(output, text),
            (Self::Text(text), Node::Union(union)) => {
                put_long(output, union.of_strings?);
                put_bytes(output, text);
            }
            (Self::Number(text), Node::Union(union)) => {
                let (index, value) = (union.of_integers?, number::integer(text)?);
                put_long(output, index);
                put_long(output, value);
            }
            _ => return None,
        }
        Some(())
    }

    pub(super) fn write(self, plan: &Plan, node: &Node, fit: Fit, output: &mut Vec<u8>) -> Option<()> {
        let Node::Union(union) = node else { return self.write_as(node, fit, output) };
        let start = output.len();
        union.preferred.iter().find_map(|&(index, branch)| {
            put_long(output, index);
            let written = self.write_as(&plan.nodes[branch], fit, output);
            if written.is_none() {
                output.truncate(start);
            }
            written
        })
    }

    #[inline]
    fn write_as(self, node: &Node, fit: Fit, output: &mut Vec<u8>) -> Option<()> {
        match (fit, self, node) {
            (Fit::Exact, Self::Text(text), Node::String) => put_bytes(output, text),
            (Fit::Exact, Self::Number(text), Node::Long) => put_long(output, number::integer(text)?),
            (Fit::Exact, Self::Null, Node::Null) => {}
            (Fit::Exact, _, Node::Null) => return None,
            (Fit::Exact, Self::Boolean(value), Node::Boolean) => output.push(value.into()),
            (Fit::Exact, Self::Number(text), _) => exact_number(text, node, output)?,
            (Fit::Exact, Self::Text(text), _) => exact_text(text, node, output)?,
            (Fit::Converted, Self::Text([]), Node::Null) => {}
            (Fit::Converted, Self::Text(text), Node::Boolean) => {
                output.push(boolean(text.trim_ascii())?.into())
            }
            // A date of eight digits is far likelier than a count of days in quotes.
            (Fit::Converted, Self::Text(_), Node::Date) => return None,
            (Fit::Converted, Self::Text(text) | Self::Number(text), _) => converted(text, node, output)?,
            (Fit::Spelled, Self::Number(text), Node::String) => put_bytes(output, text),
            (Fit::Spelled, Self::Boolean(value), Node::String) => {
                put_bytes(output, if value { b"true" } else { b"false" })
            }
            (Fit::Digits, Self::Number(text), Node::String) if number::needs_string(text) => {
                put_bytes(output, text)
            }
            _ => return None,
        }
        Some(())
    }
}

fn exact_number(text: &[u8], node: &Node, output: &mut Vec<u8>) -> Option<()> {
    match *node {
        Node::Int => put_long(output, int(number::integer(text)?)?),
        Node::Float => output.extend(number::exact_float::<f32>(text)?.to_le_bytes()),
        Node::Double => output.extend(number::exact_float::<f64>(text)?.to_le_bytes()),
        Node::Decimal { .. } | Node::BigDecimal => converted(text, node, output)?,
        _ => return None,
    }
    Some(())
}

fn exact_text(text: &[u8], node: &Node, output: &mut Vec<u8>) -> Option<()> {
    match *node {
        Node::Enum(ref symbols) => put_long(output, *symbols.indexes.get(text)? as i64),
        Node::Binary { fixed } => base64(text, fixed, output)?,
        Node::Uuid => output.extend(uuid(text)?),
        Node::Date => put_long(output, int(time::date(text)?)?),
        Node::Time { digits } => put_long(output, time::time(text, digits)?),
        Node::Timestamp { digits, utc } => put_long(output, time::timestamp(text, digits, utc)?),
        _ => return None,
    }
    Some(())
}

/// A number in any spelling. For a time, it counts the schema's units.
fn converted(text: &[u8], node: &Node, output: &mut Vec<u8>) -> Option<()> {
    match *node {
        Node::Int | Node::Date | Node::Time { digits: 3 } => put_long(output, int(number::whole(text)?)?),
        Node::Long | Node::Time { .. } | Node::Timestamp { .. } => put_long(output, number::whole(text)?),
        Node::Float => output.extend(number::float::<f32>(text)?.to_le_bytes()),
        Node::Double => output.extend(number::float::<f64>(text)?.to_le_bytes()),
        Node::Decimal { fixed, precision, scale } => number::decimal(text, precision, scale, fixed, output)?,
        Node::BigDecimal => number::big_decimal(text, output)?,
        _ => return None,
    }
    Some(())
}

fn int(value: i64) -> Option<i64> {
    i32::try_from(value).ok().map(i64::from)
}

fn boolean(text: &[u8]) -> Option<bool> {
    let is = |word: &[u8], digit: &[u8]| text.eq_ignore_ascii_case(word) || text == digit;
    is(b"true", b"1").then_some(true).or(is(b"false", b"0").then_some(false))
}

fn base64(text: &[u8], fixed: Option<usize>, output: &mut Vec<u8>) -> Option<()> {
    let mut small = [0; 96];
    match BASE64_STANDARD.decode_slice(text, &mut small) {
        Ok(length) => put_sized(output, &small[..length], fixed),
        Err(_) => put_sized(output, &BASE64_STANDARD.decode(text).ok()?, fixed),
    }
}

fn uuid(text: &[u8]) -> Option<[u8; 16]> {
    let mut value = 0u128;
    for (at, &byte) in <&[u8; 36]>::try_from(text).ok()?.iter().enumerate() {
        match at {
            8 | 13 | 18 | 23 => (byte == b'-').then_some(())?,
            _ => value = value << 4 | u128::from(char::from(byte).to_digit(16)?),
        }
    }
    Some(value.to_be_bytes())
}
