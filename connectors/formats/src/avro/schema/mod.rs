//! From a schema's text to its plan.

mod compile;
mod cut;
mod defaults;
pub(super) mod names;
mod restate;

use std::sync::Arc;

use apache_avro::Schema;
use cut::Cut;
use restate::{Detail, restate};
use serde_json::Value;

use super::plan::Plan;
use super::{AvroEncoder, BadDatum, decode};
use crate::InvalidSetting;

/// A text is not a schema that can be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a valid Avro schema: {0}")]
pub struct InvalidSchema(String);

impl InvalidSchema {
    fn new(problem: impl ToString) -> Self {
        Self(problem.to_string().chars().take(300).collect())
    }
}

/// Whether `text` is a valid Avro schema.
pub fn check_avro_schema(text: &str) -> Result<(), InvalidSetting> {
    AvroSchema::parse(text, &[]).map(drop).map_err(|error| InvalidSetting(error.to_string()))
}

/// A schema, ready to convert datums to and from plain JSON.
///
/// ```
/// let schema = r#"{"type": "record", "name": "City", "fields": [{"name": "people", "type": "int"}]}"#;
/// let schema = sluicebox_formats::AvroSchema::parse(schema, &[])?;
/// let (mut datum, mut json) = (Vec::new(), Vec::new());
/// schema.encoder().encode(br#"{"people": "717710"}"#, &mut datum)?;
/// schema.decode(&mut &datum[..], &mut json, 1000)?;
/// assert_eq!(json, br#"{"people":717710}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct AvroSchema {
    text: Arc<str>,
    pub(crate) plan: Plan,
    pub(super) origin: Origin,
}

/// Where a schema comes from, which decides what is done with a value of another type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// The value is converted, if that loses nothing.
    Given,
    /// It follows the records, so the value widens it.
    Inferred,
    /// Likewise, but from this depth on, a string holds any value as its JSON. Of two members with one
    /// name, the first counts.
    File { text_from: usize },
}

impl AvroSchema {
    /// Parses `text`, which may use the types that the `referenced` schemas define.
    pub fn parse(text: &str, referenced: &[String]) -> Result<Self, InvalidSchema> {
        let (schema, referenced) =
            Schema::parse_str_with_list(text, referenced).map_err(InvalidSchema::new)?;
        Ok(Self { text: text.into(), plan: compile::compile(&schema, &referenced)?, origin: Origin::Given })
    }

    /// The schema of a file's records once only the `select`ed paths are kept, if there are any, and
    /// those in `drop` are removed. Names that Avro forbids are replaced; the bytes of a datum are
    /// the same for that.
    pub fn of_file(
        text: &Arc<str>,
        select: &[Vec<String>],
        drop: &[Vec<String>],
    ) -> Result<Self, InvalidSchema> {
        let (json, cut) = (json(text)?, Cut::new(select, drop));
        let text = match restate(&json, &cut, Detail::All)? {
            (restated, true) => restated.to_string().into(),
            (_, false) => text.clone(),
        };
        Self::bare(text, &json, &cut)
    }

    /// A writer's schema, for reading. It is taken as leniently as other readers take it.
    pub(super) fn of_writer(text: &str) -> Result<Self, InvalidSchema> {
        Self::bare(text.into(), &json(text)?, &Cut::Whole)
    }

    fn bare(text: Arc<str>, json: &Value, cut: &Cut) -> Result<Self, InvalidSchema> {
        let (bare, _) = restate(json, cut, Detail::Bare)?;
        let schema = Schema::parse_str(&bare.to_string()).map_err(InvalidSchema::new)?;
        Ok(Self { text, plan: compile::compile(&schema, &[])?, origin: Origin::Given })
    }

    /// The schema as JSON.
    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    /// An encoder of JSON records. Keep it for a run of them: it reuses its buffers.
    pub fn encoder(&self) -> AvroEncoder<'_> {
        AvroEncoder::new(self)
    }

    /// Appends the JSON of the datum that `input` starts with, of at most `limit` bytes, and moves
    /// `input` past it. A failure changes neither.
    #[inline]
    pub fn decode(&self, input: &mut &[u8], output: &mut Vec<u8>, limit: usize) -> Result<(), BadDatum> {
        let (before, start) = (*input, output.len());
        decode::to_json(&self.plan, self.plan.root, input, output, limit).inspect_err(|_| {
            *input = before;
            output.truncate(start);
        })
    }
}

fn json(text: &str) -> Result<Value, InvalidSchema> {
    serde_json::from_str(text).map_err(InvalidSchema::new)
}
