//! Folders that are named for a time.

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use super::level::Style;
use crate::output::term::{Spelling, UNITS, own_name};
use crate::{InvalidSetting, TimePattern};

const MINUTE: i64 = 60_000;
/// Since 1973, every zone has been a whole number of minutes from UTC.
const WHOLE_MINUTES: i64 = 94_694_400_000;
/// The first three units, in one folder that a query compares with a date.
const DATE: (&str, &str) = ("date", "%Y-%m-%d");

/// The folders of one term, each with its name and pattern.
#[derive(Debug)]
pub(super) struct TimeFolders {
    levels: Vec<(Option<String>, Pattern)>,
    /// Whether they change within a minute.
    has_seconds: bool,
}

#[derive(Debug)]
enum Pattern {
    Strftime(String),
    Java(TimePattern),
}

impl TimeFolders {
    /// `units_before` counts the units of this clock that earlier terms have made folders for.
    pub(super) fn new(
        name: Option<&str>,
        spelling: &Spelling,
        units_before: &mut usize,
    ) -> Result<Self, InvalidSetting> {
        let named = match spelling {
            Spelling::Unit(unit) => of_unit(name, *unit, units_before),
            Spelling::Pattern(pattern) => of_pattern(name, pattern)?,
            Spelling::Java(pattern) => {
                let level = (Some(name.unwrap_or(DATE.0).into()), Pattern::Java(pattern.clone()));
                return Ok(Self { levels: vec![level], has_seconds: pattern.has_seconds() });
            }
        };
        let mut has_seconds = false;
        for (_, pattern) in &named {
            let [first, last] = [0, MINUTE - 1].map(|time| {
                let time = Timestamp::from_millisecond(time)?.to_zoned_datetime(TimeZone::UTC);
                strtime::format(pattern, &time)
            });
            let wrong = |error| InvalidSetting(format!("`{pattern}` is no pattern for a time: {error}"));
            has_seconds |= first.map_err(wrong)? != last.map_err(wrong)?;
        }
        let levels = named.into_iter().map(|(name, pattern)| (name, Pattern::Strftime(pattern))).collect();
        Ok(Self { levels, has_seconds })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = Option<&str>> {
        self.levels.iter().map(|(name, _)| name.as_deref())
    }

    /// A number that times have in common only if they have their folders in common.
    #[inline]
    pub(super) fn span(&self, time: i64) -> i64 {
        if self.has_seconds || time < WHOLE_MINUTES { time } else { time - time % MINUTE }
    }

    /// The error ends a sentence about the time.
    pub(super) fn append(
        &self,
        time: Option<i64>,
        zone: &TimeZone,
        style: &Style,
        path: &mut String,
    ) -> Result<(), &'static str> {
        const OUT_OF_RANGE: &str = "lies beyond the year 9999";
        let time = time.map(Timestamp::from_millisecond).transpose().map_err(|_| OUT_OF_RANGE)?;
        self.levels.iter().try_for_each(|(name, pattern)| {
            let text = time.map(|time| pattern.format(time, zone).ok_or(OUT_OF_RANGE)).transpose()?;
            style.append(name.as_deref(), text.as_deref().map(str::as_bytes), path)
        })
    }
}

impl Pattern {
    fn format(&self, time: Timestamp, zone: &TimeZone) -> Option<String> {
        match self {
            Self::Strftime(pattern) => strtime::format(pattern, &time.to_zoned_datetime(zone.clone())).ok(),
            Self::Java(pattern) => {
                let mut text = String::new();
                pattern.write(time, zone, &mut text);
                Some(text)
            }
        }
    }
}

type Named = Vec<(Option<String>, String)>;

fn of_unit(name: Option<&str>, unit: usize, units_before: &mut usize) -> Named {
    let mut parts = UNITS[unit.min(*units_before)..=unit].to_vec();
    if *units_before == 0 && unit >= 2 {
        parts.splice(..3, [DATE]);
    }
    *units_before = (unit + 1).max(*units_before);
    match name {
        Some(name) => vec![(Some(name.into()), Vec::from_iter(parts.iter().map(|part| part.1)).join("-"))],
        None => parts.into_iter().map(|(name, pattern)| (Some(name.into()), pattern.into())).collect(),
    }
}

/// Slashes part the folders, and each may have a name before its `=`.
fn of_pattern(name: Option<&str>, pattern: &str) -> Result<Named, InvalidSetting> {
    let level = |text: &str| match text.split_once('=') {
        Some((name, pattern)) => Ok((Some(own_name(name)?), pattern.to_owned())),
        None => Ok((None, text.to_owned())),
    };
    let mut levels: Named =
        pattern.split('/').filter(|it| !it.is_empty()).map(level).collect::<Result<_, _>>()?;
    let name = name.or((levels.len() == 1).then_some(DATE.0));
    if let Some((unnamed @ None, _)) = levels.first_mut() {
        *unnamed = name.map(Into::into);
    }
    Ok(levels)
}
