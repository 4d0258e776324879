//! How the process's memory is divided.

use crate::Pool;

/// One mebibyte.
pub const MIB: usize = 1 << 20;

/// The process's memory, as pools. Work reserves from them in the order of the fields, so whoever
/// holds from a later pool can always finish and nothing deadlocks.
#[derive(Clone, Debug)]
pub struct Budget {
    /// Connections and bytes on their way in. It decides how many objects are open at once.
    pub downloads: Pool,
    /// Decoder windows, unfinished records and ranges fetched ahead.
    pub decoding: Pool,
    /// Records that the destination has not acknowledged yet.
    pub output: Pool,
    /// The same for dead letters, which may be waiting to free `output`.
    pub dead_letters: Pool,
}

impl Budget {
    /// The least memory that leaves room for work.
    pub const MINIMUM: usize = 64 * MIB;

    /// Divides `memory` bytes, at least [`MINIMUM`](Self::MINIMUM).
    pub fn new(memory: usize) -> Self {
        let memory = memory.max(Self::MINIMUM);
        let decoding = decoding_share(memory);
        let part = (for_data(memory) - decoding) / 21;
        Self {
            downloads: Pool::new(11 * part),
            decoding: Pool::new(decoding),
            output: Pool::new(9 * part),
            dead_letters: Pool::new(part),
        }
    }

    /// Tells the user which `memory` setting would let one object hold `bytes` while decoding.
    pub fn advice(bytes: usize) -> String {
        let mut settings = std::iter::successors(Some(Self::MINIMUM), |memory| memory.checked_mul(2));
        let enough = settings.find(|&memory| decoding_share(memory) >= bytes).unwrap_or(usize::MAX);
        format!("set `memory = \"{}MiB\"` or more", enough / MIB)
    }
}

/// What is left after code, stacks, clients and the allocator's slack.
fn for_data(memory: usize) -> usize {
    memory - (32 * MIB + memory / 32).max(42 * MIB)
}

/// Room for a window of half the memory, with its decoder's buffers.
fn decoding_share(memory: usize) -> usize {
    (memory / 2 + 4 * MIB).min(for_data(memory) / 8 * 5)
}
