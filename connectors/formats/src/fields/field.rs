//! The names of fields.

use std::fmt;
use std::str::FromStr;

use crate::InvalidSetting;
use crate::json::path::{self, Segment};

/// The name of a field, such as `value.user.id` or `object`. One that ends in `?` may be absent.
#[derive(Clone, Debug)]
pub struct Field {
    /// As the user wrote it, less the `?`.
    name: String,
    pub(super) source: Source,
    pub(super) optional: bool,
    value_path: Option<Vec<String>>,
}

/// Where a field's value comes from. An empty path means all the bytes, whether JSON or not.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Value(Vec<Segment>),
    Key(Vec<Segment>),
    /// The header of this name or else, if there are several steps, a field inside the one that the first names.
    Header(String, Vec<String>),
    Timestamp,
    Topic,
    Partition,
    Offset,
    Object,
    Bucket,
    Member,
    Line,
}

impl Field {
    /// The names on the way to it, if it is inside the value and no array index leads there.
    pub fn value_path(&self) -> Option<&[String]> {
        self.value_path.as_deref()
    }

    /// Its last word, or the words inside `value`, `key` or `header`, joined by `_`.
    pub(crate) fn short_name(&self) -> String {
        let word = |segment: &Segment| match segment {
            Segment::Name(name) => name.clone(),
            Segment::Index(index) => index.to_string(),
        };
        match &self.source {
            Source::Value(path) | Source::Key(path) if !path.is_empty() => {
                Vec::from_iter(path.iter().map(word)).join("_")
            }
            Source::Header(name, _) => name.clone(),
            _ => self.name.clone(),
        }
    }

    /// Whether it is the header of this name.
    pub(crate) fn is_header(&self, wanted: &str) -> bool {
        matches!(&self.source, Source::Header(name, _) if name == wanted)
    }

    /// Refuses what an object's records do not have.
    pub(super) fn refuse_if_of_kafka(&self) -> Result<(), InvalidSetting> {
        if matches!(self.source, Source::Value(_)) || self.is_of_object() {
            return Ok(());
        }
        Err(InvalidSetting(format!(
            "only a record read from Kafka has `{self}`; write `value.{self}` for a field of the record, \
             or `object` for the object's key"
        )))
    }

    /// Refuses what a topic's records do not have.
    pub(crate) fn refuse_if_of_object(&self) -> Result<(), InvalidSetting> {
        if !self.is_of_object() {
            return Ok(());
        }
        Err(InvalidSetting(format!(
            "only a record read from an object has `{self}`; write `value.{self}` for a field of the record"
        )))
    }

    pub(super) fn is_of_object(&self) -> bool {
        matches!(self.source, Source::Object | Source::Bucket | Source::Member | Source::Line)
    }

    /// Refuses a `?` where absence is no fault, since it may have been meant as part of the name.
    pub(super) fn refuse_optional(&self) -> Result<(), String> {
        if self.optional {
            return Err(format!(
                "`{self}?` needs no `?` here; if that is part of the name, put the name in quotes"
            ));
        }
        Ok(())
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl FromStr for Field {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let name = text.strip_suffix('?').unwrap_or(text);
        let source = source(name)?;
        let value_path = match &source {
            Source::Value(path) => names(path),
            _ => None,
        };
        Ok(Self { name: name.to_owned(), source, optional: name != text, value_path })
    }
}

fn names(path: &[Segment]) -> Option<Vec<String>> {
    let name = |segment: &Segment| match segment {
        Segment::Name(name) => Some(name.clone()),
        Segment::Index(_) => None,
    };
    path.iter().map(name).collect()
}

fn source(name: &str) -> Result<Source, InvalidSetting> {
    let (root, rest) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
    let inside = || path::parse(name).map(|mut path| path.split_off(1));
    Ok(match (root, rest) {
        ("value", _) => Source::Value(inside()?),
        ("key", _) => Source::Key(inside()?),
        ("header", _) if !rest.is_empty() => {
            let steps = names(&inside()?).ok_or_else(|| unknown(name))?;
            Source::Header(steps.join("."), steps)
        }
        ("timestamp", "") => Source::Timestamp,
        ("object", "") => Source::Object,
        ("bucket", "") => Source::Bucket,
        ("member", "") => Source::Member,
        ("line", "") => Source::Line,
        ("topic", "") => Source::Topic,
        ("partition", "") => Source::Partition,
        ("offset", "") => Source::Offset,
        _ => return Err(unknown(name)),
    })
}

fn unknown(name: &str) -> InvalidSetting {
    let inside = match name.strip_prefix('$').unwrap_or(name).trim_start_matches('.') {
        "" => "NAME",
        inside => inside,
    };
    InvalidSetting(format!(
        "`{name}` is not a field; write `value.{inside}` for one inside the record, \
         or `value`; from an object `object`, `bucket`, `member` or `line`; from Kafka `key`, \
         `header.NAME`, `timestamp`, `topic`, `partition` or `offset`"
    ))
}
