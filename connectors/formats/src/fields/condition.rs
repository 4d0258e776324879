//! Tests of a record.

use std::cmp::Ordering;
use std::str::FromStr;

use memchr::memmem::Finder;
use regex::bytes::Regex;

use super::choices::Choices;
use super::field::Source;
use super::lookup::Row;
use super::value::Value;
use super::{Fault, Field, grammar};
use crate::InvalidSetting;
use crate::json::cursor::Kind;

/// A test of a record, such as `value.status >= 500`. In a comparison, an absent field is null.
#[derive(Clone, Debug)]
pub struct Condition {
    /// The test's slots are indexes into these.
    pub(super) fields: Vec<Field>,
    pub(super) test: Test,
}

impl FromStr for Condition {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        grammar::parse(text).map_err(|mistake| {
            let column = text[..mistake.offset].chars().count() + 1;
            InvalidSetting(format!("column {column} of the condition: {}", mistake.message))
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Test {
    Any(Vec<Test>),
    All(Vec<Test>),
    Not(Box<Test>),
    Exists(usize),
    /// The first equals one of the others.
    Equals(Operand, Vec<Operand>),
    /// The same, if those are several literals.
    OneOf(Operand, Choices),
    Order(Operand, fn(Ordering) -> bool, Operand),
    Contains(Operand, Literal, Box<Finder<'static>>),
    StartsWith(Operand, Literal),
    EndsWith(Operand, Literal),
    Matches(Operand, Regex),
}

#[derive(Clone, Debug)]
pub(super) enum Operand {
    Slot(usize),
    Literal(Literal),
}

#[derive(Clone, Debug)]
pub(super) struct Literal {
    pub(super) kind: Kind,
    pub(super) text: String,
}

impl Literal {
    pub(super) fn value(&self) -> Value<'_> {
        Value { kind: self.kind, text: self.text.as_bytes() }
    }
}

impl Operand {
    #[inline]
    fn value<'a>(&'a self, row: &'a Row<'_>) -> Result<Value<'a>, Fault> {
        Ok(match self {
            Self::Slot(slot) => row.get(*slot)?.unwrap_or(Value::NULL),
            Self::Literal(literal) => literal.value(),
        })
    }

    fn has_text(&self, row: &Row<'_>, test: impl FnOnce(&[u8]) -> bool) -> Result<bool, Fault> {
        Ok(self.value(row)?.scalar().is_some_and(test))
    }
}

impl Test {
    pub(super) fn passes(&self, row: &Row<'_>) -> Result<bool, Fault> {
        match self {
            Self::Any(tests) => any(tests, |test| test.passes(row)),
            Self::All(tests) => Ok(!any(tests, |test| Ok(!test.passes(row)?))?),
            Self::Not(test) => Ok(!test.passes(row)?),
            Self::Exists(slot) => Ok(row.get(*slot)?.is_some()),
            Self::Equals(left, others) => {
                let left = left.value(row)?;
                any(others, |other| Ok(left.equals(other.value(row)?)))
            }
            Self::OneOf(left, choices) => Ok(choices.contains(left.value(row)?)),
            Self::Order(left, accepts, right) => {
                Ok(left.value(row)?.order(right.value(row)?).is_some_and(accepts))
            }
            Self::Contains(whole, part, finder) => {
                let whole = whole.value(row)?;
                Ok(whole
                    .scalar()
                    .map_or_else(|| whole.has_item(part.value()), |text| finder.find(text).is_some()))
            }
            Self::StartsWith(whole, part) => {
                whole.has_text(row, |text| text.starts_with(part.text.as_bytes()))
            }
            Self::EndsWith(whole, part) => whole.has_text(row, |text| text.ends_with(part.text.as_bytes())),
            Self::Matches(whole, pattern) => whole.has_text(row, |text| pattern.is_match(text)),
        }
    }

    /// Whether the test may give `outcome` for the value that a record deletes, of which it may hold a part.
    pub(super) fn may_give(&self, outcome: bool, row: &Row<'_>) -> Result<bool, Fault> {
        match self {
            Self::Not(test) => test.may_give(!outcome, row),
            Self::Any(tests) | Self::All(tests) if outcome == matches!(self, Self::Any(_)) => {
                any(tests, |test| test.may_give(outcome, row))
            }
            Self::Any(tests) | Self::All(tests) => Ok(!any(tests, |test| Ok(!test.may_give(outcome, row)?))?),
            _ => Ok(self.looks_into_value(row) || self.passes(row)? == outcome),
        }
    }

    /// Whether it needs a part of the value that the record leaves out. Asking whether there is a value at
    /// all does not.
    fn looks_into_value(&self, row: &Row<'_>) -> bool {
        let is_blank = |value: Value<'_>| value.bytes().is_none_or(<[u8]>::is_empty);
        let is_left_out = |slot| row.get(slot).is_ok_and(|value| value.is_none_or(is_blank));
        let depth = |operand: &Operand| match operand {
            Operand::Slot(slot) => match &row.field(*slot).source {
                Source::Value(path) if is_left_out(*slot) => Some(path.len()),
                _ => None,
            },
            Operand::Literal(_) => None,
        };
        match self {
            Self::Any(_) | Self::All(_) | Self::Not(_) => false,
            Self::Exists(slot) => depth(&Operand::Slot(*slot)) > Some(0),
            Self::Equals(left, others) => match &others[..] {
                [Operand::Literal(Literal { kind: Kind::Null, .. })] => depth(left) > Some(0),
                _ => others.iter().chain([left]).any(|it| depth(it).is_some()),
            },
            Self::Order(left, _, right) => depth(left).or(depth(right)).is_some(),
            Self::Contains(whole, ..)
            | Self::OneOf(whole, _)
            | Self::StartsWith(whole, _)
            | Self::EndsWith(whole, _)
            | Self::Matches(whole, _) => depth(whole).is_some(),
        }
    }
}

fn any<T>(items: &[T], test: impl Fn(&T) -> Result<bool, Fault>) -> Result<bool, Fault> {
    items.iter().map(test).find(|outcome| !matches!(outcome, Ok(false))).unwrap_or(Ok(false))
}
