//! What the first rows look like when they are split at one delimiter.

use super::MAX_COLUMNS;
use super::kind::Kind;
use super::split::{QuoteFault, Row, Splitter};

const MOST_ROWS: usize = 128;

/// A row that is not empty.
pub(super) struct Shape {
    pub(super) offset: usize,
    pub(super) row: Row,
    pub(super) after_gap: bool,
    /// How many of its cells are not empty.
    pub(super) used: usize,
    pub(super) starts_empty: bool,
    /// Whether its first cell has several words.
    pub(super) is_phrase: bool,
    /// Whether it starts with `#`, or its first cell ends in a colon.
    pub(super) is_remark: bool,
    /// Whether a space follows every delimiter, as in a sentence.
    pub(super) is_prose: bool,
    /// How many cells are unlike a column's name, and how many are years, which may be either.
    pub(super) values: usize,
    pub(super) years: usize,
    /// What each cell holds.
    pub(super) kinds: Vec<Kind>,
    /// Where the cells after the first start, if they count up by one.
    counts_from: Option<u32>,
}

/// The shapes of the whole rows in `sample`. With `is_last`, no more of the table will be looked at.
pub(super) fn shapes(sample: &[u8], delimiter: u8, ended: bool, is_last: bool) -> Vec<Shape> {
    let mut splitter = Splitter::new(delimiter, MAX_COLUMNS);
    let (mut shapes, mut offset, mut after_gap) = (Vec::new(), 0, false);
    while offset < sample.len() && shapes.len() < MOST_ROWS {
        let bytes = &sample[offset..];
        let row = match splitter.split(bytes, ended) {
            Some(row) if row.fault.is_none() => row,
            Some(row) => Row { fault: row.fault, ..splitter.split_literally(bytes) },
            None if is_last && splitter.open_row().is_some_and(|row| row.breaks > 0) => {
                Row { fault: Some(QuoteFault::Unclosed), ..splitter.split_literally(bytes) }
            }
            None => break,
        };
        let shape = Shape::new(bytes, &splitter, row, offset, after_gap);
        after_gap = shape.used == 0 && row.filled <= MAX_COLUMNS;
        shapes.extend((!after_gap).then_some(shape));
        offset += row.taken;
    }
    shapes
}

impl Shape {
    fn new(bytes: &[u8], splitter: &Splitter, row: Row, offset: usize, after_gap: bool) -> Self {
        let texts = splitter.cells.iter().map(|cell| &bytes[cell.start..cell.end]);
        let kinds = Vec::from_iter(texts.clone().map(Kind::of));
        let count = |test: fn(Kind) -> bool| kinds.iter().filter(|&&kind| test(kind)).count();
        let (used, years) = (count(|kind| kind != Kind::Empty), count(|kind| kind == Kind::Year));
        let values = count(Kind::is_value) - years;
        let first = texts.clone().next().unwrap_or_default().trim_ascii();
        let mut later = texts.take(row.filled).skip(1);
        Self {
            offset,
            row,
            after_gap,
            used,
            starts_empty: first.is_empty(),
            is_phrase: first.contains(&b' '),
            is_remark: first.starts_with(b"#") || first.ends_with(b":"),
            counts_from: counts_from(later.clone()),
            is_prose: used > 1 && later.all(|text| text.starts_with(b" ")),
            values,
            years,
            kinds,
        }
    }

    /// Whether both have the same kinds of value in the same columns.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.pattern().eq(other.pattern())
    }

    fn pattern(&self) -> impl Iterator<Item = (usize, &Kind)> {
        self.kinds.iter().enumerate().filter(|(_, kind)| kind.is_value())
    }

    /// Whether this row's years, dates or numbers, if it has any, are names for the rows `below`.
    pub(super) fn can_head(&self, below: &[Self]) -> bool {
        let kinds_in = |column| below.iter().filter_map(move |row| row.kinds.get(column).copied());
        if self.values == 0 {
            // A count may look like a year now and then.
            let rows_with = |column, wanted| kinds_in(column).filter(|&kind| kind == wanted).count();
            let is_count = |(column, _)| rows_with(column, Kind::Number) >= rows_with(column, Kind::Year);
            return self.years == 0 || self.pattern().any(is_count);
        }
        if self.is_numbering(below) {
            return true;
        }
        let stands_out = |(column, &kind): (usize, &Kind)| {
            let filled = kinds_in(column).filter(|&other| other != Kind::Empty && kind != Kind::Empty);
            filled.map(|other| if other.matches(kind) { -1 } else { 1 }).sum::<i32>() > 0
        };
        self.kinds.iter().enumerate().any(stands_out) && !below.iter().any(|row| row.is_like(self))
    }

    /// Whether numbers name the columns here: after a data frame's empty corner, or counting up after a label.
    fn is_numbering(&self, below: &[Self]) -> bool {
        let counts = matches!(self.counts_from, Some(0 | 1)) && !below.is_empty();
        if self.starts_empty {
            let are_numbers = self.kinds.iter().skip(1).all(|kind| kind.matches(Kind::Number));
            return are_numbers && (counts || below.len() > 1) && !below.iter().any(|row| row.starts_empty);
        }
        let is_labelled = self.kinds.first() == Some(&Kind::Text) && self.used > 3;
        counts && is_labelled && !below.iter().any(|row| row.counts_from.is_some())
    }
}

fn counts_from<'a>(mut texts: impl Iterator<Item = &'a [u8]>) -> Option<u32> {
    let number = |text| str::from_utf8(text).ok()?.parse::<u16>().ok().map(u32::from);
    let first = number(texts.next()?)?;
    texts.zip(first + 1..).all(|(text, expected)| number(text) == Some(expected)).then_some(first)
}

/// Whether `test` holds for more than half of `rows`.
pub(super) fn most(rows: &[Shape], test: impl Fn(&Shape) -> bool) -> bool {
    2 * rows.iter().filter(|row| test(row)).count() > rows.len()
}

/// The number of cells, above one, that accounts for the most cells in `rows`.
pub(super) fn usual_width(rows: &[Shape]) -> usize {
    let mut widths = Vec::from_iter(rows.iter().map(|shape| shape.row.cells).filter(|&cells| cells > 1));
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).max_by_key(|same| same.len() * same[0]).map_or(1, |same| same[0])
}
