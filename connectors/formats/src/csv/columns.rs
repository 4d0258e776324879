//! Writing a row's cells under their columns' names.

use memchr::memchr_iter;

use super::split::{Cell, Row};
use crate::json::write;
use crate::text::{Snippet, unique_names};

pub(super) struct Columns {
    /// For each column, the JSON between the text of the cell before and its own: `","name":"`.
    keys: Vec<Snippet>,
    /// The columns after this many have no name, and appear only where they have a value.
    named: usize,
    /// How many cells a row may have, if those past the columns are empty.
    most_cells: usize,
    overhead: usize,
}

impl Columns {
    pub(super) fn new(names: Vec<String>, most_cells: usize) -> Self {
        let named = names.iter().rposition(|name| !name.trim().is_empty()).map_or(1, |last| last + 1);
        let key = |(index, name): (usize, String)| {
            let mut key = Vec::from(if index == 0 { "{" } else { "\"," });
            write::string(&mut key, name.as_bytes());
            key.extend_from_slice(b":\"");
            Snippet::new(key)
        };
        let keys = Vec::from_iter(unique_names(names).into_iter().enumerate().map(key));
        let overhead = keys.iter().map(Snippet::len).sum::<usize>() + 2;
        Self { most_cells: most_cells.max(keys.len()), keys, named, overhead }
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn named(&self) -> usize {
        self.named
    }

    pub(super) fn has_room_for(&self, cells: usize) -> bool {
        (self.named..=self.most_cells).contains(&cells)
    }

    #[inline]
    pub(super) fn fits(&self, row: &Row) -> bool {
        self.has_room_for(row.cells) && row.filled <= self.keys.len()
    }

    /// No less than the row's size as JSON.
    #[inline]
    pub(super) fn size_bound(&self, row: &Row) -> usize {
        self.overhead + row.length * if row.has_escapes { write::LONGEST_ESCAPE } else { 1 }
    }

    /// The row's size as JSON, found without holding that.
    pub(super) fn size(&self, bytes: &[u8], cells: &[Cell]) -> usize {
        let mut scratch = Vec::new();
        let mut size = 2;
        for (key, cell) in self.members(cells) {
            size += key.len();
            for piece in pieces(bytes, cell).flat_map(|piece| piece.chunks(4096)) {
                scratch.clear();
                write::string_contents(&mut scratch, piece);
                size += scratch.len();
            }
        }
        size
    }

    /// `bytes` starts with the row, and may go on after it.
    #[inline]
    pub(super) fn write(&self, output: &mut Vec<u8>, bytes: &[u8], cells: &[Cell]) {
        for (key, cell) in self.members(cells) {
            key.append_to(output);
            if cell.plain {
                Snippet::append_start(output, &bytes[cell.start..], cell.end - cell.start);
            } else {
                pieces(bytes, cell).for_each(|piece| write::string_contents(output, piece));
            }
        }
        output.extend_from_slice(b"\"}");
    }

    #[inline]
    fn members<'a>(&self, cells: &'a [Cell]) -> impl Iterator<Item = (&Snippet, &'a Cell)> {
        let members = self.keys.iter().zip(cells).enumerate();
        members.filter(|(index, (_, cell))| *index < self.named || cell.end > cell.start).map(|(_, it)| it)
    }
}

/// A cell's text, in the pieces that are left when the second of each doubled quote is taken out.
pub(super) fn pieces<'a>(bytes: &'a [u8], cell: &Cell) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let text = &bytes[cell.start..cell.end];
    let doubles = memchr_iter(b'"', if cell.quoted { text } else { &[] }).skip(1).step_by(2);
    let mut start = 0;
    doubles.chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}
