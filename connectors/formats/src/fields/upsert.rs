//! Records as changes to a table: the key of each one's row, and whether it deletes that row.

use super::field::Source;
use super::lookup::{Lookup, Row};
use super::number::Decimal;
use super::value::Value;
use super::{Fault, Field};
use crate::InvalidSetting;
use crate::json::cursor::Kind;
use crate::json::write;

/// A number in a key is written without an exponent, so its size has to be bounded.
const MOST_PLACES: u64 = 100;

/// How records name the rows that they change.
#[derive(Clone, Debug, Default)]
pub struct Upsert {
    /// The key is a JSON object of these fields, in this order, and spelled in one way only.
    pub primary_key: Vec<Field>,
    /// The field that says what a record does.
    pub operation: Option<Field>,
    /// Its values, in any case, that make a record a tombstone.
    pub delete_values: Vec<String>,
}

impl Upsert {
    /// Whether different objects can hold changes to one row.
    pub fn spans_objects(&self) -> bool {
        !self.primary_key.iter().any(|field| matches!(field.source, Source::Object))
    }

    /// Whether all records of an object have the same key.
    pub fn has_one_row_per_object(&self) -> bool {
        self.primary_key.iter().all(|field| matches!(field.source, Source::Object | Source::Bucket))
    }
}

/// The slots that a row's key and operation are read from.
#[derive(Debug)]
pub(super) struct Keyer {
    /// Each field's name in the key, and its slot.
    members: Vec<(String, usize)>,
    operation: Option<usize>,
    delete_values: Vec<String>,
}

impl Keyer {
    pub(super) fn new(upsert: &Upsert, lookup: &mut Lookup) -> Result<Self, InvalidSetting> {
        if upsert.primary_key.is_empty() {
            return Err(InvalidSetting("`primary_key` needs a field, such as `value.id`".into()));
        }
        let mut members = Vec::new();
        for field in &upsert.primary_key {
            field.refuse_optional().map_err(InvalidSetting)?;
            let name = field.short_name();
            if members.iter().any(|(known, _)| *known == name) {
                let problem = format!("two fields of `primary_key` would both be `{name}` in the key");
                return Err(InvalidSetting(problem));
            }
            members.push((name, lookup.add(field.clone())));
        }
        let operation = upsert.operation.clone().map(|field| lookup.add(field));
        Ok(Self { members, operation, delete_values: upsert.delete_values.clone() })
    }

    pub(super) fn may_delete(&self) -> bool {
        self.operation.is_some()
    }

    #[inline]
    pub(super) fn deletes(&self, row: &Row<'_>) -> Result<bool, Fault> {
        let Some(slot) = self.operation else { return Ok(false) };
        let (field, value) = (row.field(slot), row.get(slot)?);
        if value.is_none() && !field.optional {
            return Err(Fault::bad_field(format!(
                "the record has no `{field}` for its operation; correct the name, \
                 or set `operation` to `{field}?` to take such records as upserts"
            )));
        }
        let is_delete =
            |text: &[u8]| self.delete_values.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(text));
        Ok(value.and_then(Value::scalar).is_some_and(is_delete))
    }

    /// Replaces the contents of `key`.
    #[inline]
    pub(super) fn write(&self, row: &Row<'_>, key: &mut Vec<u8>) -> Result<(), Fault> {
        let unfit = |slot, problem: &str| {
            Fault::bad_field(format!(
                "the record's `{}` {problem}, so it cannot be a primary key",
                row.field(slot)
            ))
        };
        let mut is_blank = true;
        key.clear();
        for (name, slot) in &self.members {
            key.push(if key.is_empty() { b'{' } else { b',' });
            write::string(key, name.as_bytes());
            key.push(b':');
            let value = row.get(*slot)?.ok_or_else(|| unfit(*slot, "is missing"))?;
            canonical(value, key).map_err(|problem| unfit(*slot, problem))?;
            is_blank &= value.text.is_empty();
        }
        key.push(b'}');
        // An empty cell is a table's way to leave a field out, and all such rows would replace each other.
        if is_blank { Err(unfit(self.members[0].1, "is empty")) } else { Ok(()) }
    }
}

fn canonical(Value { kind, text }: Value<'_>, key: &mut Vec<u8>) -> Result<(), &'static str> {
    match kind {
        Kind::Null => return Err("is null"),
        Kind::Object | Kind::Array => return Err("is an object or an array"),
        Kind::String if simdutf8::basic::from_utf8(text).is_err() => return Err("is not UTF-8"),
        Kind::String => write::string(key, text),
        Kind::Boolean => key.extend_from_slice(text),
        Kind::Number => {
            let number = Decimal::parse(text).filter(|it| it.magnitude().unsigned_abs() <= MOST_PLACES);
            plain(number.ok_or("is a number of more than 100 places")?, key);
        }
    }
    Ok(())
}

/// With no exponent, and no zero that could be left out.
fn plain(number: Decimal<'_>, key: &mut Vec<u8>) {
    let (places, mut digits) = (number.magnitude(), number.digits().copied().peekable());
    key.extend((number.signum() < 0).then_some(b'-'));
    key.extend((places <= 0).then_some(b'0'));
    key.extend((0..places).map(|_| digits.next().unwrap_or(b'0')));
    if digits.peek().is_some() {
        key.push(b'.');
        key.extend((places..0).map(|_| b'0').chain(digits));
    }
}
