//! Where JSON's tokens end. Each function is given the offset of its token's first byte.

use super::write::find_special;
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

    pub(crate) fn cause(self) -> sluicebox_record::Cause {
        match self.problem {
            Problem::TooDeep => sluicebox_record::Cause::TooDeep,
            _ => sluicebox_record::Cause::Malformed,
        }
    }
}

#[inline]
pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// Also tells whether the string has escapes.
#[inline]
pub(super) fn string_end(bytes: &[u8], mut at: usize) -> Result<(usize, bool), SyntaxError> {
    let mut escaped = false;
    at += 1;
    loop {
        at = find_special(&bytes[at..]).map_or(bytes.len(), |found| at + found);
        match bytes.get(at) {
            Some(b'"') => return Ok((at + 1, escaped)),
            Some(b'\\') => (at, escaped) = (escape_end(bytes, at)?, true),
            _ => return Err(SyntaxError::expected("a closing quote", bytes, at)),
        }
    }
}

fn escape_end(bytes: &[u8], at: usize) -> Result<usize, SyntaxError> {
    match bytes.get(at + 1) {
        Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => Ok(at + 2),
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

#[inline]
pub(super) fn word_end(bytes: &[u8], at: usize, word: &[u8]) -> Result<usize, SyntaxError> {
    match word.iter().zip(&bytes[at..]).take_while(|(wanted, found)| wanted == found).count() {
        same if same == word.len() => Ok(at + same),
        same => Err(SyntaxError::expected("a value", bytes, at + same)),
    }
}
