//! Which folder each record belongs in.

mod level;
mod time;

use std::collections::{HashMap, HashSet};

use foldhash::fast::RandomState;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use level::Style;
use time::TimeFolders;

use super::OutputSettings;
use super::template::Padding;
use super::term::{Clock, Subject, TimeSource};
use crate::fields::Fault;
use crate::fields::lookup::{Lookup, Record, Row};
use crate::fields::timestamp;
use crate::json::cursor::Kind;
use crate::{InvalidSetting, calendar};

/// S3's keys have 1,024 bytes, and the prefix, the topic and the file's name need their share.
const LONGEST_PATH: usize = 640;

/// The terms of `partition_by`, ready to be applied.
#[derive(Debug)]
pub(super) struct Folders {
    lookup: Lookup,
    parts: Vec<Part>,
    zone: TimeZone,
    style: Style,
    /// Whether another writer with these terms is sure to have chosen the same folder for a record.
    is_repeatable: bool,
}

#[derive(Debug)]
enum Part {
    Field { slot: usize, name: String, padding: Option<Padding> },
    Time(TimeSource, TimeFolders),
}

impl Part {
    fn names(&self) -> Vec<Option<&str>> {
        match self {
            Self::Field { name, .. } => vec![Some(name)],
            Self::Time(_, folders) => folders.names().collect(),
        }
    }
}

impl Folders {
    pub(super) fn new(settings: &OutputSettings) -> Result<Self, InvalidSetting> {
        let (mut lookup, mut parts, mut units) = (Lookup::default(), Vec::new(), HashMap::new());
        for term in &settings.partition_by {
            parts.push(match &term.subject {
                Subject::Field(field, padding) => {
                    let name = term.name.clone().unwrap_or_else(|| level::name_for(field));
                    Part::Field { slot: lookup.add(field.clone()), name, padding: *padding }
                }
                Subject::Time(clock, spelling) => {
                    let units_before = units.entry(clock.name()).or_insert(0);
                    let folders = TimeFolders::new(term.name.as_deref(), spelling, units_before)?;
                    Part::Time(clock.source(&mut lookup), folders)
                }
            });
        }
        let (bare, verbatim) = (settings.bare_folders, settings.verbatim_folders);
        let unquoted = parts.iter().zip(&settings.partition_by).filter(|(_, term)| !bare && !term.is_quoted);
        refuse_repeated_names(unquoted.flat_map(|(part, _)| part.names()).flatten())?;
        Ok(Self {
            lookup,
            parts,
            zone: calendar::zone(settings.time_zone.as_deref())?,
            style: Style { bare, verbatim, missing: settings.missing.clone() },
            is_repeatable: !follows_wall_clock(settings),
        })
    }

    /// The path for these names and values. Those of one name are taken in order.
    pub(super) fn spell(&self, values: &[(String, String)]) -> Option<String> {
        let (mut left, mut path) = (Vec::from_iter(values), String::new());
        for name in self.parts.iter().flat_map(Part::names) {
            let (_, value) = left.remove(left.iter().position(|(it, _)| Some(it.as_str()) == name)?);
            self.style.append(name, Some(value.as_bytes()), &mut path).ok()?;
        }
        (left.is_empty() && self.is_repeatable).then_some(path)
    }

    /// A finder for one batch, which arrived at `now`.
    pub(super) fn finder(&self, now: Timestamp) -> Finder<'_> {
        Finder {
            folders: self,
            row: self.lookup.row(),
            now: now.as_millisecond(),
            key: Vec::new(),
            by_key: HashMap::default(),
            by_path: HashMap::default(),
            paths: Vec::new(),
        }
    }
}

fn follows_wall_clock(settings: &OutputSettings) -> bool {
    settings.partition_by.iter().any(|term| match &term.subject {
        Subject::Time(Clock::Wall, _) => true,
        Subject::Time(Clock::Record, _) => false,
        Subject::Field(field, _) | Subject::Time(Clock::Field(field), _) => {
            settings.headers.iter().any(|it| matches!(it.clock, Clock::Wall) && field.is_header(&it.name))
        }
    })
}

pub(super) fn depend_on_zone(settings: &OutputSettings) -> bool {
    settings.partition_by.iter().any(|term| match &term.subject {
        Subject::Time(..) => true,
        Subject::Field(field, _) => {
            settings.headers.iter().any(|it| it.time_zone.is_none() && field.is_header(&it.name))
        }
    })
}

