//! SQS → S3 → decompress → lines → Kafka, at least once. Start with `graph.rs`.

mod graph;
mod job;

use std::sync::Arc;

use sluicebox_aws::Aws;
use sluicebox_engine::{Materializer, StreamError};
use sluicebox_kafka::{Delivered, Topic, TopicOptions};
use sluicebox_record::{Budget, Cause, DeadLetter, Decoded, Health, ObjectId, Rejection};
use sluicebox_s3::{After, Download, S3};
use sluicebox_sqs::Queue;

use crate::RunError;
use crate::config::{Format, Pipeline};
use crate::counters::Counters;

/// Thirty days.
const DEAD_LETTER_SETTINGS: &[(&str, &str)] = &[("retention.ms", "2592000000")];
/// After this many dead letters only each thousandth is logged; the topic has them all.
const LOGGED_IN_FULL: u64 = 1000;

/// The connectors of one pipeline.
pub(crate) struct Ingest {
    name: String,
    queue: Queue,
    s3: S3,
    after: After,
    format: Format,
    topic: Topic,
    /// Absent if bad input is left to the queue's redrive policy.
    dead_letters: Option<Topic>,
    budget: Budget,
    /// Where objects' graphs run, away from the heartbeats.
    workers: Materializer,
    pub(crate) counters: Counters,
}

impl Ingest {
    /// Waits for as long as Kafka is out of reach.
    pub(crate) async fn connect(
        pipeline: &Pipeline,
        budget: &Budget,
        health: &Health,
        workers: &Materializer,
    ) -> Result<Self, RunError> {
        let Pipeline { name, queue, cluster, .. } = pipeline;
        let aws = Aws::load(sluicebox_sqs::region_of(queue), pipeline.role.as_deref()).await?;
        let destination = TopicOptions {
            keyed: false,
            name: pipeline.topic.clone(),
            create_with: pipeline.create_topic.then_some(&[]),
            max_record_size: pipeline.max_record_size,
        };
        let topic = Topic::open(cluster, destination, &budget.output, health).await?;
        let mut dead_letters = None;
        if let Some(name) = pipeline.dead_letter_topic.clone() {
            let options =
                TopicOptions { name, create_with: Some(DEAD_LETTER_SETTINGS), ..TopicOptions::default() };
            dead_letters = Some(Topic::open(cluster, options, &budget.dead_letters, health).await?);
        }
        Ok(Self {
            name: name.clone(),
            queue: Queue::new(&aws, queue, health),
            s3: S3::new(&aws, pipeline.read.clone(), budget, health),
            after: pipeline.read.after.clone(),
            format: pipeline.format,
            topic,
            dead_letters,
            budget: budget.clone(),
            workers: workers.clone(),
            counters: Counters::default(),
        })
    }

    fn count_read(&self, decoded: Decoded) -> Decoded {
        let records =
            decoded.as_ref().map_or_else(|rejection| rejection.is_record().into(), |batch| batch.len());
        self.counters.records_read.add(records as u64);
        decoded
    }

    /// Counts what was delivered, and passes on what was not.
    fn count_delivered(&self, outcome: Result<Delivered, Rejection>) -> Option<Rejection> {
        let count = |delivered: Delivered| {
            self.counters.records_delivered.add(delivered.records);
            self.counters.blank_lines.add(delivered.skipped);
        };
        outcome.map(count).err()
    }

    /// Returns the number of dead letters made: none for an object that our own `after` removed.
    async fn reject_from(self: Arc<Self>, download: Download, rejection: Rejection) -> u64 {
        if rejection.cause == Cause::ObjectMissing && download.was_removed_by_us().await {
            self.counters.ignored_events.add(1);
            return 0;
        }
        self.reject(Some(download.object()), rejection).await;
        1
    }

    /// Returns once the dead letter is stored, or at once if the queue's policy takes over.
    async fn reject(self: Arc<Self>, object: Option<ObjectId>, rejection: Rejection) {
        let letter = DeadLetter::new(&self.name, object, rejection);
        if let Some(topic) = &self.dead_letters {
            let size = letter.rejection.data.as_ref().map_or(0, |data| data.len());
            // Rare, and too large to be part of every job's future.
            Box::pin(topic.deliver_one(size, |limit| letter.to_json(limit))).await;
        }
        let DeadLetter { object, rejection, .. } = &letter;
        self.counters.records_dead_lettered.add(rejection.is_record().into());
        self.counters.dead_letters.add(1);
        let count = self.counters.dead_letters.get();
        if count <= LOGGED_IN_FULL || count.is_multiple_of(LOGGED_IN_FULL) || self.dead_letters.is_none() {
            tracing::warn!(
                pipeline = self.name,
                object = object.as_ref().map(tracing::field::display),
                line = rejection.position.map(|position| position.line),
                cause = %rejection.cause,
                problem = rejection.message,
                "{}",
                if self.dead_letters.is_some() { "dead letter" } else { "left to the queue's redrive policy" },
            );
        }
    }
}

/// A fault of ours while decoding one object must not bring that object back for ever.
fn unexpected(error: &StreamError) -> Rejection {
    Rejection::new(Cause::Internal, error.to_string())
}
