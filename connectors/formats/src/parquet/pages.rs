//! Fetching and unpacking one column's pages.

use std::mem;
use std::ops::Range;

use super::Damage;
use super::codec::Codec;
use super::header::{Content, Header, encoding};
use super::store::{Charge, Store, Window};
use super::values::{Dictionary, Storage};
use crate::reader::{Input, Stop};

/// Fetched beyond a page, for the next header.
const USUAL_HEADER: u64 = 256;
const MAX_HEADER: usize = 16 << 20;

/// A page's offset and header.
type Located = (u64, Header);

/// How a column's stored bytes are fetched.
pub(super) struct Source {
    pub(super) place: Range<u64>,
    /// No page ends after this.
    pub(super) bound: u64,
    pub(super) codec: Codec,
    /// How many bytes a request should bring.
    pub(super) window_size: u64,
    /// The first request runs on to here, for the columns that follow.
    pub(super) first_until: u64,
    /// The whole row group, if it is small.
    pub(super) group: Window,
}

pub(super) struct Pages {
    source: Source,
    storage: Storage,
    window: Window,
    window_charge: Charge,
    next: u64,
    current: Option<Located>,
    dictionary_page: Option<Located>,
    /// The current page, unless it has been released.
    pub(super) page: Vec<u8>,
    page_loaded: bool,
    page_charge: Charge,
    pub(super) dictionary: Dictionary,
    dictionary_loaded: bool,
    dictionary_charge: Charge,
}

impl Pages {
    pub(super) fn new(source: Source, storage: Storage) -> Self {
        Self {
            next: source.place.start,
            source,
            storage,
            window: Window::default(),
            window_charge: Charge::default(),
            current: None,
            dictionary_page: None,
            page: Vec::new(),
            page_loaded: false,
            page_charge: Charge::default(),
            dictionary: Dictionary::default(),
            dictionary_loaded: false,
            dictionary_charge: Charge::default(),
        }
    }

    pub(super) fn finish_page(&mut self) {
        (self.current, self.page_loaded) = (None, false);
    }

    /// Brings the current data page, or else the next, into memory, with its dictionary.
    pub(super) fn load(&mut self, store: &mut Store, input: &mut Input) -> Result<Header, Stop> {
        let (offset, header) = match self.current {
            Some(current) => current,
            None => self.find_data_page(store, input)?,
        };
        if header.uses_dictionary() {
            self.load_dictionary(store, input)?;
        } else {
            // A writer gives up on a dictionary for good.
            self.release_dictionary(store);
        }
        if !self.page_loaded {
            let size = header.size as usize;
            if !(size..2 * size).contains(&self.page.capacity()) {
                self.page = Vec::new();
            }
            store.charge(&mut self.page_charge, size.max(self.page.capacity()))?;
            self.fetch(offset, header.stored_size(), store, input)?;
            let buffer = mem::take(&mut self.page);
            self.page = self.unpack((offset, header), buffer, store)?;
            self.page_loaded = true;
        }
        Ok(header)
    }

    /// Gives back all that can be loaded again. Returns whether there was any.
    pub(super) fn release(&mut self, store: &mut Store) -> bool {
        let held = self.window_charge.bytes() + self.page_charge.bytes() + self.dictionary_charge.bytes();
        (self.page, self.page_loaded) = (Vec::new(), false);
        store.release(&mut self.page_charge);
        self.release_dictionary(store);
        self.release_window(store);
        held > 0
    }

    fn release_dictionary(&mut self, store: &mut Store) {
        (self.dictionary, self.dictionary_loaded) = Default::default();
        store.release(&mut self.dictionary_charge);
    }

    fn release_window(&mut self, store: &mut Store) {
        self.window = Window::default();
        store.release(&mut self.window_charge);
    }

    fn find_data_page(&mut self, store: &mut Store, input: &mut Input) -> Result<Located, Stop> {
        loop {
            if self.dictionary_page.is_some_and(|(at, header)| at + header.stored_size() as u64 == self.next)
            {
                // It is in the window now, and would not be once the next header has been fetched.
                self.load_dictionary(store, input)?;
            }
            store.take_turn()?;
            let page = (self.next, self.header(store, input)?);
            store.worked(USUAL_HEADER as usize);
            self.next += page.1.stored_size() as u64;
            match page.1.content {
                _ if self.next > self.source.bound => {
                    return Err(Damage("a page runs past its column").into());
                }
                Content::Other => {}
                Content::Dictionary if self.dictionary_page.is_none() => self.dictionary_page = Some(page),
                Content::Dictionary => return Err(Damage("a column has two dictionaries").into()),
                Content::DataV1(_) | Content::DataV2(_) => return Ok(*self.current.insert(page)),
            }
        }
    }

