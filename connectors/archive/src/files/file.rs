//! One file, from its first row until it is ready to go up.

use std::mem;
use std::sync::Arc;

use sluicebox_formats::{FileEncoder, FileKind, RowEnd};
use sluicebox_record::{MIB, Pool};
use tokio::time::Instant;

use crate::offsets::Offsets;
use crate::space::{Body, Charge, Tenant, Waiting};
use crate::{ArchiveError, Flush};

/// The memory that a file takes before it has any rows, with its place in a table and in a marker.
const OVERHEAD: usize = size_of::<File>() + 512;
/// What an encoder remembers for its footer is several times larger than the footer.
const FOOTER_FACTOR: usize = 4;
const SMALLEST_BLOCK: usize = 64 << 10;
/// How much larger than its rows a block is taken to become, until one has shown.
const FIRST_RATIO: f64 = 2.0;

/// Which file rows belong in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Data { folder: String, kind: FileKind },
    DeadLetters,
}

/// Some of a file's rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) count: u64,
    pub(crate) first: u64,
    pub(crate) last: u64,
    /// The earliest and the latest timestamp, if any is known and the file's name needs them.
    pub(crate) times: Option<(i64, i64)>,
}

impl Tally {
    fn and(self, later: Self) -> Self {
        match (self.count, later.count) {
            (0, _) => later,
            (_, 0) => self,
            _ => Self {
                count: self.count + later.count,
                first: self.first,
                last: later.last,
                times: self.times.into_iter().chain(later.times).reduce(widen),
            },
        }
    }
}

fn widen(one: (i64, i64), other: (i64, i64)) -> (i64, i64) {
    (one.0.min(other.0), one.1.max(other.1))
}

#[derive(Debug)]
pub(crate) struct File {
    pub(crate) address: Arc<Address>,
    pub(crate) opened: Instant,
    /// Exactly which records it holds, unless that is not needed or has taken too much room.
    pub(crate) offsets: Option<Offsets>,
    pub(crate) body: Body,
    pub(super) waiting: Waiting,
    encoder: Option<Box<FileEncoder>>,
    encoded: Tally,
    unencoded: Tally,
    /// The last block's stored size for each byte of its rows.
    ratio: f64,
    largest_block: usize,
    tenant: Arc<Tenant>,
    overhead: Charge,
}

impl File {
    /// Its blocks are small enough for two to be encoded at once in a `workspace` of this size.
    pub(super) fn new(
        address: Arc<Address>,
        is_tracked: bool,
        tenant: &Arc<Tenant>,
        workspace: usize,
    ) -> Self {
        let mut largest_block = address.kind().map_or(MIB, FileKind::block_size);
        let room = workspace.saturating_sub(2 * address.working_memory(0)).max(workspace / 2) / 2;
        while largest_block > SMALLEST_BLOCK
            && address.working_memory(largest_block).saturating_sub(address.working_memory(0)) > room
        {
            largest_block -= largest_block / 8;
        }
        Self {
            address,
            opened: Instant::now(),
            offsets: is_tracked.then(Offsets::default),
            body: Body::new(tenant),
            waiting: Waiting::new(tenant),
            encoder: None,
            encoded: Tally::default(),
            unencoded: Tally::default(),
            ratio: FIRST_RATIO,
            largest_block,
            tenant: tenant.clone(),
            overhead: tenant.charge(0),
        }
    }

    pub(crate) fn rows(&self) -> Tally {
        self.encoded.and(self.unencoded)
    }

    /// What it takes of memory and scratch disk together.
    pub(super) fn weight(&self) -> usize {
        OVERHEAD + self.body.len() + self.waiting.len()
    }

    pub(super) fn tracking_size(&self) -> usize {
        self.offsets.as_ref().map_or(0, Offsets::size)
    }

    fn closing_size(&self) -> usize {
        self.encoder.as_ref().map_or(0, |encoder| encoder.closing_size())
    }

    /// How many bytes of rows make the next block. It aims at the file's size, and could pass that by
    /// no more than 6% even if these rows, unlike the last, did not compress at all.
    fn block_size(&self, flush: &Flush) -> usize {
        let missing = flush.size.saturating_sub(self.body.len() + self.closing_size()) as f64;
        let safe = (missing + flush.size as f64 * 0.06) / self.ratio.max(1.0);
        ((missing / self.ratio).min(safe) as usize).clamp(1, self.largest_block)
    }

    fn most_rows(&self, flush: &Flush) -> u64 {
        if self.address.kind().is_some_and(FileKind::is_single) {
            1
        } else {
            flush.count.unwrap_or(u64::MAX).max(1)
        }
    }

