//! What a field holds, and how two such values compare.

use std::cmp::Ordering;

use super::number::Decimal;
use crate::json::cursor::{Cursor, Kind};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Value<'a> {
    pub(crate) kind: Kind,
    /// A string without its quotes and escapes; anything else as JSON.
    pub(crate) text: &'a [u8],
}

impl<'a> Value<'a> {
    pub(super) const NULL: Self = Self { kind: Kind::Null, text: b"null" };

    /// As a key or a header's value.
    pub(super) fn bytes(self) -> Option<&'a [u8]> {
        (self.kind != Kind::Null).then_some(self.text)
    }

    /// The text of a string, number or boolean.
    pub(super) fn scalar(self) -> Option<&'a [u8]> {
        matches!(self.kind, Kind::String | Kind::Number | Kind::Boolean).then_some(self.text)
    }

    /// Numbers and strings have an order. A string beside a number is read as one, as CSV has no others.
    pub(super) fn order(self, other: Value<'_>) -> Option<Ordering> {
        match (self.kind, other.kind) {
            (Kind::String, Kind::String) => Some(self.text.cmp(other.text)),
            (Kind::String | Kind::Number, Kind::String | Kind::Number) => {
                Some(Decimal::parse(self.text)?.compare(Decimal::parse(other.text)?))
            }
            _ => None,
        }
    }

    pub(super) fn equals(self, other: Value<'_>) -> bool {
        match (self.kind, other.kind) {
            (Kind::String, Kind::Boolean) | (Kind::Boolean, Kind::String) => {
                self.text.eq_ignore_ascii_case(other.text)
            }
            (Kind::Number, _) | (_, Kind::Number) => self.order(other) == Some(Ordering::Equal),
            (ours, theirs) => ours == theirs && self.text == other.text,
        }
    }

    /// Whether it is an array with an item that equals `wanted`.
    pub(super) fn has_item(self, wanted: Value<'_>) -> bool {
        let (mut cursor, mut scratch) = (Cursor::new(self.text), Vec::new());
        let mut search = || {
            cursor.enter_array().ok()?;
            while cursor.next_item().ok()? {
                let kind = cursor.peek().ok()?;
                let text = match kind {
                    Kind::String => cursor.string().ok()?.unescaped(&mut scratch),
                    _ => cursor.skip().ok()?,
                };
                if (Value { kind, text }).equals(wanted) {
                    return Some(());
                }
            }
            None
        };
        self.kind == Kind::Array && search().is_some()
    }
}
