//! The one copy: from librdkafka's messages into a batch.

use std::collections::VecDeque;

use sluicebox_record::{Cause, Decoded, LabelsBuilder, Position, RecordBatch, Span, TopicPartition};

use crate::consumer::native::Message;

/// What a header takes beyond its bytes.
const HEADER_OVERHEAD: usize = 24;

pub(super) struct Copied {
    pub(super) records: Vec<Decoded>,
    pub(super) count: usize,
    pub(super) bytes: usize,
    pub(super) next_offset: u64,
}

/// Copies about `most` bytes of the records that `messages` starts with, which are at least one, as far
/// as they are of one partition and before `end`.
pub(super) fn copy(
    messages: &VecDeque<Message>,
    partition: &TopicPartition,
    end: u64,
    most: usize,
) -> Copied {
    let (origin, first) = (messages[0].origin(), messages[0].offset());
    let end = end.min(first.saturating_add(u32::MAX.into()));
    let (mut count, mut size) = (0, 0);
    for message in messages {
        if size >= most || message.origin() != origin || message.news().is_some() || message.offset() >= end {
            break;
        }
        (count, size) = (count + 1, size + message.value().map_or(0, <[u8]>::len));
    }
    let (mut buffer, mut spans) = (Vec::with_capacity(size), Vec::with_capacity(count));
    let (mut labels, mut label_bytes, mut unreadable) = (LabelsBuilder::with_capacity(count), 0, Vec::new());
    let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
    for message in messages.range(..count) {
        let (start, offset) = (buffer.len() as u32, (message.offset() - first) as u32);
        buffer.extend_from_slice(message.value().unwrap_or_default());
        let headers = message.headers(|name, value| {
            label_bytes += name.len() + length(value) + HEADER_OVERHEAD;
            labels.header(name, value);
        });
        unreadable.extend(headers.err().map(|error| (spans.len(), error)));
        spans.push(Span { start, end: buffer.len() as u32, line: offset, offset });
        labels.push(message.key(), message.timestamp());
        if message.value().is_none() {
            labels.mark_tombstone();
        }
        label_bytes += length(message.key());
        if label_bytes >= most {
            break;
        }
    }
    let (count, bytes) = (spans.len(), buffer.len() + label_bytes);
    let position = Position { line: first + 1, offset: first };
    let batch = RecordBatch::new(buffer.into_boxed_slice().into(), spans, position, 0)
        .with_labels(labels.finish())
        .with_partition(partition.clone());
    let rejections = unreadable.into_iter().map(|(index, error)| {
        (
            index,
            batch.reject(index, Cause::Malformed, format!("the record's headers cannot be read: {error}")),
        )
    });
    let rejections = rejections.collect();
    Copied {
        records: batch.interleave(rejections),
        count,
        bytes,
        next_offset: messages[count - 1].offset() + 1,
    }
}
