//! Why a record does not fit a schema.

use std::fmt;

use crate::json::cursor::{Kind, SyntaxError};

const LONGEST_NAME: usize = 100;

/// A record that a schema cannot hold. It names the field, and never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Mismatch(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    /// From the field outwards.
    path: Vec<String>,
    problem: String,
}

impl Mismatch {
    /// `problem` follows the field's name, as in "is missing".
    #[cold]
    pub(in crate::avro) fn new(problem: impl Into<String>) -> Self {
        Self(Box::new(Details { path: Vec::new(), problem: problem.into() }))
    }

    #[cold]
    pub(super) fn of_type(found: Kind, wanted: &str) -> Self {
        let found = match found {
            Kind::Object => "an object",
            Kind::Array => "an array",
            Kind::String => "a string",
            Kind::Number => "a number",
            Kind::Boolean => "a boolean",
            Kind::Null => "null",
        };
        Self::new(format!("is {found}, which cannot be written exactly as {wanted}"))
    }

    #[cold]
    pub(in crate::avro) fn inside(mut self, field: &str) -> Self {
        if !self.0.problem.starts_with(NOT_JSON) {
            self.0.path.push(field.chars().take(LONGEST_NAME).collect());
        }
        self
    }

    /// How far into the value it got.
    pub(super) fn depth(&self) -> usize {
        self.0.path.len()
    }
}

const NOT_JSON: &str = "is not JSON";

impl From<SyntaxError> for Mismatch {
    #[cold]
    fn from(error: SyntaxError) -> Self {
        Self::new(format!("{NOT_JSON}: {error}"))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { path, problem } = &*self.0;
        if path.is_empty() {
            return write!(formatter, "the record {problem}");
        }
        let path = String::from_iter(path.iter().rev().flat_map(|name| [".", name]));
        write!(formatter, "`value{path}` {problem}")
    }
}

/// The record as text, which Avro's strings have to be.
#[inline]
pub(in crate::avro) fn utf8(record: &[u8]) -> Result<(), Mismatch> {
    simdutf8::basic::from_utf8(record).map(drop).map_err(|_| Mismatch::new("is not UTF-8"))
}
