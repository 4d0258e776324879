//! A schema for files, which widens to hold any JSON value at all.
//!
//! What would make it grow without end is kept in coarser types: an object with too many keys is a map,
//! and a value that lies too deep is its JSON in a string.

use super::shape::{Fields, Shape};
use super::{MOST_FIELDS, text};
use crate::avro::schema::Origin;
use crate::avro::{AvroSchema, InvalidSchema};
use crate::json::cursor::{Cursor, Kind, SyntaxError};

const DEEPEST: usize = 20;
const LONGEST_KEY: usize = 255;
const MOST_COLUMNS: usize = 1000;
const MOST_NESTED_FIELDS: usize = 500;
/// How many nulls a record may need for absent fields: half of what the encoder would write.
const NULLS: usize = 32 << 10;
const NULLS_A_BYTE: usize = 32;
/// The column of values that are no objects.
const VALUE: &str = "value";
/// The column of members that have none of their own.
const OTHER: &str = "sluicebox_other";

/// What a field is that has had values of several types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Typing {
    Union,
    /// A string, which holds other values as their JSON.
    Text,
    /// Every top-level field is such a string, whatever its values.
    AlwaysText,
}

/// Which top-level members are moved into the column for others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overflow {
    None,
    LongKeys,
    NewKeys,
}

impl Overflow {
    /// The object that stands for `record`, which is JSON with no space before it.
    #[inline]
    pub(crate) fn arrange<'a>(
        self,
        record: &'a [u8],
        has_column: impl Fn(&[u8]) -> bool,
        scratch: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], SyntaxError> {
        let is_object = record.starts_with(b"{");
        if is_object && self == Self::None {
            return Ok(record);
        }
        let (mut others, mut unescaped) = (Vec::new(), Vec::new());
        scratch.clear();
        scratch.push(b'{');
        let mut place = |key: &[u8], spelled: &[u8], value: &[u8]| {
            let is_new = self == Self::NewKeys && !has_column(key);
            let moves = is_new || key.len() > LONGEST_KEY || key == OTHER.as_bytes();
            member(if moves { &mut others } else { &mut *scratch }, spelled, &[value]);
        };
        if is_object {
            let mut cursor = Cursor::new(record);
            cursor.enter_object()?;
            while let Some(key) = cursor.next_key()? {
                place(key.unescaped(&mut unescaped), key.raw(), cursor.skip()?);
            }
        } else {
            place(VALUE.as_bytes(), VALUE.as_bytes(), record);
        }
        if !others.is_empty() {
            member(scratch, OTHER.as_bytes(), &[b"{", &others, b"}"]);
        }
        scratch.push(b'}');
        Ok(scratch)
    }
}

fn member(object: &mut Vec<u8>, key: &[u8], value: &[&[u8]]) {
    let comma: &[u8] = if object.len() > 1 { b"," } else { b"" };
    [comma, b"\"", key, b"\":"].iter().chain(value).for_each(|piece| object.extend_from_slice(piece));
}

/// The fields and types seen so far. It only ever widens.
#[derive(Debug)]
pub(crate) struct FileSchema {
    columns: Fields,
    typing: Typing,
    overflow: Overflow,
}

impl FileSchema {
    /// A schema that starts with `columns`.
    pub(crate) fn new<'a>(typing: Typing, columns: impl Iterator<Item = &'a str>) -> Self {
        let mut schema = Self { columns: Fields::default(), typing, overflow: Overflow::None };
        columns.for_each(|key| _ = schema.columns.entry(key));
        schema
    }

    pub(crate) fn overflow(&self) -> Overflow {
        self.overflow
    }

    /// Makes room for `records`.
    pub(crate) fn widen<'a>(
        &mut self,
        records: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> Result<(), SyntaxError> {
        let fields = self.columns.count_beyond(None);
        let mut survey = Survey { typing: self.typing, fields, nulls_left: 0, made_map: true };
        let mut scratch = Vec::new();
        // A new map resets the count of nulls, so that only a pass without one proves that all fit.
        while std::mem::take(&mut survey.made_map) {
            for record in records.clone() {
                while !self.observe(record, &mut survey, &mut scratch)? {
                    let is_first = self.overflow == Overflow::None;
                    self.overflow = if is_first { Overflow::LongKeys } else { Overflow::NewKeys };
                    self.columns.entry(OTHER);
                }
            }
        }
        settle_names(&mut self.columns, self.typing == Typing::Text);
        Ok(())
    }

    fn observe(
        &mut self,
        record: &[u8],
        survey: &mut Survey,
        scratch: &mut Vec<u8>,
    ) -> Result<bool, SyntaxError> {
        let has_column = |key: &[u8]| self.columns.by_key.contains_key(&*String::from_utf8_lossy(key));
        let record = self.overflow.arrange(record, has_column, scratch)?;
        survey.nulls_left = NULLS + NULLS_A_BYTE * record.len();
        survey.fields(&mut self.columns, &mut Cursor::new(record), MOST_COLUMNS)
    }

    /// The schema to encode [arranged](Overflow::arrange) records with.
    pub(crate) fn compile(&self) -> Result<AvroSchema, InvalidSchema> {
        let mut columns = self.columns.clone();
        if self.typing != Typing::Union {
            columns.list.iter_mut().for_each(|field| keep_one_type(&mut field.shape));
        }
        let mut schema = AvroSchema::parse(&text::write(&columns), &[])?;
        schema.origin = Origin::File { text_from: if self.typing == Typing::Union { DEEPEST } else { 0 } };
        Ok(schema)
    }
}

