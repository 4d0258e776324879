//! A validating pull parser over one complete text. It neither allocates nor recurses, and it leaves
//! checking UTF-8 to its callers.

use super::brackets::container_end;
use super::token::{self, is_space};
pub(crate) use super::token::{Problem, SyntaxError};
use crate::MAX_NESTING;

type Parsed<T> = Result<T, SyntaxError>;

/// What a value is, going by its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
}

/// A place in JSON text. A copy is a bookmark. After each key or item, its value must be taken.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    depth: usize,
    /// An object or array was just entered, so no comma is due.
    first: bool,
    /// The text is known to be valid, and skipping by brackets has paid so far.
    trusting: bool,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, depth: 0, first: false, trusting: false }
    }

    /// If the text `is_valid`, what is skipped need not be checked again.
    #[inline]
    pub(crate) fn trusting(self, is_valid: bool) -> Self {
        Self { trusting: is_valid, ..self }
    }

    /// How many bytes are behind it. After [`peek`](Self::peek), where the value starts.
    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.at
    }

    /// How many objects and arrays it is inside.
    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn peek(&mut self) -> Parsed<Kind> {
        Ok(match self.next_byte() {
            Some(b'"') => Kind::String,
            Some(b'-' | b'0'..=b'9') => Kind::Number,
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b't' | b'f') => Kind::Boolean,
            Some(b'n') => Kind::Null,
            _ => return Err(self.expected("a value")),
        })
    }

    #[inline]
    pub(crate) fn enter_object(&mut self) -> Parsed<()> {
        self.enter(b'{', "an object")
    }

    /// Moves to the next member's value, or out of the object.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn next_key(&mut self) -> Parsed<Option<Text<'a>>> {
        if !self.has_more(true)? {
            return Ok(None);
        }
        if self.next_byte() != Some(b'"') {
            return Err(self.expected("a key in quotes"));
        }
        let (end, escaped) = token::key_end(self.bytes, self.at)?;
        let key = Text { quoted: self.up_to(end), escaped };
        self.take(b':', "a colon")?;
        Ok(Some(key))
    }

    /// Moves to the next member's value if the text up to it is exactly `prefix`: a comma unless the
    /// member is the first, a valid key and a colon. That is quicker than finding where a key ends.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn pass_key(&mut self, prefix: &[u8]) -> bool {
        let matches = self.bytes[self.at..].get(..prefix.len()).is_some_and(|text| same(text, prefix));
        if matches {
            (self.at, self.first) = (self.at + prefix.len(), false);
        }
        matches
    }

    #[inline]
    pub(crate) fn enter_array(&mut self) -> Parsed<()> {
        self.enter(b'[', "an array")
    }

    /// Moves to the next item, or out of the array with `false`.
    #[inline]
    pub(crate) fn next_item(&mut self) -> Parsed<bool> {
        self.has_more(false)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn string(&mut self) -> Parsed<Text<'a>> {
        if self.next_byte() != Some(b'"') {
            return Err(self.expected("a string"));
        }
        let (end, escaped) = token::string_end(self.bytes, self.at)?;
        Ok(Text { quoted: self.up_to(end), escaped })
    }

    /// A number as it is written.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn number(&mut self) -> Parsed<&'a [u8]> {
        self.next_byte();
        Ok(self.up_to(token::number_end(self.bytes, self.at)?))
    }

    #[inline]
    pub(crate) fn boolean(&mut self) -> Parsed<bool> {
        let value = self.next_byte() == Some(b't');
        self.at = token::word_end(self.bytes, self.at, if value { b"true" } else { b"false" })?;
        Ok(value)
    }

    #[inline]
    pub(crate) fn null(&mut self) -> Parsed<()> {
        self.next_byte();
        self.at = token::word_end(self.bytes, self.at, b"null")?;
        Ok(())
    }

    /// Checks the next value and gives it as it is written.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn skip(&mut self) -> Parsed<&'a [u8]> {
        let end = match self.next_byte() {
            Some(b'"') => token::string_end(self.bytes, self.at)?.0,
            Some(b'{' | b'[')
                if self.trusting
                    && let Some(end) = container_end(self.bytes, self.at) =>
            {
                end
            }
            Some(b'{' | b'[') => {
                self.trusting = false;
                token::value_end(self.bytes, self.at, self.depth)?.0
            }
            _ => token::bare_end(self.bytes, self.at)?,
        };
        Ok(self.up_to(end))
    }

    /// Checks the members or items that are left, and moves out of their object or array.
    pub(crate) fn leave(&mut self, object: bool) -> Parsed<()> {
        // A copy stays in registers.
        let mut rest = *self;
        while if object { rest.next_key()?.is_some() } else { rest.next_item()? } {
            rest.skip()?;
        }
        *self = rest;
        Ok(())
    }

    /// Checks that only whitespace is left.
    #[inline]
    pub(crate) fn end(&mut self) -> Parsed<()> {
        self.next_byte().map_or(Ok(()), |_| Err(self.expected("nothing after the value")))
    }

    #[inline]
    fn enter(&mut self, opener: u8, what: &'static str) -> Parsed<()> {
        self.take(opener, what)?;
        if self.depth == MAX_NESTING {
            return Err(SyntaxError { problem: Problem::TooDeep, offset: self.at - 1 });
        }
        (self.depth, self.first) = (self.depth + 1, true);
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn has_more(&mut self, in_object: bool) -> Parsed<bool> {
        let first = std::mem::take(&mut self.first);
        if self.next_byte() == Some(token::closer(in_object)) {
            (self.at, self.depth) = (self.at + 1, self.depth.saturating_sub(1));
            return Ok(false);
        }
        if !first {
            self.take(b',', token::after_value(in_object))?;
        }
        Ok(true)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take(&mut self, byte: u8, what: &'static str) -> Parsed<()> {
        if self.next_byte() != Some(byte) {
            return Err(self.expected(what));
        }
        self.at += 1;
        Ok(())
    }

    /// Moves past whitespace.
    #[inline]
    fn next_byte(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                byte if byte <= b' ' && is_space(byte) => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn up_to(&mut self, end: usize) -> &'a [u8] {
        &self.bytes[std::mem::replace(&mut self.at, end)..end]
    }

    #[inline]
    fn expected(&self, what: &'static str) -> SyntaxError {
        SyntaxError::expected(what, self.bytes, self.at)
    }
}

/// A string or key whose escapes are known to be valid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Text<'a> {
    quoted: &'a [u8],
    escaped: bool,
}

