//! An exactly-once pipeline's group and topics, seen from outside.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde_json::Value;

use crate::kafka::positions;
use crate::{PATIENCE, Topic};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Under exactly-once an empty queue says nothing about what has been delivered. This does.
pub struct Ledger {
    /// The group.
    pub name: String,
    /// The work topic.
    pub work: Topic,
    /// The ledger topic.
    pub entries: Topic,
    committed: BaseConsumer,
    uncommitted: BaseConsumer,
}

impl Ledger {
    /// The default one of the pipeline `ingest` into `topic`. It need not exist yet.
    pub fn of(topic: &Topic) -> Self {
        let name = format!("{}.ingest", topic.name);
        let [committed, uncommitted] = ["read_committed", "read_uncommitted"].map(|level| {
            let mut config = topic.kafka.config();
            config.set("group.id", &name).set("isolation.level", level).set("enable.auto.commit", "false");
            config.set("reconnect.backoff.max.ms", "500").set("log_level", "0");
            config.create().expect("create a consumer")
        });
        let [work, entries] = ["ingest.work", "ingest.ledger"].map(|suffix| topic.beside(suffix));
        Self { name, work, entries, committed, uncommitted }
    }

    /// Whether every partition has had an owner, all work is finished, and no open transaction hides any
    /// of `outputs` from a reader. Ask this after seeing the queue empty.
    pub fn is_settled(&self, outputs: &[&Topic]) -> bool {
        self.has_taken_all()
            && self.is_stable(&self.entries)
            && self.unfinished().is_empty()
            && outputs.iter().all(|topic| self.is_stable(topic))
    }

    /// Whether the group's offsets are at the work topic's end.
    pub fn has_taken_all(&self) -> bool {
        let ends = bounds(&self.uncommitted, &self.work, Offset::End);
        let partitions = positions(&self.committed, &self.work.name, Offset::Invalid);
        let committed = partitions.and_then(|list| self.committed.committed_offsets(list, TIMEOUT).ok());
        ends.is_some() && committed.as_ref().and_then(offsets) == ends
    }

    /// Whether `topic` has no open transaction.
    pub fn is_stable(&self, topic: &Topic) -> bool {
        let end = bounds(&self.uncommitted, topic, Offset::End);
        end.is_some() && bounds(&self.committed, topic, Offset::End) == end
    }

    /// How many records the work topic still holds.
    pub fn untrimmed(&self) -> Option<i64> {
        let sum = |bound| Some(bounds(&self.uncommitted, &self.work, bound)?.iter().sum::<i64>());
        Some(sum(Offset::End)? - sum(Offset::Beginning)?)
    }

    /// For each `bucket/key` that is started and not finished, how many of its records are committed.
    pub fn unfinished(&self) -> BTreeMap<String, u64> {
        let mut tasks = BTreeMap::new();
        self.entries.read(|record| {
            if let Some(key) = record.key().filter(|key| key.starts_with(b"t\xff")) {
                tasks.insert((record.partition(), key.to_vec()), record.payload().map(<[u8]>::to_vec));
            }
        });
        // The first task on a subject is the one that runs.
        let tasks = tasks.into_values().rev().flatten().map(|task| {
            let texts: Vec<_> = task.split(|&byte| byte == 0xff).collect();
            let progress: Value = serde_json::from_slice(texts[3]).unwrap_or_default();
            let delivered = progress["standing"]["delivered"].as_u64().unwrap_or(0);
            (String::from_utf8_lossy(texts[1]).into_owned(), delivered)
        });
        tasks.collect()
    }

    /// Removes every member from the group, as the end of its session would, and does not tell it.
    pub fn expel_members(&self) {
        const LEAVE_GROUP_V0: [u8; 8] = [0, 13, 0, 0, 0, 0, 0, 0];
        let groups = self.committed.fetch_group_list(Some(&self.name), PATIENCE).expect("describe a group");
        let live = groups.groups().iter().filter(|group| !matches!(group.state(), "Empty" | "Dead"));
        for member in live.flat_map(|group| group.members()) {
            // librdkafka has no call for this.
            let mut request = LEAVE_GROUP_V0.to_vec();
            for text in ["harness", &self.name, member.id()] {
                request.extend((text.len() as u16).to_be_bytes().into_iter().chain(text.bytes()));
            }
            let mut broker = TcpStream::connect(&self.work.kafka.brokers).expect("reach the broker");
            broker.write_all(&[&(request.len() as u32).to_be_bytes(), &request[..]].concat()).expect("ask");
            let mut reply = [0; 10];
            broker.read_exact(&mut reply).expect("hear the answer");
            assert!(matches!(reply[8..], [0, 0 | 25]), "neither removed nor unknown: {reply:?}");
        }
    }
}

fn bounds(consumer: &BaseConsumer, topic: &Topic, bound: Offset) -> Option<Vec<i64>> {
    offsets(&consumer.offsets_for_times(positions(consumer, &topic.name, bound)?, TIMEOUT).ok()?)
}

fn offsets(list: &TopicPartitionList) -> Option<Vec<i64>> {
    list.elements().iter().map(|it| it.offset().to_raw().filter(|&offset| offset >= 0)).collect()
}
