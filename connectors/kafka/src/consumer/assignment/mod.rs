//! One partition, for as long as it is ours.

mod reading;

use std::fmt;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use futures::stream::{self, Stream};
use rdkafka::Offset;
use rdkafka::error::RDKafkaErrorCode;
use sluicebox_engine::Source;
use sluicebox_record::{Consumed, TopicPartition};

use super::Shared;
use super::lookup::{Life, Lookup};
use super::tenure::{Hold, Revocation};
use crate::admin::Answer;
use crate::{ConsumeError, Start};
use reading::Reading;

/// A partition that is ours. It is handed back when all clones, and their sources, have been dropped.
/// Calls that ask the cluster wait for as long as it is out of reach.
#[derive(Clone)]
pub struct Assignment(Arc<Inner>);

struct Inner {
    hold: Arc<Hold>,
    life: Arc<Life>,
    log: Range<u64>,
    bounded: bool,
    shared: Arc<Shared>,
}

impl Assignment {
    pub(super) fn new(
        shared: &Arc<Shared>,
        hold: Hold,
        (life, log): (Arc<Life>, Range<u64>),
        bounded: bool,
    ) -> Self {
        Self(Arc::new(Inner { hold: Arc::new(hold), life, log, bounded, shared: shared.clone() }))
    }

    /// Itself or, if its topic was deleted, the same partition of the next topic of that name, once
    /// there is one. Offsets of the one mean nothing in the other.
    pub async fn renewed(&self) -> Self {
        let Inner { hold, life, bounded, shared, .. } = &*self.0;
        if !*life.over.borrow() {
            return self.clone();
        }
        let (life, log) = self.insist(super::describe).await;
        Self(Arc::new(Inner { hold: hold.clone(), life, log, bounded: *bounded, shared: shared.clone() }))
    }

    /// The partition.
    pub fn partition(&self) -> &TopicPartition {
        &self.0.hold.0.partition
    }

    /// The cluster's id.
    pub fn cluster_id(&self) -> &str {
        &self.0.shared.cluster_id
    }

    /// The topic's id, which a recreated topic does not share. Empty before Kafka 2.8.
    pub fn topic_id(&self) -> &str {
        &self.0.life.id
    }

    /// From the log's first offset to its last stable one, when the partition was assigned.
    pub fn log(&self) -> Range<u64> {
        self.0.log.clone()
    }

    /// The same as it is now.
    pub async fn current_log(&self) -> Result<Range<u64>, ConsumeError> {
        self.ask(|lookup, partition| lookup.logs(partition)).await
    }

    /// The offset that `start` stands for. A partition that has appeared since the consumer was opened
    /// is new as a whole, so its latest offset is its first.
    pub async fn resolve(&self, start: &Start) -> Result<u64, ConsumeError> {
        let Inner { log, shared, .. } = &*self.0;
        let time = match start {
            Start::Latest if shared.at_start.contains(self.partition()) => return Ok(log.end),
            Start::Earliest | Start::Latest => Offset::Beginning,
            Start::Time(time) => Offset::Offset(time.as_millisecond().max(0)),
            Start::Group(group) => match self.offset_of(group).await {
                Some(offset) => return Ok(offset),
                None if shared.has_offsets(group).await => Offset::Beginning,
                None => {
                    let topic = self.partition().topic.to_string();
                    return Err(ConsumeError::NoGroupOffset { group: group.clone(), topic });
                }
            },
        };
        let offset = self.ask(move |lookup, partition| lookup.offsets(partition, time)).await?;
        Ok(offset.unwrap_or(log.end))
    }

    /// The offset that our own group has committed.
    pub async fn committed(&self) -> Option<u64> {
        self.offset_of(&self.0.shared.group).await
    }

    /// The committed records from `offset` on. It completes once the partition is
    /// [revoked](Self::revocation), and fails with a [`ConsumeError`]. A new run ends the one before.
    ///
    /// Batches count against the consumer's memory until they are dropped.
    pub fn source(&self, offset: u64) -> Source<Consumed> {
        let (assignment, end) = (self.clone(), self.0.bounded.then_some(self.0.log.end));
        Source::from_stream_with(move || assignment.stream(offset, end))
    }

    /// What [`source`](Self::source) emits, up to any `end`.
    pub(crate) fn stream(
        &self,
        offset: u64,
        end: Option<u64>,
    ) -> impl Stream<Item = Result<Consumed, ConsumeError>> + use<> {
        self.0.hold.0.reach.read_to(offset);
        let is_wanted = self.revocation().is_none() && end != Some(offset);
        let reading = is_wanted.then(|| Reading::start(self.clone(), offset, end));
        stream::try_unfold(reading, async |reading| {
            let Some(mut reading) = reading else { return Ok(None) };
            Ok(reading.next().await?.map(|consumed| (consumed, Some(reading))))
        })
    }

    /// The log's end, with what open transactions have written.
    pub(crate) async fn high_watermark(&self) -> Result<u64, ConsumeError> {
        let group = self.0.shared.group.clone();
        self.ask(move |lookup, partition| lookup.high_watermarks(&group, partition)).await
    }

    /// How the partition stopped being ours, if it has. `Clean` turns into `Lost` when its moment is over.
    pub fn revocation(&self) -> Option<Revocation> {
        *self.0.hold.0.revocation.borrow()
    }

    /// Waits for a [`revocation`](Self::revocation).
    pub async fn revoked(&self) -> Revocation {
        self.0.hold.0.revoked(Revocation::Clean).await
    }

    /// Waits until the [`revocation`](Self::revocation) is `Lost`.
    pub async fn lost(&self) {
        self.0.hold.0.revoked(Revocation::Lost).await;
    }

    /// Hands a revoked partition back while clones remain. They must do nothing more with it.
    pub(crate) fn release(&self) {
        self.0.hold.0.release();
    }

    pub(crate) fn is_released(&self) -> bool {
        self.0.hold.0.is_released()
    }

    /// Has the group's offset set to `offset`, the next to read, soon and at the latest on leaving.
    /// Outside a group it does nothing.
    pub fn commit(&self, offset: u64) {
        *self.0.hold.0.offset.lock() = Some(offset);
    }

    /// The offset that `group` has committed.
    pub async fn offset_of(&self, group: &str) -> Option<u64> {
        let group = group.to_owned();
        self.ask(move |lookup, partition| lookup.committed(&group, partition)).await.ok().flatten()
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl Fn(&Lookup, &[TopicPartition]) -> Answer<Vec<T>> + Send + Sync + 'static,
    ) -> Result<T, ConsumeError> {
        tokio::select! {
            biased;
            error = self.deleted() => Err(error),
            answer = self.insist(question) => Ok(answer),
        }
    }

    async fn insist<T: Send + 'static>(
        &self,
        question: impl Fn(&Lookup, &[TopicPartition]) -> Answer<Vec<T>> + Send + Sync + 'static,
    ) -> T {
        let (partition, what) =
            (self.partition().clone(), format!("look up offsets of {}", self.partition()));
        let answer = self.0.shared.lookup.ask(&what, move |lookup| {
            question(lookup, slice::from_ref(&partition))?.pop().ok_or(RDKafkaErrorCode::UnknownPartition)
        });
        answer.await
    }

    async fn deleted(&self) -> ConsumeError {
        let _ = self.0.life.over.subscribe().wait_for(|&over| over).await;
        ConsumeError::Deleted(self.partition().clone())
    }
}

impl fmt::Debug for Assignment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Assignment").field(self.partition()).finish()
    }
}
