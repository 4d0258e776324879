//! The two halves of an open file. The start of each may lie on the scratch disk.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;

use super::scratch::Spilled;
use super::{Charge, Level, Tenant};
use crate::ArchiveError;

/// Most files never spill, and there may be very many.
#[derive(Debug, Default)]
struct Overflow(Option<Box<Spilled>>);

impl Overflow {
    fn len(&self) -> usize {
        self.0.as_deref().map_or(0, Spilled::len)
    }

    fn append(&mut self, bytes: &[u8], charge: &Charge) -> bool {
        self.0.get_or_insert_with(|| Box::new(Spilled::new(&charge.tenant.space.scratch))).append(bytes)
    }
}

/// Rows that wait to fill a block.
#[derive(Debug)]
pub(crate) struct Waiting {
    overflow: Overflow,
    rows: Vec<u8>,
    charge: Charge,
}

impl Waiting {
    pub(crate) fn new(tenant: &Arc<Tenant>) -> Self {
        Self { overflow: Overflow::default(), rows: Vec::new(), charge: tenant.charge(0) }
    }

    pub(crate) fn len(&self) -> usize {
        self.overflow.len() + self.rows.len()
    }

    pub(crate) fn in_memory(&self) -> usize {
        self.rows.capacity()
    }

    pub(crate) fn append(&mut self, rows: &[u8]) {
        if self.rows.capacity() - self.rows.len() < rows.len() {
            self.rows.reserve_exact(rows.len().max(self.rows.len() / 2));
            self.charge.set(self.rows.capacity());
        }
        self.rows.extend_from_slice(rows);
    }

    /// Gives the bytes of memory freed.
    pub(crate) fn spill(&mut self) -> usize {
        if !self.rows.is_empty() && !self.overflow.append(&self.rows, &self.charge) {
            return 0;
        }
        self.charge.set(0);
        mem::take(&mut self.rows).capacity()
    }

    /// Lends all rows to `read`, and forgets them.
    pub(crate) fn drain<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Result<T, ArchiveError> {
        let outcome = match self.overflow.0.take() {
            Some(mut spilled) => {
                let mut all = spilled.take(spilled.len(), self.rows.len())?;
                all.extend_from_slice(&self.rows);
                read(&all)
            }
            None => read(&self.rows),
        };
        // A file that has filled one block is likely to fill another.
        self.rows.clear();
        if self.charge.tenant.level() > Level::Roomy {
            self.spill();
        }
        Ok(outcome)
    }
}

/// The bytes of a file, as they will be stored.
#[derive(Debug)]
pub(crate) struct Body {
    overflow: Overflow,
    blocks: VecDeque<Bytes>,
    checksum: crc32fast::Hasher,
    charge: Charge,
}

impl Body {
    pub(crate) fn new(tenant: &Arc<Tenant>) -> Self {
        let (overflow, blocks, checksum) = Default::default();
        Self { overflow, blocks, checksum, charge: tenant.charge(0) }
    }

    pub(crate) fn len(&self) -> usize {
        self.on_disk() + self.charge.bytes
    }

    pub(crate) fn on_disk(&self) -> usize {
        self.overflow.len()
    }

    /// Of all that was ever pushed.
    pub(crate) fn checksum(&self) -> u32 {
        self.checksum.clone().finalize()
    }

    pub(crate) fn push(&mut self, block: Vec<u8>) {
        if block.is_empty() {
            return;
        }
        self.checksum.update(&block);
        self.charge.set(self.charge.bytes + block.len());
        // An allocator may keep all of a block that is shrunk.
        let is_snug = block.capacity() - block.len() <= block.len() / 16;
        self.blocks.push_back(if is_snug { block.into() } else { Bytes::copy_from_slice(&block) });
    }

    /// Frees `wanted` bytes of memory if it can, and gives how many it has.
    pub(crate) fn spill(&mut self, wanted: usize) -> usize {
        let mut freed = 0;
        while let Some(block) =
            self.blocks.pop_front_if(|block| freed < wanted && self.overflow.append(block, &self.charge))
        {
            freed += block.len();
        }
        self.charge.set(self.charge.bytes - freed);
        freed
    }

    /// Takes the first `count` bytes or fewer, with the charge for those that were in memory.
    pub(crate) fn take(&mut self, count: usize) -> Result<(Vec<Bytes>, Charge), ArchiveError> {
        let (from_disk, mut chunks) = (count.min(self.on_disk()), Vec::new());
        if let Some(spilled) = self.overflow.0.as_mut().filter(|_| from_disk > 0) {
            chunks.push(spilled.take(from_disk, 0)?.into());
        }
        let from_memory = (count - from_disk).min(self.charge.bytes);
        let mut rest = from_memory;
        while let Some(block) = self.blocks.front_mut().filter(|_| rest > 0) {
            let chunk = block.split_to(rest.min(block.len()));
            rest -= chunk.len();
            chunks.push(chunk);
            self.blocks.pop_front_if(|block| block.is_empty());
        }
        self.charge.bytes -= from_memory;
        Ok((chunks, Charge { tenant: self.charge.tenant.clone(), bytes: from_memory }))
    }

    /// Puts back what was taken, which was everything.
    pub(crate) fn restore(&mut self, chunks: Vec<Bytes>) {
        self.charge.set(chunks.iter().map(Bytes::len).sum());
        self.blocks = chunks.into();
    }
}
