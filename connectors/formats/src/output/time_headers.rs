//! Headers that are computed from a time, for folders and envelopes.

use std::fmt::Write;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sluicebox_record::{Label, LabelsBuilder, RecordBatch, Rejection};

use super::OutputSettings;
use super::term::{Clock, TimeSource};
use crate::fields::lookup::{Lookup, Record, Row};
use crate::fields::{Fault, timestamp};
use crate::json::cursor::Kind;
use crate::{InvalidSetting, TimePattern, calendar};

const SECOND: i128 = 1_000_000_000;
const MILLISECOND: i128 = 1_000_000;
const OUT_OF_RANGE: &str = "lies beyond the year 9999";

/// A header that is added to each record.
#[derive(Clone, Debug)]
pub struct TimeHeader {
    /// Its name.
    pub name: String,
    /// Whose time it holds.
    pub clock: Clock,
    /// How a field's text is read. The first that matches counts.
    pub patterns: Vec<TimePattern>,
    /// What counts since 1970 count. Without it, one that is read is told by its size, and one that is
    /// written is of milliseconds.
    pub unit: Option<Duration>,
    /// How the time is written.
    pub format: TimeFormat,
    /// The zone that it is written in, if not that of the folders.
    pub time_zone: Option<String>,
    /// The time is rounded down to a multiple of this since 1970.
    pub window: Option<Duration>,
}

/// How a time is written: `iso`, `iso-local`, `epoch`, or a pattern.
#[derive(Clone, Debug)]
pub enum TimeFormat {
    /// By a pattern.
    Pattern(TimePattern),
    /// As ISO 8601 with no offset, and no more digits than it takes.
    IsoLocal,
    /// As a count since 1970.
    Epoch,
}

impl FromStr for TimeFormat {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "epoch" => Self::Epoch,
            "iso-local" => Self::IsoLocal,
            "iso" => Self::Pattern("yyyy-MM-dd'T'HH:mm:ss.SSSXXX".parse()?),
            _ => Self::Pattern(text.parse()?),
        })
    }
}

/// The headers of one output, ready to be added.
#[derive(Debug)]
pub(super) struct TimeHeaders {
    lookup: Lookup,
    headers: Vec<Computed>,
}

#[derive(Debug)]
struct Computed {
    header: TimeHeader,
    source: TimeSource,
    zone: TimeZone,
    /// Times within one multiple of this many nanoseconds have one text.
    step: i128,
}

/// What a record has for a header.
#[derive(Clone, Copy, Default, PartialEq)]
enum Found {
    #[default]
    Absent,
    Null,
    /// In nanoseconds since 1970.
    Time(i128),
}

/// A header of the last record, which the next one mostly shares.
#[derive(Clone, Default)]
struct Latest {
    found: Found,
    text: String,
}

impl TimeHeaders {
    /// Gives nothing if there are none.
    pub(super) fn new(settings: &OutputSettings) -> Result<Option<Self>, InvalidSetting> {
        let (mut lookup, mut headers) = (Lookup::default(), Vec::new());
        for header in &settings.headers {
            let step = match (header.window, &header.format) {
                _ if header.name.is_empty() => {
                    return Err(InvalidSetting("each of `headers` needs a name".into()));
                }
                (Some(window), _) if window.is_zero() => {
                    return Err(InvalidSetting(format!("the `window` of header `{}` is zero", header.name)));
                }
                (Some(window), _) => window.as_nanos() as i128,
                (None, TimeFormat::Pattern(pattern)) if !pattern.has_fraction() => SECOND,
                (None, _) => 1,
            };
            header.patterns.iter().try_for_each(TimePattern::check_readable)?;
            let zone = calendar::zone(header.time_zone.as_deref().or(settings.time_zone.as_deref()))?;
            headers.push(Computed {
                header: header.clone(),
                source: header.clock.source(&mut lookup),
                zone,
                step,
            });
        }
        Ok((!headers.is_empty()).then_some(Self { lookup, headers }))
    }

