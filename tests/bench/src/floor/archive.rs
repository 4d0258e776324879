//! The floor of `archive`: it unpacks the broker's own batches, searches each value for the field,
//! compresses each folder's lines, and takes the checksum that an upload needs.

use std::hint::black_box;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use crc_fast::CrcAlgorithm;
use sirocco::Format;
use sirocco::deflate::{self, Flush, Level};

use super::CHUNK_SIZE;
use crate::archiving::{Backlog, VALUES, ValueFinder};
use crate::sample::Sample;
use crate::{segments, varint};

/// Where a batch's length ends, where its codec is named, and where its records begin.
const LENGTH_END: usize = 12;
const CODEC_AT: usize = 22;
const HEADER_SIZE: usize = 61;

/// What lines are compressed with.
#[derive(Clone, Copy)]
pub enum Codec {
    Zstd,
    Gzip,
}

impl Codec {
    /// What every contender is set to.
    pub fn level(self) -> u8 {
        match self {
            Self::Zstd => 1,
            Self::Gzip => 4,
        }
    }
}

/// Runs the loop over log files that were first read into memory.
pub fn run(backlog: &Backlog, codec: Codec) -> Result<Sample> {
    let logs: Vec<_> = segments::sizes(&backlog.topic).keys().map(std::fs::read).collect::<Result<_, _>>()?;
    super::timed(backlog.records(), || {
        let (finder, mut packer, mut records) = (ValueFinder::new(), Packer::new(codec)?, 0);
        let mut blocks = VALUES.map(|_| Vec::new());
        for log in &logs {
            for_each_value(log, |value| {
                let block = &mut blocks[finder.index(value).context("a record has no folder")?];
                block.extend_from_slice(value);
                block.push(b'\n');
                records += 1;
                if block.len() >= CHUNK_SIZE { packer.pack(block) } else { Ok(()) }
            })?;
            blocks.iter_mut().try_for_each(|block| packer.pack(block))?;
        }
        Ok((records, packer.stored))
    })
}

fn for_each_value(mut log: &[u8], mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut unpacked = Vec::new();
    while !log.is_empty() {
        let length = u32::from_be_bytes(log[LENGTH_END - 4..LENGTH_END].try_into()?) as usize;
        let batch = log.split_off(..LENGTH_END + length).context("a batch is cut off")?;
        let mut records = &batch[HEADER_SIZE..];
        if batch[CODEC_AT] & 7 != 0 {
            unpacked.clear();
            lz4::Decoder::new(records)?.read_to_end(&mut unpacked)?;
            records = &unpacked;
        }
        while !records.is_empty() {
            let mut after_attributes = &varint::take_bytes(&mut records)[1..];
            let _timestamp_and_offset = [(); 2].map(|()| varint::take(&mut after_attributes));
            let _key = varint::take_bytes(&mut after_attributes);
            visit(varint::take_bytes(&mut after_attributes))?;
        }
    }
    Ok(())
}

struct Packer {
    encoder: Encoder,
    room: Vec<u8>,
    stored: usize,
}

enum Encoder {
    Zstd(zstd::bulk::Compressor<'static>),
    Gzip(Box<deflate::Encoder>),
}

impl Packer {
    fn new(codec: Codec) -> Result<Self> {
        let level = codec.level();
        let encoder = match codec {
            Codec::Zstd => {
                let mut zstd = zstd::bulk::Compressor::new(level.into())?;
                // The small table that Sluicebox finds to suit these records.
                zstd.set_parameter(zstd::zstd_safe::CParameter::HashLog(11))?;
                Encoder::Zstd(zstd)
            }
            Codec::Gzip => Encoder::Gzip(deflate::Encoder::new(Format::Gzip, Level::new(level)).into()),
        };
        Ok(Self { encoder, room: vec![0; 2 * CHUNK_SIZE], stored: 0 })
    }

    fn pack(&mut self, block: &mut Vec<u8>) -> Result<()> {
        let room = &mut self.room[..];
        let length = match &mut self.encoder {
            Encoder::Zstd(zstd) => zstd.compress_to_buffer(block, room)?,
            Encoder::Gzip(gzip) => {
                gzip.reset();
                let progress = gzip.compress(block, room, Flush::Finish);
                ensure!(!progress.full, "a block grew");
                progress.output.len()
            }
        };
        black_box(crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, &self.room[..length]));
        self.stored += length;
        block.clear();
        Ok(())
    }
}
