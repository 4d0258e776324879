//! Delivering batches: each record ends up acknowledged, or rejected on its own account.

use rdkafka::error::RDKafkaErrorCode;
use sluicebox_record::{Backoff, Cause, RecordBatch, Rejection, Reservation};

use crate::cluster::without_value;
use crate::native::Report;
use crate::topic::Slot;
use crate::{Delivered, Topic};

/// What librdkafka allocates for each record, and our span of it.
const RECORD_OVERHEAD: usize = 256;
const BATCH_OVERHEAD: usize = 1024;

impl Topic {
    /// Waits until the memory pool has room for [`deliver_one`](Self::deliver_one) to make a record
    /// from `size` bytes.
    pub async fn room_for_one(&self, size: usize) -> Reservation {
        self.0.memory.reserve(3 * size + BATCH_OVERHEAD).await
    }

    /// Produces the one record that `encode` makes for a given size limit. If the brokers refuse it,
    /// it is made again for a limit of zero, until they accept.
    pub async fn deliver_one(&self, _room: Reservation, encode: impl Fn(usize) -> bytes::Bytes) {
        let (mut limit, mut backoff) = (self.max_record_size(), Backoff::default());
        let _pending = self.0.symptoms.pending();
        while let Some(refusal) = self.send(RecordBatch::single(encode(limit))).await.pop() {
            self.0.symptoms.note(refusal.message);
            limit = 0;
            backoff.wait().await;
        }
    }

    /// Waits until the memory pool has room for `batch`.
    pub(crate) async fn charge(self, batch: RecordBatch) -> RecordBatch {
        // librdkafka keeps a compressed copy while a request is in flight.
        let bytes = 2 * batch.buffer_size() + batch.len() * RECORD_OVERHEAD + BATCH_OVERHEAD;
        batch.charged_to(self.0.memory.reserve(bytes).await)
    }

    pub(crate) async fn deliver(self, batch: RecordBatch) -> (Delivered, Vec<Rejection>) {
        let (records, skipped) = (batch.len(), batch.skipped());
        let _pending = (records > 0).then(|| self.0.symptoms.pending());
        let rejections = self.send(batch).await;
        (Delivered { records: (records - rejections.len()) as u64, skipped }, rejections)
    }

    /// Sends until every record is acknowledged or refused on its own; returns the latter.
    async fn send(&self, mut batch: RecordBatch) -> Vec<Rejection> {
        let (mut rejections, mut backoff, mut isolating) = (Vec::new(), Backoff::default(), false);
        while !batch.is_empty() {
            let slot = if isolating { &self.0.isolating } else { &self.0.batching };
            let (sent, mut failed) = self.attempt(slot, batch).await;
            if isolating {
                let refused = failed.extract_if(.., |(_, error)| blames_record(*error));
                rejections.extend(refused.map(|(index, error)| {
                    sent.reject(
                        index,
                        Cause::RecordRefused,
                        format!("topic `{}` refused the record: {error}", self.0.name),
                    )
                }));
            }
            // A broker refuses a whole request for one record's fault.
            isolating |= failed.iter().any(|(_, error)| blames_record(*error));
            batch = sent.select(failed.iter().map(|(index, _)| *index));
            if let Some((_, error)) = failed.iter().find(|(_, error)| !blames_record(*error)) {
                self.0.symptoms.note(error.to_string());
                backoff.wait().await;
            }
        }
        rejections
    }

    async fn attempt(&self, slot: &Slot, batch: RecordBatch) -> Report {
        match self.0.producer(slot) {
            Ok(producer) => {
                let (partition, idle) = {
                    let mut rotation = self.0.rotation.lock();
                    (rotation.next(batch.buffer_size()), rotation.was_idle())
                };
                let report = producer.send(batch, partition);
                if idle {
                    let producer = producer.clone();
                    tokio::task::spawn_blocking(move || producer.hurry());
                }
                report.await.expect("a live producer reports on every batch")
            }
            Err(error) => {
                self.0.symptoms.note(without_value(error));
                let failed = (0..batch.len()).map(|index| (index, RDKafkaErrorCode::Fatal)).collect();
                (batch, failed)
            }
        }
    }
}

/// Whether the error is about a record. Every other one, known or not, is an outage.
fn blames_record(error: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::{InvalidRecord, MessageBatchTooLarge, MessageSizeTooLarge};
    matches!(error, MessageSizeTooLarge | MessageBatchTooLarge | InvalidRecord)
}
