//! The grammar of what surrounds the records: the objects and arrays on the way to them.

use super::cursor::Text;
use super::path::Segment;
use super::recovery::Fault;
use super::token;

/// What the next byte starts.
pub(super) enum Next {
    Punctuation,
    /// The last byte of the top-level value.
    End,
    Key,
    Item,
    /// A value that is not on the path.
    Other,
}

#[derive(Clone, Copy, Default)]
enum Expect {
    #[default]
    Value,
    First,
    Entry,
    Colon,
    Separator,
}

struct Level {
    is_object: bool,
    index: usize,
    /// Whether the current member or item leads to the records.
    on_path: bool,
}

/// The progress through one top-level object or array.
#[derive(Default)]
pub(super) struct Walk {
    levels: Vec<Level>,
    expect: Expect,
    pub(super) found: bool,
    pub(super) excused: bool,
    /// Whether any item has gone out, as a record or a rejection.
    pub(super) any_item: bool,
    pub(super) item_indented: bool,
    /// The first fault outside the items.
    pub(super) flaw: Option<Fault>,
}

impl Walk {
    /// Takes the next byte that is not whitespace. The error is what was expected.
    #[inline]
    pub(super) fn next(&mut self, byte: u8, path: &[Segment]) -> Result<Next, &'static str> {
        let depth = self.levels.len();
        let Some(level) = self.levels.last_mut() else { return Ok(self.value(byte, true, path)) };
        match self.expect {
            Expect::First | Expect::Separator if byte == token::closer(level.is_object) => {
                self.levels.pop();
                self.expect = Expect::Separator;
                return Ok(if depth == 1 { Next::End } else { Next::Punctuation });
            }
            Expect::Separator if byte == b',' => {
                (self.expect, level.index) = (Expect::Entry, level.index + 1)
            }
            Expect::Separator => return Err(token::after_value(level.is_object)),
            Expect::Colon if byte == b':' => self.expect = Expect::Value,
            Expect::Colon => return Err("a colon"),
            Expect::First | Expect::Entry if level.is_object => {
                self.expect = Expect::Colon;
                return if byte == b'"' { Ok(Next::Key) } else { Err("a key in quotes") };
            }
            _ => {
                let on_path = match path.get(depth - 1) {
                    None => {
                        self.expect = Expect::Separator;
                        return Ok(Next::Item);
                    }
                    Some(_) if level.is_object => level.on_path,
                    Some(Segment::Index(index)) => *index == level.index,
                    // A JSON pointer spells an index as a name.
                    Some(Segment::Name(name)) => name.parse() == Ok(level.index),
                };
                return Ok(self.value(byte, on_path, path));
            }
        }
        Ok(Next::Punctuation)
    }

    /// Takes the key that [`Next::Key`] announced, unless it was too long or faulty.
    pub(super) fn key(&mut self, key: Option<Text>, path: &[Segment], excuses: &[&str]) {
        let is = |name: &str| key.is_some_and(|key| key.is(name.as_bytes()));
        let depth = self.levels.len();
        self.excused |= excuses.iter().any(|excuse| is(excuse));
        if let Some(level) = self.levels.last_mut() {
            level.on_path = matches!(path.get(depth - 1), Some(Segment::Name(name)) if is(name));
        }
    }

    fn value(&mut self, byte: u8, on_path: bool, path: &[Segment]) -> Next {
        let arrived = self.levels.len() == path.len();
        if on_path && (byte == b'[' || (byte == b'{' && !arrived)) {
            self.levels.push(Level { is_object: byte == b'{', index: 0, on_path: false });
            (self.expect, self.found) = (Expect::First, self.found || arrived);
            return Next::Punctuation;
        }
        self.expect = Expect::Separator;
        Next::Other
    }
}
