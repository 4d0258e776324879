//! The terms of `partition_by`.

use std::str::FromStr;

use crate::{Field, InvalidSetting};

/// What folders are named for: a field such as `value.region`, or a time such as `time:hour`,
/// `wallclock:day` or `value.at:%Y-%m`. A name of one's own may go before it: `dt=time:day`.
#[derive(Clone, Debug)]
pub struct PartitionTerm {
    pub(super) name: Option<String>,
    pub(super) subject: Subject,
}

#[derive(Clone, Debug)]
pub(super) enum Subject {
    Field(Field),
    Time(Clock, Spelling),
}

#[derive(Clone, Debug)]
pub(super) enum Clock {
    Record,
    Wall,
    Field(Field),
}

#[derive(Clone, Debug)]
pub(super) enum Spelling {
    /// Down to the part at this index of [`UNITS`].
    Unit(usize),
    Pattern(String),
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
}

impl FromStr for PartitionTerm {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, text) = match split_outside_quotes(text, '=') {
            Some((name, rest)) if !name.contains(':') => (Some(own_name(name.trim())?), rest),
            _ => (None, text),
        };
        let subject = match split_outside_quotes(text, ':') {
            Some((source, spelling)) => Subject::Time(clock(source.trim())?, spelling.trim().parse()?),
            None if matches!(text.trim(), "time" | "wallclock") => {
                return Err(InvalidSetting(format!("`{0}` needs a unit, as in `{0}:hour`", text.trim())));
            }
            None => Subject::Field(field(text)?),
        };
        Ok(Self { name, subject })
    }
}

impl FromStr for Spelling {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match UNITS.iter().position(|(unit, _)| *unit == text) {
            Some(unit) => Ok(Self::Unit(unit)),
            None if text.contains('%') => Ok(Self::Pattern(text.into())),
            None => Err(InvalidSetting(format!(
                "`{text}` is not `year`, `month`, `day`, `hour` or `minute`, nor a pattern such as `%Y-%m-%d`"
            ))),
        }
    }
}

fn clock(text: &str) -> Result<Clock, InvalidSetting> {
    Ok(match text {
        "time" | "timestamp" => Clock::Record,
        "wallclock" => Clock::Wall,
        _ => Clock::Field(field(text)?),
    })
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
