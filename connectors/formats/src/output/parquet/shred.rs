//! Taking datums apart into columns.

use std::ops::Range;

use super::column::{Column, Levels};
use super::layout::{Choice, Layout, Leaf, Step};
use crate::avro::binary::{bytes, choice, count, long, put_bytes};
use crate::avro::plan::Plan;
use crate::avro::{BadDatum, to_json};
use crate::output::table::Table;

/// The size at which a row group is cut. A `block` of rows stays below it, unless most of its columns
/// are null here and there.
pub(super) fn limit(block: usize) -> usize {
    block + block / 8 + (256 << 10)
}

/// Collects one row group.
pub(super) struct Shredder<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    columns: Vec<Column>,
    /// The bytes in the columns, and how many they may have.
    size: usize,
    limit: usize,
    json: Vec<u8>,
}

type Shredded = Result<(), BadDatum>;

impl<'a> Shredder<'a> {
    pub(super) fn new(table: &'a Table, block: usize) -> Self {
        let (plan, layout, limit) = (&table.schema.plan, table.layout(), limit(block));
        Self {
            plan,
            layout,
            columns: vec![Column::default(); layout.columns],
            size: 0,
            limit,
            json: Vec::new(),
        }
    }

    /// Takes the datum that `input` starts with.
    #[inline]
    pub(super) fn push(&mut self, input: &mut &[u8]) {
        self.value(&self.layout.root, input, Levels::default()).expect("rows are valid datums");
    }

    pub(super) fn is_full(&self) -> bool {
        self.size > self.limit
    }

    pub(super) fn take(&mut self) -> Vec<Column> {
        self.size = 0;
        self.columns.iter_mut().map(std::mem::take).collect()
    }

    fn value(&mut self, step: &Step, input: &mut &[u8], levels: Levels) -> Shredded {
        match step {
            Step::Leaf(column, leaf) => self.leaf(*column, leaf, input, levels)?,
            Step::Null(column) => self.nulls(*column..column + 1, levels),
            Step::Choice(union) => self.branch(union, input, levels)?,
            Step::Record(fields) => {
                for field in fields {
                    match field {
                        Step::Choice(union) => self.branch(union, input, levels)?,
                        _ => self.value(field, input, levels)?,
                    }
                }
            }
            Step::Repeated { item, level, columns } => {
                let (mut next, mut is_empty) = (levels.defined(1), true);
                while let items @ 1.. = count(input)? {
                    for _ in 0..items {
                        item.iter().try_for_each(|part| self.value(part, input, next))?;
                        (next.repetition, is_empty) = (*level, false);
                    }
                }
                if is_empty {
                    self.nulls(columns.clone(), levels);
                }
            }
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn branch(&mut self, union: &Choice, input: &mut &[u8], levels: Levels) -> Shredded {
        let Some((step, own)) = choice(input, &union.branches)? else {
            self.nulls(union.columns.clone(), levels);
            return Ok(());
        };
        if *own != union.columns {
            self.nulls(union.columns.start..own.start, levels.defined(union.to_others));
            self.nulls(own.end..union.columns.end, levels.defined(union.to_others));
        }
        match step {
            Step::Leaf(column, leaf) => self.leaf(*column, leaf, input, levels.defined(union.to_own)),
            _ => self.value(step, input, levels.defined(union.to_own)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf(&mut self, column: usize, leaf: &Leaf, input: &mut &[u8], levels: Levels) -> Shredded {
        let (column, datum) = (&mut self.columns[column], *input);
        let before = column.values.len();
        let rewritten: Option<&[u8]> = match leaf {
            Leaf::Bytes => bytes(input, None).map(|_| None)?,
            Leaf::Varint => long(input).map(|_| None)?,
            Leaf::Fixed(size) => bytes(input, Some(*size)).map(|_| None)?,
            Leaf::Decimal => bytes(input, None)?.is_empty().then_some(&[0]),
            Leaf::Symbol(symbols) => Some(choice(input, symbols)?),
            Leaf::Json(node) => {
                self.json.clear();
                to_json(self.plan, *node, input, &mut self.json, usize::MAX)?;
                Some(&self.json)
            }
        };
        match rewritten {
            Some(value) => put_bytes(&mut column.values, value),
            None => column.values.extend_from_slice(&datum[..datum.len() - input.len()]),
        }
        self.size += column.note(levels) + column.values.len() - before;
        Ok(())
    }

    #[inline]
    fn nulls(&mut self, columns: Range<usize>, levels: Levels) {
        self.size += self.columns[columns].iter_mut().map(|column| column.note(levels)).sum::<usize>();
    }
}
