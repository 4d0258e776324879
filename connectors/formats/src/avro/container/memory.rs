//! What reading one container file holds.

use sluicebox_record::Decoded;

use crate::reader::Step;

/// A small file needs no reservation.
const FREE: usize = 96 << 10;

#[derive(Clone, Copy)]
pub(super) enum Part {
    Schema,
    Input,
    Decoder,
    Unpacked,
    Output,
}

/// The most that each part has needed.
#[derive(Default)]
pub(super) struct Memory([usize; 5]);

impl Memory {
    pub(super) fn of(&self, part: Part) -> usize {
        self.0[part as usize]
    }

    /// The step that has to come before `part` holds `bytes`, if any.
    #[inline]
    pub(super) fn grow(&mut self, part: Part, bytes: usize) -> Option<Step<Decoded>> {
        if bytes <= self.of(part) {
            return None;
        }
        // A little extra spares a reservation for each block that is slightly larger than the last.
        self.0[part as usize] = bytes.saturating_add(bytes.min(1 << 20) / 4);
        let total = self.0.iter().fold(0usize, |total, &part| total.saturating_add(part));
        (total > FREE).then_some(Step::NeedMemory(total, "reading an Avro file"))
    }
}
