//! Taking one JSON value apart without allocating, for connectors that store fields on their own.

use sluicebox_record::Cause;

use super::cursor::{Cursor, Kind, SyntaxError};

/// One value whose syntax has been checked, as it is written. Its UTF-8 has not been.
#[derive(Clone, Copy, Debug)]
pub struct JsonPart<'a>(&'a [u8]);

/// Why a text is not one JSON object.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(transparent)]
pub struct NotAnObject(SyntaxError);

impl NotAnObject {
    /// The cause for a dead letter.
    pub fn cause(self) -> Cause {
        self.0.cause()
    }
}

/// Gives `visit` the name and the value of each member of the object in `text`, up to any fault.
#[inline]
pub fn each_member<'a>(
    text: &'a [u8],
    mut visit: impl FnMut(&[u8], JsonPart<'a>),
) -> Result<(), NotAnObject> {
    let (mut cursor, mut scratch) = (Cursor::new(text), Vec::new());
    cursor.enter_object().map_err(NotAnObject)?;
    while let Some(name) = cursor.next_key().map_err(NotAnObject)? {
        visit(name.unescaped(&mut scratch), JsonPart(cursor.skip().map_err(NotAnObject)?));
    }
    cursor.end().map_err(NotAnObject)
}

impl<'a> JsonPart<'a> {
    /// `text`, if it is one value.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        super::member_value(text).map(Self)
    }

    /// As it is written. It is never empty, and its first byte tells its kind.
    #[inline]
    pub fn written(self) -> &'a [u8] {
        self.0
    }

    /// Whether it is `null`.
    #[inline]
    pub fn is_null(self) -> bool {
        self.0[0] == b'n'
    }

    /// What a string stands for, and any other value as it is written. Only escapes overwrite `scratch`.
    #[inline]
    pub fn text<'s>(self, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        if self.0[0] != b'"' {
            return self.0;
        }
        Cursor::new(self.0).string().map_or(self.0, |string| string.unescaped(scratch))
    }

    /// Its items, if it is an array.
    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        let mut cursor = Cursor::new(self.0);
        cursor.peek().ok().filter(|kind| *kind == Kind::Array)?;
        cursor.enter_array().ok()?;
        Some(std::iter::from_fn(move || cursor.next_item().ok()?.then(|| cursor.skip().ok().map(Self))?))
    }
}
