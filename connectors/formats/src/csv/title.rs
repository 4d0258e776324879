//! Telling a title from the header below it.
//!
//! Skipping a row loses it, so the first row is the header unless there is evidence against that.

use super::shape::{Shape, most, usual_width};

/// Which row is the header.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) index: usize,
    /// If not, the first row might be just as well.
    pub(super) is_sure: bool,
}

impl Header {
    pub(super) const FIRST: Self = Self { index: 0, is_sure: true };

    pub(super) fn find(rows: &[Shape]) -> Self {
        let table = Table::new(rows);
        if table.width == 1 {
            return Self::of_one_column(rows).unwrap_or(Self::FIRST);
        }
        let fullest = rows.iter().filter(|row| table.spans(row)).map(|row| row.used).max().unwrap_or(0);
        let is_narrow = |shape: &Shape| {
            (shape.row.cells < table.width && !table.spans(shape)) || (shape.used == 2 && fullest > 2)
        };
        let below_details = rows.iter().position(|row| !table.is_note(row) && !is_narrow(row));
        let below_notes = rows.iter().position(|row| !table.is_note(row));
        let mut candidates = [below_details, below_notes].into_iter().flatten().filter(|&index| index > 0);
        let judge = |index| Some(Self { index, is_sure: table.is_header(index)? });
        candidates.find_map(judge).unwrap_or(Self { index: 0, is_sure: !has_group_names(rows) })
    }

    /// Every row has the same width, so only remarks or a lone gap set a title apart.
    fn of_one_column(rows: &[Shape]) -> Option<Self> {
        let remarks = rows.iter().position(|row| !(row.is_remark && row.is_phrase))?;
        if remarks > 1 {
            return Some(Self { index: remarks, is_sure: true });
        }
        let [title, header, below @ ..] = rows else { return None };
        let is_set_apart = title.is_phrase && header.after_gap && !below.iter().any(|row| row.after_gap);
        let is_sure = most(below, |row| row.values > 0);
        (is_set_apart && header.values + header.years == 0 && !below.is_empty())
            .then_some(Self { index: 1, is_sure })
    }
}

/// Whether the first row may name groups of columns: it has gaps, and only the second is full of names.
fn has_group_names(rows: &[Shape]) -> bool {
    let [groups, names, below @ ..] = rows else { return false };
    // A data frame leaves just its index without a name.
    let has_gaps = groups.used + usize::from(groups.starts_empty) < names.used;
    let are_names = names.used == groups.row.cells && names.values == 0 && names.can_head(below);
    has_gaps && are_names && below.len() > 1 && below.iter().all(|row| row.values > 0)
}

struct Table<'a> {
    rows: &'a [Shape],
    width: usize,
    /// The width without the columns at the end that are always empty.
    filled: usize,
    is_prose: bool,
}

impl<'a> Table<'a> {
    fn new(rows: &'a [Shape]) -> Self {
        let width = usual_width(rows);
        let usual = rows.iter().filter(|shape| shape.row.cells == width);
        let filled = usual.clone().map(|shape| shape.row.filled).max().unwrap_or(width);
        let is_prose = usual.rev().take(2).all(|shape| shape.is_prose);
        Self { rows, width, filled, is_prose }
    }

    fn spans(&self, shape: &Shape) -> bool {
        shape.row.cells >= self.filled && shape.row.filled <= self.width
    }

    /// Whether the row is one piece of text, even if that holds the delimiter.
    fn is_note(&self, shape: &Shape) -> bool {
        shape.used <= 1 || (shape.is_prose && !self.is_prose) || (shape.is_remark && !self.spans(shape))
    }

    /// Whether the row at `index` is surely the header. `None` if it is surely not.
    fn is_header(&self, index: usize) -> Option<bool> {
        let (above, header, below) = (&self.rows[..index], &self.rows[index], &self.rows[index + 1..]);
        let has_gap = self.rows[1..=index].iter().any(|row| row.after_gap);
        if most(below, |row| !self.spans(row)) {
            return None;
        }
        let is_below_titles = above.iter().all(|row| row.used <= 1);
        let is_set_apart = has_gap || (header.used > 2 && (above[0].is_phrase || !self.spans(&above[0])));
        if header.values > 0 {
            let heads_a_series = header.values > 1 && header.used > 2 && header.can_head(below);
            return (is_below_titles && is_set_apart).then_some(heads_a_series);
        }
        // A data frame of one column leaves its index without a name.
        if self.width == 2 && above[0].starts_empty && !header.starts_empty && !has_gap {
            return None;
        }
        let heads_values = most(below, |row| row.values + row.years > 0 && !row.is_like(header));
        let could_be_names = |row: &Shape| !self.is_note(row) && !row.is_remark && row.values == 0;
        if let Some(rival) = above.iter().position(could_be_names) {
            return self.outranks(rival, index, heads_values);
        }
        let is_remarked = above[0].is_remark && above.iter().all(|row| row.is_remark || row.used <= 1);
        if has_gap || heads_values || (is_remarked && (above[0].is_phrase || !self.spans(&above[0]))) {
            return Some(true);
        }
        if !most(below, |row| row.used > 1) && (below.is_empty() || self.spans(&above[0])) {
            return None;
        }
        match above.iter().find(|row| self.spans(row)) {
            Some(padded) if padded.used > 1 || padded.starts_empty => None,
            Some(padded) => Some(padded.is_phrase),
            None => Some(!header.is_prose && (below.len() >= index || header.used > 2)),
        }
    }

    /// Like [`is_header`](Self::is_header), when an earlier row has several cells that may be names.
    fn outranks(&self, rival: usize, index: usize, heads_values: bool) -> Option<bool> {
        let is_its_row = |row: &Shape| !self.is_note(row) && (!row.after_gap || self.spans(row));
        let has_rows = self.rows[rival + 1..index].iter().any(is_its_row);
        let (has_gap, is_narrow) = (self.rows[index].after_gap, !self.spans(&self.rows[rival]));
        if has_gap && heads_values {
            let is_alone = self.rows[rival + 1..index].iter().all(|row| self.is_note(row));
            return Some(is_alone || (is_narrow && !has_rows));
        }
        (is_narrow && !has_rows && index + 1 < self.rows.len()).then_some(false)
    }
}
