//! All that a parser gave, apart from how it was batched.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::IgnoredAny;
use sluicebox_record::{Cause, Decoded, MIB, Position, Rejection};

/// A few bytes can unpack to any number, so an outcome is cut off here.
const MOST_BYTES: usize = 4 * MIB;

#[derive(Debug, PartialEq)]
pub struct Record {
    pub value: Bytes,
    pub key: Option<Bytes>,
    pub timestamp: Option<i64>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
    pub position: Position,
    pub member: Option<Arc<str>>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub items: Vec<Result<Record, Rejection>>,
    skipped: u64,
    bytes: usize,
}

impl Outcome {
    /// Takes what there is room for, and tells whether there is room for more.
    pub fn add(&mut self, element: &Decoded) -> bool {
        let batch = match element {
            Ok(batch) => batch,
            Err(rejection) => return self.push(Err(checked(rejection))),
        };
        self.skipped += batch.skipped();
        let mut labels = batch.labels().into_iter().flat_map(|labels| labels.iter());
        batch.records().enumerate().all(|(index, value)| {
            let (label, copy) = (labels.next(), Bytes::copy_from_slice);
            let headers = label.into_iter().flat_map(|label| label.headers());
            self.push(Ok(Record {
                value: copy(value),
                key: label.and_then(|label| label.key()).map(copy),
                timestamp: label.and_then(|label| label.timestamp()),
                headers: headers.map(|(name, value)| (copy(name), value.map(copy))).collect(),
                position: batch.position(index),
                member: batch.member().map(Arc::from),
            }))
        })
    }

    fn push(&mut self, item: Result<Record, Rejection>) -> bool {
        let (data, text) = match &item {
            Ok(record) => (Some(&record.value), record.member.as_deref()),
            Err(rejection) => (rejection.data.as_ref(), Some(&*rejection.message)),
        };
        self.bytes += size_of_val(&item) + data.map_or(0, Bytes::len) + text.map_or(0, str::len);
        self.items.push(item);
        self.is_whole()
    }

    pub fn is_whole(&self) -> bool {
        self.bytes < MOST_BYTES
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.items.iter().flatten()
    }

    fn ends_in_damaged_compression(&self) -> bool {
        matches!(self.items.last(), Some(Err(rejection)) if rejection.message.contains(" at compressed byte "))
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Self) {
        // How much a codec gives before it notices damage, and at which byte, depends on the chunks.
        let damaged = self.ends_in_damaged_compression() || other.ends_in_damaged_compression();
        let (ours, theirs) = (self.items.len(), other.items.len());
        for index in 0..if damaged { ours.min(theirs).saturating_sub(1) } else { ours.max(theirs) } {
            assert_eq!(self.items.get(index), other.items.get(index), "item {index} differs");
        }
        assert!(damaged || !self.is_whole() || self.skipped == other.skipped, "the counts skipped differ");
    }
}

impl FromIterator<Decoded> for Outcome {
    fn from_iter<I: IntoIterator<Item = Decoded>>(elements: I) -> Self {
        let mut outcome = Self::default();
        elements.into_iter().all(|element| outcome.add(&element));
        outcome
    }
}

/// A copy, which does not keep a reader's buffer alive.
fn checked(rejection: &Rejection) -> Rejection {
    let Rejection { cause, message, size, data, .. } = rejection;
    assert!(*cause != Cause::Internal && !message.is_empty(), "{rejection:?}");
    assert!(data.as_ref().is_none_or(|data| Some(data.len() as u64) <= *size), "{rejection:?}");
    Rejection { data: data.as_deref().map(Bytes::copy_from_slice), ..rejection.clone() }
}

/// Whether `bytes` are one JSON value in UTF-8, however deep and whatever the size of its numbers.
pub fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}
