//! How much to ask a broker for, so that it fits in memory once librdkafka has decompressed it.
//!
//! The size starts at one producer batch, and follows what the answers turn out to cost.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What librdkafka allocates for each record.
const RECORD_OVERHEAD: usize = 400;
/// A broker sends at least one batch, whatever it is asked for.
const SMALLEST: usize = 1 << 10;
const LARGEST: usize = 1 << 20;

/// The consumers of this process, which share its memory.
static CONSUMERS: AtomicUsize = AtomicUsize::new(0);

pub(super) struct FetchSize {
    bytes: usize,
    /// What all consumers' answers may cost together.
    allowance: usize,
    /// Of the answers since the queue was last empty.
    received: usize,
    records: usize,
}

impl FetchSize {
    pub(super) fn new(allowance: usize) -> Self {
        CONSUMERS.fetch_add(1, Relaxed);
        Self { bytes: SMALLEST, allowance, received: 0, records: 0 }
    }

    /// For records of which nothing is known.
    pub(super) fn reset(&mut self) -> usize {
        self.bytes = SMALLEST;
        self.bytes
    }

    pub(super) fn note(&mut self, records: usize, bytes: usize) {
        self.records += records;
        self.received += bytes;
    }

    /// The size after the answers noted, which were `cut_short` if the log held more.
    pub(super) fn adjust(&mut self, cut_short: bool) -> usize {
        let allowance = self.allowance / CONSUMERS.load(Relaxed);
        let cost = self.received + self.records * RECORD_OVERHEAD;
        if cost > allowance {
            self.bytes = self.bytes * allowance / cost;
        } else if cut_short && cost <= allowance / 2 && cost >= self.bytes / 2 {
            // The next fetch is on its way already, so this may happen twice before it shows.
            self.bytes = if cost <= allowance / 32 { self.bytes * 4 } else { self.bytes * 7 / 5 };
        }
        (self.bytes, self.received, self.records) = (self.bytes.clamp(SMALLEST, LARGEST), 0, 0);
        self.bytes
    }
}

impl Drop for FetchSize {
    fn drop(&mut self) {
        CONSUMERS.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_stay_within_the_allowance_at_any_ratio_and_come_near_it() {
        const ALLOWANCE: usize = 2 << 20;
        for ratio in [2, 10, 1000] {
            let mut size = FetchSize::new(ALLOWANCE);
            let (mut in_flight, mut next) = (size.reset(), size.reset());
            for _ in 0..100 {
                assert!(in_flight * ratio <= ALLOWANCE);
                size.note(0, in_flight * ratio);
                (in_flight, next) = (next, size.adjust(true));
            }
            assert!(in_flight * ratio > ALLOWANCE / 3);
        }
    }
}
