//! `linger.ms`, kept by a thread of ours.
//!
//! librdkafka has one request in flight for each partition, and its thread spins while records that have
//! lingered their time wait behind that. A slow or distant broker would cost a core. So it is told to linger
//! for long, and is asked at each interval, for a moment, to send what it can.
//!
//! A moment fills a broker's connection once, at best. When the broker's answers show that it was used
//! up, and records that have lingered are still out, another follows at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use sluicebox_record::RecordBatch;
use tokio::sync::RwLock;

use crate::client::ClientConfig;

/// Long enough for librdkafka's threads to wake. One that misses it has the next.
pub(crate) const MOMENT: Duration = Duration::from_millis(1);
/// About half of what librdkafka encodes and compresses in a moment, with each record as `RECORD_WORK` more bytes.
const MOMENTS_WORK: usize = 512 << 10;
const RECORD_WORK: usize = 256;
/// The most requests that an idempotent producer has in flight to one broker.
const IN_FLIGHT: u64 = 5;
/// Above this, a batch is part of a stream that waiting for a moment to pass would slow down.
const SMALL_BATCH: usize = 32 << 10;
/// Below this, the moments would be much of the time.
const SHORTEST_MS: u64 = 10;
const LONG_MS: u64 = 2000;
/// How long records for an idle topic wait for the rest of their stream, to share a request with it.
const GATHERING: Duration = Duration::from_millis(5);
/// For this long after that, nothing lingers.
const AFTER_IDLING: Duration = Duration::from_millis(20);

/// Decides when a producer sends requests that are not full.
pub(crate) struct Linger {
    /// Absent if lingering is left to librdkafka.
    interval: Option<Duration>,
    in_flight: usize,
    state: Mutex<State>,
    changed: Condvar,
    /// Locked during each moment.
    moment: RwLock<()>,
}

#[derive(Default)]
struct State {
    intervals: u64,
    /// Unreported batches from this interval, and from those before it.
    fresh: usize,
    lingered: usize,
    interval_ends: Option<Instant>,
    gathering_ends: Option<Instant>,
    /// What each broker has answered since the last moment.
    answered: HashMap<i32, Answered>,
    wants_moment: bool,
    stopped: bool,
}

#[derive(Default)]
struct Answered {
    partitions: Vec<(usize, i32)>,
    work: usize,
}

/// A request that has been reported on.
#[derive(Default)]
pub(crate) struct Request {
    pub(crate) broker: i32,
    /// A number that stands for the topic, and the partition's own.
    pub(crate) partition: (usize, i32),
    pub(crate) records: usize,
    pub(crate) bytes: usize,
    /// Whether keys or targets spread its batches over partitions. Others fill their requests under load.
    pub(crate) is_spread: bool,
}

/// A batch that has not been reported on, until this is dropped.
pub(crate) struct Unreported {
    linger: Arc<Linger>,
    interval: u64,
}

impl Linger {
    /// Lengthens the linger in `config`. It has to stay well within the timeouts.
    pub(crate) fn take_over(config: &mut ClientConfig) -> Arc<Self> {
        let number = |name| config.get(name).and_then(|value| value.parse::<u64>().ok());
        let timeouts = ["message.timeout.ms", "transaction.timeout.ms"].into_iter().filter_map(number);
        let long =
            timeouts.filter(|&timeout| timeout > 0).fold(LONG_MS, |long, timeout| long.min(timeout / 4));
        let limits = ["max.in.flight", "max.in.flight.requests.per.connection"].into_iter();
        let in_flight = limits.filter_map(number).fold(IN_FLIGHT, u64::min) as usize;
        let millis = number("linger.ms").filter(|linger| (SHORTEST_MS..long).contains(linger));
        if millis.is_some() {
            config.set("linger.ms", long.to_string());
        }
        let interval = millis.map(Duration::from_millis);
        let (state, changed, moment) = Default::default();
        Arc::new(Self { interval, in_flight, state, changed, moment })
    }

    /// A record that is queued during a moment waits behind the request just sent, and librdkafka spins
    /// for the rest of it. Small batches come so often that one nearly always would.
    pub(crate) async fn sit_out_moment(&self, batch: &RecordBatch) {
        if batch.buffer_size() <= SMALL_BATCH {
            drop(self.moment.read().await);
        }
    }

    pub(crate) fn note_batch(self: &Arc<Self>) -> Unreported {
        let mut state = self.state.lock();
        state.fresh += 1;
        if let (None, Some(interval)) = (state.interval_ends, self.interval) {
            state.interval_ends = Some(Instant::now() + interval);
            self.changed.notify_one();
        }
        Unreported { linger: self.clone(), interval: state.intervals }
    }

    pub(crate) fn has_unreported(&self) -> bool {
        let state = self.state.lock();
        state.fresh + state.lingered > 0
    }

