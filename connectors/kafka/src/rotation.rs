//! Which partition gets the next batch of records without keys, and how soon.

use std::time::{Duration, Instant};

/// A partition keeps its turn for this many bytes or this long, so that requests are large under
/// load and a trickle still spreads.
const TURN_BYTES: usize = 4 << 20;
const TURN_TIME: Duration = Duration::from_millis(50);
const IDLE: Duration = Duration::from_millis(20);

pub(crate) struct Rotation {
    /// Those that had a leader when last seen. Never empty.
    partitions: Vec<i32>,
    turn: usize,
    bytes: usize,
    since: Instant,
    last_batch: Option<Instant>,
}

impl Rotation {
    pub(crate) fn new(partitions: Vec<i32>) -> Self {
        // Workers that start together should not all start on one partition.
        Self { partitions, turn: fastrand::u16(..).into(), bytes: 0, since: Instant::now(), last_batch: None }
    }

    pub(crate) fn update(&mut self, partitions: Vec<i32>) {
        self.partitions = partitions;
    }

    pub(crate) fn partition_count(&self) -> usize {
        self.partitions.len()
    }

    /// Notes a batch, and says whether it is the first in a while, so that few would join it.
    pub(crate) fn was_idle(&mut self) -> bool {
        let now = Instant::now();
        self.last_batch.replace(now).is_none_or(|last| now - last >= IDLE)
    }

    pub(crate) fn next(&mut self, bytes: usize) -> i32 {
        self.bytes += bytes;
        if self.bytes > TURN_BYTES || self.since.elapsed() >= TURN_TIME {
            (self.turn, self.bytes, self.since) = (self.turn.wrapping_add(1), bytes, Instant::now());
        }
        self.partitions[self.turn % self.partitions.len()]
    }
}
