//! A zip archive's central directory, which says what its members are.

use std::io;

use bytes::Bytes;
use rawzip::{ReaderAt, ZipArchive, ZipFileHeaderRecord, ZipLocator};
use sluicebox_record::{Cause, MIB, Rejection};

use super::member::Path;
use super::{damaged, is_litter};
use crate::reader::{Input, Ranges, Stop};

/// Holds the end record with the longest comment, and most directories.
const FIRST_GUESS: u64 = 256 << 10;
/// Holds the longest entry.
const ENTRY_BUFFER: usize = 192 << 10;
const MAX_DIRECTORY: u64 = 32 * MIB as u64;
/// A directory up to this size needs no reservation.
const FREE: u64 = 16 << 10;
/// The part of a member's own header that is always there.
pub(super) const LOCAL_HEADER: u64 = 30;

pub(super) struct Entry {
    pub(super) path: Path,
    /// Where its own header starts, and where the next one or the directory does.
    pub(super) start: u64,
    pub(super) bound: u64,
    pub(super) packed_size: u64,
    pub(super) size: u64,
    pub(super) checksum: u32,
    pub(super) method: u16,
    pub(super) encrypted: bool,
    pub(super) skipped: bool,
}

impl Entry {
    fn new(record: &ZipFileHeaderRecord<'_>) -> Self {
        let path = record.file_path();
        Self {
            path: Path::new(path.as_ref()),
            start: record.local_header_offset(),
            bound: 0,
            packed_size: record.compressed_size_hint(),
            size: record.uncompressed_size_hint(),
            checksum: record.crc32(),
            method: record.compression_method().as_u16(),
            encrypted: record.flags().is_encrypted(),
            skipped: record.mode().is_symlink() || is_litter(path.as_ref()),
        }
    }
}

/// The archive from `start` on.
#[derive(Default)]
struct Tail {
    start: u64,
    bytes: Bytes,
}

impl ReaderAt for Tail {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let skip = offset.checked_sub(self.start).ok_or(io::ErrorKind::UnexpectedEof)?;
        io::Read::read(&mut self.bytes.get(skip as usize..).unwrap_or_default(), buffer)
    }
}

#[derive(Default)]
pub(super) struct DirectorySearch {
    /// How much of the archive's end is needed. It has been declared.
    length: u64,
}

impl DirectorySearch {
    /// What the entries take at most, or did while they were read.
    pub(super) fn memory(&self) -> usize {
        3 * self.length as usize
    }

    /// The entries in the order of their bytes.
    pub(super) fn read(&mut self, ranges: &mut Ranges, input: &mut Input) -> Result<Vec<Entry>, Stop> {
        let size = input.size.unwrap_or(0);
        if self.length == 0 {
            return Err(self.reach_back(size.min(FIRST_GUESS)));
        }
        let start = size - self.length;
        let tail = Tail { start, bytes: ranges.gather(input, start..size, size, &[])? };
        let mut buffer = vec![0; tail.bytes.len().clamp(1 << 10, ENTRY_BUFFER)];
        let archive =
            ZipLocator::new().max_search_space(self.length).locate_in_reader(tail, &mut buffer, size);
        let archive =
            archive.map_err(|_| damaged("zip", "it has no directory, so it is cut short or unfinished"))?;
        match size.saturating_sub(archive.directory_offset()) {
            length if length > MAX_DIRECTORY => {
                let message = "the zip archive's directory is larger than 32 MiB; split it, or use tar";
                Err(Rejection::new(Cause::UnsupportedFormat, message).into())
            }
            length if length > self.length => Err(self.reach_back(length)),
            _ => Ok(checked(list(&archive, &mut buffer)?, archive.directory_offset())?),
        }
    }

    fn reach_back(&mut self, length: u64) -> Stop {
        self.length = length;
        if length > FREE { Stop::NeedMemory(self.memory(), "a zip archive's directory") } else { Stop::Yield }
    }
}

fn list(archive: &ZipArchive<Tail>, buffer: &mut [u8]) -> Result<Vec<Entry>, Rejection> {
    let invalid = || damaged("zip", "its directory is not valid");
    let (mut records, mut entries) = (archive.entries(buffer), Vec::new());
    while let Some(record) = records.next_entry().map_err(|_| invalid())? {
        entries.push(Entry::new(&record));
    }
    // Writers without zip64 let the count wrap or stick.
    let stated = archive.entries_hint() as u16;
    if stated == entries.len() as u16 || stated == u16::MAX { Ok(entries) } else { Err(invalid()) }
}

fn checked(mut entries: Vec<Entry>, directory: u64) -> Result<Vec<Entry>, Rejection> {
    let has = |path: &str| entries.iter().any(|entry| &*entry.path.text == path);
    if has("[Content_Types].xml") || (has("mimetype") && has("META-INF/manifest.xml")) {
        let message = "the object is an Excel, Office or OpenDocument file; save it as CSV";
        return Err(Rejection::new(Cause::UnsupportedFormat, message));
    }
    entries.sort_unstable_by_key(|entry| entry.start);
    let mut bound = directory;
    for entry in entries.iter_mut().rev() {
        if entry.start.saturating_add(LOCAL_HEADER).saturating_add(entry.packed_size) > bound {
            return Err(damaged("zip", "its members overlap, as those of a zip bomb do"));
        }
        (entry.bound, bound) = (bound, entry.start);
    }
    // The directory that was found belongs to an archive inside this one, or appended to it.
    if bound > 0 {
        return Err(damaged(
            "zip",
            "its directory leaves out its first bytes, so it is cut short or joined to another",
        ));
    }
    Ok(entries)
}
