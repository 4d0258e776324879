//! Finding the delimiter and the header in a table's first rows.

use std::cmp::Reverse;

use sluicebox_record::{Cause, Rejection};

use super::columns::{Columns, pieces};
use super::shape::{Shape, most, shapes, usual_width};
use super::split::{NO_DELIMITER, Splitter};
use super::title::Header;
use super::{CsvOptions, MAX_COLUMNS};
use crate::text::invalid_utf8;

const DELIMITERS: &[u8] = b",;\t|";
/// A sample with fewer rows is made larger, if it can be.
const ENOUGH_ROWS: usize = 20;
const NO_HEADER: &str = "set `header_line`, or `columns` if there is no header";

pub(super) struct Layout {
    pub(super) delimiter: u8,
    pub(super) columns: Columns,
    /// Where the header starts in the sample, and where the rows do.
    pub(super) header: usize,
    pub(super) body: usize,
}

/// The start of a table.
pub(super) struct Sample<'a> {
    pub(super) bytes: &'a [u8],
    /// Whether it is the whole table, and whether it is all that will be looked at.
    pub(super) ended: bool,
    pub(super) is_last: bool,
}

/// The sample as one delimiter splits it.
struct Reading {
    delimiter: u8,
    rows: Vec<Shape>,
    header: Header,
}

/// Gives nothing if a larger sample is needed.
pub(super) fn find(sample: &Sample, options: &CsvOptions) -> Result<Option<Layout>, Rejection> {
    let mut delimiters = Vec::from_iter(options.delimiter);
    if delimiters.is_empty() {
        delimiters.extend(DELIMITERS.iter().filter(|delimiter| sample.bytes.contains(delimiter)));
        delimiters.push(NO_DELIMITER);
    }
    let read = |delimiter| {
        let rows = shapes(sample.bytes, delimiter, sample.ended, sample.is_last);
        let is_placed = options.header_line.is_some() || options.columns.is_some();
        Reading { delimiter, header: if is_placed { Header::FIRST } else { Header::find(&rows) }, rows }
    };
    let readings = Vec::from_iter(delimiters.into_iter().map(read));
    if !sample.is_last && readings.iter().any(|reading| reading.rows.len() < ENOUGH_ROWS) {
        return Ok(None);
    }
    if let Some(names) = options.columns.as_ref().filter(|names| !names.is_empty()) {
        return named_by_option(readings, names, options).map(Some);
    }
    if let Some(&Reading { delimiter, .. }) = readings.iter().find(|reading| reading.rows.is_empty()) {
        let end = sample.bytes.len();
        let empty = Layout { delimiter, columns: Columns::new(Vec::new(), 0), header: end, body: end };
        let problem = "the first MiB holds no whole header row; set `header_line`, or another `format`";
        return if sample.ended { Ok(Some(empty)) } else { Err(unclear(problem)) };
    }
    let reading = choose(readings, options)?;
    if options.delimiter.is_some()
        && options.header_line.is_none()
        && reading.header().row.cells == 1
        && let Some(&other) = DELIMITERS.iter().find(|&&other| read(other).is_plain_table())
    {
        let [set, other] = [reading.delimiter, other].map(char::from);
        let fix = "set `delimiter`, or `header_line` if there is only one column";
        return Err(unclear(format!("the rows split at {other:?}, not at {set:?}; {fix}")));
    }
    if options.header_line.is_none() && !reading.header().can_head(reading.body()) {
        return Err(unclear(format!("the first row looks like data, not column names; {NO_HEADER}")));
    }
    reading.layout(sample.bytes).map(Some)
}

fn choose(mut readings: Vec<Reading>, options: &CsvOptions) -> Result<Reading, Rejection> {
    readings.sort_by_cached_key(|reading| Reverse(reading.rank()));
    let best = &readings[0];
    if best.header().row.cells == 1 {
        if options.header_line.is_none() && readings.iter().any(Reading::is_wider_below) {
            let problem = "the first row has one cell and most others have more";
            return Err(unclear(format!("{problem}; {NO_HEADER}, and check `delimiter`")));
        }
        let unsplit = readings.iter().position(|reading| reading.delimiter == NO_DELIMITER);
        return readings.swap_remove(unsplit.unwrap_or(0)).with_sure_header();
    }
    if let Some(second) = readings.get(1).filter(|second| second.rank() == best.rank()) {
        return Err(two_delimiters(best, second));
    }
    readings.swap_remove(0).with_sure_header()
}

