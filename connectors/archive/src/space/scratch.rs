//! One nameless file that all spilled bytes share, so that they take one descriptor and no crash
//! leaves them behind.
//!
//! Reads and writes block, which the system's cache keeps short. Nothing is synced.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use sluicebox_record::{Health, MIB, ServiceHealth, scratch_file};
use tokio::time::Instant;

use crate::ArchiveError;

/// Extents grow with their owner, between these sizes, so that it needs few and wastes little.
const EXTENTS: Range<u64> = 512..MIB as u64;
/// How long a disk that has failed is left alone.
const REST: Duration = Duration::from_secs(30);
/// The file is shortened when this much at its end is free.
const WORTH_RETURNING: u64 = 64 * MIB as u64;

#[derive(Debug)]
pub(crate) struct Scratch {
    folder: PathBuf,
    limit: u64,
    file: OnceLock<File>,
    state: Mutex<State>,
    health: ServiceHealth,
}

#[derive(Debug, Default)]
struct State {
    /// The start and end of each free extent before `end`.
    free: BTreeMap<u64, u64>,
    end: u64,
    length: u64,
    failed: Option<Instant>,
}

impl Scratch {
    /// Uses at most `limit` bytes in `folder`, and nothing until it is needed.
    pub(crate) fn new(folder: PathBuf, limit: u64, health: &Health) -> Self {
        let health = health.optional_service("scratch");
        Self { folder, limit, file: OnceLock::new(), state: Mutex::default(), health }
    }

    fn file(&self) -> io::Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = scratch_file(&self.folder)?;
        Ok(self.file.get_or_init(|| file))
    }

    fn is_resting(&self) -> bool {
        self.state.lock().failed.is_some_and(|since| since.elapsed() < REST)
    }

    fn rest(&self, error: &io::Error) {
        self.state.lock().failed = Some(Instant::now());
        self.complain(error);
    }

    /// The report outlasts a rest, so that a disk which stays bad is one outage.
    fn complain(&self, cause: impl Display) {
        let folder = self.folder.display();
        let problem = format_args!("{folder}: {cause}; files are closed early when memory is full");
        self.health.failing_for(2 * REST, problem);
    }

    /// The first free extent, of `size` bytes or fewer.
    fn allocate(&self, size: u64) -> Option<Range<u64>> {
        let mut state = self.state.lock();
        if let Some((start, end)) = state.free.pop_first() {
            let cut = end.min(start + size);
            state.free.extend((cut < end).then_some((cut, end)));
            return Some(start..cut);
        }
        let extent = state.end..self.limit.min(state.end + size);
        (state.end, state.length) = (extent.end, state.length.max(extent.end));
        Some(extent).filter(|extent| !extent.is_empty())
    }

    fn release(&self, Range { mut start, mut end }: Range<u64>) {
        let mut state = self.state.lock();
        if let Some((&before, _)) =
            state.free.range(..start).next_back().filter(|(_, its_end)| **its_end == start)
        {
            state.free.remove(&before);
            start = before;
        }
        end = state.free.remove(&end).unwrap_or(end);
        if end < state.end {
            state.free.insert(start, end);
            return;
        }
        state.end = start;
        if let Some(file) = self.file.get().filter(|_| start == 0 || state.length - start >= WORTH_RETURNING)
        {
            // A failure only keeps the room for later.
            let _ = file.set_len(start);
            state.length = start;
        }
    }
}

/// Bytes on the scratch disk, which are read once, in order.
#[derive(Debug)]
pub(super) struct Spilled {
    scratch: Arc<Scratch>,
    /// They hold `length` bytes, and then room for more.
    extents: VecDeque<Range<u64>>,
    length: usize,
    room: u64,
    written: crc32fast::Hasher,
    read: crc32fast::Hasher,
}

impl Spilled {
    pub(super) fn new(scratch: &Arc<Scratch>) -> Self {
        let (written, read) = Default::default();
        Self { scratch: scratch.clone(), extents: VecDeque::new(), length: 0, room: 0, written, read }
    }

    pub(super) fn len(&self) -> usize {
        self.length
    }

    /// Returns false, having kept none of `bytes`, if the disk is full or failing.
    pub(super) fn append(&mut self, bytes: &[u8]) -> bool {
        if self.scratch.is_resting() || !self.make_room(bytes.len() as u64) {
            return false;
        }
        if let Err(error) = self.write(bytes) {
            self.scratch.rest(&error);
            return false;
        }
        self.written.update(bytes);
        (self.length, self.room) = (self.length + bytes.len(), self.room - bytes.len() as u64);
        true
    }

