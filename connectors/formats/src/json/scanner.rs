//! Finds the end of a value that comes in pieces, or that has faults, in constant memory.

use super::token::{self, Nesting, Problem, SyntaxError, is_bare, is_space};
use super::write::find_special;
use crate::MAX_NESTING;

/// No number is longer once each run of digits is cut to two.
const LONGEST_BARE: usize = "-12.34e+56".len();

#[derive(Clone, Copy, Default, PartialEq)]
enum Expect {
    #[default]
    Value,
    /// A key or an item, or the closer.
    First,
    /// A key or an item.
    Next,
    Colon,
    /// A comma or the closer.
    Separator,
    Text,
    Escape,
    HexDigits(u8),
    Bare,
}

/// Offsets count from the value's first byte.
#[derive(Default)]
pub(super) struct Scanner {
    expect: Expect,
    nesting: Nesting,
    in_key: bool,
    /// The number or word that is being read, with its runs of digits cut short.
    bare: Vec<u8>,
    bare_start: usize,
    scanned: usize,
    /// The first fault, such as `NaN`, that leaves no doubt about where the value ends.
    pub(super) flaw: Option<SyntaxError>,
}

pub(super) enum Scanned {
    Unfinished,
    Finished,
    /// The next byte cannot belong to the value.
    Broken(Problem),
}

impl Scanner {
    /// Goes on with the next `bytes`, and tells how many of them belong to the value.
    pub(super) fn scan(&mut self, bytes: &[u8]) -> (usize, Scanned) {
        let (mut at, before) = (0, self.scanned);
        let outcome = loop {
            if self.is_finished() {
                break Scanned::Finished;
            }
            if self.expect == Expect::Text {
                at = find_special(&bytes[at..]).map_or(bytes.len(), |found| at + found);
            }
            self.scanned = before + at;
            let Some(&byte) = bytes.get(at) else { break Scanned::Unfinished };
            match self.take(byte) {
                Ok(taken) => at += usize::from(taken),
                Err(expected) => break Scanned::Broken(Problem::Malformed(expected)),
            }
            if matches!(byte, b',' | b':') && self.awaits_inner_value() {
                at = self.pass_valid(bytes, at);
            }
        };
        (at, outcome)
    }

    fn awaits_inner_value(&self) -> bool {
        matches!(
            (self.expect, self.nesting.in_object()),
            (Expect::Value, Some(_)) | (Expect::Next, Some(false))
        )
    }

    /// Moves quickly to the last comma or bracket before a fault or the end of `bytes`.
    #[inline(never)]
    fn pass_valid(&mut self, bytes: &[u8], at: usize) -> usize {
        let mut last = None;
        _ = token::outermost_end(bytes, at, 0, &mut self.nesting, |at| last = Some(at));
        let Some(last) = last else { return at };
        self.expect = match bytes[last] {
            b',' => Expect::Next,
            b'{' | b'[' => Expect::First,
            _ => Expect::Separator,
        };
        last + 1
    }

    /// No more bytes will come.
    pub(super) fn finish(&mut self) -> Scanned {
        if self.expect == Expect::Bare && self.nesting.depth == 0 {
            self.end_bare();
            return Scanned::Finished;
        }
        Scanned::Broken(Problem::EndedEarly)
    }

    fn is_finished(&self) -> bool {
        self.expect == Expect::Separator && self.nesting.depth == 0
    }

    /// Gives false if `byte` only ended a token, and must be taken again.
    #[inline]
    fn take(&mut self, byte: u8) -> Result<bool, &'static str> {
        match (self.expect, byte) {
            (Expect::Text, b'"') => self.expect = if self.in_key { Expect::Colon } else { Expect::Separator },
            (Expect::Text, b'\\') => self.expect = Expect::Escape,
            (Expect::Text, b'\n') => return Err("a closing quote"),
            (Expect::Text, _) => self.note("a closing quote, or an escape for a control character"),
            (Expect::Escape, b'u') => self.expect = Expect::HexDigits(4),
            (Expect::Escape, _) if token::is_short_escape(byte) => self.expect = Expect::Text,
            (Expect::HexDigits(due), _) if byte.is_ascii_hexdigit() => {
                self.expect = if due > 1 { Expect::HexDigits(due - 1) } else { Expect::Text };
            }
            (Expect::Escape | Expect::HexDigits(_), _) => {
                self.note("a valid escape");
                self.expect = Expect::Text;
                return Ok(false);
            }
            (Expect::Bare, _) if is_bare(byte) => self.extend_bare(byte),
            (Expect::Bare, _) => {
                self.end_bare();
                return Ok(false);
            }
            _ if is_space(byte) => {}
            _ => self.punctuate(byte)?,
        }
        Ok(true)
    }

    /// Beyond the limit of nesting, whatever suits an object or an array is taken.
    #[inline]
    fn punctuate(&mut self, byte: u8) -> Result<(), &'static str> {
        let in_object = self.nesting.in_object();
        match (self.expect, byte) {
            (Expect::Colon, b':') => self.expect = Expect::Value,
            (Expect::Colon, _) => return Err("a colon"),
            (Expect::First | Expect::Next | Expect::Separator, b'}' | b']')
                if in_object.is_none_or(|in_object| byte == token::closer(in_object)) =>
            {
                if self.expect == Expect::Next {
                    self.note("a value after the comma");
                }
                self.nesting.pop();
                self.expect = Expect::Separator;
            }
            (Expect::Separator, b',') => self.expect = Expect::Next,
            (Expect::Separator, b':') if in_object.is_none() => self.expect = Expect::Value,
            (Expect::Separator, _) => return Err(token::after_value(in_object == Some(true))),
            (Expect::First | Expect::Next, _) if in_object == Some(true) => match byte {
                b'"' => (self.expect, self.in_key) = (Expect::Text, true),
                _ => return Err("a key in quotes"),
            },
            _ => self.start_value(byte)?,
        }
        Ok(())
    }

    #[inline]
    fn start_value(&mut self, byte: u8) -> Result<(), &'static str> {
        match byte {
            b'"' => (self.expect, self.in_key) = (Expect::Text, false),
            b'{' | b'[' => {
                if self.nesting.depth == MAX_NESTING {
                    self.flaw.get_or_insert(SyntaxError { problem: Problem::TooDeep, offset: self.scanned });
                }
                self.nesting.push(byte == b'{');
                self.expect = Expect::First;
            }
            _ if is_bare(byte) => {
                self.bare.clear();
                self.bare.push(byte);
                (self.expect, self.bare_start) = (Expect::Bare, self.scanned);
            }
            _ => return Err("a value"),
        }
        Ok(())
    }

    fn extend_bare(&mut self, byte: u8) {
        let in_run = matches!((&self.bare[..], byte), ([.., b'0'..=b'9', b'0'..=b'9'], b'0'..=b'9'));
        if !in_run && self.bare.len() <= LONGEST_BARE {
            self.bare.push(byte);
        }
    }

    fn end_bare(&mut self) {
        if token::bare_end(&self.bare, 0) != Ok(self.bare.len()) {
            let problem = Problem::Malformed("a string, number, object, array, true, false or null");
            self.flaw.get_or_insert(SyntaxError { problem, offset: self.bare_start });
        }
        self.expect = Expect::Separator;
    }

    fn note(&mut self, expected: &'static str) {
        self.flaw.get_or_insert(SyntaxError { problem: Problem::Malformed(expected), offset: self.scanned });
    }
}
