//! An object as a record, whose fields Avro wants in the schema's order.

use super::{AvroEncoder, Encoded, Fit, Mismatch, Origin};
use crate::avro::plan::{Field, Record};
use crate::avro::schema::names::legal;
use crate::json::cursor::{Cursor, Text};

impl AvroEncoder<'_> {
    /// Fields that come in order are written once, and need no bookkeeping.
    pub(super) fn record(&mut self, record: &Record, cursor: &mut Cursor, output: &mut Vec<u8>) -> Encoded {
        cursor.enter_object()?;
        for (done, field) in record.fields.iter().enumerate() {
            if !cursor.pass_key(&field.prefix) {
                match cursor.next_key()? {
                    Some(key) if key.is(field.key.as_bytes()) => {}
                    Some(key) => return self.out_of_order(record, done, key, cursor, output),
                    None => return record.fields[done..].iter().try_for_each(|it| self.absent(it, output)),
                }
            }
            self.field(field, cursor, output)?;
        }
        cursor
            .next_key()?
            .map_or(Ok(()), |key| self.out_of_order(record, record.fields.len(), key, cursor, output))
    }

    /// Writes the fields after the first `done` as they come, and then sorts their bytes.
    fn out_of_order<'t>(
        &mut self,
        record: &Record,
        done: usize,
        first: Text<'t>,
        cursor: &mut Cursor<'t>,
        output: &mut Vec<u8>,
    ) -> Encoded {
        let (start, slots) = (output.len(), self.slots.len());
        self.slots.resize(slots + record.fields.len(), None);
        self.slots[slots..slots + done].fill(Some(0..0));
        let (mut next, mut likely) = (Some(first), done);
        while let Some(key) = next {
            let index = self.find(record, key, likely)?;
            let (field, from) = (&record.fields[index], output.len());
            if self.slots[slots + index].is_none() {
                self.field(field, cursor, output)?;
                self.slots[slots + index] = Some(from..output.len());
            } else if matches!(self.origin, Origin::File { .. }) {
                cursor.skip()?;
            } else {
                return Err(Mismatch::new("appears twice").inside(&field.key));
            }
            (next, likely) = (cursor.next_key()?, index + 1);
        }
        let unsorted = start..output.len();
        for (index, field) in record.fields.iter().enumerate().skip(done) {
            match self.slots[slots + index].take() {
                Some(bytes) => output.extend_from_within(bytes),
                None => self.absent(field, output)?,
            }
        }
        output.drain(unsorted);
        self.slots.truncate(slots);
        Ok(())
    }

    fn find(&mut self, record: &Record, key: Text, likely: usize) -> Result<usize, Mismatch> {
        let key = key.unescaped(&mut self.scratch);
        let mut nearby = record.fields.iter().enumerate().skip(likely).take(4);
        let known = nearby.find(|(_, field)| field.key.as_bytes() == key).map(|(index, _)| index);
        known.or_else(|| record.by_key.get(key).copied()).map(Ok).unwrap_or_else(|| {
            let key = String::from_utf8_lossy(key);
            let named = |name: &str| record.by_name.get(name.as_bytes()).copied();
            let index =
                named(&key).or_else(|| named(&legal(&key))).filter(|_| self.second_try == Fit::Converted);
            index
                .ok_or_else(|| Mismatch::new("is not in the schema; add it there, or `drop` it").inside(&key))
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field(&mut self, field: &Field, cursor: &mut Cursor, output: &mut Vec<u8>) -> Encoded {
        self.value(field.node, cursor, output).map_err(|mismatch| mismatch.inside(&field.key))
    }

    #[inline]
    fn absent(&self, field: &Field, output: &mut Vec<u8>) -> Encoded {
        match &field.absent {
            None => Err(Mismatch::new("is missing, and has no default").inside(&field.key)),
            Some(_) if output.len() > self.end => Err(Mismatch::new("lacks too many fields to fill them in")),
            Some(bytes) => {
                output.extend_from_slice(bytes);
                Ok(())
            }
        }
    }
}