impl<'a> Text<'a> {
    /// As it is written, quotes included.
    #[inline]
    pub(crate) fn quoted(self) -> &'a [u8] {
        self.quoted
    }

    /// As it is written between the quotes.
    #[inline]
    pub(crate) fn raw(self) -> &'a [u8] {
        &self.quoted[1..self.quoted.len() - 1]
    }

    /// Whether it stands for `name`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is(self, name: &[u8]) -> bool {
        if self.escaped { self.is_once_unescaped(name) } else { same(self.raw(), name) }
    }

    #[cold]
    fn is_once_unescaped(self, name: &[u8]) -> bool {
        let mut rest = Some(name);
        self.unescape(|piece| rest = rest.and_then(|rest| rest.strip_prefix(piece)));
        rest.is_some_and(<[u8]>::is_empty)
    }

    /// What it stands for. Only a text with escapes overwrites `scratch`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn unescaped<'s>(self, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        if !self.escaped {
            return self.raw();
        }
        scratch.clear();
        self.unescape(|piece| scratch.extend_from_slice(piece));
        scratch
    }

    /// Half a surrogate pair becomes U+FFFD, as UTF-8 has no way to write it.
    fn unescape(self, mut emit: impl FnMut(&[u8])) {
        let mut rest = self.raw();
        while let Some(at) = memchr::memchr(b'\\', rest) {
            emit(&rest[..at]);
            rest = &rest[at..];
            let (character, length) = match rest[1] {
                b'u' => {
                    let units = [0, 6].into_iter().map_while(|at| code_unit(&rest[at..]));
                    let decoded = char::decode_utf16(units).next().and_then(Result::ok);
                    let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
                    (character, 6 * character.len_utf16())
                }
                b'b' => ('\x08', 2),
                b'f' => ('\x0C', 2),
                b'n' => ('\n', 2),
                b'r' => ('\r', 2),
                b't' => ('\t', 2),
                itself => (itself.into(), 2),
            };
            emit(character.encode_utf8(&mut [0; 4]).as_bytes());
            rest = &rest[length..];
        }
        emit(rest);
    }
}

/// `one == other`, without a call for the lengths that most keys have.
#[cfg_attr(not(debug_assertions), inline(always))]
fn same(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8]) -> Option<([u8; N], [u8; N])> {
        Some((*bytes.first_chunk()?, *bytes.last_chunk()?))
    }
    match one.len() {
        length if length != other.len() => false,
        4..8 => ends::<4>(one) == ends(other),
        8..=16 => ends::<8>(one) == ends(other),
        _ => one == other,
    }
}

fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
