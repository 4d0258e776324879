//! Decimal numbers of any size, read in place and compared exactly.

use std::cmp::Ordering;

/// The number 0.DIGITS times 10 to the power of `point`. The digits neither start nor end with a zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimal<'a> {
    negative: bool,
    /// From before the written point, and from after it.
    digits: [&'a [u8]; 2],
    point: i64,
}

impl<'a> Decimal<'a> {
    /// Reads a JSON number, or one as tables have it: with spaces around, `+`, leading zeros or a bare point.
    pub(crate) fn parse(text: &'a [u8]) -> Option<Self> {
        let (negative, rest) = sign(text.trim_ascii());
        let (whole, rest) = leading_digits(rest);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), leading_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', rest @ ..] => exponent(rest)?,
            _ => return None,
        };
        let (whole, fraction) = (without_leading_zeros(whole), without_trailing_zeros(fraction));
        let (digits, point) = if whole.is_empty() {
            let digits = without_leading_zeros(fraction);
            ([whole, digits], digits.len() as i64 - fraction.len() as i64)
        } else if fraction.is_empty() {
            ([without_trailing_zeros(whole), fraction], whole.len() as i64)
        } else {
            ([whole, fraction], whole.len() as i64)
        };
        Some(Self { negative, digits, point: point.saturating_add(exponent) })
    }

    /// -1, 0 or 1.
    pub(crate) fn signum(self) -> i8 {
        match (self.digits, self.negative) {
            ([[], []], _) => 0,
            (_, true) => -1,
            (_, false) => 1,
        }
    }

    /// How many digits its whole part has. Below 0.1, less than none.
    pub(crate) fn magnitude(self) -> i64 {
        if self.signum() == 0 { 0 } else { self.point }
    }

    /// Its first `count` digits as a number, filled up with zeros. At most 18.
    pub(super) fn leading(self, count: usize) -> i64 {
        let digits = self.digits().chain(std::iter::repeat(&b'0')).take(count);
        digits.fold(0, |number, digit| number * 10 + i64::from(digit - b'0'))
    }

    pub(crate) fn compare(self, other: Self) -> Ordering {
        let size = || self.point.cmp(&other.point).then_with(|| self.digits().cmp(other.digits()));
        match (self.signum(), other.signum()) {
            (1, 1) => size(),
            (-1, -1) => size().reverse(),
            (ours, theirs) => ours.cmp(&theirs),
        }
    }

    pub(crate) fn digits(self) -> impl Iterator<Item = &'a u8> {
        self.digits[0].iter().chain(self.digits[1])
    }
}

fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn exponent(text: &[u8]) -> Option<i64> {
    let (negative, rest) = sign(text);
    let (digits @ [_, ..], []) = leading_digits(rest) else { return None };
    let size =
        digits.iter().fold(0i64, |size, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()));
    Some(if negative { -size } else { size })
}

fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

fn without_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)]
}