    pub(crate) fn note_answer(&self, request: &Request) {
        let mut state = self.state.lock();
        if state.lingered == 0 {
            return;
        }
        let answered = state.answered.entry(request.broker).or_default();
        if !answered.partitions.contains(&request.partition) {
            answered.partitions.push(request.partition);
        }
        if request.is_spread {
            answered.work += request.bytes + request.records * RECORD_WORK;
        }
        if answered.partitions.len() >= self.in_flight || answered.work >= MOMENTS_WORK {
            state.wants_moment = true;
            self.changed.notify_one();
        }
    }

    /// Has what was queued for an idle topic sent soon, as few records would join it.
    pub(crate) fn gather(&self) {
        self.state.lock().gathering_ends.get_or_insert_with(|| Instant::now() + GATHERING);
        self.changed.notify_one();
    }

    /// Has what is being gathered sent now.
    pub(crate) fn end_gathering(&self) {
        if let Some(end) = &mut self.state.lock().gathering_ends {
            *end = Instant::now();
            self.changed.notify_one();
        }
    }

    /// Has what is lingering sent now.
    pub(crate) fn end_interval(&self) {
        if let Some(end) = &mut self.state.lock().interval_ends {
            *end = Instant::now();
            self.changed.notify_one();
        }
    }

    pub(crate) fn stop(&self) {
        self.state.lock().stopped = true;
        self.changed.notify_one();
    }

    /// Runs until stopped. `hurry` has queued records sent for the given time.
    pub(crate) fn keep(&self, hurry: impl Fn(Duration)) {
        while let Some(time) = self.next() {
            let _under_way = (time == MOMENT).then(|| self.moment.blocking_write());
            hurry(time);
        }
    }

    fn next(&self) -> Option<Duration> {
        let mut state = self.state.lock();
        while !state.stopped {
            if let Some(time) = state.due(Instant::now(), self.interval) {
                return Some(time);
            }
            match state.interval_ends.into_iter().chain(state.gathering_ends).min() {
                Some(deadline) => _ = self.changed.wait_until(&mut state, deadline),
                None => self.changed.wait(&mut state),
            }
        }
        None
    }
}

impl State {
    fn due(&mut self, now: Instant, interval: Option<Duration>) -> Option<Duration> {
        if self.gathering_ends.take_if(|end| *end <= now).is_some() {
            return Some(AFTER_IDLING);
        }
        if self.interval_ends.is_some_and(|end| end <= now) {
            self.lingered += std::mem::take(&mut self.fresh);
            self.intervals += 1;
            self.interval_ends = interval.filter(|_| self.lingered > 0).map(|interval| now + interval);
            self.wants_moment = true;
        }
        if !std::mem::take(&mut self.wants_moment) {
            return None;
        }
        self.answered.clear();
        (self.lingered > 0).then_some(MOMENT)
    }
}

impl Drop for Unreported {
    fn drop(&mut self) {
        let mut state = self.linger.state.lock();
        if self.interval == state.intervals {
            state.fresh -= 1;
        } else {
            state.lingered -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cluster;

    const LATER: Duration = Duration::from_secs(3600);

    /// One whose first interval has ended with a batch unreported.
    fn with_lingered_batch() -> (Arc<Linger>, Unreported, Instant) {
        let mut config = Cluster::new("", []).unwrap().producer_config([]);
        let linger = Linger::take_over(&mut config);
        let (batch, now) = (linger.note_batch(), Instant::now() + LATER);
        assert_eq!(due(&linger, now), Some(MOMENT));
        (linger, batch, now)
    }

    fn due(linger: &Linger, now: Instant) -> Option<Duration> {
        linger.state.lock().due(now, linger.interval)
    }

    #[test]
    fn only_a_full_connection_earns_another_moment() {
        let (linger, _batch, now) = with_lingered_batch();
        for (broker, partition) in (0..12).map(|partition| (partition % 3, (0, partition))) {
            linger.note_answer(&Request { broker, partition, ..Request::default() });
        }
        assert_eq!(due(&linger, now), None);
        linger.note_answer(&Request { partition: (0, 12), ..Request::default() });
        assert_eq!((due(&linger, now), due(&linger, now)), (Some(MOMENT), None));
    }

    #[test]
    fn an_interval_that_is_ended_early_has_its_moment_at_once() {
        let (linger, _batch, now) = with_lingered_batch();
        assert_eq!(due(&linger, now), None);
        linger.end_interval();
        assert_eq!((due(&linger, now), due(&linger, now)), (Some(MOMENT), None));
    }

    #[test]
    fn a_large_request_earns_one_while_spread_records_have_lingered() {
        let (linger, batch, now) = with_lingered_batch();
        let earns = |is_spread| {
            linger.note_answer(&Request { bytes: MOMENTS_WORK, is_spread, ..Request::default() });
            due(&linger, now).is_some()
        };
        assert!(!earns(false) && earns(true));
        let _fresh = linger.note_batch();
        drop(batch);
        assert!(!earns(true) && linger.has_unreported());
    }

    #[test]
    fn the_thread_rests_once_all_is_reported() {
        let (linger, batch, now) = with_lingered_batch();
        drop(batch);
        assert_eq!(due(&linger, now + LATER), None);
        assert_eq!(linger.state.lock().interval_ends, None);
    }
}
