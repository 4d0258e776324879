//! Asking the cluster about topics, logs and groups. Each question blocks, for a few seconds at most.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};
use regex::Regex;
use sluicebox_record::{ServiceHealth, TopicPartition};
use tokio::sync::watch;

use super::native::{Client, TopicFacts, describe_topics};
use crate::admin::{Answer, code, persist};
use crate::client::ClientConfig;
use crate::watch::Symptoms;

const TIMEOUT: Duration = Duration::from_secs(3);
/// Offsets come from each partition's leader or the group's coordinator, which have to be found first.
const OFFSETS_TIMEOUT: Duration = Duration::from_secs(8);

/// A topic from its creation to its deletion.
pub(super) struct Life {
    pub(super) id: String,
    pub(super) over: watch::Sender<bool>,
}

type Found = (TopicFacts, Arc<Life>);

pub(super) struct Lookup {
    pub(super) client: Arc<Client>,
    pub(super) symptoms: Symptoms,
    pub(super) lives: Mutex<HashMap<String, Arc<Life>>>,
    /// The topics to consume, in order.
    pub(super) names: Mutex<Vec<String>>,
    config: ClientConfig,
    /// A client can ask only about its own group, at its own isolation level. These never join theirs.
    groups: Mutex<HashMap<(String, &'static str), Arc<Client>>>,
    brokers: String,
    health: ServiceHealth,
}

impl Lookup {
    pub(super) fn new(client: Client, config: ClientConfig, brokers: &str, health: ServiceHealth) -> Self {
        let symptoms = Symptoms::clone(client.context());
        let (lives, names, groups) = Default::default();
        Self {
            client: Arc::new(client),
            symptoms,
            lives,
            names,
            config,
            groups,
            brokers: brokers.into(),
            health,
        }
    }

    /// Repeats `question`, off this thread, until it is answered.
    pub(super) async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        what: &str,
        question: impl Fn(&Self) -> Answer<T> + Send + Sync + 'static,
    ) -> T {
        let (lookup, what) = (self.clone(), format!("{what} at {}", self.brokers));
        persist(&self.health, &self.symptoms, &what, move || question(&lookup)).await
    }

    /// Empty if the cluster has none.
    pub(super) fn cluster_id(&self) -> String {
        self.client.client().fetch_cluster_id(TIMEOUT).unwrap_or_default()
    }

    pub(super) fn matching(&self, pattern: &Regex) -> Answer<Vec<String>> {
        Ok(super::matching(&self.client.fetch_metadata(None, TIMEOUT).map_err(code)?, pattern))
    }

    /// Describes the topics, and ends the life of any whose name another has taken.
    pub(super) fn topics(&self, names: &[String]) -> Answer<Vec<(String, Answer<Found>)>> {
        let described = describe_topics(&self.client, names, TIMEOUT)?.into_iter().map(|(name, facts)| {
            let facts =
                facts.map(|facts| (self.life(&name, &facts.id), facts)).map(|(life, facts)| (facts, life));
            (name, facts)
        });
        Ok(described.collect())
    }

    fn life(&self, name: &str, id: &str) -> Arc<Life> {
        let mut lives = self.lives.lock();
        if let Some(known) = lives.get(name).filter(|known| known.id == id || known.id.is_empty()) {
            return known.clone();
        }
        let life = Arc::new(Life { id: id.to_owned(), over: watch::Sender::new(false) });
        if let Some(earlier) = lives.insert(name.to_owned(), life.clone()) {
            earlier.over.send_replace(true);
        }
        life
    }

    /// From each log's first offset to its last stable one.
    pub(super) fn logs(&self, partitions: &[TopicPartition]) -> Answer<Vec<Range<u64>>> {
        let (starts, ends) =
            (self.offsets(partitions, Offset::Beginning)?, self.offsets(partitions, Offset::End)?);
        let logs = starts.into_iter().zip(ends).map(|(start, end)| Some(start?..end?.max(start?)));
        logs.collect::<Option<_>>().ok_or(RDKafkaErrorCode::OffsetNotAvailable)
    }

