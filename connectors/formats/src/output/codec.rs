//! Compressing blocks. No state lasts from one to the next, so a thread's files share one context.

use std::cell::RefCell;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use sirocco::Format;
use sirocco::deflate::{self, Flush, Level};
use sluicebox_record::MIB;
use zstd::zstd_safe::CParameter;

use super::{OutputCodec, OutputFormat, OutputSettings};
use crate::InvalidSetting;

/// The most that a thread keeps for its next block.
const KEPT_BUFFER: usize = 2 * MIB;

/// A codec at a level, which suit their format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Packer {
    pub(super) codec: OutputCodec,
    pub(super) level: i32,
    piece: Piece,
    is_near: bool,
}

/// What a block becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece {
    /// Part of a file that is compressed as a whole.
    OfStream,
    AvroBlock,
    ParquetPage,
}

impl Packer {
    pub(super) fn new(settings: &OutputSettings) -> Result<Self, InvalidSetting> {
        use OutputCodec::{Brotli, Bzip2, Deflate, Gzip, Lz4, None, Snappy, Xz, Zstd};
        let (default, others, piece): (_, &[_], _) = match settings.format {
            OutputFormat::Avro => (Snappy, &[None, Deflate, Zstd, Bzip2, Xz], Piece::AvroBlock),
            OutputFormat::Parquet => (Zstd, &[None, Snappy, Gzip, Lz4, Brotli], Piece::ParquetPage),
            _ => (None, &[Gzip, Zstd, Lz4, Snappy, Bzip2, Xz], Piece::OfStream),
        };
        let codec = match (settings.format, settings.codec.unwrap_or(default)) {
            (OutputFormat::Avro, Gzip) => Deflate,
            (_, codec) => codec,
        };
        if codec != default && !others.contains(&codec) {
            let known = Vec::from_iter([default].iter().chain(others).map(|&it| format!("`{}`", name(it))));
            let (codec, known) = (name(codec), known.join(", "));
            return Err(InvalidSetting(format!(
                "this format has no `{codec}`; set `compression` to one of {known}"
            )));
        }
        let level = match (levels(codec), settings.level) {
            (Some((_, range)), Some(level)) if range.contains(&level) => Ok(level),
            (Some((_, range)), Some(_)) => Err(format!("levels from {} to {}", range.start(), range.end())),
            (_, Some(_)) => Err("no levels".into()),
            (levels, _) => Ok(levels.map_or(0, |(default, _)| default)),
        };
        let wrong = |has| InvalidSetting(format!("`{}` has {has}; change `compression_level`", name(codec)));
        Ok(Self { codec, level: level.map_err(wrong)?, piece, is_near: false })
    }

    /// One that looks only for near matches, in a table that fits the processor's first cache.
    pub(super) fn near(self) -> Option<Self> {
        ((self.codec, self.level) == (OutputCodec::Zstd, 1)).then_some(Self { is_near: true, ..self })
    }

    /// The extension and media type of a file that it compresses as a whole.
    pub(super) fn wrapping(self) -> Option<(&'static str, &'static str)> {
        Some(match self.codec {
            _ if self.piece != Piece::OfStream => return None,
            OutputCodec::Gzip => (".gz", "application/gzip"),
            OutputCodec::Zstd => (".zst", "application/zstd"),
            OutputCodec::Lz4 => (".lz4", "application/x-lz4"),
            OutputCodec::Snappy => (".sz", "application/x-snappy-framed"),
            OutputCodec::Bzip2 => (".bz2", "application/x-bzip2"),
            OutputCodec::Xz => (".xz", "application/x-xz"),
            _ => return None,
        })
    }

    /// What its context takes for a block of this size.
    pub(super) fn memory(self, block: usize) -> usize {
        match self.codec {
            OutputCodec::None => 0,
            OutputCodec::Zstd if self.level > 3 => MIB + 20 * block.min(2 * MIB),
            OutputCodec::Bzip2 => 8 * MIB,
            OutputCodec::Xz => 15 * MIB,
            OutputCodec::Brotli => 4 * MIB + 4 * self.level as usize * block.min(MIB),
            _ => MIB,
        }
    }

    /// Shows `take` the compressed `block`.
    pub(super) fn pack<T>(self, block: &[u8], take: impl FnOnce(&[u8]) -> T) -> T {
        thread_local! {
            static CONTEXT: RefCell<Context> = RefCell::default();
        }
        CONTEXT.with_borrow_mut(|context| {
            let taken = take(context.pack(self, block).expect("compressing into memory cannot fail"));
            if context.buffer.capacity() > KEPT_BUFFER {
                *context = Context::default();
            }
            taken
        })
    }
}

fn name(codec: OutputCodec) -> String {
    format!("{codec:?}").to_lowercase()
}

