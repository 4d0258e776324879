//! The codec libraries behind one interface.

use std::io;

use compression_codecs::zstd::params::DParameter;
use compression_codecs::{BzDecoder, DecodeV2, Lz4Decoder, ZstdDecoder};
use compression_core::util::{PartialBuffer, WriteBuffer};
use liblzma::stream as xz;
use sluicebox_record::MIB;

use super::codec::Codec;
use super::gzip::Gzip;
use super::raw_snappy::RawSnappy;
use super::snappy::Snappy;

/// Decodes one member. A call that moves no byte means that it needs more input.
pub(super) trait Decoder {
    /// Advances both buffers by what it used, on failure too.
    fn decode(
        &mut self,
        input: &mut PartialBuffer<&[u8]>,
        output: &mut WriteBuffer<'_>,
    ) -> io::Result<Progress>;

    /// Whether the input may end here, for formats with no end mark.
    fn may_end(&self) -> bool {
        false
    }

    /// The input of the next call is all that is left.
    fn expect_no_more(&mut self) {}

    /// Makes it ready for another member, and says whether it could.
    fn restart(&mut self) -> bool {
        false
    }
}

pub(super) enum Progress {
    Unfinished,
    MemberEnded,
    /// The next call will hold this many bytes.
    NeedsMemory(usize),
}

impl Progress {
    pub(super) fn ended_if(ended: bool) -> Self {
        if ended { Self::MemberEnded } else { Self::Unfinished }
    }
}

pub(super) fn new(codec: Codec) -> io::Result<Box<dyn Decoder>> {
    Ok(match codec {
        Codec::Gzip => Box::new(Gzip::new(sirocco::Format::Gzip)),
        Codec::Deflate => Box::new(Gzip::new(sirocco::Format::Deflate)),
        // The budget has approved the window already.
        Codec::Zstd => Box::new(Streaming(ZstdDecoder::new_with_params(&[DParameter::window_log_max(31)]))),
        Codec::Bzip2 => Box::new(Streaming(BzDecoder::new())),
        Codec::Lz4 => Box::new(Streaming(Lz4Decoder::new())),
        Codec::Xz => Box::new(Xz { stream: xz::Stream::new_stream_decoder(1, 0)?, dictionary: 0 }),
        Codec::Snappy(framing) => Box::new(Snappy::new(framing)),
        Codec::Hadoop => Box::new(Snappy::or_lz4()),
        Codec::RawSnappy(length) => Box::new(RawSnappy::new(length)),
        Codec::Skippable(length) => Box::new(Skip(length)),
    })
}

struct Streaming<D>(D);

impl<D: DecodeV2> Decoder for Streaming<D> {
    fn decode(
        &mut self,
        input: &mut PartialBuffer<&[u8]>,
        output: &mut WriteBuffer<'_>,
    ) -> io::Result<Progress> {
        self.0.decode(input, output).map(Progress::ended_if)
    }

    fn restart(&mut self) -> bool {
        self.0.reinit().is_ok()
    }
}

/// Each xz block names its own dictionary, so the limit is raised whenever liblzma meets it.
struct Xz {
    stream: xz::Stream,
    dictionary: usize,
}

impl Decoder for Xz {
    fn decode(
        &mut self,
        input: &mut PartialBuffer<&[u8]>,
        output: &mut WriteBuffer<'_>,
    ) -> io::Result<Progress> {
        let (read, written) = (self.stream.total_in(), self.stream.total_out());
        let status = self.stream.process(input.unwritten(), output.initialize_unwritten(), xz::Action::Run);
        input.advance((self.stream.total_in() - read) as usize);
        output.advance((self.stream.total_out() - written) as usize);
        if status != Err(xz::Error::MemLimit) {
            return Ok(Progress::ended_if(status? == xz::Status::StreamEnd));
        }
        // liblzma refuses a limit below what the block needs.
        loop {
            self.dictionary = self.dictionary.saturating_mul(2).max(MIB);
            let limit = self.dictionary.saturating_add(MIB / 4);
            if self.stream.set_memlimit(limit as u64).is_ok() || limit == usize::MAX {
                return Ok(Progress::NeedsMemory(limit));
            }
        }
    }
}

struct Skip(u64);

impl Decoder for Skip {
    fn decode(&mut self, input: &mut PartialBuffer<&[u8]>, _: &mut WriteBuffer<'_>) -> io::Result<Progress> {
        let skipped = self.0.min(input.unwritten().len() as u64);
        input.advance(skipped as usize);
        self.0 -= skipped;
        Ok(Progress::ended_if(self.0 == 0))
    }
}
