//! A batch's records, taken apart into the table's columns.

use std::collections::HashMap;
use std::ops::Range;

use sluicebox_formats::{JsonPart, each_member};
use sluicebox_record::{Cause, Decoded, Label, RecordBatch, Rejection};

use crate::Settings;
use crate::names::shortened;
use crate::table::Table;
use crate::value::Misfit;

/// The shape of a row that is to be deleted. It has only its key.
pub(crate) const DELETE: u32 = 0;

#[derive(Default)]
pub(crate) struct Rows<'a> {
    pub(crate) rows: Vec<Row<'a>>,
    pub(crate) rejections: Vec<Rejection>,
    /// Tombstones, which mean nothing to a table without a key.
    pub(crate) skipped: u64,
    /// Whether a record was rejected for a field that has no column.
    pub(crate) lacks_columns: bool,
    cells: Vec<Cell>,
    text: Vec<u8>,
}

pub(crate) struct Row<'a> {
    /// Rows of one shape can be written by one statement.
    pub(crate) shape: u32,
    cells: Range<u32>,
    batch: &'a RecordBatch,
    index: u32,
}

struct Cell {
    column: u32,
    /// Null has no place.
    text: Option<Range<u32>>,
}

struct Fault(Cause, String);

impl<'a> Rows<'a> {
    pub(crate) fn read(records: &'a [Decoded], table: &Table, settings: &Settings) -> Self {
        let mut reader = Reader::new(table, settings);
        for element in records {
            match element {
                Ok(batch) => (0..batch.len()).for_each(|index| reader.record(batch, index)),
                Err(rejection) => reader.rows.rejections.push(rejection.clone()),
            }
        }
        reader.rows
    }

    /// Each field of the row at `index`: its column and, unless it is null, its text.
    pub(crate) fn cells(&self, index: usize) -> impl Iterator<Item = (usize, Option<&[u8]>)> {
        self.cells[widen(&self.rows[index].cells)]
            .iter()
            .map(|cell| (cell.column as usize, cell.text.as_ref().map(|text| &self.text[widen(text)])))
    }
}

impl Row<'_> {
    pub(crate) fn reject(&self, cause: Cause, message: String) -> Rejection {
        let rejection = self.batch.reject(self.index as usize, cause, message);
        if label(self.batch, self.index as usize).is_some_and(Label::is_tombstone) {
            return Rejection { data: None, ..rejection };
        }
        rejection
    }
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

pub(crate) fn label(batch: &RecordBatch, index: usize) -> Option<Label<'_>> {
    batch.labels().map(|labels| labels.get(index))
}

struct Reader<'a, 't> {
    table: &'t Table,
    adds_columns: bool,
    rows: Rows<'a>,
    /// The last record's fields and their columns. Most records have the same, in the same order.
    recent: Vec<(Vec<u8>, Option<usize>)>,
    /// For each column, whether this record has a field for it, and whether that is more than null.
    present: Vec<bool>,
    filled: Vec<bool>,
    /// For each column, whether a missing field is something else than null.
    telling: Vec<bool>,
    shapes: HashMap<Vec<bool>, u32>,
    last_shape: (Vec<bool>, u32),
    scratch: Vec<u8>,
}

impl<'a, 't> Reader<'a, 't> {
    fn new(table: &'t Table, settings: &Settings) -> Self {
        let keeps_missing = !table.key.is_empty() && !settings.null_missing;
        Self {
            table,
            adds_columns: settings.add_columns,
            rows: Rows::default(),
            recent: Vec::new(),
            present: vec![false; table.columns.len()],
            filled: vec![false; table.columns.len()],
            telling: table.columns.iter().map(|column| keeps_missing || column.has_default).collect(),
            shapes: HashMap::new(),
            last_shape: (Vec::new(), DELETE),
            scratch: Vec::new(),
        }
    }

    fn record(&mut self, batch: &'a RecordBatch, index: usize) {
        let label = label(batch, index);
        let value = (!label.is_some_and(Label::is_tombstone)).then(|| batch.record(index));
        if value.is_none() && self.table.key.is_empty() {
            self.rows.skipped += 1;
            return;
        }
        let (first, text) = (self.rows.cells.len(), self.rows.text.len());
        let outcome = self.fields(value, label.and_then(Label::key));
        let cells = first as u32..self.rows.cells.len() as u32;
        let row = Row { shape: DELETE, cells, batch, index: index as u32 };
        match outcome {
            Ok(shape) => self.rows.rows.push(Row { shape, ..row }),
            Err(Fault(cause, message)) => {
                self.rows.rejections.push(row.reject(cause, message));
                self.rows.cells.truncate(first);
                self.rows.text.truncate(text);
            }
        }
    }