/// The default, and all that there are.
fn levels(codec: OutputCodec) -> Option<(i32, RangeInclusive<i32>)> {
    match codec {
        OutputCodec::Gzip | OutputCodec::Deflate => Some((5, 0..=9)),
        OutputCodec::Zstd => Some((1, 1..=22)),
        OutputCodec::Bzip2 => Some((9, 1..=9)),
        OutputCodec::Xz => Some((3, 0..=9)),
        OutputCodec::Brotli => Some((3, 0..=11)),
        OutputCodec::None | OutputCodec::Snappy | OutputCodec::Lz4 => None,
    }
}

#[derive(Default)]
struct Context {
    buffer: Vec<u8>,
    deflate: Option<deflate::Encoder>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Context {
    fn pack<'a>(&'a mut self, packer: Packer, block: &'a [u8]) -> io::Result<&'a [u8]> {
        let (Packer { codec, level, piece, is_near }, buffer) = (packer, &mut self.buffer);
        let length = match codec {
            OutputCodec::None => return Ok(block),
            OutputCodec::Gzip | OutputCodec::Deflate => {
                let level = Level::new(level as u8);
                let format = if piece == Piece::ParquetPage { Format::Gzip } else { Format::Deflate };
                self.deflate.take_if(|encoder| (encoder.format(), encoder.level()) != (format, level));
                let encoder = self.deflate.get_or_insert_with(|| deflate::Encoder::new(format, level));
                encoder.reset();
                let room = room(buffer, deflate::compress_bound(format, block.len()) + 64);
                let progress = encoder.compress(
                    block,
                    room,
                    if piece == Piece::OfStream { Flush::Sync } else { Flush::Finish },
                );
                (!progress.full).then_some(progress.output.len()).ok_or(io::ErrorKind::WriteZero)?
            }
            OutputCodec::Zstd => {
                let compressor = self.zstd.get_or_insert_default();
                compressor.set_compression_level(level)?;
                // Zero leaves the choice to the level.
                compressor.set_parameter(CParameter::HashLog(if is_near { 11 } else { 0 }))?;
                compressor.set_parameter(CParameter::WindowLog(if is_near { 17 } else { 0 }))?;
                compressor.include_checksum(piece != Piece::ParquetPage)?;
                compressor
                    .compress_to_buffer(block, room(buffer, zstd::zstd_safe::compress_bound(block.len())))?
            }
            OutputCodec::Lz4 if piece == Piece::ParquetPage => {
                let room = room(buffer, lz4_flex::block::get_maximum_output_size(block.len()));
                lz4_flex::block::compress_into(block, room).map_err(io::Error::other)?
            }
            OutputCodec::Snappy if piece == Piece::ParquetPage => snap::raw::Encoder::new()
                .compress(block, room(buffer, snap::raw::max_compress_len(block.len())))?,
            OutputCodec::Snappy if piece == Piece::AvroBlock => {
                let room = room(buffer, snap::raw::max_compress_len(block.len()) + 4);
                let length = snap::raw::Encoder::new().compress(block, room)?;
                room[length..length + 4].copy_from_slice(&crc32fast::hash(block).to_be_bytes());
                length + 4
            }
            _ => {
                buffer.clear();
                member(codec, level as u32, block, buffer)?;
                buffer.len()
            }
        };
        Ok(&buffer[..length])
    }
}

fn room(buffer: &mut Vec<u8>, bytes: usize) -> &mut [u8] {
    buffer.reserve_exact(bytes.saturating_sub(buffer.len()));
    buffer.resize(bytes.max(buffer.len()), 0);
    buffer
}

/// A whole stream: a page, or of a codec whose readers go on with the next.
fn member(codec: OutputCodec, level: u32, block: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
    fn fed<W: Write>(mut encoder: W, block: &[u8]) -> io::Result<W> {
        encoder.write_all(block).map(|()| encoder)
    }
    match codec {
        OutputCodec::Snappy => fed(snap::write::FrameEncoder::new(output), block)?.flush(),
        OutputCodec::Brotli => {
            const WINDOW_BITS: u32 = 22;
            // Dropping it ends the stream.
            fed(brotli::CompressorWriter::new(output, 0, level, WINDOW_BITS), block).map(drop)
        }
        OutputCodec::Bzip2 => {
            fed(bzip2::write::BzEncoder::new(output, bzip2::Compression::new(level)), block)?.try_finish()
        }
        OutputCodec::Xz => {
            use liblzma::stream::{Check, Filters, LzmaOptions, Stream};
            // The presets' windows would take hundreds of megabytes, and no block could fill them.
            let mut options = LzmaOptions::new_preset(level)?;
            let stream =
                Stream::new_stream_encoder(Filters::new().lzma2(options.dict_size(1 << 20)), Check::Crc32)?;
            fed(liblzma::write::XzEncoder::new_stream(output, stream), block)?.try_finish()
        }
        _ => {
            use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};
            let frame = FrameInfo::new().block_size(BlockSize::Max256KB).content_checksum(true);
            Ok(fed(FrameEncoder::with_frame_info(frame, output), block)?.finish().map(drop)?)
        }
    }
}