    fn header(&mut self, store: &mut Store, input: &mut Input) -> Result<Header, Stop> {
        if self.next >= self.source.place.end {
            return Err(Damage("a column has fewer values than the footer says").into());
        }
        let most = MAX_HEADER.min((self.source.bound - self.next) as usize);
        loop {
            let known = self.stored(self.next);
            match Header::read(known) {
                Err(Damage::SHORT) if known.len() < most => {
                    self.fetch(self.next, most.min(2 * known.len() + 1), store, input)?;
                }
                header => return Ok(header.map_err(|_| Damage("a page's header is not valid"))?),
            }
        }
    }

    fn load_dictionary(&mut self, store: &mut Store, input: &mut Input) -> Result<(), Stop> {
        // Without one, a page of nulls can still be read.
        let Some((offset, header)) = self.dictionary_page.filter(|_| !self.dictionary_loaded) else {
            return Ok(());
        };
        if !matches!(header.encoding, encoding::PLAIN | encoding::PLAIN_DICTIONARY) {
            return Err(Damage("a dictionary has an unknown encoding").into());
        }
        let (size, count) = (header.size as usize, header.values as usize);
        store.charge(&mut self.dictionary_charge, Dictionary::memory(size, count, self.storage))?;
        self.fetch(offset, header.stored_size(), store, input)?;
        let bytes = self.unpack((offset, header), Vec::new(), store)?;
        (self.dictionary, self.dictionary_loaded) = (Dictionary::new(bytes, count, self.storage)?, true);
        Ok(())
    }

    /// The stored bytes at hand from `offset` on.
    fn stored(&self, offset: u64) -> &[u8] {
        let (own, shared) = (self.window.starting_at(offset), self.source.group.starting_at(offset));
        if own.len() > shared.len() { own } else { shared }
    }

    /// Sees to it that `length` bytes at `offset` are at hand.
    fn fetch(
        &mut self,
        offset: u64,
        length: usize,
        store: &mut Store,
        input: &mut Input,
    ) -> Result<(), Stop> {
        let known = self.stored(offset).len();
        if known >= length {
            return Ok(());
        }
        let needed = offset + length as u64;
        let worthwhile = (needed + USUAL_HEADER).max(offset + known as u64 + self.source.window_size);
        let wanted = offset..worthwhile.min(self.source.place.end).max(needed);
        let size = (wanted.end - wanted.start) as usize;
        if known == 0 {
            self.window = Window::default();
        }
        store.charge(&mut self.window_charge, size + self.window.bytes.len())?;
        let bytes = store.ranges.gather(input, wanted, self.source.first_until, self.stored(offset))?;
        (self.window, self.source.first_until) = (Window { start: offset, bytes }, 0);
        store.charge(&mut self.window_charge, size)
    }

    fn unpack(
        &mut self,
        (offset, header): Located,
        mut page: Vec<u8>,
        store: &mut Store,
    ) -> Result<Vec<u8>, Damage> {
        let packed = &self.stored(offset)[header.length..header.stored_size()];
        if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(packed)) {
            return Err(Damage("a page does not match its checksum"));
        }
        let levels = match header.content {
            Content::DataV2([repetitions, definitions]) => repetitions as usize + definitions as usize,
            _ => 0,
        };
        if page.capacity() == 0 {
            page = vec![0; header.size as usize];
        }
        page.resize(header.size as usize, 0);
        let (levels, packed) = packed.split_at_checked(levels).ok_or(Damage::SHORT)?;
        let (front, back) = page.split_at_mut_checked(levels.len()).ok_or(Damage::SHORT)?;
        front.copy_from_slice(levels);
        let codec = if header.uncompressed { Codec::None } else { self.source.codec };
        store.unpacker.unpack(codec, packed, back).ok_or(Damage("a page cannot be decompressed"))?;
        store.worked(page.len());
        self.shrink_window(offset + header.stored_size() as u64, store);
        Ok(page)
    }

    /// A window that grew for one large page does not stay that large.
    fn shrink_window(&mut self, used_to: u64, store: &mut Store) {
        let rest = self.window.starting_at(used_to);
        if rest.len() <= USUAL_HEADER as usize && self.window.range().end >= used_to {
            self.window = Window { start: used_to, bytes: rest.to_vec().into() };
            store.release(&mut self.window_charge);
        }
    }
}
