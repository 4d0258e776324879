//! What a pipeline has done. Records read = delivered + dead-lettered.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) messages: Counter,
    pub(crate) objects: Counter,
    pub(crate) ignored_events: Counter,
    pub(crate) records_read: Counter,
    pub(crate) records_delivered: Counter,
    pub(crate) records_dead_lettered: Counter,
    pub(crate) blank_lines: Counter,
    /// Of records, objects and messages together.
    pub(crate) dead_letters: Counter,
}

impl Counters {
    pub(crate) fn log(&self, pipeline: &str, message: &str) {
        tracing::info!(
            pipeline,
            messages = self.messages.get(),
            objects = self.objects.get(),
            ignored_events = self.ignored_events.get(),
            records_read = self.records_read.get(),
            records_delivered = self.records_delivered.get(),
            records_dead_lettered = self.records_dead_lettered.get(),
            blank_lines = self.blank_lines.get(),
            dead_letters = self.dead_letters.get(),
            "{message}",
        );
    }
}