fn named_by_option(
    mut readings: Vec<Reading>,
    names: &[String],
    options: &CsvOptions,
) -> Result<Layout, Rejection> {
    let fits = |shape: &&Shape| (shape.row.filled..=shape.row.cells).contains(&names.len());
    let rank = |reading: &Reading| {
        let is_split = reading.delimiter != NO_DELIMITER;
        (reading.rows.iter().filter(fits).count(), is_split == (names.len() > 1))
    };
    readings.sort_by_key(|reading| Reverse(rank(reading)));
    let best = &readings[0];
    if let Some(second) = readings.get(1).filter(|second| rank(second) == rank(best) && rank(best).0 > 0) {
        return Err(two_delimiters(best, second));
    }
    let replaced = best.rows.first().filter(|_| options.header_line.is_some());
    let (header, body) = replaced.map_or((0, 0), |shape| (shape.offset, shape.offset + shape.row.taken));
    let columns = Columns::new(names.to_vec(), most_cells(&best.rows, names.len()));
    Ok(Layout { delimiter: best.delimiter, columns, header, body })
}

impl Reading {
    fn with_sure_header(self) -> Result<Self, Rejection> {
        if !self.header.is_sure {
            return Err(unclear(format!("the first row may be a title or the header; {NO_HEADER}")));
        }
        Ok(self)
    }

    /// Whether the header and all rows have the same several cells.
    fn is_plain_table(&self) -> bool {
        let Some(header) = self.rows.get(self.header.index) else { return false };
        let mut body = self.body().iter().peekable();
        header.used > 1 && body.peek().is_some() && body.all(|shape| shape.row.cells == header.row.cells)
    }

    fn header(&self) -> &Shape {
        &self.rows[self.header.index]
    }

    fn body(&self) -> &[Shape] {
        &self.rows[self.header.index + 1..]
    }

    /// Higher for a better delimiter. The first difference decides.
    fn rank(&self) -> impl Ord + use<> {
        let (header, body) = (self.header(), self.body());
        let fits =
            |shape: &Shape| shape.row.cells >= header.row.filled.max(2) && shape.used <= header.row.cells;
        let is_table = header.row.cells > 1;
        let is_even = !most(body, |row| !fits(row)) && body.first().is_none_or(fits);
        let is_punctuation = header.is_prose && !most(body, |row| row.is_prose);
        let soundness = (is_table, is_even, header.row.fault.is_none(), !is_punctuation);
        let fitting = body.iter().filter(|row| fits(row)).count();
        let hints = (header.row.has_quotes, self.delimiter == b'\t', header.row.cells);
        (soundness, Reverse(header.offset), fitting, hints)
    }

    /// Whether this is more than one column, some of whose values hold the delimiter or a decimal comma.
    fn is_wider_below(&self) -> bool {
        let is_decimal =
            |shape: &Shape| self.delimiter == b',' && shape.row.cells == 2 && shape.values + shape.years == 2;
        self.header().row.cells == 1 && most(&self.rows, |shape| shape.used > 1 && !is_decimal(shape))
    }

    fn layout(&self, sample: &[u8]) -> Result<Layout, Rejection> {
        let Shape { offset, row, .. } = *self.header();
        let bytes = &sample[offset..offset + row.taken];
        if row.cells > MAX_COLUMNS {
            return Err(unclear(format!(
                "the header has more than {MAX_COLUMNS} columns; check `delimiter`"
            )));
        }
        let mut splitter = Splitter::new(self.delimiter, MAX_COLUMNS);
        match row.fault {
            None => drop(splitter.split(bytes, true)),
            Some(_) if self.delimiter == b'\t' => drop(splitter.split_literally(bytes)),
            Some(fault) => return Err(fault.rejection("the header")),
        }
        let name = |cell| String::from_utf8(pieces(bytes, cell).flatten().copied().collect());
        let names: Result<_, _> = splitter.cells.iter().map(name).collect();
        let names = names.map_err(|_| invalid_utf8("the header"))?;
        let columns = Columns::new(names, most_cells(self.body(), row.cells));
        Ok(Layout { delimiter: self.delimiter, columns, header: offset, body: offset + row.taken })
    }
}

/// Some programs end each row with a delimiter, but not the header. Where only a few rows do, they are faulty.
fn most_cells(rows: &[Shape], columns: usize) -> usize {
    let width = usual_width(rows);
    if most(rows, |shape| shape.row.cells == width && shape.row.filled <= columns) { width } else { columns }
}

fn two_delimiters(one: &Reading, other: &Reading) -> Rejection {
    let [one, other] = [one, other].map(|reading| char::from(reading.delimiter));
    unclear(format!("the first rows split as well at {one:?} as at {other:?}; set `delimiter`"))
}

pub(super) fn unclear(message: impl Into<String>) -> Rejection {
    Rejection::new(Cause::UnsupportedFormat, message)
}
