//! Topics: creating them and reading them back.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, AlterConfig, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::{PATIENCE, block_on, unique_name, wait_until};

/// A broker. Each call connects anew, so that it works across a restart.
#[derive(Clone, Debug)]
pub struct Kafka {
    /// Its `host:port`.
    pub brokers: String,
}

impl Kafka {
    /// The broker at `host:port`.
    pub fn new(brokers: &str) -> Self {
        Self { brokers: brokers.to_owned() }
    }

    /// A new, empty topic.
    pub fn topic(&self, partitions: i32) -> Topic {
        self.create(&unique_name("topic"), partitions)
    }

    /// Creates the topic `name`.
    pub fn create(&self, name: &str, partitions: i32) -> Topic {
        let topic = self.adopt(name);
        let request = NewTopic::new(&topic.name, partitions, TopicReplication::Fixed(1));
        let mut outcomes =
            block_on(self.admin().create_topics([&request], &AdminOptions::new())).expect("reach the broker");
        outcomes.remove(0).expect("create a topic");
        wait_until("the new topic has a leader", || topic.try_count().is_some());
        topic
    }

    /// A handle on a topic that someone else creates.
    pub fn adopt(&self, name: &str) -> Topic {
        Topic { name: name.to_owned(), kafka: self.clone(), delete_on_drop: true }
    }

    /// Whether any consumer is in `group`.
    pub fn has_members(&self, group: &str) -> bool {
        let groups = self.consumer().fetch_group_list(Some(group), PATIENCE).expect("describe a group");
        groups.groups().iter().any(|group| !matches!(group.state(), "Empty" | "Dead"))
    }

    /// Settings for a client of this broker.
    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers);
        config
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().expect("create an admin client")
    }

    fn consumer(&self) -> BaseConsumer {
        self.consumer_at("read_committed")
    }

    fn consumer_at(&self, isolation: &str) -> BaseConsumer {
        let mut config = self.config();
        config
            .set("isolation.level", isolation)
            .set("group.id", "harness")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("fetch.wait.max.ms", "50")
            .set("fetch.queue.backoff.ms", "5");
        config.create().expect("create a consumer")
    }
}

/// A topic that is deleted on drop.
pub struct Topic {
    /// The topic's name.
    pub name: String,
    /// Its broker.
    pub kafka: Kafka,
    delete_on_drop: bool,
}

impl Topic {
    /// Leaves the topic in place on drop, for a broker that is about to go or cannot delete.
    pub fn kept(mut self) -> Self {
        self.delete_on_drop = false;
        self
    }

    /// The topic in which a pipeline into this one puts dead letters by default.
    pub fn dead_letter_topic(&self) -> Topic {
        self.beside("dead-letter")
    }

    pub(crate) fn beside(&self, suffix: &str) -> Topic {
        let mut topic = self.kafka.adopt(&format!("{}.{suffix}", self.name));
        topic.delete_on_drop = self.delete_on_drop;
        topic
    }

    /// Makes `name` the topic's only setting that differs from the broker's.
    pub fn configure(&self, name: &str, value: &str) {
        let request = AlterConfig::new(ResourceSpecifier::Topic(&self.name)).set(name, value);
        let mut outcomes = block_on(self.kafka.admin().alter_configs([&request], &AdminOptions::new()))
            .expect("reach the broker");
        outcomes.remove(0).expect("configure a topic");
        wait_until("the setting applies", || self.setting(name).as_deref() == Some(value));
    }

    /// The value of a setting such as `retention.ms`.
    pub fn setting(&self, name: &str) -> Option<String> {
        let topic = ResourceSpecifier::Topic(&self.name);
        let mut outcomes = block_on(self.kafka.admin().describe_configs([&topic], &AdminOptions::new()))
            .expect("reach the broker");
        outcomes.remove(0).expect("describe a topic").get(name)?.value.clone()
    }

    /// Whether the broker knows the topic.
    pub fn exists(&self) -> bool {
        partitions(&self.kafka.consumer(), &self.name).is_some()
    }

    /// How many records have been written, by offsets: transaction markers count too.
    pub fn count(&self) -> u64 {
        let mut count = None;
        wait_until("the topic tells its offsets", || {
            count = self.try_count();
            count.is_some()
        });
        count.unwrap_or_default()
    }

    /// Waits until no transaction hides a record. A commit returns before its markers are written, and a
    /// killed producer's transaction stays open until it times out.
    pub fn wait_for_markers(&self) {
        wait_until("every transaction has ended", || {
            let written = self.try_count_at("read_uncommitted");
            written.is_some() && self.try_count() == written
        });
    }

