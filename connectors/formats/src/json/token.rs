//! Where JSON's tokens and values end, in text that is all at hand. Each function is given the offset
//! of the first byte.

use sluicebox_record::Cause;

use super::write::{find_special, find_special_in_word, is_special};
use crate::MAX_NESTING;

/// Why text is not JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Problem {
    #[error("it ends early")]
    EndedEarly,
    /// Holds what should have come.
    #[error("expected {0}")]
    Malformed(&'static str),
    #[error("it is nested more than {MAX_NESTING} levels deep")]
    TooDeep,
}

/// A [`Problem`], and where in the text it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} at byte {offset}")]
pub(crate) struct SyntaxError {
    pub(crate) problem: Problem,
    pub(crate) offset: usize,
}

impl SyntaxError {
    /// `bytes` lack `what` at `offset`.
    #[cold]
    pub(super) fn expected(what: &'static str, bytes: &[u8], offset: usize) -> Self {
        let problem = if offset < bytes.len() { Problem::Malformed(what) } else { Problem::EndedEarly };
        Self { problem, offset: offset.min(bytes.len()) }
    }

    pub(crate) fn cause(self) -> Cause {
        match self.problem {
            Problem::TooDeep => Cause::TooDeep,
            _ => Cause::Malformed,
        }
    }
}

#[inline]
pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// Whether `byte` may be part of a number or a word.
#[inline]
pub(super) fn is_bare(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}

/// Which of the open values are objects, a bit for each.
#[derive(Default)]
pub(super) struct Nesting {
    objects: [u64; MAX_NESTING.div_ceil(64)],
    pub(super) depth: usize,
}

impl Nesting {
    #[inline]
    pub(super) fn push(&mut self, is_object: bool) {
        if let Some(word) = self.objects.get_mut(self.depth / 64) {
            *word = *word << 1 | u64::from(is_object);
        }
        self.depth += 1;
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        self.depth -= 1;
        if let Some(word) = self.objects.get_mut(self.depth / 64) {
            *word >>= 1;
        }
    }

    /// Unknown at the top, and beyond the limit of nesting.
    #[inline]
    pub(super) fn in_object(&self) -> Option<bool> {
        self.objects.get(self.depth.wrapping_sub(1) / 64).map(|word| word & 1 == 1)
    }
}

/// Checks a value that is `depth` levels down. Also tells whether there is a line break in it.
pub(super) fn value_end(bytes: &[u8], at: usize, depth: usize) -> Result<(usize, bool), SyntaxError> {
    outermost_end(bytes, at, depth, &mut Nesting::default(), |_| {})
}

/// Like [`value_end`], and on through the rest of all that is open in `nesting`. `passed` gets the offset
/// of each comma, and of each bracket that changes `nesting`, so that a caller can go on from the last.
#[inline(always)]
pub(super) fn outermost_end(
    bytes: &[u8],
    mut at: usize,
    depth: usize,
    nesting: &mut Nesting,
    mut passed: impl FnMut(usize),
) -> Result<(usize, bool), SyntaxError> {
    let mut broken = false;
    loop {
        match significant(bytes, &mut at, &mut broken) {
            b'"' => at = string_end(bytes, at)?.0,
            b'{' | b'[' if depth + nesting.depth >= MAX_NESTING => {
                return Err(SyntaxError { problem: Problem::TooDeep, offset: at });
            }
            opener @ (b'{' | b'[') => {
                let opener_at = at;
                at += 1;
                if significant(bytes, &mut at, &mut broken) != closer(opener == b'{') {
                    nesting.push(opener == b'{');
                    passed(opener_at);
                    if opener == b'{' {
                        at = colon_end(bytes, at, &mut broken)?;
                    }
                    continue;
                }
                at += 1;
            }
            _ => at = bare_end(bytes, at)?,
        }
        loop {
            let Some(in_object) = nesting.in_object() else { return Ok((at, broken)) };
            match significant(bytes, &mut at, &mut broken) {
                b',' => {
                    passed(at);
                    break at = if in_object { colon_end(bytes, at + 1, &mut broken)? } else { at + 1 };
                }
                byte if byte == closer(in_object) => nesting.pop(),
                _ => return Err(SyntaxError::expected(after_value(in_object), bytes, at)),
            }
            passed(at);
            at += 1;
        }
    }
}

#[inline]
pub(super) fn closer(of_object: bool) -> u8 {
    if of_object { b'}' } else { b']' }
}

/// What is expected after a member or an item.
pub(super) fn after_value(in_object: bool) -> &'static str {
    if in_object { "a comma or a closing brace" } else { "a comma or a closing bracket" }
}

