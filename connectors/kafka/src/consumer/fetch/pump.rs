//! The loop that moves records from librdkafka's queue to the sources' inboxes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rdkafka::error::RDKafkaErrorCode;
use sluicebox_record::{
    BatchBuilder, Consumed, Decoded, Pool, RecordBatch, Reservation, ServiceHealth, Span,
};

use super::End;
use super::copy::copy;
use super::feed::Feed;
use super::inbox::{Appetite, Seen};
use super::sizing::FetchSize;
use super::turns::Turns;
use crate::consumer::native::{Key, Queue};

const TICK: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
const BATCH_OVERHEAD: usize = 512;

/// A stretch that waits for room in the pool.
struct Charging {
    key: Key,
    from: u64,
    consumed: Consumed,
    room: LocalBoxFuture<'static, Reservation>,
}

pub(super) struct Pump {
    feeds: BTreeMap<Key, Feed>,
    charging: Option<Charging>,
    /// The partitions in the answers since the queue was last empty.
    answered: Vec<Key>,
    /// Whether the last taking emptied it.
    emptied: bool,
    /// Whether a feed may be waiting to start.
    startable: bool,
    size: FetchSize,
    turns: Turns,
    memory: Pool,
    health: ServiceHealth,
    queue: Queue,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Pump {
    pub(super) fn new(queue: Queue, memory: Pool, health: ServiceHealth) -> Self {
        let (size, turns) = (FetchSize::new(memory.capacity() / 4), Turns::new(memory.capacity() / 12));
        let (feeds, charging, answered) = Default::default();
        Self {
            feeds,
            charging,
            answered,
            emptied: true,
            startable: false,
            size,
            turns,
            memory,
            health,
            queue,
        }
    }

    pub(super) fn run(mut self, orders: &Receiver<Feed>) {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let mut tended = Instant::now();
        loop {
            match orders.try_recv() {
                Ok(feed) => {
                    self.add(feed);
                    continue;
                }
                Err(TryRecvError::Empty) => {}
                Err(TryRecvError::Disconnected) => break,
            }
            if tended.elapsed() >= TICK {
                self.tend();
                tended = Instant::now();
            }
            if !self.step(&mut Context::from_waker(&waker)) {
                thread::park_timeout(TICK);
            }
        }
        self.feeds.iter_mut().for_each(|(&key, feed)| feed.stop(key, &self.queue));
    }

    fn add(&mut self, feed: Feed) {
        let Some(key) = self.queue.key(&feed.partition) else { return };
        self.remove(key, End::Finished);
        self.queue.set_fetch_size(self.size.reset());
        self.feeds.insert(key, feed);
        self.startable = true;
    }

    fn remove(&mut self, key: Key, end: End) {
        self.halt(key);
        if let Some(feed) = self.feeds.remove(&key) {
            feed.inbox.end(end);
        }
    }

    /// Stops a partition, and forgets all of it that has not reached its inbox.
    fn halt(&mut self, key: Key) {
        let Some(feed) = self.feeds.get_mut(&key) else { return };
        feed.stop(key, &self.queue);
        self.queue.discard(key);
        if let Some(charging) = self.charging.take_if(|charging| charging.key == key) {
            feed.next = charging.from;
        }
    }

    /// Keeps slow sources from holding the others up.
    fn tend(&mut self) {
        let now = Instant::now();
        let appetites: Vec<_> =
            self.feeds.iter().map(|(&key, feed)| (key, feed.inbox.appetite(now))).collect();
        for (key, appetite) in appetites {
            match appetite {
                Appetite::Gone => self.remove(key, End::Finished),
                Appetite::Stalled => self.halt(key),
                _ => {}
            }
            let Some(feed) = self.feeds.get_mut(&key) else { continue };
            match appetite {
                Appetite::Stalled => feed.next = feed.inbox.take_back().unwrap_or(feed.next),
                Appetite::Lagging => feed.stop(key, &self.queue),
                _ => self.startable |= !feed.fetching,
            }
        }
        match self.feeds.values().find_map(|feed| feed.trouble.as_ref()) {
            Some((trouble, _)) => self.health.failing(trouble),
            None => self.health.working(),
        }
    }

    /// Does a batch's worth of work, unless there is none to do.
    fn step(&mut self, task: &mut Context<'_>) -> bool {
        if let Some(charging) = &mut self.charging {
            self.turns.note_busy();
            let Poll::Ready(room) = charging.room.poll_unpin(task) else { return false };
            self.deliver(room);
        }
        if self.queue.taken().is_empty() {
            self.refill();
        }
        let Some(first) = self.queue.taken().front() else { return false };
        let (key, offset) = (first.origin(), first.offset());
        match (self.feeds.get(&key), first.news()) {
            (None, _) => self.queue.release(1),
            (Some(feed), None) if offset < feed.next => self.queue.release(1),
            (Some(feed), None) if offset < feed.end => self.copy(key),
            (_, None | Some(RDKafkaErrorCode::PartitionEOF)) => {
                self.queue.release(1);
                self.advance(key, Vec::new(), offset);
            }
            (Some(feed), Some(RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::LogTruncation)) => {
                let reason = String::from_utf8_lossy(first.value().unwrap_or_default());
                tracing::info!(partition = %feed.partition, offset = feed.next, %reason, "checking the log");
                self.remove(key, End::Broken(feed.next));
            }
            (Some(feed), Some(_)) => {
                let reason = String::from_utf8_lossy(first.value().unwrap_or_default());
                let trouble = format!("cannot fetch {} at offset {}: {reason}", feed.partition, feed.next);
                // librdkafka might go on behind what it could not read.
                self.halt(key);
                self.feeds
                    .entry(key)
                    .and_modify(|feed| feed.trouble = Some((trouble, Instant::now() + RETRY)));
            }
        }
        true
    }

    fn refill(&mut self) {
        if self.emptied && !self.answered.is_empty() {
            let is_behind = |key| self.feeds.get(&key).is_some_and(|feed| feed.is_behind(key, &self.queue));
            let cut_short = self.answered.drain(..).any(is_behind);
            self.queue.set_fetch_size(self.size.adjust(cut_short));
            if cut_short {
                self.turns.note_busy();
            }
        }
        if self.turns.end_round(&mut self.feeds, &self.queue) | std::mem::take(&mut self.startable) {
            let now = Instant::now();
            for (&key, feed) in self.feeds.iter_mut().filter(|(_, feed)| !feed.fetching && !feed.resting) {
                let is_due = feed.trouble.as_ref().is_none_or(|(_, retry)| *retry <= now);
                if is_due && matches!(feed.inbox.appetite(now), Appetite::Hungry | Appetite::Fed) {
                    feed.start(key, &self.queue);
                }
            }
        }
        self.emptied = self.queue.take();
        if self.emptied && !self.queue.taken().is_empty() {
            self.turns.end_turns(&mut self.feeds, &self.queue);
        }
    }

    fn copy(&mut self, key: Key) {
        let Some(feed) = self.feeds.get_mut(&key) else { return };
        let most = BatchBuilder::BYTES.min(self.memory.capacity() / 64);
        let copied = copy(self.queue.taken(), &feed.partition, feed.end, most);
        let [first, last] = [0, copied.count - 1].map(|index| self.queue.taken()[index].place());
        feed.inbox.saw(Seen { first, last });
        self.queue.release(copied.count);
        self.size.note(copied.count, copied.bytes);
        feed.served += copied.bytes + copied.count * size_of::<Span>();
        if self.answered.last() != Some(&key) {
            self.answered.push(key);
        }
        self.advance(key, copied.records, copied.next_offset);
    }

    /// Has `records`, which are all that there is before `next_offset`, wait for room.
    fn advance(&mut self, key: Key, records: Vec<Decoded>, next_offset: u64) {
        let Some(feed) = self.feeds.get_mut(&key) else { return };
        let (from, next_offset) = (feed.next, next_offset.min(feed.end));
        feed.trouble = None;
        if next_offset <= from {
            return self.finish_at_end(key);
        }
        feed.next = next_offset;
        let size = |batch: &RecordBatch| batch.buffer_size() + batch.len() * size_of::<Span>();
        let bytes = 2 * (records.iter().flatten().map(size).sum::<usize>() + BATCH_OVERHEAD);
        let memory = self.memory.clone();
        let room = async move { memory.reserve(bytes).await }.boxed_local();
        self.charging = Some(Charging { key, from, consumed: Consumed { records, next_offset }, room });
    }

    fn deliver(&mut self, room: Reservation) {
        let Some(Charging { key, from, mut consumed, .. }) = self.charging.take() else { return };
        if let Some(last) = consumed.records.pop() {
            consumed.records.push(last.map(|batch| batch.charged_to(room)));
        }
        if let Some(feed) = self.feeds.get(&key) {
            feed.inbox.push(from, consumed);
        }
        self.finish_at_end(key);
    }

    fn finish_at_end(&mut self, key: Key) {
        if self.feeds.get(&key).is_some_and(|feed| feed.next >= feed.end) {
            self.remove(key, End::Finished);
        }
    }
}