fn keep_one_type(shape: &mut Shape) {
    let containers = [shape.array.is_some(), shape.object.is_some(), shape.map.is_some()];
    if shape.scalars().into_iter().chain(containers).filter(|&seen| seen).count() > 1 {
        *shape = Shape { string: true, ..Shape::default() };
    }
    shape.array.iter_mut().chain(&mut shape.map).for_each(|inner| keep_one_type(inner));
    shape.object.iter_mut().flat_map(|it| &mut it.list).for_each(|field| keep_one_type(&mut field.shape));
}

/// Keeps a key that comes later from taking the name that files have given another.
fn settle_names(fields: &mut Fields, ignores_case: bool) {
    fn inside(shape: &mut Shape, ignores_case: bool) {
        shape.array.iter_mut().chain(&mut shape.map).for_each(|inner| inside(inner, ignores_case));
        shape.object.iter_mut().for_each(|fields| settle_names(fields, ignores_case));
    }
    let names = fields.names(ignores_case);
    for (field, name) in fields.list.iter_mut().zip(names) {
        field.name = Some(name);
        inside(&mut field.shape, ignores_case);
    }
}

/// One walk over some records.
struct Survey {
    typing: Typing,
    /// At any depth.
    fields: usize,
    nulls_left: usize,
    made_map: bool,
}

impl Survey {
    fn value(&mut self, shape: &mut Shape, cursor: &mut Cursor) -> Result<(), SyntaxError> {
        match cursor.peek()? {
            _ if self.typing == Typing::AlwaysText => shape.observe_whole(Kind::String, cursor.skip()?),
            Kind::Object if cursor.depth() < DEEPEST => self.object(shape, cursor)?,
            Kind::Array if cursor.depth() < DEEPEST => {
                let items = shape.array.get_or_insert_default();
                cursor.enter_array()?;
                while cursor.next_item()? {
                    self.value(items, cursor)?;
                }
            }
            kind => shape.observe_whole(kind, cursor.skip()?),
        }
        Ok(())
    }

    fn object(&mut self, shape: &mut Shape, cursor: &mut Cursor) -> Result<(), SyntaxError> {
        if shape.map.is_none() {
            let (start, fields) = (*cursor, shape.object.get_or_insert_default());
            let nulls_left = self.nulls_left.checked_sub(fields.list.len());
            self.nulls_left = nulls_left.unwrap_or(usize::MAX);
            if nulls_left.is_some() && self.fields(fields, cursor, MOST_NESTED_FIELDS)? {
                return Ok(());
            }
            let before = shape.count_beyond(None);
            shape.turn_into_map();
            self.fields = (self.fields + shape.count_beyond(None)).saturating_sub(before);
            (*cursor, self.made_map) = (start, true);
        }
        let values = shape.map.get_or_insert_default();
        cursor.enter_object()?;
        while cursor.next_key()?.is_some() {
            self.value(values, cursor)?;
        }
        Ok(())
    }

    /// Stops with false at a key that there is no room for.
    fn fields(&mut self, fields: &mut Fields, cursor: &mut Cursor, most: usize) -> Result<bool, SyntaxError> {
        let mut scratch = Vec::new();
        cursor.enter_object()?;
        while let Some(key) = cursor.next_key()? {
            let key = String::from_utf8_lossy(key.unescaped(&mut scratch));
            if !fields.by_key.contains_key(&*key) {
                if key.len() > LONGEST_KEY || fields.list.len() >= most || self.fields >= MOST_FIELDS {
                    return Ok(false);
                }
                self.fields += 1;
            }
            self.value(&mut fields.entry(&key).shape, cursor)?;
        }
        Ok(true)
    }
}