    /// The records of `batch`, which arrived at `now`, with their headers; and those that have none.
    pub(super) fn add(&self, batch: &RecordBatch, now: Timestamp) -> (RecordBatch, Vec<Rejection>) {
        let (mut row, mut labels) = (self.lookup.row(), LabelsBuilder::with_capacity(batch.len()));
        let mut latest = vec![Latest::default(); self.headers.len()];
        let (mut kept, mut rejections) = (Vec::with_capacity(batch.len()), Vec::new());
        for record in Record::all(batch, None) {
            row.read_to(record, false);
            let mut each = self.headers.iter().zip(&mut latest);
            match each.try_for_each(|(computed, latest)| computed.update(latest, record, &row, now)) {
                Ok(()) => {
                    self.push(record, &latest, &mut labels);
                    kept.push(record.index);
                }
                Err(Fault { cause, message }) => rejections.push(batch.reject(record.index, cause, message)),
            }
        }
        (batch.select(kept).with_labels(labels.finish()), rejections)
    }

    #[inline]
    fn push(&self, record: Record<'_>, latest: &[Latest], labels: &mut LabelsBuilder) {
        let own = record.label();
        own.into_iter().flat_map(Label::headers).for_each(|(name, value)| labels.header(name, value));
        for (Computed { header, .. }, Latest { found, text }) in self.headers.iter().zip(latest) {
            if *found != Found::Absent {
                labels.header(header.name.as_bytes(), (*found != Found::Null).then_some(text.as_bytes()));
            }
        }
        labels.push(own.and_then(Label::key), own.and_then(Label::timestamp));
        if record.is_tombstone() {
            labels.mark_tombstone();
        }
    }
}

impl Computed {
    #[inline]
    fn update(
        &self,
        latest: &mut Latest,
        record: Record<'_>,
        row: &Row<'_>,
        now: Timestamp,
    ) -> Result<(), Fault> {
        let of_milliseconds = |time: i64| Found::Time(i128::from(time) * MILLISECOND);
        let found = match self.source {
            TimeSource::Wall => of_milliseconds(now.as_millisecond()),
            TimeSource::Record => {
                record.label().and_then(Label::timestamp).map_or(Found::Null, of_milliseconds)
            }
            TimeSource::Slot(slot) => match row.get(slot)? {
                None => Found::Absent,
                Some(value) if value.kind == Kind::Null || value.text.is_empty() => Found::Null,
                Some(value) => Found::Time(self.read(value.kind, value.text).map_err(|it| self.fault(it))?),
            },
        };
        let Found::Time(time) = found else {
            latest.found = found;
            return Ok(());
        };
        if !matches!(latest.found, Found::Time(start) if (start..start + self.step).contains(&time)) {
            let start = time - time.rem_euclid(self.step);
            let time = Timestamp::from_nanosecond(start).map_err(|_| self.fault(OUT_OF_RANGE))?;
            latest.text.clear();
            latest.found = Found::Time(start);
            self.write(time, &mut latest.text);
        }
        Ok(())
    }

    /// Nanoseconds since 1970, or what is wrong, as the end of a sentence.
    fn read(&self, kind: Kind, text: &[u8]) -> Result<i128, &'static str> {
        let TimeHeader { patterns, unit, .. } = &self.header;
        let written = str::from_utf8(text).unwrap_or_default();
        let mut patterns = patterns.iter().filter(|_| kind == Kind::String);
        if let Some(time) = patterns.find_map(|pattern| pattern.read(written)) {
            return Ok(time.as_nanosecond());
        }
        match unit.zip(written.parse::<i64>().ok()) {
            Some((unit, count)) => i128::from(count).checked_mul(unit.as_nanos() as i128).ok_or(OUT_OF_RANGE),
            None => timestamp::parse_any(text).map(|time| i128::from(time) * MILLISECOND),
        }
    }

    fn write(&self, time: Timestamp, text: &mut String) {
        match &self.header.format {
            TimeFormat::Pattern(pattern) => pattern.write(time, &self.zone, text),
            TimeFormat::IsoLocal => _ = write!(text, "{}", self.zone.to_datetime(time)),
            TimeFormat::Epoch => {
                let unit = self.header.unit.map_or(MILLISECOND, |unit| (unit.as_nanos() as i128).max(1));
                text.push_str(itoa::Buffer::new().format(time.as_nanosecond().div_euclid(unit)));
            }
        }
    }

    #[cold]
    fn fault(&self, problem: &str) -> Fault {
        let TimeHeader { name, clock, .. } = &self.header;
        Fault::bad_field(format!(
            "`{}` {problem}, so header `{name}` has no time; correct it, or give that header a `parse` or `unit`",
            clock.name()
        ))
    }
}