    fn make_room(&mut self, needed: u64) -> bool {
        while self.room < needed {
            let size = (self.length as u64 / 4).clamp(EXTENTS.start, EXTENTS.end).max(needed - self.room);
            let Some(extent) = self.scratch.allocate(size) else {
                self.scratch.complain("`scratch_size` is used up");
                return false;
            };
            self.room += extent.end - extent.start;
            match self.extents.back_mut() {
                Some(last) if last.end == extent.start => last.end = extent.end,
                _ => self.extents.push_back(extent),
            }
        }
        true
    }

    /// Fills the room from its start, which is found from the last extent backwards.
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let (file, mut room) = (self.scratch.file()?, self.room);
        for extent in self.extents.iter().rev() {
            let size = room.min(extent.end - extent.start);
            room -= size;
            let part = bytes.get(room as usize..bytes.len().min((room + size) as usize)).unwrap_or_default();
            file.write_all_at(part, extent.end - size)?;
            if room == 0 {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn take(&mut self, count: usize) -> Result<Vec<u8>, ArchiveError> {
        let mut bytes = vec![0; count];
        self.take_into(&mut bytes).map(|()| bytes)
    }

    /// Moves its first bytes into `bytes`. Damage shows no later than with the last byte.
    pub(super) fn take_into(&mut self, bytes: &mut [u8]) -> Result<(), ArchiveError> {
        self.read(bytes)
            .inspect_err(|error| self.scratch.rest(error))
            .map_err(|error| ArchiveError::Scratch(error.to_string()))
    }

    fn read(&mut self, mut rest: &mut [u8]) -> io::Result<()> {
        while let Some(extent) = self.extents.front_mut().filter(|_| !rest.is_empty()) {
            let (part, later) = rest.split_at_mut(rest.len().min((extent.end - extent.start) as usize));
            self.scratch.file()?.read_exact_at(part, extent.start)?;
            self.read.update(part);
            let done = extent.start..extent.start + part.len() as u64;
            (extent.start, self.length, rest) = (done.end, self.length - part.len(), later);
            self.extents.pop_front_if(|extent| extent.is_empty());
            self.scratch.release(done);
        }
        let is_intact = self.length > 0 || self.read.clone().finalize() == self.written.clone().finalize();
        is_intact.then_some(()).ok_or_else(|| io::Error::other("it gave back other bytes than were written"))
    }
}

impl Drop for Spilled {
    fn drop(&mut self) {
        self.extents.drain(..).for_each(|extent| self.scratch.release(extent));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_owners_get_their_own_bytes_back_within_the_limit() {
        let scratch = Arc::new(Scratch::new(std::env::temp_dir(), 40_000, &Health::new("test")));
        let mut owners = Vec::from_iter((0..8).map(|_| (Spilled::new(&scratch), Vec::new())));
        let (mut random, mut refusals) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let (spilled, model) = &mut owners[random.usize(..8)];
            if random.u8(..4) == 0 {
                let count = random.usize(..=model.len());
                assert_eq!(spilled.take(count).unwrap(), Vec::from_iter(model.drain(..count)));
            } else {
                let bytes = Vec::from_iter((0..random.usize(..2000)).map(|_| random.u8(..)));
                if spilled.append(&bytes) { model.extend(bytes) } else { refusals += 1 }
            }
            assert!(scratch.file().unwrap().metadata().unwrap().len() <= 40_000);
        }
        drop(owners);
        assert!((1..1500).contains(&refusals), "{refusals}");
        assert_eq!(scratch.file().unwrap().metadata().unwrap().len(), 0);
    }

    #[test]
    fn damage_is_noticed_and_rests_the_disk() {
        let scratch = Arc::new(Scratch::new(std::env::temp_dir(), 40_000, &Health::new("test")));
        let mut spilled = Spilled::new(&scratch);
        assert!(spilled.append(b"some rows"));
        scratch.file().unwrap().write_all_at(b"x", 3).unwrap();
        assert!(matches!(spilled.take(9), Err(ArchiveError::Scratch(_))));
        assert!(!spilled.append(b"more rows"));
    }
}
