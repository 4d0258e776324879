//! One envelope, taken apart where it lies.

use base64::prelude::{BASE64_STANDARD, Engine};
use sluicebox_record::parse_time;

use crate::json;
use crate::json::cursor::{Cursor, Kind, SyntaxError, Text};

const VERSION: i64 = 1;

/// Why a row is no envelope.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Flaw {
    #[error("it is no JSON object of the right shape: {0}")]
    Syntax(#[from] SyntaxError),
    #[error("{0}")]
    Shape(&'static str),
    #[error("it is of version {0}")]
    Later(i64),
}

/// A member's value.
#[derive(Clone, Copy, Default)]
enum Member<'a> {
    #[default]
    Null,
    Text(Text<'a>),
    Json(&'a [u8]),
}

impl<'a> Member<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, SyntaxError> {
        Ok(match cursor.peek()? {
            Kind::String => Self::Text(cursor.string()?),
            Kind::Null => cursor.null().map(|()| Self::Null)?,
            _ => Self::Json(cursor.skip()?),
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn integer(self) -> Result<Option<i64>, Flaw> {
        let digits = match self {
            Self::Null => return Ok(None),
            Self::Text(text) => text.raw(),
            Self::Json(number) => number,
        };
        let number = json::integer(digits).or_else(|| {
            let text = str::from_utf8(digits).ok()?;
            text.parse().ok().or_else(|| parse_time(text).map(|time| time.as_millisecond()))
        });
        number.map(Some).ok_or(Flaw::Shape("its partition, offset or timestamp is no whole number"))
    }
}

/// A key, a value, or a header's name or value, with the members that qualify it.
#[derive(Clone, Copy, Default)]
pub(super) struct Field<'a> {
    member: Member<'a>,
    is_array: bool,
    raw: Member<'a>,
}

impl Field<'_> {
    /// What it was decoded to, rather than what the topic held.
    pub(super) fn decoded(self) -> Self {
        Self { raw: Member::Null, ..self }
    }

    /// Appends its bytes, or returns false if it is null. `is_binary` is what the file's schema says.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn append(
        self,
        is_binary: bool,
        output: &mut Vec<u8>,
        scratch: &mut Vec<u8>,
    ) -> Result<bool, Flaw> {
        const NOT_BASE64: Flaw = Flaw::Shape("bytes in it are not in base64");
        let (member, is_binary) = match self.raw {
            Member::Null => (self.member, is_binary || self.is_array),
            Member::Text(_) => (self.raw, true),
            Member::Json(_) => return Err(NOT_BASE64),
        };
        match member {
            Member::Null => return Ok(false),
            Member::Text(text) if is_binary => {
                BASE64_STANDARD.decode_vec(text.unescaped(scratch), output).map_err(|_| NOT_BASE64)?
            }
            Member::Text(text) => output.extend_from_slice(text.unescaped(scratch)),
            Member::Json(_) if self.is_array => return Err(NOT_BASE64),
            Member::Json(json) => output.extend_from_slice(json),
        }
        Ok(true)
    }
}

#[derive(Default)]
pub(super) struct Row<'a> {
    pub(super) key: Field<'a>,
    pub(super) value: Field<'a>,
    headers: Member<'a>,
    header_list: Member<'a>,
    pub(super) topic: Option<Text<'a>>,
    pub(super) partition: Option<i32>,
    pub(super) offset: Option<u64>,
    pub(super) timestamp: Option<i64>,
}

/// Where a header was found.
pub(super) enum Among {
    Map,
    List,
}

