//! The element of a stream from a partition of a log.

use std::fmt;
use std::sync::Arc;

use crate::Decoded;

/// The header that says what a record of a changelog is: `insert`, `update-before`, `update-after` or `delete`.
pub const CHANGE_HEADER: &[u8] = b"sluicebox.change";
/// The header of a changelog's `delete` whose old row is no longer in the topic. Its value is then empty.
pub const LOST_ROW_HEADER: &[u8] = b"sluicebox.row-lost";

/// One partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    /// The topic's name.
    pub topic: Arc<str>,
    /// The partition's number.
    pub partition: i32,
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.topic, self.partition)
    }
}

/// A stretch of a partition. The `offset` of a record's [`Position`](crate::Position) is its offset in the log.
#[derive(Clone, Debug)]
pub struct Consumed {
    /// What it holds, in order. Filters, compaction and transaction markers may leave nothing.
    pub records: Vec<Decoded>,
    /// Where the next stretch starts.
    pub next_offset: u64,
}
