//! The fetching of one partition for one source.

use std::sync::Arc;
use std::time::Instant;

use sluicebox_record::TopicPartition;

use super::{End, Inbox};
use crate::consumer::native::{Key, Queue};

pub(super) struct Feed {
    pub(super) partition: TopicPartition,
    pub(super) inbox: Arc<Inbox>,
    /// The offset after those that have been copied.
    pub(super) next: u64,
    /// The offset at which the source completes.
    pub(super) end: u64,
    pub(super) fetching: bool,
    /// Why fetching last failed, and when to try again.
    pub(super) trouble: Option<(String, Instant)>,
    /// The bytes that it has had in this round of turns.
    pub(super) served: usize,
    /// Whether its turn is over.
    pub(super) resting: bool,
    /// Until when nobody waits for it to take its turn.
    pub(super) excused: Instant,
}

impl Feed {
    pub(super) fn new(partition: TopicPartition, inbox: Arc<Inbox>, next: u64, end: u64) -> Self {
        let excused = Instant::now();
        Self {
            partition,
            inbox,
            next,
            end,
            fetching: false,
            trouble: None,
            served: 0,
            resting: false,
            excused,
        }
    }

    /// Nothing that was taken of the partition may be left in `queue`.
    pub(super) fn start(&mut self, key: Key, queue: &Queue) {
        self.fetching = self.fetching || queue.start(key, self.next);
    }

    pub(super) fn stop(&mut self, key: Key, queue: &Queue) {
        if std::mem::take(&mut self.fetching) {
            queue.stop(key);
        }
    }

    pub(super) fn is_behind(&self, key: Key, queue: &Queue) -> bool {
        queue.high_watermark(key) > self.next
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.inbox.end(End::Abandoned);
    }
}
