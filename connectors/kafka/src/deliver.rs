//! Delivering batches: each record ends up acknowledged, or rejected on its own account.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, ready};
use rdkafka::error::RDKafkaErrorCode;
use sluicebox_record::{Backoff, BatchBuilder, Cause, Label, Position, RecordBatch, Rejection, Reservation};
use tokio::sync::oneshot;

use crate::cluster::without_value;
use crate::native::{Producer, Report, all_failed};
use crate::topic::Slot;
use crate::{Topic, grouping};

/// What librdkafka allocates for each record, and our span and ticket for it.
const RECORD_OVERHEAD: usize = 256;
/// What it allocates for each header, and for a record's list of them.
const HEADER_OVERHEAD: usize = 64;
const BATCH_OVERHEAD: usize = 1024;
/// How often a batch that waits for its report looks whether its producer has died.
const LIFE_CHECK: Duration = Duration::from_millis(200);

impl Topic {
    /// Waits until the memory pool has room for [`deliver_each`](Self::deliver_each) to make a record
    /// from `size` bytes.
    pub async fn room_for_one(&self, size: usize) -> Reservation {
        self.0.memory.reserve(3 * size + BATCH_OVERHEAD).await
    }

    /// Produces the record that `encode` makes of each item for a given size limit. Those that the
    /// brokers refuse are made again for a limit of zero, until they accept. The caller holds each
    /// item's [room](Self::room_for_one).
    pub async fn deliver_each<T>(&self, items: &[T], encode: impl Fn(&T, usize) -> bytes::Bytes) {
        let (mut limit, mut backoff) = (self.max_record_size(), Backoff::default());
        let (mut unsent, _pending) = (Vec::from_iter(1..=items.len() as u64), self.0.symptoms.pending());
        loop {
            let Some(batch) = numbered(&unsent, |number| encode(&items[number - 1], limit)) else { return };
            let mut refusals = self.settle(self.attempt_alone(&self.0.batching, batch).await).await;
            unsent = refusals.iter().filter_map(|refusal| Some(refusal.position?.line)).collect();
            unsent.sort_unstable();
            let Some(refusal) = refusals.pop() else { return };
            self.0.symptoms.note(refusal.message);
            limit = 0;
            backoff.wait().await;
        }
    }

    /// Produces `batch` by itself, and returns what the brokers refuse of it.
    pub(crate) async fn deliver(&self, batch: RecordBatch) -> Vec<Rejection> {
        let (batch, _pending) = (self.clone().charge(batch).await, self.0.symptoms.pending());
        self.settle(self.attempt_alone(&self.0.batching, batch).await).await
    }

    /// Lays `batch` out for sending, and waits until the memory pool has room for it.
    pub(crate) async fn charge(self, batch: RecordBatch) -> RecordBatch {
        let (batch, bytes) = self.lay_out(batch);
        let room = match self.0.memory.account().try_reserve(bytes) {
            Some(room) => room,
            None => self.wait_for_room(&batch, bytes).await,
        };
        let batch = batch.charged_to(room);
        if let Some(producer) = self.producer(&self.0.batching) {
            producer.linger.sit_out_moment(&batch).await;
        }
        batch
    }

    /// The same for batches of which none is sent before all have room. Those of one topic ask
    /// for their room at once, so that they do not wait for each other.
    pub(crate) async fn charge_together(
        batches: Vec<(Self, RecordBatch)>,
    ) -> (Vec<(Self, RecordBatch)>, Vec<Reservation>) {
        let (mut laid_out, mut needs) = (Vec::with_capacity(batches.len()), Vec::<(Self, usize)>::new());
        for (topic, batch) in batches {
            let (batch, bytes) = topic.lay_out(batch);
            match needs.iter_mut().find(|(other, _)| Arc::ptr_eq(&other.0, &topic.0)) {
                Some((_, sum)) => *sum += bytes,
                None => needs.push((topic.clone(), bytes)),
            }
            laid_out.push((topic, batch));
        }
        let mut rooms = Vec::with_capacity(needs.len());
        for (topic, bytes) in needs {
            rooms.push(topic.0.memory.reserve(bytes).await);
        }
        (laid_out, rooms)
    }

    /// If a pool full of such batches does not fill a request, lingering would only keep the stream idle.
    async fn wait_for_room(&self, batch: &RecordBatch, bytes: usize) -> Reservation {
        // librdkafka leaves headers out when it judges whether one is full.
        let values: usize = batch.records().map(<[u8]>::len).sum();
        if values.saturating_mul(self.0.memory.capacity()) / bytes < self.batch_limit()
            && let Some(producer) = self.producer(&self.0.batching)
        {
            producer.linger.end_interval();
        }
        self.0.memory.reserve(bytes).await
    }

