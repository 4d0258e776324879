//! Input that cannot be delivered, and why.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A place in an object, after decompression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Position {
    /// The line, from 1. In a format without lines, the record.
    pub line: u64,
    /// The byte, from 0.
    pub offset: u64,
}

impl Position {
    /// The first byte of an object.
    pub const START: Self = Self { line: 1, offset: 0 };
}

/// The kind of a rejection. These names are stored in dead letters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// A queue message that is no notification of a known shape.
    UnknownMessage,
    /// The object, its version or its bucket does not exist.
    ObjectMissing,
    /// The object was overwritten after its notification.
    ObjectChanged,
    /// The object must be restored from an archive tier first.
    ObjectArchived,
    /// The store kept refusing this object while it served others.
    AccessDenied,
    /// The data is damaged or cut short, so that nothing after this place can be read.
    Corrupt,
    /// The object is of a kind that cannot be read, or not of the format that is set.
    UnsupportedFormat,
    /// A record does not follow its format, or is unfinished.
    Malformed,
    /// Text is not valid in its encoding.
    InvalidEncoding,
    /// Values or archives are nested beyond the limit.
    TooDeep,
    /// A field that a setting needs is absent, or of no use for it.
    BadField,
    /// A record does not fit its schema, or the registry refused the schema.
    SchemaMismatch,
    /// The object has more bad records than are allowed.
    TooManyBadRecords,
    /// No route takes the object.
    NoRoute,
    /// A message names a bucket that the source is not to read.
    BucketNotAllowed,
    /// A record is above the size limit.
    RecordTooLarge,
    /// The destination refused a record.
    RecordRefused,
    /// Decoding needs more memory than the budget allows.
    NeedsMemory,
    /// A half-read object no longer gives the records that were delivered of it.
    CannotResume,
    /// The object was delivered but could not be deleted or moved.
    NotRemoved,
    /// A fault in Sluicebox itself.
    Internal,
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl std::str::FromStr for Cause {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

/// A record, or the rest of an object, that cannot be delivered. Trying again would not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    /// The kind.
    pub cause: Cause,
    /// What is wrong and, where possible, the fix. It never quotes the data.
    pub message: String,
    /// The path of the archive member that `position` is in.
    pub member: Option<Arc<str>>,
    /// Where the rejected input starts. All before it was read.
    pub position: Option<Position>,
    /// Whether nothing of the object was delivered, so that `position` only shows the first fault.
    pub whole_object: bool,
    /// How many rows from `position` on it stands for, if reading goes on after them.
    pub rows: Option<u32>,
    /// Present if it stands for the later members of an archive too: how many bytes of `member` name that
    /// archive. See [`ended_archive`](Self::ended_archive).
    pub ends_archive: Option<u16>,
    /// Whether a ledger knows where reading stopped, so that naming the object again goes on from there.
    pub resumable: bool,
    /// Zero in a first reading, and higher each time that a replay fails.
    pub replays: u32,
    /// The size of the rejected input, if it is one record or message.
    pub size: Option<u64>,
    /// The rejected bytes, if they are at hand.
    pub data: Option<Bytes>,
    /// The key of a consumed record, unless it is null.
    pub key: Option<Box<[u8]>>,
}

impl Rejection {
    /// A rejection with no position or data.
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            message: message.into(),
            member: None,
            position: None,
            whole_object: false,
            rows: None,
            ends_archive: None,
            resumable: false,
            replays: 0,
            size: None,
            data: None,
            key: None,
        }
    }

    /// Adds the position.
    pub fn at(self, position: Position) -> Self {
        Self { position: Some(position), ..self }
    }

    /// Makes it stand for so many rows, unless it is one record.
    pub fn for_rows(self, rows: u64) -> Self {
        Self { rows: self.size.is_none().then(|| rows.try_into().unwrap_or(u32::MAX)), ..self }
    }

    /// Notes that the input is inside `member`, around any member that it names already.
    pub fn inside(self, member: &Arc<str>) -> Self {
        let outer = u16::try_from(member.len()).unwrap_or(u16::MAX);
        let ends_archive = self.ends_archive.map(|inner| outer.saturating_add(inner + u16::from(inner > 0)));
        Self { member: Some(nest(member, self.member.as_deref())), ends_archive, ..self }
    }

    /// The path of the archive whose later members it stands for too. The object's own is empty.
    pub fn ended_archive(&self) -> Option<&str> {
        self.member.as_ref()?.get(..self.ends_archive?.into())
    }

    /// Adds the rejected bytes and their size.
    pub fn with_data(self, data: Bytes) -> Self {
        Self { size: Some(data.len() as u64), data: Some(data), ..self }
    }

    /// Whether this stands for one record, so that it counts as a record read.
    pub fn is_record(&self) -> bool {
        self.position.is_some() && self.size.is_some()
    }
}

pub(crate) fn nest(outer: &Arc<str>, inner: Option<&str>) -> Arc<str> {
    inner.map_or_else(|| outer.clone(), |inner| format!("{outer}/{inner}").into())
}
