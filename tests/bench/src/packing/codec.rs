//! What an object is wrapped in: each codec as its usual tool writes it, and the archives.

use std::io::{self, BufRead, Read, Write};

use anyhow::Result;
use crc_fast::CrcAlgorithm;
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter};
use sirocco::{Format, inflate};

/// An object's bytes are written to this.
pub type Out<'a> = &'a mut (dyn Write + Send);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Plain,
    Gzip,
    Zstd,
    Bzip2,
    /// At level 1, as the usual one takes a minute for a hundred megabytes.
    Xz,
    Lz4,
    Snappy,
    /// One deflated member.
    Zip,
    /// One member, and gzip around it.
    Tar,
}

impl Codec {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
            Self::Bzip2 => ".bz2",
            Self::Xz => ".xz",
            Self::Lz4 => ".lz4",
            Self::Snappy => ".sz",
            Self::Zip => ".zip",
            Self::Tar => ".tar.gz",
        }
    }

    /// Wraps what `write` writes. In an archive, its name ends in `suffix`.
    pub fn pack(self, suffix: &str, out: Out, write: impl FnOnce(Out) -> Result<()>) -> Result<()> {
        fn fed<W: Write + Send>(mut encoder: W, write: impl FnOnce(Out) -> Result<()>) -> Result<W> {
            write(&mut encoder).map(|()| encoder)
        }
        let member = format!("events.{suffix}");
        match self {
            Self::Plain => write(out)?,
            Self::Gzip => _ = fed(GzEncoder::new(out, Compression::new(6)), write)?.finish()?,
            Self::Zstd => _ = fed(zstd::Encoder::new(out, 3)?, write)?.finish()?,
            Self::Bzip2 => {
                _ = fed(bzip2::write::BzEncoder::new(out, bzip2::Compression::best()), write)?.finish()?
            }
            Self::Xz => _ = fed(liblzma::write::XzEncoder::new(out, 1), write)?.finish()?,
            Self::Lz4 => fed(lz4::EncoderBuilder::new().build(out)?, write)?.finish().1?,
            Self::Snappy => fed(snap::write::FrameEncoder::new(out), write)?.flush()?,
            Self::Zip => zip(&member, &fed(Vec::new(), write)?, out)?,
            Self::Tar => tar(&member, &fed(Vec::new(), write)?, out)?,
        }
        Ok(())
    }

    /// The bytes inside, by the shortest way. It reads only what [`pack`](Self::pack) writes.
    pub fn unpack<'a>(self, mut packed: impl BufRead + 'a) -> Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Plain => Box::new(packed),
            Self::Gzip => Box::new(inflate::Reader::new(Format::Gzip, packed)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?),
            Self::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(packed)),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new(packed)),
            Self::Lz4 => Box::new(lz4::Decoder::new(packed)?),
            Self::Snappy => Box::new(snap::read::FrameDecoder::new(packed)),
            Self::Zip => {
                let mut header = [0; 30];
                packed.read_exact(&mut header)?;
                let [.., a, b, c, d] = header;
                let name_and_extra = u16::from_le_bytes([a, b]) + u16::from_le_bytes([c, d]);
                io::copy(&mut packed.by_ref().take(name_and_extra.into()), &mut io::sink())?;
                Box::new(inflate::Reader::new(Format::Deflate, packed))
            }
            Self::Tar => {
                let (mut archive, mut header) =
                    (inflate::Reader::new(Format::Gzip, packed), tar::Header::new_gnu());
                archive.read_exact(header.as_mut_bytes())?;
                Box::new(archive.take(header.size()?))
            }
        })
    }
}

fn zip(name: &str, member: &[u8], out: Out) -> Result<()> {
    let mut archive = ZipArchiveWriter::new(out);
    let (entry, _) = archive.new_file(name).compression_method(CompressionMethod::from(8)).start()?;
    let mut deflate = DeflateEncoder::new(entry, Compression::new(6));
    deflate.write_all(member)?;
    let checksum = crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, member) as u32;
    deflate.finish()?.finish(DataDescriptorOutput::new(checksum, member.len() as u64))?;
    archive.finish()?;
    Ok(())
}

fn tar(name: &str, member: &[u8], out: Out) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::new(6)));
    let mut header = tar::Header::new_gnu();
    header.set_size(member.len() as u64);
    header.set_mode(0o644);
    archive.append_data(&mut header, name, member)?;
    archive.into_inner()?.finish()?;
    Ok(())
}
