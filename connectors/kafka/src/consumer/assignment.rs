//! One partition, for as long as it is ours.

use std::ops::Range;

use sluicebox_engine::Source;
use sluicebox_record::{Consumed, TopicPartition};

use crate::{ConsumeError, Start};

/// How a partition stops being ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revocation {
    /// The group waits, for a moment, until the [`Assignment`] has been dropped.
    Clean,
    /// Another member may have it already.
    Lost,
}

/// A partition that is ours. It is handed back when all clones, and their sources, have been dropped.
/// Calls that ask the cluster wait for as long as it is out of reach.
#[derive(Clone)]
pub struct Assignment;

impl Assignment {
    /// The partition.
    pub fn partition(&self) -> &TopicPartition {
        todo!()
    }

    /// The cluster's id.
    pub fn cluster_id(&self) -> &str {
        todo!()
    }

    /// The topic's id, which a recreated topic does not share. Empty before Kafka 2.8.
    pub fn topic_id(&self) -> &str {
        todo!()
    }

    /// From the log's first offset to its last stable one, when the partition was assigned.
    pub fn log(&self) -> Range<u64> {
        todo!()
    }

    /// The offset that `start` stands for.
    pub async fn resolve(&self, _start: &Start) -> Result<u64, ConsumeError> {
        todo!()
    }

    /// The offset that our own group has committed.
    pub async fn committed(&self) -> Option<u64> {
        todo!()
    }

    /// The committed records from `offset` on. It completes once the partition is
    /// [revoked](Self::revocation), and fails with a [`ConsumeError`]. A new run ends the one before.
    pub fn source(&self, _offset: u64) -> Source<Consumed> {
        todo!()
    }

    /// How the partition stopped being ours, if it has. `Clean` turns into `Lost` when its moment is over.
    pub fn revocation(&self) -> Option<Revocation> {
        todo!()
    }

    /// Waits for a [`revocation`](Self::revocation).
    pub async fn revoked(&self) -> Revocation {
        todo!()
    }

    /// Waits until the [`revocation`](Self::revocation) is `Lost`.
    pub async fn lost(&self) {
        todo!()
    }

    /// Has the group's offset set to `offset`, the next to read, soon and at the latest on leaving.
    pub fn commit(&self, _offset: u64) {
        todo!()
    }
}