fn refuse_repeated_names<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), InvalidSetting> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(name.to_lowercase())) {
        Some(name) => Err(InvalidSetting(format!(
            "two folders of `partition_by` are named `{name}`; give one its own name, as in `other=value.a`"
        ))),
        None => Ok(()),
    }
}

/// Numbers the folders of a batch's records. A path is spelled once, and not for each record.
pub(super) struct Finder<'a> {
    folders: &'a Folders,
    row: Row<'a>,
    now: i64,
    /// The record's values and spans of time, which decide its folder.
    key: Vec<u8>,
    by_key: HashMap<Vec<u8>, usize, RandomState>,
    by_path: HashMap<String, usize, RandomState>,
    pub(super) paths: Vec<String>,
}

impl<'a> Finder<'a> {
    /// Moves to `record`. With `checks_json`, it tells whether it has found all its value to be JSON.
    #[inline]
    pub(super) fn read(&mut self, record: Record<'a>, checks_json: bool) -> bool {
        self.row.read_to(record, checks_json)
    }

    /// The index in `paths` for the record just read.
    #[inline]
    pub(super) fn folder(&mut self, record: Record<'a>) -> Result<usize, Fault> {
        if self.folders.parts.is_empty() && !self.paths.is_empty() {
            return Ok(0);
        }
        self.key.clear();
        for part in &self.folders.parts {
            match part {
                Part::Field { slot, .. } => {
                    let text = scalar(&self.row, *slot)?;
                    self.key
                        .extend_from_slice(&text.map_or(u32::MAX, |text| text.len() as u32).to_le_bytes());
                    self.key.extend_from_slice(text.unwrap_or_default());
                }
                Part::Time(source, folders) => {
                    let span = self.time(source, record)?.map_or(i64::MIN, |time| folders.span(time));
                    self.key.extend_from_slice(&span.to_le_bytes());
                }
            }
        }
        match self.by_key.get(&self.key) {
            Some(&folder) => Ok(folder),
            None => self.add(record),
        }
    }

    #[cold]
    fn add(&mut self, record: Record<'a>) -> Result<usize, Fault> {
        let (mut path, Folders { parts, zone, style, .. }) = (String::new(), self.folders);
        for part in parts {
            match part {
                Part::Field { slot, name, padding } => {
                    let value = scalar(&self.row, *slot)?;
                    let padded =
                        padding.zip(value).map(|(padding, number)| padding.apply(number.escape_ascii()));
                    style
                        .append(Some(name), padded.as_deref().map(str::as_bytes).or(value), &mut path)
                        .map_err(|problem| bad_value(&format!("`{}`", self.row.field(*slot)), problem))?
                }
                Part::Time(source, folders) => folders
                    .append(self.time(source, record)?, zone, style, &mut path)
                    .map_err(|problem| bad_value("the record's time", problem))?,
            }
        }
        if path.len() > LONGEST_PATH {
            return Err(bad_value("the record's path", &format!("is longer than {LONGEST_PATH} bytes")));
        }
        let folder = *self.by_path.entry(path).or_insert_with_key(|path| {
            self.paths.push(path.clone());
            self.paths.len() - 1
        });
        self.by_key.insert(self.key.clone(), folder);
        Ok(folder)
    }

    #[inline]
    fn time(&self, source: &TimeSource, record: Record<'a>) -> Result<Option<i64>, Fault> {
        match *source {
            TimeSource::Record => Ok(record.label().and_then(|label| label.timestamp())),
            TimeSource::Wall => Ok(Some(self.now)),
            TimeSource::Slot(slot) => match scalar(&self.row, slot)? {
                None | Some([]) => Ok(None),
                Some(text) => timestamp::parse_any(text)
                    .map(Some)
                    .map_err(|problem| bad_value(&format!("`{}`", self.row.field(slot)), problem)),
            },
        }
    }
}

/// A field's text, unless it is absent or null.
#[inline]
fn scalar<'r>(row: &'r Row<'_>, slot: usize) -> Result<Option<&'r [u8]>, Fault> {
    let Some(value) = row.get(slot)? else { return Ok(None) };
    match value.kind {
        Kind::Null => Ok(None),
        Kind::Object | Kind::Array => {
            Err(bad_value(&format!("`{}`", row.field(slot)), "is an object or array"))
        }
        _ => Ok(Some(value.text)),
    }
}

#[cold]
fn bad_value(subject: &str, problem: &str) -> Fault {
    Fault::bad_field(format!(
        "{subject} {problem}, so it names no folder; correct it, or change `partition_by`"
    ))
}
