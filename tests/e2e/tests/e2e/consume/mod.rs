//! Consuming topics: through `cat`, and through the connector where a test has to control the demand.

mod decoding;
mod group;
mod printing;
mod truncation;

use std::process::Command;

use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer as _, ThreadedProducer};
use sluicebox_harness::{PATIENCE, Services, Topic, Worker};

use crate::support::Outcome;

type Record<'a> = BaseRecord<'a, [u8], [u8]>;

struct Producer(ThreadedProducer<DefaultProducerContext>);

fn topic(partitions: i32) -> Topic {
    Services::from_env().kafka.topic(partitions)
}

fn client(properties: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &Services::from_env().kafka.brokers);
    config.extend(properties.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
    config
}

fn to(topic: &Topic, partition: i32) -> Record<'_> {
    Record::to(&topic.name).partition(partition)
}

impl Producer {
    fn new(properties: &[(&str, &str)]) -> Self {
        Self(client(properties).set("enable.idempotence", "true").create().unwrap())
    }

    fn queue(&self, mut record: Record<'_>) {
        while let Err((error, unsent)) = self.0.send(record) {
            assert_eq!(error, KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull));
            self.flush();
            record = unsent;
        }
    }

    fn flush(&self) {
        self.0.flush(PATIENCE).unwrap();
    }

    fn send(&self, topic: &Topic, partition: i32, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        values.into_iter().for_each(|value| self.queue(to(topic, partition).payload(value.as_ref())));
        self.flush();
    }
}

fn cat_command(topic: &str, flags: &[&str]) -> Command {
    let services = Services::from_env();
    let mut command = Worker::command(&services.aws);
    command.args(["cat", &format!("kafka://{}/{topic}", services.kafka.brokers)]).args(flags);
    command
}

fn cat(topic: &Topic, flags: &[&str]) -> Outcome {
    Outcome::of(&mut cat_command(&topic.name, flags))
}