    /// Gives the batch as it is to be sent, and the memory that sending it takes.
    fn lay_out(&self, batch: RecordBatch) -> (RecordBatch, usize) {
        let partitions = self.0.rotation.lock().partition_count();
        let batch = grouping::by_partition(batch, partitions);
        // librdkafka keeps a compressed copy while a request is in flight, and its own of each label.
        let copies = |label: Label<'_>| match label.headers().len() {
            0 => 2 * label.size(0),
            headers => 2 * label.size(0) + (headers + 1) * HEADER_OVERHEAD,
        };
        let labels = batch.labels().map_or(0, |labels| labels.iter().map(copies).sum());
        let bytes = 2 * batch.buffer_size() + labels + batch.len() * RECORD_OVERHEAD + BATCH_OVERHEAD;
        (batch, bytes)
    }

    pub(crate) fn refusal(&self, batch: &RecordBatch, index: usize, error: RDKafkaErrorCode) -> Rejection {
        batch.reject(
            index,
            Cause::RecordRefused,
            format!("topic `{}` refused the record: {error}", self.0.name),
        )
    }

    /// Sends what failed until every record is acknowledged or refused on its own; returns the latter.
    pub(crate) async fn settle(&self, (mut sent, mut failed): Report) -> Vec<Rejection> {
        let (mut rejections, mut backoff, mut isolating) = (Vec::new(), None::<Backoff>, false);
        loop {
            let blamed = |&(index, error): &_| blames_record(&sent, index, error);
            if isolating {
                let refused = failed.extract_if(.., |failure| blamed(failure));
                rejections.extend(refused.map(|(index, error)| self.refusal(&sent, index, error)));
            }
            if failed.is_empty() {
                return rejections;
            }
            // A broker refuses a whole request for one record's fault.
            isolating |= failed.iter().any(blamed);
            if let Some((_, error)) = failed.iter().find(|failure| !blamed(failure)) {
                self.0.symptoms.note(error.to_string());
                // The first failure may be no more than a neighbour's refusal.
                match &mut backoff {
                    Some(backoff) => backoff.wait().await,
                    None => backoff = Some(Backoff::default()),
                }
            }
            let slot = if isolating { &self.0.isolating } else { &self.0.batching };
            let rest = sent.select(failed.iter().map(|(index, _)| *index));
            (sent, failed) = self.attempt_alone(slot, rest).await;
        }
    }

    pub(crate) fn producer(&self, slot: &Slot) -> Option<Arc<Producer>> {
        self.0.producer(slot).map_err(|error| self.0.symptoms.note(without_value(error))).ok()
    }

    /// For a batch that no other is about to follow.
    async fn attempt_alone(&self, slot: &Slot, batch: RecordBatch) -> Report {
        let producer = self.producer(slot);
        let (report, _) = self.attempt(producer.clone(), batch);
        if let Some(producer) = producer {
            producer.linger.end_gathering();
        }
        report.await
    }

    /// Queues `batch` at once. Gives its report, and whether the producer took every record.
    pub(crate) fn attempt(
        &self,
        producer: Option<Arc<Producer>>,
        batch: RecordBatch,
    ) -> (impl Future<Output = Report> + use<>, bool) {
        let Some(producer) = producer else {
            return (Either::Left(ready(all_failed(batch, RDKafkaErrorCode::Fatal))), false);
        };
        let (partition, idle) = {
            let mut rotation = self.0.rotation.lock();
            (rotation.next(batch.buffer_size()), rotation.was_idle())
        };
        let (done, report) = oneshot::channel();
        // The stream may have been aborted by then.
        let all_taken = producer.send(&self.0.name, batch, partition, |report| drop(done.send(report)));
        if idle {
            producer.linger.gather();
        }
        (Either::Right(reported(producer, report)), all_taken)
    }
}

/// A record for each of the ascending `numbers`, which it has as its line.
fn numbered(numbers: &[u64], record: impl Fn(usize) -> bytes::Bytes) -> Option<RecordBatch> {
    // A large record comes alone, and is not to be copied.
    if numbers == [Position::START.line] {
        return Some(RecordBatch::single(record(1)));
    }
    let mut batch = BatchBuilder::default();
    for &line in numbers {
        batch.output().extend_from_slice(&record(line as usize));
        batch.commit(Position { line, offset: 0 });
    }
    batch.take()
}

async fn reported(producer: Arc<Producer>, mut report: oneshot::Receiver<Report>) -> Report {
    loop {
        match tokio::time::timeout(LIFE_CHECK, &mut report).await {
            Ok(report) => return report.expect("a producer reports on every batch"),
            Err(_) if producer.is_dead() => producer.purge(),
            Err(_) => {}
        }
    }
}

/// Whether the error is about a record. Every other one, known or not, is an outage.
pub(crate) fn blames_record(batch: &RecordBatch, index: usize, error: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::{InvalidRecord, InvalidTimestamp, MessageBatchTooLarge, MessageSizeTooLarge};
    match error {
        // Without a timestamp of the record's own, the fault is in our clock.
        InvalidTimestamp => batch.labels().is_some_and(|labels| labels.get(index).timestamp().is_some()),
        RDKafkaErrorCode::UnknownPartition => {
            batch.labels().is_some_and(|labels| labels.get(index).target_partition().is_some())
        }
        _ => matches!(error, MessageSizeTooLarge | MessageBatchTooLarge | InvalidRecord),
    }
}
