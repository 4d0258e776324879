//! What a file's columns share: its bytes, the memory, and the time of a step.

use std::ops::Range;

use bytes::Bytes;
use sluicebox_record::MIB;

use super::codec::Unpacker;
use crate::reader::{Limit, Ranges, Stop};

const FREE_MEMORY: usize = 64 << 10;
/// About this many bytes are unpacked or written before others have a turn.
const WORK_PER_TURN: usize = 2 * MIB;
const PURPOSE: &str = "reading a Parquet file's footer, pages and rows";

/// One holder's part of the memory in use.
#[derive(Default)]
pub(super) struct Charge(usize);

impl Charge {
    pub(super) fn bytes(&self) -> usize {
        self.0
    }
}

/// Some of the file's bytes.
#[derive(Clone, Default)]
pub(super) struct Window {
    pub(super) start: u64,
    pub(super) bytes: Bytes,
}

impl Window {
    /// Its bytes from `offset` of the file on.
    pub(super) fn starting_at(&self, offset: u64) -> &[u8] {
        offset.checked_sub(self.start).and_then(|skip| self.bytes.get(skip as usize..)).unwrap_or_default()
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }
}

pub(super) struct Store {
    pub(super) limit: Limit,
    pub(super) ranges: Ranges,
    pub(super) unpacker: Unpacker,
    /// What the footer holds, which outlasts each row group.
    lasting: usize,
    used: usize,
    declared: usize,
    work: usize,
}

impl Store {
    pub(super) fn new(limit: Limit) -> Self {
        let (ranges, unpacker) = Default::default();
        Self { limit, ranges, unpacker, lasting: 0, used: 0, declared: FREE_MEMORY, work: 0 }
    }

    /// Changes `charge` to `bytes`, once there is memory for that.
    pub(super) fn charge(&mut self, charge: &mut Charge, bytes: usize) -> Result<(), Stop> {
        let total = (self.used - charge.0).saturating_add(bytes);
        if total > self.declared {
            self.limit.check_memory(total, PURPOSE)?;
            let ample = total + (total / 4).min(2 * MIB);
            self.declared = ample.min(self.limit.memory() - self.limit.memory() / 16).max(total);
            return Err(Stop::NeedMemory(self.declared, PURPOSE));
        }
        (self.used, charge.0) = (total, bytes);
        Ok(())
    }

    pub(super) fn release(&mut self, charge: &mut Charge) {
        self.used -= std::mem::take(&mut charge.0);
    }

    /// Makes what is charged by now last as long as the file.
    pub(super) fn keep(&mut self) {
        self.lasting = self.used;
    }

    /// Forgets the charges of the last row group, which has been dropped.
    pub(super) fn start_group(&mut self, columns: usize) {
        self.used = self.lasting;
        self.worked(256 * (columns + 1));
    }

    /// The memory for stored bytes, and again for the strips of columns that cannot keep their pages.
    pub(super) fn quarter(&self) -> usize {
        self.limit.memory().saturating_sub(self.lasting) / 4
    }

    /// Whether what is left must be kept for those strips and for the page being loaded.
    pub(super) fn is_tight(&self) -> bool {
        self.used - self.lasting > self.quarter() / 2 * 5
    }

    pub(super) fn worked(&mut self, bytes: usize) {
        self.work += bytes;
    }

    pub(super) fn take_turn(&mut self) -> Result<(), Stop> {
        if self.work < WORK_PER_TURN {
            return Ok(());
        }
        self.work = 0;
        Err(Stop::Yield)
    }
}
