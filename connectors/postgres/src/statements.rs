//! The SQL for many rows at once. Each column's values are one parameter, an array of text.

use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use crate::names::{Place, quoted};
use crate::rows::Rows;
use crate::table::Table;

/// Writes the statements for some of a table's columns.
pub(crate) struct Statements<'a> {
    pub(crate) table: &'a Table,
    pub(crate) place: &'a Place,
    pub(crate) columns: &'a [usize],
    pub(crate) rows: usize,
    /// Whether the rows are written in their order. No two then have one key.
    pub(crate) in_order: bool,
}

impl Statements<'_> {
    pub(crate) fn insert(&self) -> String {
        format!("{} SELECT {} FROM {}", self.target(), list(self.columns, input_name), self.input())
    }

    /// Of the rows with one key, the last one wins.
    pub(crate) fn upsert(&self, null_missing: bool) -> String {
        let (key, values) = (list(&self.table.key, input_name), list(self.columns, input_name));
        let (target, input, conflict) = (self.target(), self.input(), self.on_conflict(null_missing));
        if self.in_order {
            return format!("{target} SELECT {values} FROM {input} ORDER BY n {conflict}");
        }
        format!("{target} SELECT DISTINCT ON ({key}) {values} FROM {input} ORDER BY {key}, n DESC {conflict}")
    }

    /// The last of the newest wins. It counts the rows that are older than an earlier one, or than the stored one.
    pub(crate) fn upsert_newer(&self, version: usize, null_missing: bool) -> String {
        let (key, values) = (list(&self.table.key, input_name), list(self.columns, input_name));
        let (target, input, conflict) = (self.target(), self.input(), self.on_conflict(null_missing));
        let (place, same_key, name) = (self.place, self.same_key(), self.name(version));
        let declared = &self.table.columns[version].declared;
        let order = if self.in_order { "ORDER BY n" } else { "" };
        format!(
            "WITH ranked AS (
                SELECT *, row_number() OVER newest AS rank, min(n) OVER newest < n AS is_late FROM {input}
                WINDOW newest AS (PARTITION BY {key} ORDER BY c{version} DESC, n DESC ROWS UNBOUNDED PRECEDING)
            ), written AS (
                {target} SELECT {values} FROM ranked WHERE rank = 1 {order} {conflict}
                WHERE stored.{name} IS NULL OR stored.{name} <= excluded.{name}
            )
            SELECT count(*) FROM ranked input
            WHERE is_late OR (SELECT input.c{version}::{declared} < stored.{name} FROM {place} stored WHERE {same_key})"
        )
    }

    pub(crate) fn delete(&self) -> String {
        format!("DELETE FROM {} stored USING {} WHERE {}", self.place, self.input(), self.same_key())
    }

    /// Gives each row a number from 1 that it shares with those whose key the database holds to be the same.
    pub(crate) fn number_keys(&self) -> String {
        let (key, input) = (list(&self.table.key, input_name), self.input());
        format!(
            "SELECT array_agg(key ORDER BY n) FROM (SELECT n, dense_rank() OVER (ORDER BY {key}) AS key FROM {input}) keys"
        )
    }

    /// The rows, with each column's type and their order in `n`.
    fn input(&self) -> String {
        let columns = self.columns.iter().zip(1..).map(|(&column, parameter): (_, usize)| {
            format!("unnest(${parameter})::{} AS c{column}, ", self.table.columns[column].cast)
        });
        format!("(SELECT {}generate_series(1, {}) AS n) input", String::from_iter(columns), self.rows)
    }

    fn target(&self) -> String {
        let names = list(self.columns, |column| self.name(column));
        let names = if names.is_empty() { names } else { format!("({names})") };
        format!("INSERT INTO {} AS stored {names} OVERRIDING SYSTEM VALUE", self.place)
    }

    fn on_conflict(&self, null_missing: bool) -> String {
        let Table { columns, key, .. } = self.table;
        let is_set = |index: &usize| {
            let (column, is_given) = (&columns[*index], self.columns.contains(index));
            !key.contains(index) && !column.is_fixed && (is_given || (null_missing && !column.has_default))
        };
        let set = Vec::from_iter((0..columns.len()).filter(is_set));
        let assignments = list(&set, |column| format!("{0} = excluded.{0}", self.name(column)));
        let action = if set.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {assignments}") };
        format!("ON CONFLICT ({}) DO {action}", list(key, |column| self.name(column)))
    }

    fn same_key(&self) -> String {
        let tests =
            self.table.key.iter().map(|&column| format!("stored.{} = input.c{column}", self.name(column)));
        Vec::from_iter(tests).join(" AND ")
    }

    fn name(&self, column: usize) -> String {
        quoted(&self.table.columns[column].name)
    }
}

fn input_name(column: usize) -> String {
    format!("c{column}")
}

fn list(columns: &[usize], text: impl Fn(usize) -> String) -> String {
    Vec::from_iter(columns.iter().map(|&column| text(column))).join(", ")
}

/// A `text[]` in PostgreSQL's binary form. The server checks the encoding.
#[derive(Debug)]
pub(crate) struct TextArray {
    bytes: Vec<u8>,
    length: usize,
}

impl TextArray {
    /// One for each of `columns`, with the values of the rows at `indexes`. A missing one is null.
    pub(crate) fn of(rows: &Rows<'_>, indexes: &[usize], columns: &[usize]) -> Vec<Self> {
        // One dimension, that may hold nulls, of text; its length, and its first index.
        let header = [1, 1, Type::TEXT.oid(), indexes.len() as u32, 1].map(u32::to_be_bytes).concat();
        let mut arrays = Vec::from_iter(columns.iter().map(|_| Self { bytes: header.clone(), length: 0 }));
        let mut slots = vec![None; columns.iter().max().map_or(0, |last| last + 1)];
        columns.iter().enumerate().for_each(|(slot, &column)| slots[column] = Some(slot));
        for (position, &index) in indexes.iter().enumerate() {
            for (column, text) in rows.cells(index) {
                if let (Some(&Some(slot)), Some(text)) = (slots.get(column), text) {
                    arrays[slot].push_at(position, text);
                }
            }
        }
        arrays.iter_mut().for_each(|array| array.fill_to(indexes.len()));
        arrays
    }

    #[inline]
    fn push_at(&mut self, position: usize, text: &[u8]) {
        self.fill_to(position);
        self.bytes.extend_from_slice(&(text.len() as u32).to_be_bytes());
        self.bytes.extend_from_slice(text);
        self.length += 1;
    }

    /// A null is a length of -1.
    #[inline]
    fn fill_to(&mut self, length: usize) {
        if self.length < length {
            self.bytes.resize(self.bytes.len() + 4 * (length - self.length), 0xff);
            self.length = length;
        }
    }
}

impl ToSql for TextArray {
    fn to_sql(&self, _: &Type, output: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        output.extend_from_slice(&self.bytes);
        Ok(IsNull::No)
    }

    fn accepts(kind: &Type) -> bool {
        *kind == Type::TEXT_ARRAY
    }

    to_sql_checked!();
}
