//! Kafka → S3 and local folders, exactly once.

mod changes;
mod chaos;
mod faults;
mod files;
mod status;
mod stops;
mod take_over;
mod wall_clock;

use std::ops::Range;
use std::process::Command;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use serde_json::Value;
use sluicebox_harness::proxy::{HttpProxy, Request};
use sluicebox_harness::{AwsEndpoints, Bucket, PATIENCE, Services, Topic, Worker, block_on, free_port};

use crate::support::Outcome;

/// The shortest session that the broker allows, and quick rebalances.
const GROUP_PROPERTIES: &str =
    r#"{ "session.timeout.ms" = "6000", "max.poll.interval.ms" = "6000", "heartbeat.interval.ms" = "300" }"#;

/// A topic, and a bucket behind a proxy.
struct Archive {
    topic: Topic,
    bucket: Bucket,
    s3: HttpProxy,
    producer: ThreadedProducer<DefaultProducerContext>,
}

/// A record's partition and offset, which its value states.
type Id = (i32, u64);

impl Archive {
    fn new(partitions: i32) -> Self {
        let services = Services::from_env();
        Self {
            topic: services.kafka.topic(partitions),
            bucket: services.bucket(),
            s3: HttpProxy::start(&services.aws.s3),
            producer: producer(),
        }
    }

    fn send(&self, partition: i32, values: impl IntoIterator<Item = String>) {
        for (index, value) in values.into_iter().enumerate() {
            let record = BaseRecord::to(&self.topic.name).partition(partition).key("k").payload(&value);
            self.producer.send(record).map_err(|(error, _)| error).unwrap();
            if index % 20_000 == 19_999 {
                self.producer.flush(PATIENCE).unwrap();
            }
        }
        self.producer.flush(PATIENCE).unwrap();
    }

    /// Appends the records that will have these `offsets`, each with a `text` of its own.
    fn produce_with(&self, partition: i32, offsets: Range<u64>, text: impl Fn(u64) -> String) {
        self.send(partition, offsets.map(|n| format!(r#"{{"p":{partition},"n":{n},"text":"{}"}}"#, text(n))));
    }

    fn produce(&self, partition: i32, offsets: Range<u64>) {
        self.produce_with(partition, offsets, |n| (n % 2).to_string());
    }

    fn aws(&self) -> AwsEndpoints {
        through(&self.s3)
    }

    fn url(&self) -> String {
        format!("s3://{}/lake", self.bucket.name)
    }

    /// A pipeline file with more lines at the `top` and in the `sink`.
    fn file(&self, top: &str, sink: &str) -> String {
        let (brokers, topic, url) = (&Services::from_env().kafka.brokers, &self.topic.name, self.url());
        format!(
            "{top}\n[kafka]\nbrokers = {brokers:?}\nproperties = {GROUP_PROPERTIES}\n\
             [pipelines.archive.source]\ntype = \"kafka\"\ntopics = [{topic:?}]\ngroup = {topic:?}\n\
             [pipelines.archive.sink]\ntype = \"s3\"\nurl = {url:?}\n{sink}"
        )
    }

    fn worker(&self, top: &str, sink: &str) -> Worker {
        spawn(&self.file(top, sink), &self.aws())
    }

    fn cp_command(&self, aws: &AwsEndpoints, to: &str, settings: &[&str]) -> Command {
        let from = format!("kafka://{}/{}", Services::from_env().kafka.brokers, self.topic.name);
        let mut command = Worker::command(aws);
        command.args(["cp", &from, to]).args(settings.iter().flat_map(|setting| ["--set", setting]));
        command
    }

    fn cp(&self, settings: &[&str]) -> Outcome {
        Outcome::of(&mut self.cp_command(&self.aws(), &self.url(), settings))
    }

    fn data_keys(&self) -> Vec<String> {
        self.bucket.keys().into_iter().filter(|key| !key.starts_with("lake/_")).collect()
    }

    /// Every record in the bucket, as often as it occurs, in order.
    fn stored(&self) -> Vec<Id> {
        let mut stored = Vec::from_iter(self.data_keys().iter().flat_map(|key| ids(&self.bucket.get(key))));
        stored.sort_unstable();
        stored
    }

    /// The marker of a partition, if it has one.
    fn marker(&self, partition: i32) -> Option<Value> {
        let key = format!("lake/_sluicebox/markers/{}/{partition}.marker", self.topic.name);
        let reply =
            block_on(Services::from_env().s3.get_object().bucket(&self.bucket.name).key(key).send()).ok()?;
        serde_json::from_slice(&block_on(reply.body.collect()).ok()?.to_vec()).ok()
    }

    /// Whether all of a partition before `end` is visible, by its marker.
    fn has_reached(&self, partition: i32, end: u64) -> bool {
        self.marker(partition).is_some_and(|it| it["next_offset"] == end && it["pending"][0].is_null())
    }
}

fn producer() -> ThreadedProducer<DefaultProducerContext> {
    let brokers = &Services::from_env().kafka.brokers;
    ClientConfig::new().set("bootstrap.servers", brokers).set("enable.idempotence", "true").create().unwrap()
}

fn through(proxy: &HttpProxy) -> AwsEndpoints {
    AwsEndpoints { s3: proxy.url(), ..Services::from_env().aws.clone() }
}

fn spawn(file: &str, aws: &AwsEndpoints) -> Worker {
    let http = format!("127.0.0.1:{}", free_port().unwrap());
    Worker::spawn_text(&format!("http = {http:?}\n{file}"), aws, &[]).listening_at(http)
}

fn ids(lines: &[u8]) -> Vec<Id> {
    let values = serde_json::Deserializer::from_slice(lines).into_iter::<Value>().map(Result::unwrap);
    values.map(|value| (value["p"].as_i64().unwrap() as i32, value["n"].as_u64().unwrap())).collect()
}

fn all(partitions: Range<i32>, offsets: Range<u64>) -> Vec<Id> {
    partitions.flat_map(|partition| offsets.clone().map(move |offset| (partition, offset))).collect()
}

fn is_part(request: &Request) -> bool {
    request.query.contains("partNumber")
}

fn is_completion(request: &Request) -> bool {
    request.is("POST") && request.query.contains("uploadId")
}

fn is_probe(request: &Request) -> bool {
    request.key().ends_with(".probe")
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}
