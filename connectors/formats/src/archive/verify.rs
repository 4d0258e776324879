//! Checking a zip member's unpacked bytes against its size and checksum.

use std::mem;

use bytes::Bytes;
use sluicebox_record::{Cause, MIB, Rejection};

use crate::reader::{Input, Reader, Step};

/// A member up to this size is held until it is known to be sound.
const WORTH_HOLDING: u64 = 4 * MIB as u64;
/// And up to this size that needs no reservation.
const FREE: u64 = 32 << 10;

/// Passes bytes on, and fails instead of ending if they were wrong.
pub(super) struct Verify {
    left: u64,
    expected: u32,
    hasher: crc32fast::Hasher,
    held: Option<Vec<u8>>,
    declared: bool,
}

impl Verify {
    pub(super) fn new(size: u64, checksum: u32) -> Self {
        let held = (size <= WORTH_HOLDING).then(Vec::new);
        let declared = size <= FREE || held.is_none();
        Self { left: size, expected: checksum, hasher: crc32fast::Hasher::new(), held, declared }
    }
}

impl Reader for Verify {
    type Out = Bytes;

    fn step(&mut self, input: &mut Input) -> Result<Step<Bytes>, Rejection> {
        let wrong =
            |what| Rejection::new(Cause::Corrupt, format!("the zip member does not match its {what}"));
        if !mem::replace(&mut self.declared, true) {
            return Ok(Step::NeedMemory(self.left as usize, "a zip member"));
        }
        let piece = input.bytes.split_to(self.left.min(input.bytes.len() as u64) as usize);
        self.hasher.update(&piece);
        if let Some(held) = &mut self.held {
            held.reserve_exact(self.left as usize);
            held.extend_from_slice(&piece);
        }
        self.left -= piece.len() as u64;
        if self.held.is_none() && !piece.is_empty() {
            Ok(Step::Emit(piece))
        } else if !input.bytes.is_empty() || (input.ended && self.left > 0) {
            Err(wrong("size"))
        } else if !input.ended {
            Ok(Step::NeedInput)
        } else if self.hasher.clone().finalize() != self.expected {
            Err(wrong("checksum"))
        } else {
            Ok(self.held.take().map_or(Step::NeedInput, |held| Step::Emit(held.into())))
        }
    }
}
