//! The schemas of Avro, Parquet and CSV files, and how they follow JSON rows.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::OutputFormat;
use super::parquet::Layout;
use crate::avro::plan::{Field, Node, Record};
use crate::avro::{AvroEncoder, AvroSchema, FileSchema, Overflow, Typing};

/// The schema of some files.
#[derive(Debug)]
pub(super) struct Table {
    pub(super) schema: AvroSchema,
    overflow: Overflow,
    layout: OnceLock<Layout>,
}

impl Table {
    pub(super) fn of_datums(schema: AvroSchema) -> Self {
        Self { schema, overflow: Overflow::None, layout: OnceLock::new() }
    }

    pub(super) fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| Layout::new(&self.schema.plan))
    }

    pub(super) fn columns(&self) -> &[Field] {
        self.record().map_or(&[], |record| &record.fields)
    }

    pub(super) fn fitter(&self) -> Fitter<'_> {
        Fitter { table: self, encoder: self.schema.encoder(), arranged: Vec::new() }
    }

    fn record(&self) -> Option<&Record> {
        match &self.schema.plan.nodes[self.schema.plan.root] {
            Node::Record(record) => Some(record),
            _ => None,
        }
    }
}

/// A row needs a wider schema than its file has.
#[derive(Debug)]
pub(super) struct TooNarrow;

/// Turns JSON rows into datums.
pub(super) struct Fitter<'a> {
    table: &'a Table,
    encoder: AvroEncoder<'a>,
    arranged: Vec<u8>,
}

impl Fitter<'_> {
    #[inline]
    pub(super) fn append(&mut self, row: &[u8], datums: &mut Vec<u8>) -> Result<(), TooNarrow> {
        let has_column =
            |key: &[u8]| self.table.record().is_some_and(|record| record.by_key.contains_key(key));
        let row = self.table.overflow.arrange(row, has_column, &mut self.arranged).map_err(|_| TooNarrow)?;
        self.encoder.encode_text(row, datums).map_err(|_| TooNarrow)
    }
}

/// The rows of a block of JSON.
pub(super) fn lines(rows: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let mut start = 0;
    memchr::memchr_iter(b'\n', rows).map(move |end| &rows[std::mem::replace(&mut start, end + 1)..end])
}

/// The widest schema that a topic's rows have needed. Every new file starts with it.
#[derive(Debug)]
pub(super) struct Learner(Mutex<(FileSchema, Arc<Table>)>);

impl Learner {
    /// CSV has the `selected` columns from the start, so that their order is known.
    pub(super) fn new<'a>(format: OutputFormat, selected: impl Iterator<Item = &'a str>) -> Self {
        let schema = match format {
            OutputFormat::Csv { .. } => FileSchema::new(Typing::AlwaysText, selected),
            OutputFormat::Parquet => FileSchema::new(Typing::Text, [].into_iter()),
            _ => FileSchema::new(Typing::Union, [].into_iter()),
        };
        let table = Arc::new(compile(&schema));
        Self(Mutex::new((schema, table)))
    }

    pub(super) fn latest(&self) -> Arc<Table> {
        self.0.lock().1.clone()
    }

    /// Widens the schema for `rows`, which `narrow` does not hold.
    pub(super) fn widen(&self, narrow: &Arc<Table>, rows: &[u8]) -> Arc<Table> {
        let (schema, latest) = &mut *self.0.lock();
        if Arc::ptr_eq(narrow, latest) {
            schema.widen(lines(rows)).expect("rows were checked to be JSON");
            let wider = compile(schema);
            let grew = (wider.schema.text(), wider.overflow) != (narrow.schema.text(), narrow.overflow);
            assert!(grew, "a schema holds the rows that it was inferred from");
            *latest = Arc::new(wider);
        }
        latest.clone()
    }
}

fn compile(schema: &FileSchema) -> Table {
    let compiled = schema.compile().expect("an inferred schema is valid");
    Table { overflow: schema.overflow(), ..Table::of_datums(compiled) }
}
