//! What the first rows look like when they are split at one delimiter.

use std::hash::{DefaultHasher, Hasher};

use super::MAX_COLUMNS;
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
    /// The same for rows that have the same kinds of value in the same columns.
    pub(super) pattern: u64,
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
        let (mut used, mut values, mut years, mut pattern) = (0, 0, 0, DefaultHasher::new());
        for (column, text) in texts.clone().map(<[u8]>::trim_ascii).enumerate() {
            used += usize::from(!text.is_empty());
            if let Some(kind) = Kind::of(text) {
                *(if kind == Kind::Year { &mut years } else { &mut values }) += 1;
                pattern.write_usize(column << 2 | kind as usize);
            }
        }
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
            is_prose: used > 1 && later.all(|text| text.starts_with(b" ")),
            values,
            years,
            pattern: pattern.finish(),
        }
    }
}

/// The kinds of text that are more often data than a name.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Year,
    Date,
    Address,
}

impl Kind {
    fn of(text: &[u8]) -> Option<Self> {
        let unsigned = &text[usize::from(matches!(text.first()?, b'-' | b'+' | b'$'))..];
        Some(match unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count()) {
            ([b'1', b'9', _, _] | [b'2', b'0', _, _], []) => Self::Year,
            ([_, ..], [b'-' | b'/' | b':', ..]) => Self::Date,
            ([_, ..], [] | [b'.' | b',' | b';' | b'|' | b'\t' | b'%', ..]) => Self::Number,
            _ if memchr::memchr(b'@', text).is_some_and(|at| at > 0 && text[at..].contains(&b'.')) => {
                Self::Address
            }
            _ => return None,
        })
    }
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
