//! Files that are compressed as a whole.

use sluicebox_record::MIB;

use super::OutputCodec;
use super::codec::Packer;

const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];
/// Only blocks of this size are compared.
const LARGE_BLOCK: usize = MIB / 2;
/// The first blocks of each round are packed as usual. A round wastes at most one attempt.
const USUAL_BLOCKS: u8 = 2;
const ROUND: u8 = 32;

/// Gzip's blocks make one member, as some readers stop after that.
#[derive(Clone, Debug)]
pub(super) struct Stream {
    packer: Packer,
    /// The checksum and length so far, once there is a gzip header.
    gzip: Option<(crc32fast::Hasher, u32)>,
    shortcut: Shortcut,
}

impl Stream {
    pub(super) fn new(packer: Packer) -> Self {
        Self { packer, gzip: None, shortcut: Shortcut::default() }
    }

    pub(super) fn write(&mut self, block: &[u8], output: &mut Vec<u8>) {
        if self.packer.codec == OutputCodec::Gzip {
            let (checksum, length) = self.gzip.get_or_insert_with(|| {
                output.extend(GZIP_HEADER);
                Default::default()
            });
            checksum.update(block);
            *length = length.wrapping_add(block.len() as u32);
        }
        match self.packer.near().filter(|_| block.len() >= LARGE_BLOCK) {
            Some(near) => self.shortcut.pack(self.packer, near, block, output),
            None => self.packer.pack(block, |packed| output.extend_from_slice(packed)),
        }
    }

    pub(super) fn finish(self, output: &mut Vec<u8>) {
        if let Some((checksum, length)) = self.gzip {
            output.extend(LAST_DEFLATE_BLOCK);
            output.extend([checksum.finalize(), length].map(u32::to_le_bytes).as_flattened());
        }
    }
}

/// Among random ids, far matches come by chance and cost more than they save. Near ones alone are found
/// in a fifth less time, so they are kept for as long as they do as well as the usual search did.
///
/// Each file decides for itself, so that the same rows always become the same bytes.
#[derive(Clone, Debug, Default)]
struct Shortcut {
    place_in_round: u8,
    /// The stored size for each byte, until it has been missed in this round.
    to_match: Option<f32>,
}

impl Shortcut {
    fn pack(&mut self, usual: Packer, near: Packer, block: &[u8], output: &mut Vec<u8>) {
        let is_usual = self.place_in_round < USUAL_BLOCKS;
        self.place_in_round = (self.place_in_round + 1) % ROUND;
        let ratio = |packed: &[u8]| packed.len() as f32 / block.len() as f32;
        if let Some(limit) = self.to_match.filter(|_| !is_usual) {
            let kept =
                near.pack(block, |packed| (ratio(packed) <= limit).then(|| output.extend_from_slice(packed)));
            if kept.is_some() {
                return;
            }
        }
        usual.pack(block, |packed| {
            self.to_match = is_usual.then(|| ratio(packed));
            output.extend_from_slice(packed);
        });
    }
}
