//! One stream's batches on their way, kept in order.
//!
//! Any number are in flight through one producer, which keeps their order. Once a record fails, the
//! lane closes: what failed is sent again batch by batch, oldest first, and only then does it open.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::LocalBoxFuture;
use futures::stream::FuturesOrdered;
use futures::{FutureExt, StreamExt};
use sluicebox_record::{RecordBatch, Rejection};

use crate::native::{Producer, Report};
use crate::watch::Pending;
use crate::{Delivered, Topic};

type Outcome = (Delivered, Vec<Rejection>);

/// A batch after its first attempt.
struct Attempted {
    /// What becomes of it if no more is refused.
    outcome: Outcome,
    failure: Option<(Report, Pending)>,
}

pub(crate) struct Lane {
    topic: Topic,
    attempts: FuturesOrdered<LocalBoxFuture<'static, Attempted>>,
    /// The producer of all `attempts`, unless it has turned a record away. A later batch must not
    /// take its successor, and get ahead of those whose failure is not yet known.
    producer: Option<Arc<Producer>>,
    /// Only the first is running.
    retries: VecDeque<LocalBoxFuture<'static, Outcome>>,
}

impl Lane {
    pub(crate) fn new(topic: Topic) -> Self {
        Self { topic, attempts: FuturesOrdered::new(), producer: None, retries: VecDeque::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.attempts.is_empty() && self.retries.is_empty()
    }

    /// Whether a batch may be sent.
    pub(crate) fn is_open(&self) -> bool {
        self.retries.is_empty() && (self.attempts.is_empty() || self.producer.is_some())
    }

    pub(crate) fn send(&mut self, batch: RecordBatch) {
        let (topic, skipped) = (&self.topic, batch.skipped());
        let (batch, rejections) = topic.0.screen.read().apply(batch);
        let outcome = (Delivered { records: batch.len() as u64, skipped }, rejections);
        if batch.is_empty() {
            return self.attempts.push_back(async { Attempted { outcome, failure: None } }.boxed_local());
        }
        let pending = topic.0.symptoms.pending();
        let producer = self.producer.take().or_else(|| topic.producer(&topic.0.batching));
        let (report, all_taken) = topic.attempt(producer.clone(), batch);
        self.producer = producer.filter(|_| all_taken);
        // A batch that has succeeded frees its memory at once, whatever those before it do.
        let failure = report.map(|report| (!report.1.is_empty()).then_some((report, pending)));
        self.attempts.push_back(failure.map(|failure| Attempted { outcome, failure }).boxed_local());
    }

    /// Notes that no batch will follow, so that none need wait for it.
    pub(crate) fn end(&self) {
        if let Some(producer) = &self.producer {
            producer.linger.end_gathering();
        }
    }

    /// What became of a batch. Pending also when there is none.
    pub(crate) fn poll(&mut self, task: &mut Context<'_>) -> Poll<Outcome> {
        while let Poll::Ready(Some(Attempted { outcome, failure })) = self.attempts.poll_next_unpin(task) {
            if self.attempts.is_empty() {
                self.producer = None;
            }
            let Some(failure) = failure else { return Poll::Ready(outcome) };
            self.retries.push_back(retry(self.topic.clone(), outcome, failure).boxed_local());
        }
        let Some(first) = self.retries.front_mut() else { return Poll::Pending };
        let outcome = ready!(first.poll_unpin(task));
        self.retries.pop_front();
        Poll::Ready(outcome)
    }
}

async fn retry(topic: Topic, outcome: Outcome, (report, _pending): (Report, Pending)) -> Outcome {
    let (mut delivered, mut rejections) = outcome;
    let refused = topic.settle(report).await;
    delivered.records -= refused.len() as u64;
    rejections.extend(refused);
    (delivered, rejections)
}