    fn try_count(&self) -> Option<u64> {
        self.try_count_at("read_committed")
    }

    fn try_count_at(&self, isolation: &str) -> Option<u64> {
        let consumer = self.kafka.consumer_at(isolation);
        let ends = positions(&consumer, &self.name, Offset::End)?;
        let ends = consumer.offsets_for_times(ends, PATIENCE).ok()?;
        let ends = ends.elements();
        ends.iter().map(|end| u64::try_from(end.offset().to_raw()?).ok()).sum()
    }

    /// A reader at the start of every partition.
    pub fn reader(&self) -> TopicReader {
        let consumer = self.kafka.consumer();
        let starts = positions(&consumer, &self.name, Offset::Beginning)
            .unwrap_or_else(|| panic!("there is no topic {}", self.name));
        consumer.assign(&starts).expect("assign partitions");
        TopicReader { consumer, at_end: vec![false; starts.count()] }
    }

    /// Passes the value of every record now in the topic to `visit`.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8])) {
        self.read(|record| visit(record.payload().unwrap_or_default()));
    }

    /// Every record, in order within each partition.
    pub fn records(&self) -> Vec<TopicRecord> {
        let mut records = Vec::new();
        self.read(|record| records.push(TopicRecord::from(record)));
        records
    }

    /// Passes every record now in the topic to `visit`.
    pub fn read(&self, mut visit: impl FnMut(&BorrowedMessage<'_>)) {
        let mut reader = self.reader();
        let mut last_progress = Instant::now();
        while !reader.at_end.iter().all(|at_end| *at_end) {
            if let Some(record) = reader.poll(Duration::from_millis(100)) {
                visit(&record);
                last_progress = Instant::now();
            }
            assert!(last_progress.elapsed() < PATIENCE, "cannot read {} to its end", self.name);
        }
    }

    /// The value of every record, in order within each partition.
    pub fn values(&self) -> Vec<Vec<u8>> {
        let mut values = Vec::new();
        self.for_each(|value| values.push(value.to_vec()));
        values
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        if self.delete_on_drop {
            let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(5)));
            let _ = block_on(self.kafka.admin().delete_topics(&[&self.name], &options));
        }
    }
}

/// All of a record, with its bytes as text.
#[derive(Clone, Debug)]
pub struct TopicRecord {
    /// Where it is stored.
    pub partition: i32,
    /// Its key, unless that is null.
    pub key: Option<String>,
    /// Its value, unless that is null.
    pub value: Option<String>,
    /// Milliseconds since 1970.
    pub timestamp: Option<i64>,
    /// Names and values, in order.
    pub headers: Vec<(String, Option<String>)>,
}

impl From<&BorrowedMessage<'_>> for TopicRecord {
    fn from(record: &BorrowedMessage<'_>) -> Self {
        let text = |bytes: Option<&[u8]>| bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let headers = record.headers().into_iter().flat_map(|headers| headers.iter());
        Self {
            partition: record.partition(),
            key: text(record.key()),
            value: text(record.payload()),
            timestamp: record.timestamp().to_millis(),
            headers: headers.map(|header| (header.key.to_owned(), text(header.value))).collect(),
        }
    }
}

/// Follows a topic as it grows.
pub struct TopicReader {
    consumer: BaseConsumer,
    /// For each partition, whether its end has been reached once.
    at_end: Vec<bool>,
}

impl TopicReader {
    /// The next record; or nothing, at the latest after `timeout`.
    pub fn poll(&mut self, timeout: Duration) -> Option<BorrowedMessage<'_>> {
        let outcome = self.consumer.poll(timeout)?;
        if let Err(KafkaError::PartitionEOF(partition)) = outcome {
            self.at_end[partition as usize] = true;
        }
        // The client recovers from the other errors by itself.
        outcome.ok()
    }
}

fn partitions(consumer: &BaseConsumer, topic: &str) -> Option<usize> {
    // Asking for the topic by name would create it on a broker that allows that.
    let metadata = consumer.fetch_metadata(None, PATIENCE).expect("reach the broker");
    let found = metadata.topics().iter().find(|it| it.name() == topic)?;
    Some(found.partitions().len())
}

pub(crate) fn positions(consumer: &BaseConsumer, topic: &str, offset: Offset) -> Option<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for partition in 0..partitions(consumer, topic)? {
        list.add_partition_offset(topic, partition as i32, offset).ok()?;
    }
    Some(list)
}
