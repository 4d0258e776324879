//! The element of every record stream.

use std::ops::Range;

use bytes::Bytes;

use crate::{Cause, Position, Rejection, Reservation};

/// What a format yields: good records, or input that it could not turn into one.
pub type Decoded = Result<RecordBatch, Rejection>;

/// Where one record lies in its batch's buffer.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The offset of its first byte.
    pub start: u32,
    /// The offset after its last byte.
    pub end: u32,
    /// How many lines after the buffer's first one it is.
    pub line: u32,
    /// How far after the batch's origin it starts in its object: `start`, unless it was rewritten.
    pub offset: u32,
}

impl Span {
    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Records that share one buffer, so that none costs an allocation or a copy.
#[derive(Clone, Debug)]
pub struct RecordBatch {
    buffer: Bytes,
    spans: Vec<Span>,
    origin: Position,
    skipped: u64,
}

impl RecordBatch {
    /// The records at `spans` of `buffer`, whose first byte is at `origin` in its object. `skipped`
    /// counts blank lines among them.
    pub fn new(buffer: Bytes, spans: Vec<Span>, origin: Position, skipped: u64) -> Self {
        Self { buffer, spans, origin, skipped }
    }

    /// A batch of one record that comes from no object.
    ///
    /// # Panics
    /// If the record has 4 GiB or more.
    pub fn single(record: Bytes) -> Self {
        let end = u32::try_from(record.len()).expect("a record is smaller than 4 GiB");
        Self::new(record, vec![Span { start: 0, end, line: 0, offset: 0 }], Position::START, 0)
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The bytes that the batch keeps in memory.
    pub fn buffer_size(&self) -> usize {
        self.buffer.len()
    }

    /// The number of blank lines that were left out.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// Each record's bytes, in order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let buffer = &self.buffer[..];
        self.spans.iter().map(move |span| &buffer[span.range()])
    }

    /// The records with these indexes, sharing the buffer.
    pub fn select(&self, indexes: impl IntoIterator<Item = usize>) -> Self {
        let spans = indexes.into_iter().map(|index| self.spans[index]).collect();
        Self::new(self.buffer.clone(), spans, self.origin, 0)
    }

    /// Makes a batch of what `write` appends to the buffer for each record, at the cost of one copy
    /// and no allocation per record. A record for which it returns false is left out. Positions
    /// are kept, so a dead letter still points into the object.
    ///
    /// ```
    /// let batch = sluicebox_record::RecordBatch::single("warn".into()).rewrite(|record, output| {
    ///     output.extend(record.iter().map(u8::to_ascii_uppercase));
    ///     true
    /// });
    /// assert!(batch.records().eq([b"WARN"]));
    /// ```
    ///
    /// # Panics
    /// If the new records together have 4 GiB or more.
    pub fn rewrite(&self, mut write: impl FnMut(&[u8], &mut Vec<u8>) -> bool) -> Self {
        let (mut buffer, mut spans) = (Vec::with_capacity(self.buffer.len()), Vec::with_capacity(self.len()));
        let length = |buffer: &Vec<u8>| u32::try_from(buffer.len()).expect("a batch is smaller than 4 GiB");
        for (span, record) in self.spans.iter().zip(self.records()) {
            let start = length(&buffer);
            if write(record, &mut buffer) {
                spans.push(Span { start, end: length(&buffer), ..*span });
            } else {
                buffer.truncate(start as usize);
            }
        }
        Self::new(buffer.into_boxed_slice().into(), spans, self.origin, self.skipped)
    }

    /// Ties `reservation` to the buffer, so that it lasts as long as any record of it is held.
    pub fn charged_to(self, reservation: Reservation) -> Self {
        struct Charged {
            buffer: Bytes,
            _reservation: Reservation,
        }

        impl AsRef<[u8]> for Charged {
            fn as_ref(&self) -> &[u8] {
                &self.buffer
            }
        }

        Self { buffer: Bytes::from_owner(Charged { buffer: self.buffer, _reservation: reservation }), ..self }
    }

    /// Turns the record at `index` into a rejection that holds its position and bytes.
    pub fn reject(&self, index: usize, cause: Cause, message: String) -> Rejection {
        let span = self.spans[index];
        let line = self.origin.line + u64::from(span.line);
        let offset = self.origin.offset + u64::from(span.offset);
        Rejection::new(cause, message)
            .at(Position { line, offset })
            .with_data(self.buffer.slice(span.range()))
    }
}
