//! Making a batch of records that are written anew, as rows turned into JSON are.

use std::mem;

use crate::{Position, RecordBatch, Span};

/// Collects records in one buffer. Append a record's bytes to [`output`](Self::output), then
/// [`commit`](Self::commit) or [`abandon`](Self::abandon) it.
#[derive(Debug, Default)]
pub struct BatchBuilder {
    buffer: Vec<u8>,
    spans: Vec<Span>,
    origin: Option<Position>,
    skipped: u64,
}

impl BatchBuilder {
    /// A batch is full at this many bytes, which stay in a core's cache.
    pub const BYTES: usize = 256 << 10;
    /// And at this many records, which caps what short ones cost beyond their bytes.
    pub const RECORDS: usize = 4096;

    /// The buffer, which ends in the unfinished record.
    #[inline]
    pub fn output(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// The unfinished record so far.
    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.buffer[self.committed()..]
    }

    /// Ends the record, which starts at `position` in its object.
    ///
    /// # Panics
    /// If the batch has 4 GiB or more.
    #[inline]
    pub fn commit(&mut self, position: Position) {
        let origin = *self.origin.get_or_insert(position);
        let after = |to: u64, from: u64| u32::try_from(to.saturating_sub(from)).unwrap_or(u32::MAX);
        self.spans.push(Span {
            start: self.committed() as u32,
            end: u32::try_from(self.buffer.len()).expect("a batch is smaller than 4 GiB"),
            line: after(position.line, origin.line),
            offset: after(position.offset, origin.offset),
        });
    }

    /// Forgets the unfinished record.
    pub fn abandon(&mut self) {
        self.buffer.truncate(self.committed());
    }

    /// Counts input that is no record and no fault, such as a blank line.
    pub fn skip(&mut self) {
        self.skipped += 1;
    }

    /// Whether it is time to [`take`](Self::take) the batch.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.committed() >= Self::BYTES || self.spans.len() >= Self::RECORDS
    }

    /// The records committed and the count skipped, if there are any. The unfinished record stays.
    pub fn take(&mut self) -> Option<RecordBatch> {
        if self.spans.is_empty() && self.skipped == 0 {
            return None;
        }
        let buffer = self.take_committed();
        let (count, origin) = (self.spans.len(), self.origin.take().unwrap_or(Position::START));
        let spans = mem::replace(&mut self.spans, Vec::with_capacity(count));
        Some(RecordBatch::new(buffer.into(), spans, origin, mem::take(&mut self.skipped)))
    }

    /// A buffer of the usual size is copied and kept. Shrinking it would hand its tail back to the
    /// system, and the page faults for that cost more.
    fn take_committed(&mut self) -> Box<[u8]> {
        let (end, room_for) = (self.committed(), |bytes: usize| bytes.min(Self::BYTES) * 9 / 8);
        if self.buffer.capacity() <= room_for(Self::BYTES) {
            return self.buffer.drain(..end).as_slice().into();
        }
        // The next batch is likely to be as large, and growing a buffer copies it.
        let mut next = Vec::with_capacity(room_for(end));
        next.extend_from_slice(self.pending());
        let mut buffer = mem::replace(&mut self.buffer, next);
        buffer.truncate(end);
        buffer.into()
    }

    #[inline]
    fn committed(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end as usize)
    }
}
