//! The floor: one loop that does only the unavoidable byte work of `ingest`.
//!
//! It decompresses, finds the records, encodes them as Kafka's version 2 records, compresses each
//! batch into an LZ4 frame and takes its CRC-32C. There is no network and no framework.

pub mod archive;
mod batches;
mod finder;

use std::io::Read;
use std::time::Instant;

use anyhow::{Result, ensure};
use memchr::memmem::FinderRev;
use sirocco::{Format, inflate};

use self::batches::Batches;
use self::finder::Finder;
use crate::dataset::Dataset;
use crate::packing::Packing;
use crate::sample::{Metric, Sample};
use crate::{cpu, store};

/// Small enough that a batch stays in the processor's cache from inflating to checksum.
const CHUNK_SIZE: usize = 256 << 10;

/// Runs the loop over compressed text objects that were first read into memory.
pub fn run(dataset: &Dataset, keyed: bool) -> Result<Sample> {
    let objects: Vec<_> = dataset.objects.iter().map(store::get).collect();
    timed(dataset.records(), || {
        let (mut batches, user) = (Batches::default(), FinderRev::new(r#""user":""#));
        for object in &objects {
            read(dataset.packing, object, |value| {
                batches.put(keyed.then(|| string_after(&user, value)).flatten(), value);
            })?;
        }
        Ok(batches.finish())
    })
}

/// Measures a loop that gives the number of its records and the size of its output.
fn timed(expected_records: u64, work: impl FnOnce() -> Result<(u64, usize)>) -> Result<Sample> {
    let (began, cpu_before) = (Instant::now(), cpu::of_this_thread()?);
    let (records, stored) = work()?;
    let (wall, cpu) = (began.elapsed(), cpu::of_this_thread()? - cpu_before);
    ensure!(records == expected_records, "it lost records");
    Ok(Sample::default()
        .with(Metric::PerCpuSecond, records as f64 / cpu.as_secs_f64())
        .with(Metric::PerSecond, records as f64 / wall.as_secs_f64())
        .with(Metric::Stored, stored as f64))
}

fn read(packing: Packing, object: &[u8], mut record: impl FnMut(&[u8])) -> Result<()> {
    let mut decoder: Box<dyn Read> = match packing {
        Packing::Zstd => Box::new(zstd::Decoder::with_buffer(object)?),
        _ => Box::new(inflate::Reader::new(Format::Gzip, object)),
    };
    let (mut finder, mut chunk, mut carried) = (Finder::new(packing), vec![0; CHUNK_SIZE], 0);
    loop {
        let filled = match decoder.read(&mut chunk[carried..])? {
            0 => return Ok(()),
            read => carried + read,
        };
        let consumed = finder.records(&chunk[..filled], &mut record);
        chunk.copy_within(consumed..filled, 0);
        carried = filled - consumed;
    }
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
        use Packing::*;
        for packing in [Gzip, Zstd, Short, Long, Csv, CloudTrail, Xml] {
            let count = if packing == Long { 12 } else { 6000 };
            let mut tally = Tally::new([count]).of(packing.delivered());
            read(packing, &packing.to_vec(0, count), |record| tally.add(record)).unwrap();
            assert_eq!(tally.to_string(), "0 lost, 0 duplicated, 0 foreign", "{packing:?}");
        }
    }
}
