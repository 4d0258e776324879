//! Work that has been read from the work topic and not started.

use std::collections::VecDeque;
use std::ops::Range;

use sluicebox_record::RecordBatch;

use super::Work;
use super::intake::{Pace, Waiting};
use super::stored::Taken;

/// A copy, so that a partition that waits holds none of the consumer's memory. Its texts lie in one block:
/// thousands of small ones that wait would scatter the short-lived blocks between them.
#[derive(Default)]
pub(super) struct Fetched {
    texts: String,
    entries: VecDeque<Entry>,
}

struct Entry {
    offset: u64,
    queued: i64,
    subject: Range<usize>,
    order: Range<usize>,
    waiting: Waiting,
}

impl Fetched {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn add(&mut self, batch: &RecordBatch, pace: &Pace) {
        let Some(labels) = batch.labels() else { return };
        self.texts.reserve(2 * batch.buffer_size());
        self.entries.reserve(batch.len());
        for (index, label) in labels.iter().enumerate() {
            let [subject, order] = [label.key().unwrap_or_default(), batch.record(index)].map(|bytes| {
                let start = self.texts.len();
                self.texts.push_str(&String::from_utf8_lossy(bytes));
                start..self.texts.len()
            });
            let (offset, queued) = (batch.position(index).offset, label.timestamp().unwrap_or(0));
            self.entries.push_back(Entry { offset, queued, subject, order, waiting: pace.waiting() });
        }
    }

    /// Gives the oldest, which then counts as started.
    pub(super) fn start(&mut self) -> Option<Taken> {
        let Entry { offset, queued, subject, order, waiting } = self.entries.pop_front()?;
        let work = Work { subject: self.texts[subject].into(), order: self.texts[order].into() };
        waiting.started();
        if self.is_empty() {
            *self = Self::default();
        }
        Some(Taken { offset, queued, work, progress: String::new() })
    }
}
