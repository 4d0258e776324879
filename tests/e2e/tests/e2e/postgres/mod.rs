//! Kafka → PostgreSQL.

mod access;
mod changes;
mod columns;
mod faults;
mod offsets;

use std::ops::Range;
use std::process::Command;

use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use sluicebox_harness::{Database, PATIENCE, Scratch, Services, Topic, Worker, free_port};

use crate::support::Outcome;

/// It has no key, so a record that is written twice shows.
const NUMBERED: &str = "CREATE TABLE t (p int, n int)";

/// A topic, and a database.
struct Load {
    topic: Topic,
    database: Database,
    url: String,
    producer: ThreadedProducer<DefaultProducerContext>,
}

impl Load {
    fn new(partitions: i32, sql: &str) -> Self {
        let (kafka, database) = (&Services::from_env().kafka, Database::create());
        database.execute(sql);
        let producer = kafka.config().set("enable.idempotence", "true").create().unwrap();
        Self { topic: kafka.topic(partitions), url: database.url.clone(), database, producer }
    }

    /// Appends keys and values. An empty one is null.
    fn send(&self, partition: i32, records: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>) {
        for (key, value) in records {
            let [key, payload] = [key.as_ref(), value.as_ref()].map(|it| (!it.is_empty()).then_some(it));
            let record = BaseRecord { key, payload, ..BaseRecord::to(&self.topic.name).partition(partition) };
            self.producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        self.producer.flush(PATIENCE).unwrap();
    }

    fn send_values(&self, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.send(0, values.into_iter().map(|value| ("", value)));
    }

    fn send_numbered(&self, partition: i32, numbers: Range<u64>) {
        self.send(partition, numbers.map(|n| ("", format!(r#"{{"p":{partition},"n":{n}}}"#))));
    }

    fn count(&self) -> u64 {
        self.database.number("SELECT count(*) FROM t")
    }

    #[track_caller]
    fn expect_each_once(&self, count: u64) {
        self.expect("SELECT count(*), count(DISTINCT (p, n)) FROM t", &[&format!("{count}|{count}")]);
    }

    #[track_caller]
    fn expect(&self, sql: &str, lines: &[&str]) {
        assert_eq!(self.database.lines(sql), lines);
    }

    /// Demands these offsets, each with a cause and a message that together hold the hint.
    #[track_caller]
    fn expect_letters(&self, expected: &[(u64, &str)]) {
        let letters = self
            .database
            .lines("SELECT record_offset, cause, message FROM sluicebox_dead_letters ORDER BY 1");
        let fits = |(letter, (offset, hint)): (&String, &(u64, &str))| {
            letter.starts_with(&format!("{offset}|")) && letter.contains(hint)
        };
        assert!(letters.len() == expected.len() && letters.iter().zip(expected).all(fits), "{letters:#?}");
    }

    fn cp_command(&self, flags: &[&str]) -> Command {
        let services = Services::from_env();
        let mut command = Worker::command(&services.aws);
        command.args(["cp", &format!("kafka://{}/{}", services.kafka.brokers, self.topic.name), &self.url]);
        command.args(["--set", &format!("source.group={}", self.topic.name)]).env_remove("PGPASSWORD");
        command.args(if flags.contains(&"--table") { &[][..] } else { &["--table", "t"] }).args(flags);
        command
    }

    fn cp(&self, flags: &[&str]) -> Outcome {
        Outcome::of(&mut self.cp_command(flags))
    }

    /// A pipeline file for table `t`, with more lines in the `sink`.
    fn file(&self, sink: &str) -> String {
        let (brokers, topic, url) = (&Services::from_env().kafka.brokers, &self.topic.name, &self.url);
        format!(
            "[kafka]\nbrokers = {brokers:?}\n\
             [pipelines.load.source]\ntype = \"kafka\"\ntopics = [{topic:?}]\ngroup = {topic:?}\n\
             [pipelines.load.sink]\ntype = \"postgres\"\nurl = {url:?}\ntable = \"t\"\n{sink}"
        )
    }

    fn worker(&self, sink: &str) -> Worker {
        let http = format!("127.0.0.1:{}", free_port().unwrap());
        let file = format!("http = {http:?}\n{}", self.file(sink));
        Worker::spawn_text(&file, &Services::from_env().aws, &[]).listening_at(http)
    }

    fn check(&self, sink: &str) -> (Option<i32>, String) {
        self.call(&["check"], sink)
    }

    /// The exit status of a command that takes the pipeline's file, and all that it prints.
    fn call(&self, command: &[&str], sink: &str) -> (Option<i32>, String) {
        let folder = Scratch::new("check");
        let file = folder.path().join("pipeline.toml");
        std::fs::write(&file, self.file(sink)).unwrap();
        let outcome = Outcome::of(Worker::command(&Services::from_env().aws).args(command).arg(file));
        (outcome.status, outcome.stdout + &outcome.stderr)
    }
}
