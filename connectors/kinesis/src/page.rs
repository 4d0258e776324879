//! One reply's records, and places among them.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sluicebox_aws::Failure;

use crate::calls::{Fetched, milliseconds, unreadable};
use crate::kpl::Aggregate;
use crate::room::Room;

/// Where the reading of a shard goes on. Callers store it, so its JSON must not change.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Position {
    /// The place.
    pub start: Start,
    /// No record is owed that arrived before this time, in milliseconds since 1970.
    pub through: i64,
}

/// A place in a shard. There is none for "latest", which would move each time that it is asked for.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// At its oldest record.
    Oldest,
    /// At its first record of this time or later, in milliseconds since 1970.
    Time(i64),
    /// After the record with this sequence number.
    After(String),
    /// In the record with this sequence number, after so many of the records that it aggregates.
    Within(String, u32),
}

impl Start {
    /// Whether all of the record with this sequence number lies before it.
    pub(crate) fn is_past(&self, sequence: &str) -> bool {
        // They have up to 129 digits, and no leading zeros.
        let compare = |own: &str| own.len().cmp(&sequence.len()).then_with(|| own.cmp(sequence));
        match self {
            Self::Oldest | Self::Time(_) => false,
            Self::After(own) => compare(own).is_ge(),
            Self::Within(own, _) => compare(own).is_gt(),
        }
    }
}

/// What one call has brought.
pub struct Page {
    /// Where reading goes on after all of it.
    pub after: Position,
    /// Records that arrived between these times, if any did, have expired unread.
    pub lost: Option<Range<i64>>,
    /// Whether the shard is closed and has no more.
    pub is_last: bool,
    pub(crate) from: Position,
    pub(crate) contents: Contents,
}

/// A record as its producer gave it.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Its partition key.
    pub key: Option<&'a [u8]>,
    /// Its bytes.
    pub data: &'a [u8],
    /// When the stream took it, in milliseconds since 1970.
    pub arrived: Option<i64>,
    /// Its sequence number, or its aggregate's.
    pub sequence: &'a str,
    /// Its place in its aggregate, from 0, if it is in one.
    pub index: Option<u32>,
}

impl Page {
    /// Its records, with the Kinesis Producer Library's aggregates unpacked.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let start = &self.from.start;
        let stored = self.contents.rows.iter().map(|row| self.contents.record(row));
        stored.skip_while(|record| start.is_past(record.sequence)).flat_map(move |whole| {
            let done = match start {
                Start::Within(sequence, done) if sequence == whole.sequence => *done as usize,
                _ => 0,
            };
            let aggregate = Aggregate::read(whole.data);
            let plain = aggregate.is_none().then_some(whole);
            let parts = aggregate.into_iter().flatten().zip(0..);
            let parts = parts.map(move |((key, data), index)| Record {
                key: Some(key),
                data,
                index: Some(index),
                ..whole
            });
            plain.into_iter().chain(parts).skip(done)
        })
    }

    /// Where reading goes on if `record`, which is one of its own, is to come next.
    pub fn before(&self, record: &Record<'_>) -> Position {
        let start = Start::Within(record.sequence.to_owned(), record.index.unwrap_or(0));
        Position { start, through: self.from.through.max(record.arrived.unwrap_or(0)) }
    }

    /// The size of its records' data.
    pub fn bytes(&self) -> usize {
        self.contents.bytes()
    }

    /// How far it is from the shard's newest record.
    pub fn behind(&self) -> Duration {
        self.contents.behind
    }
}

/// A reply's records, in two buffers.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) next: Option<String>,
    pub(crate) behind: Duration,
    rows: Vec<Row>,
    data: Vec<u8>,
    /// Keys and sequence numbers.
    text: String,
    _memory: Option<Room>,
}

struct Row {
    data: Range<usize>,
    key: Range<usize>,
    sequence: Range<usize>,
    arrived: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply<'a> {
    #[serde(borrow)]
    records: Vec<Stored<'a>>,
    next_shard_iterator: Option<String>,
    millis_behind_latest: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Stored<'a> {
    #[serde(borrow)]
    data: Text<'a>,
    #[serde(borrow)]
    partition_key: Option<Text<'a>>,
    #[serde(borrow)]
    sequence_number: Text<'a>,
    approximate_arrival_timestamp: Option<f64>,
}

/// Copied only if it has escapes, even inside an `Option`.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Contents {
    pub(crate) fn read(Fetched { json, memory, .. }: Fetched) -> Result<Self, Failure> {
        let reply: Reply<'_> = serde_json::from_slice(&json).map_err(unreadable)?;
        let size = reply.records.iter().map(|record| record.data.0.len() / 4 * 3).sum();
        let (mut data, mut text) = (Vec::with_capacity(size), String::new());
        let mut keep = |part: &str| {
            text.push_str(part);
            text.len() - part.len()..text.len()
        };
        let mut rows = Vec::with_capacity(reply.records.len());
        for record in &reply.records {
            let start = data.len();
            let decoded = base64_simd::STANDARD.decode_append(record.data.0.as_bytes(), &mut data);
            decoded.map_err(|_| Failure::described("a record's data in the reply is not Base64"))?;
            rows.push(Row {
                data: start..data.len(),
                key: keep(record.partition_key.as_ref().map_or("", |key| &key.0)),
                sequence: keep(&record.sequence_number.0),
                arrived: record.approximate_arrival_timestamp.map(milliseconds),
            });
        }
        let behind = Duration::from_millis(reply.millis_behind_latest.unwrap_or(0).min(i64::MAX as u64));
        Ok(Self { next: reply.next_shard_iterator, behind, rows, data, text, _memory: Some(memory) })
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.data.len()
    }

    /// The last record's sequence number and time.
    pub(crate) fn last(&self) -> Option<(&str, Option<i64>)> {
        self.rows.last().map(|row| (&self.text[row.sequence.clone()], row.arrived))
    }

    fn record(&self, row: &Row) -> Record<'_> {
        Record {
            key: Some(&self.text.as_bytes()[row.key.clone()]).filter(|key| !key.is_empty()),
            data: &self.data[row.data.clone()],
            arrived: row.arrived,
            sequence: &self.text[row.sequence.clone()],
            index: None,
        }
    }
}
