//! One column of a row group: from its pages to whole rows in its strip.
//!
//! A column keeps its page and dictionary while there is memory. Otherwise it turns lean: it fills a
//! longer strip, drops them, and loads them again for the next strip.

use std::collections::BTreeMap;

use super::bits::{Runs, prefixed, span};
use super::header::{Content, Header, encoding};
use super::pages::{Pages, Source};
use super::plan::Leaf;
use super::store::{Charge, Store};
use super::strip::{Flaw, Strip};
use super::values::{Place, Values};
use super::{Damage, unsupported};
use crate::reader::{Input, Stop};

/// The strips of all columns together stay in a core's cache.
const ALL_STRIPS: usize = 128 << 10;
const MIN_STRIP: usize = 1 << 10;
const MAX_STRIP: usize = 4 << 20;
/// A longer value is measured before it is written.
const LONG_VALUE: usize = 4 << 10;
const FLAW_MEMORY: usize = 2 * size_of::<(u64, Flaw)>();

#[derive(Default)]
pub(super) struct Flaws {
    /// By the row's index in its group.
    pub(super) rows: BTreeMap<u64, Flaw>,
    charge: Charge,
}

/// An entry that is decoded and not yet in the strip.
struct Decoded {
    definition: u16,
    repetition: u16,
    value: Option<Place>,
}

struct Cursor {
    repetitions: Runs,
    definitions: Runs,
    values: Values,
    left: u32,
}

pub(super) struct Column {
    index: usize,
    siblings: usize,
    leaf: Leaf,
    pages: Pages,
    cursor: Cursor,
    joined: Vec<u8>,
    /// The entries in the pages after the current one.
    unloaded: u64,
    /// A long value that waits for memory, with the size of its text.
    waiting: Option<(Decoded, usize)>,
    strip_charge: Charge,
    /// How many of the group's rows have started, and where the last one's text does.
    rows_started: u64,
    row_start: usize,
    lean: bool,
}

impl Column {
    pub(super) fn new(index: usize, leaves: &[Leaf], source: Source, entries: u64) -> Self {
        let leaf = leaves[index].clone();
        Self {
            index,
            siblings: leaves.len(),
            pages: Pages::new(source, leaf.storage),
            leaf,
            cursor: Cursor {
                repetitions: Runs::ZEROS,
                definitions: Runs::ZEROS,
                values: Values::Absent,
                left: 0,
            },
            joined: Vec::new(),
            unloaded: entries,
            waiting: None,
            strip_charge: Charge::default(),
            rows_started: 0,
            row_start: 0,
            lean: false,
        }
    }

    /// How many of the group's rows have been put in the strip whole.
    pub(super) fn rows(&self) -> u64 {
        let last_may_go_on = self.leaf.levels.repetition > 0 && !self.is_finished();
        self.rows_started.saturating_sub(last_may_go_on.into())
    }

    pub(super) fn is_finished(&self) -> bool {
        self.unloaded == 0 && self.cursor.left == 0 && self.waiting.is_none()
    }

    /// Returns whether that gave back any memory.
    pub(super) fn turn_lean(&mut self, store: &mut Store) -> bool {
        self.lean = true;
        self.pages.release(store)
    }

    /// Fills the strip, which will hold `row` unless the column ends before it.
    pub(super) fn fill(
        &mut self,
        row: u64,
        strip: &mut Strip,
        flaws: &mut Flaws,
        store: &mut Store,
        input: &mut Input,
    ) -> Result<(), Stop> {
        self.row_start = self.row_start.saturating_sub(strip.discard_taken(self.strip_size(store)));
        while !self.is_finished() && (self.rows() <= row || strip.size() < self.strip_size(store)) {
            if self.cursor.left == 0 && self.waiting.is_none() {
                // The rows before a damaged page are delivered, because it is not touched until it is needed.
                if self.rows() > row {
                    break;
                }
                self.start_page(store, input)?;
                continue;
            }
            store.take_turn()?;
            store.charge(&mut flaws.charge, flaws.rows.len() * FLAW_MEMORY)?;
            self.pages.load(store, input)?;
            self.lean |= self.siblings > 1 && store.is_tight();
            let step = (self.cursor.left as usize).saturating_mul(64).min(ALL_STRIPS);
            let goal = self.strip_size(store).min(strip.size() + step).max(strip.size() + MIN_STRIP);
            let long = self.waiting.as_ref().map_or(0, |(_, size)| *size);
            store.charge(&mut self.strip_charge, goal + long + self.joined.capacity())?;
            store.worked(goal - strip.size() + long);
            self.decode(goal, strip, flaws, store.limit.bytes())?;
        }
        if self.lean || self.is_finished() {
            self.pages.release(store);
        }
        Ok(())
    }

    fn strip_size(&self, store: &Store) -> usize {
        (if self.lean { store.quarter() } else { ALL_STRIPS } / self.siblings).clamp(MIN_STRIP, MAX_STRIP)
    }

