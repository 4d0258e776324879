//! From rows that are envelopes to the records in them.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use sluicebox_record::{
    BatchBuilder, Cause, Decoded, LabelsBuilder, Position, RecordBatch, Rejection, TopicPartition,
};

use super::row::{Among, Field, Flaw, Row};
use super::types::{Binary, value_schema};

/// Which of the records in envelopes are read.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// If there are any, only the records of these topics, and those that name none.
    pub topics: Vec<String>,
    /// Only the records of this time or earlier, in milliseconds since 1970, and those without one.
    pub until: Option<i64>,
    /// Whether values are to be encoded anew. They come as they were decoded then, with their schema.
    pub decoded: bool,
}

/// Opens envelopes, ours or the Lenses connector's, as [`records`](crate::records) gives them for a file
/// of JSON, Avro or Parquet.
///
/// A record is bound for the partition that it came from. If its envelope names topic, partition and
/// offset, its batch is as if it had been consumed there: the `offset` of its position is the log's,
/// while the `line` stays the row's.
#[derive(Clone, Debug)]
pub struct EnvelopeReader {
    wanted: Arc<Wanted>,
    max_size: usize,
    partition: Option<i32>,
    /// The offset that the rows must reach, and whether those so far stop before it.
    end: Option<u64>,
    is_short: bool,
    schema: Option<Arc<str>>,
    binary: Binary,
    value_schema: Option<Arc<str>>,
}

impl EnvelopeReader {
    /// A record whose value has more than `max_size` bytes is rejected.
    pub fn new(wanted: Arc<Wanted>, max_size: usize) -> Self {
        Self {
            wanted,
            max_size,
            partition: None,
            end: None,
            is_short: true,
            schema: None,
            binary: Binary::default(),
            value_schema: None,
        }
    }

    /// Sets the partition of records whose envelopes name none.
    pub fn with_partition(self, partition: Option<i32>) -> Self {
        Self { partition, ..self }
    }

    /// Sets the offset that the last row is known to have.
    pub fn with_end(self, end: Option<u64>) -> Self {
        Self { end, ..self }
    }

    /// After the last element: a rejection if rows are missing at the end, and no other has said so.
    pub fn finish(&self) -> Option<Rejection> {
        let end = self.end.filter(|_| self.is_short)?;
        let message = format!("the file was cut short: it ends before offset {end}, the last in its name");
        Some(Rejection::new(Cause::Corrupt, message))
    }

    /// What becomes of one element, in order. A row that is no envelope is rejected.
    pub fn read(&mut self, element: Decoded) -> Vec<Decoded> {
        let Ok(rows) = element else {
            self.is_short = false;
            return vec![element];
        };
        if rows.schema() != self.schema.as_ref() {
            self.schema = rows.schema().cloned();
            self.binary = self.schema.as_deref().map(Binary::of).unwrap_or_default();
            self.value_schema = self.schema.as_deref().filter(|_| self.wanted.decoded).and_then(value_schema);
        }
        let (member, schema) = (rows.member().map(Arc::from), self.value_schema.clone());
        let mut pass = Pass { member, schema, ..Pass::default() };
        pass.labels = LabelsBuilder::with_capacity(rows.len());
        pass.values.output().reserve(rows.records().map(<[u8]>::len).sum());
        (0..rows.skipped()).for_each(|_| pass.values.skip());
        for (index, text) in rows.records().enumerate() {
            if let Err(fault) = pass.open(self, text, rows.position(index)) {
                self.is_short = false;
                pass.values.abandon();
                pass.flush();
                pass.done.push(Err(rows.reject(index, fault.cause(), fault.to_string())));
            }
        }
        pass.flush();
        pass.done
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(
        "the row is no envelope, because {0}; a file that was written without `envelope` is read without it"
    )]
    NoEnvelope(Flaw),
    #[error(
        "the row states version {0}, and this release reads envelopes of version 1; \
         use a later release of Sluicebox, or leave out `envelope` if the row is none"
    )]
    Later(i64),
    #[error(
        "a record of {size} bytes is above the limit of {limit}; \
         raise the topic's `max.message.bytes`, or `max_record_size` (`--max-record-size`)"
    )]
    TooLarge { size: usize, limit: usize },
}

impl From<Flaw> for Fault {
    fn from(flaw: Flaw) -> Self {
        if let Flaw::Later(version) = flaw { Self::Later(version) } else { Self::NoEnvelope(flaw) }
    }
}

impl Fault {
    fn cause(&self) -> Cause {
        match self {
            Self::NoEnvelope(Flaw::Syntax(error)) => error.cause(),
            Self::NoEnvelope(_) => Cause::Malformed,
            Self::Later(_) => Cause::UnsupportedFormat,
            Self::TooLarge { .. } => Cause::RecordTooLarge,
        }
    }
}

