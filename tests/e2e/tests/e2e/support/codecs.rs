//! Encoders for the six codecs. Each call makes one member, frame or stream.

use std::io::Write;

pub use sluicebox_harness::logs::gzip;

pub type Encode = fn(&[u8]) -> Vec<u8>;

pub const ALL: [(&str, Encode); 6] =
    [("gzip", gzip), ("zstd", zstd), ("bzip2", bzip2), ("xz", xz), ("lz4", lz4), ("snappy", snappy)];

fn fed<W: Write>(mut encoder: W, plain: &[u8]) -> W {
    encoder.write_all(plain).unwrap();
    encoder
}

pub fn zstd(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

/// A frame whose reader needs a window of `1 << window_log` bytes.
pub fn zstd_with_window(plain: &[u8], window_log: u32) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(window_log).unwrap();
    fed(encoder, plain).finish().unwrap()
}

pub fn bzip2(plain: &[u8]) -> Vec<u8> {
    fed(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast()), plain).finish().unwrap()
}

pub fn xz(plain: &[u8]) -> Vec<u8> {
    xz_with_window(plain, 18)
}

/// A stream whose reader needs a dictionary of `1 << window_log` bytes.
pub fn xz_with_window(plain: &[u8], window_log: u32) -> Vec<u8> {
    use liblzma::stream::{Check, Filters, LzmaOptions, Stream};
    let mut options = LzmaOptions::new_preset(0).unwrap();
    options.dict_size(1 << window_log);
    let stream = Stream::new_stream_encoder(Filters::new().lzma2(&options), Check::Crc32).unwrap();
    fed(liblzma::write::XzEncoder::new_stream(Vec::new(), stream), plain).finish().unwrap()
}

pub fn lz4(plain: &[u8]) -> Vec<u8> {
    let (packed, outcome) = fed(lz4::EncoderBuilder::new().build(Vec::new()).unwrap(), plain).finish();
    outcome.unwrap();
    packed
}

pub fn snappy(plain: &[u8]) -> Vec<u8> {
    fed(snap::write::FrameEncoder::new(Vec::new()), plain).into_inner().unwrap()
}

/// Snappy in the framing of Java's `SnappyOutputStream`.
pub fn xerial_snappy(plain: &[u8]) -> Vec<u8> {
    let mut packed = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for chunk in plain.chunks(32 * 1024) {
        let block = snap::raw::Encoder::new().compress_vec(chunk).unwrap();
        packed.extend((block.len() as u32).to_be_bytes());
        packed.extend(block);
    }
    packed
}
