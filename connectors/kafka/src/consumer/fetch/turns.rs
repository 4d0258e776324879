//! Taking turns under a backlog.
//!
//! A broker fills its answer from the first partitions asked for, and once it has had to wait, librdkafka
//! always asks in the same order. So a partition that has had its share rests until the others have too.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::feed::Feed;
use crate::consumer::native::{Key, Queue};

/// Partitions that seem behind and yield nothing, as behind an open transaction, are waited for this long.
const WAIT: Duration = Duration::from_millis(150);
/// And then not for this long.
const EXCUSE: Duration = Duration::from_secs(3);

pub(super) struct Turns {
    /// The bytes of one turn.
    share: usize,
    /// When there was last a sign of a backlog being worked off.
    busy: Instant,
}

impl Turns {
    pub(super) fn new(share: usize) -> Self {
        Self { share, busy: Instant::now() }
    }

    pub(super) fn note_busy(&mut self) {
        self.busy = Instant::now();
    }

    /// Ends the turns that are over. With the queue just emptied, this wastes nothing that was fetched.
    pub(super) fn end_turns(&mut self, feeds: &mut BTreeMap<Key, Feed>, queue: &Queue) {
        let is_over = |feed: &Feed| feed.fetching && feed.served >= self.share;
        if !feeds.values().any(is_over) {
            return;
        }
        if !self.anyone_waits(feeds, queue) {
            return new_round(feeds);
        }
        for (&key, feed) in feeds.iter_mut().filter(|(_, feed)| is_over(feed)) {
            feed.resting = true;
            feed.stop(key, queue);
        }
        self.note_busy();
    }

    /// Starts a new round if those that rest have nobody to wait for, and says whether it did.
    pub(super) fn end_round(&self, feeds: &mut BTreeMap<Key, Feed>, queue: &Queue) -> bool {
        if !feeds.values().any(|feed| feed.resting) {
            return false;
        }
        let now = Instant::now();
        if now - self.busy > WAIT {
            feeds.values_mut().filter(|feed| !feed.resting).for_each(|feed| feed.excused = now + EXCUSE);
        } else if self.anyone_waits(feeds, queue) {
            return false;
        }
        new_round(feeds);
        true
    }

    fn anyone_waits(&self, feeds: &BTreeMap<Key, Feed>, queue: &Queue) -> bool {
        let now = Instant::now();
        feeds.iter().any(|(&key, feed)| {
            feed.fetching && feed.served < self.share && feed.excused <= now && feed.is_behind(key, queue)
        })
    }
}

fn new_round(feeds: &mut BTreeMap<Key, Feed>) {
    feeds.values_mut().for_each(|feed| (feed.served, feed.resting) = (0, false));
}
