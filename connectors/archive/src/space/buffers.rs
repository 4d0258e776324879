//! The two halves of an open file. The start of each may lie on the scratch disk.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;

use super::scratch::Spilled;
use super::{Charge, Level, PIECE, Tenant};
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

/// Rows that wait to fill a block: those on disk, then the `full` pieces, then `rows`.
#[derive(Debug)]
pub(crate) struct Waiting {
    overflow: Overflow,
    full: Vec<Vec<u8>>,
    rows: Vec<u8>,
    charge: Charge,
}

impl Waiting {
    pub(crate) fn new(tenant: &Arc<Tenant>) -> Self {
        Self { overflow: Overflow::default(), full: Vec::new(), rows: Vec::new(), charge: tenant.charge(0) }
    }

    pub(crate) fn len(&self) -> usize {
        self.overflow.len() + self.pieces().map(Vec::len).sum::<usize>()
    }

    pub(crate) fn in_memory(&self) -> usize {
        self.charge.bytes
    }

    pub(crate) fn append(&mut self, mut rows: &[u8]) {
        let room = self.rows.capacity() - self.rows.len();
        if room < rows.len() {
            if self.rows.capacity() < PIECE || self.rows.is_empty() {
                self.rows.reserve_exact(rows.len().max(self.rows.len() / 2));
            } else {
                self.rows.extend_from_slice(&rows[..room]);
                rows = &rows[room..];
                self.full.push(mem::replace(&mut self.rows, Vec::with_capacity(rows.len().max(PIECE))));
            }
            self.recharge();
        }
        self.rows.extend_from_slice(rows);
    }

    /// Gives the bytes of memory freed.
    pub(crate) fn spill(&mut self) -> usize {
        let Self { overflow, full, rows, charge } = self;
        let spilled = full.iter().take_while(|piece| overflow.append(piece, charge)).count();
        full.drain(..spilled);
        if full.is_empty() && (rows.is_empty() || overflow.append(rows, charge)) {
            *rows = Vec::new();
        }
        let before = self.in_memory();
        self.recharge();
        before - self.in_memory()
    }

    /// Lends all rows to `read`, and forgets them.
    pub(crate) fn drain<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Result<T, ArchiveError> {
        let outcome = match self.len() {
            length if length == self.rows.len() => read(&self.rows),
            length => {
                let space = self.charge.tenant.space.clone();
                space.lend(length, |all| self.gather(all).map(|()| read(all)))?
            }
        };
        // A file that has filled one block is likely to fill another.
        self.rows.clear();
        (self.overflow, self.full) = Default::default();
        self.recharge();
        if self.charge.tenant.level() > Level::Roomy {
            self.spill();
        }
        Ok(outcome)
    }

    fn gather(&mut self, all: &mut [u8]) -> Result<(), ArchiveError> {
        let mut at = self.overflow.len();
        if let Some(spilled) = &mut self.overflow.0 {
            spilled.take_into(&mut all[..at])?;
        }
        for piece in self.pieces() {
            all[at..][..piece.len()].copy_from_slice(piece);
            at += piece.len();
        }
        Ok(())
    }

    fn pieces(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.full.iter().chain([&self.rows])
    }

    fn recharge(&mut self) {
        self.charge.set(self.pieces().map(Vec::capacity).sum());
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
        if let Some(spilled) = &mut self.overflow.0 {
            for start in (0..from_disk).step_by(PIECE) {
                chunks.push(spilled.take(PIECE.min(from_disk - start))?.into());
            }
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

#[cfg(test)]
mod tests {
    use sluicebox_record::{Health, MIB};

    use super::*;
    use crate::space::{Scratch, Space};

    #[test]
    fn rows_come_back_in_order_from_pieces_and_a_disk_that_fills_up() {
        let scratch = Scratch::new(std::env::temp_dir(), 3 * MIB as u64, &Health::new("test"));
        let (tenant, mut random) = (Space::new(64 * MIB, scratch).tenant(), fastrand::Rng::with_seed(1));
        let noise = Vec::from_iter((0..MIB).map(|_| random.u8(..)));
        let (mut waiting, mut model, mut spills_in_part) = (Waiting::new(&tenant), Vec::new(), 0);
        for _ in 0..40 {
            for _ in 0..random.usize(..14) {
                let rows = &noise[random.usize(..MIB)..];
                waiting.append(rows);
                model.extend_from_slice(rows);
                if random.u8(..8) == 0 {
                    spills_in_part += usize::from(waiting.spill() > 0 && waiting.in_memory() > 0);
                }
                assert!(waiting.in_memory() >= model.len() - waiting.overflow.len());
            }
            assert!(waiting.drain(|rows| rows == model).unwrap());
            model.clear();
        }
        assert!(spills_in_part > 0);
        waiting.spill();
        assert_eq!(waiting.in_memory(), 0);
    }
}
