//! Times as text, by the patterns of Java's `DateTimeFormatter`, in English.

mod read;
mod write;

use std::iter::Peekable;
use std::str::{Chars, FromStr};

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::InvalidSetting;

const LONGEST_PATTERN: usize = 200;
const MONTHS: &[&str] = &[
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: &[&str] = &["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const HALVES: &[&str] = &["AM", "PM"];

/// A pattern such as `yyyy-MM-dd'T'HH:mm`.
#[derive(Clone, Debug)]
pub struct TimePattern {
    text: String,
    items: Vec<Item>,
}

#[derive(Clone, Debug)]
enum Item {
    Text(char),
    /// With at least so many digits.
    Number(Part, usize),
    /// The years 2000 to 2099, in two digits.
    ShortYear,
    /// So many digits of the second's fraction.
    Fraction(usize),
    /// The name of a part that counts from 1, cut to at most so many letters.
    Name(Part, &'static [&'static str], usize),
    Offset(OffsetStyle),
    Zone,
    /// Always written, and read if it is there.
    Optional(Vec<Item>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Year,
    Quarter,
    Month,
    Day,
    DayOfYear,
    Weekday,
    Half,
    Hour,
    HourFromOne,
    HourOfHalf,
    HourOfHalfFromOne,
    Minute,
    Second,
    Nanosecond,
}

#[derive(Clone, Copy, Debug)]
struct OffsetStyle {
    /// 1 for `+01` and `+0530`, 2 for `+0100`, 3 for `+01:00`.
    letters: usize,
    /// Whether UTC is `Z`.
    has_z: bool,
}

impl FromStr for TimePattern {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if !(1..=LONGEST_PATTERN).contains(&text.len()) {
            return Err(InvalidSetting(format!("a pattern for a time has 1 to {LONGEST_PATTERN} bytes")));
        }
        let wrong = |problem| InvalidSetting(format!("in the pattern `{text}`, {problem}"));
        Ok(Self { text: text.into(), items: items(&mut text.chars().peekable(), false).map_err(wrong)? })
    }
}

impl TimePattern {
    /// Whether its text can change within a minute.
    pub(crate) fn has_seconds(&self) -> bool {
        self.has_fraction() || self.has(&[Part::Second])
    }

    /// Whether its text can change within a second.
    pub(crate) fn has_fraction(&self) -> bool {
        self.has(&[Part::Nanosecond])
    }

    /// Refuses a pattern that would read the afternoon as the morning.
    pub(crate) fn check_readable(&self) -> Result<(), InvalidSetting> {
        if self.has(&[Part::HourOfHalf, Part::HourOfHalfFromOne]) && !self.has(&[Part::Half]) {
            let text = &self.text;
            return Err(InvalidSetting(format!(
                "`{text}` counts 12 hours and has no `a`; write `HH` for 24"
            )));
        }
        Ok(())
    }

    fn has(&self, parts: &[Part]) -> bool {
        self.items.iter().any(|item| item.has(parts))
    }
}

impl Item {
    fn has(&self, parts: &[Part]) -> bool {
        match self {
            Self::Number(part, _) | Self::Name(part, ..) => parts.contains(part),
            Self::Fraction(_) => parts.contains(&Part::Nanosecond),
            Self::Optional(items) => items.iter().any(|item| item.has(parts)),
            _ => false,
        }
    }
}

fn items(rest: &mut Peekable<Chars<'_>>, is_optional: bool) -> Result<Vec<Item>, String> {
    let mut found = Vec::new();
    while let Some(character) = rest.next() {
        match character {
            'a'..='z' | 'A'..='Z' => {
                let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&character)).count();
                found.push(letters(character, count).ok_or_else(|| unsupported(character, count))?);
            }
            '\'' if rest.next_if_eq(&'\'').is_some() => found.push(Item::Text('\'')),
            '\'' => loop {
                match rest.next().ok_or("a quote is not closed")? {
                    '\'' if rest.next_if_eq(&'\'').is_none() => break,
                    quoted => found.push(Item::Text(quoted)),
                }
            },
            '[' => found.push(Item::Optional(items(rest, true)?)),
            ']' if is_optional => break,
            ']' | '{' | '}' | '#' => return Err(format!("`{character}` has to be in single quotes")),
            _ => found.push(Item::Text(character)),
        }
    }
    Ok(found)
}

fn letters(letter: char, count: usize) -> Option<Item> {
    let number = |part| Item::Number(part, count);
    Some(match (letter, count) {
        ('y' | 'u', 2) => Item::ShortYear,
        ('y' | 'u', 1..=9) => number(Part::Year),
        ('Q' | 'q', 1..=2) => number(Part::Quarter),
        ('M' | 'L', 1..=2) => number(Part::Month),
        ('M' | 'L', 3) => Item::Name(Part::Month, MONTHS, 3),
        ('M' | 'L', 4) => Item::Name(Part::Month, MONTHS, usize::MAX),
        ('d', 1..=2) => number(Part::Day),
        ('D', 1..=3) => number(Part::DayOfYear),
        ('E', 1..=3) => Item::Name(Part::Weekday, WEEKDAYS, 3),
        ('E', 4) => Item::Name(Part::Weekday, WEEKDAYS, usize::MAX),
        ('a', 1) => Item::Name(Part::Half, HALVES, usize::MAX),
        ('H', 1..=2) => number(Part::Hour),
        ('k', 1..=2) => number(Part::HourFromOne),
        ('K', 1..=2) => number(Part::HourOfHalf),
        ('h', 1..=2) => number(Part::HourOfHalfFromOne),
        ('m', 1..=2) => number(Part::Minute),
        ('s', 1..=2) => number(Part::Second),
        ('S', 1..=9) => Item::Fraction(count),
        ('n', 1..=9) => number(Part::Nanosecond),
        ('X' | 'x', 1..=3) => Item::Offset(OffsetStyle { letters: count, has_z: letter == 'X' }),
        ('Z', 1..=3) => Item::Offset(OffsetStyle { letters: 2, has_z: false }),
        ('Z', 5) => Item::Offset(OffsetStyle { letters: 3, has_z: true }),
        ('V', 2) => Item::Zone,
        _ => return None,
    })
}

fn unsupported(letter: char, count: usize) -> String {
    let fix = match letter {
        'Y' => "it is the year of the week, and `yyyy` is the year",
        _ => "use y u Q q M L d D E a H k K h m s S n X x Z VV, and put other text in single quotes",
    };
    format!("`{}` is not supported; {fix}", letter.to_string().repeat(count))
}

/// The zone of this name or offset. Without one, UTC.
pub(crate) fn zone(name: Option<&str>) -> Result<TimeZone, InvalidSetting> {
    let Some(name) = name else { return Ok(TimeZone::UTC) };
    // A name with an offset after it would be read as POSIX has it, with the sign reversed.
    let offset = || name.starts_with(['+', '-']).then(|| DateTimeParser::new().parse_time_zone(name).ok())?;
    TimeZone::get(name).ok().or_else(offset).ok_or_else(|| {
        InvalidSetting(format!(
            "`{name}` is no time zone; write one such as `Europe/Oslo`, `UTC` or `+05:30`"
        ))
    })
}
