//! The floor: one loop that does only the unavoidable byte work of `ingest`.
//!
//! It decompresses, finds the records, encodes them as Kafka's version 2 records, compresses each
//! batch into an LZ4 frame and takes its CRC-32C. There is no network and no framework.

pub mod archive;
mod batches;
mod finder;
pub mod path;
mod rows;

use std::cell::Cell;
use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use memchr::memmem::FinderRev;

use self::batches::{Batches, NO_HEADERS};
use self::finder::Finder;
use crate::dataset::Dataset;
use crate::packing::{Codec, Layout};
use crate::sample::{Metric, Sample};
use crate::{cpu, store};

/// Small enough that a batch stays in the processor's cache from inflating to checksum.
const CHUNK_SIZE: usize = 256 << 10;

/// Runs the loop over objects that were first read into memory.
pub fn run(dataset: &Dataset, keyed: bool) -> Result<Sample> {
    let objects: Vec<_> = dataset.objects.iter().map(store::get).collect();
    timed(dataset.records(), || {
        let (mut batches, user) = (Batches::default(), FinderRev::new(r#""user":""#));
        for object in &objects {
            read(dataset.packing.parts(), object, |value| {
                batches.put(keyed.then(|| string_after(&user, value)).flatten(), value, NO_HEADERS);
            })?;
        }
        Ok(batches.finish())
    })
}

/// Measures a loop that gives the number of its records and the size of its output.
fn timed(expected_records: u64, work: impl FnOnce() -> Result<(u64, usize)>) -> Result<Sample> {
    // Linux brings a running thread's time up to date only every few milliseconds.
    let cpu_so_far = || {
        std::thread::sleep(Duration::from_micros(100));
        cpu::of_this_thread()
    };
    let (cpu_before, began) = (cpu_so_far()?, Instant::now());
    let (records, stored) = work()?;
    let (wall, cpu) = (began.elapsed(), cpu_so_far()? - cpu_before);
    ensure!(records == expected_records, "it lost records");
    Ok(Sample::default()
        .with(Metric::PerCpuSecond, records as f64 / cpu.as_secs_f64())
        .with(Metric::PerSecond, records as f64 / wall.as_secs_f64())
        .with(Metric::Stored, stored as f64))
}

fn read((layout, codec): (Layout, Codec), object: &Bytes, mut record: impl FnMut(&[u8])) -> Result<()> {
    match layout {
        Layout::Avro => rows::of_avro(object, record),
        Layout::Parquet => rows::of_parquet(object, record),
        _ => split(layout, codec.unpack(&object[..])?, &mut record),
    }
}

fn split(layout: Layout, mut decoder: impl Read, mut record: impl FnMut(&[u8])) -> Result<()> {
    thread_local!(static CHUNK: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let (mut finder, mut chunk, mut carried) = (Finder::new(layout), CHUNK.take(), 0);
    chunk.resize(CHUNK_SIZE, 0);
    loop {
        let mut length = decoder.read(&mut chunk[carried..][..(CHUNK_SIZE - carried) & !1])?;
        if length == 0 {
            CHUNK.set(chunk);
            return Ok(());
        }
        if layout == Layout::Utf16Csv {
            length += decoder.read(&mut chunk[carried + length..][..length % 2])?;
            length = narrow(&mut chunk[carried..][..length]);
        }
        let filled = carried + length;
        let consumed = finder.records(&chunk[..filled], &mut record);
        chunk.copy_within(consumed..filled, 0);
        carried = filled - consumed;
    }
}

/// Keeps the low byte of each UTF-16 unit, and gives their number.
fn narrow(text: &mut [u8]) -> usize {
    let narrowed = Vec::from_iter(text.as_chunks().0.iter().map(|unit| u16::from_le_bytes(*unit) as u8));
    text[..narrowed.len()].copy_from_slice(&narrowed);
    narrowed.len()
}

fn string_after<'a>(name: &FinderRev, record: &'a [u8]) -> Option<&'a [u8]> {
    let rest = &record[name.rfind(record)? + name.needle().len()..];
    Some(&rest[..memchr::memchr(b'"', rest)?])
}

#[cfg(test)]
mod tests {
    use sluicebox_harness::Tally;

    use super::*;

    #[test]
    fn it_finds_the_records_that_the_contenders_must_give_also_across_chunks() {
        use crate::packing::Packing::*;
        for packing in [Gzip, Zstd, Short, Long, Csv, CloudTrail, Xml, Avro, Parquet] {
            let count = if packing == Long { 12 } else { 6000 };
            let mut tally = Tally::new([count]).of(packing.delivered());
            read(packing.parts(), &packing.to_vec(0, count).into(), |record| tally.add(record)).unwrap();
            assert_eq!(tally.to_string(), "0 lost, 0 duplicated, 0 foreign", "{packing:?}");
        }
    }
}