/// Moves to the next byte that is not whitespace, and gives it. The end gives 0.
#[inline(always)]
fn significant(bytes: &[u8], at: &mut usize, broken: &mut bool) -> u8 {
    loop {
        match bytes.get(*at) {
            Some(&byte) if byte > b' ' || !is_space(byte) => return byte,
            Some(&space) => (*at, *broken) = (*at + 1, *broken | (space == b'\n')),
            None => return 0,
        }
    }
}

/// Moves over a key and its colon.
#[inline(always)]
fn colon_end(bytes: &[u8], mut at: usize, broken: &mut bool) -> Result<usize, SyntaxError> {
    if significant(bytes, &mut at, broken) != b'"' {
        return Err(SyntaxError::expected("a key in quotes", bytes, at));
    }
    at = key_end(bytes, at)?.0;
    if significant(bytes, &mut at, broken) != b':' {
        return Err(SyntaxError::expected("a colon", bytes, at));
    }
    Ok(at + 1)
}

/// The end of a number or a word.
#[inline]
pub(super) fn bare_end(bytes: &[u8], at: usize) -> Result<usize, SyntaxError> {
    match bytes.get(at) {
        Some(b'-' | b'0'..=b'9') => number_end(bytes, at),
        Some(b't') => word_end(bytes, at, b"true"),
        Some(b'f') => word_end(bytes, at, b"false"),
        _ => word_end(bytes, at, b"null"),
    }
}

/// Also tells whether the string has escapes.
#[inline(always)]
pub(super) fn string_end(bytes: &[u8], at: usize) -> Result<(usize, bool), SyntaxError> {
    quoted_end(bytes, at, find_special_in_word)
}

/// Like [`string_end`]. Keys repeat from record to record, so a branch for each byte is predicted, and
/// the processor runs ahead instead of waiting for a length to be worked out.
#[inline(always)]
pub(super) fn key_end(bytes: &[u8], at: usize) -> Result<(usize, bool), SyntaxError> {
    static SPECIAL: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = is_special(byte as u8);
            byte += 1;
        }
        table
    };
    quoted_end(bytes, at, |word| word.iter().position(|&byte| SPECIAL[usize::from(byte)]))
}

#[inline(always)]
fn quoted_end(
    bytes: &[u8],
    mut at: usize,
    find: impl Fn([u8; 8]) -> Option<usize>,
) -> Result<(usize, bool), SyntaxError> {
    let mut escaped = false;
    at += 1;
    loop {
        at = loop {
            let Some(word) = bytes.get(at..at + 8).and_then(<[u8]>::as_array) else {
                break search_tail(bytes, at);
            };
            match find(*word) {
                Some(found) => break at + found,
                None => at += 8,
            }
        };
        match bytes.get(at) {
            Some(b'"') => return Ok((at + 1, escaped)),
            Some(b'\\') => (at, escaped) = (escape_end(bytes, at)?, true),
            _ => return Err(SyntaxError::expected("a closing quote", bytes, at)),
        }
    }
}

#[cold]
fn search_tail(bytes: &[u8], at: usize) -> usize {
    find_special(&bytes[at..]).map_or(bytes.len(), |found| at + found)
}

pub(super) fn is_short_escape(letter: u8) -> bool {
    matches!(letter, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't')
}

fn escape_end(bytes: &[u8], at: usize) -> Result<usize, SyntaxError> {
    match bytes.get(at + 1) {
        Some(&letter) if is_short_escape(letter) => Ok(at + 2),
        Some(b'u') => match (at + 2..at + 6).find(|&at| !bytes.get(at).is_some_and(u8::is_ascii_hexdigit)) {
            Some(at) => Err(SyntaxError::expected("a hexadecimal digit", bytes, at)),
            None => Ok(at + 6),
        },
        _ => Err(SyntaxError::expected("a valid escape", bytes, at + 1)),
    }
}

#[inline]
pub(super) fn number_end(bytes: &[u8], mut at: usize) -> Result<usize, SyntaxError> {
    let digits = |at: usize| match bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Err(SyntaxError::expected("a digit", bytes, at)),
        count => Ok(at + count),
    };
    at += usize::from(bytes.get(at) == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

/// A number that is only digits, after a minus if it has one.
#[inline]
pub(crate) fn integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = text.strip_prefix(b"-").map_or((false, text), |digits| (true, digits));
    if !(1..=19).contains(&digits.len()) {
        return None;
    }
    let size = digits
        .iter()
        .try_fold(0, |size, byte| byte.is_ascii_digit().then(|| size * 10 + u64::from(byte - b'0')))?;
    if negative { 0i64.checked_sub_unsigned(size) } else { i64::try_from(size).ok() }
}

#[inline]
pub(super) fn word_end(bytes: &[u8], at: usize, word: &[u8]) -> Result<usize, SyntaxError> {
    match word.iter().zip(&bytes[at..]).take_while(|(wanted, found)| wanted == found).count() {
        same if same == word.len() => Ok(at + same),
        same => Err(SyntaxError::expected("a value", bytes, at + same)),
    }
}