    fn start_page(&mut self, store: &mut Store, input: &mut Input) -> Result<(), Stop> {
        let header = self.pages.load(store, input)?;
        let (page, levels, mut at) = (&self.pages.page, self.leaf.levels, 0);
        let repetitions = open_levels(&header, 0, levels.repetition, page, &mut at)?;
        let definitions = open_levels(&header, 1, levels.definition, page, &mut at)?;
        let values = Values::new(header.encoding, self.leaf.storage, page, at)?;
        let values = values
            .ok_or_else(|| unsupported("a page's encoding is unknown; write the file with a standard one"))?;
        let unloaded = self.unloaded.checked_sub(header.values.into());
        self.unloaded = unloaded.ok_or(Damage("a column has more values than the footer says"))?;
        self.cursor = Cursor { repetitions, definitions, values, left: header.values };
        self.joined.clear();
        if header.values == 0 {
            self.pages.finish_page();
        }
        Ok(())
    }

    /// The hot loop: moves entries from the page to the strip until that has about `goal` bytes.
    fn decode(
        &mut self,
        goal: usize,
        strip: &mut Strip,
        flaws: &mut Flaws,
        limit: usize,
    ) -> Result<(), Damage> {
        if let Some((entry, size)) = self.waiting.take() {
            self.append(&entry, size > 0, strip, flaws, limit);
        }
        while self.cursor.left > 0 && strip.size() < goal {
            let entry = self.next_entry()?;
            if let Some(raw) =
                entry.value.as_ref().map(|place| self.raw(place)).filter(|raw| raw.len() > LONG_VALUE)
            {
                let size = self.leaf.kind.written_size(raw);
                if size > limit {
                    flaws.rows.entry(self.row_of(&entry)).or_default().dropped += size as u64;
                }
                self.waiting = Some((entry, if size > limit { 0 } else { size }));
                return Ok(());
            }
            self.append(&entry, true, strip, flaws, limit);
        }
        if self.cursor.left == 0 {
            self.pages.finish_page();
        }
        Ok(())
    }

    #[inline(always)]
    fn next_entry(&mut self) -> Result<Decoded, Damage> {
        let (cursor, page, most) = (&mut self.cursor, &self.pages.page[..], self.leaf.levels);
        let repetition = if most.repetition == 0 { 0 } else { cursor.repetitions.next(page)? };
        let definition = cursor.definitions.next(page)?;
        let starts_midway = repetition > 0 && self.rows_started == 0;
        if definition > most.definition.into() || repetition > most.repetition.into() || starts_midway {
            return Err(Damage("a value's level is out of range"));
        }
        let value = if definition == u32::from(most.definition) {
            Some(cursor.values.next(page, &self.pages.dictionary, &mut self.joined)?)
        } else {
            None
        };
        cursor.left -= 1;
        Ok(Decoded { definition: definition as u16, repetition: repetition as u16, value })
    }

    #[inline(always)]
    fn append(
        &mut self,
        entry: &Decoded,
        with_text: bool,
        strip: &mut Strip,
        flaws: &mut Flaws,
        limit: usize,
    ) {
        let (row, start) = (self.row_of(entry), strip.text.len());
        if entry.repetition == 0 {
            (self.rows_started, self.row_start) = (row + 1, start);
        }
        if let Some(place) = entry.value.as_ref().filter(|_| with_text) {
            if let Err(fault) = self.leaf.kind.write(&mut strip.text, self.raw(place)) {
                flaws.rows.entry(row).or_default().fault.get_or_insert((fault, self.index));
                if strip.text.len() == start {
                    strip.text.extend_from_slice(b"null");
                }
            }
            if strip.text.len() - self.row_start > limit {
                flaws.rows.entry(row).or_default().dropped += (strip.text.len() - start) as u64;
                strip.text.truncate(start);
            }
        }
        strip.push(entry.definition, entry.repetition);
    }

    #[inline(always)]
    fn row_of(&self, entry: &Decoded) -> u64 {
        self.rows_started - u64::from(entry.repetition > 0)
    }

    #[inline(always)]
    fn raw<'a>(&'a self, place: &'a Place) -> &'a [u8] {
        match place {
            Place::Page(range) => &self.pages.page[range.clone()],
            Place::Dictionary(range) => &self.pages.dictionary.bytes[range.clone()],
            Place::Word(word, length) => &word[..*length],
            Place::Joined => &self.joined,
        }
    }
}

/// The repetition (0) or definition (1) levels that start `at` this byte, which it moves past them.
fn open_levels(
    header: &Header,
    which: usize,
    most: u16,
    page: &[u8],
    at: &mut usize,
) -> Result<Runs, Damage> {
    let width = (u16::BITS - most.leading_zeros()) as usize;
    Ok(match header.content {
        Content::DataV2(sizes) => Runs::new(span(page, at, sizes[which] as usize)?, width),
        _ if most == 0 => Runs::ZEROS,
        Content::DataV1(encodings) if encodings[which] == encoding::BIT_PACKED => {
            Runs::reversed(span(page, at, (header.values as usize * width).div_ceil(8))?, width)
        }
        _ => Runs::new(prefixed(page, at)?, width),
    })
}
