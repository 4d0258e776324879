//! The records of the work and ledger topics. Every later release must read them: see `golden/`.
//!
//! Texts are joined by the byte 0xFF, which UTF-8 lacks. Times are milliseconds since 1970.
//!
//! | Topic | Key | Value |
//! |---|---|---|
//! | work | subject | order |
//! | ledger | `h` | the [`Header`], as JSON |
//! | ledger | `t`, an unfinished task's offset in the work topic | when it was queued, subject, order, progress |
//! | ledger | `e`, subject, name | when it was written, or nothing if it never expires; the entry |
//! | ledger | `x` | the time before which entries may have expired |

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};
use sluicebox_record::{LabelsBuilder, Position, RecordBatch, Span};

use super::Work;

pub(super) const VERSION: u32 = 1;
pub(super) const HEADER: &[u8] = b"h";
pub(super) const TASKS: &[u8] = b"t\xff";
pub(super) const ENTRIES: &[u8] = b"e\xff";
pub(super) const EXPIRED_BEFORE: &[u8] = b"x";
const SEPARATOR: u8 = 0xff;

/// The first record of each partition of the ledger.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Header {
    pub(super) version: u32,
    pub(super) work_id: String,
    pub(super) ledger_id: String,
    pub(super) partitions: NonZeroU16,
    pub(super) created: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) feeder: Option<String>,
}

impl Header {
    pub(super) fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("strings and numbers always serialize")
    }
}

/// Work that has been taken from the work topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Taken {
    pub(super) offset: u64,
    pub(super) queued: i64,
    pub(super) work: Work,
    pub(super) progress: String,
}

impl Taken {
    pub(super) fn encode(&self, progress: &str) -> Vec<u8> {
        join(&[&self.queued.to_string(), &self.work.subject, &self.work.order, progress])
    }

    pub(super) fn decode(key: &[u8], value: &[u8]) -> Option<Self> {
        let ([_, offset], [queued, subject, order, progress]) = (split(key)?, split(value)?);
        let work = Work { subject: subject.into(), order: order.into() };
        Some(Self {
            offset: offset.parse().ok()?,
            queued: queued.parse().ok()?,
            work,
            progress: progress.into(),
        })
    }
}

pub(super) fn task_key(offset: u64) -> Vec<u8> {
    join(&["t", &format!("{offset:020}")])
}

pub(super) fn entry_key(subject: &str, name: &str) -> Vec<u8> {
    join(&["e", subject, name])
}

pub(super) fn entry_name(key: &[u8]) -> Option<&str> {
    split(key).map(|[_, _, name]| name)
}

pub(super) fn entry(written: Option<i64>, text: &str) -> Vec<u8> {
    join(&[&written.map(|time| time.to_string()).unwrap_or_default(), text])
}

pub(super) fn read_entry(value: &[u8]) -> Option<(Option<i64>, &str)> {
    split(value).map(|[written, text]| (written.parse().ok(), text))
}

pub(super) fn read_time(value: &[u8]) -> Option<i64> {
    str::from_utf8(value).ok()?.parse().ok()
}

pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn join(texts: &[&str]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(texts.iter().map(|text| text.len() + 1).sum());
    for text in texts {
        joined.extend_from_slice(text.as_bytes());
        joined.push(SEPARATOR);
    }
    joined.pop();
    joined
}

fn split<const N: usize>(joined: &[u8]) -> Option<[&str; N]> {
    let (mut parts, mut texts) = (joined.split(|&byte| byte == SEPARATOR), [""; N]);
    for text in &mut texts {
        *text = str::from_utf8(parts.next()?).ok()?;
    }
    Some(texts)
}

/// A batch of each partition, key and value. A tombstone has no value.
pub(super) fn batch<'a>(records: impl Iterator<Item = (i32, &'a [u8], Option<&'a [u8]>)>) -> RecordBatch {
    let (mut buffer, mut spans, mut labels) = (Vec::new(), Vec::new(), LabelsBuilder::default());
    for (partition, key, value) in records {
        let start = buffer.len() as u32;
        buffer.extend_from_slice(value.unwrap_or_default());
        spans.push(Span { start, end: buffer.len() as u32, line: 0, offset: 0 });
        labels.push(Some(key), None);
        labels.direct_to(partition);
        if value.is_none() {
            labels.mark_tombstone();
        }
    }
    RecordBatch::new(buffer.into(), spans, Position::START, 0).with_labels(labels.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_matches_its_golden_file() {
        let (work_id, ledger_id) = ("w".into(), "l".into());
        let header =
            Header { version: 1, work_id, ledger_id, partitions: NonZeroU16::MIN, created: 5, feeder: None };
        let work = Work { subject: "logs/a\0é".into(), order: "read".into() };
        let taken = Taken { offset: 7, queued: 6, work, progress: "half".into() };
        let records = [
            (HEADER.to_vec(), header.encode()),
            (task_key(7), taken.encode("half")),
            (entry_key("logs/a", "7c1e"), entry(Some(8), "done")),
            (entry_key("logs/a", ""), entry(None, "")),
        ];
        let lines =
            records.iter().map(|(key, value)| format!("{} {}", key.escape_ascii(), value.escape_ascii()));
        assert_eq!(Vec::from_iter(lines), Vec::from_iter(include_str!("../../golden/ledger-v1.txt").lines()));
        assert_eq!(Taken::decode(&records[1].0, &records[1].1), Some(taken));
        assert_eq!(
            (entry_name(&records[2].0), read_entry(&records[2].1)),
            (Some("7c1e"), Some((Some(8), "done")))
        );
        assert_eq!(read_entry(&records[3].1), Some((None, "")));
        assert_eq!(serde_json::from_slice::<Header>(&records[0].1).unwrap().feeder, None);
        let golden = include_str!("../../golden/ledger-header-v1.json").trim_end().as_bytes();
        assert_eq!(serde_json::from_slice::<Header>(golden).unwrap().encode(), golden);
    }
}
