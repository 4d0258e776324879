//! Small binary files that use much of their formats.

pub mod archives;
pub mod avro;
pub mod parquet;

use std::io::{Read, Write};

use anyhow::Result;
use flate2::Compression;

use crate::reading::LEAD_SIZE;

const TEXT: &[u8] = b"first line\nsecond line\nsecond line, second line\nlast";

fn drained(mut encoder: impl Read) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    encoder.read_to_end(&mut packed)?;
    Ok(packed)
}

fn gzip(plain: &[u8]) -> Result<Vec<u8>> {
    drained(flate2::GzBuilder::new().filename("name").extra(*b"BC\0\0").read(plain, Compression::fast()))
}

fn bzip2(plain: &[u8]) -> Result<Vec<u8>> {
    drained(bzip2::read::BzEncoder::new(plain, bzip2::Compression::fast()))
}

fn xz(plain: &[u8]) -> Result<Vec<u8>> {
    drained(liblzma::read::XzEncoder::new(plain, 0))
}

fn zstd(plain: &[u8]) -> Result<Vec<u8>> {
    Ok(zstd::bulk::compress(plain, 1)?)
}

/// Each codec and framing: alone, several times in a row, and inside gzip.
pub fn compressed() -> Result<Vec<Vec<u8>>> {
    let mut lz4 = lz4::EncoderBuilder::new().build(Vec::new())?;
    lz4.write_all(TEXT)?;
    let block = snap::raw::Encoder::new().compress_vec(TEXT)?;
    let length = |bytes: &[u8]| (bytes.len() as u32).to_be_bytes();
    let members = [
        gzip(TEXT)?,
        [b"\x50\x2A\x4D\x18\x01\0\0\0?", &zstd(TEXT)?[..]].concat(),
        bzip2(TEXT)?,
        xz(TEXT)?,
        lz4.finish().0,
        drained(snap::read::FrameEncoder::new(TEXT))?,
        [&b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01"[..], &length(&block), &block].concat(),
        [&length(TEXT)[..], &length(&block), &block].concat(),
    ];
    let variants = members
        .into_iter()
        .map(|member| Ok([gzip(&member)?, member.repeat(LEAD_SIZE / member.len() + 2), member]));
    Ok(variants.collect::<Result<Vec<_>>>()?.concat())
}
