//! What a shard has given since its last step, and which record of the stream each part came from.

use std::fmt::Write;
use std::mem;
use std::ops::Range;

use sluicebox_kinesis::Record;
use sluicebox_record::{BatchBuilder, LabelsBuilder, ObjectId, Position, RecordBatch, Rejection};

/// Each holds on to the buffer that it was found in.
const MOST_FAULTS: usize = 64;

pub(super) type Letter = (ObjectId, Rejection);

pub(super) struct Draft {
    stream: String,
    shard: String,
    provenance: bool,
    values: BatchBuilder,
    labels: LabelsBuilder,
    /// The number in the shard of the batch's first record.
    first: u64,
    sources: Vec<Source>,
    sequences: String,
    letters: Vec<Letter>,
    /// Of the records and faults.
    bytes: usize,
}

struct Source {
    /// In `sequences`.
    sequence: Range<usize>,
    index: Option<u32>,
    /// In the Kinesis record's data.
    position: Position,
}

impl Draft {
    /// For a shard that has given so many `records`.
    pub(super) fn new(stream: &str, shard: &str, provenance: bool, records: u64) -> Self {
        let (values, labels, sources, sequences, letters, bytes) = Default::default();
        let (stream, shard) = (stream.to_owned(), shard.to_owned());
        Self { stream, shard, provenance, values, labels, first: records, sources, sequences, letters, bytes }
    }

    pub(super) fn shard(&self) -> &str {
        &self.shard
    }

    /// How many records the shard has given, with these.
    pub(super) fn records(&self) -> u64 {
        self.first + self.sources.len() as u64
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= BatchBuilder::BYTES || self.values.is_full() || self.letters.len() >= MOST_FAULTS
    }

    pub(super) fn has_letters(&self) -> bool {
        !self.letters.is_empty()
    }

    /// Adds `value`, which is at `position` in `record`.
    #[inline]
    pub(super) fn push(&mut self, record: &Record<'_>, value: &[u8], position: Position) {
        let number = self.records();
        self.values.output().extend_from_slice(value);
        self.values.commit(Position { line: number + 1, offset: number });
        if self.provenance {
            self.labels.header(b"sluicebox.stream", Some(self.stream.as_bytes()));
            self.labels.header(b"sluicebox.shard", Some(self.shard.as_bytes()));
            self.labels.header(b"sluicebox.sequence-number", Some(record.sequence.as_bytes()));
        }
        self.labels.push(record.key, record.arrived);
        self.bytes += value.len() + record.key.map_or(0, <[u8]>::len);
        let start = self.sequences.len();
        self.sequences.push_str(record.sequence);
        self.sources.push(Source { sequence: start..self.sequences.len(), index: record.index, position });
    }

    /// Counts input that is no record and no fault.
    pub(super) fn skip(&mut self, count: u64) {
        (0..count).for_each(|_| self.values.skip());
    }

    /// Adds a fault of `record`, or else of the shard.
    pub(super) fn reject(&mut self, record: Option<&Record<'_>>, rejection: Rejection) {
        self.bytes += rejection.data.as_ref().map_or(0, |data| data.len());
        self.letters.push((self.name(record.map(|record| (record.sequence, record.index))), rejection));
    }

    /// Leaves a draft that goes on after this one.
    pub(super) fn take(&mut self) -> Self {
        mem::replace(self, Self::new(&self.stream, &self.shard, self.provenance, self.records()))
    }

    /// Takes out the records and the faults. It can still [`trace`](Self::trace) the records afterwards.
    pub(super) fn contents(&mut self) -> (Option<RecordBatch>, Vec<Letter>) {
        let batch = mem::take(&mut self.values).take();
        (
            batch.map(|batch| batch.with_labels(mem::take(&mut self.labels).finish())),
            mem::take(&mut self.letters),
        )
    }

    /// Names the record of the stream that the batch's record in `rejection` came from.
    pub(super) fn trace(&self, rejection: Rejection) -> Letter {
        let index = rejection.position.and_then(|position| position.offset.checked_sub(self.first));
        let Some(source) = index.and_then(|index| self.sources.get(index as usize)) else {
            return (self.name(None), rejection);
        };
        (
            self.name(Some((&self.sequences[source.sequence.clone()], source.index))),
            rejection.at(source.position),
        )
    }

    /// The URL of the shard, or of the record with this sequence number and place in an aggregate.
    pub(super) fn name(&self, record: Option<(&str, Option<u32>)>) -> ObjectId {
        let mut key = format!("kinesis://{}/{}", self.stream, self.shard);
        if let Some((sequence, index)) = record {
            let _ = write!(key, "/{sequence}");
            index.into_iter().for_each(|index| _ = write!(key, "/{index}"));
        }
        ObjectId { key, ..ObjectId::default() }
    }
}
