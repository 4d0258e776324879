//! Consuming topics, partition by partition.

mod assignment;
mod subscription;

use sluicebox_engine::Source;
use sluicebox_record::{Health, Pool};

pub use assignment::{Assignment, Revocation};
pub use subscription::{InvalidStart, Start, Topics};

use crate::{Cluster, TopicError};

/// What to consume, and as whom.
#[derive(Clone, Debug)]
pub struct ConsumerOptions {
    /// The topics.
    pub topics: Topics,
    /// The consumer group.
    pub group: String,
}

/// Topics that can be consumed, in a group or up to their present end.
#[derive(Clone)]
pub struct Consumer;

impl Consumer {
    /// Checks that the named topics exist, waiting for as long as the cluster is out of reach. What
    /// has been fetched stays within `memory`, and outages are reported to `health`.
    pub async fn open(
        _cluster: &Cluster,
        _options: ConsumerOptions,
        _memory: &Pool,
        _health: &Health,
    ) -> Result<Self, TopicError> {
        todo!()
    }

    /// Joins the group, and emits each partition that it assigns. A drain completes this source and
    /// revokes them all, cleanly. The group is left once every [`Assignment`] has been dropped.
    pub fn assignments(&self) -> Source<Assignment> {
        todo!()
    }

    /// Every partition, in order, without joining the group. Their sources end at the present end of
    /// their [`log`](Assignment::log), and nothing is fetched for one until its source runs.
    pub async fn partitions(&self) -> Result<Vec<Assignment>, TopicError> {
        todo!()
    }

    /// Revokes every partition, cleanly, so that its sources complete.
    pub fn drain(&self) {
        todo!()
    }

    /// Waits until every [`Assignment`] has been dropped, offsets are committed and the group is left.
    pub async fn closed(&self) {
        todo!()
    }
}
