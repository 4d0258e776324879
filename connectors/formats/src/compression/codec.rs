//! What a member's header says: its codec, and the memory that decoding it takes.

use sluicebox_record::MIB;

use super::snappy::Framing;
use super::{gzip, raw_snappy};

/// Enough for every decision here.
pub(super) const HEADER: usize = 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Codec {
    Gzip,
    /// Without a header, as in a zip archive. It cannot be recognised.
    Deflate,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
    Snappy(Framing),
    /// Hadoop's framing, around snappy or lz4.
    Hadoop,
    /// One block with no framing, and its unpacked length.
    RawSnappy(usize),
    /// A frame of metadata in a zstd or lz4 stream, with its whole length.
    Skippable(u64),
}

impl Codec {
    pub(super) fn recognise(head: &[u8]) -> Option<Self> {
        Some(match *head {
            [0x1F, 0x8B, 8, ..] | [0x1F, 0x8B] => Self::Gzip,
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Self::Zstd,
            // Text can start with "BZh", so the mark of a block or of the end must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, 0x53, 0x59, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, 0x45, 0x38, 0x50, 0x90, ..] => Self::Bzip2,
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            [0x04, 0x22, 0x4D, 0x18, ..] => Self::Lz4,
            [0x50..=0x5F, 0x2A, 0x4D, 0x18, a, b, c, d, ..] => {
                Self::Skippable(8 + u64::from(u32::from_le_bytes([a, b, c, d])))
            }
            _ => Self::Snappy(Framing::recognise(head)?),
        })
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
            Self::Zstd | Self::Skippable(_) => "zstd",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Lz4 => "lz4",
            Self::Hadoop => "Hadoop snappy or lz4",
            Self::Snappy(_) | Self::RawSnappy(_) => "snappy",
        }
    }

    /// What the decoder holds from the start. xz and snappy ask for more as they go.
    pub(super) fn memory(self, head: &[u8]) -> usize {
        match self {
            Self::Gzip | Self::Deflate => gzip::WINDOW + (64 << 10),
            Self::Xz | Self::Snappy(_) | Self::Hadoop | Self::Skippable(_) => 64 << 10,
            Self::Zstd => zstd_window(head).unwrap_or(0).saturating_add(MIB / 2),
            Self::Bzip2 => 4 * MIB,
            Self::RawSnappy(length) => raw_snappy::memory(length),
            // One block in and one out, of 64 KiB to 4 MiB.
            Self::Lz4 => (2 << (8 + 2 * head.get(5).map_or(0, |descriptor| descriptor >> 4 & 7))) + MIB / 4,
        }
    }
}

/// The window of a zstd frame (RFC 8878, 3.1.1.1), which need not exceed its content.
fn zstd_window(head: &[u8]) -> Option<usize> {
    let content = zstd::zstd_safe::get_frame_content_size(head).ok()?;
    let single_segment = head.get(4)? & 0x20 != 0;
    let window = head.get(5).filter(|_| !single_segment).map(|descriptor| {
        let base = 1u64 << (10 + (descriptor >> 3));
        base + base / 8 * u64::from(descriptor & 7)
    });
    window.into_iter().chain(content).min().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX))
}
