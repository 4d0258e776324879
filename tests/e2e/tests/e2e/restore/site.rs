//! Topics with every byte in view, and the commands between them and a bucket.

use rdkafka::ClientConfig;
use rdkafka::message::{Header, Headers, Message, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use sluicebox_harness::{Bucket, PATIENCE, Services, Topic, Worker, unique_name};

use crate::support::Outcome;

pub type Nullable = Option<Vec<u8>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub partition: i32,
    pub key: Nullable,
    pub value: Nullable,
    pub headers: Vec<(String, Nullable)>,
    pub timestamp: i64,
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub fn text(partition: i32, value: &str, timestamp: i64) -> Record {
    Record { partition, value: Some(value.into()), timestamp, ..Record::default() }
}

/// A topic, and the one for its dead letters.
pub struct Target(pub Topic, pub Topic);

impl From<Topic> for Target {
    fn from(topic: Topic) -> Self {
        let dead_letters = topic.dead_letter_topic();
        Self(topic, dead_letters)
    }
}

pub fn absent() -> Target {
    Services::from_env().kafka.adopt(&unique_name("restored")).into()
}

pub fn topic(partitions: i32) -> Topic {
    Services::from_env().kafka.topic(partitions)
}

pub fn url(topic: &str) -> String {
    format!("kafka://{}/{topic}", Services::from_env().kafka.brokers)
}

pub fn producer(properties: &[(&str, &str)]) -> BaseProducer {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &Services::from_env().kafka.brokers).set("enable.idempotence", "true");
    config.extend(properties.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
    config.create().unwrap()
}

pub fn send(producer: &BaseProducer, topic: &Topic, records: &[Record]) {
    for Record { partition, key, value, headers, timestamp } in records {
        let headers = headers
            .iter()
            .fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value: value.as_ref() }));
        let record = BaseRecord::to(&topic.name).partition(*partition).timestamp(*timestamp).headers(headers);
        let record = BaseRecord { key: key.as_ref(), payload: value.as_ref(), ..record };
        producer.send(record).map_err(|(error, _)| error).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

/// Each partition's committed records, one partition after the other.
pub fn contents(topic: &Topic) -> Vec<Record> {
    let mut records = Vec::new();
    topic.read(|message| {
        let headers = message.headers().into_iter().flat_map(|headers| headers.iter());
        records.push(Record {
            partition: message.partition(),
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: headers.map(|header| (header.key.into(), header.value.map(Vec::from))).collect(),
            timestamp: message.timestamp().to_millis().unwrap(),
        });
    });
    records.sort_by_key(|record| record.partition);
    records
}

pub struct Site(pub Bucket);

impl Site {
    pub fn new() -> Self {
        Self(Services::from_env().bucket())
    }

    pub fn url(&self, prefix: &str) -> String {
        format!("s3://{}/{prefix}", self.0.name)
    }

    #[track_caller]
    pub fn back_up(&self, topic: &Topic, prefix: &str, flags: &[&str]) {
        cp(&url(&topic.name), &self.url(prefix), flags).expect(0, &[]);
    }

    pub fn restore(&self, prefix: &str, topic: &Topic, flags: &[&str]) -> Outcome {
        cp(&self.url(prefix), &url(&topic.name), flags)
    }
}

pub fn cp(from: &str, to: &str, flags: &[&str]) -> Outcome {
    Outcome::of(Worker::command(&Services::from_env().aws).args(["cp", from, to, "--envelope"]).args(flags))
}
