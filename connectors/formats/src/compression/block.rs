//! Blocks that are compressed each by itself and unpacked whole.

use std::io;

use compression_core::util::{PartialBuffer, WriteBuffer};
use sirocco::{Format, inflate};
use zstd::zstd_safe::DCtx;
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode;

use super::codec::Codec;
use super::decoders::{self, Progress};

/// A decoder of blocks. It keeps what is costly to set up.
pub(crate) enum Unpacker {
    /// With no header or checksum.
    Deflate(Box<inflate::Decoder>),
    /// With no framing.
    Snappy,
    Zstd(DCtx<'static>),
    Bzip2,
    Xz,
}

/// Why a block was not unpacked. After the first two, it is tried again from its start.
pub(crate) enum Unfinished {
    OutputFull,
    /// The decoder has to hold this many bytes of its own.
    NeedsMemory(usize),
    Damaged(String),
}

impl Unpacker {
    pub(crate) fn deflate() -> Self {
        Self::Deflate(Box::new(inflate::Decoder::new(Format::Deflate)))
    }

    pub(crate) fn zstd() -> Self {
        Self::Zstd(DCtx::create())
    }

    /// Gives the length written to `output`. The decoder holds no more than `memory` for it.
    pub(crate) fn unpack(
        &mut self,
        block: &[u8],
        output: &mut [u8],
        memory: usize,
    ) -> Result<usize, Unfinished> {
        match self {
            Self::Deflate(decoder) => {
                decoder.reset();
                // Python's writers leave part of a zlib checksum after the end.
                match decoder.decompress(block, output, true) {
                    Ok(progress) if progress.done => Ok(progress.output.len()),
                    Ok(_) | Err(inflate::Error::BufferFull) => Err(Unfinished::OutputFull),
                    Err(error) => Err(damaged(error)),
                }
            }
            Self::Snappy => match snap::raw::decompress_len(block).map_err(damaged)? {
                length if length / 32 > block.len() => Err(damaged("its length is impossible")),
                length if length > output.len() => Err(Unfinished::OutputFull),
                _ => snap::raw::Decoder::new().decompress(block, output).map_err(damaged),
            },
            // The output serves as the window, so none is allocated.
            Self::Zstd(context) => context.decompress(output, block).map_err(|code| {
                if code.wrapping_neg() == ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall as usize {
                    return Unfinished::OutputFull;
                }
                damaged(zstd::zstd_safe::get_error_name(code))
            }),
            Self::Bzip2 => members(Codec::Bzip2, block, output, memory),
            Self::Xz => members(Codec::Xz, block, output, memory),
        }
    }
}

fn members(codec: Codec, block: &[u8], output: &mut [u8], memory: usize) -> Result<usize, Unfinished> {
    let afford = |needed| if needed > memory { Err(Unfinished::NeedsMemory(needed)) } else { Ok(()) };
    afford(codec.memory(block))?;
    let (mut input, mut output) = (PartialBuffer::new(block), WriteBuffer::new_initialized(output));
    let mut decoder = decoders::new(codec)?;
    loop {
        let before = (input.written_len(), output.written_len());
        match decoder.decode(&mut input, &mut output)? {
            Progress::MemberEnded if input.unwritten().is_empty() => return Ok(output.written_len()),
            Progress::MemberEnded => decoder = decoders::new(codec)?,
            Progress::NeedsMemory(needed) => afford(needed)?,
            Progress::Unfinished if output.has_no_spare_space() => return Err(Unfinished::OutputFull),
            Progress::Unfinished if before != (input.written_len(), output.written_len()) => {}
            Progress::Unfinished => return Err(damaged("it is cut short")),
        }
    }
}

fn damaged(why: impl ToString) -> Unfinished {
    Unfinished::Damaged(why.to_string())
}

impl From<io::Error> for Unfinished {
    fn from(error: io::Error) -> Self {
        damaged(error)
    }
}