/// Where bytes that are not null lie in `Pass::label`.
type Place = Option<Range<usize>>;

/// One batch of rows being opened.
#[derive(Default)]
struct Pass {
    done: Vec<Decoded>,
    values: BatchBuilder,
    labels: LabelsBuilder,
    member: Option<Arc<str>>,
    schema: Option<Arc<str>>,
    /// What the records in `values` have in common, and the offset of the first.
    source: Option<TopicPartition>,
    first_offset: Option<u64>,
    /// A record's key and headers, until all of it is known to be good.
    label: Vec<u8>,
    headers: Vec<(Range<usize>, Place)>,
    scratch: Vec<u8>,
}

impl Pass {
    #[inline]
    fn open(
        &mut self,
        reader: &mut EnvelopeReader,
        text: &[u8],
        mut position: Position,
    ) -> Result<(), Fault> {
        let row = Row::parse(text)?;
        reader.is_short = row.offset.is_some() && row.offset < reader.end;
        let Wanted { topics, until, decoded } = &*reader.wanted;
        let is_other =
            |topic: crate::json::cursor::Text<'_>| !topics.iter().any(|it| topic.is(it.as_bytes()));
        let is_later = row.timestamp.zip(*until).is_some_and(|(time, until)| time > until);
        if is_later || (!topics.is_empty() && row.topic.is_some_and(is_other)) {
            return Ok(());
        }
        let key = self.key_and_headers(&row, &reader.binary)?;
        let value = if *decoded { row.value.decoded() } else { row.value };
        let has_value = value.append(reader.binary.value, self.values.output(), &mut self.scratch)?;
        let size = self.values.pending().len();
        if size > reader.max_size {
            return Err(Fault::TooLarge { size, limit: reader.max_size });
        }
        self.settle(&row, &mut position);
        self.values.commit(position);
        for (name, value) in self.headers.drain(..) {
            self.labels.header(&self.label[name], value.map(|value| &self.label[value]));
        }
        self.labels.push(key.map(|key| &self.label[key]), row.timestamp);
        if !has_value {
            self.labels.mark_tombstone();
        }
        if let Some(partition) = row.partition.or(reader.partition) {
            self.labels.direct_to(partition);
        }
        Ok(())
    }

    #[inline]
    fn key_and_headers(&mut self, row: &Row<'_>, binary: &Binary) -> Result<Place, Flaw> {
        let Self { label, headers, scratch, .. } = self;
        label.clear();
        headers.clear();
        let mut put = |field: Field<'_>, is_binary, label: &mut Vec<u8>| {
            let start = label.len();
            Ok::<_, Flaw>(field.append(is_binary, label, scratch)?.then_some(start..label.len()))
        };
        row.headers(|among, name, value| {
            let is_listed = matches!(among, Among::List);
            let name = put(name, is_listed && binary.header_list, label)?;
            let name = name.ok_or(Flaw::Shape("a header has no name"))?;
            let is_binary = if is_listed { binary.header_list } else { binary.header(&label[name.clone()]) };
            headers.push((name, put(value, is_binary, label)?));
            Ok(())
        })?;
        put(row.key, binary.key, label)
    }

    /// Starts another batch unless this one can hold the record's place in its log.
    #[inline]
    fn settle(&mut self, row: &Row<'_>, position: &mut Position) {
        let source = row.topic.zip(row.partition).filter(|_| row.offset.is_some());
        position.offset = source.and(row.offset).unwrap_or(position.offset);
        let is_same = match (source, &self.source) {
            (Some((topic, partition)), Some(it)) => {
                partition == it.partition && topic.is(it.topic.as_bytes())
            }
            (new, old) => new.is_none() && old.is_none(),
        };
        let is_near = |first: u64| (first..=first.saturating_add(u32::MAX.into())).contains(&position.offset);
        if !is_same || !self.first_offset.is_none_or(is_near) {
            self.flush();
            self.source = source.map(|(topic, partition)| TopicPartition {
                topic: String::from_utf8_lossy(topic.unescaped(&mut self.scratch)).into(),
                partition,
            });
        }
        self.first_offset.get_or_insert(position.offset);
    }

    /// Ends the batch. Before its first record there is none, and the buffer is kept.
    fn flush(&mut self) {
        let has_records = self.first_offset.take().is_some();
        let Some(mut batch) = self.values.take() else { return };
        if has_records {
            batch = batch.with_labels(mem::take(&mut self.labels).finish());
        }
        if let Some(source) = &self.source {
            batch = batch.with_partition(source.clone());
        }
        let batch = self.schema.iter().cloned().fold(batch, RecordBatch::with_schema);
        self.done.push(Ok(self.member.iter().fold(batch, RecordBatch::inside)));
    }
}
