//! What a pipeline has done.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::status::Work;

/// A number that only grows.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, count: u64) {
        self.0.fetch_add(count, Relaxed);
    }

    /// The number so far.
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// What a pipeline has done so far. Once it has stopped, records read = delivered + filtered + dead-lettered.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Counters {
    /// Queue messages received.
    pub messages: Counter,
    /// Objects read to their end, or written.
    pub objects: Counter,
    /// Objects that `include` or `exclude` passed over.
    pub objects_excluded: Counter,
    /// Events that name nothing to read.
    pub ignored_events: Counter,
    /// Under exactly-once, objects that were named again and so passed over.
    pub duplicates: Counter,
    /// Objects' bytes, as they are stored.
    pub bytes_read: Counter,
    /// Files' bytes, as they are stored.
    pub bytes_written: Counter,
    /// Records found, good or bad.
    pub records_read: Counter,
    /// Records that the destination has acknowledged.
    pub records_delivered: Counter,
    /// Records that `where` or `newer_by` left out, that an upsert sink's buffer replaced, or that changed no row of a changelog.
    pub records_filtered: Counter,
    /// Records that became dead letters.
    pub records_dead_lettered: Counter,
    /// Input that is no record and no fault, such as blank lines, or tombstones outside an envelope.
    pub skipped: Counter,
    /// Dead letters for records, objects and messages together.
    pub dead_letters: Counter,
    /// What is not done yet.
    pub(crate) work: Work,
}

/// [`Counters`] at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[allow(missing_docs, reason = "named as in `Counters`")]
#[non_exhaustive]
pub struct Totals {
    pub messages: u64,
    pub objects: u64,
    pub objects_excluded: u64,
    pub ignored_events: u64,
    pub duplicates: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub records_read: u64,
    pub records_delivered: u64,
    pub records_filtered: u64,
    pub records_dead_lettered: u64,
    pub skipped: u64,
    pub dead_letters: u64,
}

impl Counters {
    /// Records that were left out have been read too.
    pub(crate) fn add_filtered(&self, count: u64) {
        self.records_read.add(count);
        self.records_filtered.add(count);
    }

    pub(crate) fn totals(&self) -> Totals {
        Totals {
            messages: self.messages.get(),
            objects: self.objects.get(),
            objects_excluded: self.objects_excluded.get(),
            ignored_events: self.ignored_events.get(),
            duplicates: self.duplicates.get(),
            bytes_read: self.bytes_read.get(),
            bytes_written: self.bytes_written.get(),
            records_read: self.records_read.get(),
            records_delivered: self.records_delivered.get(),
            records_filtered: self.records_filtered.get(),
            records_dead_lettered: self.records_dead_lettered.get(),
            skipped: self.skipped.get(),
            dead_letters: self.dead_letters.get(),
        }
    }

    pub(crate) fn log(&self, pipeline: &str, message: &str) {
        tracing::info!(
            pipeline,
            messages = self.messages.get(),
            objects = self.objects.get(),
            objects_excluded = self.objects_excluded.get(),
            ignored_events = self.ignored_events.get(),
            duplicates = self.duplicates.get(),
            bytes_read = self.bytes_read.get(),
            bytes_written = self.bytes_written.get(),
            records_read = self.records_read.get(),
            records_delivered = self.records_delivered.get(),
            records_filtered = self.records_filtered.get(),
            records_dead_lettered = self.records_dead_lettered.get(),
            skipped = self.skipped.get(),
            dead_letters = self.dead_letters.get(),
            "{message}",
        );
    }
}