    /// Takes the rows with these `ends`, which begin at `start` of `rows`, until it has a block or is
    /// full. Gives how many it took, which is at least one.
    pub(super) fn append(&mut self, rows: &[u8], start: usize, ends: &[RowEnd], flush: &Flush) -> usize {
        let room = self.block_size(flush).saturating_sub(self.waiting.len());
        let to_fill_block = ends.partition_point(|row| row.end - start < room) + 1;
        let to_fill_file = usize::try_from(self.most_rows(flush) - self.rows().count).unwrap_or(usize::MAX);
        let fitting = ends.len().min(to_fill_block).min(to_fill_file);
        // Rows of one offset stay together, or two files could get the same name.
        let sharing = ends[fitting..].iter().take_while(|row| row.offset == ends[fitting - 1].offset).count();
        let taken = &ends[..fitting + sharing];
        let (first, last, count) = (taken[0].offset, taken[taken.len() - 1].offset, taken.len() as u64);
        self.waiting.append(&rows[start..taken[taken.len() - 1].end]);
        self.unencoded = self.unencoded.and(Tally { count, first, last, times: None });
        match &mut self.offsets {
            Some(offsets) if last - first + 1 == count => offsets.push(first..last + 1),
            Some(offsets) => taken.iter().for_each(|row| offsets.push(row.offset..row.offset + 1)),
            None => {}
        }
        self.charge_overhead();
        taken.len()
    }

    /// Notes the timestamps of the rows that it has just taken.
    pub(super) fn note_times(&mut self, times: impl Iterator<Item = i64>) {
        self.unencoded.times = times.map(|time| (time, time)).chain(self.unencoded.times).reduce(widen);
    }

    pub(super) fn charge_overhead(&mut self) {
        let folder = if let Address::Data { folder, .. } = &*self.address { folder.len() } else { 0 };
        self.overhead.set(OVERHEAD + folder + self.tracking_size() + FOOTER_FACTOR * self.closing_size());
    }

    pub(super) fn has_block(&self, flush: &Flush) -> bool {
        self.waiting.len() >= self.block_size(flush)
    }

    pub(super) fn is_full(&self, flush: &Flush) -> bool {
        let stored = self.body.len() + self.closing_size();
        self.rows().count >= self.most_rows(flush) || (stored > 0 && stored >= flush.size - flush.size / 50)
    }

    /// Encodes the waiting rows. If they need a wider schema, they become the start of this file,
    /// and what it held before is returned as a file of its own.
    pub(crate) async fn encode(&mut self, workspace: &Pool) -> Result<Option<Self>, ArchiveError> {
        let (size, count) = (self.waiting.len(), self.unencoded.count);
        if count == 0 {
            return Ok(None);
        }
        let _room = workspace.reserve(self.address.working_memory(size)).await;
        let mut block = Vec::with_capacity((size as f64 * self.ratio.min(1.0) * 1.03) as usize);
        let (kind, encoder) = (self.address.kind(), &mut self.encoder);
        let narrower = self.waiting.drain(|rows| {
            let Some(kind) = kind else {
                block.extend_from_slice(rows);
                return None;
            };
            if encoder.as_mut().is_some_and(|encoder| encoder.block(rows, count, &mut block)) {
                return None;
            }
            let mut fresh = Box::new(kind.encoder());
            assert!(fresh.block(rows, count, &mut block), "a new file takes any rows");
            encoder.replace(fresh)
        })?;
        let earlier = narrower.map(|encoder| self.split_off_encoded(encoder));
        self.ratio = block.len().max(1) as f64 / size.max(1) as f64;
        self.body.push(block);
        self.encoded = self.encoded.and(mem::take(&mut self.unencoded));
        self.charge_overhead();
        Ok(earlier)
    }

    fn split_off_encoded(&mut self, encoder: Box<FileEncoder>) -> Self {
        let cut = self.unencoded.first;
        let later = self.offsets.as_ref().map(|offsets| offsets.within(cut..u64::MAX));
        let mut earlier = Self {
            opened: self.opened,
            offsets: mem::replace(&mut self.offsets, later).map(|offsets| offsets.within(0..cut)),
            body: mem::replace(&mut self.body, Body::new(&self.tenant)),
            encoder: Some(encoder),
            encoded: mem::take(&mut self.encoded),
            ..Self::new(self.address.clone(), false, &self.tenant, 0)
        };
        earlier.charge_overhead();
        earlier
    }

    /// Ends the body, all rows being encoded.
    pub(crate) fn finish(&mut self) {
        debug_assert_eq!(self.unencoded.count, 0);
        let mut end = Vec::new();
        if let Some(encoder) = self.encoder.take() {
            encoder.finish(&mut end);
        }
        self.body.push(end);
        self.waiting.spill();
        self.body.spill(self.tenant.to_spill());
    }
}

impl Address {
    pub(crate) fn kind(&self) -> Option<&FileKind> {
        if let Self::Data { kind, .. } = self { Some(kind) } else { None }
    }

    /// With the rows read back from disk, and the block that they become.
    fn working_memory(&self, block: usize) -> usize {
        2 * block + self.kind().map_or(0, |kind| kind.working_memory(block))
    }
}
