//! Numbers in text as Avro's numeric types, unless a digit would be lost.

use std::fmt::LowerExp;
use std::str::FromStr;

use crate::avro::binary::{patch_long, put_bytes, put_long};
use crate::avro::plan::LONGEST_DECIMAL;
use crate::fields::number::Decimal;
pub(in crate::avro) use crate::json::integer;

/// No float has more significant digits than this, even written out in full.
const MOST_FLOAT_DIGITS: usize = 800;
const MOST_DECIMAL_DIGITS: usize = LONGEST_DECIMAL * 12 / 5;

pub(in crate::avro) trait Float: Copy + FromStr + LowerExp + Into<f64> + zmij::Float {
    /// Any number with this many digits survives being one.
    const DIGITS: usize;
}

impl Float for f32 {
    const DIGITS: usize = 6;
}

impl Float for f64 {
    const DIGITS: usize = 15;
}

/// A whole number in any spelling, such as `1.0` or `+1e3`.
pub(super) fn whole(text: &[u8]) -> Option<i64> {
    integer(text).or_else(|| {
        let number = Decimal::parse(text)?;
        let size = scaled(number, 0, 19)?.fold(0, |size, digit| size * 10 + i128::from(digit));
        i64::try_from(size * i128::from(number.signum())).ok()
    })
}

/// The nearest float, if that gives `text` back when it is written with as many digits.
pub(super) fn float<F: Float>(text: &[u8]) -> Option<F> {
    let value: F = str::from_utf8(text.trim_ascii()).ok()?.parse().ok()?;
    let size = value.into().abs();
    if text.len() <= F::DIGITS && (1e-30..1e30).contains(&size) {
        return Some(value);
    }
    // Only the words for what is not finite parse as a float and not as a number.
    let Some(number) = Decimal::parse(text) else { return Some(value) };
    let digits = number.digits().count();
    let gives_back = size.is_finite()
        && digits <= MOST_FLOAT_DIGITS
        && (equals(number, zmij::Buffer::new().format_finite(value))
            || equals(number, &format!("{value:.0$e}", digits.saturating_sub(1))));
    gives_back.then_some(value)
}

/// Like [`float`], but an integer, which may be an id, has to be the float's very value.
pub(in crate::avro) fn exact_float<F: Float>(text: &[u8]) -> Option<F> {
    let value = float::<F>(text)?;
    let is_long_integer = text.len() > F::DIGITS && text[1..].iter().all(u8::is_ascii_digit);
    (!is_long_integer || equals(Decimal::parse(text)?, &format!("{:.0}", value.into()))).then_some(value)
}

/// Whether a JSON number is neither a long nor a double.
pub(in crate::avro) fn needs_string(text: &[u8]) -> bool {
    integer(text).is_none() && exact_float::<f64>(text).is_none()
}

fn equals(number: Decimal, text: &str) -> bool {
    Decimal::parse(text.as_bytes()).is_some_and(|other| number.compare(other).is_eq())
}

pub(super) fn decimal(
    text: &[u8],
    precision: usize,
    scale: usize,
    fixed: Option<usize>,
    output: &mut Vec<u8>,
) -> Option<()> {
    let mut buffer = [0; LONGEST_DECIMAL];
    let bytes = unscaled(Decimal::parse(text)?, i64::try_from(scale).ok()?, precision, &mut buffer)?;
    match fixed {
        None => put_bytes(output, bytes),
        Some(size @ ..=LONGEST_DECIMAL) => {
            let sign = if bytes[0] < 0x80 { 0 } else { 0xFF };
            output.extend(std::iter::repeat_n(sign, size.checked_sub(bytes.len())?));
            output.extend_from_slice(bytes);
        }
        Some(_) => return None,
    }
    Some(())
}

/// Its scale is the one written, so `1.50` keeps its zero.
pub(super) fn big_decimal(text: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let number = Decimal::parse(text)?;
    let mut parts = str::from_utf8(text.trim_ascii()).ok()?.split(['e', 'E']);
    let places = parts.next()?.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let exponent: i32 = parts.next().map_or(Some(0), |exponent| exponent.parse().ok())?;
    let scale = i32::try_from(places).ok()?.checked_sub(exponent)?.into();
    let mut buffer = [0; LONGEST_DECIMAL];
    let (bytes, start) = (unscaled(number, scale, usize::MAX, &mut buffer)?, output.len());
    output.push(0);
    put_bytes(output, bytes);
    put_long(output, scale);
    patch_long(output, start, (output.len() - start - 1) as i64);
    Some(())
}

/// The digits of `number` times 10^`scale`, if that is whole and has at most `most` of them.
fn scaled(number: Decimal<'_>, scale: i64, most: usize) -> Option<impl Iterator<Item = u8>> {
    let length = if number.signum() == 0 {
        0
    } else {
        usize::try_from(number.magnitude().checked_add(scale)?).ok()?
    };
    let digits = number.digits().map(|digit| digit - b'0').chain(std::iter::repeat(0));
    (number.digits().count()..=most).contains(&length).then(|| digits.take(length))
}

/// `number` times 10^`scale` in big-endian two's complement, in as few bytes as hold it.
fn unscaled<'a>(
    number: Decimal,
    scale: i64,
    precision: usize,
    buffer: &'a mut [u8; LONGEST_DECIMAL],
) -> Option<&'a [u8]> {
    let digits = scaled(number, scale, precision.min(MOST_DECIMAL_DIGITS))?;
    // The byte before `first` stays zero, for the sign.
    let mut first = buffer.len();
    for digit in digits {
        let mut carry = u16::from(digit);
        for byte in buffer[first..].iter_mut().rev() {
            carry += u16::from(*byte) * 10;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        if carry > 0 {
            first -= 1;
            buffer[first] = carry as u8;
        }
    }
    let bytes = &mut buffer[first - 1..];
    if number.signum() < 0 {
        let mut carry = true;
        bytes.iter_mut().rev().for_each(|byte| (*byte, carry) = (!*byte).overflowing_add(carry.into()));
    }
    let needless = matches!(bytes, [0, 0..=0x7F, ..] | [0xFF, 0x80..=0xFF, ..]);
    Some(&bytes[needless.into()..])
}
