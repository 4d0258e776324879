//! What the look of the lines ahead says about where values start.

use memchr::memchr;

use super::cursor::{Cursor, Kind, Problem};
use super::source::{Hungry, LOOKAHEAD, Source};

/// The lines ahead, as far as [`LOOKAHEAD`].
pub(super) struct Lines<'a> {
    rest: &'a [u8],
    /// Whether more input would not lengthen `rest`.
    complete: bool,
    cut: bool,
}

pub(super) struct Line<'a> {
    pub(super) indent: u64,
    /// Without the whitespace around it.
    pub(super) text: &'a [u8],
    /// Whether it goes on beyond the lookahead.
    pub(super) cut: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn ahead(source: &'a Source) -> Self {
        let rest = source.rest();
        let cut = rest.len() >= LOOKAHEAD;
        Self { rest: &rest[..rest.len().min(LOOKAHEAD)], complete: cut || source.window.ended, cut }
    }

    /// Beyond the last line, each is blank.
    pub(super) fn next(&mut self) -> Result<Line<'a>, Hungry> {
        let (line, rest, cut) = match memchr(b'\n', self.rest) {
            Some(end) => (&self.rest[..end], &self.rest[end + 1..], false),
            None if self.complete => (self.rest, &[][..], self.cut),
            None => return Err(Hungry),
        };
        self.rest = rest;
        Ok(Line { indent: (line.len() - line.trim_ascii_start().len()) as u64, text: line.trim_ascii(), cut })
    }

    pub(super) fn next_filled(&mut self) -> Result<Option<Line<'a>>, Hungry> {
        loop {
            match self.next()? {
                line if !line.text.is_empty() => return Ok(Some(line)),
                _ if self.rest.is_empty() && self.complete => return Ok(None),
                _ => {}
            }
        }
    }

    /// Whether the next line starts with what only comes inside a value.
    fn go_on_inside(&mut self) -> Result<bool, Hungry> {
        Ok(self.next_filled()?.is_some_and(|line| line.starts_inside()))
    }
}

impl Line<'_> {
    /// Whether it has nothing but values, as far as can be seen.
    pub(super) fn has_only_values(&self) -> bool {
        let mut cursor = Cursor::new(self.text);
        while cursor.end().is_err() {
            let may_go_on = self.cut || matches!(cursor.peek(), Ok(Kind::Object | Kind::Array));
            match cursor.skip() {
                Ok([.., b'}' | b']' | b'"']) => {}
                Ok(_) if self.text.get(cursor.offset()).is_none_or(|next| b" \t\r{[\"".contains(next)) => {}
                Ok(_) => return false,
                Err(error) => return may_go_on && error.problem == Problem::EndedEarly,
            }
        }
        true
    }

    fn starts_inside(&self) -> bool {
        matches!(self.text, [b',' | b'}' | b']', ..])
    }
}

fn is_value(text: &[u8]) -> bool {
    let mut cursor = Cursor::new(text);
    cursor.skip().is_ok() && cursor.end().is_ok()
}

/// At the first line break of a damaged value: whether the next line is part of it, and so the value is
/// a document rather than one bad line. `fits` tells whether the grammar would let that line go on.
pub(super) fn continues(source: &Source, fits: bool) -> Result<bool, Hungry> {
    let mut lines = Lines::ahead(source);
    let Some(line) = lines.next_filled()? else { return Ok(false) };
    let looks_inner = match line.text {
        _ if line.starts_inside() => true,
        [b'{' | b'[', ..] if !fits && is_value(line.text) => false,
        _ if line.indent > source.margin => true,
        [b'"', ..] => !is_value(line.text),
        [b'{' | b'['] => fits,
        [.., b'}' | b']', b','] if fits => true,
        [value @ .., b','] => is_value(value),
        _ => false,
    };
    Ok(looks_inner || (fits && lines.go_on_inside()?))
}

/// What is known of the lines of a damaged document that were passed over.
#[derive(Clone, Copy, Default)]
pub(super) struct Passed {
    any_indented: bool,
    /// The rest is about the latest line that was not blank.
    indented: bool,
    only_closers: bool,
    /// Its last byte. Without one, nothing may start on the next line.
    pub(super) last: Option<u8>,
}

impl Passed {
    /// Inside a line, of which only the indentation is known.
    pub(super) fn within(indented: bool) -> Self {
        Self { any_indented: indented, indented, only_closers: false, last: Some(b' ') }
    }

    /// At the start of a line: how far into it a top-level value is sure to start. Otherwise the line
    /// counts as passed.
    pub(super) fn find_start(&mut self, source: &Source) -> Result<Option<usize>, Hungry> {
        let mut lines = Lines::ahead(source);
        let line = lines.next()?;
        if line.text.is_empty() {
            return Ok(None);
        }
        let closers = line.text.iter().take_while(|byte| b"}] ".contains(byte)).count();
        let opens = matches!(line.text.get(closers), Some(b'{' | b'['));
        let indented = line.indent > source.margin;
        if !indented && ((closers > 0 && opens) || self.is_followed_by_value(&line, &mut lines)?) {
            return Ok(Some(line.indent as usize + closers));
        }
        let only_closers = closers == line.text.len();
        *self = Self { any_indented: self.any_indented || indented, indented, only_closers, last: None };
        Ok(None)
    }

    /// For a `line` that is not indented.
    fn is_followed_by_value(self, line: &Line, later: &mut Lines) -> Result<bool, Hungry> {
        Ok(match line.text {
            // An indented document has nothing at the margin but its last line.
            [b'{' | b'[', ..] if self.indented => true,
            _ if self.any_indented && self.only_closers && !self.indented => !line.starts_inside(),
            // Inside a document, a value has punctuation before or after it.
            _ if matches!(self.last, None | Some(b',' | b':' | b'[')) => false,
            [b'{', ..] if line.cut => true,
            [b'{', .., b'}'] | [b'[', .., b']'] => !later.go_on_inside()?,
            _ => false,
        })
    }
}
