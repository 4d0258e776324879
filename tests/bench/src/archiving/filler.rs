//! Filling a topic quickly, in batches as a busy producer makes them.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use sluicebox_harness::{PATIENCE, Topic};

pub struct Filler {
    producer: ThreadedProducer<DefaultProducerContext>,
    topic: String,
}

impl Filler {
    pub fn new(topic: &Topic) -> Result<Self> {
        let producer = (topic.kafka.config())
            .set("enable.idempotence", "true")
            .set("compression.type", "lz4")
            .set("batch.size", "262144")
            .set("linger.ms", "100")
            .create()?;
        Ok(Self { producer, topic: topic.name.clone() })
    }

    pub fn send(&self, partition: i32, timestamp: Option<i64>, key: &[u8], value: &[u8]) -> Result<()> {
        let mut record = BaseRecord::to(&self.topic).partition(partition).key(key).payload(value);
        record.timestamp = timestamp;
        while let Err((error, unsent)) = self.producer.send(record) {
            ensure!(matches!(error, KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull)), error);
            thread::sleep(Duration::from_millis(5));
            record = unsent;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.producer.flush(PATIENCE)?)
    }
}
