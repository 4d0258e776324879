//! The types that have been seen at one place in the records.

use std::collections::HashMap;

use super::{MOST_FIELDS, too_many_fields};
use crate::avro::Mismatch;
use crate::avro::encode::number;
use crate::avro::schema::names::{Taken, legal};
use crate::json::cursor::{Cursor, Kind};

/// A level of a record is four of its schema, and parsers of those stop at about 128.
const DEEPEST: usize = 28;
/// A nested record's name holds the keys that lead to it.
const LONGEST_PATH: usize = 1024;

#[derive(Clone, Debug, Default, Eq)]
pub(super) struct Shape {
    pub(super) boolean: bool,
    pub(super) long: bool,
    /// A long that no double holds.
    pub(super) wide_long: bool,
    pub(super) double: bool,
    pub(super) string: bool,
    pub(super) array: Option<Box<Shape>>,
    pub(super) object: Option<Fields>,
    /// The values of objects whose keys are data. It takes the place of `object`.
    pub(super) map: Option<Box<Shape>>,
}

/// In the order in which they first came.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Fields {
    pub(super) list: Vec<Field>,
    pub(super) by_key: HashMap<String, usize>,
}

#[derive(Clone, Debug, Eq)]
pub(super) struct Field {
    pub(super) key: String,
    /// Its name in Avro, if a schema has settled that.
    pub(super) name: Option<String>,
    pub(super) shape: Shape,
}

impl Shape {
    pub(super) fn of(record: &[u8]) -> Result<Self, Mismatch> {
        let (mut shape, mut cursor) = (Self::default(), Cursor::new(record));
        shape.observe(&mut cursor, Place::default(), &mut 0)?;
        cursor.end()?;
        Ok(shape)
    }

    /// Whether a long needs a type of its own.
    pub(super) fn keeps_long(&self) -> bool {
        self.wide_long || (self.long && !self.double)
    }

    pub(super) fn scalars(&self) -> [bool; 4] {
        [self.boolean, self.keeps_long(), self.double, self.string]
    }

    /// Notes a value by its `text`. An object or array is noted as a string.
    pub(super) fn observe_whole(&mut self, kind: Kind, text: &[u8]) {
        match kind {
            Kind::Null => {}
            Kind::Boolean => self.boolean = true,
            Kind::Number if number::integer(text).is_some() => {
                self.long = true;
                self.wide_long |= number::exact_float::<f64>(text).is_none();
            }
            Kind::Number if !number::needs_string(text) => self.double = true,
            _ => self.string = true,
        }
    }

    /// Makes its objects maps, for good.
    pub(super) fn turn_into_map(&mut self) {
        let values = self.map.get_or_insert_default();
        for field in self.object.take().unwrap_or_default().list {
            values.widen(&field.shape);
        }
    }

    fn observe(&mut self, cursor: &mut Cursor, place: Place, fields: &mut usize) -> Result<(), Mismatch> {
        match cursor.peek()? {
            Kind::Array => {
                let (items, place) = (self.array.get_or_insert_default(), place.enter("")?);
                cursor.enter_array()?;
                while cursor.next_item()? {
                    items.observe(cursor, place, fields)?;
                }
            }
            Kind::Object => self.object.get_or_insert_default().observe(cursor, place, fields)?,
            kind => self.observe_whole(kind, cursor.skip()?),
        }
        Ok(())
    }

    fn widen(&mut self, other: &Self) -> bool {
        let before = (self.scalars(), self.array.is_some(), self.object.is_some());
        self.boolean |= other.boolean;
        self.long |= other.long;
        self.wide_long |= other.wide_long;
        self.double |= other.double;
        self.string |= other.string;
        let items = other.array.as_ref().is_some_and(|other| self.array.get_or_insert_default().widen(other));
        let fields =
            other.object.as_ref().is_some_and(|other| self.object.get_or_insert_default().widen(other));
        if let Some(other) = &other.map {
            self.map.get_or_insert_default().widen(other);
        }
        if self.map.is_some() {
            self.turn_into_map();
        }
        items || fields || before != (self.scalars(), self.array.is_some(), self.object.is_some())
    }

    pub(super) fn count_beyond(&self, other: Option<&Self>) -> usize {
        let items = self.array.as_ref().map(|it| it.count_beyond(other.and_then(|it| it.array.as_deref())));
        let fields = self.object.as_ref().map(|it| it.count_beyond(other.and_then(|it| it.object.as_ref())));
        items.unwrap_or(0) + fields.unwrap_or(0) + self.map.as_ref().map_or(0, |it| it.count_beyond(None))
    }
}

impl Fields {
    /// How many fields it has, at any depth, that `other` lacks.
    pub(super) fn count_beyond(&self, other: Option<&Self>) -> usize {
        let beyond = self.list.iter().map(|field| {
            let known = other.and_then(|other| Some(&other.list[*other.by_key.get(&field.key)?].shape));
            usize::from(known.is_none()) + field.shape.count_beyond(known)
        });
        beyond.sum()
    }

    pub(super) fn widen(&mut self, other: &Self) -> bool {
        let (before, mut widened) = (self.list.len(), false);
        for field in &other.list {
            widened |= self.entry(&field.key).shape.widen(&field.shape);
        }
        widened || self.list.len() > before
    }

    pub(super) fn entry(&mut self, key: &str) -> &mut Field {
        let index = self.by_key.get(key).copied().unwrap_or_else(|| {
            self.by_key.insert(key.into(), self.list.len());
            self.list.push(Field { key: key.into(), name: None, shape: Shape::default() });
            self.list.len() - 1
        });
        &mut self.list[index]
    }

    /// Each field's name in Avro. One that is settled stays, whatever keys come later.
    pub(super) fn names(&self, ignores_case: bool) -> Vec<String> {
        let mut taken = Taken::new(ignores_case);
        let settled = Vec::from_iter(self.list.iter().map(|field| Some(taken.claim(field.name.clone()?))));
        let others =
            Vec::from_iter(self.list.iter().filter(|it| it.name.is_none()).map(|it| it.key.as_str()));
        let mut fresh = taken.claim_all(&others, legal).into_iter();
        settled.into_iter().filter_map(|name| name.or_else(|| fresh.next())).collect()
    }

    fn observe(&mut self, cursor: &mut Cursor, place: Place, fields: &mut usize) -> Result<(), Mismatch> {
        let mut scratch = Vec::new();
        cursor.enter_object()?;
        while let Some(key) = cursor.next_key()? {
            let key = String::from_utf8_lossy(key.unescaped(&mut scratch));
            *fields += usize::from(!self.by_key.contains_key(&*key));
            if *fields > MOST_FIELDS {
                return Err(too_many_fields());
            }
            let place = place.enter(&key)?;
            self.entry(&key)
                .shape
                .observe(cursor, place, fields)
                .map_err(|mismatch| mismatch.inside(&key))?;
        }
        Ok(())
    }
}

/// Shapes are equal if they make the same types.
impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        (self.scalars(), &self.array, &self.object, &self.map)
            == (other.scalars(), &other.array, &other.object, &other.map)
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (&self.key, &self.shape) == (&other.key, &other.shape)
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    path: usize,
}

impl Place {
    fn enter(self, key: &str) -> Result<Self, Mismatch> {
        let (depth, path) = (self.depth + 1, self.path + key.len());
        if depth > DEEPEST || path > LONGEST_PATH {
            let limits = format!("{DEEPEST} levels or {LONGEST_PATH} bytes of keys");
            return Err(Mismatch::new(format!("goes past the {limits} that are inferred; set `schema`")));
        }
        Ok(Self { depth, path })
    }
}
