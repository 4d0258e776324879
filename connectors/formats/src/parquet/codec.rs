//! Decompressing a page into a buffer of the size that its header states, and never beyond.

use std::io::Read;

use sirocco::{Format, inflate};
use sluicebox_record::MIB;

use super::unsupported;
use crate::reader::Stop;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    None,
    Snappy,
    Gzip,
    Brotli,
    /// Writers have meant three things by it.
    OldLz4,
    Zstd,
    Lz4,
}

impl Codec {
    pub(super) fn numbered(number: i64) -> Result<Self, Stop> {
        Ok(match number {
            0 => Self::None,
            1 => Self::Snappy,
            2 => Self::Gzip,
            4 => Self::Brotli,
            5 => Self::OldLz4,
            6 => Self::Zstd,
            7 => Self::Lz4,
            _ => {
                return Err(unsupported(
                    "a column's codec is LZO or unknown; write the file with zstd or snappy",
                ));
            }
        })
    }

    /// What its decoder may hold.
    pub(super) fn memory(self) -> usize {
        match self {
            Self::None | Self::Snappy | Self::Lz4 => 0,
            Self::Gzip | Self::Zstd => MIB / 4,
            Self::OldLz4 => 9 * MIB,
            Self::Brotli => 17 * MIB,
        }
    }
}

/// Keeps the one decoder that is costly to start.
#[derive(Default)]
pub(super) struct Unpacker {
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Unpacker {
    /// Fills `output`, unless `packed` is damaged or of another size.
    pub(super) fn unpack(&mut self, codec: Codec, packed: &[u8], output: &mut [u8]) -> Option<()> {
        let size = match codec {
            _ if output.is_empty() => 0,
            Codec::None => {
                output.get_mut(..packed.len())?.copy_from_slice(packed);
                packed.len()
            }
            Codec::Snappy => snap::raw::Decoder::new().decompress(packed, output).ok()?,
            Codec::Gzip => gzip(packed, output)?,
            Codec::Brotli => brotli(packed, output)?,
            Codec::Zstd => self.zstd.get_or_insert_default().decompress_to_buffer(packed, output).ok()?,
            Codec::Lz4 => lz4(packed, output)?,
            Codec::OldLz4 => hadoop_lz4(packed, output)
                .or_else(|| lz4(packed, output))
                .or_else(|| read_all(lz4_flex::frame::FrameDecoder::new(packed), output))?,
        };
        (size == output.len()).then_some(())
    }
}

fn gzip(mut packed: &[u8], output: &mut [u8]) -> Option<usize> {
    let mut size = 0;
    while size < output.len() {
        let mut decoder = inflate::Decoder::new(Format::Gzip);
        decoder.decompress(packed, &mut output[size..], true).ok()?.done.then_some(())?;
        packed = packed.get(decoder.total_in() as usize..)?;
        size += decoder.total_out() as usize;
    }
    Some(size)
}

fn brotli(packed: &[u8], output: &mut [u8]) -> Option<usize> {
    // This start, which the standard forbids, would let the library take a window of 1 GiB.
    const LARGE_WINDOW: u8 = 0x11;
    packed.first().filter(|&&first| first & 0x7F != LARGE_WINDOW)?;
    read_all(brotli::Decompressor::new(packed, 32 << 10), output)
}

fn lz4(packed: &[u8], output: &mut [u8]) -> Option<usize> {
    lz4_flex::block::decompress_into(packed, output).ok()
}

/// Blocks that start with their size, each of parts that start with their packed size.
fn hadoop_lz4(mut packed: &[u8], output: &mut [u8]) -> Option<usize> {
    fn length(bytes: &mut &[u8]) -> Option<usize> {
        Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
    }
    let mut size = 0;
    while !packed.is_empty() {
        let end = size + length(&mut packed)?;
        while size < end {
            let part = length(&mut packed)?;
            size += lz4(packed.split_off(..part)?, output.get_mut(size..end)?)?;
        }
    }
    (size == output.len()).then_some(size)
}

fn read_all(mut decoder: impl Read, output: &mut [u8]) -> Option<usize> {
    decoder.read_exact(output).ok()?;
    (decoder.read(&mut [0]).ok()? == 0).then_some(output.len())
}
