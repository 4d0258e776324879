//! Files of the Lenses connector, run as they are.

mod commands;
mod round_trips;
mod sinks;
mod sources;

use std::collections::BTreeMap;
use std::process::Command;

use sluicebox_harness::{Bucket, Scratch, Services, Topic, Worker, free_port, unique_name};

use crate::restore::site::{Record, Target, contents, now, producer, send, text, topic};

const BYTES: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";
const STRING: &str = "org.apache.kafka.connect.storage.StringConverter";

/// A connector's properties. Its worker's file reads keys and values as JSON without schemas.
#[derive(Clone)]
struct Connector {
    name: String,
    text: String,
}

impl Connector {
    fn new(class: &str, kcql: &str) -> Self {
        let name = unique_name("connector");
        let class = format!("io.lenses.streamreactor.connect.aws.s3.{class}");
        Self {
            text: format!("name={name}\nconnector.class={class}\ntasks.max=1\nconnect.s3.kcql={kcql}\n"),
            name,
        }
    }

    fn sink(bucket: &Bucket, topic: &Topic, clauses: &str) -> Self {
        let kcql = format!("INSERT INTO {}:lake SELECT * FROM {} {clauses}", bucket.name, topic.name);
        Self::new("sink.S3SinkConnector", &kcql).with(&format!("topics={}", topic.name))
    }

    fn source(bucket: &Bucket, topic: &Topic, clauses: &str) -> Self {
        let kcql = format!("INSERT INTO {} SELECT * FROM {}:lake {clauses}", topic.name, bucket.name);
        Self::new("source.S3SourceConnector", &kcql).converting(STRING)
    }

    fn with(self, lines: &str) -> Self {
        Self { text: format!("{}{lines}\n", self.text), ..self }
    }

    fn converting(self, class: &str) -> Self {
        self.with(&format!("key.converter={class}\nvalue.converter={class}"))
    }

    /// `sluicebox ARGUMENTS FILE --worker FILE`, with both files in `folder`.
    fn command(&self, arguments: &[&str], folder: &Scratch) -> Command {
        let services = Services::from_env();
        let converter = |part| {
            format!(
                "{part}.converter=org.apache.kafka.connect.json.JsonConverter\n{part}.converter.schemas.enable=false"
            )
        };
        let worker = format!(
            "bootstrap.servers={}\ngroup.id=connect-cluster\n{}\n{}\nsluicebox.http=127.0.0.1:{}\n\
             consumer.session.timeout.ms=6000\nconsumer.heartbeat.interval.ms=300\n",
            services.kafka.brokers,
            converter("key"),
            converter("value"),
            free_port().unwrap(),
        );
        let own = if self.text.starts_with('{') { "s3.json" } else { "s3.properties" };
        let [own, shared] = [(own, &self.text), ("connect.properties", &worker)].map(|(name, text)| {
            let path = folder.path().join(name);
            std::fs::write(&path, text).unwrap();
            path
        });
        let mut command = Worker::command(&services.aws);
        command.args(arguments).arg(own).arg("--worker").arg(shared);
        command
    }

    fn spawn(&self) -> Worker {
        let folder = Scratch::new("connector");
        let mut command = self.command(&["run"], &folder);
        Worker::spawn_in(folder, &mut command)
    }

    /// Runs until the bucket has `count` objects of data, and gives them.
    #[track_caller]
    fn write(&self, bucket: &Bucket, count: usize) -> BTreeMap<String, Vec<u8>> {
        let mut worker = self.spawn();
        worker.wait_until("the files are there", || data_keys(bucket).len() >= count);
        worker.stop();
        objects(bucket)
    }

    /// Runs until the topic has `count` records, and gives them.
    #[track_caller]
    fn read(&self, topic: &Topic, count: usize) -> Vec<Record> {
        let mut worker = self.spawn();
        worker.wait_until("the records are there", || contents(topic).len() >= count);
        assert_eq!(worker.stop().dead_letters, 0);
        contents(topic)
    }
}

fn bucket() -> Bucket {
    Services::from_env().bucket()
}

fn target(partitions: i32) -> Target {
    topic(partitions).into()
}

fn topic_of(partitions: i32, records: &[Record]) -> Topic {
    let topic = topic(partitions);
    send(&producer(&[]), &topic, records);
    topic
}

fn data_keys(bucket: &Bucket) -> Vec<String> {
    bucket.keys().into_iter().filter(|key| !key.contains("_sluicebox/") && !key.starts_with('.')).collect()
}

fn objects(bucket: &Bucket) -> BTreeMap<String, Vec<u8>> {
    data_keys(bucket).into_iter().map(|key| (key.clone(), bucket.get(&key).into())).collect()
}

fn as_text(objects: BTreeMap<String, Vec<u8>>) -> Vec<(String, String)> {
    objects.into_iter().map(|(key, bytes)| (key, String::from_utf8(bytes).unwrap())).collect()
}

fn values(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| str::from_utf8(record.value.as_ref().unwrap()).unwrap()).collect()
}
