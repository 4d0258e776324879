//! Rejecting, before they are sent, the records that the topic's settings say it would refuse.
//!
//! A broker refuses a whole request for one record, and finding that record slows the others.

use std::time::{SystemTime, UNIX_EPOCH};

use sluicebox_record::{Cause, Decoded, Label, RecordBatch, Rejection};

use crate::Topic;
use crate::admin::Settings;

/// The most that the lengths of a header's name and value take.
const HEADER_LENGTHS: usize = 10;

pub(crate) struct Screen {
    pub(crate) topic: String,
    /// Of a value with its key and headers.
    pub(crate) max_size: usize,
    pub(crate) settings: Settings,
}

impl Topic {
    /// Puts a rejection in the place of each record that the topic's settings rule out. Its
    /// [`flow`](Self::flow) rejects them too, but out of order.
    pub fn screen(&self, decoded: Decoded) -> Vec<Decoded> {
        let Ok(batch) = decoded else { return vec![decoded] };
        let unfit = self.0.screen.read().unfit(&batch);
        batch.interleave(unfit)
    }
}

impl Screen {
    /// The records to send, and the rejections of the others.
    pub(crate) fn apply(&self, batch: RecordBatch) -> (RecordBatch, Vec<Rejection>) {
        let (unfit, rejections): (Vec<_>, Vec<_>) = self.unfit(&batch).into_iter().unzip();
        if unfit.is_empty() {
            return (batch, rejections);
        }
        (batch.select((0..batch.len()).filter(|index| unfit.binary_search(index).is_err())), rejections)
    }

    fn unfit(&self, batch: &RecordBatch) -> Vec<(usize, Rejection)> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
        let mut unfit = Vec::new();
        for (index, record) in batch.records().enumerate() {
            let label = batch.labels().map(|labels| labels.get(index));
            let size = record.len() + label.map_or(0, |label| label.size(HEADER_LENGTHS));
            let rejection = if size > self.max_size {
                Rejection { data: None, ..batch.reject(index, Cause::RecordTooLarge, self.too_large(size)) }
            } else if let Some(reason) = self.objection(label, now) {
                batch.reject(index, Cause::RecordRefused, format!("topic `{}` {reason}", self.topic))
            } else {
                continue;
            };
            unfit.push((index, rejection));
        }
        unfit
    }

    fn too_large(&self, size: usize) -> String {
        let Self { topic, max_size, .. } = self;
        format!(
            "a record of {size} bytes, with its key and headers, is above the limit of {max_size}; \
             raise `max.message.bytes` of topic `{topic}`"
        )
    }

    fn objection(&self, label: Option<Label<'_>>, now: i64) -> Option<&'static str> {
        let Settings { compacted, max_behind, max_ahead, .. } = self.settings;
        if compacted && label.and_then(Label::key).is_none() {
            return Some("is compacted, so it refuses a record without a key; give each record one");
        }
        match label?.timestamp()? {
            ..0 => Some("takes no timestamp before 1970"),
            time if max_behind.is_some_and(|limit| now - time > limit) => {
                Some("refuses a timestamp so far in the past; raise its `message.timestamp.before.max.ms`")
            }
            time if max_ahead.is_some_and(|limit| time - now > limit) => {
                Some("refuses a timestamp so far in the future; raise its `message.timestamp.after.max.ms`")
            }
            _ => None,
        }
    }
}