impl<'a> Row<'a> {
    #[inline]
    pub(super) fn parse(text: &'a [u8]) -> Result<Self, Flaw> {
        let (mut row, mut cursor, mut is_empty) = (Self::default(), Cursor::new(text), true);
        cursor.enter_object()?;
        while let Some(name) = cursor.next_key()? {
            is_empty = false;
            match name.raw() {
                b"key" => row.key.member = Member::read(&mut cursor)?,
                b"value" => row.value.member = Member::read(&mut cursor)?,
                b"headers" => row.headers = Member::read(&mut cursor)?,
                b"metadata" => row.metadata(&mut cursor)?,
                b"keyIsArray" => row.key.is_array = flag(&mut cursor)?,
                b"valueIsArray" => row.value.is_array = flag(&mut cursor)?,
                b"keyRaw" => row.key.raw = Member::read(&mut cursor)?,
                b"valueRaw" => row.value.raw = Member::read(&mut cursor)?,
                b"headerList" => row.header_list = Member::read(&mut cursor)?,
                b"version" => check_version(Member::read(&mut cursor)?)?,
                _ => return Err(Flaw::Shape("it has a member other than key, value, headers and metadata")),
            }
        }
        cursor.end()?;
        if is_empty { Err(Flaw::Shape("it is empty")) } else { Ok(row) }
    }

    #[inline]
    fn metadata(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Flaw> {
        if cursor.peek()? == Kind::Null {
            return Ok(cursor.null()?);
        }
        let natural = |member: Member<'_>| Ok::<_, Flaw>(member.integer()?.filter(|&number| number >= 0));
        cursor.enter_object()?;
        while let Some(name) = cursor.next_key()? {
            match (name.raw(), Member::read(cursor)?) {
                (b"topic", Member::Text(topic)) => self.topic = Some(topic),
                (b"offset", offset) => self.offset = natural(offset)?.map(i64::unsigned_abs),
                (b"timestamp", timestamp) => self.timestamp = natural(timestamp)?,
                (b"partition", partition) => {
                    let partition = natural(partition)?.map(i32::try_from).transpose();
                    self.partition = partition.map_err(|_| Flaw::Shape("its partition is out of range"))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives each header's name and value to `each`, in order.
    #[inline]
    pub(super) fn headers(
        &self,
        mut each: impl FnMut(Among, Field<'a>, Field<'a>) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        let plain = |member| Field { member, ..Field::default() };
        match (self.header_list, self.headers) {
            (Member::Null, Member::Null | Member::Json(b"{}")) => {}
            (Member::Null, Member::Json(map)) => {
                let mut cursor = Cursor::new(map);
                cursor.enter_object()?;
                while let Some(name) = cursor.next_key()? {
                    each(Among::Map, plain(Member::Text(name)), plain(Member::read(&mut cursor)?))?;
                }
            }
            (Member::Json(list), _) => {
                let mut cursor = Cursor::new(list);
                cursor.enter_array()?;
                while cursor.next_item()? {
                    let (name, value) = listed_header(&mut cursor)?;
                    each(Among::List, name, value)?;
                }
            }
            _ => return Err(Flaw::Shape("its headers are text")),
        }
        Ok(())
    }
}

#[cold]
fn check_version(version: Member<'_>) -> Result<(), Flaw> {
    match version.integer() {
        Ok(Some(VERSION)) => Ok(()),
        Ok(Some(later)) if later > VERSION => Err(Flaw::Later(later)),
        _ => Err(Flaw::Shape("its `version` is no envelope's")),
    }
}

fn listed_header<'a>(cursor: &mut Cursor<'a>) -> Result<(Field<'a>, Field<'a>), Flaw> {
    let (mut name, mut value) = (Field::default(), Field::default());
    cursor.enter_object()?;
    while let Some(member) = cursor.next_key()? {
        match member.raw() {
            b"name" => name.member = Member::read(cursor)?,
            b"value" => value.member = Member::read(cursor)?,
            b"nameIsArray" => name.is_array = flag(cursor)?,
            b"valueIsArray" => value.is_array = flag(cursor)?,
            _ => return Err(Flaw::Shape("a header has a member other than name and value")),
        }
    }
    Ok((name, value))
}

fn flag(cursor: &mut Cursor<'_>) -> Result<bool, SyntaxError> {
    Ok(cursor.skip()? == b"true")
}
