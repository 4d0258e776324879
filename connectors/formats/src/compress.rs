//! Compression in both directions, for graphs of one's own, which have no memory budget.

use std::io;

use bytes::{Buf, Bytes};
use compression_codecs::lz4::params::EncoderParams;
use compression_codecs::zstd::params::CParameter;
use compression_codecs::{BzEncoder, EncodeV2, GzipEncoder, Lz4Encoder, ZstdEncoder};
use compression_core::Level;
use compression_core::util::{PartialBuffer, WriteBuffer};
use sluicebox_engine::Flow;
use sluicebox_record::{Cause, Rejection};

use crate::reader::{self, Input, Reader, Step};
use crate::{decompress, unlimited_memory};

/// The most that is packed, and that is emitted, at a time.
const CHUNK: usize = 64 << 10;

/// A format to compress into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Levels 0 to 9.
    Gzip,
    /// Levels up to 22.
    Zstd,
    /// Levels 1 to 9.
    Bzip2,
    /// The frame format. Levels 0 to 12.
    Lz4,
}

impl Compression {
    /// Packs the whole stream as one member, at the codec's usual level. Emits as the codec gives
    /// output, which may be long after the input, and completes after the trailer. If upstream
    /// fails there is no trailer, so that a reader sees that the data is cut short.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use sluicebox_formats::Compression;
    /// let packed = Source::single(bytes::Bytes::from("text")).via(Compression::Zstd.compress());
    /// assert_eq!(packed.via(Compression::decompress_any()).to_vec().await?.concat(), b"text");
    /// # Ok(()) }
    /// ```
    pub fn compress(self) -> Flow<Bytes, Bytes> {
        self.flow(Level::Default)
    }

    /// Like [`compress`](Self::compress), at the codec's level that is nearest to `level`.
    pub fn compress_at(self, level: i32) -> Flow<Bytes, Bytes> {
        self.flow(Level::Precise(level))
    }

    /// [`decompress`] with no budget: it allocates whatever window the data asks for, up to 2 GiB
    /// for zstd, so give data that is not trusted to `decompress` itself.
    pub fn decompress_any() -> Flow<Bytes, Bytes> {
        decompress(&unlimited_memory())
    }

    fn flow(self, level: Level) -> Flow<Bytes, Bytes> {
        let packer = move || Packer { encoder: Some(self.encoder(level)), buffer: vec![0; CHUNK] };
        reader::flow("compress", &unlimited_memory(), packer)
    }

    fn encoder(self, level: Level) -> Box<dyn EncodeV2> {
        match self {
            Self::Gzip => Box::new(GzipEncoder::new(level.into())),
            Self::Zstd => Box::new(ZstdEncoder::new(CParameter::quality(level))),
            Self::Bzip2 => Box::new(BzEncoder::new(level.into(), 0)),
            Self::Lz4 => Box::new(Lz4Encoder::new(EncoderParams::default().level(level))),
        }
    }
}

struct Packer {
    /// Absent once the trailer is written.
    encoder: Option<Box<dyn EncodeV2>>,
    buffer: Vec<u8>,
}

impl Packer {
    fn pack(&mut self, input: &mut Input) -> io::Result<Step<Bytes>> {
        let Some(encoder) = self.encoder.as_mut().filter(|_| !input.lacks(1)) else {
            return Ok(Step::NeedInput);
        };
        let mut output = WriteBuffer::new_initialized(&mut self.buffer);
        if !input.bytes.is_empty() {
            let mut bytes = PartialBuffer::new(&input.bytes[..input.bytes.len().min(CHUNK)]);
            encoder.encode(&mut bytes, &mut output)?;
            input.bytes.advance(bytes.written_len());
        } else if encoder.finish(&mut output)? {
            self.encoder = None;
        }
        Ok(match output.written() {
            [] if input.lacks(1) => Step::NeedInput,
            [] => Step::Yield,
            packed => Step::Emit(Bytes::copy_from_slice(packed)),
        })
    }
}

impl Reader for Packer {
    type Out = Bytes;

    fn step(&mut self, input: &mut Input) -> Result<Step<Bytes>, Rejection> {
        self.pack(input).map_err(|error| Rejection::new(Cause::Internal, format!("cannot compress: {error}")))
    }
}
