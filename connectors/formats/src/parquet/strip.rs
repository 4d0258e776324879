//! A column's next values, spelled as JSON, with their levels.

use super::Damage;
use super::kind::Fault;

const MISMATCH: Damage = Damage("its columns disagree about the shape of a row");

/// A value, a null, or an empty list.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// Where its text ends.
    end: u32,
    pub(super) definition: u16,
    pub(super) repetition: u16,
}

/// What keeps a row from being delivered.
#[derive(Default)]
pub(super) struct Flaw {
    /// With its column.
    pub(super) fault: Option<(Fault, usize)>,
    /// The size of the text that was left out because the row is too large anyway.
    pub(super) dropped: u64,
}

#[derive(Default)]
pub(super) struct Strip {
    pub(super) text: Vec<u8>,
    entries: Vec<Entry>,
    /// The first entry that is not taken, and where its text starts.
    next: usize,
    start: usize,
}

impl Strip {
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.text.len() + size_of_val(&self.entries[..])
    }

    /// Ends the entry whose text has been appended.
    #[inline]
    pub(super) fn push(&mut self, definition: u16, repetition: u16) {
        self.entries.push(Entry { end: self.text.len() as u32, definition, repetition });
    }

    /// Forgets the entries that are taken, and returns how much text that was.
    pub(super) fn discard_taken(&mut self, usual_size: usize) -> usize {
        let (taken, text) = (std::mem::take(&mut self.next), std::mem::take(&mut self.start));
        if taken > 0 {
            self.entries.drain(..taken);
            self.text.drain(..text);
            self.entries.iter_mut().for_each(|entry| entry.end -= text as u32);
            self.entries.shrink_to(2 * usual_size / size_of::<Entry>());
            self.text.shrink_to(2 * usual_size);
        }
        text
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<Entry> {
        self.entries.get(self.next).copied()
    }

    /// The next entry's text, if its levels are those that the other columns call for.
    #[inline]
    pub(super) fn take(&mut self, fits: impl FnOnce(Entry) -> bool) -> Result<&[u8], Damage> {
        let entry = self.peek().filter(|&entry| fits(entry)).ok_or(MISMATCH)?;
        self.next += 1;
        Ok(&self.text[std::mem::replace(&mut self.start, entry.end as usize)..entry.end as usize])
    }

    /// Fails if the list at this repetition level has more items here.
    #[inline]
    pub(super) fn expect_end(&self, repetition: u16) -> Result<(), Damage> {
        if self.peek().is_some_and(|entry| entry.repetition >= repetition) { Err(MISMATCH) } else { Ok(()) }
    }

    /// Puts back the row that was taken last.
    pub(super) fn rewind(&mut self) {
        self.next = self.entries[..self.next].iter().rposition(|entry| entry.repetition == 0).unwrap_or(0);
        self.start = self.entries[..self.next].last().map_or(0, |entry| entry.end as usize);
    }
}