    /// Gives the row's shape.
    fn fields(&mut self, value: Option<&[u8]>, key: Option<&[u8]>) -> Result<u32, Fault> {
        self.present.fill(false);
        self.filled.fill(false);
        let Some(value) = value else { return self.key(key).map(|()| DELETE) };
        let (mut position, mut outcome) = (0, Ok(()));
        let parsed = each_member(value, |name, value| {
            if outcome.is_ok() {
                outcome = self.field(position, name, value);
            }
            position += 1;
        });
        parsed.map_err(|error| Fault(error.cause(), format!("the value is not a JSON object: {error}")))?;
        outcome?;
        self.key(key)?;
        match self.table.version {
            Some(version) if !self.filled[version] => {
                Err(self.fault(version, "is missing, and `newer_by` needs it"))
            }
            _ => Ok(self.shape()),
        }
    }

    #[inline]
    fn field(&mut self, position: usize, name: &[u8], value: JsonPart<'_>) -> Result<(), Fault> {
        let Some(column) = self.column(position, name) else { return self.unknown(name, value) };
        if self.table.columns[column].is_generated || (value.is_null() && self.table.key.contains(&column)) {
            return Ok(());
        }
        if self.present[column] {
            return Err(self.fault(column, "is in the record twice, perhaps in another letter case"));
        }
        if value.is_null() {
            self.present[column] = true;
            self.rows.cells.push(Cell { column: column as u32, text: None });
            return Ok(());
        }
        let kind = self.table.columns[column].kind;
        self.fill(column, |scratch, output| kind.write(value, scratch, output))
    }

    #[inline]
    fn column(&mut self, position: usize, name: &[u8]) -> Option<usize> {
        match self.recent.get_mut(position) {
            Some((recent, _)) if recent == name => {}
            Some((recent, column)) => {
                name.clone_into(recent);
                *column = self.table.find(name);
            }
            None => self.recent.push((name.to_vec(), self.table.find(name))),
        }
        self.recent[position].1
    }

    #[cold]
    fn unknown(&mut self, name: &[u8], value: JsonPart<'_>) -> Result<(), Fault> {
        // Its column is added once a value shows the type, and is then null in this row.
        if value.is_null() && self.adds_columns {
            return Ok(());
        }
        self.rows.lacks_columns = true;
        let fix = match self.adds_columns {
            true => "none could be added; remove the field with `drop`",
            false => "add one, set `add_columns = true`, or remove the field with `drop`",
        };
        let name = String::from_utf8_lossy(name);
        let name = shortened(&name).escape_default();
        Err(Fault(Cause::SchemaMismatch, format!("field `{name}` has no column; {fix}")))
    }

    #[inline]
    fn fill(
        &mut self,
        column: usize,
        write: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>) -> Result<(), Misfit>,
    ) -> Result<(), Fault> {
        let start = self.rows.text.len() as u32;
        write(&mut self.scratch, &mut self.rows.text).map_err(|misfit| self.fault(column, misfit))?;
        self.rows.cells.push(Cell { column: column as u32, text: Some(start..self.rows.text.len() as u32) });
        (self.present[column], self.filled[column]) = (true, true);
        Ok(())
    }

    /// Takes the key's columns that the value lacks from the record's key.
    fn key(&mut self, key: Option<&[u8]>) -> Result<(), Fault> {
        let table = self.table;
        for &column in &table.key {
            if self.filled[column] {
                continue;
            }
            let kind = table.columns[column].kind;
            match key.and_then(|key| key_field(table, column, key)) {
                Some(KeyField::Member(value)) => {
                    self.fill(column, |scratch, output| kind.write(value, scratch, output))
                }
                Some(KeyField::Whole(key)) => {
                    self.fill(column, |scratch, output| kind.write_key(key, scratch, output))
                }
                None => {
                    Err(self.fault(column, "is in neither the value nor the key, and `primary_key` needs it"))
                }
            }?;
        }
        Ok(())
    }

    fn shape(&mut self) -> u32 {
        self.present.iter_mut().zip(&self.telling).for_each(|(present, telling)| *present &= telling);
        if self.last_shape.1 == DELETE || self.last_shape.0 != self.present {
            let next = self.shapes.len() as u32 + 1;
            self.last_shape.1 = match self.shapes.get(&self.present) {
                Some(&shape) => shape,
                None => *self.shapes.entry(self.present.clone()).or_insert(next),
            };
            self.last_shape.0.clone_from(&self.present);
        }
        self.last_shape.1
    }

    #[cold]
    fn fault(&self, column: usize, problem: &str) -> Fault {
        Fault(Cause::BadField, format!("field `{}` {problem}", self.table.columns[column].name))
    }
}

pub(crate) enum KeyField<'a> {
    Member(JsonPart<'a>),
    Whole(&'a [u8]),
}

/// What a record's `key` has for one of the key's columns.
pub(crate) fn key_field<'a>(table: &Table, column: usize, key: &'a [u8]) -> Option<KeyField<'a>> {
    let (mut found, own) = (None, table.columns[column].name.as_bytes());
    let parsed = each_member(key, |name, value| {
        if !value.is_null() && (name == own || table.find(name) == Some(column)) {
            found = Some(KeyField::Member(value));
        }
    });
    if parsed.is_ok() { found } else { (table.key.len() == 1).then_some(KeyField::Whole(key)) }
}
