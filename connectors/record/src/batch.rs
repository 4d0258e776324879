//! The element of every record stream.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::{Cause, Labels, Position, Rejection, Reservation, TopicPartition};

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
    member: Option<Arc<str>>,
    partition: Option<TopicPartition>,
    schema: Option<Arc<str>>,
    labels: Option<Labels>,
    original: Option<Box<RecordBatch>>,
    valid_json: bool,
}

impl RecordBatch {
    /// The records at `spans` of `buffer`, whose first byte is at `origin` in its object. `skipped`
    /// counts blank lines among them.
    pub fn new(buffer: Bytes, spans: Vec<Span>, origin: Position, skipped: u64) -> Self {
        Self {
            buffer,
            spans,
            origin,
            skipped,
            member: None,
            partition: None,
            schema: None,
            labels: None,
            original: None,
            valid_json: false,
        }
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
        let original = self.original.as_ref().map_or(0, |original| original.buffer_size());
        self.buffer.len() + original + self.labels.as_ref().map_or(0, Labels::size)
    }

    /// How many blank lines, and other things that are no record and no fault, were left out.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// Each record's bytes, in order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let buffer = &self.buffer[..];
        self.spans.iter().map(move |span| &buffer[span.range()])
    }

    /// The bytes of the record at `index`.
    pub fn record(&self, index: usize) -> &[u8] {
        &self.buffer[self.spans[index].range()]
    }

    /// Where the record at `index` starts in its object, or in its archive member.
    pub fn position(&self, index: usize) -> Position {
        let Span { line, offset, .. } = self.spans[index];
        Position { line: self.origin.line + u64::from(line), offset: self.origin.offset + u64::from(offset) }
    }

    /// The path of the archive member that the records come from.
    pub fn member(&self) -> Option<&str> {
        self.member.as_deref()
    }

    /// The partition that the records were consumed from.
    pub fn partition(&self) -> Option<&TopicPartition> {
        self.partition.as_ref()
    }

    /// The Avro schema, as JSON, that the records' file gives them.
    pub fn schema(&self) -> Option<&Arc<str>> {
        self.schema.as_ref()
    }

    /// The records' keys, timestamps and headers, if they have any.
    pub fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    /// The same records in Avro's binary encoding, if their reader kept it and they are unchanged.
    pub fn original(&self) -> Option<&Self> {
        self.original.as_deref()
    }

    /// Whether the syntax of each record is known to be JSON's. A batch made from this one forgets it.
    pub fn is_valid_json(&self) -> bool {
        self.valid_json
    }

    /// Notes that each record has been checked to be [valid JSON](Self::is_valid_json).
    pub fn with_valid_json(self) -> Self {
        Self { valid_json: true, ..self }
    }

    /// Notes that the records are inside `member`, around any member that they name already.
    pub fn inside(self, member: &Arc<str>) -> Self {
        Self { member: Some(crate::rejection::nest(member, self.member.as_deref())), ..self }
    }

    /// Sets the [`partition`](Self::partition).
    pub fn with_partition(self, partition: TopicPartition) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Sets the [`schema`](Self::schema).
    pub fn with_schema(self, schema: Arc<str>) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Sets the [`labels`](Self::labels).
    ///
    /// # Panics
    /// Unless there is one for each record.
    pub fn with_labels(self, labels: Labels) -> Self {
        assert_eq!(labels.iter().len(), self.len(), "one label for each record");
        Self { labels: Some(labels), ..self }
    }

    /// Sets the [`original`](Self::original).
    ///
    /// # Panics
    /// Unless it has as many records.
    pub fn with_original(self, original: Self) -> Self {
        assert_eq!(original.len(), self.len(), "one original for each record");
        Self { original: Some(Box::new(original)), ..self }
    }

    /// The records with these indexes, sharing the buffer. It counts nothing as skipped.
    pub fn select(&self, indexes: impl IntoIterator<Item = usize>) -> Self {
        let indexes = Vec::from_iter(indexes);
        let spans = indexes.iter().map(|&index| self.spans[index]).collect();
        let original = self.original.as_ref().map(|original| Box::new(original.select(indexes.clone())));
        Self { original, skipped: 0, ..self.derive(self.buffer.clone(), spans, &indexes) }
    }

    /// Like [`select`](Self::select), for the one batch that takes this one's place.
    pub fn retain(self, indexes: impl IntoIterator<Item = usize>) -> Self {
        Self { skipped: self.skipped, ..self.select(indexes) }
    }

    /// The batch without its first `count` records, which are counted as skipped.
    pub fn skip(self, count: usize) -> Self {
        Self { skipped: self.skipped + count as u64, ..self.select(count..self.len()) }
    }

    /// Puts each rejection in the place of the record at its index, so that the object's order is
    /// kept. The indexes ascend.
    pub fn interleave(self, rejections: Vec<(usize, Rejection)>) -> Vec<Decoded> {
        if rejections.is_empty() {
            return vec![Ok(self)];
        }
        let (mut elements, mut start) = (Vec::new(), 0);
        for (index, rejection) in rejections {
            elements.extend((start < index).then(|| Ok(self.select(start..index).copied())));
            elements.push(Err(rejection));
            start = index + 1;
        }
        let rest = start..self.len();
        elements.push(Ok(self.retain(rest).copied()));
        elements
    }

    /// A buffer of its own keeps a few records from being charged for all their neighbours.
    pub fn copied(self) -> Self {
        let copy = self.rewrite(|record, output| {
            output.extend_from_slice(record);
            true
        });
        let original = self.original.map(|original| Box::new(original.copied()));
        Self { original, labels: self.labels.as_ref().map(Labels::copied), ..copy }
    }

    fn derive(&self, buffer: Bytes, spans: Vec<Span>, indexes: &[usize]) -> Self {
        Self {
            member: self.member.clone(),
            partition: self.partition.clone(),
            schema: self.schema.clone(),
            labels: self.labels.as_ref().map(|labels| labels.select(indexes)),
            ..Self::new(buffer, spans, self.origin, self.skipped)
        }
    }

    /// Makes a batch of what `write` appends to the buffer for each record, at the cost of one copy
    /// and no allocation per record. A record for which it returns false is left out. Labels and
    /// positions are kept, so a dead letter still points into the object.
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
        let mut buffer = Vec::with_capacity(self.records().map(<[u8]>::len).sum());
        let (mut spans, mut kept) = (Vec::with_capacity(self.len()), Vec::with_capacity(self.len()));
        let length = |buffer: &Vec<u8>| u32::try_from(buffer.len()).expect("a batch is smaller than 4 GiB");
        for (index, (span, record)) in self.spans.iter().zip(self.records()).enumerate() {
            let start = length(&buffer);
            if write(record, &mut buffer) {
                spans.push(Span { start, end: length(&buffer), ..*span });
                kept.push(index);
            } else {
                buffer.truncate(start as usize);
            }
        }
        self.derive(buffer.into_boxed_slice().into(), spans, &kept)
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
        let data = self.buffer.slice(self.spans[index].range());
        let rejection = Rejection::new(cause, message).at(self.position(index)).with_data(data);
        let labels = self.labels.as_ref().filter(|_| self.partition.is_some());
        let key = labels.and_then(|labels| labels.get(index).key()).map(Box::from);
        Rejection { member: self.member.clone(), key, ..rejection }
    }
}
