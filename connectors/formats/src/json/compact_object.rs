//! Checking an object that is written as programs write them, which most records are.
//!
//! A [`Cursor`](super::cursor::Cursor) cannot look for the end of a string before it has found the end of
//! the last. Here the quotes of 64 bytes are found at once, which takes a third less time.

use wide::u8x16;

use super::token;

const WINDOW: usize = 64;

pub(crate) struct Member<'a> {
    pub(crate) name: &'a [u8],
    /// From the start of its value, which is valid, to the end of the object.
    pub(crate) rest: &'a [u8],
    /// What its value stands for, if that is a string without escapes.
    pub(crate) text: Option<&'a [u8]>,
}

/// Shows each member to `visit`, and tells that `json` is one valid object, though perhaps not UTF-8.
/// It gives up, perhaps half-way, on faults, but also on short texts, on names with escapes, and on
/// whitespace other than one space after a colon or a comma.
#[inline(always)]
pub(crate) fn check<'a>(json: &'a [u8], mut visit: impl FnMut(Member<'a>)) -> Option<()> {
    if json.len() < WINDOW || !json.starts_with(b"{\"") {
        return None;
    }
    let (mut specials, mut opening) = (Specials::at(json, 0), 1);
    loop {
        let closing = specials.second();
        let start = match json.get(closing..closing + 3)? {
            b"\":\"" => closing + 2,
            b"\": " => closing + 3,
            [b'"', b':', _] => closing + 2,
            _ => return None,
        };
        let (end, text) = match *json.get(start)? {
            b'"' => match specials.second() {
                last if json.get(last) == Some(&b'"') => (last + 1, json.get(start + 1..last)),
                _ => (specials.skip_to(token::string_end(json, start).ok()?.0), None),
            },
            b'{' | b'[' => (specials.skip_to(token::value_end(json, start, 1).ok()?.0), None),
            b'0'..=b'9' => (token::number_end(json, start).ok()?, None),
            _ => (token::bare_end(json, start).ok()?, None),
        };
        visit(Member { name: &json[opening + 1..closing], rest: &json[start..], text });
        opening = match json[end..] {
            [b',', b'"', ..] => end + 1,
            [b',', b' ', b'"', ..] => end + 2,
            [b'}'] => return Some(()),
            _ => return None,
        }
    }
}

/// The places of the quotes, backslashes and control characters in a text that fills a window.
struct Specials<'a> {
    json: &'a [u8],
    start: usize,
    /// A bit for each that is still to come in the window at `start`.
    ahead: u64,
}

impl<'a> Specials<'a> {
    #[inline(always)]
    fn at(json: &'a [u8], start: usize) -> Self {
        let (fitting, mut found) = (start.min(json.len() - WINDOW), 0);
        for (index, &chunk) in json[fitting..][..WINDOW].as_chunks::<16>().0.iter().enumerate() {
            let (chunk, all) = (u8x16::from_array(chunk), u8x16::splat);
            // Flipping one bit puts the quote right above the control characters.
            let flipped = chunk ^ all(2);
            let is_special = flipped.min(all(0x20)).simd_eq(flipped) | chunk.simd_eq(all(b'\\'));
            found |= u64::from(is_special.to_bitmask()) << (16 * index);
        }
        Self { json, start, ahead: found.unbounded_shr((start - fitting) as u32) }
    }

    /// Passes an opening quote and the next, whose place it gives. Without one, that is the text's length.
    #[inline(always)]
    fn second(&mut self) -> usize {
        match self.ahead & self.ahead.wrapping_sub(1) {
            0 => _ = self.next(),
            rest => self.ahead = rest,
        }
        self.next()
    }

    #[inline(always)]
    fn next(&mut self) -> usize {
        while self.ahead == 0 {
            if self.start + WINDOW >= self.json.len() {
                return self.json.len();
            }
            self.skip_to(self.start + WINDOW);
        }
        let place = self.start + self.ahead.trailing_zeros() as usize;
        self.ahead &= self.ahead - 1;
        place
    }

    #[inline(always)]
    fn skip_to(&mut self, place: usize) -> usize {
        *self = Self::at(self.json, place);
        place
    }
}

#[cfg(test)]
mod tests {
    use super::super::cursor::{Cursor, SyntaxError};
    use super::*;

    const MEMBERS: &str = r#"":"","n":-1.5e3, "é": "a\"\u00e9","in":{"a":[1,"]"]},"":null,"z":0,"s": "end"}"#;

    type Found<'a> = Vec<(&'a [u8], &'a [u8], Option<&'a [u8]>)>;

    fn by_cursor(json: &[u8]) -> Result<Found<'_>, SyntaxError> {
        let (mut cursor, mut found) = (Cursor::new(json), Vec::new());
        cursor.enter_object()?;
        while let Some(name) = cursor.next_key()? {
            let value = cursor.skip()?;
            let text = value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
            let rest = &json[cursor.offset() - value.len()..];
            found.push((name.raw(), rest, text.filter(|text| !text.contains(&b'\\'))));
        }
        cursor.end().map(|()| found)
    }

    fn agrees(json: &[u8]) -> bool {
        let mut found = Vec::new();
        let is_valid = check(json, |member| found.push((member.name, member.rest, member.text))).is_some();
        assert!(!is_valid || by_cursor(json) == Ok(found), "{}", json.escape_ascii());
        is_valid
    }

    #[test]
    fn it_agrees_with_the_cursor_on_every_cut_and_change_wherever_windows_end() {
        for padding in 0..=WINDOW + 2 {
            let json = format!("{{\"{}{MEMBERS}", "x".repeat(padding)).into_bytes();
            assert!(agrees(&json));
            for at in 0..json.len() {
                assert!(!agrees(&json[..at]));
                for byte in *b"\0\x1F \"\\,:}]0\xA2" {
                    agrees(&[&json[..at], &[byte], &json[at + 1..]].concat());
                }
            }
        }
    }
}
