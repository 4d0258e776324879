//! The floor: one loop that does only the unavoidable byte work of `ingest`.
//!
//! It inflates, splits lines, encodes them as Kafka's version 2 records, compresses each batch
//! into an LZ4 frame and takes its CRC-32C. There is no network and no framework.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use crc_fast::CrcAlgorithm;
use lz4::liblz4::BlockChecksum;
use lz4::{BlockMode, ContentChecksum, EncoderBuilder};
use sirocco::Format;
use sirocco::inflate::Reader;

use crate::cpu;
use crate::dataset::Dataset;
use crate::sample::{Metric, Sample};
use crate::store;

/// Small enough that a batch stays in the processor's cache from inflating to checksum.
const CHUNK_SIZE: usize = 256 << 10;

/// Runs the loop over gzip objects that were first read into memory.
pub fn run(dataset: &Dataset) -> Result<Sample> {
    let objects: Vec<_> = dataset.objects.iter().map(store::get).collect();
    let (began, cpu_before) = (Instant::now(), cpu::of_this_thread()?);
    let mut encoder = Encoder::default();
    for object in &objects {
        encoder.object(object)?;
    }
    let (wall, cpu) = (began.elapsed(), cpu::of_this_thread()? - cpu_before);
    ensure!(encoder.records == dataset.records(), "it lost records");
    let records = encoder.records as f64;
    Ok(Sample::default()
        .with(Metric::PerCpuSecond, records / cpu.as_secs_f64())
        .with(Metric::PerSecond, records / wall.as_secs_f64())
        .with(Metric::Stored, encoder.output_bytes as f64))
}

#[derive(Default)]
struct Encoder {
    batch: Vec<u8>,
    frame: Vec<u8>,
    records: u64,
    output_bytes: usize,
}

impl Encoder {
    fn object(&mut self, gzip: &[u8]) -> io::Result<()> {
        let mut decoder = Reader::new(Format::Gzip, gzip);
        let mut chunk = vec![0; CHUNK_SIZE];
        let mut carried = 0;
        loop {
            let filled = match decoder.read(&mut chunk[carried..])? {
                0 => return Ok(()),
                read => carried + read,
            };
            let consumed = self.encode_lines(&chunk[..filled]);
            self.seal_batch()?;
            chunk.copy_within(consumed..filled, 0);
            carried = filled - consumed;
        }
    }

    /// Makes a batch of the whole lines, and gives the number of bytes that they took.
    fn encode_lines(&mut self, chunk: &[u8]) -> usize {
        self.batch.clear();
        let mut start = 0;
        for (offset_delta, end) in memchr::memchr_iter(b'\n', chunk).enumerate() {
            put_record(&mut self.batch, offset_delta, &chunk[start..end]);
            self.records += 1;
            start = end + 1;
        }
        start
    }

    /// Compresses as Kafka's clients do: independent blocks of 64 KiB, without LZ4's checksums.
    fn seal_batch(&mut self) -> io::Result<()> {
        self.frame.clear();
        let mut lz4 = EncoderBuilder::new()
            .block_mode(BlockMode::Independent)
            .block_checksum(BlockChecksum::NoBlockChecksum)
            .checksum(ContentChecksum::NoChecksum)
            .auto_flush(true)
            .build(&mut self.frame)?;
        lz4.write_all(&self.batch)?;
        lz4.finish().1?;
        black_box(crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, &self.frame));
        self.output_bytes += self.frame.len();
        Ok(())
    }
}

/// Appends a record that has no key, no headers and the batch's timestamp.
fn put_record(out: &mut Vec<u8>, offset_delta: usize, value: &[u8]) {
    const ATTRIBUTES_AND_TIMESTAMP_DELTA: [u8; 2] = [0, 0];
    const NULL_KEY: u8 = 1;
    const NO_HEADERS: u8 = 0;
    const FIXED_BYTES: usize = 4;
    let varints = varint_size(offset_delta) + varint_size(value.len());
    put_varint(out, FIXED_BYTES + varints + value.len());
    out.extend_from_slice(&ATTRIBUTES_AND_TIMESTAMP_DELTA);
    put_varint(out, offset_delta);
    out.push(NULL_KEY);
    put_varint(out, value.len());
    out.extend_from_slice(value);
    out.push(NO_HEADERS);
}

/// Kafka's varints are zigzag-encoded, which doubles a number that is not negative.
fn put_varint(out: &mut Vec<u8>, number: usize) {
    let mut rest = number << 1;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

fn varint_size(number: usize) -> usize {
    (number << 1 | 1).ilog2() as usize / 7 + 1
}

#[cfg(test)]
mod tests {
    use sluicebox_harness::logs;

    use super::*;

    #[test]
    fn a_record_is_laid_out_as_kafka_specifies() {
        let mut record = Vec::new();
        put_record(&mut record, 64, b"hi");
        assert_eq!(record, [18, 0, 0, 0x80, 1, 1, 4, b'h', b'i', 0]);
    }

    #[test]
    fn lines_that_straddle_chunks_are_counted_once() {
        let mut encoder = Encoder::default();
        encoder.object(&logs::gzip(&logs::lines(0, 5000))).unwrap();
        assert_eq!(encoder.records, 5000);
    }
}
