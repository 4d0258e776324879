//! Taking the values off a log line, and spelling them in JSON.

use memchr::{memchr, memchr_iter};

use crate::json::write;
use crate::text::Snippet;

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    /// It and the rest of its line, so that a short one can be copied in one piece of a fixed size.
    onwards: &'a [u8],
    length: usize,
    /// Whether it is known to hold nothing that JSON escapes.
    is_plain: bool,
}

impl<'a> Value<'a> {
    #[inline]
    fn bytes(self) -> &'a [u8] {
        &self.onwards[..self.length]
    }
}

pub(super) struct Values<'a> {
    rest: Option<&'a [u8]>,
    separator: u8,
}

impl<'a> Values<'a> {
    pub(super) fn new(line: &'a [u8], separator: u8) -> Self {
        Self { rest: Some(line), separator }
    }

    /// The next value, without its quotes or brackets. At least `unquoted` values without quotes follow.
    #[inline]
    pub(super) fn next(&mut self, unquoted: usize) -> Result<Option<Value<'a>>, &'static str> {
        let Some(rest) = self.rest else { return Ok(None) };
        let length = plain_length(rest);
        if length == 0 || rest[0] == b'[' || rest.get(length).is_some_and(|&byte| byte != self.separator) {
            return self.next_with_care(rest, unquoted).map(Some);
        }
        self.rest = rest.get(length + 1..);
        Ok(Some(Value { onwards: rest, length, is_plain: true }))
    }

    fn next_with_care(&mut self, mut rest: &'a [u8], unquoted: usize) -> Result<Value<'a>, &'static str> {
        let by_spaces = self.separator == b' ';
        while by_spaces && let [b' ', later @ ..] = rest {
            rest = later;
        }
        let (onwards, length, end) = match rest {
            [b'"', inside @ ..] if by_spaces => {
                let length = closing_quote(inside, unquoted).ok_or("a quote is not closed")?;
                (inside, length, length + 2)
            }
            [b'[', inside @ ..] if by_spaces && let Some(length) = time_length(inside) => {
                (inside, length, length + 2)
            }
            _ => {
                let length = memchr(self.separator, rest).unwrap_or(rest.len());
                (rest, length, length)
            }
        };
        self.rest = rest.get(end + 1..);
        Ok(Value { onwards, length, is_plain: false })
    }
}

/// How many bytes come before the first that may separate values or need an escape. Values are too
/// short for `memchr` to pay, so it looks at eight bytes at a time.
#[inline]
fn plain_length(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let up_to_a_quote = word.wrapping_sub(ONES * u64::from(b'"' + 1));
        let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
        let found = (up_to_a_quote | backslash) & !word & (ONES << 7);
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|&&byte| byte > b'"' && byte != b'\\').count()
}

/// The length of `06/Feb/2019:00:00:38 +0000`, which has a space in it, as opposed to an IPv6 address.
fn time_length(inside: &[u8]) -> Option<usize> {
    let length = memchr(b']', &inside[..inside.len().min(40)])?;
    (inside.get(2) == Some(&b'/') && matches!(inside.get(length + 1), None | Some(b' '))).then_some(length)
}

/// Clients' quotes are logged bare, so a quote closes its value only if what follows it fits: the
/// line's end, or a space and then unquoted values up to the next opening quote.
#[inline]
fn closing_quote(inside: &[u8], unquoted: usize) -> Option<usize> {
    let mut quotes = memchr_iter(b'"', inside);
    let mut quote = quotes.next()?;
    for next in quotes {
        let between = &inside[quote + 1..next];
        let is_spaced = between.starts_with(b" ") && between.ends_with(b" ");
        if is_spaced && between.iter().filter(|&&byte| byte == b' ').nth(unquoted).is_some() {
            return Some(quote);
        }
        quote = next;
    }
    matches!(inside.get(quote + 1), None | Some(b' ')).then_some(quote)
}

#[inline]
pub(super) fn write_text(output: &mut Vec<u8>, value: Value<'_>) {
    match value.bytes() {
        b"-" => output.extend_from_slice(b"null"),
        _ if value.is_plain => {
            output.push(b'"');
            Snippet::append_start(output, value.onwards, value.length);
            output.push(b'"');
        }
        text => write::string(output, text),
    }
}

/// Keeps every digit but leading zeros, which JSON forbids. Says whether `value` was a number.
#[inline]
pub(super) fn write_number(output: &mut Vec<u8>, value: Value<'_>) -> bool {
    if let digits @ [b'1'..=b'9', ..] = value.bytes()
        && digits.iter().all(u8::is_ascii_digit)
    {
        Snippet::append_start(output, value.onwards, value.length);
        return true;
    }
    let value = value.bytes();
    let mut digits = value.strip_prefix(b"-").unwrap_or(value);
    if digits.is_empty() {
        output.extend_from_slice(b"null");
        return true;
    }
    output.extend((digits.len() < value.len()).then_some(b'-'));
    while let [b'0', b'0'..=b'9', ..] = digits {
        digits = &digits[1..];
    }
    output.extend_from_slice(digits);
    let is_whole = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    digits.splitn(2, |&byte| byte == b'.').all(is_whole)
}
