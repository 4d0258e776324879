//! The terms of `partition_by`.

use std::str::FromStr;

use super::template::Padding;
use crate::fields::lookup::Lookup;
use crate::json::path::{self, Segment};
use crate::{Field, InvalidSetting, TimePattern};

/// What folders are named for: a field such as `value.region`, or a time such as `time:hour`,
/// `wallclock:day` or `value.at:%Y-%m`. A name of one's own may go before it: `dt=time:day`.
#[derive(Clone, Debug)]
pub struct PartitionTerm {
    pub(super) name: Option<String>,
    /// Whether the name was in quotes, and so is taken as it is.
    pub(super) is_quoted: bool,
    pub(super) subject: Subject,
}

#[derive(Clone, Debug)]
pub(super) enum Subject {
    Field(Field, Option<Padding>),
    Time(Clock, Spelling),
}

/// Where a time comes from.
#[derive(Clone, Debug)]
pub enum Clock {
    /// `timestamp` or `time`: the record's own.
    Record,
    /// `wallclock`: when the record is consumed.
    Wall,
    /// A field that holds one.
    Field(Field),
}

/// A [`Clock`] whose field has its slot in a lookup.
#[derive(Clone, Copy, Debug)]
pub(super) enum TimeSource {
    Record,
    Wall,
    Slot(usize),
}

#[derive(Clone, Debug)]
pub(super) enum Spelling {
    /// Down to the part at this index of [`UNITS`].
    Unit(usize),
    Pattern(String),
    Java(TimePattern),
}

/// The parts of a time, with their patterns.
pub(super) const UNITS: [(&str, &str); 5] =
    [("year", "%Y"), ("month", "%m"), ("day", "%d"), ("hour", "%H"), ("minute", "%M")];

impl Clock {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Record => "time".into(),
            Self::Wall => "wallclock".into(),
            Self::Field(field) => field.to_string(),
        }
    }

    pub(super) fn source(&self, lookup: &mut Lookup) -> TimeSource {
        match self {
            Self::Record => TimeSource::Record,
            Self::Wall => TimeSource::Wall,
            Self::Field(field) => TimeSource::Slot(lookup.add(field.clone())),
        }
    }
}

impl FromStr for Clock {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.trim() {
            "time" | "timestamp" => Self::Record,
            "wallclock" => Self::Wall,
            _ => Self::Field(field(text)?),
        })
    }
}

impl FromStr for PartitionTerm {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_quoted = text.trim_start().starts_with('"');
        let (name, text) = match split_outside_quotes(text, '=') {
            Some((name, rest)) if is_quoted => (Some(quoted_name(name.trim())?), rest),
            Some((name, rest)) if !name.contains(':') => (Some(own_name(name.trim())?), rest),
            _ => (None, text),
        };
        let subject = match split_outside_quotes(text, ':') {
            Some((source, padding)) if source.trim() == "partition" => {
                Subject::Field(field(source)?, Some(padding.trim().parse().map_err(InvalidSetting)?))
            }
            Some((source, spelling)) => Subject::Time(source.parse()?, spelling.trim().parse()?),
            None if matches!(text.trim(), "time" | "wallclock") => {
                return Err(InvalidSetting(format!("`{0}` needs a unit, as in `{0}:hour`", text.trim())));
            }
            None => Subject::Field(field(text)?, None),
        };
        Ok(Self { name, is_quoted, subject })
    }
}

impl FromStr for Spelling {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(pattern) = text.strip_prefix("java:") {
            return pattern.parse().map(Self::Java);
        }
        match UNITS.iter().position(|(unit, _)| *unit == text) {
            Some(unit) => Ok(Self::Unit(unit)),
            None if text.contains('%') => Ok(Self::Pattern(text.into())),
            None => Err(InvalidSetting(format!(
                "`{text}` is not `year`, `month`, `day`, `hour` or `minute`, nor a pattern such as `%Y-%m-%d`"
            ))),
        }
    }
}

fn field(text: &str) -> Result<Field, InvalidSetting> {
    let field: Field = text.parse()?;
    field.refuse_if_of_object()?;
    Ok(field)
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.')
}

/// Query engines pass over folders that start with `_` or `.`.
pub(super) fn own_name(name: &str) -> Result<String, InvalidSetting> {
    if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_name_character) {
        return Err(InvalidSetting(format!(
            "`{name}` cannot name a folder; start with a letter or digit, and use only those, `_`, `-` and `.`"
        )));
    }
    Ok(name.into())
}

fn quoted_name(text: &str) -> Result<String, InvalidSetting> {
    match &path::parse(text)?[..] {
        [Segment::Name(name)]
            if !name.is_empty() && !name.contains(|it: char| it == '/' || it.is_control()) =>
        {
            Ok(name.clone())
        }
        _ => {
            Err(InvalidSetting(format!("`{text}` cannot name a folder; use no `/` and no control character")))
        }
    }
}

fn split_outside_quotes(text: &str, separator: char) -> Option<(&str, &str)> {
    let (mut quote, mut escaped) = (None, false);
    text.split_once(|character| {
        match quote {
            _ if std::mem::take(&mut escaped) => {}
            Some(_) if character == '\\' => escaped = true,
            Some(open) if character == open => quote = None,
            None if matches!(character, '"' | '\'' | '`') => quote = Some(character),
            _ => {}
        }
        quote.is_none() && character == separator
    })
}
