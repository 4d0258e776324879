//! Kafka's record batches: encoded, compressed, checksummed and thrown away.

use std::hint::black_box;
use std::io::{self, Write};

use crc_fast::CrcAlgorithm;
use lz4::liblz4::BlockChecksum;
use lz4::{BlockMode, ContentChecksum, EncoderBuilder};

use super::CHUNK_SIZE;
use crate::rig::PARTITIONS;
use crate::varint;

pub const NO_HEADERS: &[u8] = &[0];

/// An open batch for each partition. Records without a key all go to the first.
#[derive(Default)]
pub struct Batches {
    open: [Batch; PARTITIONS as usize],
    frame: Vec<u8>,
    records: u64,
    stored: usize,
}

#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    records: usize,
}

impl Batches {
    #[inline]
    pub fn put(&mut self, key: Option<&[u8]>, value: &[u8], headers: &[u8]) {
        // Keys are random, so their last byte spreads them as the partitioner's hash would.
        let partition = key.and_then(<[u8]>::last).map_or(0, |byte| usize::from(*byte) % self.open.len());
        let batch = &mut self.open[partition];
        put_record(&mut batch.bytes, batch.records, key, value, headers);
        batch.records += 1;
        if batch.bytes.len() >= CHUNK_SIZE {
            self.seal(partition);
        }
    }

    /// The number of records, and the bytes that the broker would store.
    pub fn finish(mut self) -> (u64, usize) {
        (0..self.open.len()).for_each(|partition| self.seal(partition));
        (self.records, self.stored)
    }

    fn seal(&mut self, partition: usize) {
        let batch = &mut self.open[partition];
        compress(&batch.bytes, &mut self.frame).expect("write to memory");
        black_box(crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, &self.frame));
        self.stored += self.frame.len();
        self.records += std::mem::take(&mut batch.records) as u64;
        batch.bytes.clear();
    }
}

/// Compresses as Kafka's clients do: independent blocks of 64 KiB, without LZ4's checksums.
fn compress(batch: &[u8], frame: &mut Vec<u8>) -> io::Result<()> {
    frame.clear();
    let mut lz4 = EncoderBuilder::new()
        .block_mode(BlockMode::Independent)
        .block_checksum(BlockChecksum::NoBlockChecksum)
        .checksum(ContentChecksum::NoChecksum)
        .auto_flush(true)
        .build(frame)?;
    lz4.write_all(batch)?;
    lz4.finish().1
}

/// Appends a record that has the batch's timestamp. `headers` are encoded, with their count.
#[inline]
fn put_record(out: &mut Vec<u8>, offset_delta: usize, key: Option<&[u8]>, value: &[u8], headers: &[u8]) {
    const ATTRIBUTES_AND_TIMESTAMP_DELTA: [u8; 2] = [0, 0];
    const NULL_KEY: u8 = 1;
    let size = |bytes: &[u8]| varint::size(bytes.len()) + bytes.len();
    let fields = ATTRIBUTES_AND_TIMESTAMP_DELTA.len() + varint::size(offset_delta) + key.map_or(1, size);
    varint::put(out, fields + size(value) + headers.len());
    out.extend_from_slice(&ATTRIBUTES_AND_TIMESTAMP_DELTA);
    varint::put(out, offset_delta);
    match key {
        Some(key) => varint::put_bytes(out, key),
        None => out.push(NULL_KEY),
    }
    varint::put_bytes(out, value);
    out.extend_from_slice(headers);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_laid_out_as_kafka_specifies() {
        let (mut keyless, mut keyed) = (Vec::new(), Vec::new());
        put_record(&mut keyless, 64, None, b"hi", NO_HEADERS);
        put_record(&mut keyed, 0, Some(b"k"), b"hi", NO_HEADERS);
        assert_eq!(keyless, [18, 0, 0, 0x80, 1, 1, 4, b'h', b'i', 0]);
        assert_eq!(keyed, [18, 0, 0, 0, 2, b'k', 4, b'h', b'i', 0]);
    }
}
