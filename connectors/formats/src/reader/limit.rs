//! How large a record may be.

use sluicebox_record::{Account, Budget, Cause, MIB, Rejection};

const LONGEST_RECORD: usize = 1 << 30;

/// The smaller of what the destination accepts and what memory allows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    accepted: usize,
    bytes: usize,
    memory: usize,
}

impl Limit {
    pub(crate) fn new(max_size: usize, memory: &Account) -> Self {
        let accepted = max_size.min(LONGEST_RECORD);
        Self { accepted, bytes: accepted.min(memory.capacity() / 2), memory: memory.capacity() }
    }

    /// What memory alone allows, for input that is held but is not sent as it is.
    pub(crate) fn of_memory(self) -> Self {
        Self { accepted: LONGEST_RECORD, bytes: LONGEST_RECORD.min(self.memory / 2), ..self }
    }

    #[inline]
    pub(crate) fn bytes(self) -> usize {
        self.bytes
    }

    /// The most that an object's readers can hold together.
    pub(crate) fn memory(self) -> usize {
        self.memory
    }

    /// Refuses `bytes` as the stage would, for a reader that can go on with another part of its object.
    pub(crate) fn check_memory(self, bytes: usize, purpose: &str) -> Result<(), Rejection> {
        if bytes > self.memory { Err(lack_of_memory(bytes, purpose)) } else { Ok(()) }
    }

    /// The rejection of `what`, such as "a line", which has `size` bytes.
    pub(crate) fn exceeded(self, what: &str, size: u64) -> Rejection {
        let (cause, problem) = if size > self.accepted as u64 {
            let fix = "raise the topic's `max.message.bytes`, and `max_record_size` if it is set";
            (Cause::RecordTooLarge, format!("is above the limit of {}; {fix}", self.accepted))
        } else {
            (Cause::NeedsMemory, format!("does not fit in memory; {}", Budget::advice(2 * size as usize)))
        };
        Rejection { size: Some(size), ..Rejection::new(cause, format!("{what} of {size} bytes {problem}")) }
    }
}

pub(super) fn lack_of_memory(bytes: usize, purpose: &str) -> Rejection {
    let message = format!("{purpose} needs {} MiB; {}", bytes.div_ceil(MIB), Budget::advice(bytes));
    Rejection::new(Cause::NeedsMemory, message)
}