    /// Each log's first offset at `time`, which is an end of the log or milliseconds since 1970.
    pub(super) fn offsets(&self, partitions: &[TopicPartition], time: Offset) -> Answer<Vec<Option<u64>>> {
        offsets(&self.client, partitions, time)
    }

    /// It waits for transactions that have yet to commit or abort an offset.
    pub(super) fn committed(&self, group: &str, partitions: &[TopicPartition]) -> Answer<Vec<Option<u64>>> {
        committed(&*self.client_for(group, "read_committed")?, partitions)
    }

    pub(super) fn high_watermarks(&self, group: &str, partitions: &[TopicPartition]) -> Answer<Vec<u64>> {
        let ends = offsets(&*self.client_for(group, "read_uncommitted")?, partitions, Offset::End)?;
        ends.into_iter().collect::<Option<_>>().ok_or(RDKafkaErrorCode::OffsetNotAvailable)
    }

    /// From the group's offset, or else 0, to the high watermark. It waits for no transaction.
    pub(super) fn unread(&self, group: &str, partitions: &[TopicPartition]) -> Answer<Vec<Range<u64>>> {
        let starts = committed(&*self.client_for(group, "read_uncommitted")?, partitions)?;
        let ends = self.high_watermarks(group, partitions)?;
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start.unwrap_or(0)..end).collect())
    }

    fn client_for(&self, group: &str, isolation: &'static str) -> Answer<Arc<Client>> {
        let (mut groups, key) = (self.groups.lock(), (group.to_owned(), isolation));
        if !groups.contains_key(&key) {
            let mut config = self.config.clone();
            config.set("group.id", group).set("isolation.level", isolation);
            let client = config.create_with_context(self.symptoms.clone());
            groups.insert(key.clone(), Arc::new(client.map_err(code)?));
        }
        Ok(groups[&key].clone())
    }

    pub(super) fn members(&self, group: &str) -> Answer<usize> {
        super::native::count_members(&self.client, group, OFFSETS_TIMEOUT)
    }

    /// Waits, and notes the clients' errors meanwhile.
    pub(super) fn pause(&self, duration: Duration) {
        let groups: Vec<_> = self.groups.lock().values().cloned().collect();
        groups.iter().for_each(|client| while client.poll(Duration::from_millis(1)).is_some() {});
        self.client.poll(duration);
    }
}

fn offsets(client: &Client, partitions: &[TopicPartition], time: Offset) -> Answer<Vec<Option<u64>>> {
    if partitions.is_empty() {
        return Ok(Vec::new());
    }
    let answer = client.offsets_for_times(list(partitions, time)?, OFFSETS_TIMEOUT).map_err(code);
    answer.and_then(|list| read(&list)).inspect_err(|&error| {
        // librdkafka remembers for minutes that a partition had no leader, and does not ask again by itself.
        if matches!(error, RDKafkaErrorCode::UnknownPartition | RDKafkaErrorCode::LeaderNotAvailable) {
            let topics = BTreeSet::from_iter(partitions.iter().map(|partition| &*partition.topic));
            drop(
                topics
                    .into_iter()
                    .try_for_each(|topic| client.fetch_metadata(Some(topic), TIMEOUT).map(drop)),
            );
        }
    })
}

fn committed(client: &Client, partitions: &[TopicPartition]) -> Answer<Vec<Option<u64>>> {
    read(&client.committed_offsets(list(partitions, Offset::Invalid)?, OFFSETS_TIMEOUT).map_err(code)?)
}

fn list(partitions: &[TopicPartition], offset: Offset) -> Answer<TopicPartitionList> {
    let mut list = TopicPartitionList::with_capacity(partitions.len());
    for TopicPartition { topic, partition } in partitions {
        list.add_partition(topic, *partition).set_offset(offset).map_err(code)?;
    }
    Ok(list)
}

/// librdkafka answers in the list that it was given, so the order is that of the question.
fn read(list: &TopicPartitionList) -> Answer<Vec<Option<u64>>> {
    let elements = list.elements();
    let offsets = elements.iter().map(|element| {
        element.error().map_err(code)?;
        Ok(element.offset().to_raw().and_then(|offset| u64::try_from(offset).ok()))
    });
    offsets.collect()
}
